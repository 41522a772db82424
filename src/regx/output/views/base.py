"""A table of rounded text, and the ways in which cells are written."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from regx.outcome import ModelSettings, Overview
from regx.phrases import number, short

MOST_ROWS = 20
LEARNED_ALPHA = (
    "For the additive model, an alpha of one is the learned fit, in which each term has its own "
    "penalty; larger alphas drop the weakest terms."
)


@dataclass(frozen=True)
class View:
    """A table of text. Its first `left` columns are words, and the others are numbers."""

    title: str
    headers: list[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    left: int = 1
    # The positions of the rows that the later ones, up to the next, are measured against.
    baselines: Collection[int] = ()


# What a command prints: tables, and paragraphs as lists of lines.
Screen = list[View | list[str]]
Row = TypeVar("Row")
# Takes a row of a result table, and returns the text of one of its cells.
Cell = Callable[[dict[str, Any]], str]


def view(
    title: str,
    rows: Sequence[Row],
    columns: Mapping[str, Callable[[Row], str]],
    note: str = "",
    *,
    left: int = 1,
    most: int = MOST_ROWS,
    rest: str = "",
) -> View:
    """Build a table of the first `most` rows. `columns` maps headers to formatters of a row.

    Blank columns are left out. The first `left` columns are text, and so are left-aligned.
    `rest` names the file that has all the rows.
    """
    cells = {header: [write(row) for row in rows[:most]] for header, write in columns.items()}
    kept = {header: column for header, column in cells.items() if any(column)}
    if len(rows) > most:
        note = f"{note} The first {most} of {len(rows):,} rows".lstrip()
        note += f"; all are in {rest}." if rest else "."
    left = sum(header in kept for header in list(columns)[:left])
    return View(title, list(kept), list(zip(*kept.values(), strict=True)), note, left)


def cell(key: str, form: Callable[[Any], str] = number) -> Cell:
    """Return a function that formats `row[key]` with `form`, or as a blank if it is absent."""
    return lambda row: "" if row.get(key) is None else form(row[key])


def as_text(*keys: str) -> dict[str, Cell]:
    """Return `columns` for `view` that show these keys unformatted, with the keys as headers."""
    return {key: cell(key, str) for key in keys}


def digits(key: str, amount: int) -> Cell:
    """Return a function that formats `row[key]` to `amount` significant digits."""
    return cell(key, lambda value: number(value, amount))


def class_header(overview: Overview) -> str:
    """The header of a column that names the class whose odds an effect is on."""
    return f"class, against {overview.target.reference}"


def percent(value: float) -> str:
    return f"{value:.0%}"


def signed(value: float) -> str:
    return f"{'+' if value > 0 else ''}{number(value, 3)}"


def signed_percent(value: float) -> str:
    return f"{signed(value)}%"


def model_label(model: ModelSettings, *, named: bool = False) -> str:
    """The model with its searched option: `elastic net (0.5)` or, if `named`, `(l1_ratio 0.5)`."""
    if model.searched_value is None:
        return model.label
    option = f"{model.searched} " if named else ""
    return f"{model.label} ({option}{option_text(model.searched_value)})"


def option_text(ratio: float) -> str:
    """An option such as l1_ratio, with enough digits that 0.999 does not read as 1."""
    texts = (short(ratio, amount) for amount in range(2, 18))
    return next(text for text in texts if text != "1" or ratio == 1)


def ratio_text(ratio: float) -> str:
    """A ratio, with enough digits to show how far it is from 1."""
    if ratio == 1:
        return "1"
    needed = 2 - math.floor(math.log10(abs(ratio - 1)))
    return short(ratio, min(max(needed, 3), 12))


def p_text(p_value: float) -> str:
    return "<0.0001" if p_value < 1e-4 else short(p_value, 2)
