"""What a column's name suggests. The checks decide from the values, and take these as hints."""

import re

_ID_ENDINGS = ("id", "uuid", "guid", "identifier")
_NUMBERING = ("no", "nr", "num", "number", "key")
_ROW_NUMBER = ("index", "idx", "row", "rownames", "key")
_COUNTER = ("no", "nr", "n", "order", "obs", "observation", "case", "record", "rank", "serial")
_SUBJECTS = (
    *("subject", "subj", "patient", "participant", "person", "individual", "respondent"),
    *("user", "customer", "client", "household", "student", "child", "employee", "animal"),
)
# What is written before "id" with no break: `pid`, `orderid`.
_ID_PREFIXES = ("c", "p", "s", "u", "order", "row", "record", "product", *_SUBJECTS)
_CODES = (
    *("code", "type", "class", "category", "region", "state", "county", "district", "status"),
    *("zip", "zipcode", "postcode"),
)
# Each with the largest value that it can have.
_CYCLES = {"season": 4, "month": 12, "mnth": 12, "weekday": 7, "dow": 7, "hour": 24, "hr": 24}
_TIMES = (
    *("year", "yr", "quarter", "month", "week", "day", "date", "period", "time", "t", "wave"),
    *("trend", "timestep", "yearmonth"),
)
# The words for each part of a time.
_PARTS = {
    "year": ("year", "yr", "yyyy", "date", "day", "datum"),
    "quarter": ("quarter", "qtr"),
    "month": ("month", "mnth", "mth", "mon", "mo", "mm"),
    "week": ("week", "wk", "weeknum", "weekofyear"),
    "day": ("day", "dd", "dom", "dayofmonth"),
    "weekday": ("weekday", "dow", "wday", "dayofweek"),
    "hour": ("hour", "hr", "hh"),
}
_PART_WORDS = {word for words in _PARTS.values() for word in words}
_EVENTS = {
    *("event", "observed", "status", "cens", "died", "dead", "death", "failed", "failure"),
    *("churn", "churned", "left", "cancelled", "canceled", "ended", "relapse", "relapsed"),
}
_STARTS = {"start", "tstart", "begin", "entry", "enter", "from", "time0", "t0"}
_DURATIONS = {"duration", "tenure", "survival", "followup", "days", "weeks", "months", "years", "t"}
_COORDINATES = {
    **dict.fromkeys(("lat", "latitude"), "latitude"),
    **dict.fromkeys(("lon", "lng", "long", "longitude"), "longitude"),
    **{word: word for word in ("easting", "northing", "x", "y", "z")},
}
_ORIGINS = ("birth", "born", "dob", "yob", "built", "build", "building", "construction", "blt")


def _words(name: str) -> list[str]:
    """Split a name, so that `orderID`, `Order_id` and `order id` all give "order" and "id".

    A name with no letter or digit is one empty word.
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def no_event(name: str) -> bool:
    """Whether a yes would mean that nothing happened: `censored`, `is_alive`, `survived`."""
    return any(word.startswith(("censor", "surviv")) or word == "alive" for word in _words(name))


def event(name: str) -> bool:
    """Whether it says if something happened: `observed`, `status`, `has_churned`."""
    return no_event(name) or not _EVENTS.isdisjoint(_words(name))


def duration(name: str) -> bool:
    """Whether it names how long something lasted: `tenure`, `futime`, `days_to_relapse`."""
    return any(word in _DURATIONS or word.endswith("time") for word in _words(name))


def start(name: str) -> bool:
    """Whether it names when a spell began: `start`, `tstart`, `entry_age`, `time0`."""
    return not _STARTS.isdisjoint(_words(name))


def identifier(name: str) -> bool:
    """Whether it names an ID: `id`, `PID`, `id_order`, `customerid`."""
    words = _words(name)
    is_run_together = words[-1].endswith("id") and words[-1].removesuffix("id") in _ID_PREFIXES
    return words[-1] in _ID_ENDINGS or words[0] == "id" or is_run_together


def row_number(name: str) -> bool:
    """Whether it names the row's place in a table: `index`, `rownames`."""
    return "".join(_words(name)) in _ROW_NUMBER


def numbering(name: str) -> bool:
    """Whether the name suggests a serial number: `index`, `invoice no`, `subject#`."""
    words = _words(name)
    return row_number(name) or (len(words) > 1 and words[-1] in _NUMBERING) or name.endswith("#")


def row_counter(name: str) -> bool:
    """Whether the name suggests that values of 1, 2, 3 only number the rows: `id`, `obs`."""
    return identifier(name) or numbering(name) or subject(name) or "".join(_words(name)) in _COUNTER


def rank(name: str) -> bool:
    """Whether it names a place in some order: `sales_rank`, `no`, `order`."""
    return "rank" in _words(name) or "".join(_words(name)) in _COUNTER


def subject(name: str) -> bool:
    """Whether it names the person or animal observed: `patient`, `customer_id`; not `user_age`."""
    words = _words(name)
    # `num_customer` is a count.
    if words[0] in _NUMBERING:
        return False
    nouns = [word for word in words if word not in (*_ID_ENDINGS, *_NUMBERING, "name", "code")]
    if not nouns:
        return identifier(name)
    return len(nouns) == 1 and nouns[0].removesuffix("id") in _SUBJECTS


def code(name: str, highest: float) -> bool:
    """Whether it names a code: `Store_ID`, `zip code`, or `month` if `highest` is at most 12."""
    *earlier, last = _words(name)
    # `spend per month` is an amount.
    if "per" in earlier:
        return False
    return identifier(name) or last in _CODES or (last in _CYCLES and highest <= _CYCLES[last])


def cycle(name: str) -> bool:
    """Whether it names something that comes round again, so that no level is new: `month`."""
    return _words(name)[-1] in _CYCLES


def time(name: str) -> bool:
    """Whether it names a period: `week`, `fiscal_year`, `month_index`; not `delivery time`."""
    qualifiers = ("fiscal", "index", "idx", "id", *_NUMBERING)
    return "".join(word for word in _words(name) if word not in qualifiers) in _TIMES


def year(name: str) -> bool:
    return time(name) and not {"year", "yr"}.isdisjoint(_words(name))


def part_of(name: str, part: str, whole: str) -> bool:
    """Whether it names a part of the time in `whole`: `month`, or `Mo Sold` beside `Yr Sold`."""
    first_unit = next((word for word in _words(name) if word in _PART_WORDS - {"date"}), None)
    # A plain `month` may not count from where a fiscal year begins.
    is_plain = not _qualifiers(name) and "fiscal" not in _words(whole)
    return first_unit in _PARTS[part] and (is_plain or _qualifiers(name) == _qualifiers(whole))


def calendar_part(name: str) -> bool:
    """Whether it has a word for a part of a time: `yr`, `order_month`, `day of week`."""
    return not _PART_WORDS.isdisjoint(_words(name))


def _qualifiers(name: str) -> set[str]:
    """Return the words that say whose time it is: `arrival` in `arrival_date_week_number`."""
    return set(_words(name)) - {*_PART_WORDS, *_NUMBERING, "of", "name", "iso", "calendar"}


def date(name: str) -> bool:
    """Whether it names a date: `order_date`; not `sales per day` or `year to date`."""
    words = _words(name)
    starts_so = words[0] in ("date", "datum", "datetime", "timestamp")
    ends_so = words[-1] == "date" and words[-2:] != ["to", "date"]
    return words == ["day"] or starts_so or ends_so


def coordinate(name: str) -> tuple[str, frozenset[str]] | None:
    """Return the coordinate that it names, and the words that say whose: `lat` and `pickup`."""
    words = _words(name)
    for word in words:
        if word in _COORDINATES:
            return _COORDINATES[word], frozenset(words) - {word}
    return None


def origin(name: str) -> bool:
    """Whether it names when something was born or built, which is not when it was observed."""
    return any(word.removesuffix("year").removesuffix("date") in _ORIGINS for word in _words(name))
