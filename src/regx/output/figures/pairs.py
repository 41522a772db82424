"""The additive model's pairs: as lines along one column for a few values of the other, or whole."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Axis, Scale, Values, named_axis
from regx.output.charts.chart import Chart, Panel, Ramp
from regx.output.charts.colours import PALETTE
from regx.output.charts.marks import curve, dots, horizontal_rule
from regx.output.figures.common import column_label, first_of, fitted_scale
from regx.phrases import cell_value

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome, Shape, ShapeAxis

MOST_PAIRS = 12
# What a panel of lines has room for.
MOST_LINES = 4
MOST_LEVELS = 4
# The most levels that a heat map names.
MOST_NAMED = 18


@dataclass(frozen=True)
class Pair:
    """A two-column interaction, as a grid of effects with an axis for each column.

    An axis is indexed by its column's knots, and then its levels. `across`, the x axis, is the
    column with more knots or, in a tie, the longer axis.
    """

    name: str
    across: ShapeAxis
    partner: ShapeAxis
    # Both are indexed [across, partner]. An effect is NaN where no training row is near.
    effects: Values
    shares: Values

    @classmethod
    def of(cls, shape: Shape) -> Pair:
        first, second = shape.axes
        effects = np.where(shape.shares > 0, shape.values, np.nan)
        if (len(first.knots), effects.shape[0]) < (len(second.knots), effects.shape[1]):
            return cls(shape.name, second, first, effects.T, shape.shares.T)
        return cls(shape.name, first, second, effects, shape.shares)

    @property
    def x_indices(self) -> list[int]:
        """The indices on `across` to plot: its knots less outliers, or its commonest levels."""
        if len(self.across.knots):
            return list(range(len(self.across.knots))[self.across.usual])
        return _commonest(self.shares.sum(axis=1), MOST_LEVELS)

    @property
    def line_indices(self) -> list[int]:
        """The indices on `partner` that each get a line: evenly spaced knots, or common levels."""
        if not len(self.partner.knots):
            return _commonest(self.shares.sum(axis=0), MOST_LINES)
        usual = range(len(self.partner.knots))[self.partner.usual]
        return sorted({usual[round(k)] for k in np.linspace(0, len(usual) - 1, MOST_LINES)})

    @property
    def lines_show_all(self) -> bool:
        """Whether a line plot would show every level of `across`, and all of `partner`."""
        levels = range(len(self.across.knots), len(self.effects))
        has_every_line = len(self.line_indices) == self.effects.shape[1]
        return has_every_line and set(levels) <= set(self.x_indices)


def pairs_of(cv: CVOutcome) -> list[Pair]:
    return [Pair.of(shape) for shape in cv.shapes if len(shape.axes) == 2]


def pairs_chart(cv: CVOutcome) -> Chart | None:
    if not (pairs := pairs_of(cv)):
        return None
    panels = [
        pair_lines(pair, Axis()) if pair.lines_show_all else _heat_map(pair)
        for pair in pairs[:MOST_PAIRS]
    ]
    title = f"What pairs add to {fitted_scale(cv)}, beyond each column's own effect"
    return Chart(first_of(title, len(panels), len(pairs)), panels, min(len(panels), 2), height=200)


def pair_lines(pair: Pair, y_axis: Axis) -> Panel:
    """The pair's effect along one column, for a few values of the other. Levels are not joined."""
    across = pair.across
    indices = pair.x_indices
    if len(across.knots):
        x = across.knots[indices]
        x_axis = Axis(across.column, column_label)
    else:
        x = np.arange(len(indices), dtype=np.float64)
        names = {float(k): across.levels[index] for k, index in enumerate(indices)}
        x_axis = named_axis(across.column, names, (-0.5, len(indices) - 0.5))
    marks = [horizontal_rule(0)]
    labels = grid_labels(pair.partner)
    for k, colour in zip(pair.line_indices, PALETTE, strict=False):
        name = f"{pair.partner.column} {'at' if k < len(pair.partner.knots) else '='} {labels[k]}"
        y: Values = pair.effects[indices, k]
        if len(across.knots):
            marks += curve(x[~np.isnan(y)], y[~np.isnan(y)], colour, name)
        else:
            marks.append(dots(x, y, colour, name))
    return Panel(x_axis, y_axis, marks, title=pair.name)


def _heat_map(pair: Pair) -> Panel:
    """Plot the pair's whole grid of effects, with equal cells for all knots and levels."""
    largest = np.nanmax(np.abs(pair.effects)) or 1.0
    ramp = Ramp("RdBu_r", Scale(Axis(), -largest, largest))
    x, y = np.meshgrid(*map(np.arange, pair.effects.shape), indexing="ij")
    marks = ramp.heat_map(pair.effects, x - 0.5, x + 0.5, y)
    x_axis = _grid_axis(pair.across, most_knots=3)
    y_axis = _grid_axis(pair.partner, most_knots=5)
    return Panel(x_axis, y_axis, marks, title=pair.name, ramp=ramp)


def _grid_axis(axis: ShapeAxis, most_knots: int) -> Axis:
    """A heat map's axis, with a unit step for each knot or level, and labels on some of them."""
    labels = grid_labels(axis)
    count = most_knots if len(axis.knots) else MOST_NAMED
    names = {float(round(k)): labels[round(k)] for k in np.linspace(0, len(labels) - 1, count)}
    return named_axis(axis.column, names, (-0.5, len(labels) - 0.5))


def grid_labels(axis: ShapeAxis) -> list[str]:
    """Label each knot, with enough digits to tell the knots apart, and then each level."""
    for digits in range(3, 18):
        knots = [cell_value(knot, digits) for knot in axis.knots.tolist()]
        if len(set(knots)) == len(knots):
            break
    return [*knots, *axis.levels]


def _commonest(shares: Values, most: int) -> list[int]:
    return [int(k) for k in np.argsort(-shares, kind="stable")[:most]]
