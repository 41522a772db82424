"""The values that a target cannot pass: zero, the ends of a scale, or a cap."""

import numpy as np

from regx.data.dataset import Dataset
from regx.engine.arrays import Vector
from regx.engine.families.gaussian import Gaussian
from regx.engine.families.target_scale import Limits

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
CEILING_RANGES = 10


def limits_of(dataset: Dataset) -> Limits:
    """From the training rows. No row of the table lies beyond a heap, or beyond a scale's end."""
    if dataset.family.has_classes:
        return None, None
    sample = dataset.training_sample()
    low, high = dataset.survey.ends.values[:, -1].tolist()
    negatives = max(int(np.count_nonzero(sample.y < 0)), int(low < 0))
    lowest = 0.0 if negatives <= STRAYS * len(sample.y) else None
    # With a larger exposure or offset, a row may pass any value that was seen.
    if sample.offset is not None:
        return lowest, None
    near = NEAR_UNDER_TIME if dataset.validation.splitter.kind == "time" else NEAR
    highest = high if _is_heap(sample.y, high) else _scale_end(sample.y, low, high, near)
    is_rating = dataset.reading.target.whole and low == 1 and highest is not None
    return low if is_rating or _is_heap(sample.y, low) else lowest, highest


def with_ceiling(dataset: Dataset, limits: Limits) -> Limits:
    """Where effects multiply, one extreme cell could give any prediction. So that has a limit."""
    multiplies = dataset.reading.transform.multiplies or dataset.family != Gaussian()
    has_offsets = any(dataset.reading.offsets)
    if limits[1] is not None or not multiplies or dataset.family.has_classes or has_offsets:
        return limits
    low, high = dataset.survey.ends.values[:, -1].tolist()
    return limits[0], low + CEILING_RANGES * (high - low)


def _is_heap(y: Vector, end: float) -> bool:
    return int(np.count_nonzero(y == end)) >= max(HEAP_ROWS, HEAP_SHARE * len(y))


def _scale_end(y: Vector, low: float, high: float, near: float) -> float | None:
    """The first end of a scale that no row passes, if rows crowd up to it."""
    end = next((end for end in SCALE_ENDS if high <= end), None)
    if low < 0 or end is None:
        return None
    return end if np.count_nonzero(y >= near * end) >= max(2, HEAP_SHARE * len(y)) else None
