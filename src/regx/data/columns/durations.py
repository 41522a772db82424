"""Read durations and times of day: `2h 50m`, `19:45`, `1 day, 2:00:00`, `PT2H`."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.data.columns.cells import DistinctTexts, to_floats
from regx.data.table import Floats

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
    for pattern, style in _PATTERNS.items():
        match = pattern.fullmatch(shape)
        if match and (fields := sum(bool(match.groupdict().get(name)) for name in _SCALES)):
            return DurationMatch(
                match, "spelled out" if style == "amount" and fields > 1 else style
            )
    return None


def durations_in(cells: DistinctTexts) -> dict[int, DurationMatch]:
    """The shapes that are written like a duration, by their index."""
    shapes = enumerate(cells.shapes[1])
    return {index: found for index, shape in shapes if (found := match_duration(shape))}


def parse_durations(cells: DistinctTexts) -> Floats:
    """Seconds for each distinct text, since midnight for a time of day; NaN if it is neither."""
    seconds = np.full(len(cells.texts), np.nan)
    for index, duration in durations_in(cells).items():
        chosen = cells.shapes[0] == index
        seconds[chosen] = _read(duration.match, cells.texts.filter(chosen))
    return seconds


def _read(match: re.Match[str], texts: pa.Array) -> Floats:
    found = match.groupdict()
    fields = {
        name: to_floats(
            pc.replace_substring(pc.utf8_slice_codeunits(texts, *match.span(name)), ",", ".")
        )
        for name in _SCALES
        if found.get(name)
    }
    valid = np.ones(len(texts), bool)
    for name in ("minutes", "seconds"):
        if name in fields and match.string[: match.start(name)].endswith(":"):
            valid &= fields[name] < 60
    if half := found.get("half"):
        valid &= fields["hours"] <= 12
        fields["hours"] = fields["hours"] % 12 + 12 * (half.upper() == "P")
    total = np.sum([_SCALES[name] * values for name, values in fields.items()], axis=0)
    return np.where(valid, -total if found.get("minus") else total, np.nan)
