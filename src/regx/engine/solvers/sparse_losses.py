"""Losses on more sparse columns than a Hessian could hold, as `iterative_path` takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.rows import lanes
from regx.engine.rows.compressed import CompressedRows, column_counts, scaled_columns
from regx.engine.rows.scatter import Scatter
from regx.engine.solvers.quasi_newton import Curvature

# From which points are meant, and where they have moved to, to their gradients there.
GradientsAt = Callable[[Index, Matrix], Array]


class SparseLoss(ABC):
    """A point has `contrasts` entries for each standardised feature, and then for the intercept."""

    contrasts = 1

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
            falls = self._single.times(_moves(points, which, moved, 1 / unit))
            return _less(gradients, which, falls, unit)

        return gradients_at

    def curvature(self, points: Matrix, coupled: Index) -> Curvature:
        block = np.eye(len(coupled) + 1)
        if len(coupled):
            block[:-1, :-1] = self.scatter.take(coupled).whole()
        blocks = np.broadcast_to(block, (len(points), *block.shape))
        return Curvature(np.ones_like(points), np.append(coupled, len(self.xty)), blocks)

    @cached_property
    def _single(self) -> Scatter:
        return self.scatter.single_precision()


@kernel(None)
def _moves(points: Matrix, which: Index, moved: Matrix, factor: float) -> Array:
    """In single precision, and without the intercept."""
    out = np.empty((len(which), points.shape[1] - 1), np.float32)
    for place, k in enumerate(which):
        for j in range(out.shape[1]):
            out[place, j] = (moved[place, j] - points[k, j]) * factor
    return out


@kernel(None)
def _less(gradients: Matrix, which: Index, falls: Array, factor: float) -> Matrix:
    out = np.zeros((len(which), gradients.shape[1]))
    for place, k in enumerate(which):
        for j in range(falls.shape[1]):
            out[place, j] = gradients[k, j] - factor * falls[place, j]
    return out


class RowLoss(Protocol):
    """Half the mean deviance, as a function of predictors: points by contrasts by rows."""

    contrasts: int

    def descents(self, eta: Array) -> Array:
        """Minus its derivatives, in the precision of `eta`, which it may overwrite."""

    def curvatures(self, eta: Array) -> Array:
        """Points by rows: its second derivatives, on average over the contrasts."""


@dataclass(frozen=True)
class SparseLikelihood(SparseLoss):
    rows: RowLoss
    # In compressed rows, ending with a column of ones. A feature is its column less its `shift`.
    x: Any
    shift: Vector
    offset: Vector
    # Each row's share of the weight.
    shares: Vector

    @property
    def contrasts(self) -> int:  # type: ignore[override]
        return self.rows.contrasts

    @cached_property
    def counts(self) -> Vector:
        return column_counts(self.x)[:-1]

    def take(self, features: Index) -> Self:
        columns = np.append(features, len(self.shift))
        x = scaled_columns(self.x, columns, np.ones(len(columns)))
        return replace(self, x=x, shift=self.shift[features])

    def gradients(self, points: Matrix) -> Matrix:
        eta = self._predictors(self.x, points) + self.offset
        return self._on_points(self.x, self.rows.descents(eta))

    def rough_gradients(self, points: Matrix, gradients: Matrix) -> GradientsAt:
        x, points = self._single, points.copy()
        eta = (self._predictors(self.x, points) + self.offset).astype(np.float32)
        descents = self.rows.descents(eta.copy())

        def gradients_at(which: Index, moved: Matrix) -> Matrix:
            own = slice(None) if len(which) == len(points) else which
            now = self._predictors(
                x,
                np.subtract(
                    moved, points[own], out=np.empty(moved.shape, np.float32), casting="same_kind"
                ),
            )
            now += eta[own]
            changes = self.rows.descents(now)
            changes -= descents[own]
            return np.asarray(gradients[own] + self._on_points(x, changes))

        return gradients_at

    def curvature(self, points: Matrix, coupled: Index) -> Curvature:
        """A feature has a variance of 1, so its curvature is about the mean of its rows'."""
        curvatures = self.rows.curvatures(self._predictors(self.x, points) + self.offset)
        squares = type(self.x)((self.x.data**2, self.x.indices, self.x.indptr), self.x.shape)
        diagonal = lanes.sums(squares, curvatures) / np.maximum(self.shares @ squares, 1e-300)
        diagonal = np.maximum(diagonal, 1e-4 * diagonal[:, -1:] + 1e-30)
        block = diagonal[middle := len(points) // 2, -1:]
        if len(coupled):
            part, centring = self.take(coupled), np.eye(len(coupled) + 1)
            centring[-1, :-1] = -part.shift
            block = centring.T @ CompressedRows(part.x).gram(curvatures[middle]) @ centring
        blocks = (
            np.kron(block, np.eye(self.contrasts))
            * (diagonal[:, -1] / diagonal[middle, -1])[:, None, None]
        )
        entries = np.append(coupled, len(self.shift))[:, None] * self.contrasts + np.arange(
            self.contrasts
        )
        return Curvature(diagonal.repeat(self.contrasts, axis=1), entries.ravel(), blocks)

    def _predictors(self, x: Any, points: Array) -> Array:
        slopes = np.array(
            points.reshape(len(points), -1, self.contrasts).transpose(0, 2, 1), order="C"
        )
        slopes[..., -1] -= slopes[..., :-1] @ self.shift.astype(x.dtype)
        return lanes.times(x, slopes.reshape(-1, x.shape[1])).reshape(*slopes.shape[:2], -1)

    def _on_points(self, x: Any, descents: Array) -> Array:
        sums = lanes.sums(x, descents.reshape(-1, x.shape[0]))
        sums[:, :-1] -= sums[:, -1:] * self.shift.astype(x.dtype)
        return sums.reshape(*descents.shape[:2], -1).transpose(0, 2, 1).reshape(len(descents), -1)

    @cached_property
    def _single(self) -> Any:
        return lanes.single_precision(self.x)
