"""What the quasi-Newton solver needs of a loss on sparse columns, and least squares as one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.losses.loss import Scale
from regx.engine.losses.quadratic import ScatterQuadratic
from regx.engine.rows.compressed import compressed
from regx.engine.rows.scatter import Scatter
from regx.engine.rows.sparse_products import single_precision, times, transpose_times

# Takes the indices of some points and their new positions, and returns their negative gradients.
GradientsAt = Callable[[Index, Matrix], Array]


class Curvature(NamedTuple):
    """A first guess at a loss's Hessian, which serves for several points."""

    # Where this is infinite, the solver leaves that entry of the point unchanged.
    diagonal: Vector
    # A few entries, and their whole block of the Hessian.
    coupled: Index
    block: Matrix
    # The longest step of each entry over which the loss is near enough to a quadratic.
    limits: Vector


class ColumnModel(NamedTuple):
    """A loss near some points as a sum over rows, in single precision, for coordinate descent.

    The Hessian is about columns @ diag(weights) @ columns'. The last row centres the others: it
    holds the columns' means, and has a negative weight.
    """

    # In compressed rows: one for each feature, and then the intercept's.
    columns: Any
    weights: Array
    # Each feature is its column less this.
    shift: Vector
    # Takes the moves of each point's predictors of the rows, which it may overwrite. Returns how
    # the loss's negative gradient on those predictors changes.
    residuals: Callable[[Array], Array]


def fitted_by(columns: Any, slopes: Matrix) -> Array:
    """Return slopes @ columns, from the columns that have any slope."""
    used = np.flatnonzero(slopes.any(axis=0))
    return transpose_times(columns[used], slopes.take(used, axis=1))


@dataclass(frozen=True, kw_only=True)
class SparseLoss(ABC):
    """A `Loss` that is used through its gradients alone."""

    is_least_squares: ClassVar[bool] = False

    scale: Scale
    # As in `Loss`: the rows' total weight, and their number.
    weight: float
    size: float
    # The rows' transpose, which `with_columns` makes: a compressed row for each entry of a point.
    columns: Any = None

    @property
    def wide(self) -> bool:
        """Whether it has fewer rows than features."""
        return self.size < len(self.counts)

    @property
    @abstractmethod
    def counts(self) -> Vector:
        """In how many rows each feature is not zero."""

    @abstractmethod
    def take(self, features: Index) -> Self: ...

    @abstractmethod
    def negative_gradients(self, points: Matrix) -> Matrix: ...

    @abstractmethod
    def rough_gradients(self, points: Matrix, gradients: Matrix) -> GradientsAt:
        """Return a cheap approximation to the negative gradients near these points.

        It adds a change, worked out in single precision, to the points' exact `gradients`.
        """

    @abstractmethod
    def correlations(self, features: Index) -> Matrix:
        """Return the Gram matrix of a few features."""

    @abstractmethod
    def curvature(self, points: Matrix, coupled: Index) -> Curvature:
        """Return the curvature near the points, with a block for `coupled` and the intercept."""

    @property
    @abstractmethod
    def has_columns(self) -> bool:
        """Whether each entry of a point has a sparse column, as `with_columns` needs."""

    @abstractmethod
    def with_columns(self) -> Self:
        """Return the loss with `columns`. Its gradients then pass over the slopes that are zero."""

    @abstractmethod
    def column_model(self, features: Index, points: Matrix, gradients: Matrix) -> ColumnModel:
        """Return the loss on some features, near points on them with these negative gradients.

        It needs `columns`.
        """


@dataclass(frozen=True)
class SparseLeastSquares(SparseLoss):
    """Its features are centred, so the intercept is at its best already."""

    is_least_squares = True

    scatter: Scatter
    xty: Vector

    @staticmethod
    def of(loss: ScatterQuadratic) -> "SparseLeastSquares":
        return SparseLeastSquares(
            loss.scatter, loss.xty, scale=loss.scale, weight=loss.weight, size=loss.size
        )

    @property
    def counts(self) -> Vector:
        return self.scatter.counts

    def take(self, features: Index) -> Self:
        scatter = self.scatter.take(features)
        return replace(self, scatter=scatter, xty=self.xty[features], columns=None)

    def negative_gradients(self, points: Matrix) -> Matrix:
        if self.columns is not None:
            residuals = _centred_residuals(fitted_by(self.columns, points))
            return np.asarray(times(self.columns, residuals) + np.append(self.xty, 0.0))
        gradients = np.zeros_like(points)
        np.subtract(self.xty, self.scatter.times(points[:, :-1]), out=gradients[:, :-1])
        return gradients

    def rough_gradients(self, points: Matrix, gradients: Matrix) -> GradientsAt:
        points = points.copy()
        unit = float(np.abs(self.xty).max(initial=0.0)) or 1.0

        def gradients_at(which: Index, moved: Matrix) -> Matrix:
            falls = self._float32_scatter.times(moves_from(points, which, moved, 1 / unit)[:, :-1])
            return changed_by(gradients, which, falls, -unit)

        return gradients_at

    def correlations(self, features: Index) -> Matrix:
        return self.scatter.take(features).whole()

    def curvature(self, points: Matrix, coupled: Index) -> Curvature:
        block = np.eye(len(coupled) + 1)
        if len(coupled):
            block[:-1, :-1] = self.correlations(coupled)
        entries = np.append(coupled, len(self.xty))
        return Curvature(np.ones(points.shape[1]), entries, block, np.full(points.shape[1], np.inf))

    @property
    def has_columns(self) -> bool:
        return not self.scatter.grams

    def column_model(self, features: Index, points: Matrix, gradients: Matrix) -> ColumnModel:
        columns = single_precision(self.columns[np.append(features, -1)])
        weights = -_centred_residuals(np.ones((1, columns.shape[1]), np.float32))[0]
        return ColumnModel(columns, weights, np.zeros(len(features)), _centred_residuals)

    def with_columns(self) -> Self:
        x = scipy.sparse.vstack(
            [*self.scatter.pieces, compressed(self.scatter.centre[None])], "csr"
        )
        # The intercept's column is empty.
        x.resize(x.shape[0], x.shape[1] + 1)
        return replace(self, columns=compressed(x.T))

    @cached_property
    def _float32_scatter(self) -> Scatter:
        return self.scatter.single_precision()


def _centred_residuals(fitted: Array) -> Array:
    """Negate fitted values in place, but for those of the last row, which centres the rest."""
    fitted[:, :-1] *= -1
    return fitted


@kernel(None)
def moves_from(points: Matrix, which: Index, moved: Matrix, factor: float) -> Array:
    """Return (moved - points[which]) * factor, in single precision."""
    out = np.empty(moved.shape, np.float32)
    for place, k in enumerate(which):
        for j in range(points.shape[1]):
            out[place, j] = (moved[place, j] - points[k, j]) * factor
    return out


@kernel(None)
def changed_by(gradients: Matrix, which: Index, changes: Array, factor: float) -> Matrix:
    """Return gradients[which] + factor * changes. The changes may leave off the intercept's."""
    out = np.empty((len(which), gradients.shape[1]))
    for place, k in enumerate(which):
        out[place, -1] = gradients[k, -1]
        for j in range(changes.shape[1]):
            out[place, j] = gradients[k, j] + factor * changes[place, j]
    return out
