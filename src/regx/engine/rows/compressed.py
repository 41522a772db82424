"""Rows that are mostly zeros, as scipy's compressed rows. Centring them is left to their users."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.rows import sparse_products
from regx.errors import RegxError

MOST_ENTRIES = np.iinfo(np.int32).max


class CompressedRows(NamedTuple):
    """Sparse rows X with any number of entries each. `DenseRows` documents the products."""

    matrix: Any

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @staticmethod
    def joined(parts: Sequence["CompressedRows"]) -> "CompressedRows":
        return CompressedRows(scipy.sparse.vstack([part.matrix for part in parts], format="csr"))

    def take(self, rows: Index) -> "CompressedRows":
        return CompressedRows(self.matrix[rows])

    def with_last(self, values: Vector) -> "CompressedRows":
        last = compressed(values[:, None])
        return CompressedRows(scipy.sparse.hstack([self.matrix, last], format="csr"))

    def less(self, origin: Vector) -> "CompressedRows":
        """Return the rows minus `origin`. Only columns with a nonzero origin become dense."""
        if not origin.any():
            return self
        ones = compressed(np.ones((self.matrix.shape[0], 1)))
        return CompressedRows(self.matrix - ones @ compressed(origin[None]))

    def typical(self) -> Vector:
        """Return the median of each column that is mostly not zero, and zero for the others."""
        filled = np.flatnonzero(2 * column_counts(self.matrix) > self.matrix.shape[0])
        typical = np.zeros(self.width)
        typical[filled] = np.quantile(self.dense(filled), 0.5, axis=1, method="lower")
        return typical

    def times(self, slopes: Any) -> Matrix:
        if scipy.sparse.issparse(slopes):
            return np.asarray((slopes @ self.matrix.T).toarray())
        return sparse_products.times(self.matrix, slopes)

    def sums(self, weights: Matrix) -> Matrix:
        return sparse_products.transpose_times(self.matrix, weights)

    def gram(self, weights: Vector) -> Matrix:
        x = self.matrix
        return _gram(x.indptr, x.indices, x.data, weights.astype(np.float64), self.width)

    def gram_of_columns(self, weights: Vector, columns: Index) -> Matrix:
        return CompressedRows(scaled_columns(self.matrix, columns)).gram(weights)

    def sparse_gram(self, weights: Vector) -> Any:
        """Return X' diag(weights) X as a sparse matrix. Columns that are mostly filled use BLAS."""
        is_filled = 2 * column_counts(self.matrix) > self.matrix.shape[0]
        if self.width * np.count_nonzero(is_filled) > 4 * self.matrix.nnz:
            # Their products with the other columns are mostly zeros.
            return compressed(self.matrix.T * weights) @ self.matrix
        filled, others = np.flatnonzero(is_filled), np.flatnonzero(~is_filled)
        dense = scaled_columns(self.matrix, filled).toarray()
        sparse = scaled_columns(self.matrix, others)
        weighted = compressed(sparse.T * weights)
        between = compressed(weighted @ dense)
        blocks = [[compressed(dense.T * weights @ dense), between.T], [between, weighted @ sparse]]
        order = np.argsort(np.append(filled, others))
        return compressed(scipy.sparse.block_array(blocks, format="csr")[order][:, order])

    def quadratic_forms(self, matrix: Matrix) -> Vector:
        """Return x' matrix x for each row x. A vector stands for a diagonal matrix."""
        x = self.matrix
        if matrix.ndim == 1:
            return np.asarray(x.power(2) @ matrix)
        return _quadratic_forms(x.indptr, x.indices, x.data, np.ascontiguousarray(matrix))

    def dense(self, columns: Index) -> Matrix:
        """Return X[:, columns]'."""
        return np.asarray(self.matrix[:, columns].T.toarray(order="C"))


def compressed(matrix: Any) -> Any:
    """Return the matrix in compressed rows, with the short indices that `sparse_products` takes."""
    rows = scipy.sparse.csr_array(matrix)
    if max(rows.nnz, *rows.shape) > MOST_ENTRIES:
        raise RegxError(
            f"a sparse matrix may have {MOST_ENTRIES:,} rows, columns or entries at most.",
            "use a sample of the rows, or drop the rarest columns.",
        )
    rows.indices = rows.indices.astype(np.int32, copy=False)
    rows.indptr = rows.indptr.astype(np.int32, copy=False)
    return rows


def column_counts(matrix: Any) -> Vector:
    """Return the number of entries in each column of compressed rows."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float64)


def scaled_columns(matrix: Any, columns: Index, scale: Vector | None = None) -> Any:
    """Return matrix[:, columns] * scale, for different columns in any order."""
    new_numbers = np.full(matrix.shape[1], -1, np.int32)
    new_numbers[columns] = np.arange(len(columns))
    values, indices, starts = _renumbered(matrix.indptr, matrix.indices, matrix.data, new_numbers)
    if scale is not None:
        values *= scale.take(indices)
    return scipy.sparse.csr_array((values, indices, starts), shape=(matrix.shape[0], len(columns)))


@kernel(None)
def _renumbered(
    starts: Array, columns: Array, values: Vector, new_numbers: Array
) -> tuple[Vector, Array, Array]:
    """Return the compressed rows with column j moved to new_numbers[j], or dropped if -1."""
    size = 1
    for column in columns:
        size += new_numbers[np.uint32(column)] >= 0
    new_starts = starts.copy()
    new_columns = np.empty(size, np.int32)
    new_values = np.empty(size)
    kept = 0
    for i in range(len(starts) - 1):
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            # Every entry is written, and the next overwrites an unwanted one: a branch is slower.
            new_number = new_numbers[np.uint32(columns[k])]
            new_columns[np.uint64(kept)] = new_number
            new_values[np.uint64(kept)] = values[k]
            kept += new_number >= 0
        new_starts[i + 1] = kept
    return new_values[:kept], new_columns[:kept], new_starts


@kernel(None)
def _gram(starts: Array, columns: Array, values: Vector, weights: Vector, width: int) -> Matrix:
    """Return X' diag(weights) X, visiting each pair of a row's entries once."""
    half = np.zeros((width, width))
    for i in range(len(weights)):
        last = np.uint64(starts[i + 1])
        for a in range(np.uint64(starts[i]), last):
            row = half[np.uint32(columns[a])]
            value = weights[i] * values[a]
            row[np.uint32(columns[a])] -= value * values[a] / 2
            for b in range(a, last):
                row[np.uint32(columns[b])] += value * values[b]
    return half + half.T


@kernel(None)
def _quadratic_forms(starts: Array, columns: Array, values: Vector, matrix: Matrix) -> Vector:
    out = np.zeros(len(starts) - 1)
    for i in range(len(out)):
        for a in range(starts[i], starts[i + 1]):
            for b in range(starts[i], starts[i + 1]):
                out[i] += values[a] * values[b] * matrix[columns[a], columns[b]]
    return out
