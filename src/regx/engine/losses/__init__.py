"""The smooth losses that the solvers minimise. A loss knows nothing of penalties."""
