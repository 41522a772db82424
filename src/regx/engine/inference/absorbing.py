"""Solving with a Hessian that has the levels of large categories, without inverting it.

With those levels first, the Hessian is [[A, B], [B', C]]. A is sparse, and is diagonal for one
category, so conjugate gradients soon solve with it. That leaves the other features a small dense
matrix, the Schur complement C - B'W, where AW = B: what they tell once the levels are held fixed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.rows import sparse_products
from regx.engine.rows.compressed import compressed

MOST_STEPS = 2000
# The share of its first residual at which a solve stops.
ACCURACY = 1e-9


@dataclass(frozen=True)
class AbsorbedHessian:
    """A Hessian whose large categories' levels are eliminated, once it is needed."""

    # A, which is sparse; B'; and C, whose last entry is the intercept's.
    among_levels: Any
    between: Matrix
    among_others: Matrix

    @staticmethod
    def of(hessian: Any, onto: Any, is_level: Mask, ridge: Vector) -> "AbsorbedHessian":
        """Return onto' hessian onto, with a ridge on the levels. With levels, it must be sparse."""
        if not is_level.any():
            among_others = onto.T @ (onto.T @ hessian).T
            no_levels = scipy.sparse.csr_array((0, 0))
            return AbsorbedHessian(no_levels, np.zeros((len(is_level), 0)), among_others)
        of_levels = onto[:, is_level]
        among_levels = of_levels.T @ (hessian @ of_levels)
        among_levels += scipy.sparse.diags_array(ridge[is_level])
        # Centring fills the other features' products in.
        with_others = onto.T @ (hessian @ onto[:, ~is_level]).toarray()
        between = np.ascontiguousarray(with_others[is_level].T)
        return AbsorbedHessian(compressed(among_levels), between, with_others[~is_level])

    def at_least(self, of_levels: Vector, of_others: Vector) -> "AbsorbedHessian":
        """Return the Hessian with the diagonals of A and C raised to these, where lower."""
        levels_rise = np.maximum(of_levels - self.diagonal, 0.0)
        others_rise = np.maximum(of_others - self.among_others.diagonal(), 0.0)
        if not (levels_rise.any() or others_rise.any()):
            return self
        among_levels = compressed(self.among_levels + scipy.sparse.diags_array(levels_rise))
        return AbsorbedHessian(among_levels, self.between, self.among_others + np.diag(others_rise))

    @cached_property
    def diagonal(self) -> Vector:
        """That of A. It has a floor, since rows that are separated lose all their curvature."""
        least = 1e-14 * self.among_others[-1, -1]
        return np.asarray(np.maximum(self.among_levels.diagonal(), least))

    @cached_property
    def on_levels(self) -> Matrix:
        """W', with a row for each other feature: its regression on the levels."""
        return self.solve(self.between)[0]

    @cached_property
    def complement(self) -> Matrix:
        """C - B'W."""
        if not len(self.diagonal):
            return self.among_others
        complement = self.among_others - self.on_levels @ self.between.T
        return np.asarray((complement + complement.T) / 2)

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
            product = sparse_products.times(self.among_levels, direction)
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
