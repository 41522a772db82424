"""The moments of rows that are mostly zeros. Centring would fill them in, so it stays implicit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Any, cast

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine import plan
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.rows import sparse_products
from regx.engine.rows.compressed import CompressedRows, column_counts, compressed, scaled_columns
from regx.engine.rows.moments import Moments, summed

# A column is constant if centring leaves less than this share of its squares.
CONSTANT = 1e-11


@dataclass(frozen=True)
class Scatter:
    """Centred cross-products, never held whole: the grams + P'P for each piece P - cc'."""

    # Both are sparse. There is one Gram matrix once any rows have been squared, and none before.
    grams: tuple[Any, ...]
    pieces: tuple[Any, ...]
    # c: the columns' sums, divided by the square root of the rows' total weight.
    centre: Vector
    # In how many rows each column is not zero.
    counts: Vector

    def diagonal(self) -> Vector:
        """Return each column's centred sum of squares; exactly zero for a constant column."""
        width = len(self.centre)
        total = sum((gram.diagonal() for gram in self.grams), np.zeros(width))
        with np.errstate(over="ignore", invalid="ignore"):
            for piece in self.pieces:
                total += np.bincount(piece.indices, piece.data**2, width)
            centred = total - self.centre**2
            return np.where(centred < CONSTANT * total, 0.0, centred)

    def times(self, vectors: Array) -> Array:
        """Return the scatter times each row of vectors, in the matrices' precision."""
        centre = self.centre.astype(vectors.dtype)
        parts = [sparse_products.times(gram, vectors) for gram in self.grams]
        parts += (sparse_products.gram_times(piece, vectors) for piece in self.pieces)
        products = reduce(iadd, parts)
        for row, along in zip(products, vectors @ centre, strict=True):
            row -= along * centre
        return products

    def quadratic_forms(self, vectors: Matrix) -> Vector:
        """Return v'Sv for each row v of vectors, where S is the scatter."""
        forms = -np.square(vectors @ self.centre)
        for cut in sparse_products.batches(len(vectors)):
            batch = vectors[cut]
            for gram in self.grams:
                forms[cut] += np.einsum("ij,ij->i", sparse_products.times(gram, batch), batch)
            for piece in self.pieces:
                fitted = sparse_products.times(piece, batch)
                forms[cut] += np.einsum("ij,ij->i", fitted, fitted)
        return np.asarray(np.maximum(forms, 0.0))

    def block(self, rows: Index | slice, columns: Index | slice) -> Matrix:
        """Return a block of the scatter, dense."""
        block = -np.outer(self.centre[rows], self.centre[columns])
        for gram in self.grams:
            block += gram[rows][:, columns].toarray()
        for piece in self.pieces:
            block += (piece[:, rows].T @ piece[:, columns]).toarray()
        return block

    def whole(self) -> Matrix:
        """Return the whole scatter, dense."""
        whole = -np.outer(self.centre, self.centre)
        for gram in self.grams:
            whole += gram.toarray()
        for piece in self.pieces:
            whole += CompressedRows(piece).gram(np.ones(piece.shape[0]))
        return whole

    def take(self, columns: Index, scale: Vector | None = None) -> "Scatter":
        """Return the scatter of some of the columns, each times its scale."""
        grams = tuple(scaled_columns(gram[columns], columns, scale) for gram in self.grams)
        pieces = tuple(scaled_columns(piece, columns, scale) for piece in self.pieces)
        centre = self.centre[columns]
        if scale is not None:
            centre *= scale
            for gram in grams:
                gram.data *= scale.repeat(np.diff(gram.indptr))
        return Scatter(grams, pieces, centre, self.counts[columns])

    def through(self, mapping: Any) -> "Scatter":
        """Return the scatter of X @ mapping, where `mapping` is sparse."""
        onto = compressed(mapping)
        if self.pieces and self.counts @ np.diff(onto.indptr) > 2 * self.counts.sum():
            # A curve's features would fill the rows in.
            return self._squared(scipy.sparse.vstack(self.pieces, "csr")).through(mapping)
        grams = tuple(compressed(compressed(onto.T) @ gram @ onto) for gram in self.grams)
        pieces = tuple(compressed(piece @ onto) for piece in self.pieces)
        return Scatter(grams, pieces, self.centre @ onto, self.counts @ (onto != 0))

    def single_precision(self) -> "Scatter":
        grams = tuple(map(sparse_products.single_precision, self.grams))
        pieces = tuple(map(sparse_products.single_precision, self.pieces))
        return replace(self, grams=grams, pieces=pieces)

    def compact(self) -> "Scatter":
        """Return the scatter with its pieces stacked, or squared if that surely takes less room."""
        if not self.pieces:
            return self
        piece = self.pieces[0] if len(self.pieces) == 1 else scipy.sparse.vstack(self.pieces, "csr")
        rows, width = piece.shape
        counts = column_counts(piece)
        # Bound the square's entries: a common column fills its row, and others pair within rows.
        common = counts * piece.nnz > 2 * width * rows
        others = np.diff(np.append(0, np.cumsum(~common[piece.indices]))[piece.indptr])
        if 2 * width * np.count_nonzero(common) + others @ others > 2 * piece.nnz:
            return replace(self, pieces=(piece,))
        return self._squared(piece)

    def _squared(self, piece: Any) -> "Scatter":
        """Return the scatter with its pieces, stacked as `piece`, squared into the Gram matrix."""
        square = CompressedRows(piece).sparse_gram(np.ones(piece.shape[0]))
        return replace(self, grams=(sum(self.grams, square),), pieces=())


@dataclass(frozen=True, kw_only=True)
class SparseMoments(Moments):
    """Moments held as a `Scatter`. A partition's subsets share one `origin`, mostly zeros."""

    scatter: Scatter

    @staticmethod
    def of(rows: CompressedRows, weights: Vector, origin: Vector) -> "SparseMoments":
        """Return the moments of rows of [X, y] - origin. The rows are overwritten."""
        piece = rows.matrix
        weight = float(weights.sum())
        sums = weights @ piece
        piece.data *= np.sqrt(weights).repeat(np.diff(piece.indptr))
        scatter = Scatter((), (piece,), sums / weight**0.5, column_counts(piece))
        return SparseMoments(len(weights), weight, origin, sums / weight, scatter=scatter)

    @property
    def layout(self) -> plan.Route:
        return plan.quadratic_layout(is_sparse=True, is_squared=False)

    @cached_property
    def squares(self) -> Vector:
        return self.scatter.diagonal()

    def squared(self) -> Moments:
        if not plan.squares_scatter(len(self.origin)):
            return replace(self, scatter=self.scatter.compact())
        with np.errstate(over="ignore", invalid="ignore"):
            gram = self.scatter.whole()
        constant = self.squares == 0
        gram[constant] = gram[:, constant] = 0.0
        return Moments(self.rows, self.weight, self.origin, self.offset, (gram,))

    def compact(self, *, exact: bool, tallest: float = 2.0) -> Moments:
        if sum(piece.shape[0] for piece in self.scatter.pieces) <= tallest * len(self.origin):
            return self
        return replace(self, scatter=self.scatter.compact())

    def through(self, mapping: Any) -> Moments:
        origin = self.origin @ mapping
        offset = self.offset @ mapping
        return replace(self, origin=origin, offset=offset, scatter=self.scatter.through(mapping))

    def _sums_of_squares(self, columns: Index, v: Matrix) -> tuple[Vector, Vector]:
        # Sparse rows have no exact factor, so this counts as accurate: nothing would do better.
        return self.scatter.take(columns).quadratic_forms(v), np.zeros(len(v))

    def joined(self, others: Sequence[Moments]) -> Moments:
        parts = [self, *cast(Sequence[SparseMoments], others)]
        rows = sum(part.rows for part in parts)
        weight = sum(part.weight for part in parts)
        offset = np.sum([part.weight * part.offset for part in parts], axis=0) / weight
        grams = [gram for part in parts for gram in part.scatter.grams]
        scatter = Scatter(
            summed(grams),
            tuple(piece for part in parts for piece in part.scatter.pieces),
            offset * weight**0.5,
            np.sum([part.scatter.counts for part in parts], axis=0),
        )
        return SparseMoments(rows, weight, self.origin, offset, scatter=scatter)
