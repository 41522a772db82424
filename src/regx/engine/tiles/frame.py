"""How rows of the table become tiles."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Matrix, Vector, aligned
from regx.engine.rows.blocks import Block
from regx.engine.rows.layouts import layout_of
from regx.engine.rows.samples import Partition
from regx.engine.tiles.tile import DenseTile, SparseTile, Tile

# How much each row's deviance counts, apart from its weight.
Precision = Callable[[Block], Vector]

# The centre and scale of dense tiles come from so many subsets of the rows.
SURVEYED_SUBSETS = 5


class Frame(ABC):
    """Makes tiles, whose columns are (basis columns - centre) / scale, to limit rounding."""

    tile_kind: ClassVar[type[DenseTile | SparseTile]]
    centre: Vector
    scale: Vector

    def __init__(self, partition: Partition, precision: Precision) -> None:
        self.basis = partition.source.basis
        self.precision = precision

    @abstractmethod
    def _expanded(self, x: Matrix) -> Any:
        """Return `Tile.x` for these rows of the table."""

    def tile(self, block: Block) -> Tile:
        weights = block.weights_or_ones
        loss_weights = weights * self.precision(block)
        x = self._expanded(block.x)
        return self.tile_kind(x, block.y, block.offset_or_zeros, weights, loss_weights)

    def tiles(self, block: Block, labels: Index) -> Iterator[tuple[int, Tile]]:
        """Yield the block's rows as tiles, each with the label of the subset that it belongs to."""
        order = np.argsort(labels, kind="stable")
        step = self.tile_kind.usual_rows
        subsets, starts = np.unique(labels[order], return_index=True)
        for subset, rows in zip(subsets.tolist(), np.split(order, starts[1:]), strict=True):
            if subset < 0:
                continue
            for start in range(0, len(rows), step):
                yield subset, self.tile(block.take(rows[start : start + step]))


class DenseFrame(Frame):
    tile_kind = DenseTile

    def __init__(self, partition: Partition, precision: Precision) -> None:
        super().__init__(partition, precision)
        subsets = partition.moments[:SURVEYED_SUBSETS]
        # A median, so that one subset's wild value costs the other subsets' fits no digits.
        centre = np.median([row for m in subsets for row in (m.mean, m.origin)], axis=0)
        spread = np.max([m.squares / m.weight + (m.mean - centre) ** 2 for m in subsets], axis=0)
        self.centre = centre[:-1]
        self.scale = np.sqrt(np.where(spread > 0, spread, 1.0))[:-1]

    def _expanded(self, x: Matrix) -> Any:
        by_column = aligned((self.basis.width + 1, len(x)), np.float64)
        np.subtract(self.basis.expand(x).T, self.centre[:, None], out=by_column[:-1])
        by_column[:-1] /= self.scale[:, None]
        by_column[-1] = 1.0
        return by_column


class SparseFrame(Frame):
    tile_kind = SparseTile

    def __init__(self, partition: Partition, precision: Precision) -> None:
        super().__init__(partition, precision)
        self._layout = layout_of(self.basis)
        self.centre = self._layout.origin(partition.moments[0])
        self.scale = np.ones(self.basis.width)

    def _expanded(self, x: Matrix) -> Any:
        return self._layout.rows(x, self.centre)


def frame_of(partition: Partition, precision: Precision) -> Frame:
    is_dense = plan.row_layout(partition.source.basis) is plan.Route.DENSE_ROWS
    return DenseFrame(partition, precision) if is_dense else SparseFrame(partition, precision)
