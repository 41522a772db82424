"""Checking the estimators' arguments."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regx.engine.arrays import Vector
from regx.engine.terms.constraints import DIRECTIONS
from regx.errors import RegxError

LowHigh = tuple[float | None, float | None]


def by_position(entries: Any, labels: list[Any], name: str) -> dict[int, Any]:
    """Return each column's entry, from a list in the columns' order, a mapping or a Series.

    A whole number as a key is a position, unless the columns are labelled by numbers themselves.
    """
    if entries is None:
        return {}
    if not hasattr(entries, "items"):
        if np.ndim(np.asarray(entries, dtype=object)) == 0 or len(entries) != len(labels):
            raise RegxError(f"{name} must be a mapping, or have an entry for each column.")
        return dict(enumerate(entries))
    positions = {label: j for j, label in enumerate(labels)}
    if not any(isinstance(label, Integral) for label in labels):
        positions |= {j: j for j in range(len(labels))}
    by_column = {}
    for key, entry in entries.items():
        if key not in positions:
            raise RegxError(f"{name}: X has no column {key!r}.")
        if positions[key] in by_column:
            raise RegxError(f"{name} has two entries for column {key!r}.")
        by_column[positions[key]] = entry
    return by_column


def positions_of(columns: Any, labels: list[Any], name: str) -> list[int]:
    """Return the positions of one column or of a list of them, given by label or by position."""
    listed = [columns] if np.ndim(columns) == 0 else columns
    return list(by_position(dict.fromkeys(listed), labels, name))


def checked_bounds(label: Any, pair: Any) -> tuple[float, float]:
    """Return a column's low and high bound, with an infinity for None."""
    if np.shape(pair) != (2,):
        raise RegxError(f"the bounds of {label!r} must be (low, high), not {pair!r}.")
    low, high = pair
    low = -np.inf if low is None else low
    high = np.inf if high is None else high
    if not (low <= high and low < np.inf and high > -np.inf):
        raise RegxError(f"the bounds of {label!r} admit no value: [{low}, {high}].")
    return low, high


def checked_direction(label: Any, direction: Any) -> int:
    """Return 1 for an increasing column, -1 for a decreasing one, and 0 for a free one."""
    if isinstance(direction, str) and direction in DIRECTIONS:
        return DIRECTIONS[direction]
    if direction is None or (isinstance(direction, Real) and direction in (-1, 0, 1)):
        return int(float(direction or 0))
    raise RegxError(
        f'monotone: {label!r} must be "increasing", "decreasing", 1, -1 or 0, not {direction!r}.'
    )


def checked_count(name: str, number: Any, highest: float = np.inf) -> int | None:
    """Return None as it is, or a whole number from 1 to `highest`."""
    if number is None:
        return None
    if not isinstance(number, Integral) or not 1 <= int(number) <= highest:
        span = "of 1 or more" if highest == np.inf else f"from 1 to {highest}"
        raise RegxError(f"{name} must be None or a whole number {span}, not {number!r}.")
    return int(number)


def checked_numbers(name: str, numbers: ArrayLike, highest: float = np.inf) -> list[float]:
    """Return one number or several as a list, if all are finite and from 0 to `highest`."""
    values = np.asarray(numbers, dtype=np.float64).ravel()
    if not len(values) or not np.all(np.isfinite(values) & (values >= 0) & (values <= highest)):
        span = "from 0 to 1" if highest == 1 else "finite and not negative"
        raise RegxError(f"{name} must be {span}, not {numbers!r}.")
    return list(values.tolist())


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> Vector | None:
    """Return a valid weight for each row. A single number is used for every row."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape not in ((), (rows,)):
        raise RegxError(f"sample_weight has shape {weights.shape}, and X has {rows} rows.")
    weights = np.broadcast_to(weights, rows)
    is_bad = ~np.isfinite(weights) | (weights < 0)
    if is_bad.any():
        row = is_bad.argmax()
        raise RegxError(f"sample_weight is {weights[row]} in row {row}; it must be 0 or more.")
    if not weights.any():
        raise RegxError("every sample weight is zero.")
    return weights
