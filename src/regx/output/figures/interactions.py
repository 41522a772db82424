"""The additive model's terms of several columns: as lines along one of them, or as heat maps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from regx.caching import cached_property
from regx.output.charts.axes import Axis, Scale, Values, named_axis, span
from regx.output.charts.chart import Chart, Panel, Ramp
from regx.output.charts.colours import PALETTE
from regx.output.charts.marks import SMALL_DOT, Mark, dots, horizontal_rule, line
from regx.output.figures.common import along, column_label, curve_axis, first_of
from regx.phrases import calendar_value

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome
    from regx.experiments.cv.shapes import Shape, ShapeAxis

MOST_PAIRS = 12
# Of the terms with three or four axes, so many get small multiples.
MOST_HIGHER = 3
# By a term's number of axes: how many values of each are drawn, after the first. The second axis
# has a line for each value, and the others a panel.
VALUES_DRAWN = {1: (), 2: (4,), 3: (3, 3), 4: (3, 2, 2)}
# The most levels along the x axis of a panel of lines, and the most that a heat map names.
MOST_LEVELS = 4
MOST_NAMED = 18
# A category with more levels than this gets lines for a few, and no heat map.
MOST_MAPPED = 60
MOST_DOTS = 20


@dataclass(frozen=True)
class Interaction:
    """A term's grid of effects, whose first axis is drawn across.

    That is a date's, or else the one of most knots. An axis is indexed by its knots, and then
    its levels.
    """

    name: str
    axes: list[ShapeAxis]
    # An effect is NaN where no training row is near.
    effects: Values
    shares: Values

    @classmethod
    def of(cls, shape: Shape) -> Interaction:
        sizes = [(bool(axis.calendar), len(axis.knots), axis.size) for axis in shape.axes]
        order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
        effects = np.where(shape.shares > 0, shape.values, np.nan)
        axes = [shape.axes[k] for k in order]
        return cls(shape.name, axes, effects.transpose(order), shape.shares.transpose(order))

    @cached_property
    def drawn(self) -> list[list[int]]:
        """For each axis, the indices that its panels of lines show."""
        across = self.axes[0]
        counts = [across.size if self._is_ordered else MOST_LEVELS, *VALUES_DRAWN[len(self.axes)]]
        if len(self.axes) == 2 and self.axes[1].calendar == "weekday":
            counts[1] = self.axes[1].size
        return [self._typical(position, most) for position, most in enumerate(counts)]

    @property
    def _is_ordered(self) -> bool:
        """Whether the first axis has knots, or weekdays or months, which lines can join."""
        return bool(len(self.axes[0].knots) or self.axes[0].calendar)

    def _typical(self, position: int, most: int) -> list[int]:
        """Return an axis's levels that matter most, or its places at even quantiles of the rows.

        A level matters by its share of the rows times the size of its effects.
        """
        axis = self.axes[position]
        shares = _totals(self.shares, position)
        if not len(axis.knots) and not axis.calendar:
            weights = _totals(self.shares * np.abs(self.effects), position)
            largest = [k for k in np.argsort(-weights, kind="stable")[:most].tolist() if shares[k]]
            return sorted(largest, key=lambda k: -shares[k])
        usual = list(range(len(axis.knots))[axis.usual]) or np.flatnonzero(shares).tolist()
        if len(usual) <= most:
            return usual
        below = np.cumsum(shares[usual])
        quantiles = np.searchsorted(below, below[-1] * (np.arange(most) + 0.5) / most)
        # Where most rows have one value, the quantiles would all be that one.
        if len(set(quantiles)) == 1:
            quantiles = np.array([0, quantiles[0], len(usual) - 1])
        return [usual[k] for k in np.unique(quantiles)]

    @property
    def suits_lines(self) -> bool:
        """Whether lines would show all of a pair's rows, or a heat map would have too many."""
        if any(len(axis.levels) > MOST_MAPPED for axis in self.axes):
            return True
        return all(
            set(np.flatnonzero(_totals(self.shares, k))) <= set(drawn)
            for k, drawn in enumerate(self.drawn)
        )

    def panels(self, y_axis: Axis) -> list[Panel]:
        """Return a panel of lines for each drawn value of any third and fourth axes, on one scale.

        A panel with no rows is left out, unless it is the only one.
        """
        indices = self.drawn[0]
        x_axis, x = along(self.axes[0], indices)
        y_axis = replace(y_axis, ends=span(0.0, self.effects[np.ix_(*self.drawn)]))
        panels = []
        for given in product(*self.drawn[2:]):
            marks = []
            for partner, colour in zip(product(*self.drawn[1:2]), PALETTE, strict=False):
                y = np.moveaxis(self.effects, 0, -1)[partner + given][indices]
                if not np.isnan(y).all():
                    marks += self._marks(x, y, colour, self._setting(1, partner))
            if marks:
                title = self._setting(2, given) or self.name
                panels.append(Panel(x_axis, y_axis, [horizontal_rule(0), *marks], title=title))
        return panels or [Panel(x_axis, y_axis, title=self.name)]

    def _marks(self, x: Values, y: Values, colour: str, name: str) -> list[Mark]:
        """Return a line that breaks where there are no rows. Unordered levels are not joined."""
        if not self._is_ordered:
            return [dots(x, y, colour, name)]
        # Of many points, only those that no line reaches get a dot.
        is_gap = np.pad(np.isnan(y), 1, constant_values=True)
        is_dotted = (is_gap[:-2] & is_gap[2:]) | (len(x) <= MOST_DOTS)
        return [line(x, y, colour, name), dots(x[is_dotted], y[is_dotted], colour, pen=SMALL_DOT)]

    def _setting(self, first: int, indices: tuple[int, ...]) -> str:
        """Name a place on each axis from `first` on, as in `age at 40, town = north, Mon`."""
        places = []
        for axis, k in zip(self.axes[first:], indices, strict=False):
            name = f"{axis.column} {'at' if k < len(axis.knots) else '='} "
            label = grid_labels(axis)[k]
            places.append(label if axis.calendar else name + label)
        return ", ".join(places)


def _totals(cells: Values, position: int) -> Values:
    """Sum a grid over all its axes but one. A NaN counts as zero."""
    others = tuple(k for k in range(cells.ndim) if k != position)
    return np.asarray(np.nansum(cells, axis=others))


def pairs_chart(cv: CVOutcome) -> Chart | None:
    """Plot the largest terms of two axes."""
    shapes = [shape for shape in cv.shapes if len(shape.axes) == 2]
    if not shapes:
        return None
    effect_axis, subject = curve_axis(cv)
    panels = [
        pair.panels(effect_axis)[0] if pair.suits_lines else _heat_map(pair, effect_axis)
        for pair in map(Interaction.of, shapes[:MOST_PAIRS])
    ]
    title = first_of(f"What each pair adds to {subject}", len(panels), len(shapes), "largest")
    return Chart(title, panels, min(len(panels), 2), height=200)


def higher_chart(cv: CVOutcome, rank: int) -> Chart | None:
    """Plot one term of three or four axes as small multiples. The largest has a `rank` of 0."""
    shapes = [shape for shape in cv.interactions if len(shape.axes) > 2]
    if rank >= len(shapes):
        return None
    effect_axis, subject = curve_axis(cv)
    shape = shapes[rank]
    panels = Interaction.of(shape).panels(effect_axis)
    columns = min(len(panels), 3 if len(shape.axes) == 3 else 2)
    return Chart(f"What {shape.name} adds to {subject}", panels, columns, height=170)


def _heat_map(pair: Interaction, effect_axis: Axis) -> Panel:
    """Plot the pair's whole grid of effects, with equal cells for all knots and levels."""
    largest = np.abs(np.nan_to_num(pair.effects)).max() or 1.0
    ramp = Ramp("RdBu_r", Scale(effect_axis, -largest, largest))
    x, y = np.meshgrid(*map(np.arange, pair.effects.shape), indexing="ij")
    marks = ramp.heat_map(pair.effects, x - 0.5, x + 0.5, y)
    x_axis = _grid_axis(pair.axes[0], most_knots=3)
    y_axis = _grid_axis(pair.axes[1], most_knots=5)
    return Panel(x_axis, y_axis, marks, title=pair.name, ramp=ramp)


def _grid_axis(axis: ShapeAxis, most_knots: int) -> Axis:
    """A heat map's axis, with a unit step for each knot or level, and labels on some of them."""
    labels = grid_labels(axis)
    count = most_knots if len(axis.knots) else MOST_NAMED
    names = {float(round(k)): labels[round(k)] for k in np.linspace(0, len(labels) - 1, count)}
    return named_axis(axis.column, names, (-0.5, len(labels) - 0.5))


def grid_labels(axis: ShapeAxis) -> list[str]:
    """Label each knot, with enough digits to tell the knots apart, and then each level."""
    if axis.calendar:
        return [
            *(calendar_value(knot, axis.calendar) for knot in axis.knots.tolist()),
            *axis.levels,
        ]
    for digits in range(3, 18):
        knots = [column_label(knot, axis.knots, digits) for knot in axis.knots.tolist()]
        if len(set(knots)) == len(knots):
            break
    return [*knots, *axis.levels]
