"""From a part of a table to the engine's block: usable rows only, and levels as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from regx.data.columns.decoding import decode
from regx.data.spellings import in_order, respellings
from regx.data.table import Column, DecodedPart, Part, Text
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.rows.blocks import Block
from regx.errors import RegxError
from regx.targets.classes import Classes
from regx.targets.transforms import Transform


class Read(NamedTuple):
    """A part's usable rows, with the target as it is written."""

    block: Block
    lines: Index
    # Each row's place among all the rows of the part.
    places: Index
    # The other columns asked for, on the same rows.
    extra: dict[str, Vector | Text]
    no_target: int
    no_weight: int
    out_of_range: int


class Offsets(NamedTuple):
    """The columns that are added to the linear predictor, an exposure by its logarithm."""

    offset: Column | None = None
    exposure: Column | None = None

    def read(self, part: Part, decoded: DecodedPart, used: Mask) -> tuple[Vector | None, ...]:
        """A block's `offset` and `exposure`. Each of the `used` rows must have a value."""
        offset, exposure = (cast(Vector | None, c and decoded.values[c.name]) for c in self)
        check = partial(refuse, part, decoded.lines)
        if self.offset is not None and offset is not None:
            hint = "fill the cell, or remove the row."
            check(used & np.isnan(offset), self.offset.name, "the offset is missing.", hint)
        if self.exposure is None or exposure is None:
            return offset, None
        hint = "give every row an exposure above zero, or remove the row."
        faults = {"missing": np.isnan(exposure), "zero": exposure == 0, "negative": exposure < 0}
        for fault, bad in faults.items():
            check(used & bad, self.exposure.name, f"the exposure is {fault}.", hint)
        return np.log(np.where(used, exposure, 1.0)) + (0 if offset is None else offset), exposure


@dataclass(frozen=True)
class Reading:
    """`codes` gives, for each category among the features, every level's number."""

    features: tuple[Column, ...]
    target: Column
    weights: Column | None
    transform: Transform
    codes: dict[str, dict[str, int]] = field(default_factory=dict)
    classes: Classes | None = None
    offsets: Offsets = field(default_factory=Offsets)
    duration: Column | None = None
    # Rows whose target lies outside it are left out.
    target_range: tuple[float, float] | None = None

    def read(self, part: Part, extra: Sequence[Column] = ()) -> Read:
        columns = [
            *self.features,
            self.target,
            *filter(None, [self.weights, *self.offsets, self.duration]),
            *extra,
        ]
        decoded = decode(part, list({column.name: column for column in columns}.values()))
        values, lines = decoded.values, decoded.lines
        y = target_values(values[self.target.name], self.classes)
        used, duration = ~np.isnan(y), None
        if self.duration is not None:
            duration, hint = cast(Vector, values[self.duration.name]), "correct the cell."
            refuse(
                part,
                lines,
                used & (duration < 0),
                self.duration.name,
                "the time is negative.",
                hint,
            )
            used &= ~np.isnan(duration)
        no_target, weights = len(y) - int(used.sum()), None
        if self.target_range is not None:
            used &= np.clip(y, *self.target_range) == y
        out_of_range = len(y) - no_target - int(used.sum())
        if self.weights is not None:
            weights = cast(Vector, values[self.weights.name])
            hint = "give every row a weight of zero or more; zero leaves the row out."
            for bad, fault in ((np.isnan(weights), "is missing"), (weights < 0, "is negative")):
                refuse(part, lines, used & bad, self.weights.name, f"the weight {fault}.", hint)
            used &= weights > 0
        rows = slice(None) if used.all() else np.flatnonzero(used)
        x = as_matrix([self._numbers(c.name, values[c.name]) for c in self.features], len(y))
        offset, exposure = self.offsets.read(part, decoded, used)
        block = Block(x, y, weights, offset, exposure, duration).take(rows)
        others = {column.name: _take(values[column.name], rows) for column in extra}
        no_weight = len(y) - no_target - out_of_range - len(block.y)
        places = np.arange(len(y))[rows]
        return Read(block, lines[rows], places, others, no_target, no_weight, out_of_range)

    def without_features(self) -> "Reading":
        """Return a reading of the same rows, for when only `extra` columns are wanted."""
        return replace(self, features=())

    def blank_code(self, name: str) -> int | None:
        """Return the number that a category's blank cells get, if it has any."""
        return self.codes.get(name, {}).get("")

    def load(self, part: Part, expected: int) -> Block:
        block = self.read(part).block
        if len(block.y) != expected:
            raise changed(part.origin.name)
        return self.transformed(block)

    def transformed(self, block: Block) -> Block:
        """The block with its target on the scale that is fitted."""
        return block._replace(y=self.transform.forward(block.y))

    def _numbers(self, name: str, values: Vector | Text) -> Vector:
        if not isinstance(values, Text):
            return values
        codes = self.codes[name]
        if any(level not in codes for level in values.levels):
            raise changed("the table")
        numbers = [*(codes[level] for level in values.levels), codes.get("", 0)]
        return np.array(numbers, dtype=np.float64)[values.codes]


def target_values(values: Vector | Text, classes: Classes | None) -> Vector:
    return classes.values(values) if classes and isinstance(values, Text) else cast(Vector, values)


def as_matrix(columns: Sequence[Vector], rows: int) -> Matrix:
    """Columns side by side, in row order. Copying in short runs keeps the work in the cache."""
    x, step = np.empty((rows, len(columns))), 4096
    for start in range(0, rows if columns else 0, step):
        x[start : start + step] = np.array([c[start : start + step] for c in columns]).T
    return x


def level_codes(
    column: Column, max_levels: int | None, merge: bool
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
    commonest = set(sorted(levels, key=lambda level: -counts[level])[:max_levels])
    kept = [level for level in levels if level in commonest]
    codes = dict.fromkeys(levels, len(kept)) | {level: k for k, level in enumerate(kept)}
    codes |= {rare: codes[usual] for rare, usual in respelt.items()}
    return (*kept, *([None] if len(kept) < len(levels) else [])), codes


def refuse(part: Part, lines: Index, bad: Mask, column: str, fault: str, hint: str) -> None:
    if bad.any():
        raise RegxError(f'{part.origin.at(int(lines[bad][0]))}, column "{column}": {fault}', hint)


def changed(name: str) -> RegxError:
    return RegxError(f"{name} changed while it was being read.", "run again once it is complete.")


def _take(values: Vector | Text, rows: Any) -> Vector | Text:
    return Text(values.codes[rows], values.levels) if isinstance(values, Text) else values[rows]
