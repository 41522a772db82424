"""`regx effects`: how large each effect is, and how sure that is."""
