"""`regx duplicates`: redundant columns, and what they do to each penalty."""
