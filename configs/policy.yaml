# The shipped policy of `editsr causes`.
policy: {width: 32, heads: 4, layers: 2}
ordering: {steps: 2000, batch_size: 16, batches_per_step: 1, learning_rate: 0.01}
log_every: 100
checkpoint_every: 500
