"""Figures of the additive model's curves and pairs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx.output.colours import GREY, INK, LINES, colour_of
from regx.output.figures import style
from regx.output.figures.style import Array, Figures
from regx.phrases import short

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome, Shape, ShapeAxis

MOST_CURVES, MOST_PAIRS = 36, 12
# A pair is drawn as lines if one of its axes has no more places than this.
MOST_LINES = 5
# The most levels that an axis has room to name.
MOST_NAMED = 18
BINS, FEW_KNOTS = 20, 7
# In inches: a panel's height, and the room above and below it for its title and its ticks.
PANEL, ABOVE, BELOW = 1.35, 0.3, 0.5


def figures(cv: CVOutcome) -> Figures:
    curves, pairs = ([s for s in cv.shapes if len(s.axes) == count] for count in (1, 2))
    if curves:
        yield "shapes", _curves(cv, curves)
    if pairs:
        yield "pairs", _pairs(cv, pairs)


def panels(
    title: str, count: int, total: int, columns: int, height: float, gap: float
) -> tuple[Figure, list[Axes]]:
    """Placed by hand, since laying out many panels takes longer than drawing them."""
    rows = math.ceil(count / columns)
    inches = 0.4 + rows * (height + ABOVE + BELOW)
    figure = Figure((style.WIDTH, inches))
    title += f": the first {count} of {total}" if count < total else ""
    figure.suptitle(title, x=0.012, y=1 - 0.08 / inches, ha="left", va="top")
    margins = {
        "left": 0.11,
        "right": 0.98 - gap / 8,
        "top": 1 - 0.7 / inches,
        "bottom": BELOW / inches,
    }
    grid = figure.add_gridspec(
        rows, columns, hspace=(ABOVE + BELOW) / height, wspace=gap, **margins
    )
    return figure, [figure.add_subplot(grid[divmod(k, columns)]) for k in range(count)]


def _curves(cv: CVOutcome, curves: list[Shape]) -> Figure:
    shown, colour = curves[:MOST_CURVES], colour_of(cv.selected.candidate.model)
    title = f"Each column's effect on {style.target_of(cv)}"
    figure, each = panels(title, len(shown), len(curves), min(len(shown), 3), PANEL, 0.12)
    usual = np.concatenate([shape.values[shape.axes[0].usual] for shape in shown] + [[0.0]])
    span = np.ptp(usual) or 1.0
    floor, top = usual.min() - 0.25 * span, usual.max() + 0.05 * span
    for k, (axes, shape) in enumerate(zip(each, shown, strict=True)):
        (axis,), own = shape.axes, shape.axes[0].usual
        x = axis.knots[own]
        counts, edges = _histogram(x, shape.shares[own])
        heights = floor + 0.2 * span * counts / (counts.max() or 1.0)
        axes.stairs(heights, edges, baseline=floor, fill=True, color=GREY)
        axes.axhline(0, color=INK, lw=0.5)
        axes.plot(x, shape.values[own], color=colour, lw=1.8, marker="o" * (len(x) < 13), ms=3)
        name = style.label(shape.name, 24)
        axes.set_title(name, weight="bold", size=9.5, y=1)
        gaps = f"; missing: {short(shape.values[-1], 2)}" if axis.levels else ""
        axes.set(ylim=(floor, top), xlabel=f"grey: rows{gaps}" if k == 0 or gaps else "")
        few_ticks(axes)
        if k % 3:
            axes.set_yticks([])
    return figure


def _pairs(cv: CVOutcome, pairs: list[Shape]) -> Figure:
    shown = pairs[:MOST_PAIRS]
    title = f"What pairs add to {style.target_of(cv)}, beyond each column's own effect"
    figure, each = panels(title, len(shown), len(pairs), min(len(shown), 2), 1.6 * PANEL, 0.75)
    for axes, shape in zip(each, shown, strict=True):
        (across, up), (values, shares) = shape.axes, (shape.values, shape.shares)
        # A line runs along a number. A heat map has its levels at the side, where names fit.
        if (len(across.knots), len(values)) < (len(up.knots), values.shape[1]):
            across, up, values, shares = up, across, values.T, shares.T
        # A place that no training row is near has no effect to show.
        values = np.where(shares > 0, values, np.nan)
        if values.shape[1] <= MOST_LINES:
            _as_lines(axes, across, up, values)
        else:
            _as_heat_map(figure, axes, up, values)
        places, labels = _ticks(across, 3)
        axes.set_xticks(places, labels, rotation=90 if len(places) > 4 else 0, size=8)
        axes.set_xlabel(style.label(across.column, 30) if len(places) <= 4 else "")
        axes.set_title(style.label(shape.name, 34), weight="bold", size=9.5, y=1)
    return figure


def _as_lines(axes: Axes, across: ShapeAxis, up: ShapeAxis, values: Array) -> None:
    """Only knots are joined: levels and gaps have no order."""
    places, knots = np.arange(len(values)), len(across.knots)
    for label, line, colour in zip(_labels(up), values.T, LINES, strict=False):
        axes.plot(places[:knots], line[:knots], color=colour)
        axes.plot(places, line, "o", color=colour, ms=3, label=label)
    title = style.label(up.column, 14)
    axes.legend(title=title, loc="upper left", bbox_to_anchor=(0.98, 1), handlelength=1)
    style.plain_ticks(axes.yaxis)
    axes.locator_params(axis="y", nbins=4)


def _as_heat_map(figure: Figure, axes: Axes, up: ShapeAxis, values: Array) -> None:
    size = np.nanmax(np.abs(values)) or 1.0
    image = axes.imshow(values.T, "RdBu_r", vmin=-size, vmax=size, aspect="auto", origin="lower")
    ends = [float(f"{end:.1g}") for end in (-0.7 * size, 0, 0.7 * size)]
    figure.colorbar(image, axes.inset_axes((1.03, 0, 0.04, 1)), ticks=ends, format="%g")
    axes.set_yticks(*_ticks(up, 5), size=8)
    axes.set_ylabel(style.label(up.column, 24), labelpad=1)


def _histogram(knots: Array, shares: Array) -> tuple[Array, Array]:
    """Equal bins, so that a heap on one value shows. A few knots each have a bar of their own."""
    if len(knots) == 1:
        return shares, knots + np.array([-0.5, 0.5])
    if len(knots) <= FEW_KNOTS:
        return np.histogram(knots, BINS, weights=shares)
    stretches = np.concatenate([knots[:1], (knots[1:] + knots[:-1]) / 2, knots[-1:]])
    edges = np.linspace(knots[0], knots[-1], BINS + 1)
    return np.diff(np.interp(edges, stretches, np.append(0, shares.cumsum()))), edges


def few_ticks(axes: Axes) -> None:
    axes.locator_params(nbins=4 if max(map(abs, axes.get_xlim())) < 1e5 else 2)
    style.plain_ticks(axes.xaxis)
    style.plain_ticks(axes.yaxis)


def _labels(axis: ShapeAxis) -> list[str]:
    """With as few digits as tell the knots apart."""
    written = ([short(knot, digits) for knot in axis.knots.tolist()] for digits in range(2, 18))
    knots = next(own for own in written if len(set(own)) == len(own))
    return [*knots, *(style.label(level, 10) for level in axis.levels)]


def _ticks(axis: ShapeAxis, knots: int) -> tuple[Array, list[str]]:
    """A few knots and the levels, with labels. Knots are drawn evenly spaced, as their rows are."""
    labels = _labels(axis)
    count = knots if len(axis.knots) else min(len(labels), MOST_NAMED)
    places = np.unique(np.linspace(0, len(labels) - 1, count).round().astype(int))
    return places, [labels[k] for k in places]
