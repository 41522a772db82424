"""A loss that is not a quadratic. Each of its methods is one pass over the rows.

A point is the standardised coefficients, followed by the intercept.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np
import scipy.sparse

from regx.engine import plan
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.rows.compressed import CompressedRows, compressed, scaled_columns
from regx.engine.rows.tiles import (
    HELD_COMPRESSED_CELLS,
    HeldTiles,
    Tile,
    Tiles,
    without_short_tiles,
)
from regx.engine.solvers import on_tiles
from regx.engine.solvers.coordinates import Coordinates
from regx.engine.solvers.on_tiles import Distribution, Measured, Slopes
from regx.engine.solvers.products import padded
from regx.engine.solvers.sparse_likelihood import RowLoss, SparseLikelihood
from regx.errors import RegxError

SUBSAMPLE_ROWS = 10_000


class Derivatives(NamedTuple):
    # The directions in which the loss falls.
    gradients: Matrix
    hessians: list[Matrix]


class WeightedRows(NamedTuple):
    """Any x and y with the cross-products of the weighted rows about their `centre`."""

    x: Matrix
    y: Vector
    centre: Vector
    total_weight: float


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
    # For streamed rows, a few that are held, and stand for them all: see `with_subsample`.
    held_sample: HeldTiles | None = None

    @property
    def held(self) -> bool:
        return isinstance(self.tiles, HeldTiles)

    @property
    def wide(self) -> bool:
        return self.rows < self.coordinates.width

    @property
    def is_compressed(self) -> bool:
        """Whether it holds compressed rows."""
        tiles = self.tiles
        return isinstance(tiles, HeldTiles) and isinstance(tiles.tiles[0].x, CompressedRows)

    def take(self, features: Index) -> Self:
        return replace(self, coordinates=self.coordinates.take(features))

    def deviances(self, points: Matrix) -> Vector:
        task = partial(on_tiles.deviances, self.distribution, self.slopes(points))
        return np.asarray(self.tiles.reduce(task, operator.add) / self.weight)

    def errors(self, points: Matrix, farthest: float) -> Matrix:
        """The mean deviances and the mean squared errors, with predictors within `farthest`."""
        task = partial(on_tiles.errors, self.distribution, self.slopes(points), farthest)
        return np.asarray(self.tiles.reduce(task, operator.add) / self.weight)

    def derivatives(self, points: Matrix, anchors: Matrix | None = None) -> Derivatives:
        """The gradient at each point, and the Hessian at each anchor."""
        own, dtype = self.coordinates, np.float32 if self.rough else np.float64
        slopes = self.slopes(points, dtype)
        at_anchors = None if anchors is None else self.slopes(anchors, dtype)
        task = partial(
            on_tiles.derivatives, self.distribution, self.columns, slopes, at_anchors, self.rough
        )
        gradients, *hessians = self.tiles.reduce(task, on_tiles.added)
        gradients = own.on_features(gradients[: len(points), : len(own.columns)] / self.weight)
        return Derivatives(gradients, list(map(self.on_features, hessians)))

    def measure(self, point: Vector, before: Vector) -> Measured:
        own, slopes = self.coordinates, self.slopes(np.array([point, before]))
        task = partial(on_tiles.measured, self.distribution, self.columns, slopes, not self.wide)
        value, gradient, hessian, reach = self.tiles.reduce(task, on_tiles.both_measured)
        gradient = own.on_features(gradient[None, : len(own.columns)] / self.weight)[0]
        hessian = None if hessian is None else self.on_features(hessian)
        return Measured(value / self.weight, gradient, hessian, reach)

    def newton_rows(self, point: Vector) -> WeightedRows:
        """The rows whose least-squares fit is Newton's step, with all their digits."""
        return self._factor(point, curved=True)

    def score_rows(self, point: Vector) -> tuple[Matrix, Vector]:
        """The x and y behind `score_sums`."""
        return self._factor(point, curved=False)[:2]

    def score_sums(self, point: Vector) -> tuple[Vector, float, float]:
        """X'y and |y| of the least-squares loss with this gradient here; and the mean curvature."""
        own, slopes = self.coordinates, self.slopes(point[None])
        task = partial(on_tiles.score_sums, self.distribution, self.columns, slopes, point[-1])
        xty, squares, curvature = (s / self.weight for s in self.tiles.reduce(task, on_tiles.added))
        return (
            own.on_features(xty[None, : len(own.columns)])[0, :-1],
            math.sqrt(squares),
            float(curvature),
        )

    def means(self) -> Vector:
        """The means of the target, of the offset, and of the offset's size."""
        return np.asarray(self.tiles.reduce(on_tiles.target_sums, operator.add) / self.weight)

    def with_subsample(self, point: Vector, typical_descent: float) -> "Likelihood":
        """Draw some rows to hold in memory, weighted to stand for all of them.

        Half are chosen for their gradient at the point, so that a rare class is among them.
        """
        rows = max(min(SUBSAMPLE_ROWS, plan.SUBSAMPLE_ROWS), 20 * self.coordinates.width)
        slopes, share = self.slopes(point[None]), rows / self.rows
        task = partial(on_tiles.thinned, self.distribution, slopes, share, typical_descent)
        tiles = without_short_tiles(self.tiles.reduce(task, operator.iadd))
        return replace(self, held_sample=HeldTiles(tiles))

    @property
    def subsample(self) -> "Likelihood | None":
        if (held := self.held_sample) is None:
            return None
        return replace(self, tiles=held, rows=sum(len(tile.y) for tile in held.tiles))

    def as_sparse_loss(self, loss_of: Callable[[Tile], RowLoss] | None = None) -> SparseLikelihood:
        """For compressed rows, in one piece."""
        if not self.held:
            raise RegxError(
                "outside least squares, a model with so many levels holds its rows in memory, up "
                f"to {HELD_COMPRESSED_CELLS // 2:,} rows times columns.",
                "use fewer rows or columns, or pool rare levels with features.max_levels.",
            )
        tile, own = self.one_tile, self.coordinates
        x, mapping = cast(CompressedRows, tile.x).matrix, own.mapping
        if mapping is None:
            x = scaled_columns(x, own.columns, np.append(own.multiplier, 1.0))
        else:
            x = scaled_columns(x, own.columns)
            mapping = compressed(scipy.sparse.block_diag([mapping * own.multiplier, [[1.0]]]))
        shares = tile.weights / self.weight
        tile = replace(tile, x=np.zeros((0, 0)), loss_weights=tile.loss_weights / self.weight)
        rows = loss_of(tile) if loss_of else _OnePredictor(self.distribution, tile)
        return SparseLikelihood(rows, x, mapping, own.shift, tile.offset, shares)

    def features(self) -> Matrix:
        """The standardised features, by rows."""
        return self.coordinates.on_features(self.one_tile.dense(self.coordinates.columns).T).T[:-1]

    def with_features(self, features: Matrix) -> "Likelihood":
        tile = replace(self.one_tile, x=np.vstack([features, np.ones(self.rows)]))
        return replace(self, tiles=HeldTiles([tile]), coordinates=Coordinates.direct(len(features)))

    @property
    def one_tile(self) -> Tile:
        return Tile.joined(self.tiles.reduce(lambda tile: [tile], operator.iadd))

    @property
    def columns(self) -> Index:
        return self.coordinates.columns[padded(len(self.coordinates.columns))]

    def slopes(self, points: Matrix, dtype: type = np.float64) -> Slopes:
        slopes = self.coordinates.slopes(points)
        used = np.append(np.flatnonzero(slopes[:, :-1].any(axis=0)), -1)
        columns = used[padded(len(used))]
        values: Array = slopes.take(columns, 1)[padded(len(points))].astype(dtype, copy=False)
        values[:, len(used) :] = 0.0
        return Slopes(values, self.coordinates.columns[columns], len(points))

    def on_features(self, hessians: Array) -> Array:
        """The mean Hessian on a point, from its sum on `columns`; or several such, stacked."""
        width = len(self.coordinates.columns)
        hessians = hessians[..., :width, :width]
        for _ in range(2):
            rows = self.coordinates.on_features(hessians.reshape(-1, width))
            hessians = rows.reshape(*hessians.shape[:-1], -1).swapaxes(-1, -2)
        hessians = hessians.swapaxes(-1, -2)
        hessians /= self.weight
        return hessians

    def _factor(self, point: Vector, curved: bool) -> WeightedRows:
        slopes = self.slopes(point[None])
        task = partial(
            on_tiles.weighted_rows, self.distribution, self.coordinates, slopes, point, curved
        )
        rows = self.tiles.reduce(task, on_tiles.stacked) / np.sqrt(self.weight)
        ones = rows[:, 0]
        means = ones @ rows / (total := float(ones @ ones))
        x, y = rows[:, 1:-1] - np.outer(ones, means[1:-1]), rows[:, -1] - ones * means[-1]
        return WeightedRows(x, y, means[1:-1], total)


@dataclass
class _OnePredictor:
    """A `RowLoss`."""

    distribution: Distribution
    tile: Tile
    contrasts: int = 1

    def descents(self, eta: Array) -> Array:
        tile = self.tile.single_precision if eta.dtype == np.float32 else self.tile
        found = self.distribution.descent(tile.y, eta[:, 0])
        found *= tile.loss_weights
        return found[:, None]

    def curvatures(self, eta: Array) -> Array:
        return np.asarray(
            self.distribution.curvature(self.tile.y, eta[:, 0]) * self.tile.loss_weights
        )
