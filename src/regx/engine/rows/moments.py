"""All that least squares needs to know of a set of rows, in a form that merges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from operator import iadd
from typing import Any

import numpy as np

from regx.caching import cached_property
from regx.engine import plan
from regx.engine.arrays import EPS, Index, Matrix, Vector
from regx.engine.jit import (
    FLOAT,
    INDEX,
    INDEX_IN,
    MATRIX,
    MATRIX_IN,
    VECTOR,
    VECTOR_IN,
    VOID,
    kernel,
)
from regx.engine.rows.blocks import Block
from regx.engine.rows.mapping import mapped


@dataclass(frozen=True)
class Moments:
    """The weight, means and centred cross-products of [X, y], where y is less any offset.

    The cross-products are the `grams` plus P'P for each P in `pieces`. There is one Gram matrix or,
    if nothing has been squared, none: the pieces then keep every digit of the rows.
    The mean is `origin + offset`, where the origin is one of the rows: a constant column then has
    exactly no spread, and a column far from zero loses nothing to its size.
    """

    rows: int
    weight: float
    origin: Vector
    offset: Vector
    grams: tuple[Matrix, ...] = ()
    pieces: tuple[Matrix, ...] = ()
    # `squares`, where a merge has them already. That saves wide data a pass over every piece.
    known_squares: Vector | None = None

    @cached_property
    def mean(self) -> Vector:
        return self.origin + self.offset

    @property
    def layout(self) -> plan.Route:
        """The form in which least squares gets these moments: a Gram matrix, or rows."""
        return plan.quadratic_layout(is_sparse=False, is_squared=bool(self.grams))

    @property
    def size(self) -> float:
        """The number of rows, where a weight above one counts as repeated rows."""
        return max(self.weight, float(self.rows))

    @cached_property
    def squares(self) -> Vector:
        """The diagonal of the cross-products."""
        if self.known_squares is not None:
            return self.known_squares
        total = sum(map(np.diag, self.grams), np.zeros(len(self.origin)))
        for piece in self.pieces:
            total += np.einsum("ij,ij->j", piece, piece)
        return total

    @property
    def target_variance(self) -> float:
        return float(self.squares[-1]) / self.weight

    def squared(self) -> "Moments":
        """Return the same moments, with the pieces multiplied out into the Gram matrix."""
        if self.grams and not self.pieces:
            return self
        stacked = self._stacked()
        with np.errstate(over="ignore", invalid="ignore"):
            square = stacked.T @ stacked
        for gram in self.grams:
            square += gram
        return replace(self, grams=(square,), pieces=(), known_squares=None)

    def compact(self, *, exact: bool, tallest: float = 2.0) -> "Moments":
        """Return the same moments in less memory, if the pieces have too many rows.

        Pieces with more than `tallest` rows per column become a QR factor if `exact`, and otherwise
        a Gram matrix.
        """
        if sum(len(piece) for piece in self.pieces) <= tallest * len(self.origin):
            return self
        if exact:
            factor = np.asarray(np.linalg.qr(self._stacked(), mode="r"))
            return replace(self, pieces=(factor,), known_squares=None)
        return self.squared()

    def errors(self, columns: Index, slopes: Matrix, fitted: "Moments") -> tuple[Vector, bool]:
        """Return each fit's mean squared error on these rows, and whether all kept eight digits.

        A fit is a row of `slopes`, and passes through the mean of the `fitted` rows. With
        v = (-slopes, 1), cross-products S and the difference d of the two means, its error is
        v'Sv / weight + (v'd)^2. Cancellation in v'Sv is what loses digits.
        """
        used = np.append(columns, len(self.origin) - 1)
        v = np.column_stack([-slopes, np.ones(len(slopes))])
        difference = (self.origin - fitted.origin) + (self.offset - fitted.offset)
        squares, rounding = self._sums_of_squares(used, v)
        errors = squares / self.weight + np.square(v @ difference[used])
        is_accurate = (rounding == 0) | (rounding / self.weight <= 1e-8 * errors)
        return errors, bool(is_accurate.all())

    def _sums_of_squares(self, columns: Index, v: Matrix) -> tuple[Vector, Vector]:
        """Return v'Sv on these columns for each row v, and the rounding error of each."""
        is_whole = len(columns) == len(self.origin)
        squares = np.zeros(len(v))
        rounding = np.zeros(len(v))
        if self.pieces:
            stacked = self._stacked() if is_whole else self._stacked()[:, columns]
            squares += np.square(v @ stacked.T).sum(axis=1)
        for whole in self.grams:
            gram = whole if is_whole else whole[np.ix_(columns, columns)]
            squares += np.einsum("ij,ij->i", v @ gram, v)
            rounding = EPS * np.square(np.abs(v) @ np.sqrt(np.diag(gram)))
        return squares, rounding

    def joined(self, others: Sequence["Moments"]) -> "Moments":
        """Return the moments of these rows and the others together.

        Joining weights a and b whose means differ by d adds ab/(a + b) dd': one more row.
        """
        parts = [self, *others]
        offset = self.offset.copy()
        weight = self.weight
        between = np.empty((len(others), len(offset)))
        with_spread = [part for part in parts if part.rows > 1]
        squares = np.zeros(len(offset))
        for part in with_spread:
            squares += part.squares
        for part, row in zip(others, between, strict=True):
            weight = _join(
                self.origin, offset, weight, part.origin, part.offset, part.weight, row, squares
            )
        grams = summed([gram for part in parts for gram in part.grams])
        pieces = (*(piece for part in with_spread for piece in part.pieces), between)
        rows = sum(part.rows for part in parts)
        return Moments(rows, weight, self.origin, offset, grams, pieces, squares)

    def through(self, mapping: Any) -> "Moments":
        """Return the moments of [X, y] @ mapping, where `mapping` is a sparse CSC matrix."""
        onto = mapping.T
        half_mapped = (mapped(gram, mapping).T for gram in self.grams)
        grams = tuple(np.ascontiguousarray(mapped(half, mapping)) for half in half_mapped)
        pieces = ((onto @ np.vstack(self.pieces).T).T,) if self.pieces else ()
        return Moments(
            self.rows, self.weight, onto @ self.origin, onto @ self.offset, grams, pieces
        )

    def _stacked(self) -> Matrix:
        if len(self.pieces) == 1:
            return self.pieces[0]
        return np.vstack([np.empty((0, len(self.origin))), *self.pieces])


def moments_by_label(block: Block, labels: Index) -> Iterator[tuple[int, Moments]]:
    """Yield the moments of the rows under each label that is not negative."""
    rows = np.flatnonzero(labels >= 0)
    names, subsets, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    width = block.x.shape[1] + 1
    ends = np.cumsum(sizes)
    weights = np.ascontiguousarray(block.weights_or_ones)
    centred = np.empty((len(rows), width))
    totals = np.zeros(len(names))
    origins = np.empty((len(names), width))
    offsets = np.zeros((len(names), width))
    roots = np.empty(len(rows))
    y = np.ascontiguousarray(block.y if block.offset is None else block.y - block.offset)
    _centre(
        block.x, y, weights, rows, subsets, ends - sizes, centred, roots, origins, offsets, totals
    )
    for k, (name, size, end) in enumerate(zip(names.tolist(), sizes.tolist(), ends, strict=True)):
        piece = centred[end - size : end]
        if 1 < size <= 2 * width < sizes.max():
            # A small piece may be kept for long, and as a view it would keep the large ones alive.
            piece = piece.copy()
        # A single row is its own mean, and has no spread.
        offset = offsets[k] if size > 1 else _zeros(width)
        pieces = (piece,) if size > 1 else ()
        yield name, Moments(size, float(totals[k]), origins[k], offset, pieces=pieces)


def merge(parts: Sequence[Moments]) -> Moments:
    """Return the moments of all the parts' rows together."""
    return parts[0].joined(parts[1:]) if len(parts) > 1 else parts[0]


def summed(grams: Sequence[Any]) -> tuple[Any, ...]:
    """Return a tuple of the Gram matrices' sum, or an empty one. The inputs are not changed."""
    if len(grams) < 2:
        return tuple(grams)
    return (reduce(iadd, grams[2:], grams[0] + grams[1]),)


@lru_cache(maxsize=4)
def _zeros(width: int) -> Vector:
    """Return the offset that all single rows share, which halves their size."""
    zeros = np.zeros(width)
    zeros.flags.writeable = False
    return zeros


@kernel(FLOAT(VECTOR_IN, VECTOR, FLOAT, VECTOR_IN, VECTOR_IN, FLOAT, VECTOR, VECTOR), reorder=False)
def _join(
    origin: Vector,
    offset: Vector,
    weight: float,
    other_origin: Vector,
    other_offset: Vector,
    other_weight: float,
    row: Vector,
    squares: Vector,
) -> float:
    """Move the mean `origin + offset` to take in other rows, and return the total weight.

    `row` receives the piece that the means' difference adds, and `squares` gains its squares.
    """
    share = other_weight / (weight + other_weight)
    root = np.sqrt(weight * share)
    for j in range(len(row)):
        difference = (other_origin[j] - origin[j]) + (other_offset[j] - offset[j])
        offset[j] += share * difference
        row[j] = root * difference
        squares[j] += row[j] * row[j]
    return weight + other_weight


@kernel(
    VOID(
        MATRIX_IN,
        VECTOR_IN,
        VECTOR_IN,
        INDEX_IN,
        INDEX_IN,
        INDEX,
        MATRIX,
        VECTOR,
        MATRIX,
        MATRIX,
        VECTOR,
    ),
    reorder=False,
)
def _centre(
    x: Matrix,
    y: Vector,
    weights: Vector,
    rows: Index,
    subsets: Index,
    next_slot: Index,
    out: Matrix,
    roots: Vector,
    origins: Matrix,
    offsets: Matrix,
    totals: Vector,
) -> None:
    """Write each row's sqrt(weight) * ([x, y] - its subset's mean) to `out`, grouped by subset.

    `next_slot` starts at each subset's first row of `out`; the arguments after it are outputs.
    The rows are read in their own order, which memory serves several times faster than a gather.
    """
    width = x.shape[1]
    for i in range(len(rows)):
        subset = subsets[i]
        source = x[rows[i]]
        weight = weights[rows[i]]
        origin = origins[subset]
        offset = offsets[subset]
        row = out[next_slot[subset]]
        if totals[subset] == 0:
            for j in range(width):
                origin[j] = source[j]
            origin[width] = y[rows[i]]
        for j in range(width):
            row[j] = shifted = source[j] - origin[j]
            offset[j] += weight * shifted
        row[width] = y[rows[i]] - origin[width]
        offset[width] += weight * row[width]
        roots[next_slot[subset]] = np.sqrt(weight)
        totals[subset] += weight
        next_slot[subset] += 1
    for subset in range(len(totals)):
        offset = offsets[subset]
        for j in range(width + 1):
            offset[j] /= totals[subset]
        for i in range(next_slot[subset - 1] if subset else 0, next_slot[subset]):
            row = out[i]
            root = roots[i]
            for j in range(width + 1):
                row[j] = (row[j] - offset[j]) * root
