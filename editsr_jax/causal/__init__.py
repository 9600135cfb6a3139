"""Causes: which column drives which (CORL)."""
