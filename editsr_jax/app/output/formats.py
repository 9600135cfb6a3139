"""The languages that a formula exports to. The command's help reads this, so it imports nothing."""

FORMATS = ("latex", "sympy", "numpy", "jax", "c", "spreadsheet")
