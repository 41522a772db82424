"""From a part of a table to the engine's block: usable rows only, and levels as numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from regx.data.spellings import respellings
from regx.data.table import Column, Part, Text, decode
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.prepare import POOL_ROWS
from regx.engine.rows import Block
from regx.errors import RegxError

# Past this many levels, those too rare for any fit to keep share one basis column.
MANY_LEVELS = 500


class Read(NamedTuple):
    block: Block
    lines: Index
    # The other columns asked for, on the same rows.
    extra: dict[str, Vector | Text]
    no_target: int
    no_weight: int


@dataclass(frozen=True)
class Reading:
    """`codes` gives, for each category among the features, every level's number."""

    features: tuple[Column, ...]
    target: Column
    weights: Column | None
    log: bool
    codes: dict[str, dict[str, int]] = field(default_factory=dict)

    def read(self, part: Part, extra: Sequence[Column] = ()) -> Read:
        columns = [*self.features, self.target, *([self.weights] if self.weights else []), *extra]
        decoded = decode(part, list({column.name: column for column in columns}.values()))
        values, lines = decoded.values, decoded.lines
        y = cast(Vector, values[self.target.name])
        used = ~np.isnan(y)
        no_target, weights = len(y) - int(used.sum()), None
        if self.weights is not None:
            weights = cast(Vector, values[self.weights.name])
            hint = "give every row a weight of zero or more; zero leaves the row out."
            for bad, fault in ((np.isnan(weights), "is missing"), (weights < 0, "is negative")):
                refuse(part, lines, used & bad, self.weights.name, f"the weight {fault}.", hint)
            used &= weights > 0
        if self.log:
            fault = "data.transform is log, and this target is not above zero."
            hint = "set data.transform to none, or correct the cell."
            refuse(part, lines, used & (y <= 0), self.target.name, fault, hint)
        rows = slice(None) if used.all() else np.flatnonzero(used)
        x = as_matrix([self._numbers(c.name, values[c.name]) for c in self.features], len(y))
        block = Block(x, y, weights).take(rows)
        if self.log:
            block = block._replace(y=np.log(block.y))
        others = {column.name: _take(values[column.name], rows) for column in extra}
        return Read(block, lines[rows], others, no_target, len(y) - no_target - len(block.y))

    def load(self, part: Part, expected: int) -> Block:
        block = self.read(part).block
        if len(block.y) != expected:
            raise changed(part.origin.name)
        return block

    def _numbers(self, name: str, values: Vector | Text) -> Vector:
        if not isinstance(values, Text):
            return values
        codes = self.codes[name]
        if any(level not in codes for level in values.levels):
            raise changed("the table")
        numbers = [*(codes[level] for level in values.levels), codes.get("", 0)]
        return np.array(numbers, dtype=np.float64)[values.codes]


def as_matrix(columns: Sequence[Vector], rows: int) -> Matrix:
    """Columns side by side, in row order. Copying in short runs keeps the work in the cache."""
    x, step = np.empty((rows, len(columns))), 4096
    for start in range(0, rows if columns else 0, step):
        x[start : start + step] = np.array([c[start : start + step] for c in columns]).T
    return x


def level_codes(
    column: Column, rows: int, weighted: bool, merge: bool
) -> tuple[tuple[str | None, ...], dict[str, int]]:
    """A category's basis levels, and each of its own levels' place among them."""
    counts = dict(column.levels or {})
    respelt = respellings(counts) if merge else {}
    for rare, usual in respelt.items():
        counts[usual] += counts.pop(rare)
    levels = in_order(counts)
    if column.missing:
        levels.append("")
        counts[""] = column.missing
    # Any fit on a tenth of the rows or more would pool these, so they may be merged early.
    fewest = min(POOL_ROWS, rows / 1000) if len(levels) > MANY_LEVELS and not weighted else 0
    kept = [level for level in levels if counts[level] >= fewest]
    codes = dict.fromkeys(levels, len(kept)) | {level: k for k, level in enumerate(kept)}
    codes |= {rare: codes[usual] for rare, usual in respelt.items()}
    return (*kept, *([None] if len(kept) < len(levels) else [])), codes


def in_order(levels: Iterable[str]) -> list[str]:
    """Sorted as numbers if all of them are, or else as text."""
    ordered = sorted(levels)
    try:
        return sorted(ordered, key=float)
    except ValueError:
        return ordered


def refuse(part: Part, lines: Index, bad: Mask, column: str, fault: str, hint: str) -> None:
    if bad.any():
        raise RegxError(f'{part.origin.at(int(lines[bad][0]))}, column "{column}": {fault}', hint)


def changed(name: str) -> RegxError:
    return RegxError(f"{name} changed while it was being read.", "run again once it is complete.")


def _take(values: Vector | Text, rows: Any) -> Vector | Text:
    return Text(values.codes[rows], values.levels) if isinstance(values, Text) else values[rows]
