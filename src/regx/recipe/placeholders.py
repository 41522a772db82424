"""The numbers that are customarily written for a missing value."""

import re

import numpy as np

from regx.engine.arrays import Mask, Vector

# Such a number is a placeholder by itself if it lies so many widths beyond the column's range.
FAR_WIDTHS = 3
# The digit that a whole code repeats, and its last one.
_WHOLE_CODES = ("77", "88", "96", "97", "98", "99")


def is_customary(value: float) -> bool:
    """Whether the number is like 99, -999, 998 or 9999.9, or the 77 and 888 of surveys."""
    return re.fullmatch(r"9+(9\.9+|[6-9])|77+|88+", f"{abs(as_typed(value)):.12g}") is not None


def all_customary_codes() -> list[float]:
    """List the positive customary codes, as typed and as single precision holds them."""
    lengths = range(1, 12)
    wholes = [code[0] * k + code[1] for k in lengths for code in _WHOLE_CODES]
    decimals = [f"9{'9' * k}.{'9' * places}" for k in lengths for places in range(1, 12 - k)]
    typed = np.array([*wholes, *decimals], dtype=float)
    return list(filter(is_customary, np.union1d(typed, typed.astype(np.float32)).tolist()))


def customary_codes(values: Vector, implausible: Mask) -> list[float]:
    """Return the distinct customary codes among the implausible values."""
    return [value for value in np.unique(values[implausible]).tolist() if is_customary(value)]


def without_customary_codes(values: Vector) -> Vector:
    """Return a column with gaps for the customary codes that are implausible beside the rest."""
    is_code = np.isin(np.abs(values), all_customary_codes())
    rest = values[~is_code & np.isfinite(values)]
    if not len(rest):
        return values
    is_far = np.abs(values - (rest.min() + rest.max()) / 2) > (FAR_WIDTHS + 0.5) * np.ptp(rest)
    return np.where(is_code & (is_far | ((values < 0) & (rest.min() >= 0))), np.nan, values)


def as_typed(value: float) -> float:
    """Return a number as it was typed: -999.9, where single precision made it -999.900024414."""
    if abs(value) < 1e7 and float(np.float32(value)) == value:
        return float(str(np.float32(value)))
    return value
