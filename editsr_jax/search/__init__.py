"""The search: drafts, the rectification chain and other moves, around an archive."""
