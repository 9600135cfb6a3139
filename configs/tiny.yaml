# About a minute. For tests, and for trying out changes to training.
network: {width: 32, heads: 2, encoder_layers: 1, decoder_layers: 1, tagger_layers: 1, editor_layers: 1}
first_layer: {steps: 120, batch_size: 32, batches_per_step: 1, learning_rate: 0.01}
rectifier: {steps: 120, batch_size: 16, batches_per_step: 1, learning_rate: 0.01}
max_corruptions: 3
log_every: 20
checkpoint_every: 60
