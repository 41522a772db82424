"""The Hessian of Cox's partial likelihood, as the cross-product of some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.jit import kernel


@dataclass(frozen=True)
class CurvedRows:
    """Makes rows whose cross-product is the Hessian: one per table row, and one per tied time.

    The Hessian sums each risk set's scatter about its own mean. A row adds to the scatter of those
    before it the square of its distance from their mean, so those distances, scaled, are the rows.
    """

    # A row's share of the risk of the rows up to it, and that of the rows before it.
    share: Vector
    earlier: Vector
    scales: Vector
    # Sparse, of table rows by tied times: the weights that sum table rows into each time's row.
    ties: Any

    def of(self, x: Array, rows: slice, means: Vector) -> Array:
        """Turn x (columns by rows) into curved rows in place, and update the running `means`."""
        _distances(x, self.share[rows], self.earlier[rows], self.scales[rows], means)
        return x

    def with_ties(self, x: Matrix) -> Matrix:
        """Fold the correction for tied times into the rows from `of`, without adding any rows.

        The columns t of `ties` share no row, so the root of I + sum t t' is I + sum a t t', with
        a = 1 / (1 + sqrt(1 + t't)).
        """
        factors = 1 / (1 + np.sqrt(1 + self.ties.power(2).sum(axis=0)))
        return np.asarray(x + (x @ self.ties * factors) @ self.ties.T)

    def target(self, scores: Vector) -> Vector:
        """Return the working target y, with `of(x) @ y == x @ scores`. Scores must sum to 0."""
        parts = self.earlier * scores - self.share * (scores.cumsum() - scores)
        return np.asarray(parts / np.where(self.scales > 0, self.scales, np.inf))


@kernel(None)
def _distances(x: Array, share: Vector, earlier: Vector, scales: Vector, means: Vector) -> None:
    """Replace each value by its scaled distance from the running mean of those before it."""
    for j in range(len(x)):
        column = x[j]
        mean = means[j]
        for i in range(len(column)):
            value = column[i]
            column[i] = scales[i] * (value - mean)
            mean = earlier[i] * mean + share[i] * value
        means[j] = mean
