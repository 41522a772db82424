"""Solving with a Hessian that has the levels of large categories, without inverting it.

With those levels first, the Hessian is [[A, B], [B', C]]. A is sparse, and is diagonal for one
category, so conjugate gradients soon solve with it. That leaves the other features a small dense
matrix, the Schur complement C - B'W, where AW = B: what they tell once the levels are held fixed.
"""

from typing import Any

import numpy as np
import scipy.sparse

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.rows import sparse_products
from regx.engine.rows.compressed import compressed

MOST_STEPS = 2000
# The share of its first residual at which a solve stops.
ACCURACY = 1e-9


class AbsorbedHessian:
    """A Hessian with the large categories' levels eliminated. With levels, it must be sparse."""

    # The diagonal of A.
    diagonal: Vector
    # W', with a row for each other feature: its regression on the levels.
    on_levels: Matrix
    # C - B'W.
    complement: Matrix

    def __init__(self, hessian: Any, is_level: Mask) -> None:
        if not is_level.any():
            self.diagonal = np.zeros(0)
            self.on_levels = np.zeros((len(is_level), 0))
            self.complement = hessian
            return
        hessian = scipy.sparse.csr_array(hessian)
        of_levels = hessian[is_level]
        self._among_levels = compressed(of_levels[:, is_level])
        # Rows that are separated lose all their curvature.
        self.diagonal = np.maximum(self._among_levels.diagonal(), 1e-14 * hessian[-1, -1])
        between = of_levels[:, ~is_level].T.toarray()
        self.on_levels, _ = self.solve(between)
        complement = hessian[~is_level][:, ~is_level].toarray() - self.on_levels @ between.T
        self.complement = (complement + complement.T) / 2

    def solve(self, right_sides: Matrix) -> tuple[Matrix, Mask]:
        """Solve Ax = b for each row b. Return the solutions, and which rows have none.

        A is singular where two categories go together.
        """
        solutions = np.zeros(right_sides.shape)
        unsolved = np.zeros(len(right_sides), dtype=bool)
        nonzero = np.flatnonzero(right_sides.any(axis=1))
        for batch in sparse_products.batches(len(nonzero)):
            rows = nonzero[batch]
            solutions[rows], unsolved[rows] = self._conjugate_gradients(right_sides[rows])
        return solutions, unsolved

    def _conjugate_gradients(self, residual: Matrix) -> tuple[Matrix, Mask]:
        """Do `solve` for one batch, preconditioned by A's diagonal D. Residuals measure r'r / D."""
        x = np.zeros_like(residual)
        direction = residual / self.diagonal
        size = first_size = _dots(residual, direction)
        best = x.copy()
        best_size = first_size
        for _ in range(MOST_STEPS):
            # With no solution, the residual soon grows without end.
            is_going = (best_size > ACCURACY**2 * first_size) & (size < 1e8 * best_size)
            if not is_going.any():
                break
            product = sparse_products.times(self._among_levels, direction)
            curvature = np.maximum(_dots(direction, product), 1e-30 * size + 1e-300)
            length = is_going * size / curvature
            x += length[:, None] * direction
            residual -= length[:, None] * product
            preconditioned = residual / self.diagonal
            last_size = np.maximum(size, 1e-300)
            size = _dots(residual, preconditioned)
            direction = preconditioned + (is_going * size / last_size)[:, None] * direction
            best[size < best_size] = x[size < best_size]
            best_size = np.minimum(size, best_size)
        return best, np.asarray(best_size > 1e-10 * first_size)


def _dots(first: Matrix, second: Matrix) -> Vector:
    """Return the dot product of each pair of rows."""
    return np.asarray(np.einsum("ij,ij->i", first, second))
