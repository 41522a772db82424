"""The chart of the additive model's curves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Axis, Values
from regx.output.charts.chart import Chart, Panel
from regx.output.charts.colours import GREY, colour_of
from regx.output.charts.marks import curve, horizontal_rule, rectangles
from regx.output.figures.common import along, curve_axis, first_of

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome
    from regx.experiments.cv.shapes import Shape

MOST_CURVES = 36
BINS = 20
FEW_KNOTS = 7


def small_multiples(title: str, panels: Sequence[Panel], total: int) -> Chart:
    """A chart of small panels, three to a row, which are the first of `total`."""
    title = first_of(title, len(panels), total)
    return Chart(title, panels, columns=min(len(panels), 3), height=130)


def shapes_chart(cv: CVOutcome) -> Chart | None:
    """Plot each fitted curve, all on one y scale. A number that is no date has its histogram."""
    curves = [shape for shape in cv.shapes if len(shape.axes) == 1]
    if not curves:
        return None
    shown = curves[:MOST_CURVES]
    effects = np.concatenate([[0.0], *(shape.values[drawn_places(shape)] for shape in shown)])
    extent = np.ptp(effects) or 1.0
    floor = effects.min() - 0.25 * extent
    y_axis, subject = curve_axis(cv, (floor, effects.max() + 0.05 * extent))
    colour = colour_of(cv.selected.candidate.model)
    panels = []
    for shape in shown:
        (axis,) = shape.axes
        places = drawn_places(shape)
        x_axis, x = along(axis, places)
        marks = [horizontal_rule(0), *curve(x, shape.values[places], colour)]
        if not axis.calendar:
            shares, edges = _histogram(x, shape.shares[places])
            tops = floor + 0.2 * extent * shares / (shares.max() or 1.0)
            marks.insert(
                0, rectangles(edges[:-1], edges[1:], floor, tops, GREY, "where the rows lie")
            )
            x_axis = replace(x_axis, ends=None)
        x_axis = replace(x_axis, title=_gaps_note(shape, y_axis))
        panels.append(Panel(x_axis, y_axis, marks, title=shape.name))
    title = f"Each curve's effect on {subject}"
    if cv.interactions:
        title += ", without the terms that share its columns"
    return small_multiples(title, panels, len(curves))


def drawn_places(shape: Shape) -> list[int]:
    """Return the indices of a curve's usual knots, or of the weekdays or months that have rows."""
    (axis,) = shape.axes
    if len(axis.knots):
        return list(range(len(axis.knots))[axis.usual])
    return np.flatnonzero(shape.shares).tolist()


def _gaps_note(shape: Shape, y_axis: Axis) -> str:
    """State a number's effect at each kind of gap."""
    (axis,) = shape.axes
    gaps = axis.levels if len(axis.knots) else []
    return "; ".join(
        f"{gap.strip('()')}: {y_axis.label(float(f'{value:.2g}'))}"
        for gap, value in zip(gaps, shape.values[len(axis.knots) :], strict=False)
    )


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
