# The sizes of Li et al.: 30 passes over 100 million formulas, 30 more, and then 5; 200 at a step.
network: {width: 512, heads: 8, encoder_layers: 4, decoder_layers: 8, tagger_layers: 4, editor_layers: 4}
first_layer: {steps: 15000000, batch_size: 25, batches_per_step: 8, learning_rate: 0.0001}
rectifier: {steps: 15000000, batch_size: 3, batches_per_step: 8, learning_rate: 0.0001}
mistakes: {steps: 2500000, batch_size: 3, batches_per_step: 8, learning_rate: 0.0001}
max_corruptions: 20
log_every: 100
checkpoint_every: 5000
validation_problems: 200
