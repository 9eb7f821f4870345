"""Pure functions of a score table."""
