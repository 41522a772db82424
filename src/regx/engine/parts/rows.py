"""Rows that are held in memory while a model is learned from them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.rows.blocks import Block
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.corpus import WordGrid
from regx.engine.terms.grid import Grid
from regx.engine.terms.words import WordAxis


class HeldRows:
    """A block of rows, which remembers where they lie on each axis that it has been asked about."""

    def __init__(
        self,
        family: Family,
        block: Block,
        weight_factor: float = 1.0,
        elsewhere: Matrix | None = None,
    ) -> None:
        """`elsewhere` has values that the columns take in the table's other training rows."""
        self.elsewhere = block.x[:0] if elsewhere is None else elsewhere
        self.family = family
        self.block = block._replace(x=np.asfortranarray(block.x))
        self.weight_factor = weight_factor
        self.weights = block.weights_or_ones * weight_factor
        self.derivatives = family.derivatives_on(block)
        self._grids: dict[Axis, Grid] = {}

    def grid(self, axes: Sequence[Axis]) -> Grid | WordGrid:
        """Return the matrix of the rows by the cells of a table on these axes."""
        if isinstance(axes[0], WordAxis):
            return axes[0].grid(self.block.x)
        for axis in axes:
            if axis not in self._grids:
                self._grids[axis] = Grid.along(axis, self.block.x)
        return reduce(Grid.times, (self._grids[axis] for axis in axes))

    def forget_locations(self) -> None:
        self._grids.clear()

    def distinct(self, measure: Measure) -> Vector:
        """Return a measure's values on rows with weight, rising; a zero, if it has none."""
        values = measure.of(self.block.x)
        values = np.unique(values[~np.isnan(values) & (self.weights > 0)])
        return values if len(values) else np.zeros(1)

    def shares(self, axes: Sequence[Axis]) -> Vector:
        """Return the share of the rows' weight in each cell of a table."""
        return np.asarray(self.grid(axes).totals(self.weights[None])[0] / self.weights.sum())
