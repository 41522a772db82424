"""Figures for `regx stability`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from regx.output.colours import GREY, INK, LINES, colour_of
from regx.output.figures import style
from regx.output.figures.style import Figures
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.stability.outcome import StabilityOutcome


MOST_BARS = 20


def figures(outcome: StabilityOutcome) -> Figures:
    yield "frequencies", _frequencies(outcome)
    yield "paths", _paths(outcome)


def _threshold(outcome: StabilityOutcome) -> dict[str, Any]:
    words = f"needed to be stable ({outcome.threshold:.0%})"
    return {"ls": "--", "lw": 1.2, "color": INK, "label": words}


def _frequencies(outcome: StabilityOutcome) -> Figure:
    every = records(outcome.tables["groups"])
    groups = every[:MOST_BARS]
    title = f"How often the {outcome.model.noun} keeps each group"
    title += f": the first {len(groups)} of {len(every):,}" if len(every) > len(groups) else ""
    figure, (axes,) = style.canvas(title, 1.6 + 0.26 * len(groups))
    places = style.named_rows(axes, [group["name"] for group in groups], 36)
    frequency, selected = (np.array([g[key] for g in groups]) for key in ("frequency", "selected"))
    for own, colour, words in (
        (selected, colour_of(outcome.model), "stable"),
        (~selected, GREY, "not stable"),
    ):
        if own.any():
            axes.barh(places[own], frequency[own], 0.7, color=colour, label=words)
    axes.axvline(outcome.threshold, **_threshold(outcome))
    axes.set(xlim=(0, 1.01), xlabel=f"share of {outcome.half_samples} half-samples")
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1.0))
    style.legend_below(figure, axes)
    return figure


def _paths(outcome: StabilityOutcome) -> Figure:
    rows = outcome.tables["paths"]
    alphas = np.unique(rows["alpha"])[::-1]
    names = rows["group"][:: len(alphas)].tolist()
    lines = rows["frequency"].reshape(-1, len(alphas)).T
    figure, (axes,) = style.canvas("How often each group is kept, as the penalty weakens", 4.3)
    x = style.alpha_axis(axes, alphas)
    axes.set(ylim=(-0.02, 1.03), ylabel=f"share of {outcome.half_samples} half-samples")
    style.labelled_lines(axes, x, lines, names, dict(zip(names, LINES, strict=False)))
    axes.axhline(outcome.threshold, **_threshold(outcome))
    if outcome.q is not None:
        axes.set_title(f"each half-sample stops once it has admitted {outcome.q}")
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1.0))
    style.legend_below(figure, axes)
    return figure
