"""A loss that is not a quadratic. Each of its methods is one pass over the rows.

A point is the standardised coefficients, followed by the intercept.
"""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.tiles import Array, HeldTiles, Tile, Tiles, aligned, without_short_tiles
from regx.engine.solvers.coordinates import Coordinates
from regx.engine.solvers.products import inner_products, padded, predictors

# A linear predictor is held within this when scoring, so that one wild row's deviance is finite.
FARTHEST = 300.0
# Past this many columns a tile outgrows the cache, and BLAS is the faster for a Hessian.
BLAS_WIDTH = 200


class Distribution(Protocol):
    """Each row's deviance, and the derivatives of half of it, at the linear predictor `eta`."""

    def unit_deviance(self, y: Array, eta: Array) -> Array: ...

    def descent(self, y: Array, eta: Array) -> Array:
        """Minus the first derivative. It may overwrite `eta`."""

    def curvature(self, y: Array, eta: Array) -> Array:
        """The second derivative."""


class Derivatives(NamedTuple):
    # The directions in which the loss falls.
    gradients: Matrix
    hessians: list[Matrix]


class Measured(NamedTuple):
    """All that one Newton step needs to know of a point."""

    value: float
    gradient: Vector
    hessian: Matrix
    # The largest change in any row's linear predictor since the point before.
    reach: float


class _Slopes(NamedTuple):
    """Points as `products.predictors` takes them: padded, and on the columns that they use."""

    values: Array
    columns: Index
    count: int

    def predictors(self, tile: Tile) -> Array:
        eta = aligned((len(self.values), len(tile.y)), tile.x.dtype)
        predictors(self.values, self.columns, tile.x, tile.offset, eta)
        return eta


@dataclass(frozen=True)
class Likelihood:
    """Half the weighted mean deviance."""

    distribution: Distribution
    tiles: Tiles
    coordinates: Coordinates
    rows: int
    weight: float
    # Whether `derivatives` works in single precision, which takes half the time.
    rough: bool = False

    @property
    def held(self) -> bool:
        return isinstance(self.tiles, HeldTiles)

    def take(self, features: Index) -> "Likelihood":
        return replace(self, coordinates=self.coordinates.take(features))

    def deviances(self, points: Matrix, farthest: float = FARTHEST) -> Vector:
        task = partial(_deviances, self.distribution, self._slopes(points), farthest)
        return self.tiles.reduce(task, operator.add) / self.weight

    def derivatives(self, points: Matrix, anchors: Matrix | None = None) -> Derivatives:
        """The gradient at each point, and the Hessian at each anchor."""
        own, dtype = self.coordinates, np.float32 if self.rough else np.float64
        slopes = [None if p is None else self._slopes(p, dtype) for p in (points, anchors)]
        task = partial(_derivatives, self.distribution, self._columns, *slopes, self.rough)
        gradients, *hessians = self.tiles.reduce(task, _added)
        gradients = own.on_features(gradients[: len(points), : len(own.columns)] / self.weight)
        return Derivatives(gradients, list(map(self._on_features, hessians)))

    def measure(self, point: Vector, before: Vector) -> Measured:
        own, slopes = self.coordinates, self._slopes(np.array([point, before]))
        task = partial(_measured, self.distribution, self._columns, slopes)
        value, gradient, hessian, reach = self.tiles.reduce(task, _both_measured)
        gradient = own.on_features(gradient[None, : len(own.columns)] / self.weight)[0]
        return Measured(value / self.weight, gradient, self._on_features(hessian), reach)

    def newton_rows(self, point: Vector) -> tuple[Matrix, Vector]:
        """Centred x and y, whose least-squares fit is Newton's step, with all their digits."""
        return self._factor(point, curved=True)

    def score_rows(self, point: Vector) -> tuple[Matrix, Vector]:
        """The same for `score_sums`."""
        return self._factor(point, curved=False)

    def score_sums(self, point: Vector) -> tuple[Vector, float, float]:
        """X'y and |y| of the least-squares loss with this gradient here; and the mean curvature."""
        own, slopes = self.coordinates, self._slopes(point[None])
        task = partial(_score_sums, self.distribution, slopes, point[-1])
        xty, squares, curvature = (s / self.weight for s in self.tiles.reduce(task, _added))
        return own.on_features(xty[None, own.columns])[0, :-1], np.sqrt(squares), curvature

    def means(self) -> Vector:
        """The means of the target, of the offset, and of the offset's size."""
        return self.tiles.reduce(_target_sums, operator.add) / self.weight

    def subsample(self, rows: int, point: Vector, typical_descent: float) -> "Likelihood":
        """About so many rows, held in memory, and weighted to stand for all of them.

        Half are chosen for their gradient at the point, so that a rare class is among them.
        """
        slopes, share = self._slopes(point[None]), rows / self.rows
        task = partial(_thinned, self.distribution, slopes, share, typical_descent)
        tiles = without_short_tiles(self.tiles.reduce(task, operator.iadd))
        return replace(self, tiles=HeldTiles(tiles), rows=sum(len(tile.y) for tile in tiles))

    def features(self) -> Matrix:
        """The standardised features, by rows."""
        return self.coordinates.on_features(self._one_tile.x[self.coordinates.columns].T).T[:-1]

    def with_features(self, features: Matrix) -> "Likelihood":
        tile = replace(self._one_tile, x=np.vstack([features, np.ones(self.rows)]))
        return replace(self, tiles=HeldTiles([tile]), coordinates=Coordinates.direct(len(features)))

    @property
    def _one_tile(self) -> Tile:
        return Tile.joined(self.tiles.reduce(lambda tile: [tile], operator.iadd))

    @property
    def _columns(self) -> Index:
        return self.coordinates.columns[padded(len(self.coordinates.columns))]

    def _slopes(self, points: Matrix, dtype: type = np.float64) -> _Slopes:
        slopes = self.coordinates.slopes(points)
        used = np.append(np.flatnonzero(slopes[:, :-1].any(axis=0)), -1)
        columns = used[padded(len(used))]
        values = np.ascontiguousarray(slopes[:, columns][padded(len(points))], dtype)
        values[:, len(used) :] = 0.0
        return _Slopes(values, self.coordinates.columns[columns], len(points))

    def _on_features(self, upper: Matrix) -> Matrix:
        own, width = self.coordinates, len(self.coordinates.columns)
        upper = np.triu(upper[:width, :width]) / self.weight
        return own.on_features(own.on_features(upper + np.triu(upper, 1).T).T)

    def _factor(self, point: Vector, curved: bool) -> tuple[Matrix, Vector]:
        slopes = self._slopes(point[None])
        task = partial(_weighted_rows, self.distribution, self.coordinates, slopes, point, curved)
        factor = _triangular(self.tiles.reduce(task, _stacked)) / np.sqrt(self.weight)
        # The first column is the intercept's, so the rows below the first are centred.
        return np.ascontiguousarray(factor[1:, 1:-1]), factor[1:, -1].copy()


def _added(first: list[Array], second: list[Array]) -> list[Array]:
    return list(map(operator.iadd, first, second))


def _target_sums(tile: Tile) -> Array:
    return np.array([tile.y, tile.offset, np.abs(tile.offset)]) @ tile.weights


def _deviances(distribution: Distribution, slopes: _Slopes, farthest: float, tile: Tile) -> Array:
    eta = np.clip(slopes.predictors(tile)[: slopes.count], -farthest, farthest)
    return distribution.unit_deviance(tile.y, eta) @ tile.loss_weights


def _derivatives(
    distribution: Distribution,
    columns: Index,
    points: _Slopes,
    anchors: _Slopes | None,
    rough: bool,
    tile: Tile,
) -> list[Array]:
    tile = tile.single_precision if rough else tile
    descent = distribution.descent(tile.y, points.predictors(tile))
    descent *= tile.loss_weights
    found = [inner_products(descent, columns, tile.x, False)]
    if anchors is not None:
        etas = anchors.predictors(tile)[: anchors.count]
        curvatures = distribution.curvature(tile.y, etas) * tile.loss_weights
        found += (_weighted_gram(columns, tile, weights) for weights in curvatures)
    return found


def _weighted_gram(columns: Index, tile: Tile, weights: Array) -> Array:
    """Only its upper triangle counts."""
    left = aligned((len(columns), len(weights)), tile.x.dtype)
    np.take(tile.x, columns, axis=0, out=left, mode="clip")
    if len(columns) > BLAS_WIDTH:
        left *= np.sqrt(weights)
        return np.asarray(left @ left.T, dtype=np.float64)
    left *= weights
    return inner_products(left, columns, tile.x, True)


def _descent_and_curvature(distribution: Distribution, y: Array, eta: Array) -> tuple[Array, Array]:
    descent = distribution.descent(y, eta.copy())
    # A row that is badly fitted has next to no curvature, and would call for a huge step.
    curvature = np.maximum(distribution.curvature(y, eta), 1e-8 * np.abs(descent))
    return descent, np.maximum(curvature, 1e-200)


def _measured(distribution: Distribution, columns: Index, slopes: _Slopes, tile: Tile) -> Measured:
    (eta, before, *_), weights = slopes.predictors(tile), tile.loss_weights
    descent, curvature = _descent_and_curvature(distribution, tile.y, eta)
    return Measured(
        float(distribution.unit_deviance(tile.y, eta) @ weights / 2),
        inner_products(np.tile(descent * weights, (4, 1)), columns, tile.x, False)[0],
        _weighted_gram(columns, tile, curvature * weights),
        float(np.abs(eta - before).max()),
    )


def _both_measured(first: Measured, second: Measured) -> Measured:
    value, gradient, hessian = map(operator.add, first[:-1], second[:-1])
    return Measured(value, gradient, hessian, max(first.reach, second.reach))


def _score_sums(
    distribution: Distribution, slopes: _Slopes, intercept: float, tile: Tile
) -> list[Array]:
    eta = slopes.predictors(tile)[0]
    descent, curvature = _descent_and_curvature(distribution, tile.y, eta)
    y = eta - tile.offset - intercept + descent * (tile.loss_weights / tile.weights)
    return [tile.x @ (y * tile.weights), y * y @ tile.weights, curvature @ tile.loss_weights]


def _weighted_rows(
    distribution: Distribution,
    coordinates: Coordinates,
    slopes: _Slopes,
    point: Vector,
    curved: bool,
    tile: Tile,
) -> Matrix:
    """[1, features, working target], each row times the root of its weight."""
    descent, curvature = _descent_and_curvature(distribution, tile.y, slopes.predictors(tile)[0])
    weights = curvature * tile.loss_weights if curved else tile.weights
    features = coordinates.on_features(tile.x[coordinates.columns].T)[:, :-1]
    y = features @ point[:-1] + descent * tile.loss_weights / weights
    return np.column_stack([np.ones(len(y)), features, y]) * np.sqrt(weights)[:, None]


def _stacked(first: Matrix, second: Matrix) -> Matrix:
    both = np.vstack([first, second])
    return _triangular(both) if len(both) > 4 * both.shape[1] else both


def _triangular(rows: Matrix) -> Matrix:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _thinned(
    distribution: Distribution, slopes: _Slopes, share: float, typical_descent: float, tile: Tile
) -> list[Tile]:
    descent = distribution.descent(tile.y, slopes.predictors(tile)[0])
    chances = np.fmin(share * (1 + (descent / typical_descent) ** 2) / 2, 1.0)
    rows = np.flatnonzero(np.diff(np.round(np.cumsum(chances)), prepend=0))
    weights = (own[rows] / chances[rows] for own in (tile.weights, tile.loss_weights))
    return [Tile(tile.x.take(rows, axis=1), tile.y[rows], tile.offset[rows], *weights)]
