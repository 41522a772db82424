"""The chart of the additive model's curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Axis, Values
from regx.output.charts.chart import Chart, Panel
from regx.output.charts.colours import GREY, colour_of
from regx.output.charts.marks import curve, horizontal_rule, rectangles
from regx.output.figures.common import curve_axis, first_of

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome

MOST_CURVES = 36
BINS = 20
FEW_KNOTS = 7


def small_multiples(title: str, panels: Sequence[Panel], total: int) -> Chart:
    """A chart of small panels, three to a row, which are the first of `total`."""
    title = first_of(title, len(panels), total)
    return Chart(title, panels, columns=min(len(panels), 3), height=130)


def shapes_chart(cv: CVOutcome) -> Chart | None:
    """Plot each fitted curve above its histogram, all on one y scale."""
    curves = [shape for shape in cv.shapes if len(shape.axes) == 1]
    if not curves:
        return None
    shown = curves[:MOST_CURVES]
    effects = np.concatenate([[0.0], *(shape.values[shape.axes[0].usual] for shape in shown)])
    extent = np.ptp(effects) or 1.0
    floor = effects.min() - 0.25 * extent
    y_axis, subject = curve_axis(cv, (floor, effects.max() + 0.05 * extent))
    panels = []
    for shape in shown:
        (axis,) = shape.axes
        knots = axis.knots[axis.usual]
        shares, edges = _histogram(knots, shape.shares[axis.usual])
        tops = floor + 0.2 * extent * shares / (shares.max() or 1.0)
        marks = [
            rectangles(edges[:-1], edges[1:], floor, tops, GREY, "where the rows lie"),
            horizontal_rule(0),
            *curve(knots, shape.values[axis.usual], colour_of(cv.selected.candidate.model)),
        ]
        of_gaps = zip(axis.levels, shape.values[len(axis.knots) :], strict=True)
        missing_note = "; ".join(
            f"{gap.strip('()')}: {y_axis.label(float(f'{value:.2g}'))}" for gap, value in of_gaps
        )
        panels.append(Panel(Axis(missing_note), y_axis, marks, title=shape.name))
    title = f"Each curve's effect on {subject}"
    if cv.interactions:
        title += ", without the terms that share its columns"
    return small_multiples(title, panels, len(curves))


def _histogram(knots: Values, shares: Values) -> tuple[Values, Values]:
    """The share of the rows in equal bins, and the bins' edges, from the share at each knot.

    A knot's share is spread over the stretch that is nearest to it, unless there are few knots.
    """
    if len(knots) == 1:
        return shares, knots + np.array([-0.5, 0.5])
    if len(knots) <= FEW_KNOTS:
        return np.histogram(knots, BINS, weights=shares)
    stretches = np.concatenate([knots[:1], (knots[1:] + knots[:-1]) / 2, knots[-1:]])
    edges = np.linspace(knots[0], knots[-1], BINS + 1)
    return np.diff(np.interp(edges, stretches, np.append(0, shares.cumsum()))), edges
