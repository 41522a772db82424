"""Charts of `regx effects`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from regx.output.charts.axes import Axis, Values, round_ratios, span
from regx.output.charts.chart import Chart, Panel, Row, elided
from regx.output.charts.colours import BLUE, GREY
from regx.output.charts.marks import Mark, band, curve, horizontal_rule, interval, vertical_rule
from regx.output.figures.common import column_axis, curve_axis, first_of, log_label, where
from regx.output.figures.shapes import MOST_CURVES, small_multiples
from regx.output.views.effects import clearest, comparison, set_labels
from regx.phrases import percentage, short

if TYPE_CHECKING:
    from regx.experiments.effects.outcome import EffectsOutcome

# A ratio beyond the exponential of this is drawn there.
LARGEST_LOG_RATIO = 30.0


def forest_chart(effects: EffectsOutcome) -> Chart | None:
    """The clearest effects with their intervals, as ratios if the fitted scale is a logarithm."""
    target = effects.overview.target
    axis = Axis(f"change in {target.name}; grey intervals hold zero")
    largest = math.inf
    if {"ratio", "percent"} & effects.tables["effects"].keys():
        title = f"{target.wording.ratio or 'ratio'} (log scale); grey intervals hold 1"
        axis = Axis(title, log_label, round_ratios)
        largest = LARGEST_LOG_RATIO
    rows = [_forest_row(effect, largest) for effect in clearest(effects)]
    if not rows:
        return None
    subject = target.outcome
    if "class" in effects.tables["effects"]:
        subject += f", against {target.reference}"
    title = f"Effects on {subject}, with {percentage(effects.level)} intervals"
    estimated = int(np.isfinite(effects.tables["effects"]["estimate"]).sum())
    title = first_of(title, len(rows), estimated, "clearest")
    return Chart(title, [Panel(axis, marks=[vertical_rule(0)], rows=rows)])


def _forest_row(effect: dict[str, Any], largest: float) -> Row:
    """Draw one row of effects.csv as an interval, clipped to ± `largest`.

    A slope is multiplied by its column's interquartile range, so that all share a scale. That of a
    date has a step of its own, such as a year.
    """
    step = 1.0
    change = comparison(effect | {"reference": elided(effect["reference"] or "", 16)})
    if effect["kind"] == "slope" and not effect["reference"]:
        step = effect["quartile_gap"]
        change = f"{short(step, 3)} more"
    values = step * np.array([effect["estimate"], effect["low"], effect["high"]])
    estimate, low, high = values.clip(-largest, largest)
    label = f"{elided(effect['feature'].replace(' (together)', ''), 28)}, {change}"
    if "class" in effect:
        label += f": {elided(effect['class'], 12)}"
    return Row(label, interval(estimate, low, high, BLUE if low > 0 or high < 0 else GREY))


def bands_chart(effects: EffectsOutcome) -> Chart | None:
    """The curves that are most clearly not flat, on one scale."""
    table = effects.tables.get("bands")
    if table is None or not np.isfinite(table["estimate"]).any():
        return None
    tests = effects.tables["tests"]
    estimated = set(table["column"][np.isfinite(table["estimate"])])
    clearest_first = tests["name"][np.argsort(tests["p_value"], kind="stable")]
    names = [name for name in clearest_first if name in estimated]
    curves = {name: where(table, column=name) for name in names[:MOST_CURVES]}
    ends = span(0, *(rows[end] for rows in curves.values() for end in ("low", "high")))
    y_axis, subject = curve_axis(effects, ends)
    labels = set_labels(effects)
    panels = []
    for name, rows in curves.items():
        marks = effect_curve(rows["at"], rows["estimate"], rows["low"], rows["high"], BLUE)
        x_axis = column_axis("", rows["at"], effects.calendars.get(name, ""))
        panels.append(Panel(x_axis, y_axis, marks, title=labels.get(name, name)))
    title = f"Effects on {subject}, with {percentage(effects.level)} bands"
    return small_multiples(title, panels, len(names))


def effect_curve(
    at: Values, estimate: Values, low: Values, high: Values, colour: str
) -> list[Mark]:
    """A number's effect at each of its values, inside its band, with a rule at no effect."""
    return [horizontal_rule(0), band(at, low, high, colour), *curve(at, estimate, colour)]
