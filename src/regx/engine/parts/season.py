"""A place in a cycle, such as the hour or the time of year, whose curve joins up at its ends."""

from collections.abc import Sequence

import numpy as np

from regx.engine.arrays import Matrix
from regx.engine.parts.column import TIME_BAR, Column, principal_components
from regx.engine.parts.part import Part, Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.term import Variable

# The most stretches between knots: in a year, one for each five days.
STRETCHES = 73
# The length scale of the smooth prior, as a share of the cycle.
SMOOTH_LENGTH = 0.3
# Each band: whether its prior is rough, and which of that prior's components it has.
BANDS = ((False, slice(8)), (True, slice(2, 20)), (True, slice(20, None)))
# Each unit has up to so many components of its own, and fewer if that would pass so many in all.
UNIT_COMPONENTS = 12
UNIT_COMPONENTS_IN_ALL = 10_000


class Season(Column):
    """A number on a circle, or levels such as the weekdays, each of which is free of the others."""

    def __init__(
        self, measure: Measure, variables: Sequence[Variable], rows: HeldRows, rules: TermRules
    ) -> None:
        super().__init__(measure, rows, rules)
        variable = variables[measure.column]
        assert variable.cycle is not None, "only a cycle has a season"
        self.cycle = variable.cycle
        self._places = rows.distinct(measure)
        spans = [np.ptp(rows.distinct(Measure(j))) for j, of in enumerate(variables) if of.is_time]
        self._is_seen_enough = all(span >= self.cycle.least_span for span in spans)
        self._levels = Axis(measure, len(variable.levels)) if variable.levels else None
        self._axes: dict[int, Axis] = {}
        self.main = self._with_stretches(STRETCHES)

    @property
    def varies(self) -> bool:
        return self._is_seen_enough and len(self._places) > 1

    def axis(self, resolution: int) -> Axis:
        # At the finest resolution, each half hour has a knot.
        return self._with_stretches(3 * (resolution - 1) // 2)

    def prior(self, axis: Axis, *, rough: bool) -> Matrix:
        """Return exp(-d) if rough, or else Matérn's 3/2, where d is the chord between knots."""
        if axis.knots is None:
            return np.diag(1.0 * (self.shares > 0))
        turns = (axis.knots - axis.knots[:, None]) / self.cycle.length
        chords = np.abs(np.sin(np.pi * turns)) / np.pi
        scaled = np.sqrt(3) * chords / SMOOTH_LENGTH
        return np.pad(np.exp(-chords) if rough else (1 + scaled) * np.exp(-scaled), (0, 1))

    def first_parts(self) -> list[Part]:
        if not self.varies:
            return []
        constant = np.ones((1, self.main.size))
        parts = []
        for band, (rough, chosen) in enumerate(((True, slice(None)),) if self._levels else BANDS):
            prior = self.prior(self.main, rough=rough)
            shapes = principal_components(self.main, prior, self.shares, constant).shapes[chosen]
            parts.append(Part(Role.SEASON, (self.main,), shapes, band, bar=TIME_BAR))
        return [self._as_asked(parts[0]), *(part for part in parts[1:] if part.width)]

    def for_each_level(self, levels: Axis) -> list[Part]:
        if not self.varies:
            return []
        count = int(np.clip(UNIT_COMPONENTS_IN_ALL // levels.size, 2, UNIT_COMPONENTS))
        axis, shapes, _ = self.components(17, rough=True)
        part = Part(Role.SEASON, (levels, axis), shapes[:count], copies=levels.size)
        return [part.dense_if_narrow()]

    def _with_stretches(self, most: int) -> Axis:
        """Return an axis round the whole cycle, with knots at the rows' places if those are few."""
        if self._levels:
            return self._levels
        most = min(most, len(self._places))
        if most not in self._axes:
            knots = np.linspace(0, self.cycle.length, most + 1)
            if most == len(self._places):
                knots = np.union1d(self._places, [0, self.cycle.length])
            elif not np.any(self._places % 1):
                # A knot between two days would be named as one of them, with another effect.
                knots = np.unique(knots.round())
            self._axes[most] = Axis(self.measure, len(knots) + 1, knots)
        return self._axes[most]
