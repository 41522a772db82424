"""Figures of how the selected model's predictions fare."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from regx.output.colours import GREY, INK, LINES, colour_of
from regx.output.figures import style
from regx.output.figures.style import Figures
from regx.result import ResultTable

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome

MOST_POINTS = 3000
_MEASURES = {"chance": "share with {}", "class": "share right", "survival": "relative hazard of {}"}


def figures(cv: CVOutcome) -> Figures:
    if "deciles" not in cv.tables:
        yield "predictions", _predictions(cv, cv.tables["predictions"])
    else:
        yield "calibration", _calibration(cv, cv.tables["deciles"])
    if "gains" in cv.tables and 0 < cv.mean.actual < 1:
        yield "gains", _gains(cv, cv.tables["gains"])
    if "survival" in cv.tables:
        yield "survival", _survival(cv, cv.tables["survival"])


def _predictions(cv: CVOutcome, rows: ResultTable) -> Figure:
    shown = slice(None, None, math.ceil(len(rows["actual"]) / MOST_POINTS))
    actual, predicted = rows["actual"][shown], rows["predicted"][shown]
    total = cv.overview.rows.test
    which = "held-out rows" if total else "rows, each left out of its fit"
    amount = f"{len(actual):,}" + (f" of {total:,}" if len(actual) < total else "")
    figure, panels = style.canvas(f"Predictions for {amount} {which}", 3.9, 1, 2)
    target = style.label(cv.overview.target, 22)
    colour = colour_of(cv.selected.candidate.model)
    marks: dict[str, Any] = {
        "ms": 4 if len(actual) < 500 else 2.5,
        "alpha": 0.6 if len(actual) < 500 else 0.35,
        "mew": 0,
    }
    for axes, y in zip(panels, (actual, actual - predicted), strict=True):
        axes.plot(predicted, y, "o", color=colour, **marks)
        axes.set_xlabel(f"predicted {target}")
        axes.locator_params(axis="x", nbins=4)
        style.plain_ticks(axes.xaxis)
        style.plain_ticks(axes.yaxis)
    ends = [min(predicted.min(), actual.min()), max(predicted.max(), actual.max())]
    panels[0].plot(ends, ends, color=INK, lw=0.8)
    panels[0].set(ylabel=f"actual {target}", title="on the line is exact")
    panels[1].axhline(0, color=INK, lw=0.8)
    panels[1].set(ylabel="actual minus predicted", title="residuals")
    return figure


def _calibration(cv: CVOutcome, rows: ResultTable) -> Figure:
    overview, predicted, actual = cv.overview, rows["predicted"], rows["actual"]
    figure, (axes,) = style.canvas(
        f"Actual against predicted, in groups of the {cv.scored_rows} rows", 4.2
    )
    colour, errors = colour_of(cv.selected.candidate.model), 2 * rows["standard_error"]
    # The actual value is never negative, and nor is its bar.
    bars = np.minimum(errors, actual), errors
    axes.errorbar(predicted, actual, bars, fmt="o", color=colour, capsize=3, label="± 2 SE")
    ends = [min(predicted.min(), actual.min()), max(predicted.max(), actual.max())]
    axes.plot(ends, ends, color=INK, lw=0.8, label="as predicted")
    what = style.label(overview.outcome, 30)
    what += f" per unit of {style.label(overview.exposure, 20)}" if overview.exposure else ""
    what = _MEASURES.get(overview.family.predicts, "{}").format(what)
    axes.set(xlabel=f"predicted {what}", ylabel="actual")
    for axis in (axes.xaxis, axes.yaxis):
        if overview.family.predicts in ("chance", "class"):
            axis.set_major_formatter(ticker.PercentFormatter(1))
        else:
            style.plain_ticks(axis)
    axes.legend(loc="upper left")
    return figure


def _gains(cv: CVOutcome, rows: ResultTable) -> Figure:
    outcome = style.label(cv.overview.outcome, 30)
    figure, (axes,) = style.canvas(f"How soon the rows with {outcome} are found", 4.2)
    colour, found = colour_of(cv.selected.candidate.model), rows["share_of_positives"]
    axes.plot([0, cv.mean.actual, 1], [0, 1, 1], color=GREY, label="a perfect model")
    axes.plot(rows["share_of_rows"], found, color=colour, lw=2, label="this model")
    axes.plot([0, 1], [0, 1], color=INK, ls=":", lw=1, label="by chance")
    fifth = float(np.interp(0.2, rows["share_of_rows"], found))
    axes.plot(0.2, fifth, "o", color=colour, label=f"the first 20% hold {fifth:.0%}")
    axes.set(xlabel=f"share of the {cv.scored_rows} rows, likeliest first", ylabel="share found")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(ticker.PercentFormatter(1))
    axes.legend(loc="lower right")
    return figure


def _survival(cv: CVOutcome, rows: ResultTable) -> Figure:
    title = f"Survival of the {cv.scored_rows} rows: actual (solid) and predicted (dashed)"
    figure, (axes,) = style.canvas(title, 4.2)
    for k, colour in zip(np.unique(rows["risk_group"]), LINES, strict=False):
        own = style.where(rows, risk_group=k)
        axes.plot(own["time"], own["actual"], color=colour, lw=1.8, label=f"risk group {k}")
        axes.plot(own["time"], own["predicted"], "--", color=colour, lw=1.2)
    axes.set_xlabel(style.label(cv.overview.duration or "", 40))
    axes.set_ylabel(f"share still without {style.label(cv.overview.outcome)}")
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    axes.legend(loc="lower left")
    return figure
