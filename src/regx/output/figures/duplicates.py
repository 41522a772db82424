"""Figures for `regx duplicates`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx.output.colours import GREY, INK, LINES, colour_of
from regx.output.figures import style
from regx.output.figures.style import Array, Figures
from regx.output.views.trust import strongest_groups
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.duplicates.outcome import DuplicatesOutcome, Injection


MOST_ROWS = 14


def figures(outcome: DuplicatesOutcome) -> Figures:
    yield "pairs", _pairs(outcome)
    if outcome.groups:
        spreads = strongest_groups(records(outcome.tables["resamples"]), "spread")
        yield "resamples", _resamples(outcome, spreads)
        yield "order", _order(outcome)
    if outcome.injection:
        yield "injection", _injection(outcome, outcome.injection)


def _pairs(outcome: DuplicatesOutcome) -> Figure:
    pairs = records(outcome.tables["pairs"])
    figure, (axes,) = style.canvas(
        "The most closely correlated pairs of features", 1.8 + 0.26 * len(pairs)
    )
    names = [
        f"{style.label(pair['first'], 22)} / {style.label(pair['second'], 22)}" for pair in pairs
    ]
    sizes = [abs(pair["correlation"]) for pair in pairs]
    axes.barh(style.named_rows(axes, names, 47), sizes, 0.7, color=LINES[0])
    axes.axvline(outcome.threshold, color=INK, ls="--", lw=1, label="near-copies from here")
    axes.set(xlim=(0, 1.01), xlabel="|r| on the training rows")
    style.legend_below(figure, axes)
    return figure


def _members(axes: Axes, rows: list[dict[str, Any]]) -> tuple[Array, list[tuple[int, str]]]:
    """A row for each of the first members, with a rule between groups."""
    members = list(dict.fromkeys((row["group"], row["feature"]) for row in rows))[:MOST_ROWS]
    places = style.named_rows(axes, [feature for _, feature in members], 26)
    return places, members


def _rule_groups(axes: Axes, members: list[tuple[int, str]]) -> None:
    for k in np.flatnonzero(np.diff([group for group, _ in members])):
        axes.axhline(k + 0.5, color=GREY, lw=0.6)
    axes.locator_params(axis="x", nbins=3)
    style.plain_ticks(axes.xaxis)


def _height(rows: list[dict[str, Any]]) -> float:
    return 1.9 + 0.28 * min(len({(row["group"], row["feature"]) for row in rows}), MOST_ROWS)


def _resamples(outcome: DuplicatesOutcome, rows: list[dict[str, Any]]) -> Figure:
    title = "How far an effect moves between half-samples: member against group"
    models = [outcome.models[name].model for name in dict.fromkeys(row["model"] for row in rows)]
    figure, panels = style.canvas(title, _height(rows), 1, len(models), sharex=True, sharey=True)
    places, members = _members(panels[0], rows)
    for axes, model in zip(panels, models, strict=True):
        own = {(row["group"], row["feature"]): row for row in rows if row["model"] == model.name}
        spread, together = np.array([[own[m]["spread"], own[m]["group_spread"]] for m in members]).T
        axes.barh(
            places,
            spread,
            0.6,
            color=colour_of(model),
            label=f"member alone, {model.label}",
        )
        axes.plot(together, places, "|", color=INK, ms=16, mew=2, label="its whole group")
        axes.set_title(model.label, weight="bold")
        axes.set_xlabel(f"deviation ({style.target_of(outcome)})")
        axes.tick_params(axis="y", length=0)
        _rule_groups(axes, members)
    style.legend_below(figure, *panels)
    return figure


def _order(outcome: DuplicatesOutcome) -> Figure:
    models = [own.model for own in outcome.models.values()]
    rows = records(outcome.tables["order"])
    for row in rows:
        moved = row["feature"] in outcome.models[row["model"]].moved_by_order
        row["size"] = moved, abs(row["standardized"])
    rows = strongest_groups(rows, "size")
    title = "Coefficients with each group's columns in reverse order"
    figure, panels = style.canvas(title, _height(rows), 1, len(models), sharex=True, sharey=True)
    places, members = _members(panels[0], rows)
    for axes, model in zip(panels, models, strict=True):
        own = {(row["group"], row["feature"]): row for row in rows if row["model"] == model.name}
        axes.barh(places, [own[m]["standardized"] for m in members], 0.6, color=colour_of(model))
        turned = [own[m]["standardized_reversed"] for m in members]
        axes.plot(
            turned,
            places,
            "D",
            mfc="white",
            mec=INK,
            ms=5,
            clip_on=False,
            label="reversed (bars: as given)",
        )
        axes.axvline(0, color=INK, lw=0.6)
        axes.set_title(model.label.replace(" ", "\n" if len(models) > 3 else " "), weight="bold")
        axes.tick_params(axis="y", length=0)
        _rule_groups(axes, members)
    panels[len(panels) // 2].set_xlabel(
        f"standardized coefficient ({style.target_of(outcome)} per deviation)"
    )
    style.legend_below(figure, panels[0])
    return figure


def _injection(outcome: DuplicatesOutcome, injection: Injection) -> Figure:
    fits, column = injection.fits, style.label(injection.column, 22)
    figure, (axes,) = style.canvas(
        f"Before and after adding a copy of {column}", 1.7 + 0.3 * len(fits)
    )
    places = style.named_rows(axes, [f"{fit.model.label}, {fit.stage}" for fit in fits])
    own, copy = np.array([[fit.column or 0.0, fit.copy or 0.0] for fit in fits]).T
    axes.barh(places, own, 0.65, color=INK, label="the column")
    axes.barh(
        places,
        copy,
        0.65,
        left=np.where(own * copy > 0, own, 0),
        color=GREY,
        label="its copy",
    )
    axes.axvline(0, color=INK, lw=0.6)
    axes.set_xlabel(f"coefficient ({style.target_of(outcome)} per unit)")
    axes.locator_params(axis="x", nbins=6)
    style.legend_below(figure, axes)
    return figure
