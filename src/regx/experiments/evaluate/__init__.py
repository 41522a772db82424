"""`regx evaluate`: a saved model on rows whose outcome is known."""
