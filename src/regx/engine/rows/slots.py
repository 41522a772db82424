"""Rows that each have the same few entries, in columns that vary, as an additive model's do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.rows.compressed import compressed
from regx.engine.rows.moments import Moments


class SlotRows(NamedTuple):
    """Sparse rows X with the same number of entries, or "slots", in each.

    Row i has values[s, i] in column columns[s, i], for each slot s. Columns rise with s.
    """

    columns: NDArray[np.int32]
    values: Matrix
    width: int

    @staticmethod
    def joined(parts: Sequence["SlotRows"]) -> "SlotRows":
        columns, values, widths = zip(*parts, strict=True)
        return SlotRows(np.hstack(columns), np.hstack(values), widths[0])

    def take(self, rows: Index) -> "SlotRows":
        return SlotRows(self.columns.take(rows, axis=1), self.values.take(rows, axis=1), self.width)

    def with_last(self, values: Vector) -> "SlotRows":
        """Return the rows with one more column."""
        last = np.full(len(values), self.width, np.int32)
        columns = np.vstack([self.columns, last])
        return SlotRows(columns, np.vstack([self.values, values]), self.width + 1)

    def times(self, slopes: Matrix) -> Matrix:
        """Return slopes @ X', for a row of slopes for each fit."""
        return _times(self.columns, self.values, np.ascontiguousarray(slopes, np.float64))

    def sums(self, weights: Matrix) -> Matrix:
        """Return weights @ X."""
        weights = np.ascontiguousarray(weights, np.float64)
        return _sums(self.columns, self.values, weights, self.width)

    def gram(self, weights: Vector) -> Matrix:
        """Return X' diag(weights) X."""
        # numpy's own memory comes in huge pages, which a large matrix fills far sooner.
        out = np.empty((self.width, self.width))
        _gram(self.columns, self.values, np.ascontiguousarray(weights, np.float64), out)
        return out

    def gram_of_columns(self, weights: Vector, columns: Index) -> Matrix:
        return self.gram(weights).take(columns, axis=0).take(columns, axis=1)

    def quadratic_forms(self, matrix: Matrix) -> Vector:
        """Return x' matrix x for each row x."""
        return _quadratic_forms(self.columns, self.values, np.ascontiguousarray(matrix))

    def dense(self, columns: Index) -> Matrix:
        """Return X[:, columns]'."""
        output_row = np.full(self.width, len(columns))
        output_row[columns] = np.arange(len(columns))
        out = np.zeros((len(columns) + 1, self.values.shape[1]))
        np.add.at(out, (output_row[self.columns], np.arange(out.shape[1])), self.values)
        return out[:-1]

    def compressed(self) -> Any:
        """Return the same rows as a scipy matrix, in compressed rows."""
        starts = np.arange(0, self.values.size + 1, len(self.values))
        parts = self.values.T.ravel(), self.columns.T.ravel(), starts
        matrix = compressed(scipy.sparse.csr_array(parts, shape=(len(starts) - 1, self.width)))
        matrix.eliminate_zeros()
        return matrix

    def moments(self, y: Vector, weights: Vector) -> Moments:
        """Return the moments of [X, y]. Centring follows squaring, so X must be of order 1."""
        rows = self.with_last(y - y[0])
        weight = float(weights.sum())
        gram = rows.gram(weights)
        offset = rows.sums(weights[None])[0] / weight
        scipy.linalg.blas.dger(-weight, offset, offset, a=gram.T, overwrite_a=True)
        # Rounding may leave a constant column a square just below zero.
        np.fill_diagonal(gram, np.maximum(np.diag(gram), 0.0))
        return Moments(len(y), weight, np.append(np.zeros(self.width), y[0]), offset, (gram,))


@kernel(None)
def _times(columns: NDArray[np.int32], values: Matrix, slopes: Matrix) -> Matrix:
    out = np.zeros((len(slopes), values.shape[1]))
    for s in range(len(columns)):
        for k in range(len(slopes)):
            for i in range(values.shape[1]):
                # An unsigned index needs no check for wrapping round.
                out[k, i] += slopes[k, np.uint32(columns[s, i])] * values[s, i]
    return out


@kernel(None)
def _sums(columns: NDArray[np.int32], values: Matrix, weights: Matrix, width: int) -> Matrix:
    out = np.zeros((len(weights), width))
    for k in range(len(weights)):
        for first in range(0, values.shape[1], 16):
            # A few rows at a time, so that sums into one column do not wait on each other.
            for s in range(len(columns)):
                for i in range(np.uint64(first), np.uint64(min(first + 16, values.shape[1]))):
                    out[k, np.uint32(columns[s, i])] += weights[k, i] * values[s, i]
    return out


@kernel(None)
def _quadratic_forms(columns: NDArray[np.int32], values: Matrix, matrix: Matrix) -> Vector:
    out = np.zeros(values.shape[1])
    for a in range(len(columns)):
        for b in range(a + 1):
            for i in range(len(out)):
                entry = matrix[np.uint32(columns[a, i]), np.uint32(columns[b, i])]
                out[i] += (1 + (a != b)) * values[a, i] * values[b, i] * entry
    return out


@kernel(None)
def _gram(columns: NDArray[np.int32], values: Matrix, weights: Vector, out: Matrix) -> None:
    """Write X' diag(weights) X to `out`: its upper triangle first, and then the mirror image."""
    slots = len(columns)
    width = len(out)
    out[:] = 0.0
    for first in range(0, len(weights), 4096):
        rows = np.uint64(first), np.uint64(min(first + 4096, len(weights)))
        for a in range(slots):
            # Four slots at a time share the work of finding the row.
            for b in range(a, slots - 3, 4):
                for i in range(*rows):
                    row = out[np.uint32(columns[a, i])]
                    value = weights[i] * values[a, i]
                    row[np.uint32(columns[b, i])] += value * values[b, i]
                    row[np.uint32(columns[b + 1, i])] += value * values[b + 1, i]
                    row[np.uint32(columns[b + 2, i])] += value * values[b + 2, i]
                    row[np.uint32(columns[b + 3, i])] += value * values[b + 3, i]
            for b in range(slots - (slots - a) % 4, slots):
                for i in range(*rows):
                    value = weights[i] * values[a, i] * values[b, i]
                    out[np.uint32(columns[a, i]), np.uint32(columns[b, i])] += value
    for top in range(0, width, 32):
        for k in range(top, width):
            for j in range(top, min(top + 32, k)):
                out[k, j] = out[j, k]
