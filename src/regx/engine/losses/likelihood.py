"""The loss of a family whose rows have one linear predictor each."""

import math
import operator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.losses.loss import ROUNDING, Scale
from regx.engine.losses.sparse_likelihood import RowLoss
from regx.engine.losses.tiled_loss import TiledLoss, added
from regx.engine.tiles.coordinates import Coordinates
from regx.engine.tiles.tile import Slopes, Tile


class Deviance(Protocol):
    """Each row's deviance, and the derivatives of half of it, at the linear predictor `eta`."""

    @property
    def unit(self) -> float: ...

    @property
    def has_finite_minimum(self) -> bool: ...

    def expected(self, eta: Matrix) -> Matrix: ...

    def unit_deviance(self, y: Array, eta: Array) -> Array: ...

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        """Return minus the first derivative. It may overwrite `eta`."""

    def curvature(self, y: Array, eta: Array) -> Array:
        """Return the second derivative."""


class Derivatives(NamedTuple):
    gradients: Matrix
    hessians: list[Matrix]


class WeightedRows(NamedTuple):
    """A weighted least-squares problem as an x and a y, with x centred on `centre`."""

    x: Matrix
    y: Vector
    centre: Vector
    total_weight: float


@dataclass(frozen=True, kw_only=True)
class Likelihood(TiledLoss):
    distribution: Deviance

    @property
    def has_finite_minimum(self) -> bool:
        return self.distribution.has_finite_minimum

    def values(self, points: Matrix) -> Vector:
        task = partial(_deviances, self.distribution, self.slopes(points))
        return np.asarray(self.tiles.reduce(task, operator.add) / self.weight / 2)

    def negative_gradients(self, points: Matrix) -> Matrix:
        return self.derivatives(points).gradients

    def hessian(self, point: Vector) -> Matrix:
        return self.derivatives(point[None], anchors=point[None]).hessians[0]

    def derivatives(self, points: Matrix, anchors: Matrix | None = None) -> Derivatives:
        """Return the negative gradient at each point, and the Hessian at each anchor."""
        task = partial(
            _derivatives,
            self.distribution,
            self.coordinates.columns,
            self.slopes(points, self.dtype),
            None if anchors is None else self.slopes(anchors, self.dtype),
        )
        sums, *grams = self.tiles.reduce(task, added)
        return Derivatives(self.mean_gradients(sums), list(map(self.mean_grams, grams)))

    def errors(self, points: Matrix, farthest: float) -> Matrix:
        """Return the mean deviances and squared errors, with predictors clipped to `farthest`."""
        task = partial(_errors, self.distribution, self.slopes(points), farthest)
        return np.asarray(self.tiles.reduce(task, operator.add) / self.weight)

    def means(self) -> Vector:
        """Return the means of the target, of the offset, and of the offset's absolute value."""
        return np.asarray(self.tiles.reduce(_target_sums, operator.add) / self.weight)

    def scale_and_gradient(self, point: Vector) -> tuple[Scale, Vector]:
        """Return the loss's scale, as measured at a point, and its negative gradient there."""
        slopes = self.slopes(point[None])
        task = partial(_scale_sums, self.distribution, self.coordinates.columns, slopes, point[-1])
        sums, squares, curvature = self.tiles.reduce(task, added)
        deviation = math.sqrt(squares / self.weight)
        scale = Scale(deviation, float(curvature / self.weight), unit=self.distribution.unit)
        # An intercept far from zero leaves the residuals fewer digits.
        rounding = ROUNDING * max(abs(point[-1]) / scale.unit / 100, 1.0)
        return scale.with_rounding(rounding), self.mean_gradients(sums)[0]

    def newton_rows(self, point: Vector) -> WeightedRows:
        """Return the rows whose least-squares fit is where Newton's step from a point ends."""
        return self._working_rows(point, by_curvature=True)

    def gradient_rows(self, point: Vector) -> tuple[Matrix, Vector]:
        """Return an x and a y whose least-squares loss has this loss's gradient at the point."""
        rows = self._working_rows(point, by_curvature=False)
        return rows.x, rows.y

    def with_subsample_at(self, point: Vector) -> Self:
        """Draw a subsample that favours rows with a large gradient, such as a rare class's."""
        slopes = self.slopes(point[None])
        emphasis = partial(_squared_gradients, self.distribution, slopes, self.scale.deviation)
        return self.with_subsample(emphasis)

    def row_loss(self, tile: Tile) -> RowLoss:
        return _OnePredictor(self.distribution, tile)

    def _working_rows(self, point: Vector, *, by_curvature: bool) -> WeightedRows:
        task = partial(
            _working_rows,
            self.distribution,
            self.coordinates,
            self.slopes(point[None]),
            point,
            by_curvature=by_curvature,
        )
        rows = self.tiles.reduce(task, _stacked) / np.sqrt(self.weight)
        ones = rows[:, 0]
        total_weight = float(ones @ ones)
        means = ones @ rows / total_weight
        x = rows[:, 1:-1] - np.outer(ones, means[1:-1])
        y = rows[:, -1] - ones * means[-1]
        return WeightedRows(x, y, means[1:-1], total_weight)


@dataclass
class _OnePredictor:
    """The `RowLoss` of a likelihood."""

    distribution: Deviance
    tile: Tile
    contrasts: int = 1

    def negative_gradients(self, eta: Array) -> Array:
        y = self.tile.y.astype(eta.dtype, copy=False)
        gradients = self.distribution.negative_gradient(y, eta[:, 0])
        gradients *= self.tile.loss_weights.astype(eta.dtype, copy=False)
        return gradients[:, None]

    def curvatures(self, eta: Array) -> Array:
        curvatures = self.distribution.curvature(self.tile.y, eta[:, 0])
        return np.asarray(curvatures * self.tile.loss_weights)


# The rest are one tile's parts of the sums above. A cluster's workers may run them.


def _target_sums(tile: Tile) -> Array:
    return np.asarray(np.array([tile.y, tile.offset, np.abs(tile.offset)]) @ tile.weights)


def _deviances(distribution: Deviance, slopes: Slopes, tile: Tile) -> Array:
    deviances = distribution.unit_deviance(tile.y, tile.predictors(slopes))
    return np.asarray(deviances @ tile.loss_weights)


def _errors(distribution: Deviance, slopes: Slopes, farthest: float, tile: Tile) -> Array:
    eta = np.clip(tile.predictors(slopes), -farthest, farthest)
    deviance = distribution.unit_deviance(tile.y, eta) @ tile.loss_weights
    return np.array([deviance, np.square(tile.y - distribution.expected(eta)) @ tile.weights])


def _derivatives(
    distribution: Deviance, columns: Index, points: Slopes, anchors: Slopes | None, tile: Tile
) -> list[Array]:
    if points.values.dtype == np.float32:
        tile = tile.single_precision
    gradients = distribution.negative_gradient(tile.y, tile.padded_predictors(points))
    gradients *= tile.loss_weights
    sums = [tile.sums(gradients, columns)[: points.predictors]]
    if anchors is not None:
        _, curvatures = _gradient_and_curvature(distribution, tile.y, tile.predictors(anchors))
        sums += (tile.gram(weights, columns) for weights in curvatures * tile.loss_weights)
    return sums


def _gradient_and_curvature(distribution: Deviance, y: Array, eta: Array) -> tuple[Array, Array]:
    gradient = distribution.negative_gradient(y, eta.copy())
    # A row that is badly fitted has next to no curvature, and would call for a huge step.
    least = 1e-8 / distribution.unit * np.abs(gradient)
    curvature = np.maximum(distribution.curvature(y, eta), least)
    return gradient, np.maximum(curvature, 1e-200)


def _scale_sums(
    distribution: Deviance, columns: Index, slopes: Slopes, intercept: float, tile: Tile
) -> list[Array]:
    """Return the sums of the gradient, of the working target's squares, and of the curvature."""
    (eta,) = tile.predictors(slopes)
    gradient, curvature = _gradient_and_curvature(distribution, tile.y, eta)
    gradient = gradient * tile.loss_weights
    working = (eta - tile.offset - intercept) / distribution.unit + gradient / tile.weights
    squares = working * working @ tile.weights
    return [tile.sums(gradient[None], columns), squares, curvature @ tile.loss_weights]


def _squared_gradients(distribution: Deviance, slopes: Slopes, unit: float, tile: Tile) -> Vector:
    return (distribution.negative_gradient(tile.y, tile.predictors(slopes)[0]) / unit) ** 2


def _working_rows(
    distribution: Deviance,
    coordinates: Coordinates,
    slopes: Slopes,
    point: Vector,
    tile: Tile,
    *,
    by_curvature: bool,
) -> Matrix:
    """Return [1, features, working target], with each row times the root of its weight."""
    gradient, curvature = _gradient_and_curvature(distribution, tile.y, tile.predictors(slopes)[0])
    weights = curvature * tile.loss_weights if by_curvature else tile.weights
    features = coordinates.on_features(tile.dense(coordinates.columns).T)[:, :-1]
    y = features @ point[:-1] + gradient * tile.loss_weights / weights
    return np.asarray(np.column_stack([np.ones(len(y)), features, y]) * np.sqrt(weights)[:, None])


def _stacked(first: Matrix, second: Matrix) -> Matrix:
    """Return both sets of rows stacked, or their QR factor if that is much smaller."""
    both = np.vstack([first, second])
    return np.asarray(np.linalg.qr(both, mode="r")) if len(both) > 4 * both.shape[1] else both
