"""The two classes of a yes-or-no target, however its cells spell them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import cast

import numpy as np

from regx.config import Config
from regx.data.columns.cells import MISSING_MARKERS
from regx.data.columns.decoding import decode
from regx.data.columns.numbers import canonical_number
from regx.data.spellings import BOOLEANS, folded
from regx.data.table import Column, Table, Text
from regx.engine.arrays import Vector
from regx.errors import RegxError
from regx.phrases import listing


@dataclass(frozen=True)
class Classes:
    """Each class under its commonest spelling."""

    negative: str
    positive: str

    def value_of(self, level: str) -> float:
        """1 or 0; NaN for a level that is neither."""
        values = {class_of(self.negative): 0.0, class_of(self.positive): 1.0}
        return values.get(class_of(level), np.nan)

    def values(self, text: Text) -> Vector:
        return np.array([*map(self.value_of, text.levels), np.nan])[text.codes]


def class_of(level: str) -> str:
    """What the spellings of one class share: `Yes`, `y` and `1` are all true."""
    word = folded(level)
    return BOOLEANS.get(word) or canonical_number(word, ".") or word


def class_counts(column: Column) -> dict[str, int]:
    """How many rows each class has, commonest first. `NA` and its like are no class."""
    levels, spellings = column.levels or {}, defaultdict(list)
    missing = {class_of(repr(value)) for value in column.placeholders}
    for level in sorted(levels, key=lambda level: (-levels[level], level)):
        if level not in MISSING_MARKERS and class_of(level) not in missing:
            spellings[class_of(level)].append(level)
    counts = {same[0]: sum(levels[level] for level in same) for same in spellings.values()}
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


def two_classes(config: Config, table: Table, column: Column) -> Classes:
    positive, where = config.data.positive, config.where("data.positive")
    names = list(counts := class_counts(column))
    shown = listing([f'"{name}"' for name in names])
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
            message = f'{_first_place(table, column, names[2])}, column "{column.name}": '
            message += f'"{names[2]}" is neither of the two classes, "{names[0]}" and "{names[1]}".'
        raise RegxError(
            message,
            "regx predicts a number, or one of two classes. Correct the cell, or add a value that "
            "stands for unknown to data.missing_values. If it is a number, pass --family gaussian.",
        )
    wanted = "true" if positive is None else class_of(positive)
    if class_of(names[0]) == wanted:
        return Classes(names[1], names[0])
    if positive is not None and class_of(names[1]) != wanted:
        raise RegxError(f'{where}: "{column.name}" has no "{positive}", only {shown}.')
    return Classes(*names)


def _first_place(table: Table, column: Column, level: str) -> str:
    """`sales.csv, line 214`."""
    for part in table.parts():
        decoded = decode(part, [column])
        text = cast(Text, decoded.values[column.name])
        if level in text.levels:
            row = np.argmax(text.codes == text.levels.index(level))
            return part.origin.at(int(decoded.lines[row]))
    return table.origin.name
