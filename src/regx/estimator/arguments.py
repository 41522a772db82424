"""Checking the estimators' arguments."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regx.engine.arrays import Vector
from regx.errors import RegxError

LowHigh = tuple[float | None, float | None]


def by_position(given: Any, labels: list[Any], name: str) -> dict[int, Any]:
    """Each column's entry, from a list in the columns' order or from a mapping or a Series.

    A whole number as a key is a position, unless the columns are labelled by numbers themselves.
    """
    if given is None:
        return {}
    if not hasattr(given, "items"):
        if np.ndim(np.asarray(given, dtype=object)) == 0 or len(given) != len(labels):
            raise RegxError(f"{name} must be a mapping, or have an entry for each column.")
        return dict(enumerate(given))
    positions = {label: j for j, label in enumerate(labels)}
    if not any(isinstance(label, Integral) for label in labels):
        positions |= {j: j for j in range(len(labels))}
    entries = {}
    for key, entry in given.items():
        if key not in positions:
            raise RegxError(f"{name}: X has no column {key!r}.")
        if positions[key] in entries:
            raise RegxError(f"{name} has two entries for column {key!r}.")
        entries[positions[key]] = entry
    return entries


def checked_bounds(label: Any, pair: Any) -> tuple[float, float]:
    if np.shape(pair) != (2,):
        raise RegxError(f"the bounds of {label!r} must be (low, high), not {pair!r}.")
    low, high = pair
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    if not (low <= high and low < np.inf and high > -np.inf):
        raise RegxError(f"the bounds of {label!r} admit no value: [{low}, {high}].")
    return low, high


def checked_numbers(
    name: str, given: ArrayLike | None, highest: float = np.inf
) -> list[float] | None:
    if given is None:
        return None
    values = np.asarray(given, dtype=np.float64).ravel()
    if not len(values) or not np.all(np.isfinite(values) & (values >= 0) & (values <= highest)):
        span = "from 0 to 1" if highest == 1 else "finite and not negative"
        raise RegxError(f"{name} must be {span}, not {given!r}.")
    return list(values.tolist())


def checked_weights(given: ArrayLike | None, rows: int) -> Vector | None:
    if given is None:
        return None
    weights = np.asarray(given, dtype=np.float64)
    if weights.shape not in ((), (rows,)):
        raise RegxError(f"sample_weight has shape {weights.shape}, and X has {rows} rows.")
    weights = np.broadcast_to(weights, rows)
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise RegxError(
            f"sample_weight is {weights[bad[0]]} in row {bad[0]}; it must be 0 or more."
        )
    if not weights.any():
        raise RegxError("every sample weight is zero.")
    return weights
