"""Axes of the calendar: dates, the time of year, hours, and weekdays and months in their order."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from regx.output.charts.axes import Axis, Values, round_numbers, span
from regx.phrases import DAYS_BEFORE_MONTH, DAYS_IN_YEAR, MONTHS, WEEKDAYS, calendar_value

Item = TypeVar("Item")

SECONDS_IN_YEAR = 86_400 * DAYS_IN_YEAR
# The day of a leap year on which each month begins.
_FIRST_DAYS = np.add(DAYS_BEFORE_MONTH[:-1], 1.0)
# Dates get ticks in the longest unit that they span so many of.
FEWEST_UNITS = 2.5


class _Unit(NamedTuple):
    """A unit of time that dates have their ticks in."""

    # numpy's code.
    code: str
    years: float
    steps: tuple[int, ...]
    # How a tick is written, and what an axis's title must add to that.
    tick: str
    context: str = ""


_UNITS = (
    _Unit("Y", 1, (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000), "{year}"),
    _Unit("M", 1 / 12, (1, 2, 3, 4, 6, 12), "{month} {year}"),
    _Unit("D", 1 / 365, (1, 2, 7, 14, 28), "{day} {month}", "{year}"),
    _Unit("m", 0, (1, 5, 15, 30, 60, 180, 360, 720, 1440), "{clock}", "{day} {month} {year}"),
)


def in_years(dates: NDArray[Any]) -> Values:
    """Return numpy's dates as years, as a date's level has them."""
    return np.asarray(1970 + dates.astype("datetime64[s]").astype(float) / SECONDS_IN_YEAR)


def calendar_axis(title: str, calendar: str, values: Values) -> Axis:
    """Return an axis for a number that is derived from a date. `calendar` says which number."""
    label = partial(calendar_value, calendar=calendar)
    if calendar == "time of year":
        months = dict(zip(_FIRST_DAYS.tolist(), MONTHS, strict=True))
        return Axis(
            title, months.__getitem__, lambda *_: _every(_FIRST_DAYS, 1, 2, 3), span(values)
        )
    if calendar == "hour":
        return Axis(title, label, lambda *_: _every(np.arange(24.0), 1, 2, 3, 6), span(values))
    if calendar in ("level", "year"):
        return _date_axis(title, values)
    return Axis(title, ticks=partial(round_numbers, whole=True), ends=span(values))


def levels_axis(title: str, levels: Sequence[str]) -> Axis:
    """Return an axis with these levels at 0, 1, 2 and so on. Only some of 12 months get a tick."""
    places = np.arange(len(levels), dtype=float)
    steps = (1,) if len(levels) <= len(WEEKDAYS) else (1, 2, 3)
    ends = (-0.5, len(levels) - 0.5)
    return Axis(title, lambda place: levels[int(place)], lambda *_: _every(places, *steps), ends)


def in_calendar_order(items: list[Item], name: Callable[[Item], str]) -> list[Item]:
    """Sort items by their names if those are weekdays or months. Other items keep their order."""
    for names in (WEEKDAYS, MONTHS):
        order = [*names, "(other)", "(missing)"]
        if set(map(name, items)) <= set(order):
            return sorted(items, key=lambda item: order.index(name(item)))
    return items


def _every(values: Values, *steps: int) -> list[list[float]]:
    return [values[::step].tolist() for step in steps]


def _date_axis(title: str, years: Values) -> Axis:
    unit = next(unit for unit in _UNITS if np.ptp(years) >= FEWEST_UNITS * unit.years)
    if unit.context:
        ends = (_written(unit.context, end) for end in (years.min(), years.max()))
        title += f", {' to '.join(dict.fromkeys(ends))}"
    margin = 0.02 * np.ptp(years) or 1 / 365
    ends_of_axis = (years.min() - margin, years.max() + margin)
    return Axis(title, partial(_written, unit.tick), partial(_date_ticks, unit), ends_of_axis)


def _date_ticks(unit: _Unit, low: float, high: float, most: int) -> Iterator[list[float]]:
    """Yield ever sparser sets of ticks: at round years or hours, in quarters, or on Mondays."""
    first, last = (_date(end).astype(f"datetime64[{unit.code}]") for end in (low, high))
    dates = np.arange(first, last + 1)
    # numpy counts from 1970, whose first day was a Thursday.
    counts = dates.astype(np.int64) + {"Y": 1970, "D": 3}.get(unit.code, 0)
    for step in unit.steps:
        if len(dates) <= 2 * most * step:
            yield in_years(dates[counts % step == 0]).tolist()


def _date(years: float) -> np.datetime64:
    return np.datetime64(round((years - 1970) * SECONDS_IN_YEAR), "s")


def _written(form: str, years: float) -> str:
    """Write a date in a `_Unit`'s form. On an axis of hours, midnight is written as its day."""
    date = cast(datetime, _date(years).item())
    month = MONTHS[date.month - 1]
    clock = f"{date:%H:%M}" if date.hour or date.minute else f"{date.day} {month}"
    return form.format(year=date.year, month=month, day=date.day, clock=clock)
