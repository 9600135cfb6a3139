# Improves the shipped weights in half an hour on one GPU with 16 cores. Run it three times:
# python train.py --config configs/loan.yaml --minutes 8.5
network: {width: 128, heads: 4, encoder_layers: 3, decoder_layers: 3, tagger_layers: 3, editor_layers: 2}
start_from: shipped
first_layer: {minutes: 9, batch_size: 128, batches_per_step: 4, learning_rate: 0.002}
mistakes: {minutes: 13, batch_size: 32, batches_per_step: 2, learning_rate: 0.002}
max_corruptions: 4
log_every: 200
checkpoint_every: 4000
validation_problems: 200
