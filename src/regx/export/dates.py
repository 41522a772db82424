"""The columns that a `Calendar` derives, as arithmetic that any language can do.

The calendar's years start on 1 March here, so that a leap day comes last (Hinnant's method).
"""

from collections.abc import Iterator
from string import digits

from regx.export.cells import Cells
from regx.export.expressions import (
    Cell,
    Expression,
    Named,
    Node,
    call,
    choice,
    filled,
    floor,
    match,
    remainder,
    unless_gaps,
)
from regx.phrases import DAYS_IN_YEAR
from regx.recipe.steps.calendar import CYCLES, Calendar
from regx.recipe.steps.written_time import DAY, SERIAL_DAY_OF_1970, TimePart, WrittenTime
from regx.table.columns.dates import MONTH_NUMBERS

# From 1 March of the year 0.
_DAYS_TO_1970 = 719_468
_DAYS_IN_400_YEARS = 146_097
_HIGHEST = {"quarter": 4, "month": 12, "week": 53, "day": 31, "hour": 24}


def calendar_columns(step: Calendar, cells: Cells) -> Iterator[Expression]:
    """Yield each of the step's `variables`."""
    name = step.column
    seconds = _seconds(step, cells)
    if step.counted_from:
        start = _seconds(step.counted_from, cells)
        yield unless_gaps([seconds, start], (seconds - start) / DAY)
    else:
        yield unless_gaps([seconds], 1970 + seconds / (DAY * DAYS_IN_YEAR))

    days = Named(f"{name} days", floor(filled(seconds, 0) / DAY))
    in_era = Named(f"{name} day of era", remainder(days + _DAYS_TO_1970, _DAYS_IN_400_YEARS))
    leap_days = floor(in_era / 1460) - floor(in_era / 36_524) + floor(in_era / 146_096)
    year = Named(f"{name} year of era", floor((in_era - leap_days) / 365))
    since_march = Named(f"{name} days since March", in_era - _days_before_year(year))
    month = Named(f"{name} months since March", floor((5 * since_march + 2) / 153))
    places = {
        "month": remainder(month + 2, 12),
        "time of year": remainder(since_march + 60, 366) + 1,
        "day of month": since_march - _days_before_month(month) + 1,
        "weekday": _weekday(days),
        "hour": (seconds - DAY * days) / 3600,
    }
    for cycle in step.cycles:
        if levels := CYCLES[cycle].levels:
            place = Named(f"{name} {cycle} number", places[cycle])
            yield unless_gaps([seconds], match(place, cycle, dict(enumerate(levels)), ""), gap="")
        else:
            yield unless_gaps([seconds], places[cycle])


def _seconds(time: WrittenTime, cells: Cells) -> Node:
    """Return a row's time in seconds since 1970, as `WrittenTime.seconds` does."""
    name = time.column
    parts = {part: _part_number(time, part, cells) for part in time.parts}
    if time.form == "date":
        seconds = call("seconds", Cell(name), cells.date_format)
        seconds = cells.parsed(name, seconds, "a date such as 2024-01-31")
    else:
        written = cells.number(name)
        known = {part: filled(number, 0) for part, number in parts.items()}
        seconds = _from_numbers(time, filled(written, 0), known)
        seconds = unless_gaps([written, *parts.values()], seconds)
    seconds = Named(f"{name} seconds", seconds)
    if hour := parts.get("hour"):
        return Named(f"{name} seconds", unless_gaps([seconds, hour], seconds + 3600 * hour))
    return seconds


def _from_numbers(time: WrittenTime, x: Node, parts: dict[TimePart, Node]) -> Node:
    name = time.column
    if week := parts.get("week"):
        # Week 1 is the one with 4 January in it.
        fourth = Named(f"{name} 4 January", _first_of_month(name, x, 1) + 3)
        monday = fourth - _weekday(fourth) + 7 * (week - 1)
        return choice(((week < 0) | (week > _HIGHEST["week"]), None), otherwise=DAY * monday)
    if quarter := parts.get("quarter"):
        return _start_of_day(name, x, 3 * quarter - 2, 1)
    if month := parts.get("month"):
        return _start_of_day(name, x, month, parts.get("day", 1))
    months = floor(12 * x + 0.5)
    by_form = {
        "year": _start_of_day(name, x, 1, 1),
        "decimal year": _start_of_day(name, floor(months / 12), remainder(months, 12) + 1, 1),
        "YYYYMM": _start_of_day(name, floor(x / 100), remainder(x, 100), 1),
        "YYYYMMDD": _start_of_day(
            name, floor(x / 10_000), remainder(floor(x / 100), 100), remainder(x, 100)
        ),
        "serial days": floor((x - SERIAL_DAY_OF_1970) * DAY + 0.5),
        "seconds": x,
        "milliseconds": x / 1000,
    }
    return by_form[time.form]


def _part_number(time: WrittenTime, part: TimePart, cells: Cells) -> Node:
    """Return the number that a cell such as `March`, `03` or `Q3` stands for."""
    name = time.parts[part]
    if part not in time.spellings:
        return cells.number(name)
    prefixes = {cell.lower().rstrip(digits) for cell in time.spellings[part] if cell[-1] in digits}
    numbers = dict(MONTH_NUMBERS) if part == "month" else {}
    for prefix in sorted(prefixes - {""}):
        for k in range(_HIGHEST[part] + 1):
            numbers |= {f"{prefix}{k}": k, f"{prefix}{k:02}": k}
    word = Named(f"{name} word", call("lower", call("tidy", cells.text(name))))
    number = call("number", Cell(name))
    return Named(f"{name} number", match(word, name, numbers, number) if numbers else number)


def _start_of_day(name: str, year: Node, month: Node | int, day: Node | int) -> Node:
    """Return the seconds at which a day starts, or a gap if the calendar has no such day."""
    fields = {"year": year, "month": month, "day": day}
    year, month, day = (Named(f"{name} {field}", value) for field, value in fields.items())
    first = _first_of_month(name, year, month)
    length = _first_of_month(name, year, month + 1) - first
    faults = [month < 1, month > 12, day < 1, day > length, call("abs", year) >= 10_000]
    faults += [field > floor(field) for field in (year, month, day)]
    return choice(*((fault, None) for fault in faults), otherwise=DAY * (first + day - 1))


def _first_of_month(name: str, year: Node, month: Node | int) -> Node:
    """Return the days from the start of 1970 to the start of a month."""
    months = Named(f"{name} months", 12 * year + month - 3)
    years = Named(f"{name} years", floor(months / 12))
    days = _days_before_year(years) + _days_before_month(months - 12 * years) - _DAYS_TO_1970
    return Named(f"{name} first of month", days)


def _days_before_year(year: Node) -> Node:
    return 365 * year + floor(year / 4) - floor(year / 100) + floor(year / 400)


def _days_before_month(months_since_march: Node) -> Node:
    return floor((153 * months_since_march + 2) / 5)


def _weekday(days: Node) -> Node:
    """Return 0 for a Monday. 1970 began on a Thursday."""
    return remainder(days + 3, 7)
