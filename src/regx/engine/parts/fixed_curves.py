"""Bases with a feature for each of the additive model's shapes, for fits with their own penalties.

The shapes are made from the columns alone. A learned model only says which of them are wanted.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Matrix, Vector
from regx.engine.fitter import Design
from regx.engine.parts import column_of
from regx.engine.parts.column import Column
from regx.engine.parts.interactions import interaction
from regx.engine.parts.part import Part, Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.parts.tables import on_axes
from regx.engine.rows.blocks import Block
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.grid import Grid
from regx.engine.terms.lookup import Lookup
from regx.engine.terms.term import Learned, TrainingRows, Variable

SMOOTH = (Role.BEND, Role.VALUES, Role.INTERACTION)
# A number with up to so many values has an effect for each, while there is room for them.
FEW_VALUES = 12
ROOM_FOR_VALUES = 300


class Components(Lookup):
    """A lookup table with a feature for each shape of some parts, which are penalised apart."""

    def __init__(self, variables: Sequence[Variable], parts: Sequence[Part]) -> None:
        axes = [Axis.finest(side) for side in zip(*(part.axes for part in parts), strict=True)]
        tables = np.vstack([on_axes(part, np.eye(part.width), axes) for part in parts])
        super().__init__(variables, axes, tables)
        self._by_cell = np.ascontiguousarray(tables.T)
        self._parts = np.repeat(np.arange(len(parts)), [part.width for part in parts])
        self._roles = [part.role for part in parts for _ in range(part.width)]

    def is_smooth(self, position: int) -> bool:
        return self._roles[position] in SMOOTH

    @property
    def has_each_value(self) -> bool:
        return Role.VALUES in self._roles

    def is_indicator(self, position: int) -> bool:
        return self._roles[position] is Role.GAPS

    def gap_shares(self, means: Vector) -> Vector:
        return np.asarray(means[[role is Role.GAPS for role in self._roles]])

    def expand(self, x: Matrix, out: Matrix, start: int) -> None:
        values = np.empty((len(self.tables), len(x)))
        Grid.of(self.axes, x).expand(self._by_cell, values)
        out[:, start : start + len(values)] = values.T

    def learn(self, training: TrainingRows, means: Vector) -> Learned:
        return super().learn(training, means)._replace(parts=self._parts)


class _Band(NamedTuple):
    """The first `width` components of one band of a bend or an interaction; all, if None."""

    measures: tuple[Measure, ...]
    band: int
    width: int | None = None


class FixedCurves:
    """Makes the counterparts with curves of a design of straight lines, from a block of rows."""

    def __init__(self, lines: Design, block: Block) -> None:
        self._lines = lines
        self._variables = lines.basis.variables
        # Time and its cycles have terms of their own: see `inference/time_terms.py`.
        self._numbers = [
            Measure(j)
            for j, variable in enumerate(self._variables)
            if variable.levels is None and not (variable.is_time or variable.cycle)
        ]
        self._rows = HeldRows(lines.family, block)
        self._column = cache(self._new_column)
        self._line_of_role = cache(self._new_lines)

    def for_selection(self) -> Design:
        """Return the design with a line and a smooth bend for each number, for the group lasso.

        Each column keeps its penalty factor and its group. A group lasso takes no bounds.
        """
        bends = [self._part(_Band((measure,), 0)) for measure in self._numbers]
        lines = [self._line(measure, Role.CLIPPED_LINE) for measure in self._numbers]
        basis = self._basis([*lines, *filter(None, bends)])
        constraints = Constraints.none(basis)
        for j in range(len(self._variables)):
            factor, _, _ = self._lines.constraints.of_term(j)
            constraints.set_factor(j, factor)
        for group in self._lines.constraints.joined_terms():
            constraints.join(group)
        return replace(self._lines, basis=basis, standardise=True, constraints=constraints)

    def for_effects(
        self, learned: Sequence[Part], stand_ins: Mapping[int, int], straight: Collection[int]
    ) -> list[Basis]:
        """Return the bases that effects may be adjusted with, the richest first.

        They have the shapes of the `learned` parts, and a smooth bend for every number. The first
        also has each line's square, unshrunk: a bend too slight to show can confound all the same.
        Lines are flat at far values, but in the `straight` columns. `stand_ins` maps each copy
        that is left out to the column that takes its place.
        """
        roles = defaultdict(list)
        for part in learned:
            if part.role in (Role.LINE, Role.CLIPPED_LINE, Role.LOG_LINE):
                roles[_standing_in(part, stand_ins)[0]].append(part.role)
        lines: list[Part] = []
        for measure in self._numbers:
            first = Role.LINE if measure.column in straight else Role.CLIPPED_LINE
            lines += dict.fromkeys(self._line(measure, role) for role in (first, *roles[measure]))
        squares = filter(None, map(self._square, self._numbers))
        smooth = [*self._smooth_parts(learned, stand_ins), *self._each_value()]
        return [self._basis([*lines, *squares, *smooth]), self._basis([*lines, *smooth])]

    def _smooth_parts(
        self, learned: Sequence[Part], stand_ins: Mapping[int, int]
    ) -> Iterator[Part]:
        """Yield the bends and interactions that there is room for, the smoothest bands first."""
        bands = [band for part in learned for band in _bands_of(part, stand_ins)]
        bands += [_Band((measure,), 0) for measure in self._numbers]
        room = plan.most_effects_components(self._lines.family)
        taken = set()
        for band in sorted(bands, key=lambda band: (band.band, len(band.measures))):
            key = band.measures, band.band
            if room > 0 and key not in taken and (part := self._part(band)):
                taken.add(key)
                yield part.take(np.arange(part.width) < room)
                room -= part.width

    def _each_value(self) -> Iterator[Part]:
        """Yield for each number with few values a flag of each. A bend would blur a jump.

        A flag is divided by the root of its share of the rows, so that all are shrunk alike.
        """
        room = ROOM_FOR_VALUES
        for measure in self._numbers:
            column = self._column(measure)
            shares = column.shares[: self._knot_count(measure)]
            values = np.flatnonzero(shares > 0)
            # A line and its square do for three values.
            if 3 < len(values) <= min(FEW_VALUES, room):
                flags = np.eye(column.main.size)[values] / np.sqrt(shares[values, None])
                # They are flat beyond the ends.
                flags[:, [0, len(shares) - 1]] = flags[:, [1, len(shares) - 2]]
                room -= len(values)
                yield Part(Role.VALUES, (column.main,), flags)

    def _part(self, band: _Band) -> Part | None:
        """Return the part that is this band, or None if the rows do not allow it."""
        columns = list(map(self._column, band.measures))
        if len(columns) == 1 and columns[0].measure.other is None:
            if band.measures[0] not in self._numbers:
                return None
            key = band.measures, Role.BEND, band.band
            return next((part for part in columns[0].further_parts() if part.key == key), None)
        part = interaction(columns, band.band)
        return part and part.take(np.arange(part.width) < (band.width or part.width))

    def _line(self, measure: Measure, role: Role) -> Part:
        """Return a number's line of this kind, or else its plain one."""
        lines = self._line_of_role(measure)
        return lines.get(role, lines[Role.LINE])

    def _new_lines(self, measure: Measure) -> dict[Role, Part]:
        """Return a number's kinds of line. That of a constant is zero."""
        column = self._column(measure)
        zero = Part(Role.LINE, (column.main,), np.zeros((1, column.main.size)))
        return {part.role: part for part in (zero, *column.first_parts())}

    def _square(self, measure: Measure) -> Part | None:
        """Return the square of a number's clipped line, if it has three values or more."""
        line = self._line(measure, Role.CLIPPED_LINE)
        square = np.square(line.dense_tables)
        has_bend = np.count_nonzero(self._column(measure).shares[: self._knot_count(measure)]) > 2
        return replace(line, tables=square) if has_bend else None

    def _gaps(self, measure: Measure) -> Part:
        """Return a flag for each of a number's kinds of gap."""
        axis = self._column(measure).main
        kinds = len(self._variables[measure.column].gap_names)
        return Part(Role.GAPS, (axis,), np.eye(kinds, axis.size, self._knot_count(measure)))

    def _knot_count(self, measure: Measure) -> int:
        return self._column(measure).main.size - measure.gap_kinds(self._variables)

    def _basis(self, parts: Sequence[Part]) -> Basis:
        """Return the basis with a term for each set of measures, and each number's gaps."""
        by_term = defaultdict(list)
        for part in (*parts, *map(self._gaps, self._numbers)):
            if part.width:
                by_term[part.measures].append(part)
        terms = [Components(self._variables, of_term) for of_term in by_term.values()]
        return Basis(self._variables, tables=terms)

    def _new_column(self, measure: Measure) -> Column:
        return column_of(measure, self._variables, self._rows, TermRules())


def _bands_of(part: Part, stand_ins: Mapping[int, int]) -> list[_Band]:
    """Return the bands that can do what a learned part does, with no bounds."""
    measures = _standing_in(part, stand_ins)
    if part.role is Role.VALUES:
        return [_Band(measures, 1), _Band(measures, 2)]
    if part.role is Role.INTERACTION and part.is_bounded:
        return [_Band(measures, 0), _Band(measures, 1)]
    return [_Band(measures, part.band, part.width)] if part.role in SMOOTH else []


def _standing_in(part: Part, stand_ins: Mapping[int, int]) -> tuple[Measure, ...]:
    """Return a part's measures or, if it uses a copy that is left out, the columns to use instead.

    A copy may be in other units, so a ratio or a difference then becomes a pair of columns.
    """
    if part.columns.isdisjoint(stand_ins):
        return part.measures
    return tuple(map(Measure, sorted({stand_ins.get(j, j) for j in part.columns})))
