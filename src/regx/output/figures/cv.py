"""Figures for `regx cv`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colors
from matplotlib.figure import Figure

from regx.output.colours import INK, colour_of
from regx.output.figures import predictions, shapes, style
from regx.output.figures.style import Figures
from regx.output.views.base import blend_text, model_label
from regx.phrases import short
from regx.result import ResultTable

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import Candidate, CVOutcome


MOST_BARS = 20


def figures(cv: CVOutcome) -> Figures:
    curves = cv.tables["curves"]
    yield "curves", _curves(cv, curves)
    for best in (own.best for own in cv.models.values() if own.best.model.searched == "l1_ratio"):
        rows = style.where(curves, model=best.model.name, degree=best.model.degree)
        if 1 < len(np.unique(rows["l1_ratio"])) < len(rows["alpha"]):
            yield "surface", _surface(cv, best, rows)
    if len(np.unique(curves["degree"])) > 1:
        yield "degrees", _degrees(cv, curves)
    if cv.selected.candidate.nonzero:
        yield "coefficients", _coefficients(cv, cv.tables["coefficients"])
    yield from shapes.figures(cv)
    yield from predictions.figures(cv)


def _metric(cv: CVOutcome) -> tuple[str, str]:
    """The column of the curves that is drawn, and its axis label."""
    metric = cv.shown_metric
    return f"cv_{metric.name}", f"cross-validated {style.metric_of(cv, metric)}"


def _guessing(cv: CVOutcome) -> str:
    return f"guessing {cv.overview.baseline}"


def _mean_score(cv: CVOutcome) -> float:
    return cv.mean.cv[cv.shown_metric.name].value


def _span(cv: CVOutcome) -> tuple[float, float]:
    """From the best score to a little past the mean's: wilder scores would flatten the rest."""
    every = [*(own.best.cv for own in cv.models.values()), cv.mean.cv]
    scores = [estimates[cv.shown_metric.name] for estimates in every]
    ends = [score.value + side * score.standard_error for score in scores for side in (-1, 1)]
    pad = 0.08 * (max(ends) - min(ends)) or 1.0
    return min(ends) - pad, max(ends) + pad


def _curves(cv: CVOutcome, curves: ResultTable) -> Figure:
    models, (key, words) = cv.models, _metric(cv)
    title = "Cross-validated error as the penalty weakens"
    figure, panels = style.canvas(title, 1.5 + 1.7 * len(models), len(models), sharey=True)
    figure.supylabel(words, size=9.5)
    for axes, contender in zip(panels, models.values(), strict=True):
        model = contender.best.model
        rows, colour = style.on_path(curves, model), colour_of(model)
        x = style.alpha_axis(axes, rows["alpha"], titled=axes is panels[-1])
        score, error = rows[key], rows[f"{key}_se"]
        if len(x) > 1:
            axes.fill_between(x, score - error, score + error, color=colour, alpha=0.2, lw=0)
            axes.plot(x, score, color=colour, lw=1.8)
        else:
            axes.errorbar(x, score, error, color=colour, capsize=4)
        axes.axhline(_mean_score(cv), color=INK, ls=":", lw=1, label=_guessing(cv))
        for alpha, words, face in (
            (contender.one_se.alpha, "largest alpha within 1 SE", "white"),
            (contender.best.alpha, "best alpha", INK),
        ):
            at = rows["alpha"] == alpha
            axes.plot(x[at], score[at], "o", mfc=face, mec=INK, ms=6, label=words)
        chosen = " (selected)" if model.name == cv.selected.candidate.model.name else ""
        axes.set_title(model_label(model, named=True) + chosen, weight="bold")
        axes.set_title(
            f"best at {short(contender.best.alpha, 3)}; shaded: ± 1 SE", loc="right", size=8.5
        )
        axes.set_ylim(_span(cv))
        style.plain_ticks(axes.yaxis)
    style.legend_below(figure, panels[0])
    return figure


def _surface(cv: CVOutcome, best: Candidate, rows: ResultTable) -> Figure:
    key, words = _metric(cv)
    figure, (axes,) = style.canvas(f"The {best.model.label}'s error by alpha and mix", 3.9)
    places, ratios = style.alpha_axis(axes, rows["alpha"]), np.unique(rows["l1_ratio"])
    # Colour runs with the root of the distance from the best, where the differences are small.
    sign = -1 if cv.shown_metric.higher_is_better else 1
    lowest = sign * best.cv[cv.shown_metric.name].value
    highest = min((sign * rows[key]).max(), sign * _mean_score(cv))
    scale = colors.PowerNorm(0.5, lowest, max(highest, lowest + 1e-3 * abs(lowest) + 1e-300))
    for k, ratio in enumerate(ratios):
        own = rows["l1_ratio"] == ratio
        x = places[own]
        middles = np.sqrt(x[1:] * x[:-1]) if len(x) > 1 else x[:0]
        ends = (
            (x[0] ** 2 / middles[0], x[-1] ** 2 / middles[-1])
            if len(x) > 1
            else (x[0] * 1.2, x[0] / 1.2)
        )
        edges = [ends[0], *middles, ends[1]]
        mesh = axes.pcolormesh(
            edges, [k - 0.5, k + 0.5], sign * rows[key][own][None], norm=scale, cmap="viridis_r"
        )
    at = (rows["l1_ratio"] == best.model.searched_value) & (rows["alpha"] == best.alpha)
    height = np.searchsorted(ratios, rows["l1_ratio"][at])
    axes.plot(places[at], height, "o", mfc="white", mec=INK, clip_on=False, label="best")
    marked = np.arange(len(ratios))[:: math.ceil(len(ratios) / 10)]
    axes.set_yticks(marked, [blend_text(ratio) for ratio in ratios[marked]])
    axes.set_ylabel("l1_ratio (1 is the lasso)")
    bar = figure.colorbar(mesh, ax=axes, label=words.replace("cross-validated", "CV"))
    ticks = np.asarray(scale.inverse(np.linspace(0, 1, 5)))
    bar.set_ticks(ticks.tolist(), labels=[short(sign * tick) for tick in ticks])
    style.legend_below(figure, axes)
    return figure


def _degrees(cv: CVOutcome, curves: ResultTable) -> Figure:
    (key, words), degrees = _metric(cv), np.unique(curves["degree"])
    figure, (axes,) = style.canvas("Error by polynomial degree, each at its best alpha", 3.8)
    pick, every = np.argmax if cv.shown_metric.higher_is_better else np.argmin, []
    drawn = {own.best.model.name: own.best.model for own in (*cv.models.values(), *cv.baselines)}
    for model in drawn.values():
        found = [style.where(curves, model=model.name, degree=degree) for degree in degrees]
        score, error = np.array([[r[k][pick(r[key])] for k in (key, f"{key}_se")] for r in found]).T
        axes.errorbar(
            degrees,
            score,
            error,
            marker="o",
            ms=4,
            capsize=2,
            color=colour_of(model),
            label=model.label,
        )
        every += score.tolist()
    axes.axhline(_mean_score(cv), color=INK, ls=":", lw=1, label=_guessing(cv))
    low, high = _span(cv)
    beyond = "; some scores are off the scale" if min(every) < low or max(every) > high else ""
    axes.set(xlabel=f"degree (bars: ± 1 SE{beyond})", ylabel=words, ylim=(low, high))
    axes.set_xticks(degrees[:: math.ceil(len(degrees) / 20)])
    style.legend_below(figure, axes, columns=5)
    return figure


def _coefficients(cv: CVOutcome, rows: ResultTable) -> Figure:
    selected = cv.selected.candidate
    largest_first = np.argsort(-np.abs(rows["standardized"]), kind="stable")
    nonzero = np.count_nonzero(rows["standardized"])
    order = largest_first[: min(nonzero, MOST_BARS)]
    title = f"The selected {selected.model.label}'s coefficients"
    title = "How far each term moves the predictions" if cv.shapes else title
    if len(order) < nonzero:
        title += f": the largest {len(order)} of {nonzero:,}"
    figure, (axes,) = style.canvas(title, 1.2 + 0.26 * len(order))
    names = rows["feature"] + (": " + rows["class"] if "class" in rows else "")
    places = style.named_rows(axes, names[order].tolist())
    axes.barh(places, rows["standardized"][order], 0.7, color=colour_of(selected.model))
    axes.axvline(0, color=INK, lw=0.6)
    axes.set_xlabel(f"standardized coefficient ({style.target_of(cv)} per deviation)")
    axes.locator_params(axis="x", nbins=6)
    style.plain_ticks(axes.xaxis)
    return figure
