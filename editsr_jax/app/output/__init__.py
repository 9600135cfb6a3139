"""A model for people and for other programs: text, pages and code."""
