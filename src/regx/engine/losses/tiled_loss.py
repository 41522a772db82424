"""What the losses beside least squares share. Each of their methods is one pass over the rows."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse

from regx.engine import plan
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.losses.loss import SINGLE_ROUNDING, Scale, as_points, by_contrast
from regx.engine.losses.sparse_likelihood import RowLoss, SparseLikelihood
from regx.engine.rows.compressed import column_counts, compressed, scaled_columns
from regx.engine.tiles.coordinates import Coordinates
from regx.engine.tiles.table import HeldTiles, Tiles
from regx.engine.tiles.tile import DenseTile, Slopes, Tile, without_short_tiles

_UNMEASURED = Scale(1.0)


@dataclass(frozen=True, kw_only=True)
class TiledLoss(ABC):
    """A `Loss` that is a sum over tiles of rows, with the value and Hessian that Newton needs."""

    tiles: Tiles
    layout: plan.Route
    coordinates: Coordinates
    row_count: int
    weight: float
    # A family measures it before it minimises the loss.
    scale: Scale = _UNMEASURED
    # For streamed rows, a few that are held, and stand for them all: see `with_subsample`.
    held_sample: HeldTiles | None = None
    # The precision of its derivatives.
    dtype: type = np.float64

    @abstractmethod
    def values(self, points: Matrix) -> Vector: ...

    @abstractmethod
    def negative_gradients(self, points: Matrix) -> Matrix: ...

    @abstractmethod
    def hessian(self, point: Vector) -> Matrix: ...

    @abstractmethod
    def row_loss(self, tile: Tile) -> RowLoss:
        """Return the tile's loss as a function of its rows' predictors."""

    @property
    def contrasts(self) -> int:
        """How many entries each feature has in a point."""
        return 1

    @property
    def size(self) -> float:
        return max(self.weight, float(self.row_count))

    @property
    def wide(self) -> bool:
        return self.row_count < self.coordinates.width

    def take(self, features: Index) -> Self:
        return replace(self, coordinates=self.coordinates.take(features))

    def in_single_precision(self) -> Self:
        """Return the loss with derivatives that take half the time, and have half the digits."""
        return replace(self, dtype=np.float32, scale=self.scale.with_rounding(SINGLE_ROUNDING))

    def by_feature(self, points: Matrix) -> Array:
        """Return the points as a `Solution` has them: with a column for each feature."""
        return points

    @property
    def has_finite_minimum(self) -> bool:
        """Whether no coefficient can be infinite, even with no penalty."""
        return False

    def reach(self, steps: Matrix) -> Vector:
        """Return for each step the largest change that it makes to any row's predictor."""
        reaches = self.tiles.reduce(partial(_reach, self.slopes(steps)), _larger)
        return np.asarray(reaches.reshape(len(steps), -1).max(axis=1))

    def with_subsample(self, emphasis: Callable[[Tile], Vector]) -> Self:
        """Return the loss with a subsample held in memory, for warm starts, if its rows stream.

        Half are drawn evenly, and half in proportion to their `emphasis`, whose mean is about 1.
        """
        coefficients = self.coordinates.width * self.contrasts
        wanted = plan.subsample_rows(self.tiles.storage, coefficients)
        if not wanted:
            return self
        task = partial(_thinned, emphasis, wanted / self.row_count)
        tiles = without_short_tiles(self.tiles.reduce(task, operator.iadd))
        return replace(self, held_sample=HeldTiles(tiles))

    @property
    def subsample(self) -> Self | None:
        """The loss on the rows that `with_subsample` drew, if any."""
        if self.held_sample is None:
            return None
        row_count = sum(len(tile.y) for tile in self.held_sample.tiles)
        return replace(self, tiles=self.held_sample, row_count=row_count)

    def as_sparse_loss(self) -> SparseLikelihood:
        """Return the same loss, which must be on compressed rows, for the quasi-Newton solver."""
        tile = self.one_tile()
        coordinates = self.coordinates
        mapping = coordinates.mapping
        if mapping is None:
            multiplier = np.append(coordinates.multiplier, 1.0)
            x = scaled_columns(tile.x.matrix, coordinates.columns, multiplier)
        else:
            x = scaled_columns(tile.x.matrix, coordinates.columns)
            with_ones = scipy.sparse.block_diag([mapping * coordinates.multiplier, [[1.0]]])
            mapping = compressed(with_ones)
        targets = replace(tile, x=None, loss_weights=tile.loss_weights / self.weight)
        return SparseLikelihood(
            self.row_loss(targets),
            x,
            mapping,
            coordinates.shift,
            tile.offset,
            tile.weights / self.weight,
            column_counts(x),
            scale=self.scale,
            weight=self.weight,
            size=self.size,
        )

    def features(self) -> Matrix:
        """Return the standardised features, as features by rows."""
        on_columns = self.one_tile().dense(self.coordinates.columns).T
        return self.coordinates.on_features(on_columns).T[:-1]

    def with_features(self, features: Matrix) -> Self:
        """Return the loss of the same rows on other features, given as features by rows."""
        x = np.vstack([features, np.ones(self.row_count)])
        return replace(
            self,
            tiles=HeldTiles([DenseTile(x, *self.one_tile().by_row)]),
            layout=plan.Route.DENSE_ROWS,
            coordinates=Coordinates.direct(len(features)),
        )

    def one_tile(self) -> Tile:
        return Tile.joined(self.tiles.reduce(lambda tile: [tile], operator.iadd))

    def slopes(self, points: Matrix, dtype: type = np.float64) -> Slopes:
        """Return the slopes on the tiles' columns of each contrast of each point."""
        slopes = self.coordinates.slopes(by_contrast(points, self.contrasts))
        return Slopes.of(slopes, self.coordinates.columns, dtype)

    def mean_gradients(self, sums: Matrix) -> Matrix:
        """Return gradients on points, from each contrast's sums over the rows on their columns."""
        return as_points(self.coordinates.on_features(sums / self.weight), self.contrasts)

    def mean_grams(self, grams: Array) -> Array:
        """Return a weighted Gram matrix, or a stack of them, as a mean on the features."""
        for _ in range(2):
            rows = self.coordinates.on_features(grams.reshape(-1, grams.shape[-1]))
            grams = rows.reshape(*grams.shape[:-1], -1).swapaxes(-1, -2)
        grams = grams.swapaxes(-1, -2)
        grams /= self.weight
        return grams


def added(totals: list[Array], further: list[Array]) -> list[Array]:
    """Add one tile's sums to the totals of those before it, in place."""
    return list(map(operator.iadd, totals, further))


def _reach(slopes: Slopes, tile: Tile) -> Array:
    return np.asarray(np.abs(tile.predictors(slopes) - tile.offset).max(axis=1))


def _larger(first: Array, second: Array) -> Array:
    return np.maximum(first, second)


def _thinned(emphasis: Callable[[Tile], Vector], share: float, tile: Tile) -> list[Tile]:
    """Return a systematic sample of about `share` of the rows, with inverse-chance weights."""
    chances = np.fmin(share * (1 + emphasis(tile)) / 2, 1.0)
    rows = np.flatnonzero(np.diff(np.round(np.cumsum(chances)), prepend=0))
    kept = tile.take(rows)
    factor = 1 / chances[rows]
    return [replace(kept, weights=kept.weights * factor, loss_weights=kept.loss_weights * factor)]
