"""Charts of `regx stability`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Axis
from regx.output.charts.chart import Chart, Panel, Row
from regx.output.charts.colours import BLUE, GREY, PALETTE
from regx.output.charts.marks import bar, horizontal_rule, vertical_rule
from regx.output.figures.common import MOST_BARS, alpha_axis, first_of, named_lines
from regx.output.views.base import percent
from regx.phrases import readable

if TYPE_CHECKING:
    from regx.experiments.stability.outcome import StabilityOutcome


def frequencies_chart(stability: StabilityOutcome) -> Chart:
    panel = frequencies(stability)
    title = f"How often the {stability.model.noun} keeps each group"
    return Chart(first_of(title, len(panel.rows), len(stability.members)), [panel])


def frequencies(stability: StabilityOutcome) -> Panel:
    """A bar for how often each group is picked, with the stable groups first."""
    groups = sorted(stability.readable_groups(), key=lambda group: not group["selected"])
    rows = []
    for group in groups[:MOST_BARS]:
        colour, name = (BLUE, "stable") if group["selected"] else (GREY, "not stable")
        frequency = group["frequency"]
        rows.append(Row(group["name"], [bar(0, frequency, colour, name)], percent(frequency)))
    rules = [vertical_rule(0), vertical_rule(stability.threshold, _threshold_name(stability))]
    return Panel(_share_axis(stability, (0.0, 1.0)), marks=rules, rows=rows)


def paths_chart(stability: StabilityOutcome) -> Chart:
    table = stability.tables["paths"]
    alphas = np.unique(table["alpha"])[::-1]
    columns = [name for members in stability.columns for name in members]
    names = [readable(name, columns) for name in table["group"][:: len(alphas)]]
    lines = table["frequency"].reshape(-1, len(alphas)).T
    axis, x = alpha_axis(alphas)
    marks = named_lines(x, lines, names, dict(zip(names, PALETTE, strict=False)))
    marks.append(horizontal_rule(stability.threshold, _threshold_name(stability)))
    remark = ""
    if stability.q is not None:
        remark = f"each half-sample stops once it has admitted {stability.q}"
    panel = Panel(
        axis, _share_axis(stability, (-0.02, 1.03)), marks, remark=remark, names_lines=True
    )
    return Chart("How often each group is kept, as the penalty weakens", [panel])


def _share_axis(stability: StabilityOutcome, ends: tuple[float, float]) -> Axis:
    return Axis(f"share of {stability.half_samples} half-samples", percent, ends=ends)


def _threshold_name(stability: StabilityOutcome) -> str:
    # At a fixed alpha, a group that is kept often enough must also pass a test.
    reward = "tested" if stability.q is None else "stable"
    return f"needed to be {reward} ({percent(stability.threshold)})"
