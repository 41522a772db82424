"""`regx paths`: how the coefficients move as the penalty falls, on the training rows."""
