"""Entries of a point that are kept or dropped together."""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector


class Blocks(NamedTuple):
    """The penalty sum_b |v_b| over the `penalised` blocks, where v = multiplier * point[entries].

    Block b is v[starts[b] : starts[b + 1]]. The intercept and constant features are in no block.
    """

    entries: Index
    starts: Index
    multiplier: Vector
    penalised: Mask

    @property
    def sizes(self) -> Index:
        return np.diff(self.starts)

    def lengths(self, v: Matrix) -> Matrix:
        """Return the length of each block of each row of v."""
        return np.asarray(np.sqrt(np.add.reduceat(v * v, self.starts[:-1], axis=-1)))
