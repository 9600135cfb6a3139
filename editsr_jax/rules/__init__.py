"""Rules: regular expressions as automata, and as trainable networks (FA-RNN)."""
