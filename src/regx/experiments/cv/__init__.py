"""`regx cv`: choose a model on the training rows, and score it once on the held-out ones."""
