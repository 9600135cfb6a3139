"""Formulas as trees: operators, the padded and nested forms, the five edits, alignment."""
