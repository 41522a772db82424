"""Numbers and lists as they read in a sentence."""

import json
import math
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
DAYS_IN_YEAR = 365.2425
# Days count as in a leap year, so a date keeps its number. The last is the whole year.
DAYS_BEFORE_MONTH = 0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335, 366

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def number(value: float | None, digits: int = 4) -> str:
    """Write a number to at least `digits` significant digits; an extreme one has an exponent."""
    if value is None or math.isnan(value):
        return "n/a"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    magnitude = math.floor(math.log10(abs(_to_digits(value, digits))))
    places = digits - 1 - magnitude
    return f"{value:,.{max(places, 0)}f}"


def short(value: float | None, digits: int = 4) -> str:
    """Write a number without trailing zeros, as suits settings and the values of cells."""
    text = number(value, digits)
    return re.sub(r"\.?0*(?=e|$)", "", text, count=1) if "." in text else text


def listing(names: Sequence[str], most: int = 6) -> str:
    """Join names as `a`, `a and b`, `a, b and c`, or `a, b and 7 more`."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return "".join(shown) if len(shown) < 2 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def count(amount: int, noun: str) -> str:
    """Write an amount with its noun: `1 row`, `2 rows`, `3 sets of copies`, `4 identities`."""
    head, of, rest = noun.partition(" of ")
    if amount != 1:
        head = re.sub(r"(?<![aeiou])y$", "ie", head) + "s"
    return f"{amount:,} {head}{of}{rest}"


def yaml_text(name: str) -> str:
    """Write a name so that it may stand anywhere in a config, in quotes if it needs them."""
    if re.fullmatch(r"[^\W\d][\w.]*( [\w.]+)*", name) and name.lower() != "null":
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable())


def yaml_list(names: Sequence[str]) -> str:
    return f"[{', '.join(map(yaml_text, names))}]"


def flag(name: str, *values: str) -> str:
    """Write a flag for a shell: `--drop a,b`, or `--drop 'a,b' --drop c` if a name has a comma."""
    arguments = values if any("," in value for value in values) else [",".join(values)]
    return " ".join(f"--{name} {shlex.quote(value)}" for value in arguments)


def group_name(names: Sequence[str]) -> str:
    """Name a group by its members, as `a / b / c` or `a / b (+4)`."""
    return " / ".join(names) if len(names) <= 3 else f"{' / '.join(names[:2])} (+{len(names) - 2})"


def readable(name: str, columns: Iterable[str]) -> str:
    """Rewrite a `group_name` as `a & b`, which is no ratio. `columns` keep their slashes."""
    slashed = sorted((column for column in columns if " / " in column), key=len, reverse=True)
    pattern = "|".join([*map(re.escape, slashed), " / "])
    return re.sub(pattern, lambda match: match[0] if match[0] in slashed else " & ", name)


def bracketed(name: str) -> str:
    """Put a name such as `town=north` in brackets, so that it can stand in an equation."""
    return f"[{name}]" if "=" in name else name


def equation(subject: str, names: Sequence[str], slopes: Sequence[float], constant: float) -> str:
    """Write a linear relation, such as `total = a + 2 b - 0.5`."""
    terms = list(zip(slopes, map(bracketed, names), strict=True))
    if constant:
        terms.append((constant, ""))
    right_side = ""
    for slope, name in terms:
        size = short(abs(slope), 5)
        term = name if size == "1" and name else f"{size} {name}".rstrip()
        if right_side:
            right_side += f" - {term}" if slope < 0 else f" + {term}"
        else:
            right_side = f"-{term}" if slope < 0 else term
    return f"{bracketed(subject)} = {right_side}"


def printable(text: str) -> str:
    """Write out control characters, so that a cell cannot steer a terminal or break a line."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(text: str) -> str:
    """Cut text to the 60 characters that an error message quotes."""
    return text if len(text) <= 60 else f"{text[:57]}..."


def percentage(share: float) -> str:
    """Write a share as `14%`, `2.5%` or `0.031%`."""
    return "under 0.001%" if 0 < share < 1e-5 else f"{short(100 * share, 2)}%"


def rounded(value: float, digits: int = 3) -> str:
    """Write an estimate to just `digits` significant digits, so that 13,932 becomes 13,900."""
    return short(_to_digits(value, digits), digits)


def _to_digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def cell_value(value: float, digits: int = 3) -> str:
    """Write a value of a column. One that could be a year gets no comma."""
    text = short(value, digits)
    return text.replace(",", "") if value % 1 == 0 and 1800 <= value <= 2100 else text


def with_unit(value: float, unit: str, form: Callable[[float], str] = rounded) -> str:
    """Write a value as its table does: `$3`, `-$3`, `249 bhp`, or `20%` for 0.2."""
    if unit == "%":
        return f"{form(100 * value)}%"
    if unit and unicodedata.category(unit[-1]) == "Sc":
        sign = "-" if value < 0 else ""
        return f"{sign}{unit}{form(abs(value))}"
    return f"{form(value)} {unit}".rstrip()


def calendar_value(value: float, calendar: str) -> str:
    """Write a number that is derived from a date: `5 Mar 2021`, `25 Dec`, `day 15` or `08:00`.

    `calendar` says which number it is: "level" or "year", or the name of a cycle.
    """
    if calendar == "hour":
        hours, minutes = divmod(round(60 * value), 60)
        return f"{hours:02}:{minutes:02}"
    if calendar == "day of month":
        return f"day {round(value)}"
    if calendar == "time of year":
        # Days are numbered as in a leap year.
        day = datetime(2000, 1, 1) + timedelta(round(value) - 1)
        return f"{day.day} {MONTHS[day.month - 1]}"
    # Half a second keeps rounding error from putting a midnight on the day before.
    since_1970 = timedelta((value - 1970) * DAYS_IN_YEAR, seconds=0.5)
    epoch = datetime(1970, 1, 1)
    day = epoch + min(max(since_1970, datetime.min - epoch), datetime.max - epoch)
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"
