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
_EVENTS = {
    *("event", "observed", "status", "cens", "died", "dead", "death", "failed", "failure"),
    *("churn", "churned", "left", "cancelled", "canceled", "ended", "relapse", "relapsed"),
}
_DURATIONS = {"duration", "tenure", "survival", "followup", "days", "weeks", "months", "years", "t"}
_ORIGINS = ("birth", "born", "dob", "yob", "built", "build", "building", "construction", "blt")


def words(name: str) -> list[str]:
    """`orderID`, `Order_id` and `order id` are all "order" and "id"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def no_event(name: str) -> bool:
    """`censored`, `is_alive`, `survived`: a yes means that nothing happened."""
    return any(own.startswith(("censor", "surviv")) or own == "alive" for own in words(name))


def event(name: str) -> bool:
    """`observed`, `status` or `has_churned`: whether something happened."""
    return no_event(name) or not _EVENTS.isdisjoint(words(name))


def duration(name: str) -> bool:
    """`tenure`, `futime` or `days_to_relapse`: how long something lasted."""
    return any(word in _DURATIONS or word.endswith("time") for word in words(name))


def identifier(name: str) -> bool:
    """`id`, `PID`, `id_order`, `customerid`."""
    own = words(name) or [""]
    joined = own[-1].removesuffix("id") in (
        *"cpsu",
        "order",
        "row",
        "record",
        "product",
        *_SUBJECTS,
    )
    return own[-1] in _ID_ENDINGS or own[0] == "id" or (joined and own[-1].endswith("id"))


def row_number(name: str) -> bool:
    """`index` or `rownames`."""
    return "".join(words(name)) in _ROW_NUMBER


def numbering(name: str) -> bool:
    """`index`, `invoice no`, `subject#`: these name a count as often as a label."""
    own = words(name)
    last = own[-1] if len(own) > 1 else ""
    return row_number(name) or last in _NUMBERING or name.endswith("#")


def row_counter(name: str) -> bool:
    return identifier(name) or numbering(name) or subject(name) or "".join(words(name)) in _COUNTER


def rank(name: str) -> bool:
    return "rank" in words(name) or "".join(words(name)) in _COUNTER


def subject(name: str) -> bool:
    """`patient`, `subject#`, `customer_id` or `id`; not `customer_age` or `num_customer`."""
    if (words(name) or [""])[0] in _NUMBERING:
        return False
    own = [word for word in words(name) if word not in (*_ID_ENDINGS, *_NUMBERING, "name", "code")]
    if not own:
        return identifier(name)
    return len(own) == 1 and own[0].removesuffix("id") in _SUBJECTS


def code(name: str, highest: float) -> bool:
    """`Store_ID`, `zip code`, or `month` if no value is above 12; not `spend per month`."""
    *others, last = words(name) or [""]
    if "per" in others:
        return False
    return identifier(name) or last in _CODES or (last in _CYCLES and highest <= _CYCLES[last])


def cycle(name: str) -> bool:
    """`month` or `hour`, whose levels come round again, so that none is new."""
    return (words(name) or [""])[-1] in _CYCLES


def time(name: str) -> bool:
    """`week`, `fiscal_year`, `month_index`, but not `delivery time`."""
    own = [w for w in words(name) if w not in ("fiscal", "index", "idx", "id", *_NUMBERING)]
    return "".join(own) in _TIMES


def year(name: str) -> bool:
    return time(name) and not {"year", "yr"}.isdisjoint(words(name))


def date(name: str) -> bool:
    """`order_date`, but not "sales per day" or "year to date", which are amounts."""
    own = words(name) or [""]
    leading = own[0] in ("date", "datum", "datetime", "timestamp")
    return own == ["day"] or leading or (own[-1] == "date" and own[-2:] != ["to", "date"])


def origin(name: str) -> bool:
    """When something was born or built, which is not when it was observed."""
    return any(word.removesuffix("year").removesuffix("date") in _ORIGINS for word in words(name))
