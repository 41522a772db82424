"""A number's knots, lines and bends."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.parts.column import Column, principal_components
from regx.engine.parts.part import Part, Role
from regx.engine.parts.rows import HeldRows
from regx.engine.parts.rules import TermRules
from regx.engine.terms.axis import Axis, Measure
from regx.engine.terms.term import Variable

# The most knots in a curve, and on the axes of an interaction, where each set is within the last.
CURVE_KNOTS = 49
RESOLUTIONS = (33, 17, 9, 5, 3)
# A value is far if it lies beyond the middle 90% by more than this many times the span of those.
FAR = 1.0
# A gap of so many times the range sets a value apart; more, on a side that has far values.
STRAY = 3.0
STRAY_IN_TAIL = 10.0
# An interaction's knots leave out this share of the rows at each end.
TAIL = 0.002
# How much the value, the rank among the rows, and the rank among the values count in a position.
POSITION_SHARES = (0.3, 0.5, 0.2)
# A heap on one value, such as zero, counts as at most this share of the rows.
HEAP = 0.1
# The length scale of the smooth prior, in positions.
SMOOTH_LENGTH = 0.6
# Each band of a bend: whether its prior is rough, and which of that prior's components it has.
BEND_BANDS = ((False, slice(6)), (True, slice(2, 14)), (True, slice(14, None)))
# A number may get an effect for each value if it has at most so many, with so many rows for each.
MOST_VALUES = 1000
ROWS_PER_VALUE = 4
# A ratio or a difference has its knots at so many digits, so that rounding error sets none apart.
DERIVED_DIGITS = 6


def _rounded(values: Vector) -> Vector:
    exponents = np.floor(np.log10(np.fmax(np.abs(values), 1e-300)))
    scales = 10.0 ** np.minimum(DERIVED_DIGITS - 1 - exponents, 300)
    return np.asarray(np.round(values * scales) / scales)


class Number(Column):
    """A number's values have positions from 0 to 1, which mix the value with its rank.

    Knots are evenly spaced in position, and the priors' distances are in position too.
    """

    def __init__(
        self, measure: Measure, variables: Sequence[Variable], rows: HeldRows, rules: TermRules
    ) -> None:
        super().__init__(measure, rows, rules)
        values = measure.of(rows.block.x)
        if measure.other is not None:
            values = _rounded(values)
        is_present = ~np.isnan(values) & (rows.weights > 0)
        # Its distinct values, each with the weight of its rows.
        self.values, which = np.unique(values[is_present], return_inverse=True)
        self._counts: Array = np.bincount(which, rows.weights[is_present])
        if not len(self.values):
            self.values = np.zeros(1)
            self._counts = np.ones(1)
        low, high = self._quantiles(0.05, 0.95)
        margin = FAR * (high - low) if high > low else np.inf
        self._is_usual = (self.values >= low - margin) & (self.values <= high + margin)
        self.low, self.high = self.values[self._is_usual][[0, -1]]
        knots = np.unique(
            [*self.values[_spaced(self._positions, CURVE_KNOTS)], self.low, self.high]
        )
        # Only the line differs between the outermost two knots at each end, so only it carries on.
        reach = knots[-1] - knots[0] or max(abs(knots[0]), 1.0)
        knots = np.array([knots[0] - reach, *knots, knots[-1] + reach])
        self._gap_kinds = measure.gap_kinds(variables)
        size = len(knots) + self._gap_kinds
        self.main = Axis(measure, size, knots, extends=True, usual=(self.low, self.high))
        self._knots = knots
        self._has_strays = self._strays(measure.of(rows.elsewhere))

    def axis(self, resolution: int) -> Axis:
        return self._axes[resolution]

    def prior(self, axis: Axis, *, rough: bool) -> Matrix:
        """Return exp(-d) between knots if rough, or else Matérn's 3/2. Gaps are independent."""
        knots = cast(Vector, axis.knots)
        # Far values lie apart from the rest, so that a mistyped one bends nothing else.
        beyond = (knots - np.clip(knots, self.low, self.high)) / (self.high - self.low or 1.0)
        positions = np.interp(knots, self.values, self._positions)
        positions += POSITION_SHARES[0] * np.sign(beyond) * np.log1p(np.abs(beyond))
        distances = np.abs(positions - positions[:, None])
        scaled = np.sqrt(3) * distances / SMOOTH_LENGTH
        prior: Matrix = np.diag(0.5 * (self._rows.shares([axis]) > 0))
        on_knots = slice(len(knots))
        prior[on_knots, on_knots] = np.exp(-distances) if rough else (1 + scaled) * np.exp(-scaled)
        return prior

    def first_parts(self) -> list[Part]:
        gaps = len(self._knots) + np.flatnonzero(self.shares[len(self._knots) :])
        parts = self._lines() if len(self.values) > 1 else []
        if len(gaps):
            parts.append(Part(Role.GAPS, (self.main,), np.eye(self.main.size)[gaps], bar=0.0))
        return parts

    def further_parts(self) -> list[Part]:
        if len(self.values) < 3 or self._bounds:
            return []
        if self.direction:
            return self._rises()
        bends = {rough: self._bends(rough=rough) for rough in (False, True)}
        parts = [
            Part(Role.BEND, (self.main,), bends[rough][components], band)
            for band, (rough, components) in enumerate(BEND_BANDS)
        ]
        most_values = min(MOST_VALUES, self._counts.sum() / ROWS_PER_VALUE)
        if CURVE_KNOTS / 2 < len(self.values) <= most_values:
            each_value = Axis(self.measure, len(self.values) + self._gap_kinds, self.values)
            parts.append(Part.of_each_place(Role.VALUES, each_value))
        return [part for part in parts if part.width]

    def ramps(self, resolution: int) -> Matrix:
        """Return on an interaction's axis a table for each segment, which rises by 1 along it."""
        axis = self.axis(resolution)
        ramps = np.triu(np.ones((axis.size - 2, axis.size)), 1)
        # A gap has the mean of the rows that have a value.
        shares = self._rows.shares([axis])[:-1]
        ramps[:, -1] = ramps[:, :-1] @ shares / shares.sum()
        return np.asarray(self.direction * (ramps - ramps[:, -1:]))

    def _strays(self, elsewhere: Vector) -> Mask:
        """Return whether the table has a stray value below these rows' lowest, and above.

        A value strays if a wide gap lies between it and the rest. The line stops short of it, as it
        would have learned to if the value, which is often a typing error, were among these rows.
        """
        low, high = self.values[[0, -1]]
        has_strays = []
        for beyond, has_tail in (
            (low - elsewhere, low < self.low),
            (elsewhere - high, high > self.high),
        ):
            gaps = np.diff(np.sort(beyond[beyond > 0]), prepend=0.0)
            has_strays.append(np.any(gaps > (STRAY_IN_TAIL if has_tail else STRAY) * (high - low)))
        return np.array(has_strays)

    def _quantiles(self, *shares: float) -> Vector:
        below = self._counts.cumsum() / self._counts.sum()
        # A share that is met exactly must not depend on rounding.
        return np.asarray(self.values[np.searchsorted(below, np.array(shares) - 1e-12)])

    @cached_property
    def _positions(self) -> Vector:
        counts = np.minimum(self._counts, HEAP * self._counts.sum())
        measures = (
            np.clip(self.values, self.low, self.high),
            counts.cumsum() - counts / 2,
            np.arange(len(counts)),
        )
        from_0_to_1 = [(rising - rising[0]) / (rising[-1] - rising[0] or 1) for rising in measures]
        return np.asarray(POSITION_SHARES @ np.array(from_0_to_1))

    @cached_property
    def _axes(self) -> dict[int, Axis]:
        chosen = np.arange(len(self.values))
        if len(chosen) > RESOLUTIONS[0]:
            low, high = self._quantiles(TAIL, 1 - TAIL)
            chosen = chosen[self._is_usual & (low <= self.values) & (self.values <= high)]
        by_size: dict[int, Axis] = {}
        axes = {}
        for resolution in RESOLUTIONS:
            chosen = chosen[_spaced(self._positions[chosen], resolution)]
            axis = Axis(self.measure, len(chosen) + 1, self.values[chosen])
            axes[resolution] = by_size.setdefault(axis.size, axis)
        return axes

    def _centred(self, on_knots: Matrix) -> Matrix:
        """Return tables on the main axis that average zero where there is a value, and at gaps."""
        shares = self.shares[: len(self._knots)]
        # Far from zero, the mean is taken from the first knot, which keeps its digits.
        on_knots = np.atleast_2d(on_knots - on_knots[..., 1:2])
        centred = on_knots - (on_knots @ shares / shares.sum())[:, None]
        return np.pad(centred, ((0, 0), (0, self._gap_kinds)))

    def _deviation(self, table: Matrix) -> float:
        size = np.abs(table).max()
        return float(size * np.sqrt(np.sum((table / size) ** 2 * np.abs(self.shares))))

    @cached_property
    def _clipped_line(self) -> Matrix:
        return self._centred(np.clip(self._knots, self.low, self.high))

    def _lines(self) -> list[Part]:
        """Return the line, and the clipped and logarithmic ones that may take its place."""
        knots = self._knots
        is_binary = len(self.values) == 2
        unit = self.high - self.low if is_binary else self._deviation(self._clipped_line)
        middle = self.values[len(self.values) // 2]
        is_skewed = len(self.values) > 10 and self.high - middle > 3 * (middle - self.low)
        # Under a link, a line that carried on into a long tail would multiply without end.
        may_explode = is_skewed and not (self._rows.family.is_least_squares or self._bounds)
        is_flat_beyond = self._has_strays | [False, may_explode]
        reach = np.where(is_flat_beyond, knots[[1, -2]], knots[[0, -1]])
        line = Part(Role.LINE, (self.main,), self._centred(np.clip(knots, *reach)) / unit)
        if self.direction:
            line = replace(line, low=0.0) if self.direction > 0 else replace(line, high=0.0)
        parts = [self._as_asked(line, unit)]
        if self._bounds:
            return parts
        rival = replace(line, bar=2.0)
        if not self._is_usual.all():
            parts.append(replace(rival, role=Role.CLIPPED_LINE, tables=self._clipped_line / unit))
        if self.values[0] > 0 and is_skewed:
            log = self._centred(np.log(np.clip(knots, knots[1], knots[-2])))
            parts.append(replace(rival, role=Role.LOG_LINE, tables=log / self._deviation(log)))
        return parts

    def _bends(self, *, rough: bool) -> Matrix:
        """Return the components of a prior, less what a line can do. They are flat at the ends."""
        count = len(self._knots)
        prior = self.prior(self.main, rough=rough)
        prior[count:] = 0.0
        (line,) = self._clipped_line / self._deviation(self._clipped_line)
        fixed = np.array([np.arange(self.main.size) < count, line])
        shapes = principal_components(self.main, prior, self.shares, fixed).shapes
        shapes[:, [0, count - 1]] = shapes[:, [1, count - 2]]
        return shapes[: len(self.values) - 2]

    def _rises(self) -> list[Part]:
        """Return a monotone curve's bends: ramps of a few widths, with weights of 0 or more."""
        inner = self._knots[1:-1]
        parts = []
        for band, resolution in enumerate((5, 13, CURVE_KNOTS)):
            ends = inner[_spaced(np.interp(inner, self.values, self._positions), resolution)]
            ramps = np.clip((self._knots - ends[:-1, None]) / np.diff(ends)[:, None], 0, 1)
            tables = self.direction * self._centred(ramps)
            parts.append(Part(Role.BEND, (self.main,), tables, band, low=0.0))
            if len(ends) == len(inner):
                break
        return parts


def _spaced(positions: Vector, most: int) -> Index:
    """Return which rising positions are nearest to `most` evenly spaced ones; all, if so few."""
    if len(positions) <= most:
        return np.arange(len(positions))
    even = np.linspace(positions[0], positions[-1], most)
    # A position that is halfway between two must not be settled by rounding error.
    places = np.interp(even, positions, np.arange(len(positions))).round(6)
    return np.unique(places.round().astype(int))
