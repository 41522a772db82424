"""Figures for `regx effects`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from regx.output.colours import GREY, INK, LINES
from regx.output.figures import shapes, style
from regx.output.figures.style import Figures
from regx.output.views.effects import clearest, comparison
from regx.phrases import percentage, short

if TYPE_CHECKING:
    from regx.experiments.effects.outcome import EffectsOutcome

COLOUR = LINES[0]


def figures(effects: EffectsOutcome) -> Figures:
    if rows := clearest(effects):
        yield "effects", _forest(effects, rows)
    if "bands" in effects.tables and np.isfinite(effects.tables["bands"]["estimate"]).any():
        yield "bands", _bands(effects)


def _forest(effects: EffectsOutcome, rows: list[dict[str, Any]]) -> Figure:
    """A slope is drawn across its column's quartiles, so that all share one scale."""
    steps = [row["quartile_gap"] if row["kind"] == "slope" else 1.0 for row in rows]
    estimate, low, high = (
        np.array([[r[k] for r in rows] for k in ("estimate", "low", "high")]) * steps
    )
    outcome = style.label(effects.overview.outcome, 30)
    title = f"Effects on {outcome}, with {percentage(effects.level)} intervals"
    figure, (axes,) = style.canvas(title, 1.4 + 0.25 * len(rows))
    changes = (
        f"{short(step, 3)} more" if row["kind"] == "slope" else comparison(row)
        for row, step in zip(rows, steps, strict=True)
    )
    names = [
        f"{style.label(row['feature'].replace(' (together)', ''), 34)}, {style.label(change, 24)}"
        + (f": {style.label(row['class'], 12)}" if "class" in row else "")
        for row, change in zip(rows, changes, strict=True)
    ]
    places, none = style.named_rows(axes, names, 60), 0.0
    colours = np.where((low > 0) | (high < 0), COLOUR, GREY)
    axes.set_xlabel(f"change in {style.label(effects.overview.target)}; grey intervals hold zero")
    if {"ratio", "percent"} & effects.tables["effects"].keys():
        (estimate, low, high), none = np.exp(np.clip([estimate, low, high], -30, 30)), 1.0
        axes.set_xscale("log")
        style.log_ticks(axes.xaxis, min(low.min(), 1.0), max(high.max(), 1.0))
        ratio = effects.overview.family.wording.ratio or "ratio"
        axes.set_xlabel(f"{ratio} (log scale); grey intervals hold 1")
    else:
        style.plain_ticks(axes.xaxis)
        axes.locator_params(axis="x", nbins=5)
    axes.axvline(none, color=INK, lw=0.7)
    axes.hlines(places, low, high, colours.tolist(), lw=2)
    axes.scatter(estimate, places, 22, colours, zorder=3)
    return figure


def _bands(effects: EffectsOutcome) -> Figure:
    """The curves that are most clearly not flat."""
    table, tests = effects.tables["bands"], effects.tables["tests"]
    drawn = set(table["column"][np.isfinite(table["estimate"])])
    names = [n for n in tests["name"][np.argsort(tests["p_value"], kind="stable")] if n in drawn]
    shown = names[: shapes.MOST_CURVES]
    title = f"Effects on {style.target_of(effects)}, with {percentage(effects.level)} bands"
    figure, panels = shapes.panels(
        title, len(shown), len(names), min(len(shown), 3), shapes.PANEL, 0.12
    )
    ends = [table[end][np.isin(table["column"], shown)] for end in ("low", "high")]
    margin = 0.05 * (np.nanmax(ends) - np.nanmin(ends)) or 1.0
    for k, (axes, name) in enumerate(zip(panels, shown, strict=True)):
        own = style.where(table, column=name)
        axes.axhline(0, color=INK, lw=0.5)
        axes.fill_between(own["at"], own["low"], own["high"], color=COLOUR, alpha=0.25, lw=0)
        axes.plot(own["at"], own["estimate"], color=COLOUR, lw=1.5, marker="o", ms=2)
        axes.set_title(style.label(name, 24), weight="bold", size=9.5, y=1)
        axes.set_ylim(np.nanmin(ends) - margin, np.nanmax(ends) + margin)
        shapes.few_ticks(axes)
        if k % 3:
            axes.set_yticks([])
    return figure
