"""The additive model's pairs, each as lines along one column for a few values of the other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from regx.output.colours import LINES
from regx.output.page.blocks import Figure
from regx.output.page.charts import Axis, Plot, Values, linear_axis, ratio_axis, span
from regx.phrases import cell_value

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import Shape, ShapeAxis
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.report.units import TargetUnits

MOST_PAIRS, MOST_LINES, NAMED_LEVELS = 12, 4, 4


def pair_figures(report: ReportOutcome) -> Iterator[Figure]:
    pairs = [shape for shape in report.cv.shapes if len(shape.axes) == 2]
    return (_figure(shape, report.units) for shape in pairs[:MOST_PAIRS])


def _figure(shape: Shape, units: TargetUnits) -> Figure:
    (across, other), values, shares = shape.axes, shape.values, shape.shares
    if len(across.knots) < len(other.knots):
        across, other, values, shares = other, across, values.T, shares.T
    # A place that no training row is near has no effect to show.
    values, labels = np.where(shares > 0, values, np.nan), _labels(across)
    if len(across.knots):
        places = np.arange(len(across.knots))[across.usual]
        x = across.knots[places]
        axis = linear_axis(across.column, span(x), lambda at: cell_value(at, 8))
    else:
        places = np.argsort(-shares.sum(axis=1), kind="stable")[:NAMED_LEVELS]
        x = np.arange(len(places), dtype=np.float64)
        ticks = {float(k): labels[place] for k, place in enumerate(places)}
        axis = Axis(across.column, -0.5, len(places) - 0.5, ticks)
    lines = _lines(other, shares.sum(axis=0))
    shown = values[places][:, lines]
    build = ratio_axis if units.multiplies else linear_axis
    plot = Plot(axis, build(f"change in {units.outcome}", span(shown, 0), units.brief, room=100))
    plot.across(0.0)
    for k, line, colour in zip(lines, shown.T, LINES, strict=False):
        name = f"{other.column} {'at' if k < len(other.knots) else '='} {_labels(other)[k]}"
        (plot.line if len(across.knots) else plot.dots)(x, line, colour, name)
    weighed = np.nan_to_num(np.abs(shown)) * shares[places][:, lines]
    i, j = np.unravel_index(np.argmax(weighed), shown.shape)
    sentence = (
        f"Of the points drawn, it matters most where {across.column} is {labels[places[i]]} and "
        f"{other.column} is {_labels(other)[lines[j]]}: there it "
        f"{'raises' if shown[i, j] > 0 else 'lowers'} the prediction ({units.brief(shown[i, j])})."
    )
    sentences = [sentence] if weighed.any() else []
    return Figure(shape.name, sentences, plot, "Beyond what each of the two does by itself.")


def _labels(axis: ShapeAxis) -> list[str]:
    return [*map(cell_value, axis.knots.tolist()), *axis.levels]


def _lines(axis: ShapeAxis, shares: Values) -> list[int]:
    """Knots from low to high, or the commonest levels."""
    if not len(axis.knots):
        return list(np.argsort(-shares, kind="stable")[:MOST_LINES])
    usual = np.arange(len(axis.knots))[axis.usual]
    return sorted({int(usual[round(k)]) for k in np.linspace(0, len(usual) - 1, MOST_LINES)})
