"""Figures for `regx cv`."""

from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.figure import Figure

from regx.output.figures import style
from regx.output.figures.style import Figures
from regx.output.views import blend_text, model_label
from regx.phrases import MODEL_NAMES, short
from regx.result import Result, Table

MOST_POINTS = 3000
MOST_BARS = 20


def figures(result: Result) -> Figures:
    summary, curves = result.summary, result.tables["curves"]
    yield "curves", _curves(summary, curves)
    if net := summary["models"].get("elastic_net"):
        rows = style.where(curves, model="elastic_net", degree=net["degree"])
        if 1 < len(np.unique(rows["l1_ratio"])) < len(rows["alpha"]):
            yield "surface", _surface(summary, rows)
    if len(np.unique(curves["degree"])) > 1:
        yield "degrees", _degrees(summary, curves)
    if summary["selected"]["nonzero"]:
        yield "coefficients", _coefficients(summary, result.tables["coefficients"])
    yield "predictions", _predictions(summary, result.tables["predictions"])


def _metric(summary: dict[str, Any]) -> tuple[str, str]:
    if summary["validation"]["metric"] == "r2":
        return "cv_r2", "cross-validated R2"
    return "cv_rmse", f"cross-validated RMSE ({style.target_of(summary)})"


def _span(summary: dict[str, Any], key: str) -> tuple[float, float]:
    """From the best score to a little past the mean's: wilder scores would flatten the rest."""
    rows = [*summary["models"].values(), summary["baselines"]["mean"]]
    ends = [row[key] + side * row[f"{key}_se"] for row in rows for side in (-1, 1)]
    pad = 0.08 * (max(ends) - min(ends)) or 1.0
    return min(ends) - pad, max(ends) + pad


def _curves(summary: dict[str, Any], curves: Table) -> Figure:
    models, (key, words) = summary["models"], _metric(summary)
    title = "Cross-validated error as the penalty weakens"
    figure, panels = style.canvas(title, 1.5 + 1.7 * len(models), len(models), sharey=True)
    figure.supylabel(words, size=9.5)
    for axes, (name, model) in zip(panels, models.items(), strict=True):
        rows, colour = style.on_path(curves, model), style.MODELS[name]
        x = style.alpha_axis(axes, rows["alpha"], titled=axes is panels[-1])
        score, error = rows[key], rows[f"{key}_se"]
        if len(x) > 1:
            axes.fill_between(x, score - error, score + error, color=colour, alpha=0.2, lw=0)
            axes.plot(x, score, color=colour, lw=1.8)
        else:
            axes.errorbar(x, score, error, color=colour, capsize=4)
        axes.axhline(
            summary["baselines"]["mean"][key],
            color=style.INK,
            ls=":",
            lw=1,
            label="guessing the mean",
        )
        for alpha, words, face in (
            ("alpha_1se", "largest alpha within 1 SE", "white"),
            ("alpha", "best alpha", style.INK),
        ):
            at = rows["alpha"] == model[alpha]
            axes.plot(x[at], score[at], "o", mfc=face, mec=style.INK, ms=6, label=words)
        chosen = " (selected)" if name == summary["selected"]["model"] else ""
        axes.set_title(model_label(model, named=True) + chosen, weight="bold")
        axes.set_title(f"best at {short(model['alpha'], 3)}; shaded: ± 1 SE", loc="right", size=8.5)
        axes.set_ylim(_span(summary, key))
        style.plain_ticks(axes.yaxis)
    style.legend_below(figure, panels[0])
    return figure


def _surface(summary: dict[str, Any], rows: Table) -> Figure:
    net, (key, words) = summary["models"]["elastic_net"], _metric(summary)
    figure, (axes,) = style.canvas("The elastic net's error by alpha and mix", 3.9)
    places, ratios = style.alpha_axis(axes, rows["alpha"]), np.unique(rows["l1_ratio"])
    # Colour runs with the root of the distance from the best, where the differences are small.
    sign = -1 if key == "cv_r2" else 1
    best, worst = (
        sign * net[key],
        min((sign * rows[key]).max(), sign * summary["baselines"]["mean"][key]),
    )
    scale = colors.PowerNorm(0.5, best, max(worst, best + 1e-3 * abs(best) + 1e-300))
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
    at = (rows["l1_ratio"] == net["l1_ratio"]) & (rows["alpha"] == net["alpha"])
    height = np.searchsorted(ratios, net["l1_ratio"])
    axes.plot(places[at], height, "o", mfc="white", mec=style.INK, clip_on=False, label="best")
    marked = np.arange(len(ratios))[:: -(-len(ratios) // 10)]
    axes.set_yticks(marked, [blend_text(ratio) for ratio in ratios[marked]])
    axes.set_ylabel("l1_ratio (1 is the lasso)")
    bar = figure.colorbar(mesh, ax=axes, label=words.replace("cross-validated", "CV"))
    ticks = np.asarray(scale.inverse(np.linspace(0, 1, 5)))
    bar.set_ticks(ticks.tolist(), labels=[short(sign * tick) for tick in ticks])
    style.legend_below(figure, axes)
    return figure


def _degrees(summary: dict[str, Any], curves: Table) -> Figure:
    (key, words), degrees = _metric(summary), np.unique(curves["degree"])
    figure, (axes,) = style.canvas("Error by polynomial degree, each at its best alpha", 3.8)
    pick, every = np.argmax if key == "cv_r2" else np.argmin, []
    for name in dict.fromkeys(curves["model"]):
        found = [style.where(curves, model=name, degree=degree) for degree in degrees]
        score, error = np.array([[r[k][pick(r[key])] for k in (key, f"{key}_se")] for r in found]).T
        axes.errorbar(
            degrees,
            score,
            error,
            marker="o",
            ms=4,
            capsize=2,
            color=style.MODELS[name],
            label=MODEL_NAMES[name],
        )
        every += score.tolist()
    axes.axhline(
        summary["baselines"]["mean"][key], color=style.INK, ls=":", lw=1, label="guessing the mean"
    )
    low, high = _span(summary, key)
    beyond = "; some scores are off the scale" if min(every) < low or max(every) > high else ""
    axes.set(xlabel=f"degree (bars: ± 1 SE{beyond})", ylabel=words, ylim=(low, high))
    axes.set_xticks(degrees[:: -(-len(degrees) // 20)])
    style.legend_below(figure, axes, columns=5)
    return figure


def _coefficients(summary: dict[str, Any], rows: Table) -> Figure:
    selected = summary["selected"]
    order = np.argsort(-np.abs(rows["standardized"]), kind="stable")[
        : min(selected["nonzero"], MOST_BARS)
    ]
    title = f"The selected {MODEL_NAMES[selected['model']]}'s coefficients"
    title += (
        f": the largest {len(order)} of {selected['nonzero']:,}"
        if len(order) < selected["nonzero"]
        else ""
    )
    figure, (axes,) = style.canvas(title, 1.2 + 0.26 * len(order))
    places = style.named_rows(axes, rows["feature"][order].tolist())
    axes.barh(places, rows["standardized"][order], 0.7, color=style.MODELS[selected["model"]])
    axes.axvline(0, color=style.INK, lw=0.6)
    axes.set_xlabel(f"standardized coefficient ({style.target_of(summary)} per deviation)")
    axes.locator_params(axis="x", nbins=6)
    style.plain_ticks(axes.xaxis)
    return figure


def _predictions(summary: dict[str, Any], rows: Table) -> Figure:
    shown = slice(None, None, -(-len(rows["actual"]) // MOST_POINTS))
    actual, predicted = rows["actual"][shown], rows["predicted"][shown]
    total = summary["rows"]["test"]
    which = "held-out rows" if total else "rows, each left out of its fit"
    amount = f"{len(actual):,}" + (f" of {total:,}" if len(actual) < total else "")
    figure, panels = style.canvas(f"Predictions for {amount} {which}", 3.9, 1, 2)
    target, colour = style.label(summary["target"], 22), style.MODELS[summary["selected"]["model"]]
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
    panels[0].plot(ends, ends, color=style.INK, lw=0.8)
    panels[0].set(ylabel=f"actual {target}", title="on the line is exact")
    panels[1].axhline(0, color=style.INK, lw=0.8)
    panels[1].set(ylabel="actual minus predicted", title="residuals")
    return figure
