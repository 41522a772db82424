"""`regx stability`: which groups of features are selected again and again on half the rows."""
