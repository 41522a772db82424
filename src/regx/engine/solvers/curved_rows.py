"""The Hessian of Cox's partial likelihood, as the cross-product of some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.engine.arrays import Array, Vector
from regx.engine.jit import kernel


@dataclass(frozen=True)
class CurvedRows:
    """One for each row of the table, and one more for each time that has tied events.

    The Hessian sums each risk set's scatter about its own mean. A row adds to the scatter of those
    before it the square of its distance from their mean, so those distances, scaled, are the rows.
    """

    risks: Vector
    # One over the total risk of the rows before.
    inverses: Vector
    scales: Vector
    # At each time, the events' weight over the total risk.
    steps: Vector
    # Sparse, rows by times with tied events: the further rows, as sums of the others.
    ties: Any

    def of(self, x: Array, rows: slice, sums: Vector) -> Array:
        """Overwrite some rows, given as columns by rows. `sums` carries on to the next ones."""
        _distances(x, self.risks[rows], self.inverses[rows], self.scales[rows], sums)
        return x

    def target(self, scores: Vector) -> Vector:
        """The y for which `of(x) @ y` is `x @ scores`. The scores must sum to zero."""
        earlier, share = scores.cumsum() - scores, 1 / (1 + self.risks * self.inverses)
        parts = share * (scores - self.risks * self.inverses * earlier)
        return np.asarray(parts / np.where(self.scales > 0, self.scales, np.inf))


@kernel(None)
def _distances(x: Array, risks: Vector, inverses: Vector, scales: Vector, sums: Vector) -> None:
    for j in range(len(x)):
        column, total = x[j], sums[j]
        for i in range(len(column)):
            value = column[i]
            column[i] = scales[i] * (value - total * inverses[i])
            total += risks[i] * value
        sums[j] = total
