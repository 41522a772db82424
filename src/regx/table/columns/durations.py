"""Read durations and times of day: `2h 50m`, `19:45`, `1 day, 2:00:00`, `PT2H`."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.engine.arrays import Vector
from regx.table.columns.cells import DistinctTexts, to_floats

SECONDS = "s"  # the unit in which every duration and time of day is read

_AMOUNT = r"\d{1,15}(?:[.,]\d{1,9})?"
_SCALES = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_DAYS = r"(?:(?P<days>-?\d{1,9}) days?,? \+?|(?P<minus>-))?"
_SIXTY = r"\d\d(?:[.,]\d{1,9})?"

# "hours:minutes" could also be minutes and seconds. An "amount" such as `12m` could be anything.
DurationStyle = Literal["hours:minutes", "with seconds", "spelled out", "amount"]

_CLOCKS: dict[str, DurationStyle] = {
    rf"{_DAYS}(?P<hours>\d{{1,9}}):(?P<minutes>\d\d):(?P<seconds>{_SIXTY})": "with seconds",
    r"(?P<minus>-)?(?P<minutes>\d{1,9}):(?P<seconds>\d\d[.,]\d{1,9})": "with seconds",
    r"(?P<minus>-)?(?P<hours>\d{1,9}):(?P<minutes>\d\d)": "hours:minutes",
    r"(?P<hours>\d\d?):(?P<minutes>\d\d)(?::(?P<seconds>\d\d))? ?(?P<half>[AP])\.?M\.?": (
        "spelled out"
    ),
    r"(?P<hours>\d\d?)h(?P<minutes>\d\d)": "spelled out",
}
_ISO = (
    rf"(?P<minus>-)?P(?:(?P<days>{_AMOUNT})D)?T(?:(?P<hours>{_AMOUNT})H)?"
    rf"(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?"
)
_WORDS = (
    rf"(?P<minus>-)?(?:(?P<days>{_AMOUNT}) ?d(?:ays?)?,? ?)?"
    rf"(?:(?P<hours>{_AMOUNT}) ?h(?:(?:ou)?rs?)?\.?,? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?m(?:in(?:ute)?s?)?\.?,? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?s(?:ec(?:ond)?s?)?\.?)?"
)
_STYLES: dict[str, DurationStyle] = {**_CLOCKS, _ISO: "spelled out", _WORDS: "amount"}
_PATTERNS = {re.compile(text, re.IGNORECASE | re.ASCII): style for text, style in _STYLES.items()}


class DurationMatch(NamedTuple):
    """Where the fields lie in cells of one shape."""

    match: re.Match[str]
    style: DurationStyle


@lru_cache(maxsize=4096)
def match_duration(shape: str) -> DurationMatch | None:
    """Locate the fields in a shape, if it is written like a duration or a time of day."""
    for pattern, style in _PATTERNS.items():
        match = pattern.fullmatch(shape)
        if match is None:
            continue
        fields = sum(bool(match.groupdict().get(name)) for name in _SCALES)
        if style == "amount" and fields > 1:
            return DurationMatch(match, "spelled out")
        if fields:
            return DurationMatch(match, style)
    return None


def durations_in(cells: DistinctTexts) -> dict[int, DurationMatch]:
    """Return the shapes that are written like a duration, by their index."""
    matches = enumerate(map(match_duration, cells.shapes))
    return {index: match for index, match in matches if match}


def parse_durations(cells: DistinctTexts) -> Vector:
    """Return each distinct text in seconds, since midnight for a time of day; NaN if neither."""
    seconds = np.full(len(cells.texts), np.nan)
    for index, duration in durations_in(cells).items():
        chosen = cells.shaped(index)
        seconds[chosen] = _seconds(duration.match, cells.texts.filter(chosen))
    return seconds


def _seconds(match: re.Match[str], texts: pa.Array) -> Vector:
    """Read texts of one shape as seconds, or NaN where a field is out of its range."""
    written = match.groupdict()
    fields = {}
    for name in filter(written.get, _SCALES):
        digits = pc.utf8_slice_codeunits(texts, *match.span(name))
        fields[name] = to_floats(pc.replace_substring(digits, ",", "."))
    valid = np.ones(len(texts), bool)
    for name in ("minutes", "seconds"):
        if name in fields and match.string[: match.start(name)].endswith(":"):
            valid &= fields[name] < 60
    if half := written.get("half"):
        valid &= fields["hours"] <= 12
        fields["hours"] = fields["hours"] % 12 + (12 if half.upper() == "P" else 0)
    total = np.sum([_SCALES[name] * values for name, values in fields.items()], axis=0)
    return np.where(valid, -total if written.get("minus") else total, np.nan)
