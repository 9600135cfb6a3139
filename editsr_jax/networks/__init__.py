"""The encoder, decoder, Tagger and Editor, and their weights."""
