"""The values that a target cannot pass: zero, the ends of a scale, or a cap."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector

# The lowest and the highest value that the target can have, in its own units, where it has them.
Limits = tuple[float | None, float | None]

# Rows are heaped on an end, or crowd up to it, if this share of them do. A heap takes so many rows.
HEAP_SHARE = 0.01
HEAP_ROWS = 10
# Zero is a limit if no more than this share of the rows lie below it.
STRAYS = 1e-3
# Where shares, ratings and percentages end. Rows crowd up to one from this share of it or,
# under time, where a trend may be about to pass it, from the second.
SCALE_ENDS = (1.0, 5.0, 10.0, 100.0)
NEAR = 0.9
NEAR_UNDER_TIME = 0.98
# A ceiling lies so many times the target's range above its lowest value.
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
        """Each is zero, an end that rows are heaped on, or the end of a scale; or else None."""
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

    @property
    def ceiling(self) -> float:
        """A value far above any that was seen."""
        return self.low + CEILING_RANGES * (self.high - self.low)

    def _is_heap(self, end: float) -> bool:
        return int(np.count_nonzero(self.y == end)) >= max(HEAP_ROWS, HEAP_SHARE * len(self.y))

    def _scale_end(self) -> float | None:
        """The first end of a scale that no row passes, if rows crowd up to it."""
        end = next((end for end in SCALE_ENDS if self.high <= end), None)
        if self.low < 0 or end is None:
            return None
        near = NEAR_UNDER_TIME if self.under_time else NEAR
        rows_near = np.count_nonzero(self.y >= near * end)
        return end if rows_near >= max(2, HEAP_SHARE * len(self.y)) else None
