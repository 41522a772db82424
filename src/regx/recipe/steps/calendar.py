"""A date as columns: when it is, and where it lies in the year, the month, the week and the day."""

from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator

from regx.engine.arrays import Vector
from regx.engine.terms.term import Cycle, Variable
from regx.phrases import DAYS_BEFORE_MONTH, DAYS_IN_YEAR, MONTHS, WEEKDAYS
from regx.recipe.steps.step import Step, TrainingTable
from regx.recipe.steps.written_time import DAY, WrittenTime, calendar_fields
from regx.table.table import Text, Want


def in_years(seconds: Vector) -> Vector:
    """Return seconds since 1970 as years, such as 2024.5. Every year has the same length."""
    return 1970 + seconds / (DAY * DAYS_IN_YEAR)


def _places(seconds: Vector) -> dict[str, Vector]:
    """Return each time's place in each of `CYCLES`: a level's index, or a number."""
    fields = calendar_fields(seconds)
    month = fields["month"] - 1
    return {
        "month": month,
        "time of year": np.take(DAYS_BEFORE_MONTH, month.astype(np.intp)) + fields["day"],
        "day of month": fields["day"],
        "weekday": fields["weekday"],
        "hour": fields["hour"],
    }


class _Round(NamedTuple):
    # The cycle's length in the unit of its places, and the days that it takes to tell its shape.
    length: int
    fewest_days: int
    levels: tuple[str, ...] | None = None


CYCLES = {
    "month": _Round(12, 390, MONTHS),
    "time of year": _Round(366, 400),
    "day of month": _Round(31, 120),
    "weekday": _Round(7, 13, WEEKDAYS),
    "hour": _Round(24, 2),
}


def _is_cycle(name: str) -> str:
    if name not in CYCLES:
        raise ValueError(f"a cycle is one of {', '.join(CYCLES)}")
    return name


class Calendar(WrittenTime, Step):
    """Derives from a written time one number that says when it is, and its place in `cycles`."""

    kind = "calendar"
    # Whether validation goes forward in it, so that later rows are forecast.
    governs: bool
    cycles: tuple[Annotated[str, AfterValidator(_is_cycle)], ...]
    # The governing time, if that is another. The number is then the days from that one, which
    # later rows keep within training's range, and not the year.
    counted_from: WrittenTime | None = None

    @classmethod
    def learn(cls, training: TrainingTable) -> Iterator[Self]:
        for time in training.times:
            days = clock = np.zeros(0)
            for part in training.read(list(time.columns)):
                seconds = time.seconds(part)
                seconds = seconds[~np.isnan(seconds)]
                days = np.union1d(days, seconds // DAY)
                clock = np.union1d(clock, seconds % DAY // 60)
            governs = time == training.governing
            yield cls(
                **dict(time),
                governs=governs,
                cycles=_cycles_of(days, len(clock), governs=governs) if len(days) else (),
                counted_from=None if governs else training.governing,
            )

    @property
    def sources(self) -> dict[str, Want]:
        return self.columns | (self.counted_from.columns if self.counted_from else {})

    @property
    def variables(self) -> list[Variable]:
        number = "level" if self.governs else "year"
        if self.counted_from:
            number = f"days from {self.counted_from.column}"
        variables = [Variable(f"{self.column} ({number})", is_time=self.governs)]
        for name in self.cycles:
            length, fewest_days, levels = CYCLES[name]
            cycle = Cycle(length, fewest_days / DAYS_IN_YEAR if self.governs else 0.0)
            variables.append(Variable(f"{self.column} ({name})", levels, cycle=cycle))
        return variables

    def apply(self, values: Mapping[str, Vector | Text]) -> list[Vector | Text]:
        seconds = self.seconds(values)
        is_gap = np.isnan(seconds)
        number = in_years(seconds)
        if self.counted_from:
            number = (seconds - self.counted_from.seconds(values)) / DAY
        columns: list[Vector | Text] = [number]
        places = _places(np.nan_to_num(seconds))
        for name in self.cycles:
            if levels := CYCLES[name].levels:
                codes = np.where(is_gap, -1, places[name]).astype(np.int32)
                columns.append(Text(codes, list(levels)))
            else:
                columns.append(np.where(is_gap, np.nan, places[name]))
        return columns


def _cycles_of(days: Vector, times_of_day: int, *, governs: bool) -> tuple[str, ...]:
    """Name the cycles that dates on these rising days vary in, and span enough of."""
    fields = calendar_fields(days * DAY)
    is_monthly = len(np.unique(12 * fields["year"] + fields["month"])) == len(days)
    weekdays = len(np.unique(fields["weekday"]))
    varies = {
        "month": is_monthly and len(np.unique(fields["month"])) > 1,
        "time of year": not is_monthly,
        "day of month": not is_monthly and weekdays >= 5 and governs,
        "weekday": not is_monthly and weekdays > 1,
        "hour": times_of_day > 1,
    }
    span = days[-1] - days[0]
    return tuple(name for name in CYCLES if varies[name] and span >= CYCLES[name].fewest_days)
