"""Charts of a forecast: the history with the held-out forecast, and the error by how far ahead."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regx.output.charts.axes import Axis, Values, plain_label, span
from regx.output.charts.calendar import in_years, levels_axis
from regx.output.charts.chart import Chart, Panel
from regx.output.charts.colours import BLUE, INK, ORANGE
from regx.output.charts.marks import LINE, THIN, band, curve, rectangles, vertical_rule
from regx.output.figures.common import column_axis
from regx.phrases import DAYS_IN_YEAR, percentage
from regx.result import ResultTable

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome
    from regx.experiments.forecast.outcome import ForecastScores

# A longer series is drawn as averages, and has a close-up too.
MOST_TIMES = 500
# The times that a close-up has before the origin. It has twice as many after.
CLOSE_UP = 28
# The periods that dates are averaged over, in hours. Each is a whole number of the shorter cycles.
PERIODS = {"an hour": 1, "a day": 24, "a week": 168, "four weeks": 672, "a year": 8736}
HOURS_IN_YEAR = 24 * DAYS_IN_YEAR
_SERIES = ("actual", "predicted", "naive", "low", "high")


class History(NamedTuple):
    """One series of history.csv, ready to draw. A date is in years."""

    times: Values
    # By the names in `_SERIES`.
    values: dict[str, Values]
    # The first time that is forecast, or the last of all if none is.
    origin: float
    is_date: bool
    # What each point is an average over, if it is one.
    period: str = ""

    @classmethod
    def of(cls, table: ResultTable, unit: str) -> History:
        """Return a unit's series, or with a blank `unit` that of all the rows."""
        times = times_of(table["time"])
        is_kept = table["unit"] == unit
        values = {name: table[name][is_kept] for name in _SERIES}
        origin = times[table["held_out"]].min(initial=times.max())
        return cls(times[is_kept], values, origin, is_date=is_dated(table["time"]))

    @property
    def has_forecast(self) -> bool:
        return bool(np.isfinite(self.values["predicted"]).any())

    def thinned(self) -> History:
        """Return the series or, if it is long, its averages over equal periods, with no band."""
        if len(self.times) <= MOST_TIMES:
            return self
        width = float(np.ptp(self.times)) / MOST_TIMES
        period = "several times"
        if self.is_date:
            long_enough = (name for name in PERIODS if PERIODS[name] >= width * HOURS_IN_YEAR)
            period = next(long_enough, "a year")
            width = PERIODS[period] / HOURS_IN_YEAR
        # The periods count from the origin, so that none mixes forecasts with earlier times.
        numbers = np.floor((self.times - self.origin) / width + 1e-6)
        _, of_time, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        # A period that is cut short by an end of the series may hold only a weekend.
        is_whole = np.ones(len(counts), dtype=bool)
        is_whole[[0, -1]] = counts[[0, -1]] >= np.median(counts)

        def averages(values: Values) -> Values:
            return np.asarray(np.bincount(of_time, values) / counts)[is_whole]

        values = {name: averages(self.values[name]) for name in ("actual", "predicted", "naive")}
        return self._replace(times=averages(self.times), values=values, period=period)

    def close_up(self) -> History:
        """Return the times just before the origin, and the first that are forecast."""
        first = np.searchsorted(self.times, self.origin)
        near = slice(max(first - CLOSE_UP, 0), first + 2 * CLOSE_UP)
        values = {name: series[near] for name, series in self.values.items()}
        return self._replace(times=self.times[near], values=values)

    def panel(self, cv: CVOutcome, y_axis: Axis, title: str = "") -> Panel:
        assert cv.forecast is not None, "only a forecast has a history"
        x = self.times
        values = self.values
        marks = [vertical_rule(self.origin, "held-out rows begin")] if self.has_forecast else []
        if cv.model.interval and "low" in values and np.isfinite(values["low"]).any():
            name = f"{percentage(cv.model.interval.coverage)} interval"
            marks.append(replace(band(x, values["low"], values["high"], BLUE), name=name))
        for name, label, colour, pen in (
            ("naive", "naive forecast", ORANGE, THIN),
            ("actual", "actual", INK, THIN._replace(width=1.3)),
            ("predicted", "forecast", BLUE, LINE._replace(width=1.8)),
        ):
            known = ~np.isnan(values[name])
            if known.any():
                marks += curve(x[known], values[name][known], colour, label, pen=pen)
        x_axis = time_axis(cv.forecast.time, x, is_date=self.is_date)
        return Panel(x_axis, y_axis, marks, title=title)


def times_of(cells: NDArray[Any]) -> Values:
    """Return a table's times as numbers. Dates become years."""
    if is_dated(cells):
        return in_years(cells.astype("datetime64[s]"))
    return np.array([float(str(cell).replace(",", "")) for cell in cells])


def is_dated(cells: NDArray[Any]) -> bool:
    """Whether a table's times are ISO dates, and not numbers."""
    return bool(re.match(r"\d{4}-\d\d", str(cells[0])))


def time_axis(title: str, times: Values, *, is_date: bool) -> Axis:
    """Return an axis that spans these times, which are dates in years or else plain numbers."""
    return column_axis(title, times, "level" if is_date else "")


def units_of(cv: CVOutcome) -> list[str]:
    """Return the labels of the units that have a series of their own in history.csv."""
    return [unit for unit in dict.fromkeys(cv.tables["history"]["unit"]) if unit]


def history_chart(cv: CVOutcome) -> Chart | None:
    """Plot the whole series with its forecast, then any close-up, and then a few units."""
    if cv.forecast is None:
        return None
    table = cv.tables["history"]
    whole = History.of(table, "")
    shown = {
        f"{cv.forecast.overall} of all the rows" if cv.forecast.overall else "": whole.thinned()
    }
    if len(whole.times) > MOST_TIMES and whole.has_forecast:
        shown["where the forecast begins"] = whole.close_up()
    shown |= {
        f"{cv.forecast.unit} = {unit}": History.of(table, unit).thinned() for unit in units_of(cv)
    }
    panels = []
    for title, history in shown.items():
        remark = f"averages over {history.period}" if history.period else ""
        panels.append(replace(history.panel(cv, Axis(), title), remark=remark))
    height = 290 if len(panels) == 1 else 150
    title = f"The history of {cv.overview.target.outcome}"
    return Chart(
        f"{title}, and its forecast" if whole.has_forecast else title, panels, height=height
    )


def horizons_chart(cv: CVOutcome) -> Chart | None:
    if cv.forecast is None:
        return None
    title = f"The error by how far ahead, on the {cv.scored_rows} rows"
    return Chart(title, [horizons_panel(cv.forecast, plain_label)])


def horizons_panel(forecast: ForecastScores, label: Callable[[float], str]) -> Panel:
    """Plot the model's error beside the naive one, for each range of distances."""
    table = forecast.horizons
    ranges = [
        f"{start:,}" if start == end else f"{start:,}\N{EN DASH}{end:,}"
        for start, end in zip(table["ahead_from"], table["ahead_to"], strict=True)
    ]
    x = np.arange(len(ranges))
    marks = [
        rectangles(x - 0.3, x - 0.02, 0, table["rmse"], BLUE, "forecast"),
        rectangles(x + 0.02, x + 0.3, 0, table["naive_rmse"], ORANGE, "naive forecast"),
    ]
    _, highest = span(0, table["rmse"], table["naive_rmse"])
    y_axis = Axis("root mean squared error (RMSE)", label, ends=(0, highest))
    return Panel(levels_axis(f"{forecast.step}s ahead", ranges), y_axis, marks)
