"""The moments of rows that are mostly zeros. Centring would fill them in, so it stays implicit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any, cast

import numpy as np
import scipy.sparse

from regx.engine import plan
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.rows import lanes
from regx.engine.rows.compressed import CompressedRows, column_counts, compressed, scaled_columns
from regx.engine.rows.moments import Moments

# Up to this many columns, sparse rows are squared into a whole Gram matrix, for the exact solvers.
GRAM_WIDTH = 1000
# A column is constant if centring leaves less than this share of its squares.
CONSTANT = 1e-11


@dataclass(frozen=True)
class Scatter:
    """Centred cross-products that are never held whole: gram + P'P for each piece P, less cc'."""

    # Sparse, as the pieces are; or None.
    gram: Any
    pieces: tuple[Any, ...]
    # c: the columns' sums, over the root of the rows' weight.
    centre: Vector
    # In how many rows each column is not zero.
    counts: Vector

    @property
    def entries(self) -> int:
        """How many a product goes through."""
        return sum(2 * own.nnz for own in self.pieces) + (0 if self.gram is None else self.gram.nnz)

    def diagonal(self) -> Vector:
        width = len(self.centre)
        total = np.zeros(width) if self.gram is None else self.gram.diagonal()
        with np.errstate(over="ignore", invalid="ignore"):
            for piece in self.pieces:
                total += np.bincount(piece.indices, piece.data**2, width)
            centred = total - self.centre**2
            return np.where(centred < CONSTANT * total, 0.0, centred)

    def times(self, vectors: Array) -> Array:
        """For each row of vectors, in the matrices' precision."""
        centre = self.centre.astype(vectors.dtype)
        parts = [] if self.gram is None else [lanes.times(self.gram, vectors)]
        found = reduce(iadd, parts + [lanes.squared(piece, vectors) for piece in self.pieces])
        for row, along in zip(found, vectors @ centre, strict=True):
            row -= along * centre
        return found

    def quadratic_forms(self, vectors: Matrix) -> Vector:
        found = -np.square(vectors @ self.centre)
        for cut in (slice(k, k + lanes.LANES) for k in range(0, len(vectors), lanes.LANES)):
            own = vectors[cut]
            if self.gram is not None:
                found[cut] += np.einsum("ij,ij->i", lanes.times(self.gram, own), own)
            for fitted in (lanes.times(piece, own) for piece in self.pieces):
                found[cut] += np.einsum("ij,ij->i", fitted, fitted)
        return np.asarray(np.maximum(found, 0.0))

    def block(self, rows: Index | slice, columns: Index | slice) -> Matrix:
        found = -np.outer(self.centre[rows], self.centre[columns])
        if self.gram is not None:
            found += self.gram[rows][:, columns].toarray()
        for piece in self.pieces:
            found += (piece[:, rows].T @ piece[:, columns]).toarray()
        return found

    def whole(self) -> Matrix:
        found = -np.outer(self.centre, self.centre)
        if self.gram is not None:
            found += self.gram.toarray()
        for piece in self.pieces:
            found += CompressedRows(piece).gram(np.ones(piece.shape[0]))
        return found

    def take(self, columns: Index, scale: Vector | None = None) -> "Scatter":
        """Some of the columns, each times its scale."""
        gram = None if self.gram is None else scaled_columns(self.gram[columns], columns, scale)
        centre = self.centre[columns] * (1.0 if scale is None else scale)
        if gram is not None and scale is not None:
            gram.data *= scale.repeat(np.diff(gram.indptr))
        pieces = tuple(scaled_columns(piece, columns, scale) for piece in self.pieces)
        return Scatter(gram, pieces, centre, self.counts[columns])

    def through(self, mapping: Any) -> "Scatter":
        """Of the columns times a sparse matrix."""
        onto = compressed(mapping)
        if self.pieces and self.counts @ np.diff(onto.indptr) > 2 * self.counts.sum():
            # A curve's features would fill the rows in.
            return self._squared(scipy.sparse.vstack(self.pieces, "csr")).through(mapping)
        gram = None if self.gram is None else compressed(compressed(onto.T) @ self.gram @ onto)
        pieces = tuple(compressed(piece @ onto) for piece in self.pieces)
        return Scatter(gram, pieces, self.centre @ onto, self.counts @ (onto != 0))

    def single_precision(self) -> "Scatter":
        gram = None if self.gram is None else lanes.single_precision(self.gram)
        return replace(self, gram=gram, pieces=tuple(map(lanes.single_precision, self.pieces)))

    def compact(self) -> "Scatter":
        """With one piece, or with none where its sparse square is sure to be the smaller."""
        if not self.pieces:
            return self
        piece = self.pieces[0] if len(self.pieces) == 1 else scipy.sparse.vstack(self.pieces, "csr")
        (rows, width), counts = piece.shape, column_counts(piece)
        # The commonest columns may meet every other. The rest meet only those of their own rows.
        common = counts * piece.nnz > 2 * width * rows
        others = np.diff(np.append(0, np.cumsum(~common[piece.indices]))[piece.indptr])
        if 2 * width * np.count_nonzero(common) + others @ others > 2 * piece.nnz:
            return replace(self, pieces=(piece,))
        return self._squared(piece)

    def _squared(self, piece: Any) -> "Scatter":
        """`piece` is all the pieces."""
        square = compressed(piece.T) @ piece
        return replace(self, gram=square if self.gram is None else self.gram + square, pieces=())


@dataclass(frozen=True, kw_only=True)
class SparseMoments(Moments):
    """All of one partition have the same `origin`, which is zero for nearly every column."""

    scatter: Scatter

    @staticmethod
    def of(rows: CompressedRows, weights: Vector, origin: Vector) -> "SparseMoments":
        """The rows end with the target, and are less the origin."""
        piece, weight = rows.matrix, float(weights.sum())
        sums = weights @ piece
        piece.data *= np.sqrt(weights).repeat(np.diff(piece.indptr))
        scatter = Scatter(None, (piece,), sums / weight**0.5, column_counts(piece))
        return SparseMoments(len(weights), weight, origin, sums / weight, scatter=scatter)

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
        return Moments(self.rows, self.weight, self.origin, self.offset, gram)

    def compact(self, exact: bool, tallest: float = 2.0) -> Moments:
        if sum(piece.shape[0] for piece in self.scatter.pieces) <= tallest * len(self.origin):
            return self
        return replace(self, scatter=self.scatter.compact())

    def through(self, mapping: Any) -> Moments:
        origin, offset = self.origin @ mapping, self.offset @ mapping
        return replace(self, origin=origin, offset=offset, scatter=self.scatter.through(mapping))

    def errors(self, columns: Index, slopes: Matrix, fitted: Moments) -> tuple[Vector, bool]:
        used = np.append(columns, len(self.origin) - 1)
        v = np.column_stack([-slopes, np.ones(len(slopes))])
        gap = (self.origin - fitted.origin) + (self.offset - fitted.offset)
        errors = self.scatter.take(used).quadratic_forms(v) / self.weight + np.square(v @ gap[used])
        # Sparse rows have no exact factor, so this is as accurate as it gets.
        return errors, True

    def joined(self, others: Sequence[Moments]) -> Moments:
        parts = [self, *cast(Sequence[SparseMoments], others)]
        rows, weight = sum(own.rows for own in parts), sum(own.weight for own in parts)
        offset = np.sum([own.weight * own.offset for own in parts], axis=0) / weight
        grams = [own.scatter.gram for own in parts if own.scatter.gram is not None]
        scatter = Scatter(
            sum(grams[1:], grams[0]) if grams else None,
            tuple(piece for own in parts for piece in own.scatter.pieces),
            offset * weight**0.5,
            np.sum([own.scatter.counts for own in parts], axis=0),
        )
        return SparseMoments(rows, weight, self.origin, offset, scatter=scatter)
