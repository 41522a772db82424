"""A file for each language that a formula can be written in."""
