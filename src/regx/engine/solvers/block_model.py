"""A quadratic under a group penalty, in the form that block descent needs."""

import numpy as np
import scipy.linalg

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.block_descent import Descent, descend
from regx.engine.solvers.blocks import Blocks

MOST_SWEEPS = 2000
# A factor of p columns costs about as much as p over this many sweeps of their Gram matrix.
COLUMNS_PER_SWEEP = 25
# A larger block is rotated by BLAS, or not at all if its diagonal dominates it.
SMALL_BLOCK = 48
# It does if no row's absolute sum is over so many times its diagonal entry. A category's is twice.
DOMINANCE = 5.0


class BlockModel:
    """Minimises a quadratic plus a group penalty, with each block rotated to be nearly diagonal."""

    def __init__(self, blocks: Blocks, matrix: Matrix, *, on_rows: bool = False) -> None:
        """`matrix` has a row for each of `blocks.entries`.

        It is the Gram matrix or, `on_rows`, the transpose of any rows that have that Gram matrix.
        """
        self._blocks = blocks
        self._on_rows = on_rows
        # An unsigned index needs no check for wrapping round.
        self._starts = blocks.starts.astype(np.uint32)
        matrix = matrix / blocks.multiplier[:, None]
        if not on_rows:
            matrix /= blocks.multiplier
        self._rotations, diagonal = _eigenvectors(blocks, matrix, on_rows=on_rows)
        self._large_rotations: list[tuple[slice, Matrix]] = []
        for b in np.flatnonzero(blocks.sizes > SMALL_BLOCK):
            cut = slice(*blocks.starts[b : b + 2])
            square = matrix[cut] @ matrix[cut].T if on_rows else matrix[cut, cut]
            # By Gershgorin's theorem, this diagonal is at least the block.
            diagonal[cut] = np.abs(square).sum(axis=1)
            if on_rows or np.any(diagonal[cut] > DOMINANCE * square.diagonal()):
                diagonal[cut], vectors = np.linalg.eigh(square)
                self._large_rotations.append((cut, vectors))
        self._diagonal = np.maximum(diagonal, 1e-14 * diagonal.max(initial=1e-200))
        self._matrix = self._rotated(matrix)
        if not on_rows:
            self._matrix = self._rotated(self._matrix.T)
            self._excess = self._diagonal - self._matrix.diagonal()
        # The columns that the last Cholesky factor is on, and that factor.
        self._factored: tuple[Index, Matrix] = np.zeros(0, np.int64), np.zeros((0, 0))
        width, height = matrix.shape
        # On the rows a sweep is cheaper, and a factor needs the Gram matrix first.
        dearness = 3 + width / height if on_rows else 1
        self._factor_cost = 6 + dearness * width / COLUMNS_PER_SWEEP

    def minima(
        self, u: Matrix, gradients: Matrix, l1: Vector, limits: Vector, ridges: Matrix | None = None
    ) -> Matrix:
        """Return the minimum at each L1 weight, with no block's violation over its limit.

        Each starts from a row of u, with its negative gradient, on `blocks.entries`. Its row of
        `ridges`, equal within each block, is added to a Gram matrix's diagonal.
        """
        multiplier = self._blocks.multiplier
        points = self._rotated((u * multiplier).T).T.copy()
        gradients = self._rotated((gradients / multiplier).T).T.copy()
        thresholds = l1[:, None] * self._blocks.penalised
        for k, limit in enumerate(limits):
            diagonal = self._diagonal
            if ridges is not None:
                diagonal = diagonal + ridges[k] / multiplier**2
                np.fill_diagonal(self._matrix, diagonal - self._excess)
            descent = Descent(
                self._matrix,
                self._on_rows,
                diagonal,
                self._starts,
                thresholds[k],
                gradients[k],
                points[k],
                np.zeros(self._matrix.shape[1]),
            )
            sweeps = MOST_SWEEPS
            while sweeps := descend(descent, *self._factored, limit, self._factor_cost, sweeps):
                self._factor(points[k], thresholds[k])
        return self._rotated(points.T, back=True).T / multiplier

    def _rotated(self, matrix: Matrix, *, back: bool = False) -> Matrix:
        rotated = _rotated(np.ascontiguousarray(matrix), self._blocks.starts, self._rotations, back)
        for cut, vectors in self._large_rotations:
            rotated[cut] = (vectors if back else vectors.T) @ rotated[cut]
        return rotated

    def _factor(self, v: Vector, thresholds: Vector) -> None:
        """Keep the Cholesky factor of the objective's Hessian on the blocks that are not zero."""
        lengths = self._blocks.lengths(v)
        nonzero = np.flatnonzero(lengths)
        sizes = self._blocks.sizes
        columns = np.flatnonzero(lengths.repeat(sizes))
        rows = self._matrix[columns]
        hessian = rows @ rows.T if self._on_rows else rows.take(columns, axis=1)
        # A block's penalty has the Hessian bend (I - unit unit').
        block = nonzero.repeat(sizes[nonzero])
        bend = thresholds[block] / lengths[block]
        unit = v[columns] / lengths[block]
        i, j = np.nonzero(block[:, None] == block)
        hessian[i, j] -= bend[i] * unit[i] * unit[j]
        hessian[np.diag_indices(len(columns))] += bend + 1e-10 * (bend + self._diagonal[columns])
        factor, failed = scipy.linalg.lapack.dpotrf(hessian.T, lower=1, overwrite_a=1, clean=0)
        self._factored = columns[: 0 if failed else None], np.ascontiguousarray(factor.T)


def _eigenvectors(blocks: Blocks, matrix: Matrix, *, on_rows: bool) -> tuple[Vector, Vector]:
    """Return the eigenvectors of the Gram matrix's small blocks, in one row, and their values."""
    sizes = np.where(blocks.sizes <= SMALL_BLOCK, blocks.sizes, 0)
    ends = np.cumsum(sizes**2)
    vectors = np.empty(np.sum(sizes**2))
    values = np.empty(len(matrix))
    for size in np.unique(sizes[sizes > 0]):
        entries = blocks.starts[:-1][sizes == size, None] + np.arange(size)
        if on_rows:
            rows = matrix[entries]
            squares = rows @ rows.swapaxes(1, 2)
        else:
            squares = matrix[entries[:, :, None], entries[:, None]]
        values[entries], of_size = np.linalg.eigh(squares)
        places = ends[sizes == size, None] + np.arange(-size * size, 0)
        vectors[places] = of_size.reshape(places.shape)
    return vectors, values


@kernel(None)
def _rotated(matrix: Matrix, starts: Index, rotations: Vector, back: bool) -> Matrix:
    """Return the matrix with each small block of its rows rotated, or with `back`, back."""
    rotated = np.zeros(matrix.shape)
    used = 0
    for b in range(len(starts) - 1):
        first = starts[b]
        size = starts[b + 1] - first
        if size > SMALL_BLOCK:
            for j in range(first, first + size):
                for k in range(matrix.shape[1]):
                    rotated[j, k] = matrix[j, k]
            continue
        for j in range(size):
            for i in range(size):
                share = rotations[used + (j * size + i if back else i * size + j)]
                for k in range(matrix.shape[1]):
                    rotated[first + j, k] += share * matrix[first + i, k]
        used += size * size
    return rotated
