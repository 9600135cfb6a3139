# A few minutes, most of them to compile. For tests, and for trying out changes to training.
network: {width: 32, heads: 2, encoder_layers: 1, decoder_layers: 1, tagger_layers: 1, editor_layers: 1}
first_layer: {steps: 60, batch_size: 32, batches_per_step: 1, learning_rate: 0.01}
rectifier: {steps: 40, batch_size: 8, batches_per_step: 1, learning_rate: 0.01}
mistakes: {steps: 10, batch_size: 2, batches_per_step: 2, learning_rate: 0.003}
max_corruptions: 3
log_every: 10
checkpoint_every: 30
validation_problems: 4
