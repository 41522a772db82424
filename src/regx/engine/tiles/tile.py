"""A few thousand rows on the basis, with the products that one pass takes of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, aligned
from regx.engine.tiles import products
from regx.engine.tiles.products import padded

# Past this many columns a dense tile outgrows the cache, and BLAS is the faster for a Hessian.
BLAS_WIDTH = 200
# A pass over fewer cells than this is mostly interpreter time.
FEW_CELLS = 100_000


class Slopes(NamedTuple):
    """The coefficients of some linear `predictors`, a row each, on the tiles' `columns` in use.

    Both axes are padded as `products.predictors` needs. The padding columns have slopes of zero.
    """

    values: Array
    columns: Index
    predictors: int

    @staticmethod
    def of(slopes: Array, columns: Index, dtype: type) -> "Slopes":
        """Pad the slopes on `columns`, of which the last is the column of ones."""
        is_used = np.asarray(slopes.any(axis=0))
        is_used[-1] = True
        (used,) = is_used.nonzero()
        indices = used[padded(len(used))]
        values: Array = slopes.take(indices, axis=1)[padded(len(slopes))].astype(dtype, copy=False)
        values[:, len(used) :] = 0.0
        return Slopes(values, columns[indices], len(slopes))


@dataclass(frozen=True)
class Tile(ABC):
    """Some rows X, whose columns are the basis's, as a `Frame` has them, and then ones."""

    usual_rows: ClassVar[int]

    x: Any
    y: Array
    offset: Array
    weights: Array
    # The weights of the rows' deviances: `weights` times the family's `precision`.
    loss_weights: Array

    def predictors(self, slopes: Slopes) -> Array:
        """Return slopes @ X' + offset."""
        return self.padded_predictors(slopes)[: slopes.predictors]

    @abstractmethod
    def padded_predictors(self, slopes: Slopes) -> Array:
        """Return the `predictors` with any padding rows, so that `sums` need not pad a copy."""

    @abstractmethod
    def sums(self, weights: Array, columns: Index) -> Array:
        """Return weights @ X[:, columns]."""

    @abstractmethod
    def gram(self, weights: Array, columns: Index) -> Array:
        """Return X' diag(weights) X on these columns."""

    @abstractmethod
    def dense(self, columns: Index, rows: slice = slice(None)) -> Array:
        """Return X[rows, columns]'."""

    @abstractmethod
    def _x_of_rows(self, rows: Index) -> Any: ...

    @abstractmethod
    def _x_joined(self, parts: list[Any]) -> Any: ...

    @property
    def single_precision(self) -> "Tile":
        """The tile in single precision, if that makes its products faster."""
        return self

    @property
    def is_short(self) -> bool:
        """Whether it is too small to be worth a call of its own in each pass."""
        return 8 * len(self.y) <= self.usual_rows

    @property
    def by_row(self) -> tuple[Array, ...]:
        return self.y, self.offset, self.weights, self.loss_weights

    def take(self, rows: Index) -> "Tile":
        return type(self)(self._x_of_rows(rows), *(values[rows] for values in self.by_row))

    @staticmethod
    def joined(tiles: Sequence["Tile"]) -> "Tile":
        first = tiles[0]
        if len(tiles) == 1:
            return first
        by_row = map(np.concatenate, zip(*(tile.by_row for tile in tiles), strict=True))
        return type(first)(first._x_joined([tile.x for tile in tiles]), *by_row)


class DenseTile(Tile):
    """Its `x` is an array of columns by rows."""

    # Whole cache lines, but no power of two, at which the columns would compete for the cache.
    usual_rows = 4112

    @property
    def is_short(self) -> bool:
        return super().is_short or (self.x.size < FEW_CELLS and 2 * len(self.y) < self.usual_rows)

    def padded_predictors(self, slopes: Slopes) -> Array:
        eta = aligned((len(slopes.values), len(self.y)), self.x.dtype)
        products.predictors(slopes.values, slopes.columns, self.x, self.offset, eta)
        return eta

    def sums(self, weights: Array, columns: Index) -> Array:
        left = weights[padded(len(weights))] if len(weights) % 4 else weights
        sums = products.inner_products(left, columns[padded(len(columns))], self.x, symmetric=False)
        return sums[: len(weights), : len(columns)]

    def gram(self, weights: Array, columns: Index) -> Array:
        width = len(columns)
        columns = columns[padded(width)]
        left = aligned((len(columns), len(weights)), self.x.dtype)
        np.take(self.x, columns, axis=0, out=left, mode="clip")
        if len(columns) > BLAS_WIDTH:
            left *= np.sqrt(weights).astype(left.dtype, copy=False)
            return np.asarray(left[:width] @ left[:width].T, dtype=np.float64)
        left *= weights.astype(left.dtype, copy=False)
        return products.inner_products(left, columns, self.x, symmetric=True)[:width, :width]

    def dense(self, columns: Index, rows: slice = slice(None)) -> Array:
        return np.asarray(self.x[columns, rows])

    @cached_property
    def single_precision(self) -> Tile:
        x = aligned(self.x.shape, np.float32)
        with np.errstate(over="ignore"):
            x[:] = self.x
            return DenseTile(x, *(values.astype(np.float32) for values in self.by_row))

    def _x_of_rows(self, rows: Index) -> Any:
        return self.x.take(rows, axis=1)

    def _x_joined(self, parts: list[Any]) -> Any:
        shape = len(self.x), sum(part.shape[1] for part in parts)
        return np.concatenate(parts, axis=1, out=aligned(shape, np.float64))


class SparseTile(Tile):
    """Its `x` is `CompressedRows`."""

    # It has many columns, so its Hessian is worth making only for many rows.
    usual_rows = 65_536

    def padded_predictors(self, slopes: Slopes) -> Array:
        on_all_columns = np.zeros((slopes.predictors, self.x.width))
        columns, unpadded = np.unique(slopes.columns, return_index=True)
        for row, values in zip(on_all_columns, slopes.values, strict=False):
            row[columns] = values[unpadded]
        return np.asarray(self.x.times(on_all_columns) + self.offset)

    def sums(self, weights: Array, columns: Index) -> Array:
        return np.asarray(self.x.sums(weights)[:, columns])

    def gram(self, weights: Array, columns: Index) -> Array:
        if np.array_equal(columns, np.arange(self.x.width)):
            return np.asarray(self.x.gram(weights))
        return np.asarray(self.x.gram_of_columns(weights, columns))

    def dense(self, columns: Index, rows: slice = slice(None)) -> Array:
        return np.asarray(self.x.take(np.arange(len(self.y))[rows]).dense(columns))

    def _x_of_rows(self, rows: Index) -> Any:
        return self.x.take(rows)

    def _x_joined(self, parts: list[Any]) -> Any:
        return self.x.joined(parts)


def without_short_tiles(tiles: Iterable[Tile]) -> list[Tile]:
    """Join the tiles that are too short to be worth a call each."""
    kept = []
    short = []
    short_rows = 0
    for tile in tiles:
        if not tile.is_short:
            kept.append(tile)
            continue
        short.append(tile)
        short_rows += len(tile.y)
        if short_rows >= tile.usual_rows:
            kept.append(Tile.joined(short))
            short = []
            short_rows = 0
    if short:
        kept.append(Tile.joined(short))
    return kept
