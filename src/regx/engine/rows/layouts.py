"""The two ways to lay out rows on a basis. `plan.row_layout` says which one a basis has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.compressed import CompressedRows
from regx.engine.rows.moments import Moments, merge, moments_by_label
from regx.engine.rows.scatter import SparseMoments
from regx.engine.sets import sets_of

# From a block and its rows' labels to the moments of the rows under each label.
MomentsTask = Callable[[Block, Index], dict[int, Moments]]

# The origin of compressed rows comes from the medians of this many rows.
TYPICAL_ROWS = 1000


class Expansion(plan.Shape, Protocol):
    """Turns rows of the table into the columns whose moments are taken: see `terms.basis`."""

    def compressed_rows(self, x: Matrix, origin: Vector | None = None) -> CompressedRows: ...

    def check_size(self, rows: int) -> None: ...

    def expand(self, x: Matrix) -> Matrix: ...

    def expand_in_chunks(self, block: Block) -> Iterator[tuple[slice, Block]]: ...


class DenseRows(NamedTuple):
    """Rows by columns X, with the same products as `CompressedRows`."""

    x: Matrix

    def times(self, slopes: Any) -> Matrix:
        """Return slopes @ X'."""
        return np.asarray(slopes @ self.x.T)

    def sums(self, weights: Matrix) -> Matrix:
        """Return weights @ X."""
        return weights @ self.x

    def gram(self, weights: Vector) -> Matrix:
        """Return X' diag(weights) X."""
        weighted = self.x * np.sqrt(weights)[:, None]
        return weighted.T @ weighted

    def quadratic_forms(self, matrix: Matrix) -> Vector:
        """Return x' matrix x for each row x."""
        return np.asarray(np.einsum("ij,ij->i", self.x @ matrix, self.x))


RowMatrix = DenseRows | CompressedRows


@dataclass(frozen=True)
class Layout(ABC):
    """How a basis's rows are stored, and how products and moments are taken in that form."""

    basis: Expansion

    @abstractmethod
    def origin(self, moments: Moments) -> Vector:
        """Return the values that `rows` subtracts, for precision. Sparse rows must stay sparse."""

    @abstractmethod
    def rows(self, x: Matrix, origin: Vector) -> RowMatrix:
        """Return the table's rows on the basis, minus the origin, with a last column of ones."""

    @abstractmethod
    def times(self, x: Matrix, centre: Vector, slopes: Matrix, fits: Index) -> Vector:
        """Return, for each row i of the table, (its basis columns - centre) . slopes[fits[i]]."""

    @abstractmethod
    def moments_task(self, rows: Rows) -> MomentsTask:
        """Return the task that takes the moments of each block of these rows."""


@dataclass(frozen=True)
class DenseLayout(Layout):
    # Whether to keep the moments as rows or a QR factor, since a Gram matrix loses digits.
    exact: bool = False

    def origin(self, moments: Moments) -> Vector:
        return moments.mean[:-1]

    def rows(self, x: Matrix, origin: Vector) -> RowMatrix:
        rows = np.ones((len(x), self.basis.width + 1))
        np.subtract(self.basis.expand(x), origin, out=rows[:, :-1])
        return DenseRows(rows)

    def times(self, x: Matrix, centre: Vector, slopes: Matrix, fits: Index) -> Vector:
        return np.asarray(np.einsum("ij,ij->i", self.basis.expand(x) - centre, slopes[fits]))

    def moments_task(self, rows: Rows) -> MomentsTask:
        return self._moments

    def _moments(self, block: Block, labels: Index) -> dict[int, Moments]:
        subsets: dict[int, Moments] = {}
        for cut, chunk in self.basis.expand_in_chunks(block):
            add_moments(subsets, moments_by_label(chunk, labels[cut]), exact=self.exact)
        return subsets


class CompressedLayout(Layout):
    def origin(self, moments: Moments) -> Vector:
        return moments.origin[:-1]

    def rows(self, x: Matrix, origin: Vector) -> RowMatrix:
        return self.basis.compressed_rows(x, origin).with_last(np.ones(x.shape[0]))

    def times(self, x: Matrix, centre: Vector, slopes: Matrix, fits: Index) -> Vector:
        entries = self.basis.compressed_rows(x).matrix.tocoo()
        products = entries.data * slopes[fits[entries.row], entries.col]
        return np.asarray(np.bincount(entries.row, products, len(fits)) - (slopes @ centre)[fits])

    def moments_task(self, rows: Rows) -> MomentsTask:
        first = rows.first_block().take(slice(TYPICAL_ROWS))
        typical_y = np.median(first.y - first.offset_or_zeros)
        origin = np.append(self.basis.compressed_rows(first.x).typical(), typical_y)
        return partial(self._moments, origin)

    def _moments(self, origin: Vector, block: Block, labels: Index) -> dict[int, Moments]:
        y = block.y - block.offset_or_zeros
        weights = block.weights_or_ones
        with_target = self.basis.compressed_rows(block.x, origin[:-1]).with_last(y - origin[-1])
        return {
            label: SparseMoments.of(with_target.take(rows), weights[rows], origin)
            for label, rows in _rows_by_label(labels)
        }


def layout_of(basis: Expansion) -> Layout:
    is_dense = plan.row_layout(basis) is plan.Route.DENSE_ROWS
    return DenseLayout(basis) if is_dense else CompressedLayout(basis)


def add_moments(
    subsets: dict[int, Moments], further: Iterable[tuple[int, Moments]], *, exact: bool
) -> None:
    """Merge the moments of further rows into those of the subsets with the same labels."""
    for label, moments in further:
        merged = merge([subsets[label], moments]) if label in subsets else moments
        subsets[label] = merged.compact(exact=exact)


def _rows_by_label(labels: Index) -> Iterator[tuple[int, Index]]:
    """Yield each label that is not negative, with its rows."""
    for rows in sets_of(labels, fewest=1):
        label = int(labels[rows[0]])
        if label >= 0:
            yield label, rows
