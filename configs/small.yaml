# The shipped weights' sizes, and about as many examples as they have seen.
network: {width: 128, heads: 4, encoder_layers: 3, decoder_layers: 3, tagger_layers: 3, editor_layers: 2}
first_layer: {steps: 12700, batch_size: 16, batches_per_step: 16, learning_rate: 0.003}
rectifier: {steps: 3600, batch_size: 4, batches_per_step: 8, learning_rate: 0.0015}
mistakes: {steps: 3200, batch_size: 1, batches_per_step: 8, learning_rate: 0.001}
max_corruptions: 4
log_every: 100
checkpoint_every: 500
validation_problems: 48
