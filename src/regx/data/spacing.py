"""The usual step between a table's times, and the times that would come next."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from regx.engine.arrays import Array, Index, Vector
from regx.phrases import DAYS_IN_YEAR
from regx.recipe.entry import Entry
from regx.recipe.steps.written_time import DAY

HOUR = 3600
WEEK = 7 * DAY
YEAR = DAYS_IN_YEAR * DAY
MONTH = YEAR / 12
_UNITS = {"second": 1, "minute": 60, "hour": HOUR, "day": DAY, "week": WEEK}
WORKDAYS = (0, 1, 2, 3, 4)
# Distances are counted in a unit that makes them no more than this.
LONGEST_COUNT = 400
# Times are regular if this share of their gaps are whole numbers of steps.
REGULAR_SHARE = 0.9
# A weekday or an hour occurs if it has this share of the times of the commonest.
LEAST_SHARE = 0.2


class Spacing(Entry):
    """The step from one time to the next. A date is in seconds since 1970, as it was written."""

    is_date: bool
    # In the time's own unit. Of calendar months it is the mean length.
    length: float = Field(gt=0)
    # The calendar months in a step, or 0 if its length is fixed.
    months: int = Field(default=0, ge=0)
    # The one or two days of the month that steps land on, if any. 31 is a month's last day.
    days_of_month: tuple[Annotated[int, Field(ge=1, le=31)], ...] = ()
    # Whether nearly all the times are whole steps apart. If not, the step is the median gap.
    is_regular: bool = True
    # The weekdays, from Monday as 0, and the hours that occur. Each is empty if all do.
    weekdays: tuple[Annotated[int, Field(ge=0, le=6)], ...] = ()
    hours: tuple[Annotated[int, Field(ge=0, le=23)], ...] = ()

    @classmethod
    def of(cls, times: Vector, *, is_date: bool) -> Self:
        """Return the spacing of some rising, distinct times."""
        gaps = np.diff(times) if len(times) > 1 else np.ones(1)
        if is_date and (days := _days_of_month(times)):
            months = int(_lower_median(np.diff(_months(times)))) if len(days) == 1 else 0
            return cls(
                is_date=True,
                length=months * MONTH or MONTH / 2,
                months=months,
                days_of_month=days,
                weekdays=WORKDAYS if _avoid_weekends(times) else (),
            )
        length = _lower_median(gaps)
        # Mondays and Thursdays are days too, and so are days with many gaps.
        finer = [DAY, HOUR] if is_date and length < WEEK else []
        candidates = [length, *(step for step in finer if length / 7 < step < length), gaps.min()]
        regular = [step for step in candidates if step > length / 7 and _divides(step, gaps)]
        length = float(f"{regular[0] if regular else length:.9g}")
        keeps_hours = is_date and bool(regular) and DAY % length == 0
        return cls(
            is_date=is_date,
            length=length,
            is_regular=bool(regular),
            weekdays=_occurring(_weekday(times), 7) if keeps_hours and _spans(times, WEEK) else (),
            hours=_occurring(_hour(times), 24)
            if keeps_hours and length < DAY and _spans(times, DAY)
            else (),
        )

    def steps(self, start: float, times: Vector) -> Vector:
        """Return how many steps after `start` the times lie, counting days and hours that lack."""
        if self.months:
            return np.asarray((_months(times) - _months(np.array(start))) / self.months)
        return (times - start) / self.length

    def season(self, history: float) -> tuple[int, str] | None:
        """Return the season's steps and name, if the times have one that `history` steps hold."""
        if not (self.is_date and self.is_regular):
            return None
        seasons = {"year": YEAR} if self.length >= WEEK else {"week": WEEK, "day": DAY}
        for name, length in seasons.items():
            steps = round(length / self.length)
            if 1 < steps <= history and math.isclose(steps * self.length, length, rel_tol=0.01):
                return steps, name
        return None

    def unit_for(self, steps: float) -> tuple[str, float]:
        """Return the unit in which to state distances of up to so many steps, and its steps."""
        if self.months:
            noun, months = {3: ("quarter", 3), 12: ("year", 12)}.get(self.months, ("month", 1))
            return noun, months / self.months
        if not self.is_date:
            return "step", 1.0
        shortest = max(self.length, steps * self.length / LONGEST_COUNT)
        noun = next((noun for noun, length in _UNITS.items() if length >= shortest), "week")
        return noun, _UNITS[noun] / self.length

    def written(self, times: Vector) -> Array:
        """Return dates as ISO text, with the time of day if any has one, and numbers unchanged."""
        if not self.is_date:
            return times
        moments = (1000 * times).round().astype("datetime64[ms]")
        units: tuple[Literal["D", "m", "s", "ms"], ...] = ("D", "m", "s", "ms")
        unit = next(unit for unit in units if np.all(moments.astype(f"M8[{unit}]") == moments))
        texts = np.datetime_as_string(moments, unit=unit)
        return np.char.replace(texts, "T", " ").astype(object)

    def after(self, last: float, count: int) -> Vector:
        """Return the next `count` times after `last`."""
        if self.days_of_month:
            return self._after_by_months(last, count)
        if not self.weekdays and not self.hours:
            return last + self.length * np.arange(1, count + 1)
        week = last + self.length * np.arange(1, math.ceil(WEEK / self.length) + 1)
        week = week[np.isin(_weekday(week), self.weekdays or range(7))]
        week = week[np.isin(_hour(week), self.hours or range(24))]
        weeks, places = np.divmod(np.arange(count), len(week))
        return np.asarray(week[places] + WEEK * weeks)

    def _after_by_months(self, last: float, count: int) -> Vector:
        months = _months(np.array(last)) + (self.months or 1) * np.arange(count + 1)[:, None]
        days = np.minimum(_first_day(months) + self.days_of_month, _first_day(months + 1)) - 1
        if self.weekdays:
            dates = np.busday_offset(days.astype("datetime64[D]"), 0, roll="modifiedpreceding")
            days = dates.astype(np.int64)
        times = days.ravel() * DAY + last % DAY
        return np.asarray(times[np.abs(times - last).argmin() + 1 :][:count])


def _months(seconds: Vector) -> Index:
    """Return the months since January 1970."""
    return (seconds // DAY).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_day(months: Index) -> Index:
    """Return the day on which each month begins, counted from 1970."""
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _weekday(seconds: Vector) -> Index:
    # 1970 began on a Thursday.
    return (seconds // DAY + 3).astype(np.int64) % 7


def _hour(seconds: Vector) -> Index:
    return (seconds % DAY // HOUR).astype(np.int64)


def _are_monthly(seconds: Vector) -> bool:
    """Whether each time has a month to itself, and they do not go by weeks."""
    gaps = np.diff(seconds)
    if not len(gaps) or _lower_median(gaps) < 4 * WEEK or np.all(gaps == gaps[0] // WEEK * WEEK):
        return False
    return bool(np.diff(_months(seconds)).all())


def _days_of_month(seconds: Vector) -> tuple[int, ...]:
    """Return the usual day of the month, or the two of a half-monthly series; or else none."""
    if _are_monthly(seconds):
        return (_usual_day(seconds),)
    halves = seconds[::2], seconds[1::2]
    is_half_monthly = all(map(_are_monthly, halves)) and np.diff(seconds).max() < 3 * WEEK
    if not is_half_monthly:
        return ()
    days = [_usual_day(half) for half in halves]
    # Irregular dates may have two in each month too, but not on the same days.
    strays = [np.abs(_day(half) - day).max() for half, day in zip(halves, days, strict=True)]
    return tuple(sorted(days)) if max(strays) <= 5 else ()


def _day(seconds: Vector) -> Vector:
    return np.asarray(seconds // DAY - _first_day(_months(seconds)) + 1)


def _usual_day(seconds: Vector) -> int:
    """Return the usual day of the month: 31 if the dates end their months, but for a weekend."""
    days_to_next = np.where(_weekday(seconds) == WORKDAYS[-1], 3, 1)
    ends_month = _months(seconds + DAY * days_to_next) > _months(seconds)
    return 31 if ends_month.mean() > REGULAR_SHARE else int(_lower_median(_day(seconds)))


def _avoid_weekends(seconds: Vector) -> bool:
    """Whether none of the dates is at a weekend, though they are too many for that to be luck."""
    return len(seconds) >= 12 and bool(np.isin(_weekday(seconds), WORKDAYS).all())


def _lower_median(values: Array) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def _divides(step: float, gaps: Vector) -> bool:
    """Whether nearly all the gaps are whole numbers of steps."""
    steps = gaps / step
    is_whole = np.abs(steps - np.maximum(steps.round(), 1)) < 0.02
    return bool(is_whole.mean() >= REGULAR_SHARE)


def _spans(times: Vector, cycle: float) -> bool:
    """Whether the times go twice round a cycle, so that a place which they skip is telling."""
    return bool(np.ptp(times) >= 1.5 * cycle)


def _occurring(places: Index, length: int) -> tuple[int, ...]:
    """Return the places in a cycle that are not rare, or none if that is all of them."""
    counts = np.bincount(places, minlength=length)
    occurs = counts >= LEAST_SHARE * counts.max()
    return () if occurs.all() else tuple(np.flatnonzero(occurs).tolist())
