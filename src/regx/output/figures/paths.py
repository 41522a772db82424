"""Figures for `regx paths`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx.output.colours import GREY, INK, LINES, colour_of
from regx.output.figures import style
from regx.output.figures.style import Array, Figures
from regx.output.views.base import model_label
from regx.phrases import short

if TYPE_CHECKING:
    from regx.experiments.paths.outcome import Geometry, PathsOutcome, Sweep


def figures(paths: PathsOutcome) -> Figures:
    lines = {name: (path.features, path.standardized) for name, path in paths.models.items()}
    colours = _colours(list(lines.values()))
    yield "paths", _paths(paths, lines, colours)
    if paths.sweep:
        yield "sweep", _sweep(paths, paths.sweep, colours)
    if "test_deviance" in paths.tables["points"]:
        yield "test_scores", _scores(paths)
    if paths.geometry:
        yield "geometry", _geometry(paths.geometry)


def _colours(paths: list[tuple[list[str], Array]]) -> dict[str, str]:
    """The same few features are named in every panel: those that are largest along the paths."""
    sizes: Counter[str] = Counter()
    for names, values in paths:
        size = np.abs(values).mean(axis=0)
        sizes.update(dict(zip(names, size / (size.sum() or 1.0), strict=True)))
    return {name: colour for (name, _), colour in zip(sizes.most_common(), LINES, strict=False)}


def _paths(
    paths: PathsOutcome, lines: dict[str, tuple[list[str], Array]], colours: dict[str, str]
) -> Figure:
    title = "Coefficients as the penalty weakens"
    if any(len(names) > len(colours) for names, _ in lines.values()):
        title += " (smaller ones in grey)"
    figure, panels = style.canvas(title, 0.6 + 2.9 * len(lines), len(lines))
    units, gap = f"({style.target_of(paths)} per deviation)", " " if len(lines) > 1 else "\n"
    figure.supylabel(f"standardized coefficient{gap}{units}", size=9.5, multialignment="center")
    for axes, (name, path) in zip(panels, paths.models.items(), strict=True):
        x = style.alpha_axis(axes, path.alphas, titled=axes is panels[-1])
        _draw(
            axes,
            x,
            lines[name],
            path.nonzero.tolist(),
            colours,
            model_label(path.model, named=True),
            "terms" if path.model.has_terms else "coefficients",
        )
    return figure


def _sweep(paths: PathsOutcome, sweep: Sweep, colours: dict[str, str]) -> Figure:
    figure, (axes,) = style.canvas("From ridge to lasso at one alpha", 4.2)
    x = np.array(sweep.l1_ratios)
    axes.set(xlim=(-0.01, 1.01), xlabel="l1_ratio (0 is ridge, 1 is the lasso)")
    axes.set_ylabel(f"standardized coefficient\n({style.target_of(paths)} per deviation)")
    title = f"elastic net at alpha {short(sweep.alpha)}"
    _draw(axes, x, (sweep.features, sweep.standardized), sweep.nonzero, colours, title)
    return figure


def _draw(
    axes: Axes,
    x: Array,
    lines: tuple[list[str], Array],
    nonzero: list[int],
    colours: dict[str, str],
    title: str,
    counted: str = "coefficients",
) -> None:
    axes.axhline(0, color=INK, lw=0.6, zorder=0)
    style.labelled_lines(axes, x, lines[1], lines[0], colours)
    style.plain_ticks(axes.yaxis)
    # Counts go at the points nearest to even steps along the axis.
    along = axes.xaxis.get_transform().transform(x)
    marked = np.unique(np.abs(along - np.linspace(along[0], along[-1], 8)[:, None]).argmin(axis=1))
    top = axes.secondary_xaxis("top")
    top.set_xticks(x[marked], [f"{nonzero[k]:,}" for k in marked], fontsize=8.5)
    top.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_title(title, weight="bold")
    axes.set_title(f"number of non-zero {counted}", loc="right", size=8.5)


def _scores(paths: PathsOutcome) -> Figure:
    models = [path.model for path in paths.models.values()]
    title = "Error on the training and the held-out rows"
    figure, panels = style.canvas(title, 1.0 + 2.0 * len(models), len(models), sharey=True)
    headline = paths.overview.headline
    figure.supylabel(style.metric_of(paths, headline), size=9.5)
    for axes, model in zip(panels, models, strict=True):
        points = style.on_path(paths.tables["points"], model)
        x = style.alpha_axis(axes, points["alpha"], titled=axes is panels[-1])
        for key, words, line in (("train", "training", "--"), ("test", "held out", "-")):
            axes.plot(
                x,
                headline.of_deviance(points[f"{key}_deviance"]),
                line,
                marker="o" * (len(x) < 8),
                color=colour_of(model),
                label=words,
            )
        axes.set_title(model_label(model, named=True), weight="bold")
        axes.legend(loc="best")
    return figure


def _geometry(geometry: Geometry) -> Figure:
    """The loss is (w - ols)' R (w - ols), and one of its contours touches each penalty's ball."""
    title = "Where the loss first touches each penalty"
    figure, panels = style.canvas(title, 4.6, 1, 2, sharex=True, sharey=True)
    r, ols = geometry.correlation, geometry.unpenalised.standardized
    angles = np.linspace(0, 2 * np.pi, 361)
    circle = np.array([np.cos(angles), np.sin(angles)])
    root = np.linalg.cholesky([[1, r], [r, 1]]).T
    reach = 1.45 * max(np.abs(ols).max(), np.abs(geometry.l1.standardized).sum())
    for axes, fit, order, shape in zip(
        panels, (geometry.l1, geometry.l2), (1, 2), ("L1 diamond", "L2 circle"), strict=True
    ):
        point, name, colour = fit.standardized, fit.model.label, colour_of(fit.model)
        ball = circle / np.linalg.norm(circle, order, axis=0) * np.linalg.norm(point, order)
        axes.fill(*ball, color=colour, alpha=0.25, lw=0)
        radius = np.linalg.norm(root @ (point - ols))
        for share in (1 / 3, 2 / 3, 1.0):
            contour = ols[:, None] + np.linalg.solve(root, circle * radius * share)
            axes.plot(
                *contour,
                color=INK if share == 1 else GREY,
                lw=1,
                label="equal loss" if share == 1 else None,
            )
        axes.plot(*ols, "+", color=INK, ms=9, label="no penalty (OLS)")
        axes.plot(*point, "o", color=colour, label=f"{name} solution")
        axes.axhline(0, color=GREY, lw=0.6, zorder=0)
        axes.axvline(0, color=GREY, lw=0.6, zorder=0)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
        axes.set_title(f"{name} at alpha {short(fit.alpha, 3)}: the {shape}")
        axes.set_xlabel(f"{style.label(geometry.features[0], 22)}, standardized")
    panels[0].set_ylabel(f"{style.label(geometry.features[1], 22)}, standardized")
    style.legend_below(figure, *panels)
    return figure
