"""A date as columns: when it is, and where it lies in the year, the month, the week and the day."""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, NamedTuple, Self, cast

import numpy as np
from pydantic import AfterValidator

from regx.engine.arrays import Array, Index, Vector
from regx.engine.terms.term import Cycle, Variable
from regx.recipe.steps.step import Step, TrainingTable
from regx.table.table import Text, Want

DAY = 86_400
DAYS_IN_YEAR = 365.2425
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_DAYS_BEFORE_MONTH = np.cumsum([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])


def in_years(seconds: Vector) -> Vector:
    """Return seconds since 1970 as years, such as 2024.5. Every year has the same length."""
    return 1970 + seconds / (DAY * DAYS_IN_YEAR)


def _months(seconds: Vector) -> Array:
    return (seconds // DAY).astype("datetime64[D]").astype("datetime64[M]")


def _month(seconds: Vector) -> Index:
    return np.asarray(_months(seconds).astype(np.int64) % 12)


def _day_of_month(seconds: Vector) -> Vector:
    first_days = _months(seconds).astype("datetime64[D]").astype(np.int64)
    return np.asarray(seconds // DAY - first_days + 1)


def _day_of_year(seconds: Vector) -> Vector:
    """Return days from 1 to 366. They count as in a leap year, so a date keeps its number."""
    return np.asarray(_DAYS_BEFORE_MONTH[_month(seconds)] + _day_of_month(seconds))


def _weekday(seconds: Vector) -> Vector:
    # 1970 began on a Thursday.
    return (seconds // DAY + 3) % 7


def _hour(seconds: Vector) -> Vector:
    return seconds % DAY / 3600


class _Place(NamedTuple):
    """How to read a date's place in one cycle."""

    of: Callable[[Vector], Array]
    # The cycle's length in the unit of its places, and the days that it takes to tell its shape.
    length: int
    fewest_days: int
    levels: tuple[str, ...] | None = None


CYCLES = {
    "month": _Place(_month, 12, 390, MONTHS),
    "time of year": _Place(_day_of_year, 366, 400),
    "day of month": _Place(_day_of_month, 31, 120),
    "weekday": _Place(_weekday, 7, 13, WEEKDAYS),
    "hour": _Place(_hour, 24, 2),
}


def _is_cycle(name: str) -> str:
    if name not in CYCLES:
        raise ValueError(f"a cycle is one of {', '.join(CYCLES)}")
    return name


class Calendar(Step):
    """Derives from a date its time in years, and its place in each of `cycles`."""

    kind = "calendar"
    column: str
    # Whether validation goes forward in it, so that later rows are forecast.
    governs: bool
    cycles: tuple[Annotated[str, AfterValidator(_is_cycle)], ...]

    @classmethod
    def learn(cls, training: TrainingTable) -> Iterator[Self]:
        for name in (name for name, column in training.columns.items() if column.kind == "date"):
            days = clock = np.zeros(0)
            for part in training.read([name]):
                seconds = cast(Vector, part[name])
                seconds = seconds[~np.isnan(seconds)]
                days = np.union1d(days, seconds // DAY)
                clock = np.union1d(clock, seconds % DAY // 60)
            governs = name == training.time
            cycles = _cycles_of(days, len(clock), governs=governs) if len(days) else ()
            yield cls(column=name, governs=governs, cycles=cycles)

    @property
    def sources(self) -> dict[str, Want]:
        return {self.column: "date"}

    @property
    def variables(self) -> list[Variable]:
        name = f"{self.column} ({'level' if self.governs else 'year'})"
        variables = [Variable(name, is_time=self.governs)]
        for name in self.cycles:
            place = CYCLES[name]
            cycle = Cycle(place.length, place.fewest_days / DAYS_IN_YEAR if self.governs else 0.0)
            variables.append(Variable(f"{self.column} ({name})", place.levels, cycle=cycle))
        return variables

    def apply(self, values: Mapping[str, Vector | Text]) -> list[Vector | Text]:
        seconds = cast(Vector, values[self.column])
        is_gap = np.isnan(seconds)
        columns: list[Vector | Text] = [in_years(seconds)]
        for name in self.cycles:
            place = CYCLES[name]
            places = place.of(np.nan_to_num(seconds))
            if place.levels is None:
                columns.append(np.where(is_gap, np.nan, places))
            else:
                codes = np.where(is_gap, -1, places).astype(np.int32)
                columns.append(Text(codes, list(place.levels)))
        return columns


def _cycles_of(days: Vector, times_of_day: int, *, governs: bool) -> tuple[str, ...]:
    """Name the cycles that dates on these rising days vary in, and span enough of."""
    seconds = days * DAY
    is_monthly = len(np.unique(_months(seconds))) == len(days)
    weekdays = len(np.unique(_weekday(seconds)))
    varies = {
        "month": is_monthly and len(np.unique(_month(seconds))) > 1,
        "time of year": not is_monthly,
        "day of month": not is_monthly and weekdays >= 5 and governs,
        "weekday": not is_monthly and weekdays > 1,
        "hour": times_of_day > 1,
    }
    span = days[-1] - days[0]
    return tuple(name for name in CYCLES if varies[name] and span >= CYCLES[name].fewest_days)
