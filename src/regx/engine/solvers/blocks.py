"""Entries of a point that are kept or dropped together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector


@dataclass(frozen=True)
class Blocks:
    """The penalty sum_b |v_b| over the `penalised` blocks, where v = multiplier * point[entries].

    Block b is v[starts[b] : starts[b + 1]]. The intercept and constant features are in no block.
    """

    entries: Index
    starts: Index
    multiplier: Vector
    penalised: Mask

    @cached_property
    def sizes(self) -> Index:
        return np.diff(self.starts)

    def lengths(self, v: Matrix) -> Matrix:
        """Return the length of each block of each row of v."""
        return np.asarray(np.sqrt(np.add.reduceat(v * v, self.starts[:-1], axis=-1)))

    def scaled(self, points: Matrix) -> Matrix:
        """Return v for each point."""
        return points[..., self.entries] * self.multiplier

    def scaled_gradients(self, gradients: Matrix) -> Matrix:
        """Return gradients with respect to v."""
        return gradients[..., self.entries] / self.multiplier
