"""A likelihood's sums over one tile of rows, and how those of two tiles combine."""

import operator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector, aligned
from regx.engine.rows.compressed import CompressedRows, scaled_columns
from regx.engine.rows.tiles import Tile
from regx.engine.solvers.coordinates import Coordinates
from regx.engine.solvers.products import inner_products, padded, predictors

# Past this many columns a tile outgrows the cache, and BLAS is the faster for a Hessian.
BLAS_WIDTH = 200


class Distribution(Protocol):
    """Each row's deviance, and the derivatives of half of it, at the linear predictor `eta`."""

    def expected(self, eta: Matrix) -> Matrix: ...

    def unit_deviance(self, y: Array, eta: Array) -> Array: ...

    def descent(self, y: Array, eta: Array) -> Array:
        """Minus the first derivative. It may overwrite `eta`."""

    def curvature(self, y: Array, eta: Array) -> Array:
        """The second derivative."""


class Measured(NamedTuple):
    """All that one Newton step needs to know of a point."""

    value: float
    gradient: Vector
    # None if the rows are fewer than the features, and so smaller than it.
    hessian: Matrix | None
    # The largest change in any row's linear predictor since the point before.
    reach: float


class Slopes(NamedTuple):
    """Points as `products.predictors` takes them: padded, and on the columns that they use."""

    values: Array
    columns: Index
    points: int

    def predictors(self, tile: Tile) -> Array:
        if not isinstance(tile.x, np.ndarray):
            slopes = np.zeros((self.points, tile.x.width))
            columns, unpadded = np.unique(self.columns, return_index=True)
            for own, values in zip(slopes, self.values, strict=False):
                own[columns] = values[unpadded]
            return tile.x.times(slopes) + tile.offset
        eta = aligned((len(self.values), len(tile.y)), tile.x.dtype)
        predictors(self.values, self.columns, tile.x, tile.offset, eta)
        return eta


def added(first: list[Array], second: list[Array]) -> list[Array]:
    return list(map(operator.iadd, first, second))


def target_sums(tile: Tile) -> Array:
    return np.asarray(np.array([tile.y, tile.offset, np.abs(tile.offset)]) @ tile.weights)


def deviances(distribution: Distribution, slopes: Slopes, tile: Tile) -> Array:
    eta = slopes.predictors(tile)[: slopes.points]
    return np.asarray(distribution.unit_deviance(tile.y, eta) @ tile.loss_weights)


def errors(distribution: Distribution, slopes: Slopes, farthest: float, tile: Tile) -> Array:
    """Each point's deviance, and then its squared error."""
    eta = np.clip(slopes.predictors(tile)[: slopes.points], -farthest, farthest)
    deviance = distribution.unit_deviance(tile.y, eta) @ tile.loss_weights
    return np.array([deviance, np.square(tile.y - distribution.expected(eta)) @ tile.weights])


def derivatives(
    distribution: Distribution,
    columns: Index,
    points: Slopes,
    anchors: Slopes | None,
    rough: bool,
    tile: Tile,
) -> list[Array]:
    tile = tile.single_precision if rough else tile
    descent = distribution.descent(tile.y, points.predictors(tile))
    descent *= tile.loss_weights
    found = [sums(descent, columns, tile)]
    if anchors is not None:
        etas = anchors.predictors(tile)[: anchors.points]
        curvatures = distribution.curvature(tile.y, etas) * tile.loss_weights
        found += (weighted_gram(columns, tile, weights) for weights in curvatures)
    return found


def sums(weights: Array, columns: Index, tile: Tile) -> Array:
    if not isinstance(tile.x, np.ndarray):
        return tile.x.sums(weights)[:, columns]
    weights = weights[padded(len(weights))] if len(weights) % 4 else weights
    return inner_products(weights, columns, tile.x, False)


def weighted_gram(columns: Index, tile: Tile, weights: Array) -> Array:
    if not isinstance(tile.x, np.ndarray):
        distinct = np.unique(columns)
        if isinstance(tile.x, CompressedRows) and len(distinct) < tile.x.width:
            own = scaled_columns(tile.x.matrix, distinct)
            return CompressedRows(own).gram(weights)
        gram = tile.x.gram(weights)
        return gram if len(distinct) == len(gram) else gram[np.ix_(distinct, distinct)]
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


def measured(
    distribution: Distribution, columns: Index, slopes: Slopes, with_hessian: bool, tile: Tile
) -> Measured:
    (eta, before, *_), weights = slopes.predictors(tile), tile.loss_weights
    descent, curvature = _descent_and_curvature(distribution, tile.y, eta)
    return Measured(
        float(distribution.unit_deviance(tile.y, eta) @ weights / 2),
        sums((descent * weights)[None], columns, tile)[0],
        weighted_gram(columns, tile, curvature * weights) if with_hessian else None,
        float(np.abs(eta - before).max()),
    )


def both_measured(first: Measured, second: Measured) -> Measured:
    value, gradient = first.value + second.value, first.gradient + second.gradient
    hessian = None if first.hessian is None else operator.add(first.hessian, second.hessian)
    return Measured(value, gradient, hessian, max(first.reach, second.reach))


def score_sums(
    distribution: Distribution, columns: Index, slopes: Slopes, intercept: float, tile: Tile
) -> list[Array]:
    eta = slopes.predictors(tile)[0]
    descent, curvature = _descent_and_curvature(distribution, tile.y, eta)
    y = eta - tile.offset - intercept + descent * (tile.loss_weights / tile.weights)
    xty = sums((y * tile.weights)[None], columns, tile)[0]
    return [xty, y * y @ tile.weights, curvature @ tile.loss_weights]


def weighted_rows(
    distribution: Distribution,
    coordinates: Coordinates,
    slopes: Slopes,
    point: Vector,
    curved: bool,
    tile: Tile,
) -> Matrix:
    """[1, features, working target], each row times the root of its weight."""
    descent, curvature = _descent_and_curvature(distribution, tile.y, slopes.predictors(tile)[0])
    weights = curvature * tile.loss_weights if curved else tile.weights
    features = coordinates.on_features(tile.dense(coordinates.columns).T)[:, :-1]
    y = features @ point[:-1] + descent * tile.loss_weights / weights
    return np.asarray(np.column_stack([np.ones(len(y)), features, y]) * np.sqrt(weights)[:, None])


def stacked(first: Matrix, second: Matrix) -> Matrix:
    both = np.vstack([first, second])
    return np.asarray(np.linalg.qr(both, mode="r")) if len(both) > 4 * both.shape[1] else both


def thinned(
    distribution: Distribution, slopes: Slopes, share: float, typical_descent: float, tile: Tile
) -> list[Tile]:
    descent = distribution.descent(tile.y, slopes.predictors(tile)[0])
    chances = np.fmin(share * (1 + (descent / typical_descent) ** 2) / 2, 1.0)
    rows = np.flatnonzero(np.diff(np.round(np.cumsum(chances)), prepend=0))
    kept, factor = tile.take(rows), 1 / chances[rows]
    return [replace(kept, weights=kept.weights * factor, loss_weights=kept.loss_weights * factor)]
