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
    """A pair's table, turned so that the column with more knots, or else places, runs across."""

    name: str
    across: ShapeAxis
    partner: ShapeAxis
    # By place across and place of its partner. NaN where no training row is near.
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
    def places(self) -> list[int]:
        """The places across that lines go through: the usual knots, or the commonest levels."""
        if len(self.across.knots):
            return list(range(len(self.across.knots))[self.across.usual])
        return _commonest(self.shares.sum(axis=1), MOST_LEVELS)

    @property
    def lines(self) -> list[int]:
        """The other column's places that get a line: evenly spaced knots, or common levels."""
        if not len(self.partner.knots):
            return _commonest(self.shares.sum(axis=0), MOST_LINES)
        usual = range(len(self.partner.knots))[self.partner.usual]
        return sorted({usual[round(k)] for k in np.linspace(0, len(usual) - 1, MOST_LINES)})

    @property
    def lines_show_all(self) -> bool:
        """Whether the lines leave out no level, and no place of the other column."""
        levels = range(len(self.across.knots), len(self.effects))
        return len(self.lines) == self.effects.shape[1] and set(levels) <= set(self.places)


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
    places = pair.places
    if len(across.knots):
        x = across.knots[places]
        x_axis = Axis(across.column, column_label)
    else:
        x = np.arange(len(places), dtype=np.float64)
        names = {float(k): across.levels[place] for k, place in enumerate(places)}
        x_axis = named_axis(across.column, names, (-0.5, len(places) - 0.5))
    marks = [horizontal_rule(0)]
    labels = place_labels(pair.partner)
    for k, colour in zip(pair.lines, PALETTE, strict=False):
        name = f"{pair.partner.column} {'at' if k < len(pair.partner.knots) else '='} {labels[k]}"
        y: Values = pair.effects[places, k]
        if len(across.knots):
            marks += curve(x[~np.isnan(y)], y[~np.isnan(y)], colour, name)
        else:
            marks.append(dots(x, y, colour, name))
    return Panel(x_axis, y_axis, marks, title=pair.name)


def _heat_map(pair: Pair) -> Panel:
    """The pair's whole table. Knots are evenly spaced, as their rows are."""
    largest = np.nanmax(np.abs(pair.effects)) or 1.0
    ramp = Ramp("RdBu_r", Scale(Axis(), -largest, largest))
    x, y = np.meshgrid(*map(np.arange, pair.effects.shape), indexing="ij")
    marks = ramp.heat_map(pair.effects, x - 0.5, x + 0.5, y)
    x_axis = _places_axis(pair.across, most_knots=3)
    y_axis = _places_axis(pair.partner, most_knots=5)
    return Panel(x_axis, y_axis, marks, title=pair.name, ramp=ramp)


def _places_axis(axis: ShapeAxis, most_knots: int) -> Axis:
    """An axis with a step for each place, which names a few knots, or the levels."""
    labels = place_labels(axis)
    count = most_knots if len(axis.knots) else MOST_NAMED
    names = {float(round(k)): labels[round(k)] for k in np.linspace(0, len(labels) - 1, count)}
    return named_axis(axis.column, names, (-0.5, len(labels) - 0.5))


def place_labels(axis: ShapeAxis) -> list[str]:
    """The knots, with three digits or as many more as tell them apart, and then the levels."""
    for digits in range(3, 18):
        knots = [cell_value(knot, digits) for knot in axis.knots.tolist()]
        if len(set(knots)) == len(knots):
            break
    return [*knots, *axis.levels]


def _commonest(shares: Values, most: int) -> list[int]:
    return [int(k) for k in np.argsort(-shares, kind="stable")[:most]]
