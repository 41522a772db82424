"""Rows located in the cells of a lookup table, which is linear along each axis between knots."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from regx.engine.arrays import Array, Index, Matrix
from regx.engine.jit import kernel
from regx.engine.terms.axis import Axis

# The kernels find the corners of so many rows at a time.
RUN = 128


class Grid(NamedTuple):
    """The sparse matrix B, of rows by cells, that interpolates a table. The last axis runs fastest.

    A row has a weight at each corner of the box that it lies in: the product of its shares.
    """

    # Each row's first corner.
    cells: Index
    # For each axis of knots: each row's share of the way along it, and how far its cells lie apart.
    shares: Matrix
    strides: Index
    cell_count: int

    @staticmethod
    def of(axes: Sequence[Axis], x: Matrix) -> "Grid":
        return reduce(Grid.times, (Grid.along(axis, x) for axis in axes))

    @staticmethod
    def along(axis: Axis, x: Matrix) -> "Grid":
        places, shares = axis.locate(x)
        count = int(axis.knots is not None)
        return Grid(places, shares[None][:count], np.ones(count, np.int32), axis.size)

    def times(self, faster: "Grid") -> "Grid":
        """Return the grid of a table with these axes, and then those of `faster`."""
        size = faster.cell_count
        return Grid(
            self.cells * size + faster.cells,
            np.concatenate([self.shares, faster.shares]),
            np.concatenate([self.strides * size, faster.strides]),
            self.cell_count * size,
        )

    def read(self, tables: Matrix) -> Matrix:
        """Return tables @ B': for each table, given as a row of cells, its value at each row."""
        padded = self._blank_tables(len(tables))
        padded[:, : self.cell_count] = tables
        return _read(self.cells, self.shares, self.strides, padded)

    def totals(self, values: Matrix) -> Matrix:
        """Return values @ B: each row of values, which has one for each row, shared among cells."""
        totals = self._blank_tables(len(values))
        _share_out(self.cells, self.shares, self.strides, np.ascontiguousarray(values), totals)
        return totals[:, : self.cell_count]

    def expand(self, by_cell: Array, out: Array) -> None:
        """Write (B by_cell)' to `out`. That is what `read` gives, but faster for many tables."""
        _expand(self.cells, self.shares, self.strides, by_cell, out)

    def take(self, rows: slice) -> "Grid":
        return self._replace(
            cells=self.cells[rows], shares=np.ascontiguousarray(self.shares[:, rows])
        )

    def as_matrix(self) -> Any:
        """Return B as a scipy matrix, for a table with knots on its last axis at most."""
        rows = np.arange(len(self.cells))
        shape = len(rows), self.cell_count
        if not len(self.shares):
            return scipy.sparse.csr_array((np.ones(len(rows)), (rows, self.cells)), shape=shape)
        (shares,) = self.shares
        at = np.tile(rows, 2), np.append(self.cells, self.cells + (shares > 0))
        matrix = scipy.sparse.csr_array((np.append(1 - shares, shares), at), shape=shape)
        matrix.eliminate_zeros()
        return matrix

    def _blank_tables(self, count: int) -> Matrix:
        """Return tables of zeros, with room for the weightless corners beyond a last place."""
        return np.zeros((count, self.cell_count + sum(self.strides.tolist())))


@kernel(None, inner=True)
def _room_for_corners(strides: Index) -> tuple[Matrix, Index]:
    """Return arrays for `_corners`. Corners are taken in pairs, so a lone one gets a blank twin."""
    count = max(1 << len(strides), 2)
    return np.zeros((count, RUN)), np.zeros(count, np.int32)


@kernel(None, inner=True)
def _corners(shares: Matrix, strides: Index, first: int, weights: Matrix, offsets: Index) -> int:
    """Fill in the corners' offsets, and their weights for a run of rows. Return its length."""
    count = min(RUN, shares.shape[1] - first)
    weights[0] = 1.0
    for axis in range(len(strides)):
        along = shares[axis, first : first + count]
        for corner in range(1 << axis):
            near = weights[corner]
            far = weights[corner + (1 << axis)]
            offsets[corner + (1 << axis)] = offsets[corner] + strides[axis]
            for i in range(count):
                far[i] = near[i] * along[i]
                near[i] -= far[i]
    return count


@kernel(None)
def _read(cells: Index, shares: Matrix, strides: Index, tables: Matrix) -> Matrix:
    out = np.zeros((len(tables), len(cells)))
    weights, offsets = _room_for_corners(strides)
    for first in range(0, len(cells), RUN):
        count = _corners(shares, strides, first, weights, offsets)
        run = cells[first:]
        for k in range(len(tables)):
            values = out[k, first:]
            for corner in range(0, len(offsets), 2):
                near = tables[k, offsets[corner] :]
                far = tables[k, offsets[corner + 1] :]
                for i in range(count):
                    # An unsigned index needs no check for wrapping round.
                    at = np.uint32(run[i])
                    values[i] += weights[corner, i] * near[at] + weights[corner + 1, i] * far[at]
    return out


@kernel(None)
def _share_out(cells: Index, shares: Matrix, strides: Index, values: Matrix, out: Matrix) -> None:
    weights, offsets = _room_for_corners(strides)
    for first in range(0, len(cells), RUN):
        count = _corners(shares, strides, first, weights, offsets)
        run = cells[first:]
        for k in range(len(values)):
            amounts = values[k, first:]
            for corner in range(0, len(offsets), 2):
                near = out[k, offsets[corner] :]
                far = out[k, offsets[corner + 1] :]
                for i in range(count):
                    at = np.uint32(run[i])
                    amount = amounts[i]
                    near[at] += weights[corner, i] * amount
                    far[at] += weights[corner + 1, i] * amount


@kernel(None)
def _expand(cells: Index, shares: Matrix, strides: Index, by_cell: Array, out: Array) -> None:
    width = np.uint64(len(out))
    # A corner beyond this cell has no weight.
    last = len(by_cell) - 1
    weights, offsets = _room_for_corners(strides)
    sums = np.empty((RUN, len(out)), out.dtype)
    for first in range(0, len(cells), RUN):
        count = _corners(shares, strides, first, weights, offsets)
        run = cells[first:]
        sums[:] = 0.0
        for corner in range(0, len(offsets), 2):
            for i in range(count):
                near = np.uint64(min(run[i] + offsets[corner], last))
                far = np.uint64(min(run[i] + offsets[corner + 1], last))
                of_near = out.dtype.type(weights[corner, i])
                of_far = out.dtype.type(weights[corner + 1, i])
                for k in range(width):
                    sums[i, k] += of_near * by_cell[near, k] + of_far * by_cell[far, k]
        for k in range(len(out)):
            values = out[k, first:]
            for i in range(count):
                values[i] = sums[i, k]
