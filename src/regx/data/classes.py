"""The classes of a target, however its cells spell them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from regx.config import Config
from regx.config.table import AUTO
from regx.data import name_hints
from regx.data.columns.cells import MISSING_MARKERS
from regx.data.columns.decoding import decode
from regx.data.columns.numbers import canonical_number, number_form
from regx.data.spellings import BOOLEANS, folded, in_order
from regx.data.table import Column, Table, Text
from regx.engine.arrays import Vector
from regx.engine.families.multinomial import Multinomial
from regx.errors import RegxError
from regx.phrases import listing

# Beside two classes, a value with fewer rows than this, and a tenth of the second's, is a slip.
FEWEST_IN_A_CLASS = 10
MOST_CLASSES = 50


@dataclass(frozen=True)
class Classes:
    """Each class under its commonest spelling. Of two, the second is the one that counts as 1."""

    names: tuple[str, ...]
    # The one that the others are compared with.
    reference: int = 0

    @property
    def positive(self) -> str | None:
        return self.names[1] if len(self.names) == 2 else None

    def value_of(self, level: str) -> float:
        """Its class's number; NaN for a level that is none of them."""
        return self._numbers.get(class_of(level), np.nan)

    def values(self, text: Text) -> Vector:
        return np.array([*map(self.value_of, text.levels), np.nan])[text.codes]

    @cached_property
    def _numbers(self) -> dict[str, float]:
        return {class_of(name): float(k) for k, name in enumerate(self.names)}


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


def classes_of(config: Config, table: Table, column: Column) -> Classes:
    """Of a target that is read as levels."""
    data, counts = config.data, list(class_counts(column).values())
    if data.event is not None:
        return _event(config, table, column)
    stray = len(counts) > 2 and counts[2] < min(FEWEST_IN_A_CLASS, counts[1] / 10)
    several = data.family == AUTO and len(counts) > 2 and not stray
    if several or data.family == Multinomial.name or column.levels is None:
        return _several_classes(config, column)
    return two_classes(config, table, column)


def _several_classes(config: Config, column: Column) -> Classes:
    """In sorted order. The commonest is the reference, unless the config names one."""
    commonest_first, wanted = list(class_counts(column)), config.data.reference
    if column.levels is None or len(commonest_first) > MOST_CLASSES:
        raise RegxError(
            f'"{column.name}" has over {MOST_CLASSES} different values, too many for classes.',
            "merge the rare ones, or check that it is the column to predict.",
        )
    if len(commonest_first) < 3:
        raise RegxError(
            f'"{column.name}" has fewer than three classes, which a multinomial model needs.',
            "leave --family out.",
        )
    names = Classes(tuple(in_order(commonest_first)))
    if np.isnan(reference := names.value_of(commonest_first[0] if wanted is None else wanted)):
        shown = listing([f'"{name}"' for name in names.names], 12)
        where = config.where("data.reference")
        raise RegxError(f'{where}: "{column.name}" has no "{wanted}", only {shown}.')
    return Classes(names.names, int(reference))


def _event(config: Config, table: Table, column: Column) -> Classes:
    """Censored, and then the event. Only yes and no, or 1 and 0, tell which is which."""
    names, positive = list(class_counts(column)), config.data.positive
    wanted = "true" if positive is None else class_of(positive)
    if positive is None and name_hints.no_event(column.name):
        raise RegxError(
            f'"{column.name}" is named as if a yes meant that the event did not happen.',
            "say which value marks the event: --set data.positive=0, or --set data.positive=1.",
        )
    if list(map(class_of, names)) == [wanted] and not column.missing:
        return Classes(("censored" if wanted != "censored" else "0", names[0]))
    if len(names) > 2 or (positive is None and {*map(class_of, names)} - {"true", "false"}):
        shown = listing([f'"{name}"' for name in names])
        hint = "name the value that marks the event, with --set data.positive=VALUE."
        raise RegxError(
            f'the event column "{column.name}" has {shown}, and not 1 and 0.',
            hint if len(names) <= 2 else "write 1 where the event happened, and 0 elsewhere.",
        )
    return two_classes(config, table, column)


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
            "correct the cell, or add a value that stands for unknown to data.missing_values. If "
            "it is a class of its own, pass --family multinomial; for a number, --family gaussian.",
        )
    commoner, rarer = names
    wanted = class_of(_usual_positive(commoner, rarer) if positive is None else positive)
    if class_of(commoner) == wanted:
        return Classes((rarer, commoner))
    if class_of(rarer) != wanted:
        raise RegxError(f'{where}: "{column.name}" has no "{positive}", only {shown}.')
    return Classes((commoner, rarer))


def _usual_positive(commoner: str, rarer: str) -> str:
    """The class that says yes: the one that the other denies, or else the rarer."""
    # Beside a 2, a 1 is only a code.
    says_yes = class_of(commoner) == "true" and (not number_form(rarer) or rarer == "-1")
    return commoner if says_yes or _denies(rarer, commoner) else rarer


def _denies(level: str, other: str) -> bool:
    """Whether it is a no, such as `0` or `negative`, or the other negated, such as `notsick`."""
    word, other_word = (re.sub(r"[\W_]", "", folded(text)) for text in (level, other))
    is_no = class_of(level) == "false" or word in ("negative", "neg", "none", "absent")
    return is_no or word in (f"{prefix}{other_word}" for prefix in ("no", "not", "non"))


def _first_place(table: Table, column: Column, level: str) -> str:
    """`sales.csv, line 214`."""
    for part in table.parts():
        decoded = decode(part, [column])
        text = cast(Text, decoded.values[column.name])
        if level in text.levels:
            row = np.argmax(text.codes == text.levels.index(level))
            return part.origin.at(int(decoded.lines[row]))
    return table.origin.name
