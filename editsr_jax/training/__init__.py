"""Training: the prior over laws, corruption chains, losses and the loop."""
