"""Numbers and lists as they read in a sentence."""

import json
import math
import re
import shlex
import unicodedata
from collections.abc import Callable, Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only for extreme sizes."""
    if value is None or math.isnan(value):
        return "n/a"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    places = digits - 1 - math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(places, 0)}f}"


def short(value: float | None, digits: int = 4) -> str:
    """Like `number`, without trailing zeros: for settings and cell values."""
    text = number(value, digits)
    return re.sub(r"\.?0*(?=e|$)", "", text, count=1) if "." in text else text


def listing(names: Sequence[str], most: int = 6) -> str:
    """`a`, `a and b`, `a, b and c`, or `a, b and 7 more`."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return "".join(shown) if len(shown) < 2 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def count(amount: int, noun: str) -> str:
    """`1 row`, `2 rows`, `3 sets of copies`, `4 identities`."""
    head, of, rest = noun.partition(" of ")
    if amount != 1:
        head = re.sub(r"(?<![aeiou])y$", "ie", head) + "s"
    return f"{amount:,} {head}{of}{rest}"


def yaml_text(name: str) -> str:
    """A name as it may stand anywhere in a config."""
    if re.fullmatch(r"[^\W\d][\w.]*( [\w.]+)*", name) and name.lower() != "null":
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable())


def yaml_list(names: Sequence[str]) -> str:
    return f"[{', '.join(map(yaml_text, names))}]"


def flag(name: str, *values: str) -> str:
    """`--drop a,b`, or with a comma in a name `--drop 'a,b' --drop c`; ready for a shell."""
    given = values if any("," in value for value in values) else [",".join(values)]
    return " ".join(f"--{name} {shlex.quote(value)}" for value in given)


def group_name(names: Sequence[str]) -> str:
    """`a / b / c`, or `a / b (+4)`."""
    return " / ".join(names) if len(names) <= 3 else f"{' / '.join(names[:2])} (+{len(names) - 2})"


def bracketed(name: str) -> str:
    """A level's name has an equals sign of its own, which must not read as an equation's."""
    return f"[{name}]" if "=" in name else name


def equation(subject: str, names: Sequence[str], slopes: Sequence[float], constant: float) -> str:
    """`total = a + 2 b - 0.5`."""
    subject, *names = map(bracketed, (subject, *names))
    terms = [*zip(slopes, names, strict=True), *([(constant, "")] if constant else [])]
    text = ""
    for slope, name in terms:
        size = short(abs(slope), 5)
        term = name if size == "1" and name else f"{size} {name}".rstrip()
        text += f" {'-' if slope < 0 else '+'} {term}"
    return f"{subject} = {text[3:] if text[1] == '+' else '-' + text[3:]}"


def printable(text: str) -> str:
    """Control characters written out, so that a cell cannot steer a terminal or break a line."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def percentage(share: float) -> str:
    """`14%`, `2.5%` or `0.031%`."""
    return "under 0.001%" if 0 < share < 1e-5 else f"{short(100 * share, 2)}%"


def rounded(value: float, digits: int = 3) -> str:
    """Like `short`, but 13,932 becomes 13,900: for estimates, which are no more exact."""
    return short(float(f"{value:.{digits}g}"), digits)


def cell_value(value: float, digits: int = 3) -> str:
    """A value of a column. One that could be a year gets no comma."""
    text = short(value, digits)
    return text.replace(",", "") if value % 1 == 0 and 1800 <= value <= 2100 else text


def with_unit(value: float, unit: str, form: Callable[[float], str] = rounded) -> str:
    """`$3`, `-$3`, `20%` or `249 bhp`, as the table writes them. 20% was read as 0.2."""
    if unit == "%":
        return f"{form(100 * value)}%"
    if unit and unicodedata.category(unit[-1]) == "Sc":
        return f"{'-' * (value < 0)}{unit}{form(abs(value))}"
    return f"{form(value)} {unit}".rstrip()
