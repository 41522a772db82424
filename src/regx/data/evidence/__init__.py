"""What the checks measure on a sample of the rows."""
