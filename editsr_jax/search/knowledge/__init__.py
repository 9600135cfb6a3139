"""What the user knows besides the table: guesses, units, limits and rules."""
