"""What all figures share: size, colours, the alpha axis, and labels that do not collide."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from regx.outcome import ModelSettings, Outcome
from regx.output.colours import GREY
from regx.output.figures.fonts import FONT
from regx.output.views.base import alpha_text
from regx.phrases import printable, short
from regx.result import ResultTable

if TYPE_CHECKING:
    from regx.engine.families.metrics import Metric

Array = NDArray[Any]
Figures = Iterator[tuple[str, Figure]]

WIDTH = 7.6
GREY_LINES = 240


def settings() -> Any:
    return {
        "font.family": FONT,
        "font.size": 9.5,
        # A dollar sign in a column's name is not the start of a formula.
        "text.parse_math": False,
        "text.usetex": False,
        "figure.dpi": 130,
        "figure.constrained_layout.w_pad": 0.08,
        "figure.constrained_layout.h_pad": 0.06,
        "figure.titlesize": 11.5,
        "figure.titleweight": "bold",
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.use_mathtext": False,
        "legend.frameon": False,
        "legend.fontsize": 9,
    }


def canvas(
    title: str, height: float, rows: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height), layout="constrained")
    figure.suptitle(title, x=0.012, ha="left")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def label(name: str, most: int = 26) -> str:
    """A user's name, cut in the middle, since names that differ often do so at the end."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most - 9]}…{name[-8:]}"


def target_of(outcome: Outcome) -> str:
    """The target on the scale of the coefficients."""
    overview = outcome.overview
    name, transform = label(overview.target, 20), overview.transform
    return overview.family.wording.link_scale.format(
        f"{transform.name} {name}" if transform.multiplies else name
    )


def metric_of(outcome: Outcome, metric: "Metric") -> str:
    """A metric's name, with the target's if it is in its units."""
    return f"{metric.label} ({target_of(outcome)})" if metric.root else metric.label


def where(table: ResultTable, **values: Any) -> ResultTable:
    """The rows that have the given values; None asks nothing of its column."""
    keep = np.ones(len(next(iter(table.values()))), dtype=bool)
    for key, value in values.items():
        if value is not None:
            keep &= table[key] == value
    return {key: column[keep] for key, column in table.items()}


def on_path(table: ResultTable, model: ModelSettings) -> ResultTable:
    return where(table, **model.columns())


def plain_ticks(axis: Axis) -> None:
    axis.set_major_formatter(
        ticker.FuncFormatter(lambda value, _: short(float(f"{value:.10g}"), 6))
    )


def log_ticks(axis: Axis, low: float, high: float) -> None:
    decades = np.log10(high / low)
    subs = (1.0,) if decades > 2.2 else (1.0, 2.0, 5.0) if decades > 0.8 else tuple(range(1, 10))
    axis.set_major_locator(
        ticker.LogLocator(subs=subs, numticks=9) if decades > 0.4 else ticker.MaxNLocator(5)
    )
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: alpha_text(value)))


def alpha_axis(axes: Axes, alphas: Array, titled: bool = True) -> Array:
    """A log axis that falls to the right, and where the alphas lie on it: 0 is put at the end."""
    positive = alphas[alphas > 0]
    places = np.where(alphas > 0, alphas, positive.min() / 10 if len(positive) else 1.0)
    low, high = float(places.min()), float(places.max())
    pad = (high / low) ** 0.015 if high > low else 3.0
    axes.set_xscale("log")
    axes.set_xlim(high * pad, low / pad)
    log_ticks(axes.xaxis, low / pad, high * pad)
    if titled:
        zero = "; the last point is 0" if len(positive) < len(alphas) else ""
        axes.set_xlabel(f"alpha (log scale; the penalty weakens to the right{zero})")
    return places


def labelled_lines(
    axes: Axes, x: Array, lines: Array, names: Sequence[str], colours: dict[str, str]
) -> None:
    """A line for each column. Those with a colour are named at their end; the rest are grey."""
    named = [j for j, name in enumerate(names) if name in colours]
    others = np.setdiff1d(np.flatnonzero(lines.any(axis=0)), named)
    others = others[np.argsort(-np.abs(lines[:, others]).max(axis=0), kind="stable")]
    # The largest of too many, and an even sample of the rest, so that no false gap opens.
    half = GREY_LINES // 2
    others = np.append(others[:half], others[half :: len(others) // half + 1])
    if len(x) == 1:
        axes.plot(np.repeat(x, len(others)), lines[0, others], ".", color=GREY)
    elif len(others):
        segments = [np.column_stack([x, lines[:, j]]) for j in others]
        axes.add_collection(LineCollection(segments, colors=GREY, linewidths=0.6, zorder=1))
    for j in named:
        axes.plot(x, lines[:, j], color=colours[names[j]], lw=1.6, marker="o" * (len(x) < 8), ms=4)
    axes.autoscale_view(scalex=False)
    low, high = axes.get_ylim()
    ends = (lines[-1, named] - low) / (high - low)
    for j, height in zip(named, _spaced(ends, 0.088), strict=True):
        axes.annotate(
            label(names[j], 24),
            (x[-1], lines[-1, j]),
            (1.04, height),
            textcoords="axes fraction",
            va="center",
            fontsize=8.5,
            color=colours[names[j]],
            annotation_clip=False,
            arrowprops={
                "arrowstyle": "-",
                "color": colours[names[j]],
                "lw": 1.0,
                "relpos": (0, 0.5),
                "shrinkA": 1,
                "shrinkB": 1,
            },
        )


def named_rows(axes: Axes, names: Sequence[str], most: int = 30) -> Array:
    """One row for each name, from the top down."""
    places = np.arange(len(names))
    axes.set_yticks(places, [label(name, most) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    return places


def legend_below(figure: Figure, *panels: Axes, columns: int = 4) -> None:
    entries = {
        text: handle
        for axes in panels
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns)


def _spaced(heights: Array, gap: float) -> Array:
    """The nearest heights within 0 to 1 that are `gap` apart."""
    # Slow to import, and most figures have no such labels.
    from scipy.optimize import isotonic_regression

    order = np.argsort(-heights, kind="stable")[::-1]
    steps = gap * np.arange(len(order))
    levels = isotonic_regression(heights[order] - steps).x
    spaced = np.empty(len(order))
    spaced[order] = np.clip(levels, 0.02, 0.98 - gap * (len(order) - 1)) + steps
    return spaced
