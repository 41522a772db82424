"""Newton's method on a likelihood, round the solvers for a quadratic."""
