"""A row's cells as the model's numbers and levels: `recipe`'s rules for new rows, as expressions.

An export takes plain numbers and ISO dates, as a database holds them. It reads no units.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import numpy as np

from regx.caching import cached_property
from regx.export.expressions import (
    Cell,
    Constants,
    Document,
    Expression,
    Named,
    Node,
    among,
    call,
    choice,
    filled,
    is_gap,
    match,
)
from regx.model.schema import SavedModel
from regx.recipe.categories import LevelMatcher
from regx.recipe.columns import CategoryColumn, NumberColumn, TextColumn
from regx.recipe.numbers import FRACTION_MARGIN
from regx.recipe.placeholders import FAR_WIDTHS, all_customary_codes
from regx.table.columns.cells import MISSING_MARKERS
from regx.table.spellings import BOOLEANS, tidy

# Longer codes may be equal as numbers, and so match only as they are written.
MOST_DIGITS = 15
_CODES = Constants("codes for a missing value", tuple(all_customary_codes()))
_TRUTH = {word: float(meaning == "true") for word, meaning in BOOLEANS.items() if word.isalpha()}


class Cells:
    """Reads the table's columns for one model. Each is read once, however many terms use it."""

    def __init__(self, model: SavedModel) -> None:
        self._model = model
        self._columns = {column.name: column for column in model.columns}
        self.text = cache(self._text)
        self.written_number = cache(self._written_number)
        self.number = cache(self._number)

    def _text(self, name: str) -> Node:
        """Return a cell without its outer spaces, and "" if it is among `data.missing_values`."""
        text = Named(f"{name} text", call("text", Cell(name)))
        if not (words := self._missing_words):
            return text
        return Named(f"{name} text", choice((among(text, "missing", words), ""), otherwise=text))

    def parsed(self, name: str, value: Node, wanted: str) -> Node:
        """Return what was read from a cell, or else a gap. A cell that is not blank is an error."""
        if name in self._model.reading.coerce:
            return value
        text = call("text", Cell(name))
        is_blank = among(call("lower", text), "blank", self._blanks)
        refusal = call("refuse", f"{name} is not {wanted}: ", text)
        return filled(value, choice((is_blank, None), otherwise=refusal))

    def _written_number(self, name: str) -> Node:
        """Return a cell's number, which may yet be a placeholder."""
        column = self._columns.get(name)
        number = call("number", Cell(name))
        if isinstance(column, NumberColumn) and column.binary:
            word = Named(f"{name} word", call("lower", call("text", Cell(name))))
            number = filled(number, match(word, "truth", _TRUTH, None))
        return Named(f"{name} number", self.parsed(name, number, "a plain number"))

    def _number(self, name: str) -> Node:
        """Return a cell's number, with a gap for any that stands for a missing value."""
        written = self.written_number(name)
        column = self._columns.get(name)
        gaps = []
        if codes := [*self._model.placeholders.get(name, ()), *self._missing_numbers]:
            gaps.append(self.has_code(name, codes))
        if isinstance(column, NumberColumn) and self._model.detect_placeholders:
            margin = FAR_WIDTHS * (column.high - column.low)
            lowest = max(column.low - margin, 0.0) if column.low >= 0 else column.low - margin
            is_far = written < lowest
            if not column.is_time:
                is_far |= written > column.high + margin
            gaps.append(is_far & is_customary(written))
        cases: list[tuple[Node, Expression]] = [(condition, None) for condition in gaps]
        if isinstance(column, NumberColumn) and column.unit == "%":
            is_bare = call("abs", written) > FRACTION_MARGIN * max(-column.low, column.high)
            message = f"{name} is a fraction, such as 0.2 for 20%, and cannot be: "
            cases.append((is_bare, call("refuse", message, call("text", Cell(name)))))
        if not cases:
            return written
        cases.insert(0, (is_gap(written), None))
        return Named(f"{name} value", choice(*cases, otherwise=written))

    def has_code(self, name: str, codes: Iterable[float]) -> Node:
        """Return whether a cell is one of these numbers, in single precision or in double."""
        with np.errstate(over="ignore"):
            both = np.array([(code, np.float32(code)) for code in codes])
        return among(self.written_number(name), "placeholders", both[np.isfinite(both)].tolist())

    def level(self, column: CategoryColumn) -> Node:
        """Return a cell's level as `level_label` writes it, or else its text."""
        name = column.name
        text = self.text(name)
        level: Expression = text
        if blank := "" in column.shares and level_label(column, ""):
            markers = sorted(MISSING_MARKERS) if column.spelling == "numbers" else []
            level = choice((among(text, "blank", ["", *markers]), blank), otherwise=level)
        if spellings := _spellings(column):
            tidied = Named(f"{name} tidied", call("tidy", text))
            level = match(tidied, f"{name} spellings", spellings, level)
            # A level stays itself, even if it could be a spelling of another.
            if kept := [old for old in column.shares if spellings.get(tidy(old), old) != old]:
                level = choice((among(text, f"{name} levels", kept), text), otherwise=level)
        if codes := _codes(column):
            number = Named(f"{name} code", call("number", Cell(name)))
            level = match(number, f"{name} codes", codes, level)
        return text if level is text else Named(f"{name} level", level)

    def ngrams(self, column: TextColumn) -> Node:
        splitting = Document(f"{column.name} splitting", column.splitting.model_dump())
        return Named(f"{column.name} words", call("ngrams", self.text(column.name), splitting))

    @property
    def date_format(self) -> str:
        """How training wrote its dates, for `strptime`; "" if that is not known."""
        reading = self._model.reading
        return reading.date_format or reading.settled_date_format or ""

    @cached_property
    def _missing_numbers(self) -> list[float]:
        numbers = []
        for word in self._model.reading.missing_values:
            with suppress(ValueError):
                numbers.append(float(word.replace(",", ".")))
        return [number for number in numbers if np.isfinite(number)]

    @cached_property
    def _missing_words(self) -> list[str]:
        wholes = [f"{number:.0f}" for number in self._missing_numbers if number.is_integer()]
        words = [word.strip() for word in self._model.reading.missing_values]
        return [*words, *wholes, *(f"{whole}.0" for whole in wholes)]

    @cached_property
    def _blanks(self) -> list[str]:
        """What may stand for no number or date, in lower case. SQLite lowers only ASCII."""
        words = ["", *sorted(MISSING_MARKERS), *self._missing_words]
        return [lower for word in words for lower in (word.lower(), word.encode().lower().decode())]


def is_customary(number: Node) -> Node:
    return call("member", call("abs", number), _CODES)


def level_label(column: CategoryColumn, level: str) -> str:
    """Return a level as an export writes it: a blank has a name, which no other level has."""
    label = level or "(missing)"
    while not level and label in column.shares:
        label = f"({label})"
    return label


def _spellings(column: CategoryColumn) -> dict[str, str]:
    """Map the usual spellings of each level, and of what it means, to the level `predict` takes."""
    meanings: dict[str, str] = {}
    for meaning in column.meanings.values():
        words = [word for word, truth in BOOLEANS.items() if truth == meaning]
        # A database writes a date in ISO form, with a space before any time of day.
        dates = [meaning.replace("T", " "), f"{meaning} 00:00:00"]
        cased = [spelling for word in words for spelling in _in_each_case(word)]
        meanings |= dict.fromkeys(cased or [meaning, *dates], meaning)
    matcher = LevelMatcher(column, meanings)
    levels = [] if column.spelling == "numbers" else filter(None, column.shares)
    cells = [spelling for level in levels for spelling in _in_each_case(tidy(level))]
    cells += [level.lstrip("0") for level in column.shares if level.isdigit() and cells]
    spellings = {cell: matcher.training_level(cell) for cell in (*cells, *meanings) if cell}
    return {cell: level for cell, level in spellings.items() if level in column.shares}


def _in_each_case(text: str) -> list[str]:
    return [text, text.lower(), text.upper(), text.title(), text.capitalize()]


def _codes(column: CategoryColumn) -> dict[float, str]:
    """Map numbers to the levels that are those codes, so that `2.0` and `02` are both `2`."""
    if column.spelling != "numbers":
        return {}
    levels: dict[float, list[str]] = {}
    for level in column.shares:
        if re.fullmatch(r"-?\d+(\.\d+)?", level) and len(level) <= MOST_DIGITS:
            levels.setdefault(float(level), []).append(level)
    return {code: level for code, (level, *others) in levels.items() if not others}
