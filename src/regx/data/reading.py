"""From a part of a table to the engine's block: usable rows only, and features by the recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import numpy as np

from regx.data.columns.decoding import decode
from regx.data.table import Column, Origin, Part, Text
from regx.engine.arrays import Index, Mask, Vector
from regx.engine.rows.blocks import Block
from regx.errors import RegxError
from regx.recipe.steps.step import Values
from regx.recipe.training import Recipe
from regx.targets.classes import Classes
from regx.targets.transforms import Transform


class Read(NamedTuple):
    """A part's usable rows, with the target as it is written."""

    block: Block
    lines: Index
    # Each row's place among all the rows of the part.
    places: Index
    # The other columns asked for, on the same rows.
    extra: Values
    # How many rows were left out, by the first reason that applies.
    no_target: int
    no_weight: int
    out_of_range: int


class Offsets(NamedTuple):
    """The columns that are added to the linear predictor, an exposure by its logarithm."""

    offset: Column | None = None
    exposure: Column | None = None


class _Cells(NamedTuple):
    """A decoded part, with what it takes to say where a cell is."""

    origin: Origin
    lines: Index
    values: Values

    def numbers(self, column: Column) -> Vector:
        return cast(Vector, self.values[column.name])

    def refuse(self, column: Column, faults: dict[str, Mask], among: Mask, hint: str) -> None:
        """Raise at the first row, `among` some, that has the first of these faults to occur."""
        for fault, has_fault in faults.items():
            lines = self.lines[among & has_fault]
            if len(lines):
                where = f'{self.origin.at(int(lines[0]))}, column "{column.name}"'
                raise RegxError(f"{where}: {fault}.", hint)


@dataclass(frozen=True)
class Reading:
    """The columns that a block of rows is made from, and how."""

    recipe: Recipe
    target: Column
    weights: Column | None
    transform: Transform
    classes: Classes | None = None
    offsets: Offsets = field(default_factory=Offsets)
    duration: Column | None = None
    # Rows whose target lies outside it are left out.
    target_range: tuple[float, float] | None = None

    @property
    def features(self) -> tuple[Column, ...]:
        return self.recipe.features

    def without_features(self) -> "Reading":
        """Return a reading of the same rows, for when only `extra` columns are wanted."""
        return replace(self, recipe=Recipe())

    def blank_code(self, name: str) -> int | None:
        """Return the number that a category's blank cells get, if it has any."""
        level_codes = self.recipe.level_codes.get(name)
        return level_codes.codes.get("") if level_codes else None

    def read(self, part: Part, extra: Sequence[Column] = ()) -> Read:
        """Read the rows that have a target within its range and some weight."""
        optional = filter(None, [self.weights, *self.offsets, self.duration])
        columns = [*self.recipe.sources.values(), self.target, *optional, *extra]
        decoded = decode(part, list({column.name: column for column in columns}.values()))
        cells = _Cells(part.origin, decoded.lines, decoded.values)
        y = target_values(cells.values[self.target.name], self.classes)

        has_target = ~np.isnan(y)
        duration = self._durations(cells, has_target)
        if duration is not None:
            has_target &= ~np.isnan(duration)
        in_range = has_target
        if self.target_range is not None:
            in_range = has_target & (np.clip(y, *self.target_range) == y)
        weights = self._weights(cells, in_range)
        used = in_range if weights is None else in_range & (weights > 0)

        if not self.recipe.knows_all_levels(cells.values):
            raise changed("the table")
        x = self.recipe.encode(cells.values, len(y))
        offset, exposure = self._offset_and_exposure(cells, used)
        rows = slice(None) if used.all() else np.flatnonzero(used)
        return Read(
            Block(x, y, weights, offset, exposure, duration).take(rows),
            cells.lines[rows],
            np.arange(len(y))[rows],
            {column.name: take_rows(cells.values[column.name], rows) for column in extra},
            no_target=int(np.count_nonzero(~has_target)),
            no_weight=int(np.count_nonzero(in_range & ~used)),
            out_of_range=int(np.count_nonzero(has_target & ~in_range)),
        )

    def load(self, part: Part, expected_rows: int) -> Block:
        """Read a part again, for a pass of a fit."""
        block = self.read(part).block
        if len(block.y) != expected_rows:
            raise changed(part.origin.name)
        return self.transformed(block)

    def transformed(self, block: Block) -> Block:
        """Return the block with its target on the scale that is fitted."""
        return block._replace(y=self.transform.forward(block.y))

    def _durations(self, cells: _Cells, used: Mask) -> Vector | None:
        if self.duration is None:
            return None
        times = cells.numbers(self.duration)
        cells.refuse(self.duration, {"the time is negative": times < 0}, used, "correct the cell.")
        return times

    def _weights(self, cells: _Cells, used: Mask) -> Vector | None:
        if self.weights is None:
            return None
        weights = cells.numbers(self.weights)
        faults = {"the weight is missing": np.isnan(weights), "the weight is negative": weights < 0}
        hint = "give every row a weight of zero or more; zero leaves the row out."
        cells.refuse(self.weights, faults, used, hint)
        return weights

    def _offset_and_exposure(
        self, cells: _Cells, used: Mask
    ) -> tuple[Vector | None, Vector | None]:
        """Return a block's `offset` and `exposure`. Each of the `used` rows must have a value."""
        offset = None
        if self.offsets.offset is not None:
            offset = cells.numbers(self.offsets.offset)
            faults = {"the offset is missing": np.isnan(offset)}
            cells.refuse(self.offsets.offset, faults, used, "fill the cell, or remove the row.")
        if self.offsets.exposure is None:
            return offset, None
        exposure = cells.numbers(self.offsets.exposure)
        faults = {
            "the exposure is missing": np.isnan(exposure),
            "the exposure is zero": exposure == 0,
            "the exposure is negative": exposure < 0,
        }
        hint = "give every row an exposure above zero, or remove the row."
        cells.refuse(self.offsets.exposure, faults, used, hint)
        logarithm = np.log(np.where(used, exposure, 1.0))
        return logarithm if offset is None else logarithm + offset, exposure


def target_values(cells: Vector | Text, classes: Classes | None) -> Vector:
    """Return the target's cells as numbers: a class is its place among the `classes`."""
    return classes.values(cells) if classes and isinstance(cells, Text) else cast(Vector, cells)


def take_rows(cells: Vector | Text, rows: slice | Index | Mask) -> Vector | Text:
    return Text(cells.codes[rows], cells.levels) if isinstance(cells, Text) else cells[rows]


def changed(name: str) -> RegxError:
    """Return the error for a table that gave other rows in a later pass."""
    return RegxError(f"{name} changed while it was being read.", "run again once it is complete.")
