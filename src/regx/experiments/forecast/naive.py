"""The forecasts that need no model: a unit's last value, and its value a season before."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.engine.rows.predicted import Predicted
from regx.experiments.forecast.origins import Origins
from regx.targets.scale import TargetScale


class Actuals(NamedTuple):
    """Some rows' numbers in the table, and their targets in their own units."""

    rows: Index
    # Less any offset that adds to it.
    y: Vector
    weights: Vector
    # What an exposure or an offset multiplies it by.
    sizes: Vector


class _Cells(NamedTuple):
    """The weighted sums of the target and of the sizes, for each slot and time."""

    # Rising: the slot times the number of times, plus the place in the times.
    keys: Index
    totals: Vector
    sizes: Vector

    def plus(self, keys: Index, totals: Vector, sizes: Vector) -> "_Cells":
        """Return the cells with these rows added."""
        distinct, cell = np.unique(np.append(self.keys, keys), return_inverse=True)
        totals = np.asarray(np.bincount(cell, np.append(self.totals, totals)))
        sizes = np.asarray(np.bincount(cell, np.append(self.sizes, sizes)))
        return _Cells(distinct, totals, sizes)


class LatestValues:
    """Gathers each slot's latest mean before each origin. A slot is a unit's place in a season."""

    def __init__(self, origins: Origins, season: int = 1, *, by_unit: bool = True) -> None:
        timeline = origins.timeline
        self._origins = origins
        self._season = season
        self._by_unit = by_unit
        self._count = len(timeline.times)
        self._cells = _Cells(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    def add(self, actuals: Actuals) -> None:
        keys = self._slots(actuals.rows) * self._count + self._origins.timeline.ticks[actuals.rows]
        cells = self._cells.plus(keys, actuals.weights * actuals.y, actuals.weights * actuals.sizes)
        # Only a slot's last cell before an origin is ever read.
        slots, ticks = np.divmod(cells.keys, self._count)
        stretches = np.searchsorted(np.unique(self._origins.ticks), ticks)
        is_last = (np.diff(slots, append=-1) != 0) | (np.diff(stretches, append=-1) != 0)
        self._cells = _Cells(cells.keys[is_last], cells.totals[is_last], cells.sizes[is_last])

    def forecast(self, rows: Predicted) -> Vector:
        """Return each row's latest value for a size of 1, or NaN if its slot had none by then."""
        keys, totals, sizes = self._cells
        slots = self._slots(rows.rows)
        wanted = slots * self._count + self._origins.ticks[rows.labels]
        cell = np.searchsorted(keys, wanted, side="right") - 1
        has_value = (cell >= 0) & (keys[cell] // self._count == slots)
        return np.where(has_value, totals[cell] / sizes[cell], np.nan)

    def _slots(self, rows: Index) -> Index:
        timeline = self._origins.timeline
        units = timeline.units[rows].astype(np.int64) if self._by_unit else 0
        steps = timeline.spacing.steps(timeline.times[0], timeline.times[timeline.ticks[rows]])
        return np.asarray(units * self._season + steps.round().astype(np.int64) % self._season)


@dataclass(frozen=True)
class NaiveMethod:
    name: str
    # As in "repeating the last known year".
    words: str
    # Each stands in where those before it have no value.
    sources: tuple[LatestValues, ...]

    def forecast(self, rows: Predicted, scale: TargetScale) -> Vector:
        forecasts = np.full(len(rows.y), np.nan)
        for source in self.sources:
            is_lacking = np.isnan(forecasts)
            forecasts[is_lacking] = source.forecast(rows.take(is_lacking))
        added, sizes = scale.offset_effect(rows.offset)
        return np.asarray(added + sizes * forecasts)


def naive_methods(origins: Origins) -> list[NaiveMethod]:
    """Return the methods that suit the times. The last has all the sources, which need filling."""
    timeline = origins.timeline
    noun = "value" if timeline.is_series else "mean"
    sources = (LatestValues(origins),)
    # A new unit gets the mean of the others.
    fallback = (LatestValues(origins, by_unit=False),) if timeline.unit_columns else ()
    methods = [NaiveMethod("last_value", f"repeating the last {noun}", sources + fallback)]
    history = timeline.spacing.steps(timeline.times[0], timeline.times[origins.ticks[-1:]])
    if season := timeline.spacing.season(history[0] + 1):
        steps, name = season
        words = f"repeating the last known {name}" + ("" if timeline.is_series else "'s means")
        seasonal = (LatestValues(origins, steps), *methods[0].sources)
        methods.append(NaiveMethod("last_season", words, seasonal))
    return methods
