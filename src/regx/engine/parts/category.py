"""A category's levels, as the parts of its terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regx.engine.arrays import Matrix
from regx.engine.parts.column import Column
from regx.engine.parts.part import Part, Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.term import Variable

# The most levels of a category in an interaction that is not named, and in one with time.
MOST_LEVELS = 200
MOST_UNITS = 25_000


class Category(Column):
    def __init__(
        self, measure: Measure, variables: Sequence[Variable], rows: HeldRows, rules: TermRules
    ) -> None:
        super().__init__(measure, rows, rules)
        levels = variables[measure.column].levels or ()
        self.main = Axis(measure, len(levels))
        self._is_named = np.array([level is not None for level in levels])

    @property
    def can_interact(self) -> bool:
        return super().can_interact and self.main.size <= MOST_LEVELS

    @property
    def can_have_own_curves(self) -> bool:
        """Whether each level may have its own curve in time."""
        return super().can_interact and self.main.size <= MOST_UNITS

    def axis(self, resolution: int) -> Axis:
        return self.main

    def prior(self, axis: Axis, *, rough: bool) -> Matrix:
        return np.diag(1.0 * ((self.shares > 0) & self._is_named))

    def first_parts(self) -> list[Part]:
        """Return an effect for each level or, where there are two, the one difference."""
        seen = np.flatnonzero(self.shares)
        if len(seen) < 2:
            return []
        if len(seen) == self.main.size == 2:
            difference = np.array([[0.0, 1.0]]) - self.shares[1]
            return [self._as_asked(Part(Role.LINE, (self.main,), difference))]
        levels = Part.of_each_place(Role.LEVELS, self.main)
        if self._bounds:
            return [self._as_asked(replace(levels, tables=levels.dense_tables, copies=1))]
        return [self._as_asked(levels.dense_if_narrow())]
