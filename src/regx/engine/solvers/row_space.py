"""A wide problem with no L1 term, on the span of its rows, where its minimum lies."""

from dataclasses import dataclass, replace

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.solvers.likelihood import Likelihood
from regx.engine.solvers.problem import Problem


@dataclass(frozen=True)
class RowSpace:
    """The `free` columns stay as they are. The `rest` become a column for each row."""

    likelihood: Likelihood
    problem: Problem
    free: Index
    rest: Index
    roots: Vector
    basis: Matrix
    width: int

    @staticmethod
    def of(likelihood: Likelihood, problem: Problem) -> "RowSpace":
        z, live = likelihood.features(), problem.loss.live
        free, rest = np.flatnonzero(live & problem.free), np.flatnonzero(live & ~problem.free)
        roots = np.sqrt(problem.l2_factor[rest])
        basis, turned = np.linalg.qr(z[rest] / roots[:, None])
        narrow = problem.take(np.append(free, rest[: len(turned)]))
        narrow = replace(
            narrow, penalty_scale=np.ones(narrow.width), factor=np.sign(narrow.factor), whole=None
        )
        on_rows = likelihood.with_features(np.vstack([z[free], turned]))
        return RowSpace(on_rows, narrow, free, rest, roots, basis, problem.width)

    def narrowed(self, points: Array) -> Array:
        """Along the last axis, which ends with the intercept."""
        turned = (points[..., self.rest] * self.roots) @ self.basis
        return np.concatenate([points[..., self.free], turned, points[..., -1:]], axis=-1)

    def widened(self, points: Array) -> Array:
        whole, count = np.zeros((*points.shape[:-1], self.width + 1)), len(self.free)
        whole[..., self.free], whole[..., -1] = points[..., :count], points[..., -1]
        whole[..., self.rest] = points[..., count:-1] @ self.basis.T / self.roots
        return whole
