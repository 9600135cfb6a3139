"""Drafts and edits that need no network."""
