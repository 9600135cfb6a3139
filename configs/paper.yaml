# The sizes of Li et al.: 30 passes over 100 million formulas for each stage, 200 at a step.
network: {width: 512, heads: 8, encoder_layers: 4, decoder_layers: 8, tagger_layers: 4, editor_layers: 4}
first_layer: {steps: 15000000, batch_size: 200, batches_per_step: 1, learning_rate: 0.0001}
rectifier: {steps: 15000000, batch_size: 100, batches_per_step: 1, learning_rate: 0.0001}
max_corruptions: 20
log_every: 100
checkpoint_every: 5000
