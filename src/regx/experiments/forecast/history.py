"""The target over time with its held-out forecast: for all the rows, and for the largest units."""

import numpy as np

from regx.data.timeline import Timeline
from regx.engine.arrays import Index, Vector
from regx.engine.terms.term import level_name
from regx.result import ResultTable, stack, table

MOST_TIMES = 20_000
MOST_UNITS = 4


class History:
    """Gathers weighted means of named values at each of the latest times, in a few series."""

    def __init__(self, timeline: Timeline, rows: Index, y: Vector) -> None:
        """Units are ranked by their total `y` on a sample of `rows`; any that ended come last."""
        self._timeline = timeline
        self._first = max(len(timeline.times) - MOST_TIMES, 0)
        is_running = timeline.running_units(slice(None))
        totals = np.bincount(timeline.units[rows], np.abs(y), len(is_running))
        ranked = np.lexsort((-totals, ~is_running))
        self._units = ranked[: MOST_UNITS if timeline.unit_columns else 0]
        # By name: the weighted sums, the weights and the rows, by series and time.
        self._sums: dict[str, Vector] = {}

    def add(self, rows: Index, weights: Vector, **values: Vector) -> None:
        count = len(self._timeline.times) - self._first
        places = self._timeline.ticks[rows].astype(np.int64) - self._first
        units = self._timeline.units[rows]
        members = [places >= 0, *((places >= 0) & (units == unit) for unit in self._units)]
        for name, column in values.items():
            summands = (weights * column, weights, np.ones(len(rows)))
            sums = [
                [np.bincount(places[member], summand[member], count) for member in members]
                for summand in summands
            ]
            self._sums[name] = self._sums.get(name, 0.0) + np.array(sums)

    def table(self) -> ResultTable:
        """Return a row for each series and time. The series of all the rows has a blank unit."""
        timeline = self._timeline
        labels = [level_name(", ".join(timeline.unit_labels[unit])) for unit in self._units]
        times = timeline.spacing.written(timeline.times[self._first :])
        counts = self._sums["actual"][2]
        names = ("actual", "predicted", "low", "high", "naive")
        means = {name: self._means(name) for name in names}
        # The mean of several rows' intervals is no interval for their mean.
        for end in ("low", "high"):
            means[end][counts > 1] = np.nan
        series = []
        for k, label in enumerate(["", *labels]):
            columns = {name: values[k, counts[k] > 0] for name, values in means.items()}
            held_out = ~np.isnan(columns["predicted"])
            series.append(
                table(unit=label, time=times[counts[k] > 0], **columns, held_out=held_out)
            )
        return stack(series)

    def _means(self, name: str) -> Vector:
        totals, weights, _ = self._sums.get(name, np.zeros_like(self._sums["actual"]))
        return np.asarray(totals / np.where(weights > 0, weights, np.nan))
