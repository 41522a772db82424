"""Recognising times that are written as numbers, or spread over several columns."""

from collections.abc import Collection
from typing import cast

import numpy as np

from regx.data.evidence.order import FIRST_YEAR, LAST_YEAR
from regx.data.evidence.values import without_gaps
from regx.engine.arrays import Vector
from regx.recipe.steps.written_time import DAY, Form, TimePart, WrittenTime, part_number
from regx.table import name_hints
from regx.table.columns.cells import MISSING_MARKERS
from regx.table.columns.decoding import decode
from regx.table.scanner import Scanner
from regx.table.table import Column

# The numbers that stand for dates in a column that is named like one.
_DATE_SPANS: dict[Form, tuple[float, float]] = {
    "serial days": (29_000, 60_000),
    "YYYYMMDD": (19_000_101, 21_000_101),
    "seconds": (4e8, 4e9),
    "milliseconds": (4e11, 4e12),
}
# The numbers that show a time by themselves, in a column that governs.
_YEAR_SPANS: dict[Form, tuple[float, float]] = {
    "year": (FIRST_YEAR, LAST_YEAR + 1),
    "YYYYMM": (100 * FIRST_YEAR, 100 * (LAST_YEAR + 1)),
    "YYYYMMDD": (10_000 * FIRST_YEAR, 10_000 * (LAST_YEAR + 1)),
}
# The ways to subdivide a year, the finest first.
_SUBDIVISIONS: tuple[tuple[TimePart, ...], ...] = (
    ("month", "day", "hour"),
    ("month", "day"),
    ("week",),
    ("month",),
    ("quarter",),
)
# The range of a part's highest value. A `day` up to 7 is a weekday, and a `week` up to 6 a month's.
_HIGHEST: dict[TimePart, tuple[int, int]] = {
    "quarter": (2, 4),
    "month": (2, 12),
    "week": (7, 53),
    "day": (8, 31),
    "hour": (1, 24),
}


def as_date(scanner: Scanner, column: Column) -> WrittenTime | None:
    """Describe a column of dates, or of numbers that are named like dates and could be some."""
    if column.kind == "date":
        return WrittenTime(column=column.name)
    if column.kind != "number" or not name_hints.date(column.name):
        return None
    form = _form_within(_DATE_SPANS, _first_values(scanner, column))
    return WrittenTime(column=column.name, form=form) if form else None


def as_governing_time(
    scanner: Scanner, column: Column, free: Collection[Column]
) -> WrittenTime | None:
    """Describe the time that a column tells, with those of the `free` columns that subdivide it.

    It is None for a plain number, such as a counter or a year that nothing subdivides.
    """
    if column.kind not in ("date", "number"):
        return None
    values = _first_values(scanner, column)
    time = as_date(scanner, column) or _as_numbered_time(column.name, values)
    if time is None:
        return None
    if time.form == "year":
        is_named = name_hints.calendar_part(column.name)
        return _subdivided(scanner, time, free, _SUBDIVISIONS) if is_named else None
    seconds = time.seconds({column.name: values})
    if np.isnan(seconds).any():
        return None
    if np.any(seconds % DAY):
        return time
    return _subdivided(scanner, time, free, [("hour",)]) or time


def _as_numbered_time(name: str, values: Vector) -> WrittenTime | None:
    """Describe numbers such as 2024, 2024.25 or 202403, or an epoch's in a column named `time`."""
    form = _form_within(_YEAR_SPANS, values)
    if form == "year" and np.any(values % 1):
        are_months = np.allclose(12 * values, np.rint(12 * values), rtol=0, atol=0.05)
        form = "decimal year" if are_months else None
    elif form is None and name_hints.time(name) and np.all(values > _DATE_SPANS["serial days"][1]):
        form = _form_within(_DATE_SPANS, values)
    return WrittenTime(column=name, form=form) if form else None


def _first_values(scanner: Scanner, column: Column) -> Vector:
    """Return the values in the first part of the table that has any."""
    for part in scanner.table.parts():
        values = without_gaps(cast(Vector, decode(part, [column]).values[column.name]))
        if len(values):
            return values
    return np.zeros(0)


def _form_within(spans: dict[Form, tuple[float, float]], values: Vector) -> Form | None:
    """Return the form whose span holds all the values."""
    for form, (low, high) in spans.items():
        if len(values) and low <= values.min() and values.max() < high:
            return form
    return None


def _subdivided(
    scanner: Scanner,
    time: WrittenTime,
    free: Collection[Column],
    ways: Collection[tuple[TimePart, ...]],
) -> WrittenTime | None:
    """Return the time with the first of these sets of parts that the table has columns for."""
    columns = {
        part: column
        for part in {part for parts in ways for part in parts}
        for column in reversed(list(free))
        if name_hints.part_of(column.name, part, time.column) and _holds(scanner, column, part)
    }
    for parts in ways:
        if set(parts) <= columns.keys():
            names = {part: columns[part].name for part in parts}
            spellings = {part: tuple(levels) for part in parts if (levels := columns[part].levels)}
            return time.model_copy(update={"parts": names, "spellings": spellings})
    return None


def _holds(scanner: Scanner, column: Column, part: TimePart) -> bool:
    """Whether all of a column's cells, in the whole table, could be this part of a time."""
    if column.whole and column.kind == "number":
        column = scanner.columns({column.name: "code"})[column.name]
    numbers = [part_number(cell) for cell in column.levels or () if cell not in MISSING_MARKERS]
    low, high = _HIGHEST[part]
    lowest = 0 if part in ("week", "hour") else 1
    return len(numbers) > 1 and bool(np.min(numbers) >= lowest and low <= np.max(numbers) <= high)
