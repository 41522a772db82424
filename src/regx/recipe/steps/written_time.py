"""How a table writes a time, and the way from its cells to seconds since 1970 and back."""

import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, cast

import numpy as np
from pydantic import Field

from regx.engine.arrays import Array, Vector
from regx.recipe.entry import Entry
from regx.table.columns.dates import MONTH_NUMBERS, days_of_date, days_of_week
from regx.table.table import Text, Want

DAY = 86_400
# Spreadsheets count days from 30 December 1899.
SERIAL_DAY_OF_1970 = 25_569
# A whole number, such as `7`, `07`, `Q3` or `week 12`.
_NUMBERED = re.compile(r"[a-z]*\s*(\d{1,2})(\.0*)?")

Form = Literal[
    "date", "year", "decimal year", "YYYYMM", "YYYYMMDD", "serial days", "seconds", "milliseconds"
]
# What a further column may add to a year, or an hour to a day.
TimePart = Literal["quarter", "month", "week", "day", "hour"]


def calendar_fields(seconds: Vector) -> dict[str, Vector]:
    """Return each time's year, quarter, month, day, weekday (0 is Monday) and hour."""
    days = seconds // DAY
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    years, month = np.divmod(months.astype(np.float64), 12)
    return {
        "year": years + 1970,
        "quarter": month // 3 + 1,
        "month": month + 1,
        "day": days - months.astype("datetime64[D]").astype(np.float64) + 1,
        # 1970 began on a Thursday.
        "weekday": (days + 3) % 7,
        "hour": seconds % DAY / 3600,
    }


def part_number(cell: str) -> float:
    """Return the number that a cell such as `March`, `03` or `Q3` stands for, or else NaN."""
    text = cell.strip().casefold()
    if numbered := _NUMBERED.fullmatch(text):
        return float(numbered[1])
    return MONTH_NUMBERS.get(text.removesuffix("."), np.nan)


def _seconds_of(year: Vector, month: Vector | int = 1, day: Vector | int = 1) -> Vector:
    """Return the start of each day in seconds, or NaN where the calendar has no such day."""
    fields = np.array(np.broadcast_arrays(year, month, day), dtype=np.float64)
    is_valid = np.all((fields == np.rint(fields)) & (np.abs(fields) < 10_000), axis=0)
    days = days_of_date(*np.where(is_valid, fields, 0).astype(np.int64))
    return np.where(is_valid, DAY * days, np.nan)


def _from_decimal_years(years: Vector) -> Vector:
    months = np.rint(12 * years)
    return _seconds_of(months // 12, months % 12 + 1)


def _weighted_fields(*weights: float, less: float = 0) -> Callable[[Vector], Vector]:
    """Return the function that writes a time as a weighted sum of its year, month and day."""

    def write(seconds: Vector) -> Vector:
        fields = calendar_fields(seconds)
        return np.asarray(np.dot(weights, [fields["year"], fields["month"], fields["day"]]) - less)

    return write


class _Notation(NamedTuple):
    to_seconds: Callable[[Vector], Vector]
    from_seconds: Callable[[Vector], Array]


_NOTATIONS: dict[Form, _Notation] = {
    "date": _Notation(np.asarray, lambda seconds: np.rint(1000 * seconds).astype("M8[ms]")),
    "year": _Notation(_seconds_of, _weighted_fields(1, 0, 0)),
    "decimal year": _Notation(_from_decimal_years, _weighted_fields(1, 1 / 12, 0, less=1 / 12)),
    "YYYYMM": _Notation(lambda x: _seconds_of(x // 100, x % 100), _weighted_fields(100, 1, 0)),
    "YYYYMMDD": _Notation(
        lambda x: _seconds_of(x // 10_000, x // 100 % 100, x % 100),
        _weighted_fields(10_000, 100, 1),
    ),
    "serial days": _Notation(
        lambda x: np.rint((x - SERIAL_DAY_OF_1970) * DAY),
        lambda seconds: seconds / DAY + SERIAL_DAY_OF_1970,
    ),
    "seconds": _Notation(np.asarray, np.asarray),
    "milliseconds": _Notation(lambda x: x / 1000, lambda seconds: seconds * 1000),
}


class WrittenTime(Entry):
    """A column of dates, or of numbers that stand for them, with any columns that subdivide it."""

    column: str
    form: Form = "date"
    # The column of each further part, such as the month of a year.
    parts: dict[TimePart, str] = Field(default={})
    # For the parts that are written as text: the cells that the table has.
    spellings: dict[TimePart, tuple[str, ...]] = Field(default={})

    @property
    def columns(self) -> dict[str, Want]:
        """The columns that hold the time, and how their cells are to be taken."""
        columns: dict[str, Want] = {self.column: "date" if self.form == "date" else "number"}
        for part, name in self.parts.items():
            columns[name] = "text" if part in self.spellings else "number"
        return columns

    def seconds(self, values: Mapping[str, Vector | Text]) -> Vector:
        """Return each row's time on its local clock. A gap, or an impossible date, gives NaN."""
        first = cast(Vector, values[self.column])
        parts = {part: _as_numbers(values[name]) for part, name in self.parts.items()}
        if "week" in parts:
            week = np.where((parts["week"] >= 0) & (parts["week"] <= 53), parts["week"], np.nan)
            years = np.nan_to_num(first).astype(np.int64)
            seconds = np.where(np.isnan(first), np.nan, DAY * days_of_week(years, week))
        elif "quarter" in parts:
            seconds = _seconds_of(first, 3 * parts["quarter"] - 2)
        elif "month" in parts:
            seconds = _seconds_of(first, parts["month"], parts.get("day", 1))
        else:
            seconds = _NOTATIONS[self.form].to_seconds(first)
        return seconds + 3600 * parts.get("hour", 0)

    def cells(self, seconds: Vector) -> dict[str, Array]:
        """Return the cells that stand for these times, by column: dates, numbers or text."""
        fields = calendar_fields(seconds)
        if "hour" in self.parts:
            seconds = seconds // DAY * DAY
        if "week" in self.parts:
            # A week belongs to the year that has its Thursday.
            seconds = seconds + DAY * (3 - fields["weekday"])
            new_year = _seconds_of(calendar_fields(seconds)["year"])
            fields["week"] = (seconds - new_year) // (7 * DAY) + 1
        cells = {self.column: _NOTATIONS[self.form].from_seconds(seconds)}
        for part, name in self.parts.items():
            cells[name] = fields[part]
            if part in self.spellings:
                spelt = {part_number(cell): cell for cell in self.spellings[part]}
                numbers, codes = np.unique(fields[part], return_inverse=True)
                texts = [spelt.get(number, f"{number:g}") for number in numbers.tolist()]
                cells[name] = np.array(texts)[codes]
        return cells


def _as_numbers(cells: Vector | Text) -> Vector:
    if isinstance(cells, Text):
        return np.array([*map(part_number, cells.levels), np.nan])[cells.codes]
    return cells
