"""The exact solvers for a quadratic loss."""
