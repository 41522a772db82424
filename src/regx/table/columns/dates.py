"""Read dates, in every order of day, month and year that their digits allow."""

import re
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.engine.arrays import Index, Vector
from regx.errors import RegxError
from regx.table.columns.cells import DistinctTexts, text_bytes, to_floats

ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTH_NUMBERS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTHS, 1) for spelling in (name, name[:3])
}
_NAME = rf"(?P<name>{'|'.join(MONTH_NUMBERS)})\.?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,9}))?)?"
    r"(?: ?(?P<half>[AP])M)?"
    r"(?: ?(?:Z|UTC|GMT|(?P<zone>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?))?)?"
)
# Fields y, m and d are the year, month and day. Fields a, b and c may be those in any order.
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"(?P<y>[1-9]\d{{3}})(?P<gap>[-/.])(?P<m>\d\d?)(?P=gap)(?P<d>\d\d?){_TIME}",
        rf"(?P<a>\d\d?)(?P<gap>[-/.])(?P<b>\d\d?)(?P=gap)(?P<c>[1-9]\d{{3}}){_TIME}",
        rf"(?P<a>\d\d?)/(?P<b>\d\d?)/(?P<c>\d\d){_TIME}",
        rf"(?P<a>\d\d)(?P<gap>[-.])(?P<b>\d\d)(?P=gap)(?P<c>\d\d){_TIME}",
        rf"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[- /]?{_NAME},?[- /]?(?P<y>\d{{4}}|\d\d){_TIME}",
        rf"{_NAME} (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{{4}}){_TIME}",
        rf"{_NAME}[- ](?P<y>\d{{4}})",
        rf"{_NAME}-(?P<y>\d\d)",
        rf"(?P<y>[1-9]\d{{3}})[- ]{_NAME}",
        r"(?P<y>[1-9]\d{3})[- ]?(?:Q(?P<quarter>\d)|W(?P<week>\d\d))",
        r"Q(?P<quarter>\d)[- /](?P<y>[1-9]\d{3})",
        r"(?P<y>[1-9]\d{3})[-M](?P<m>\d\d)",
    )
]


@lru_cache(maxsize=4096)
def match_date(text: str) -> re.Match[str] | None:
    """Locate the fields in a stripped cell or in its shape, if it is written like a date."""
    return next(filter(None, (pattern.fullmatch(text) for pattern in _PATTERNS)), None)


def check_date_format(date_format: str) -> None:
    """Refuse a `data.date_format` that cannot read back a date that it has written."""
    try:
        datetime.strptime(datetime(2024, 1, 31, tzinfo=UTC).strftime(date_format), date_format)
        usable = "%" in date_format
    except (ValueError, re.error):
        usable = False
    if not usable:
        raise RegxError(
            f'data.date_format: "{date_format}" is not a date format.',
            "use the codes of strptime, as in --set data.date_format=%d/%m/%Y for 31/01/2024.",
        )


def on_local_clock(array: pa.Array) -> pa.Array:
    """Return timestamps that have a zone as its clocks show them, and other cells as they are."""
    if not pa.types.is_timestamp(array.type) or not array.type.tz:
        return array
    try:
        return pc.local_timestamp(array)
    except pa.ArrowInvalid:
        raise RegxError(
            f'the time zone "{array.type.tz}" is not known on this machine.',
            "install the time zone database (tzdata), or save the times with no zone.",
        ) from None


def timestamp_seconds(array: pa.Array) -> Vector:
    """Return typed timestamps as seconds since 1970, with NaN for a null."""
    ticks = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[array.type.unit]
    counts = array.cast(pa.int64())
    seconds, rest = np.divmod(counts.fill_null(0).to_numpy(), ticks)
    return np.where(np.isnan(to_floats(counts)), np.nan, seconds + rest / ticks)


def parse_dates(
    cells: DistinctTexts, date_format: str | None, *, in_utc: bool = True
) -> dict[str, Vector]:
    """Return each distinct text's seconds since 1970 in each order; NaN if it is no such date.

    A given format replaces guessing the order, but leaves unambiguous dates readable. Unless
    `in_utc`, a time's zone is ignored, which leaves its clock as it is written.
    """
    seconds = {order: np.full(len(cells.texts), np.nan) for order in ORDERS}
    for index, shape in enumerate(cells.shapes):
        match = match_date(shape)
        if match is None or (date_format and _order_is_ambiguous(match)):
            continue
        chosen = cells.shaped(index)
        data, _ = text_bytes(cells.texts.filter(chosen))
        digits = data.reshape(-1, len(match.string)).astype(np.int64) - ord("0")
        for order, values in _Fields(match, digits).seconds_by_order(in_utc).items():
            seconds[order][chosen] = values
    if date_format:
        texts = cells.texts.to_pylist()
        formatted = np.array([_strptime(text, date_format, in_utc) for text in texts])
        seconds = dict.fromkeys(ORDERS, np.where(np.isnan(formatted), seconds["dmy"], formatted))
    return seconds


def days_if_monthly(seconds: Vector) -> frozenset[int] | None:
    """Return the dates as days since 1970, if all fall on the same day of their months."""
    days = np.unique(seconds[~np.isnan(seconds)] // 86400).astype(np.int64)
    return frozenset(days.tolist()) if _on_one_day_of_the_month(days) else None


def runs_monthly(days: frozenset[int] | None) -> bool:
    """Whether dates form a monthly series across a new year, which settles day against month.

    With day and month swapped, they would be a few days from the same month of every year.
    """
    ordered = np.array(sorted(days or ()), np.int64)
    if len(ordered) < 4 or not _on_one_day_of_the_month(ordered):
        return False
    months = ordered.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    steps = np.diff(months)
    usual = steps == np.bincount(steps).argmax()
    new_year = np.diff(months // 12) > 0
    return bool(usual.mean() > 0.5 and (usual & new_year & (steps <= 6)).any())


def _on_one_day_of_the_month(days: Index) -> bool:
    dates = days.astype("datetime64[D]")
    return len(np.unique(dates - dates.astype("datetime64[M]"))) <= 1


def _strptime(text: str, date_format: str, in_utc: bool) -> float:
    try:
        moment = datetime.strptime(text, date_format)
    except ValueError:
        return np.nan
    return (moment if in_utc and moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _order_is_ambiguous(match: re.Match[str]) -> bool:
    """Whether a date is written like 01/02/03, which does not show the order of its fields."""
    return "a" in match.re.groupindex


class _Fields:
    """The fields of dates of one shape, given as a matrix with a row of digits for each date."""

    def __init__(self, match: re.Match[str], digits: Index) -> None:
        self._match = match
        self._digits = digits
        self._written = {name: text for name, text in match.groupdict().items() if text}

    def seconds_by_order(self, in_utc: bool) -> dict[str, Vector]:
        """Return seconds since 1970, in each order of day, month and year that the shape allows."""
        if not _order_is_ambiguous(self._match):
            days = dict.fromkeys(ORDERS, self._days(year="y", month="m", day="d"))
        else:
            days = {
                "dmy": self._days(day="a", month="b", year="c"),
                "mdy": self._days(month="a", day="b", year="c"),
            }
            if len(self._written["a"]) == len(self._written["c"]):
                days["ymd"] = self._days(year="a", month="b", day="c")
        clock = self._clock() - (self._zone() if in_utc else 0)
        fraction = self._number("part") / 10 ** len(self._written.get("part", ""))
        return {order: 86400 * day + clock + fraction for order, day in days.items()}

    def _number(self, field: str, default: int = 0) -> Index:
        """Return the number that each date has in a field, or the default if the shape lacks it."""
        if field not in self._written:
            return np.full(len(self._digits), default)
        start, stop = self._match.span(field)
        return self._digits[:, start:stop] @ 10 ** np.arange(stop - start)[::-1]

    def _days(self, year: str, month: str, day: str) -> Vector:
        """Return days since 1970, taking the year, month and day from the fields so named."""
        years = self._number(year)
        if len(self._written[year]) == 2:
            years = years + np.where(years < 69, 2000, 1900)
        if "week" in self._written:
            week = self._number("week")
            return np.where((week >= 1) & (week <= 53), days_of_week(years, week), np.nan)
        if "quarter" in self._written:
            return days_of_date(years, month=3 * self._number("quarter") - 2, day=1)
        named_month = MONTH_NUMBERS.get(self._written.get("name", "").lower(), 0)
        return days_of_date(years, self._number(month, named_month), self._number(day, default=1))

    def _clock(self) -> Vector:
        """Return whole seconds since midnight, or NaN where there is no such time."""
        hour, minute, second = map(self._number, ("hour", "minute", "second"))
        valid = (hour < 24) & (minute < 60) & (second <= 60)
        if half := self._written.get("half"):
            valid &= hour <= 12
            hour = hour % 12 + (12 if half.upper() == "P" else 0)
        return np.where(valid, 3600 * hour + 60 * minute + second, np.nan)

    def _zone(self) -> Index:
        """Return the seconds by which each clock is ahead of UTC."""
        seconds = 3600 * self._number("zone_hour") + 60 * self._number("zone_minute")
        return -seconds if self._written.get("zone") == "-" else seconds


def days_of_week(year: Index, week: Index | Vector) -> Vector:
    """Return the Monday of each ISO week, in days since 1970."""
    # Week 1 is the one with 4 January in it; 1970 began on a Thursday.
    fourth = days_of_date(year, month=1, day=4)
    return np.asarray(fourth - (fourth + 3) % 7 + 7 * (week - 1))


def days_of_date(year: Index, month: Index | int, day: Index | int) -> Vector:
    """Return days since 1970, or NaN where the calendar has no such day."""
    months = 12 * (year - 1970) + month - 1
    first = _first_day(months)
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= _first_day(months + 1) - first)
    return np.where(valid, first + day - 1, np.nan)


def _first_day(months: Index) -> Index:
    """Return the first day of each month, both counted from 1970."""
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
