"""What `iterative_path` needs of a loss on sparse columns, and least squares as one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.rows.scatter import Scatter
from regx.engine.solvers.quasi_newton import Curvature

# From which points are meant, and where they have moved to, to their gradients there.
GradientsAt = Callable[[Index, Matrix], Array]


class SparseLoss(ABC):
    """Its points are as a `BlockPenalty` has them."""

    @property
    @abstractmethod
    def counts(self) -> Vector:
        """In how many rows each feature is not zero."""

    @abstractmethod
    def take(self, features: Index) -> Self: ...

    @abstractmethod
    def gradients(self, points: Matrix) -> Matrix:
        """The directions in which the loss falls."""

    @abstractmethod
    def rough_gradients(self, points: Matrix, gradients: Matrix) -> GradientsAt:
        """The same near these points, with only the changes in single precision."""

    @abstractmethod
    def curvature(self, points: Matrix, coupled: Index) -> Curvature:
        """`coupled` are features. The intercept is added to them."""


@dataclass(frozen=True)
class SquaredLoss(SparseLoss):
    """Its features are centred, so the intercept is at its best already."""

    scatter: Scatter
    xty: Vector

    @property
    def counts(self) -> Vector:
        return self.scatter.counts

    def take(self, features: Index) -> Self:
        return replace(self, scatter=self.scatter.take(features), xty=self.xty[features])

    def gradients(self, points: Matrix) -> Matrix:
        found = np.zeros_like(points)
        np.subtract(self.xty, self.scatter.times(points[:, :-1]), out=found[:, :-1])
        return found

    def rough_gradients(self, points: Matrix, gradients: Matrix) -> GradientsAt:
        points, unit = points.copy(), float(np.abs(self.xty).max(initial=0.0)) or 1.0

        def gradients_at(which: Index, moved: Matrix) -> Matrix:
            falls = self._single.times(moves_from(points, which, moved, 1 / unit)[:, :-1])
            return changed_by(gradients, which, falls, -unit)

        return gradients_at

    def curvature(self, points: Matrix, coupled: Index) -> Curvature:
        block = np.eye(len(coupled) + 1)
        if len(coupled):
            block[:-1, :-1] = self.scatter.take(coupled).whole()
        entries, limits = np.append(coupled, len(self.xty)), np.full(points.shape[1], np.inf)
        return Curvature(np.ones(points.shape[1]), entries, block, limits)

    @cached_property
    def _single(self) -> Scatter:
        return self.scatter.single_precision()


@kernel(None)
def moves_from(points: Matrix, which: Index, moved: Matrix, factor: float) -> Array:
    """In single precision."""
    out = np.empty(moved.shape, np.float32)
    for place, k in enumerate(which):
        for j in range(points.shape[1]):
            out[place, j] = (moved[place, j] - points[k, j]) * factor
    return out


@kernel(None)
def changed_by(gradients: Matrix, which: Index, changes: Array, factor: float) -> Matrix:
    """The changes may leave off the intercept's."""
    out = np.empty((len(which), gradients.shape[1]))
    for place, k in enumerate(which):
        out[place, -1] = gradients[k, -1]
        for j in range(changes.shape[1]):
            out[place, j] = gradients[k, j] + factor * changes[place, j]
    return out
