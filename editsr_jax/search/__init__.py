"""The search: drafts, the rectification chain, screened edits, and the choice of the answer."""
