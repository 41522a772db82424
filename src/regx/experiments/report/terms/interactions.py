"""Columns that act together: one's effect in groups of rows that differ in the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.phrases import listing
from regx.targets.units import Effect, TargetUnits


class Group(NamedTuple):
    """The rows that meet some conditions, with one column's effect among them."""

    words: str
    share: float
    # A row for each of the interaction's points: the estimate and its interval's ends, or NaN.
    effects: Matrix


@dataclass(frozen=True)
class Interaction:
    # What acts together: each a place, or the column that stands for any near-copies. The first is
    # the one whose effect is shown.
    names: list[str]
    # All the table's columns that those stand for.
    columns: list[str]
    # Of several classes, the one whose chance is shown.
    outcome: str
    units: TargetUnits
    # How far it changes a prediction on average beyond what fewer of its columns could.
    movement: float
    movement_text: str
    # Of the first column: its values that are compared, in words too, and the baseline's place.
    unit: str
    is_category: bool
    points: Vector
    point_names: list[str]
    start: int
    # For each point, the share of the rows that are as far out from the start.
    reach: Vector
    groups: list[Group]

    @property
    def column(self) -> str:
        return self.names[0]

    @property
    def label(self) -> str:
        return f"{listing(self.names)} together"

    @property
    def is_clear(self) -> bool:
        """Whether two groups' intervals do not overlap, at some point."""
        return any(_are_apart(first, second) for _, first, second in self._comparisons())

    def sentences(self, level: float) -> Iterator[str]:
        """State the effect in the two groups where it differs most, at a value that many have."""

        def importance(comparison: tuple[int, Group, Group]) -> tuple[bool, float]:
            k, first, second = comparison
            difference = abs(first.effects[0] - second.effects[0])
            return _are_apart(first, second), difference * np.sqrt(self.reach[k])

        k, *pair = max(self._comparisons(), key=importance)
        first, second = sorted(pair, key=lambda group: -abs(group.effects[0]))
        larger, smaller = (self.units.change(Effect(*g.effects), level) for g in (first, second))
        setting = f"{'=' if self.is_category else 'at'} {self.point_names[k]}"
        yield (
            f"Among rows with {first.words}, {self.column} {setting}, against "
            f"{self.point_names[self.start]}, goes with {larger}."
        )
        yield f"Among those with {second.words}, it goes with {smaller}."

    def _comparisons(self) -> Iterator[tuple[int, Group, Group]]:
        """Yield each point with each two groups that have an effect there, cut to that effect."""
        for k in range(len(self.points)):
            at_point = (group._replace(effects=group.effects[k]) for group in self.groups)
            known = [group for group in at_point if not np.isnan(group.effects[0])]
            if k != self.start:
                yield from ((k, *pair) for pair in combinations(known, 2))

    @property
    def can_be_shown(self) -> bool:
        return any(True for _ in self._comparisons())


def _are_apart(first: Group, second: Group) -> bool:
    return bool(first.effects[1] > second.effects[2] or second.effects[1] > first.effects[2])
