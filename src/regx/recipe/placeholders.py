"""The numbers that are customarily written for a missing value."""

import re

import numpy as np

from regx.engine.arrays import Mask, Vector

# Such a number is a placeholder by itself if it lies so many widths beyond the column's range.
FAR_WIDTHS = 3


def is_customary(value: float) -> bool:
    """Whether the number is like 99, -999, 998 or 9999.9, or the 77 and 888 of surveys."""
    return re.fullmatch(r"9+(9\.9+|[6-9])|77+|88+", f"{abs(as_typed(value)):.12g}") is not None


def customary_codes(values: Vector, implausible: Mask) -> list[float]:
    """Return the distinct customary codes among the implausible values."""
    return [value for value in np.unique(values[implausible]).tolist() if is_customary(value)]


def as_typed(value: float) -> float:
    """Return a number as it was typed: -999.9, where single precision made it -999.900024414."""
    if abs(value) < 1e7 and float(np.float32(value)) == value:
        return float(str(np.float32(value)))
    return value
