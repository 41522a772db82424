"""Anderson's extrapolation: of an iteration's recent results, the mix whose steps cancel best."""

import numpy as np

from regx.engine.arrays import Array

# This share of its diagonal keeps the matrix invertible where steps are nearly parallel.
DAMPING = 1e-5


def mixing_shares(cross: Array) -> Array:
    """Return each point's shares, which sum to 1, from a matrix of its steps' inner products."""
    count = cross.shape[-1]
    damped = cross + np.eye(count) * (DAMPING * cross + 1e-200)
    shares = np.linalg.solve(damped, np.ones(count))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
