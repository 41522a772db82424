"""Scores a row with a regx model. It needs only Python's standard library."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from datetime import datetime
from typing import Any, NoReturn

PADDING = " \t\r\n\v\f\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
# Ways to write a date that leave no doubt about its day and month.
PLAIN_DATES = ("%Y-%m", "%Y/%m/%d", "%b-%Y", "%b %Y", "%B %Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y")


def text(cell: Any) -> str:
    """Return a cell as a CSV file would hold it, without its outer spaces."""
    if isinstance(cell, str):
        return cell.strip(PADDING)
    written = str(cell)
    if written in ("None", "nan", "<NA>", "NaT"):
        return ""
    return written.lower() if written in ("True", "False") else written.removesuffix(".0")


def tidy(words: str) -> str:
    """Return a text with plain characters, single spaces and no final full stop."""
    words = " ".join(unicodedata.normalize("NFKC", words).split())
    return words.removesuffix(".") or words


def number(cell: Any) -> "float | None":
    """Return a cell's number, or None if it has no finite one."""
    if isinstance(cell, bool) or (isinstance(cell, str) and "_" in cell):
        return None
    try:
        value = float(cell)
    except (TypeError, ValueError):
        return None
    return value if math.isfinite(value) else None


def seconds(cell: Any, date_format: str) -> "float | None":
    """Return a date as seconds since 1970 on its own clock, or None if the cell is no date."""
    written = text(cell)
    for form in ("ISO", date_format, *PLAIN_DATES) if written else ():
        try:
            if form == "ISO":
                time = datetime.fromisoformat(written.removesuffix("Z"))
            else:
                time = datetime.strptime(written, form)
        except ValueError:
            continue
        return (time.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()
    return None


def refuse(message: str, cell: str) -> NoReturn:
    raise ValueError(f"{message}{cell!r}")


def curve(x: float, knots: Any, heights: Any, slopes: Any = (0, 0)) -> Any:
    """Return the height on straight lines between the knots, or on a slope beyond them."""
    k = bisect_right(knots, x)
    if k == 0:
        return heights[0] + slopes[0] * (x - knots[0])
    if k == len(knots):
        return heights[-1] + slopes[1] * (x - knots[-1])
    share = (x - knots[k - 1]) / (knots[k] - knots[k - 1])
    return heights[k - 1] + share * (heights[k] - heights[k - 1])


def ngrams(cell: str, splitting: Any) -> "dict[str, float]":
    """Return the value of each of a text's words, stems and pairs of words."""
    cell = unicodedata.normalize("NFKC", cell[:20_000]).casefold()
    cell = re.sub("[\u2018\u2019]", "'", cell)
    if re.search(splitting["may_need_masks"], cell):
        for mask, pattern in splitting["masks"].items():
            cell = f" {mask} ".join(re.split(pattern, cell))
    words = re.findall(splitting["word"], cell)
    marked = ["<start>", *words, "<end>"] if words else []
    stems = [f"{word[:4]}*" for word in words if len(word) >= 4 and word[0].isalpha()]
    pairs = [f"{word} {marked[k + 1]}" for k, word in enumerate(marked[:-1])]
    counts = Counter(words + stems + pairs)
    return {name: (1 + math.log(n)) / math.sqrt(len(marked)) for name, n in counts.items()}


def weigh(values: "dict[str, float]", weights: "dict[str, float]") -> float:
    return sum(value * weights.get(name, 0.0) for name, value in values.items())
