"""Anderson's extrapolation: of an iteration's recent results, the mix whose steps cancel best."""

import numpy as np

from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.jit import kernel

# This share of its diagonal keeps the matrix invertible where steps are nearly parallel.
DAMPING = 1e-5


def mixing_shares(cross: Array) -> Array:
    """Return each point's shares, which sum to 1, from a matrix of its steps' inner products."""
    count = cross.shape[-1]
    damped = cross + np.eye(count) * (DAMPING * cross + 1e-200)
    shares = np.linalg.solve(damped, np.ones(count))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


@kernel(None, inner=True)
def shares_in_kernel(cross: Matrix, count: int, damping: float) -> Vector:
    """Return `mixing_shares` for one point's first steps. numba's own solver is slow to compile."""
    # Gauss-Jordan elimination on cross @ shares = 1, with the right side as a last column.
    system = np.empty((count, count + 1))
    for a in range(count):
        for b in range(count):
            system[a, b] = cross[a, b] * (1 + damping if a == b else 1.0)
        system[a, count] = 1.0
    for pivot in range(count):
        for a in range(count):
            multiple = 0.0 if a == pivot else system[a, pivot] / system[pivot, pivot]
            for b in range(pivot, count + 1):
                system[a, b] -= multiple * system[pivot, b]
    total = 0.0
    shares = np.empty(count)
    for a in range(count):
        shares[a] = system[a, count] / system[a, a]
        total += shares[a]
    for a in range(count):
        shares[a] /= total
    return shares
