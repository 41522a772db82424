"""The times at which a model of the time to an event is asked for the chance of surviving."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from regx.errors import RegxError
from regx.table.columns.cells import DistinctTexts
from regx.table.columns.durations import parse_durations


def read_times(
    requested: Sequence[Any], column: str, last: float, *, as_clock_times: bool
) -> tuple[float, ...]:
    """Return the times in the column's unit. Raises if one lies beyond the `last` of training."""
    read = _seconds if as_clock_times else _number
    times = tuple(read(time, column) for time in requested)
    for written, time in zip(requested, times, strict=True):
        if not 0 <= time <= last:
            end = timedelta(seconds=last) if as_clock_times else f"{last:g}"
            raise RegxError(
                f"the model knows nothing of time {written}: its training rows were followed from "
                f"0 to {end}.",
                f"give times within that, in the units of {column}.",
            )
    return times


def _number(time: Any, target: str) -> float:
    try:
        return float(time)
    except (TypeError, ValueError):
        raise RegxError(
            f'the times must be a list of numbers, and "{time}" is not one.',
            f"give them in the units of {target}.",
        ) from None


def _seconds(time: Any, target: str) -> float:
    """Return a length of time in seconds. A bare number is refused, as it may well mean days."""
    if isinstance(time, np.timedelta64):
        return float(time / np.timedelta64(1, "s"))
    cells = DistinctTexts.of(pa.array([str(time)]))
    (seconds,) = cells.per_row(parse_durations(cells))
    if np.isnan(seconds):
        raise RegxError(
            f'"{time}" is not a length of time, as the values of {target} are. They are counted '
            "in seconds.",
            "give each time its unit, as in 365d, 12h, 30min or 90s.",
        )
    return float(seconds)
