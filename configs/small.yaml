# The shipped weights.
network: {width: 128, heads: 4, encoder_layers: 3, decoder_layers: 3, tagger_layers: 3, editor_layers: 2}
first_layer: {steps: 10000, batch_size: 16, batches_per_step: 8, learning_rate: 0.003}
rectifier: {steps: 3600, batch_size: 8, batches_per_step: 8, learning_rate: 0.002}
max_corruptions: 6
log_every: 100
checkpoint_every: 200
