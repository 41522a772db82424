"""Charts of `regx paths`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from regx.outcome import Outcome
from regx.output.charts.axes import Axis, Values, named_axis, span
from regx.output.charts.chart import Chart, Panel
from regx.output.charts.colours import GREY, INK, PALETTE, colour_of
from regx.output.charts.marks import (
    DASHED,
    RING,
    SHADE,
    THIN,
    curve,
    dots,
    horizontal_rule,
    line,
    mark,
    vertical_rule,
)
from regx.output.figures.common import (
    alpha_axis,
    metric_title,
    named_lines,
    standardized_axis,
    where,
)
from regx.output.views.base import model_label
from regx.phrases import short

if TYPE_CHECKING:
    from regx.experiments.paths.outcome import Geometry, GeometryFit, PathsOutcome, ShownPath

# The number of places along a path at which its non-zero coefficients are counted.
COUNT_TICKS = 7


def paths_chart(paths: PathsOutcome) -> Chart:
    colours = _path_colours(paths)
    title = "Coefficients as the penalty weakens"
    if any(len(path.features) > len(colours) for path in paths.models.values()):
        title += " (smaller ones in grey)"
    panels = [path_panel(paths, path, colours) for path in paths.models.values()]
    return Chart(title, panels, height=290 if len(panels) == 1 else 215)


def path_panel(outcome: Outcome, path: ShownPath, colours: Mapping[str, str]) -> Panel:
    """One model's standardized coefficients at each alpha. Features with a colour are named."""
    axis, x = alpha_axis(path.alphas, learned=path.model.has_terms)
    # A curve has no sign, so a line that begins to bend would seem to flip.
    lines = np.abs(path.standardized) if path.model.has_terms else path.standardized
    marks = [horizontal_rule(0), *named_lines(x, lines, path.features, colours)]
    noun = "terms" if path.model.has_terms else "coefficients"
    top = _counts_axis(noun, x, path.nonzero) if len(x) > 1 else None
    title = model_label(path.model, named=True)
    y_axis = standardized_axis(outcome, has_terms=path.model.has_terms)
    return Panel(axis, y_axis, marks, title=title, top=top, names_lines=True)


def feature_colours(sizes: Iterable[tuple[Sequence[str], Values]], most: int) -> dict[str, str]:
    """Assign colours to the `most` largest features, to be used alike in every model's panel.

    `sizes` has each model's features with their sizes, which are normalised within the model.
    """
    shares: dict[str, float] = defaultdict(float)
    for names, size in sizes:
        for name, share in zip(names, size / (size.sum() or 1.0), strict=True):
            shares[name] += share
    largest = sorted(shares, key=lambda name: -shares[name])
    return dict(zip(largest, PALETTE[:most], strict=False))


def _path_colours(paths: PathsOutcome) -> dict[str, str]:
    """Assign colours to the features with the largest mean |coefficient| along the paths."""
    sizes = [
        (path.features, np.abs(path.standardized).mean(axis=0)) for path in paths.models.values()
    ]
    return feature_colours(sizes, len(PALETTE))


def _counts_axis(noun: str, x: Values, nonzero: Sequence[int] | NDArray[Any]) -> Axis:
    """A top axis that gives the number of non-zero coefficients at evenly spaced points of `x`."""
    steps = np.linspace(x[0], x[-1], COUNT_TICKS)
    nearest = np.abs(x - steps[:, None]).argmin(axis=1)
    return named_axis(f"number of non-zero {noun}", {x[k]: f"{nonzero[k]:,}" for k in nearest})


def sweep_chart(paths: PathsOutcome) -> Chart | None:
    if (sweep := paths.sweep) is None:
        return None
    x = np.array(sweep.l1_ratios)
    lines = named_lines(x, sweep.standardized, sweep.features, _path_colours(paths))
    panel = Panel(
        Axis("l1_ratio (0 is ridge, 1 is the lasso)", ends=(-0.01, 1.01)),
        standardized_axis(paths),
        [horizontal_rule(0), *lines],
        title=f"elastic net at alpha {short(sweep.alpha)}",
        top=_counts_axis("coefficients", x, sweep.nonzero),
        names_lines=True,
    )
    return Chart("From ridge to lasso at one alpha", [panel])


def test_scores_chart(paths: PathsOutcome) -> Chart | None:
    if "test_deviance" not in paths.tables["points"]:
        return None
    headline = paths.overview.headline
    lines = []
    for path in paths.models.values():
        points = where(paths.tables["points"], **path.model.columns())
        errors = [headline.of_deviance(points[f"{rows}_deviance"]) for rows in ("train", "test")]
        lines.append((path.model, points["alpha"], np.array(errors)))
    y_axis = Axis(metric_title(paths, headline), ends=span(*(errors for _, _, errors in lines)))
    panels = []
    for model, alphas, (training, held_out) in lines:
        x_axis, x = alpha_axis(alphas, learned=model.has_terms)
        marks = curve(x, training, colour_of(model), "training", pen=DASHED)
        marks += curve(x, held_out, colour_of(model), "held out")
        panels.append(Panel(x_axis, y_axis, marks, title=model_label(model, named=True)))
    return Chart("Error on the training and the held-out rows", panels, height=140)


def geometry_chart(paths: PathsOutcome) -> Chart | None:
    if (geometry := paths.geometry) is None:
        return None
    panels = [
        _penalty_ball(geometry, geometry.l1, 1, "L1 diamond"),
        _penalty_ball(geometry, geometry.l2, 2, "L2 circle"),
    ]
    return Chart("Where the loss first touches each penalty", panels, columns=2)


def _penalty_ball(geometry: Geometry, fit: GeometryFit, norm: int, shape: str) -> Panel:
    """The ball of this norm through the fit, and the contour of the loss that touches it there.

    The loss is (w - ols)' R (w - ols), so with R = U'U a contour is ols + inverse(U) circle.
    """
    ols = geometry.unpenalised.standardized
    point = fit.standardized
    colour = colour_of(fit.model)
    angles = np.linspace(0, 2 * np.pi, 361)
    circle = np.array([np.cos(angles), np.sin(angles)])
    ball = circle / np.linalg.norm(circle, norm, axis=0) * np.linalg.norm(point, norm)
    root = np.linalg.cholesky([[1, geometry.correlation], [geometry.correlation, 1]]).T
    contour = np.linalg.solve(root, circle * np.linalg.norm(root @ (point - ols)))
    *inner, outer = (ols[:, None] + share * contour for share in (1 / 3, 2 / 3, 1))
    marks = [
        horizontal_rule(0, colour=GREY),
        vertical_rule(0, colour=GREY),
        mark(ball[0], ball[1], colour, pen=SHADE),
        *(line(x, y, GREY, pen=THIN) for x, y in inner),
        line(outer[0], outer[1], INK, "equal loss", pen=THIN),
        dots(ols[0], ols[1], INK, "no penalty (OLS)", pen=RING),
        dots(point[0], point[1], colour, f"{fit.model.label} solution"),
    ]
    farthest = max(np.abs(ols).max(), np.abs(geometry.l1.standardized).sum())
    reach = 1.45 * farthest if farthest else 1.0
    x_axis, y_axis = (
        Axis(f"{name}, standardized", ends=(-reach, reach)) for name in geometry.features
    )
    title = f"{fit.model.label} at alpha {short(fit.alpha, 3)}: the {shape}"
    return Panel(x_axis, y_axis, marks, title=title, is_square=True)
