"""A table that is validated forward, as series: each row's time, and the unit that it is of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regx.data.dataset import Dataset
from regx.data.evidence.panel import unit_columns
from regx.data.evidence.sample import TableSample
from regx.data.spacing import Spacing
from regx.engine.arrays import Index, Mask, Vector
from regx.phrases import listing
from regx.recipe.steps.calendar import in_years
from regx.recipe.steps.written_time import WrittenTime

# A table is one series if it has this many times for each row.
ONE_SERIES = 0.95
# Errors are clustered by unit if there are this many.
FEWEST_CLUSTERS = 10


class Panel(NamedTuple):
    name: str
    # Each row's unit.
    codes: Index


@dataclass(frozen=True)
class Timeline:
    """The times and units of all the usable rows, held-out ones included."""

    # The table's column that tells the time, and any that subdivides it.
    columns: tuple[str, ...]
    # How they stand for a date, if that became features.
    written: WrittenTime | None
    # The distinct times, rising: seconds since 1970 for a date, and otherwise the number itself.
    times: Vector
    # For each of them, the value of the variable that `is_time`.
    clock: Vector
    # Each row's place in `times`.
    ticks: Index
    spacing: Spacing
    # Whether a unit has about one row at each time. Transactions, for one, do not.
    is_series: bool
    # The columns that label a unit. With none, all the rows are of unit 0.
    unit_columns: tuple[str, ...]
    # Each row's unit, and each unit's cell in each of `unit_columns`.
    units: Index
    unit_labels: list[tuple[str, ...]]

    @property
    def panel(self) -> Panel | None:
        """The units, if they are enough to cluster errors by."""
        if len(self.unit_labels) < FEWEST_CLUSTERS:
            return None
        return Panel(listing(self.unit_columns), self.units)

    def running_units(self, rows: Index | slice) -> Mask:
        """Mark the units that go on to the end of these rows, but for a gap like their others."""
        units = self.units[rows]
        ticks = self.ticks[rows].astype(np.int64)
        counts = np.bincount(units, minlength=len(self.unit_labels))
        first = np.full(len(counts), ticks.max())
        last = np.zeros_like(first)
        np.minimum.at(first, units, ticks)
        np.maximum.at(last, units, ticks)
        mean_gap = np.maximum((last - first) / np.maximum(counts - 1, 1), 1)
        return np.asarray((counts > 0) & (ticks.max() - last <= 3 * mean_gap - 2))


def find_timeline(dataset: Dataset) -> Timeline | None:
    """Return the table's timeline, or None if it is not validated forward."""
    splitter = dataset.validation.splitter
    if splitter.kind != "time" or splitter.units is None:
        return None
    name = dataset.declared.special["time"]
    key = dataset.survey.keys[name]
    columns: tuple[str, ...] = (name,)
    is_date = dataset.has_seconds(name)
    # A row with no time has the one that placed it in a fold.
    ticks = np.where(key.codes < 0, splitter.units, key.codes)
    times = np.asarray(key.values, dtype=np.float64)
    written = dataset.written_time
    if written is not None and dataset.times is not None:
        # Times are a day or an hour apart by their own clock, and not in UTC.
        has_time = key.codes >= 0
        local = np.empty(len(times))
        local[key.codes[has_time]] = dataset.times[has_time]
        times, places = np.unique(local, return_inverse=True)
        ticks = places.astype(ticks.dtype)[ticks]
        columns = tuple(written.columns)
    clock = in_years(times) if is_date else times
    if dataset.declared.time_within not in (None, *columns):
        columns += (str(dataset.declared.time_within),)
        ticks = splitter.units
        times = np.arange(int(ticks.max()) + 1.0)
        is_date = False
        coarse = np.zeros(len(times), np.int64)
        np.maximum.at(coarse, ticks, key.codes)
        clock = clock[coarse]
    is_one_series = len(times) >= ONE_SERIES * len(ticks)
    label: tuple[str, ...] = ()
    if not is_one_series:
        sample = TableSample(dataset)
        label = unit_columns(sample, ticks[sample.rows].astype(np.float64), apart_from=columns)
    units, unit_labels = _units(dataset, label)
    return Timeline(
        columns=columns,
        written=written if is_date else None,
        times=times,
        clock=clock,
        ticks=ticks,
        spacing=Spacing.of(times, is_date=is_date),
        is_series=is_one_series or bool(label),
        unit_columns=label,
        units=units,
        unit_labels=unit_labels,
    )


def _units(dataset: Dataset, names: Sequence[str]) -> tuple[Index, list[tuple[str, ...]]]:
    """Return each row's unit, and each unit's cells in the columns that label it."""
    if not names:
        return np.zeros(dataset.rows.count, np.int8), [()]
    columns = [_coded(dataset, name) for name in names]
    sizes = [len(levels) for _, levels in columns]
    combined = np.ravel_multi_index([codes for codes, _ in columns], sizes)
    _, examples, units = np.unique(combined, return_index=True, return_inverse=True)
    cells = [np.array(levels, dtype=object)[codes[examples]] for codes, levels in columns]
    return units.astype(np.int32), list(zip(*cells, strict=True))


def _coded(dataset: Dataset, name: str) -> tuple[Index, list[str]]:
    """Return a column's code on every row, and the cell that each code stands for."""
    position = {variable.name: j for j, variable in enumerate(dataset.variables)}
    if name not in position:
        key = dataset.survey.keys[name]
        cells = [cell if isinstance(cell, str) else f"{cell:.15g}" for cell in key.values]
        return key.codes.astype(np.int64) + 1, ["", *cells]
    codes = dataset.level_codes([position[name]])[:, 0]
    if levels := dataset.variables[position[name]].levels:
        return codes, [level or "" for level in levels]
    numbers, codes = np.unique(codes, return_inverse=True)
    return codes, list(map(str, numbers))
