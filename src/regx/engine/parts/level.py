"""The level of a series: the ways in which it may move in time, and how each carries on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.parts.column import TIME_BAR, Column
from regx.engine.parts.part import Part, Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.term import Variable

# The most knots in the past, for all the rows and for each unit.
KNOTS = 120
UNIT_KNOTS = 17
# With many units each has fewer knots, so that there are about this many in all.
UNIT_KNOTS_IN_ALL = 16_000
# Knots run on for so many times the span of the rows. Beyond them the level is flat.
REACH = 4.0
KNOTS_AHEAD = 12
# The times in which a slope or a departure fades to 1 / e, in spans.
LINE_LIFE = 1.0
TREND_LIFE = 0.1
MEMORY_LIFE = 0.02
# A line lasts longer, in proportion, once it explains so many times what the rest of its term does.
STRAIGHT = 300.0
# A trend is smooth, so it needs a component for only one knot in so many.
KNOTS_PER_TREND_COMPONENT = 4
# Shocks have knots of their own: at most so many, with so many rows for each.
MOST_SHOCKS = 1500
# With fewer times than this, neither a short memory nor shocks can be told from noise.
LONG_SERIES = 900
ROWS_PER_SHOCK = 3


class Level(Column):
    """The governing time. Its curve is a sum of movements, each with a variance of its own.

    By band, they are a line, a trend whose slope wanders, a random walk, and a short memory. Each
    table is the movement that one random impulse sets off, on into the future. So the fitted curve
    carries on as expected: slopes fade, a walk stays put, and a memory dies away.
    """

    def __init__(
        self, measure: Measure, variables: Sequence[Variable], rows: HeldRows, rules: TermRules
    ) -> None:
        super().__init__(measure, rows, rules)
        self._times = rows.distinct(measure)
        self._span = float(np.ptp(self._times)) or 1.0
        self._gap_kinds = measure.gap_kinds(variables)
        self._axes: dict[int, Axis] = {}
        self.main = self._on(self._running_on(self._knots(KNOTS)), self._gap_kinds)

    def axis(self, resolution: int) -> Axis:
        if resolution not in self._axes:
            self._axes[resolution] = self._on(self._knots(resolution))
        return self._axes[resolution]

    def prior(self, axis: Axis, *, rough: bool) -> Matrix:
        """Return a random walk's covariance, so that an interaction stays as it last was."""
        elapsed = np.append(1 + _in_spans(axis), 0.0)
        return np.asarray(np.minimum.outer(elapsed, elapsed))

    def first_parts(self) -> list[Part]:
        if len(self._times) < 2:
            return []
        movements = self._movements(self.main)
        if len(self._times) < LONG_SERIES:
            movements.pop()
        line, *others = (
            Part(Role.LEVEL, (self.main,), tables, band, bar=0.0)
            for band, tables in enumerate(movements)
        )
        return [self._as_asked(replace(line, bar=TIME_BAR)), *others]

    def shocks(self) -> list[Part]:
        """Return an effect for each moment, which says nothing of the next, if the rows can tell.

        Without it, what the rows of one day share would pass for evidence of seasons and
        interactions.
        """
        count = min(MOST_SHOCKS, len(self._times), len(self._rows.weights) // ROWS_PER_SHOCK)
        if count < 3 or count < min(len(self._times), LONG_SERIES // ROWS_PER_SHOCK):
            return []
        knots = self._at_shares(np.linspace(0, 1, count))
        axis = self._on(np.append(knots, 2 * knots[-1] - knots[-2]), self._gap_kinds)
        return [Part.of_each_place(Role.SHOCKS, axis, bar=0.0).dense_if_narrow()]

    def for_each_level(self, levels: Axis) -> list[Part]:
        if len(self._times) < 2:
            return []
        count = int(np.clip(UNIT_KNOTS_IN_ALL // levels.size, 2, UNIT_KNOTS))
        axis = self._on(self._running_on(self._knots(count, of_unit=True)))
        return [
            Part(Role.LEVEL, (levels, axis), tables, band, copies=levels.size).dense_if_narrow()
            for band, tables in enumerate(self._movements(axis)[: min(count - 1, 3)])
        ]

    def _movements(self, axis: Axis) -> list[Matrix]:
        """Return the tables of the line, the trend, the walk and the memory."""
        times = _in_spans(axis)
        past = times[times <= 1, None]
        steps = np.diff(past, axis=0, prepend=-np.inf)
        has_begun = times >= past
        since = (times - past) * has_begun

        def impulses(life: float) -> Matrix:
            """Return the sizes of the impulses that keep up the variance of what fades."""
            return np.sqrt(-np.expm1(-2 * steps / life))

        line = _fading_line(times, LINE_LIFE)[None]
        trend = impulses(TREND_LIFE) * -np.expm1(-since / TREND_LIFE)
        walk = np.sqrt(steps[1:]) * has_begun[1:]
        memory = impulses(MEMORY_LIFE) * np.exp(-since / MEMORY_LIFE) * has_begun
        shares = self._rows.shares([axis])[: len(times)]
        line, trend, walk, memory = (_rotated(of, shares) for of in (line, trend, walk, memory))
        trend = trend[: 2 + len(past) // KNOTS_PER_TREND_COMPONENT]
        at_gaps = (0, 0), (0, axis.size - len(times))
        return [np.pad(tables, at_gaps) for tables in (line, trend, walk, memory)]

    def _knots(self, most: int, *, of_unit: bool = False) -> Vector:
        """Return up to so many of the times. They lie closer at the end, which matters most."""
        if len(self._times) <= most:
            return self._times
        even = np.linspace(1, 0, most)
        ago = even**2 if of_unit else (even + even**3) / 2
        return self._at_shares(1 - ago)

    def _at_shares(self, shares: Vector) -> Vector:
        """Return the times that lie at these shares of the way through their list."""
        return np.unique(self._times[(shares * (len(self._times) - 1)).round().astype(int)])

    def _running_on(self, knots: Vector) -> Vector:
        """Return the knots with further ones in the future, ever wider apart."""
        first = max(1 / len(self._times), MEMORY_LIFE / 4)
        return np.append(knots, knots[-1] + self._span * np.geomspace(first, REACH, KNOTS_AHEAD))

    def _on(self, knots: Vector, gap_kinds: int = 1) -> Axis:
        usual = self._times[0], self._times[-1]
        return Axis(self.measure, len(knots) + gap_kinds, knots, usual=usual)


def with_lasting_lines(parts: Sequence[Part], sizes: Vector, dispersion: float) -> list[Part]:
    """Return the parts, with each level's line fading more slowly, the straighter it has been.

    `sizes` are the cuts in the deviance that the parts bring. Only the future changes.
    """
    lasting = list(parts)
    for k, line in enumerate(parts):
        if line.role is Role.LEVEL and line.band == 0:
            is_rest = [
                part is not line and part.role is Role.LEVEL and part.measures == line.measures
                for part in parts
            ]
            straightness = sizes[k] / (sizes[is_rest].sum() + dispersion)
            lasting[k] = _with_life(line, LINE_LIFE * max(straightness / STRAIGHT, 1.0))
    return lasting


def _with_life(line: Part, life: float) -> Part:
    axis = line.axes[-1]
    times = _in_spans(axis)
    tables = line.tables.reshape(-1, axis.size).copy()
    slopes = (tables[:, 1] - tables[:, 0]) / times[1]
    tables[:, : len(times)] = tables[:, :1] + slopes[:, None] * _fading_line(times, life)
    return replace(line, tables=tables.reshape(line.tables.shape))


def _fading_line(times: Vector, life: float) -> Vector:
    """Return a line with a slope of 1, which fades after the last row."""
    return np.asarray(np.minimum(times, 1) - life * np.expm1(-np.maximum(times - 1, 0) / life))


def _in_spans(axis: Axis) -> Vector:
    """Return a time's knots, with the first row at 0 and the last at 1."""
    assert axis.knots is not None, "a time has knots"
    first, last = axis.usual
    return np.asarray((axis.knots - first) / (last - first or 1.0))


def _rotated(tables: Matrix, shares: Vector) -> Matrix:
    """Return centred tables with the same prior, which are uncorrelated on the rows.

    The first moves the rows most, with a variance of 1. Those that move none are left out.
    """
    centred = tables - (tables @ shares / shares.sum())[:, None]
    variances, vectors = np.linalg.eigh((centred * shares) @ centred.T)
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1]
    return np.asarray(vectors[:, kept].T @ centred / np.sqrt(variances[-1]))
