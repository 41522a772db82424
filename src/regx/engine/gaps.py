"""Tagged gaps: missing values that remember which placeholder they stand for.

As in SAS, Stata and R's haven, the tag is in the NaN's spare bits. So to all code that does not
ask for the tag, a special value such as -7 is missing like any other.
"""

import numpy as np

from regx.engine.arrays import Index, Vector

_PLAIN_GAP = 0x7FF8 << 48
_TAG_BITS = 0xFFFF


def tagged_gap(tag: int) -> float:
    """Return a NaN with this tag. A column's placeholders count from 1, and 0 is a real gap."""
    return float(np.array(_PLAIN_GAP | tag, dtype=np.int64).view(np.float64))


def gap_tags(values: Vector) -> Index:
    """Return each value's tag, which is 0 for a real gap and for a number."""
    return np.where(np.isnan(values), values.view(np.int64) & _TAG_BITS, 0)
