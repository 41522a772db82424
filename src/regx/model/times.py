"""The times at which a model of the time to an event is asked for the chance of surviving."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from regx.data.columns.cells import DistinctTexts
from regx.data.columns.durations import parse_durations
from regx.engine.families.cox import BaselineHazard
from regx.errors import RegxError
from regx.model.schema import SavedModel


def hazards_at(model: SavedModel, requested: Iterable[Any]) -> dict[float, float]:
    """Return the baseline's cumulative hazard by time. Raises if a time lies beyond it."""
    if not isinstance(requested, Iterable) or isinstance(requested, str):
        raise RegxError("the times must be a list.")
    requested = list(requested)
    if not requested:
        return {}
    baseline = model.baseline
    if baseline is None:
        raise RegxError("times are only for a model of the time to an event.", "leave them out.")
    read = _seconds if baseline.duration else _number
    times = [read(time, model.target) for time in requested]
    last = baseline.times[-1]
    for written, time in zip(requested, times, strict=True):
        if not 0 <= time <= last:
            end = timedelta(seconds=last) if baseline.duration else f"{last:g}"
            raise RegxError(
                f"the model knows nothing of time {written}: its training rows were followed from "
                f"0 to {end}.",
                f"give times within that, in the units of {model.target}.",
            )
    hazards = BaselineHazard(np.array(baseline.times), np.array(baseline.hazards))
    return dict(zip(times, hazards.at(np.array(times)), strict=True))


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
