"""What every solver returns."""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector


class Solution(NamedTuple):
    """A row of `u` for each penalty, on the rising columns in `support`; all others are zero."""

    support: Index
    u: Matrix
    # Each row's violation of the optimality conditions: see `certificate`.
    kkt: Vector
    unique: bool = True

    def on(self, columns: Index) -> Matrix:
        """The coefficients on a sorted superset of the support."""
        if len(columns) == len(self.support):
            return self.u
        u = np.zeros((len(self.u), len(columns)))
        u[:, np.searchsorted(columns, self.support)] = self.u
        return u

    def pick(self, points: Index | slice) -> "Solution":
        return self._replace(u=self.u[points], kkt=self.kkt[points])

    def trimmed(self) -> "Solution":
        """Without the columns that are zero throughout."""
        (used,) = np.nonzero(self.u.any(axis=0))
        return Solution(self.support[used], self.u.take(used, axis=1), self.kkt, self.unique)

    def renumbered(self, columns: Index) -> "Solution":
        """From a solution of `problem.take(columns)` to one of the problem."""
        order = np.argsort(support := columns[self.support])
        return self._replace(support=support[order], u=self.u[:, order])


def chain(solutions: list[Solution]) -> Solution:
    """Consecutive stretches of a path, as one."""
    if len(solutions) == 1:
        return solutions[0]
    support = np.flatnonzero(np.bincount(np.concatenate([part.support for part in solutions])))
    kkt = np.concatenate([part.kkt for part in solutions])
    u, start = np.zeros((len(kkt), len(support))), 0
    for part in solutions:
        u[start : start + len(part.u), support.searchsorted(part.support)] = part.u
        start += len(part.u)
    return Solution(support, u, kkt, all(part.unique for part in solutions))
