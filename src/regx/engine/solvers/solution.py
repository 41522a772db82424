"""What every solver returns."""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector


class Solution(NamedTuple):
    """The fitted path: a row of `u` for each penalty, on the sorted columns in `support`.

    All other columns are zero. Where a model has several linear predictors, `u` and `at_mean` have
    a last axis for them.
    """

    support: Index
    u: Matrix
    # Each row's violation of the optimality conditions: see `certificate`.
    kkt: Vector
    unique: bool = True
    # Each row's fitted value at the features' means. An `Objective` fills it in.
    at_mean: Vector = np.zeros(0)

    @property
    def in_use(self) -> Mask:
        """Whether each feature of the support is nonzero at each point, in any predictor."""
        return np.asarray(self.u.any(axis=tuple(range(2, self.u.ndim))))

    def on(self, columns: Index) -> Matrix:
        """Return the coefficients on a sorted superset of the support."""
        if len(columns) == len(self.support):
            return self.u
        u = np.zeros((len(self.u), len(columns), *self.u.shape[2:]))
        u[:, np.searchsorted(columns, self.support)] = self.u
        return u

    def pick(self, points: Index | slice) -> "Solution":
        at_mean = self.at_mean[points] if len(self.at_mean) else self.at_mean
        return self._replace(u=self.u[points], kkt=self.kkt[points], at_mean=at_mean)

    def trimmed(self) -> "Solution":
        """Return the solution without the columns that are zero throughout."""
        (used,) = np.nonzero(self.in_use.any(axis=0))
        return self._replace(support=self.support[used], u=self.u.take(used, axis=1))

    def renumbered(self, columns: Index) -> "Solution":
        """Return a solution of `problem.take(columns)` as one of the whole problem."""
        support = columns[self.support]
        order = np.argsort(support)
        return self._replace(support=support[order], u=self.u[:, order])


def chain(solutions: list[Solution]) -> Solution:
    """Return consecutive parts of a path as one."""
    if len(solutions) == 1:
        return solutions[0]
    support = np.flatnonzero(np.bincount(np.concatenate([part.support for part in solutions])))
    kkt = np.concatenate([part.kkt for part in solutions])
    u = np.zeros((len(kkt), len(support), *solutions[0].u.shape[2:]))
    start = 0
    for part in solutions:
        u[start : start + len(part.u), support.searchsorted(part.support)] = part.u
        start += len(part.u)
    at_mean = np.concatenate([part.at_mean for part in solutions])
    return Solution(support, u, kkt, all(part.unique for part in solutions), at_mean)
