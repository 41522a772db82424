"""Read numbers as people write them, such as `$1,250.05` or `(3,5 %)`, checking the grouping."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.engine.arrays import Vector
from regx.table.columns.cells import (
    MISSING_MARKERS,
    DistinctTexts,
    is_in,
    null_where,
    to_floats,
    trim,
)
from regx.table.table import Mark

DECIMAL_MARKS: tuple[Mark, ...] = (".", ",")

_CURRENCY = r"(?:[A-Z]{0,2}\$|[£¥¢\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK)"
# A single letter needs a space before it: "12m" is as likely a label, or twelve million.
_MEASURE = (
    r"(?:kr|zł|Kč|[kmµ]g|lbs?|oz|[kcmµ]m|[kcm]?m[²³]|mi|ft|m[lL]|ms|min|[kM]Wh?|km/h|mph|°[CF]?"
    r"|(?<=\s)[gmslLhWV])"
)
_MINUS = r"[-\u2212\u2013]"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>\+|{_MINUS})?(?:(?P<before>{_CURRENCY})\s*)?"
    rf"(?P<inner>[+(]|{_MINUS})?"
    r"(?P<body>[.,]?[0-9](?:[0-9.,'\u2019 \u00a0\u2009\u202f]*[0-9])?[.]?)"
    r"(?P<power>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<after_sign>{_MINUS}|\))?(?:\s*(?P<after>%|{_CURRENCY}|{_MEASURE}))?(?P<close>\))?"
)
_BODY = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?P<group>[^\d{mark}])\d{{3}}(?:(?P=group)\d{{3}})*"
        rf"|[1-9]\d?(?:(?P<lakh>,)\d\d)+,\d{{3}}(?<![{mark}]\d{{3}}))(?:[{mark}]\d*)?"
    )
    for mark in DECIMAL_MARKS
}


class NumberForm(NamedTuple):
    """How a number is written: all that is needed to strip a cell down to a plain float."""

    marks: tuple[Mark, ...]  # the decimal marks under which the grouping is right
    separators: str  # each character between the digits
    prefix: int  # bytes before the digits
    suffix: int  # and after them
    negative: bool
    unit: str
    power: bool  # whether it has an exponent

    @property
    def ambiguous(self) -> bool:
        """Whether the value depends on the decimal mark, which the cell does not reveal."""
        return len(self.marks) == 2 and self.separators in DECIMAL_MARKS


class PlainNumbers(NamedTuple):
    values: Vector
    texts: pa.Array  # stripped, and null where missing


@lru_cache(maxsize=4096)
def number_form(text: str) -> NumberForm | None:
    """Return the form of a stripped cell or of its shape, or None if it is no number."""
    match = _NUMBER.fullmatch(text)
    if not match or (match["before"] and match["after"]):
        return None
    signs = "".join(filter(None, match.group("open", "sign", "inner", "after_sign", "close")))
    if signs != "()" and (len(signs) > 1 or signs in ("(", ")")):
        return None
    body = match["body"]
    power = bool(match["power"])
    separators = "".join(sorted(set(body) - set("0123456789")))
    marks = tuple(mark for mark in DECIMAL_MARKS if _BODY[mark].fullmatch(body))
    if power and separators:
        marks = tuple(mark for mark in marks if mark == separators)
    if not marks:
        return None
    prefix = len(text[: match.start("body")].encode())
    suffix = len(text[match.end("power" if power else "body") :].encode())
    unit = match["before"] or match["after"] or ""
    negative = signs not in ("", "+")
    return NumberForm(marks, separators, prefix, suffix, negative, unit, power)


def plain_numbers(array: pa.Array) -> PlainNumbers | None:
    """Read text by Arrow's cast alone, or return None if that fails on a cell that is filled."""
    if not pa.types.is_string(array.type):
        return None
    # A cast that fails on every cell is ten times slower than one that succeeds.
    if len(array) > 512 and plain_numbers(array[:32]) is None:
        return None
    try:
        return PlainNumbers(to_floats(array), array)
    except pa.ArrowInvalid:
        array = trim(array)
        array = null_where(array, is_in(array, MISSING_MARKERS | {""}))
    try:
        return PlainNumbers(to_floats(array), array)
    except pa.ArrowInvalid:
        return None


def number_forms(cells: DistinctTexts) -> dict[NumberForm, list[int]]:
    """Return the number forms that occur, each with the indices of its shapes."""
    forms = defaultdict(list)
    for index, shape in enumerate(cells.shapes):
        if form := number_form(shape):
            forms[form].append(index)
    return forms


def parse_numbers(cells: DistinctTexts, mark: Mark) -> Vector:
    """Return the value of each distinct text; NaN where it is no number under this decimal mark."""
    values = np.full(len(cells.texts), np.nan)
    for form, shapes in number_forms(cells).items():
        if mark not in form.marks:
            continue
        chosen = cells.shaped(shapes)
        texts = cells.texts.filter(chosen)
        if form.prefix or form.suffix:
            stop = -form.suffix or 2**31
            texts = pc.binary_slice(texts.cast(pa.binary()), form.prefix, stop).cast(pa.string())
        for separator in form.separators.replace(mark, ""):
            texts = pc.replace_substring(texts, separator, "")
        if mark == ",":
            texts = pc.replace_substring(texts, ",", ".")
        scale = -1.0 if form.negative else 1.0
        if form.unit == "%" and form.power:
            scale /= 100
        elif form.unit == "%":
            # 1.1e-2 is the float that a spreadsheet stores, and 1.1 / 100 is not.
            texts = pc.binary_join_element_wise(texts, "e-2", "")
        values[chosen] = scale * to_floats(texts)
    return values


def canonical_number(text: str, mark: Mark) -> str:
    """Return one exact spelling for equal numbers; zero-padded codes and units stay as written."""
    if text.isdigit():
        return text
    form = number_form(text)
    if form is None or form.unit or mark not in form.marks:
        return text
    body = text.encode()[form.prefix : -form.suffix or None].decode()
    for separator in form.separators.replace(mark, ""):
        body = body.replace(separator, "")
    digits = format(Decimal(body.replace(",", ".")), "f")
    if "." in digits:
        digits = digits.rstrip("0").rstrip(".")
    return f"-{digits}" if form.negative and digits != "0" else digits
