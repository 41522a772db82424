"""From a part of a table to the engine's block: usable rows only, and features by the recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from regx.engine.arrays import Index, Mask, Vector
from regx.engine.rows.blocks import Block
from regx.errors import RegxError
from regx.recipe.levels import LevelCodes
from regx.recipe.steps.step import Values, take_rows
from regx.recipe.training import Recipe
from regx.table.columns.decoding import decode
from regx.table.table import Column, DecodedPart, Origin, Part, Text
from regx.targets.classes import Classes
from regx.targets.transforms import Transform


class Read(NamedTuple):
    """The usable rows of one part, with the target not yet transformed."""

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


# By what a column holds: the faults that are refused, in order, and the hint for them.
_REFUSED = {
    "time": (["negative"], "correct the cell."),
    "weight": (
        ["missing", "negative"],
        "give every row a weight of zero or more; zero leaves the row out.",
    ),
    "number of trials": (
        ["missing", "negative"],
        "give every row zero or more trials; zero leaves the row out.",
    ),
    "entry": (["missing"], "fill the cell, with 0 if the row was at risk from the start."),
    "offset": (["missing"], "fill the cell, or remove the row."),
    "exposure": (
        ["missing", "zero", "negative"],
        "give every row an exposure above zero, or remove the row.",
    ),
}


@dataclass(frozen=True)
class Reading:
    """The columns that a block of rows is made from, and how."""

    recipe: Recipe
    target: Column
    weights: Column | None
    transform: Transform
    classes: Classes | None = None
    # Added to the linear predictor: an "offset" as it is, and an "exposure" by its logarithm. The
    # target is divided by any "trials", and the weights are multiplied by them.
    offsets: dict[str, Column] = field(default_factory=dict)
    duration: Column | None = None
    # Rows whose target lies outside it are left out.
    target_range: tuple[float, float] | None = None
    entry: Column | None = None
    strata: Column | None = None
    stratum_codes: LevelCodes | None = None

    @property
    def features(self) -> tuple[Column, ...]:
        """The column behind each of those of a block's `x`."""
        return (*self.recipe.features, *self.recipe.texts)

    def without_features(self) -> "Reading":
        """Return a reading of the same rows, for when only `extra` columns are wanted."""
        return replace(self, recipe=Recipe())

    def blank_code(self, name: str) -> int | None:
        """Return the number that a category's blank cells get, if it has any."""
        level_codes = self.recipe.level_codes.get(name)
        return level_codes.codes.get("") if level_codes else None

    def read(self, part: Part, extra: Sequence[Column] = ()) -> Read:
        """Read the rows that have a target within its range and some weight."""
        optional = filter(
            None, [self.weights, *self.offsets.values(), self.duration, self.entry, self.strata]
        )
        needed = (*extra, *self.recipe.sources.values(), self.target, *optional)
        columns = {column.name: column for column in needed}
        decoded = decode(part, list(columns.values()))
        # A date orders the rows in UTC, and gives its features by its own clock.
        in_utc = [column for column in extra if column.in_utc != columns[column.name].in_utc]
        extra_values = decoded.values | (decode(part, in_utc).values if in_utc else {})
        checked = partial(_checked_numbers, decoded, part.origin)
        y = target_values(decoded.values[self.target.name], self.classes)

        has_target = ~np.isnan(y)
        duration = checked("time", self.duration, has_target)
        if duration is not None:
            has_target &= ~np.isnan(duration)
        in_range = has_target
        if self.target_range is not None:
            in_range = has_target & (np.clip(y, *self.target_range) == y)
        weights = checked("weight", self.weights, in_range)
        trials = checked("number of trials", self.offsets.get("trials"), in_range)
        if trials is not None:
            y = shares(y, trials, part.origin, decoded.lines, self.target.name)
            weights = trials if weights is None else trials * weights
        used = in_range if weights is None else in_range & (weights > 0)

        if not self.recipe.knows_all_levels(decoded.values):
            raise changed("the table")
        x = self.recipe.encode(decoded.values, decoded.lines)
        offset = checked("offset", self.offsets.get("offset"), used)
        exposure = checked("exposure", self.offsets.get("exposure"), used)
        if exposure is not None:
            logarithm = np.log(np.where(used, exposure, 1.0))
            offset = logarithm if offset is None else logarithm + offset
        entry = checked("entry", self.entry, used)
        if self.entry and entry is not None and duration is not None:
            check_entries(
                np.where(used, entry, -np.inf),
                duration,
                part.origin,
                decoded.lines,
                self.entry.name,
            )
        stratum = None
        if self.strata and self.stratum_codes:
            stratum = self.stratum_codes.encode(cast(Text, decoded.values[self.strata.name]))
        rows = slice(None) if used.all() else np.flatnonzero(used)
        return Read(
            Block(x, y, weights, offset, exposure, duration, trials, entry, stratum).take(rows),
            decoded.lines[rows],
            np.arange(len(y))[rows],
            {column.name: take_rows(extra_values[column.name], rows) for column in extra},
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


def _checked_numbers(
    decoded: DecodedPart, origin: Origin, noun: str, column: Column | None, among: Mask
) -> Vector | None:
    """Return an optional column's numbers. Raise if a row in `among` has one that is refused."""
    if column is None:
        return None
    numbers = cast(Vector, decoded.values[column.name])
    has_fault = {"missing": np.isnan(numbers), "zero": numbers == 0, "negative": numbers < 0}
    faults, hint = _REFUSED[noun]
    for fault in faults:
        lines = decoded.lines[among & has_fault[fault]]
        if len(lines):
            where = f'{origin.at(int(lines[0]))}, column "{column.name}"'
            raise RegxError(f"{where}: the {noun} is {fault}.", hint)
    return numbers


def shares(successes: Vector, trials: Vector, origin: Origin, lines: Index, name: str) -> Vector:
    """Return successes over trials, or 0 with no trials. Raises at successes that cannot be."""
    faults = {
        "is not from 0 to the row's {trials:g} trials": (successes < 0) | (successes > trials),
        "is no whole number of successes": successes % 1 > 0,
    }
    for fault, has_fault in faults.items():
        if has_fault.any():
            row = int(has_fault.argmax())
            raise RegxError(
                f'{origin.at(int(lines[row]))}, column "{name}": {successes[row]:g} '
                f"{fault.format(trials=trials[row])}.",
                "correct it. For a share, pass --family binomial, with its trials as --weights.",
            )
    return successes / np.where(trials > 0, trials, 1.0)


def check_entries(entries: Vector, times: Vector, origin: Origin, lines: Index, name: str) -> None:
    """Raise at a row that enters no sooner than it leaves."""
    if (is_late := entries >= times).any():
        row = int(is_late.argmax())
        raise RegxError(
            f'{origin.at(int(lines[row]))}, column "{name}": the entry, {entries[row]:g}, is not '
            f"before the row's time, {times[row]:g}.",
            "correct the cell, or remove the row: it was never at risk.",
        )


def target_values(cells: Vector | Text, classes: Classes | None) -> Vector:
    """Return the target's cells as numbers: a class becomes its index among the `classes`."""
    return classes.values(cells) if classes and isinstance(cells, Text) else cast(Vector, cells)


def changed(name: str) -> RegxError:
    """Return the error for a table that gave other rows in a later pass."""
    return RegxError(f"{name} changed while it was being read.", "run again once it is complete.")
