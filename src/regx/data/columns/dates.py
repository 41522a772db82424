"""Read dates, in every order of day, month and year that their digits allow."""

import re
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from regx.data.columns.cells import DistinctTexts, text_bytes, to_floats
from regx.data.table import Floats
from regx.errors import RegxError

ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTHS, 1) for spelling in (name, name[:3])
}
_NAME = rf"(?P<name>{'|'.join(_MONTH_NUMBERS)})\.?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,9}))?)?"
    r"(?: ?(?P<half>[AP])M)?"
    r"(?: ?(?:Z|UTC|GMT|(?P<zone>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?))?)?"
)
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
        r"(?P<y>[1-9]\d{3})[- ]?(?:Q(?P<quarter>\d)|W(?P<week>\d\d))",
        r"Q(?P<quarter>\d)[- /](?P<y>[1-9]\d{3})",
        r"(?P<y>[1-9]\d{3})[-M](?P<m>\d\d)",
    )
]

Integers = NDArray[np.int64]


@lru_cache(maxsize=4096)
def match_date(text: str) -> re.Match[str] | None:
    """Where the fields lie in a stripped cell or in its shape, if it is written like a date."""
    return next(filter(None, (pattern.fullmatch(text) for pattern in _PATTERNS)), None)


def check_date_format(date_format: str) -> None:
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


def timestamp_seconds(array: pa.Array) -> Floats:
    ticks = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[array.type.unit]
    counts = array.cast(pa.int64())
    seconds, rest = np.divmod(counts.fill_null(0).to_numpy(), ticks)
    return np.where(np.isnan(to_floats(counts)), np.nan, seconds + rest / ticks)


def parse_dates(cells: DistinctTexts, date_format: str | None) -> dict[str, Floats]:
    """Seconds since 1970 for each distinct text, in each order; NaN where it is no such date.

    A given format replaces guessing the order, but leaves unambiguous dates readable.
    """
    seconds = {order: np.full(len(cells.texts), np.nan) for order in ORDERS}
    codes, shapes = cells.shapes
    dated = [(i, m) for i, shape in enumerate(shapes) if (m := match_date(shape))]
    for index, match in dated:
        if date_format and "a" in match.re.groupindex:
            continue
        chosen = codes == index
        data, _ = text_bytes(cells.texts.filter(chosen))
        digits = data.reshape(-1, len(match.string)).astype(np.int64) - ord("0")
        for order, values in _read(match, digits).items():
            seconds[order][chosen] = values
    if date_format:
        given = np.array([_strptime(text, date_format) for text in cells.texts.to_pylist()])
        seconds = dict.fromkeys(ORDERS, np.where(np.isnan(given), seconds["dmy"], given))
    return seconds


def days_if_monthly(seconds: Floats) -> frozenset[int] | None:
    """The dates as days since 1970, if all fall on the same day of their months."""
    days = np.unique(seconds[~np.isnan(seconds)] // 86400).astype(np.int64)
    return frozenset(days.tolist()) if _on_one_day_of_the_month(days) else None


def runs_monthly(days: frozenset[int] | None) -> bool:
    """Whether dates step by whole months, and keep their step from one year into the next.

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


def _on_one_day_of_the_month(days: Integers) -> bool:
    dates = days.astype("datetime64[D]")
    return len(np.unique(dates - dates.astype("datetime64[M]"))) <= 1


def _strptime(text: str, date_format: str) -> float:
    try:
        moment = datetime.strptime(text, date_format)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _read(match: re.Match[str], digits: Integers) -> dict[str, Floats]:
    """Read cells of one shape, given as a matrix with a row of digits for each."""
    found = {name: text for name, text in match.groupdict().items() if text}

    def field(name: str, default: int = 0) -> Integers:
        if name not in found:
            return np.full(len(digits), default)
        start, stop = match.span(name)
        return digits[:, start:stop] @ 10 ** np.arange(stop - start)[::-1]

    def days(year: str, month: str, day: str) -> Floats:
        years = field(year)
        if len(found[year]) == 2:
            years = years + np.where(years < 69, 2000, 1900)
        if "week" in found:
            # ISO week 1 is the one with 4 January in it; 1970 began on a Thursday.
            fourth, week = _days(years, field("", 1), field("", 4)), field("week")
            return np.where(
                (week >= 1) & (week <= 53), fourth - (fourth + 3) % 7 + 7 * (week - 1), np.nan
            )
        if "quarter" in found:
            return _days(years, 3 * field("quarter") - 2, field("", 1))
        named = _MONTH_NUMBERS.get(found.get("name", "").lower(), 0)
        return _days(years, field(month, named), field(day, 1))

    hour, minute, second = field("hour"), field("minute"), field("second")
    valid = (hour < (13 if "half" in found else 24)) & (minute < 60) & (second <= 60)
    if "half" in found:
        hour = hour % 12 + 12 * (found["half"].upper() == "P")
    zone = (60 * field("zone_hour") + field("zone_minute")) * (
        -1 if found.get("zone") == "-" else 1
    )
    clock = np.where(valid, 3600 * hour + 60 * (minute - zone) + second, np.nan)
    fraction = field("part") / 10 ** len(found.get("part", ""))
    if "a" not in found:
        return dict.fromkeys(ORDERS, 86400 * days("y", "m", "d") + clock + fraction)
    readings = {"dmy": days("c", "b", "a"), "mdy": days("c", "a", "b")}
    if len(found["a"]) == len(found["c"]):
        readings["ymd"] = days("a", "b", "c")
    return {order: 86400 * day + clock + fraction for order, day in readings.items()}


def _days(year: Integers, month: Integers, day: Integers) -> Floats:
    """Days since 1970, or NaN where the calendar has no such day."""
    months = 12 * (year - 1970) + month - 1
    first, following = (
        (months + step).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for step in (0, 1)
    )
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(valid, first + day - 1, np.nan)
