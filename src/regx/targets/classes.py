"""The classes of a target, however its cells spell them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, cast

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Vector
from regx.errors import RegxError
from regx.phrases import listing
from regx.table.columns.cells import MISSING_MARKERS
from regx.table.columns.decoding import decode
from regx.table.columns.numbers import canonical_number, number_form
from regx.table.spellings import BOOLEANS, folded
from regx.table.table import Column, Table, Text
from regx.targets.settings import TargetSettings

MOST_CLASSES = 50


@dataclass(frozen=True)
class Classes:
    """Each class under its commonest spelling. Of two, the second is the one that counts as 1."""

    names: tuple[str, ...]
    # The one that the others are compared with.
    reference: int = 0

    def name_of(self, value: float) -> str:
        return self.names[int(value)]

    def value_of(self, level: str) -> float:
        """The number of a level's class; NaN for a level that is none of them."""
        return self._numbers.get(class_of(level), np.nan)

    def values(self, text: Text) -> Vector:
        return np.array([*map(self.value_of, text.levels), np.nan])[text.codes]

    @cached_property
    def _numbers(self) -> dict[str, float]:
        return {class_of(name): float(k) for k, name in enumerate(self.names)}


def class_of(level: str) -> str:
    """Return a canonical spelling of a class: `Yes`, `y` and `1` all give "true"."""
    word = folded(level)
    return BOOLEANS.get(word) or canonical_number(word, ".") or word


def class_counts(column: Column) -> dict[str, int]:
    """How many rows each class has, commonest first. `NA` and its like are no class."""
    levels = column.levels or {}
    spellings = defaultdict(list)
    missing = {class_of(repr(value)) for value in column.placeholders}
    for level in sorted(levels, key=lambda level: (-levels[level], level)):
        if level not in MISSING_MARKERS and class_of(level) not in missing:
            spellings[class_of(level)].append(level)
    counts = {same[0]: sum(levels[level] for level in same) for same in spellings.values()}
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


def quoted(names: Sequence[str], most: int = 6) -> str:
    """List the names in quotes: `"a", "b" and "c"`."""
    return listing([f'"{name}"' for name in names], most)


def refuse_too_many(column: Column) -> NoReturn:
    raise RegxError(
        f'"{column.name}" has over {MOST_CLASSES} different values, too many for classes.',
        "merge the rare ones, or check that it is the column to predict.",
    )


def two_classes(table: Table, column: Column, settings: TargetSettings) -> Classes:
    """The column's two classes, with the positive one last. Raises if it has more or fewer."""
    counts = class_counts(column)
    names = list(counts)
    shown = quoted(names)
    if len(names) == 1 and column.missing:
        raise RegxError(
            f'"{column.name}" is {shown} wherever it is not blank, and a blank may mean the other '
            "class, or that it is not known.",
            "fill in the other class.",
        )
    if len(names) < 2 and column.levels is not None:
        raise RegxError(
            f'"{column.name}" is the same in every row, so there is nothing to predict.'
        )
    if len(names) != 2:
        message = f'"{column.name}" has more than two classes{f": {shown}" if names else ""}.'
        if names and 10 * counts[names[2]] < counts[names[1]]:
            message = f'{_first_occurrence(table, column, names[2])}, column "{column.name}": '
            message += f'"{names[2]}" is neither of the two classes, "{names[0]}" and "{names[1]}".'
        raise RegxError(
            message,
            "correct the cell, or add a value that stands for unknown to data.missing_values. If "
            "it is a class of its own, pass --family multinomial; for a number, --family gaussian.",
        )
    commoner, rarer = names
    positive = settings.positive
    wanted = class_of(_usual_positive(commoner, rarer) if positive is None else positive)
    if class_of(commoner) == wanted:
        return Classes((rarer, commoner))
    if class_of(rarer) != wanted:
        where = settings.where("data.positive")
        raise RegxError(f'{where}: "{column.name}" has no "{positive}", only {shown}.')
    return Classes((commoner, rarer))


def _usual_positive(commoner: str, rarer: str) -> str:
    """Choose the positive class: the one that reads as a yes, or else the rarer."""
    # Beside a 2, a 1 is only a code.
    says_yes = class_of(commoner) == "true" and (not number_form(rarer) or rarer == "-1")
    return commoner if says_yes or _denies(rarer, commoner) else rarer


def _denies(level: str, other: str) -> bool:
    """Whether `level` is a no, such as `0` or `negative`, or negates `other`, as `notsick` does."""
    word, other_word = (re.sub(r"[\W_]", "", folded(text)) for text in (level, other))
    is_no = class_of(level) == "false" or word in ("negative", "neg", "none", "absent")
    return is_no or word in (f"{prefix}{other_word}" for prefix in ("no", "not", "non"))


def _first_occurrence(table: Table, column: Column, level: str) -> str:
    """Return where the level first occurs, for an error message: `sales.csv, line 214`."""
    for part in table.parts():
        decoded = decode(part, [column])
        text = cast(Text, decoded.values[column.name])
        if level in text.levels:
            row = np.argmax(text.codes == text.levels.index(level))
            return part.origin.at(int(decoded.lines[row]))
    return table.origin.name
