"""From files, arrays and DataFrames to columns of numbers."""
