"""Confidence intervals from each row's influence on an estimate, with rows that may be dependent.

An estimate's error is about the sum of the rows' influences. Rows of one group, or of one stretch
of time, are summed first, and those sums are taken to be independent.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, Vector

LEVEL = 0.95
# Fewer times than this cannot show how errors at one time go together.
FEWEST_TIMES = 4


class Bounds(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Clusters:
    """Each row's group and time, if it has those. Times need only sort in their order."""

    groups: Array | None = None
    times: Array | None = None

    def take(self, rows: Index) -> "Clusters":
        return Clusters(*(None if of is None else of[rows] for of in (self.groups, self.times)))

    def margins(self, influences: Vector) -> Bounds:
        """Return how far the interval reaches on each side: the further, by groups or by time."""
        labels = [
            of_rows for of_rows in (self._group_codes, self._stretches) if of_rows is not None
        ]
        sums: list[Array] = [np.bincount(of_rows, influences) for of_rows in labels]
        lows, highs = np.transpose(list(map(_margins, sums or [influences])))
        return Bounds(float(lows.min()), float(highs.max()))

    @cached_property
    def _group_codes(self) -> Index | None:
        return None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def _stretches(self) -> Index | None:
        """Each row's stretch of time. There are few, so that each outlasts the errors' memory."""
        if self.times is None:
            return None
        times, ranks = np.unique(self.times, return_inverse=True)
        if len(times) < FEWEST_TIMES:
            return None
        stretches = min(len(times), max(round(1.25 * len(times) ** (1 / 3)), 5))
        return np.asarray(ranks * stretches // len(times))


def _margins(sums: Vector) -> Bounds:
    """Return Student's margins, with Johnson's allowance for skew on the side of the long tail."""
    count = len(sums)
    sums = sums - sums.mean()
    size = float(np.linalg.norm(sums))
    if count < 2 or not 0 < size < math.inf:
        return Bounds(math.nan, math.nan)
    t = float(stdtrit(count - 1, (1 + LEVEL) / 2))
    shift = float(np.sum((sums / size) ** 3)) * (2 * t**2 + 1) / 6
    standard_error = size * math.sqrt(count / (count - 1))
    return Bounds((min(shift, 0) - t) * standard_error, (max(shift, 0) + t) * standard_error)
