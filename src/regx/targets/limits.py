"""The values that a target cannot pass: zero, the ends of a scale, or a cap."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector

# The lowest and the highest value that the target can have, in its own units, where it has them.
Limits = tuple[float | None, float | None]

# A value is a limit if this share of the rows equal it (and at least HEAP_ROWS), or lie near it.
HEAP_SHARE = 0.01
HEAP_ROWS = 10
# Zero is a limit if no more than this share of the rows lie below it.
STRAYS = 1e-3
# The tops of the scales of shares, ratings and percentages. A row is near one from NEAR times it.
# Time-ordered rows must be nearer, since a trend may be about to pass it.
SCALE_ENDS = (1.0, 5.0, 10.0, 100.0)
NEAR = 0.9
NEAR_UNDER_TIME = 0.98
# A ceiling lies this many times the target's range above its lowest value.
CEILING_RANGES = 10


@dataclass(frozen=True)
class TargetValues:
    """What a table shows of a numeric target's range."""

    # A sample of the training rows' values.
    y: Vector
    # The lowest and the highest value in the whole table.
    low: float
    high: float
    whole: bool
    has_offsets: bool
    under_time: bool

    def limits(self) -> Limits:
        """Infer the target's lower and upper limit, or None for an end that seems open.

        A limit is zero, an extreme that many rows equal, or the top of a scale such as 100.
        """
        negatives = max(int(np.count_nonzero(self.y < 0)), int(self.low < 0))
        lowest = 0.0 if negatives <= STRAYS * len(self.y) else None
        # With a larger exposure or offset, a row may pass any value that was seen.
        if self.has_offsets:
            return lowest, None
        highest = self.high if self._is_heap(self.high) else self._scale_end()
        is_rating = self.whole and self.low == 1 and highest is not None
        if is_rating or self._is_heap(self.low):
            lowest = self.low
        return lowest, highest

    def both_limits(self) -> tuple[float, float] | None:
        """Return the limits if there are two, and no row lies beyond them."""
        lowest, highest = self.limits()
        if lowest is None or highest is None or self.low < lowest:
            return None
        return lowest, highest

    @property
    def ceiling(self) -> float:
        """A value far above any that was seen."""
        return self.low + CEILING_RANGES * (self.high - self.low)

    def _is_heap(self, end: float) -> bool:
        return int(np.count_nonzero(self.y == end)) >= max(HEAP_ROWS, HEAP_SHARE * len(self.y))

    def _scale_end(self) -> float | None:
        """Return the top of the target's scale, such as 5 or 100, if many rows come near it."""
        end = next((end for end in SCALE_ENDS if self.high <= end), None)
        if self.low < 0 or end is None:
            return None
        near = NEAR_UNDER_TIME if self.under_time else NEAR
        rows_near = np.count_nonzero(self.y >= near * end)
        return end if rows_near >= max(2, HEAP_SHARE * len(self.y)) else None
