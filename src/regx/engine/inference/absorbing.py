"""The inverse of a Hessian that has the levels of large categories, without holding it.

With those levels first, the Hessian is [[A, B], [B', C]]. A is sparse, and is diagonal for one
category, so conjugate gradients soon solve with it. That leaves the other features a small dense
matrix, C - B'W, where AW = B: what they have to tell once the levels are held fixed.
"""

from typing import Any

import numpy as np
import scipy.sparse

from regx.engine.arrays import Mask, Matrix
from regx.engine.rows import sparse_products
from regx.engine.rows.compressed import compressed

MOST_STEPS, ACCURACY = 2000, 1e-9


class Absorbed:
    """A Hessian with the `levels` eliminated. It is sparse if there are any."""

    def __init__(self, hessian: Any, levels: Mask) -> None:
        if not levels.any():
            self.diagonal, self.along, self.left = np.zeros(0), np.zeros((len(levels), 0)), hessian
            return
        rows = scipy.sparse.csr_array(hessian)[levels]
        self._among_levels = compressed(rows[:, levels])
        # Rows that are separated lose all their curvature.
        self.diagonal = np.maximum(self._among_levels.diagonal(), 1e-14 * hessian[-1, -1])
        between = rows[:, ~levels].T.toarray()
        # W', with a row for each of the other features.
        self.along = self.solve(between)[0]
        left = hessian[~levels][:, ~levels].toarray() - self.along @ between.T
        self.left = (left + left.T) / 2

    def solve(self, wanted: Matrix) -> tuple[Matrix, Mask]:
        """Ax = each row; and whether it has no solution, as where two categories go together."""
        found, failed = np.zeros(wanted.shape), np.zeros(len(wanted), dtype=bool)
        needed = np.flatnonzero(wanted.any(axis=1))
        for own in (
            needed[k : k + sparse_products.BATCH_SIZE]
            for k in range(0, len(needed), sparse_products.BATCH_SIZE)
        ):
            found[own], failed[own] = self._by_conjugate_gradients(wanted[own])
        return found, failed

    def _by_conjugate_gradients(self, residual: Matrix) -> tuple[Matrix, Mask]:
        x, direction = np.zeros_like(residual), residual / self.diagonal
        size = first = _dots(residual, direction)
        best, least = x.copy(), first.copy()
        for _ in range(MOST_STEPS):
            # With no solution, the residual soon grows without end.
            if not (going := (least > ACCURACY**2 * first) & (size < 1e8 * least)).any():
                break
            product = sparse_products.times(self._among_levels, direction)
            length = going * size / np.maximum(_dots(direction, product), 1e-30 * size + 1e-300)
            x += length[:, None] * direction
            residual -= length[:, None] * product
            before, size = size, _dots(residual, scaled := residual / self.diagonal)
            direction = scaled + (going * size / np.maximum(before, 1e-300))[:, None] * direction
            best[size < least], least = x[size < least], np.minimum(size, least)
        return best, np.asarray(least > 1e-10 * first)


def _dots(first: Matrix, second: Matrix) -> Matrix:
    return np.asarray(np.einsum("ij,ij->i", first, second))
