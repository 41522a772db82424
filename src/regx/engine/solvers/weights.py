"""The L1 and L2 weights along a path."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from regx.engine.arrays import Index, Mask, Vector


@dataclass(frozen=True)
class Weights:
    """An L1 and an L2 weight for each point of a path. They fall, and keep their ratio."""

    l1: Vector
    l2: Vector

    @staticmethod
    def of_one_point(l1: float = 0.0, l2: float = 0.0) -> "Weights":
        return Weights(np.array([l1]), np.array([l2]))

    def __len__(self) -> int:
        return len(self.l1)

    def __getitem__(self, points: slice | Index | Mask) -> "Weights":
        return Weights(self.l1[points], self.l2[points])

    @property
    def penalised(self) -> Mask:
        """The points that have any penalty."""
        return np.asarray(self.l1 + self.l2 > 0)

    @property
    def has_l1(self) -> bool:
        return bool(self.l1[0] > 0)

    @property
    def has_l2(self) -> bool:
        return bool(self.l2[0] > 0)

    def at(self, point: int) -> "Weights":
        return self[point : point + 1]

    def batches(self, longest: int, ratio: float) -> Iterator[slice]:
        """Cut the path into batches of up to `longest` points, within a `ratio` of each other.

        The last points cost most, so it is the first batch that may be short.
        """
        sizes = self.l1 + self.l2
        ends = [len(self)]
        while ends[-1]:
            nearest = sizes[max(ends[-1] - longest, 0) : ends[-1]]
            ends.append(ends[-1] - int(np.count_nonzero(nearest <= ratio * nearest[-1])))
        return (slice(start, stop) for start, stop in pairwise(reversed(ends)))

    def in_short_steps(self, top: float, longest_step: float) -> tuple["Weights", Mask]:
        """Return the path with warm-start points inserted, and a mask of the original points.

        From `top` down, no L1 weight is then more than `longest_step` times the next.
        """
        count = int(np.count_nonzero(self.l1))
        edges = np.append(max(top, self.l1[0]), self.l1[:count])
        if not np.any(edges[:-1] > longest_step * edges[1:]):
            return self, np.ones(len(self), dtype=bool)
        # Below this the penalty is lost in rounding, and further steps lead nowhere.
        logs = np.log(np.maximum(edges, edges[0] * 1e-16))
        steps = np.ones(len(self), dtype=np.int64)
        steps[:count] = np.maximum(np.ceil(-np.diff(logs) / np.log(longest_step)), 1)
        indices = np.cumsum(steps) - 1
        l1 = np.exp(np.interp(np.arange(indices[-1] + 1), np.append(-1, indices[:count]), logs))
        l2 = l1 * (self.l2[0] / self.l1[0])
        l1[indices] = self.l1
        l2[indices] = self.l2
        return Weights(l1, l2), np.isin(np.arange(len(l1)), indices)
