"""Charts of how the selected model's predictions fare."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regx.output.charts.axes import Axis, Values, plain_label, span
from regx.output.charts.chart import Chart, Panel
from regx.output.charts.colours import AMBER, BLUE, GREY, INK, ORANGE
from regx.output.charts.marks import CLOUD, DASHED, DOT, Mark, dots, horizontal_rule, line, whiskers
from regx.output.figures.common import where
from regx.phrases import percentage
from regx.result import ResultTable

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome
    from regx.targets.target import Target

MOST_POINTS = 3000
# More points than this are drawn small and faint.
FEW_POINTS = 50
# The share of the rows at which the gains are quoted.
A_TENTH = 0.1
_RISKS = ("lowest risk", "middle", "highest risk")


def predictions_chart(cv: CVOutcome) -> Chart | None:
    """Plot actual values and residuals against predictions, unless there is a calibration chart."""
    if "deciles" in cv.tables:
        return None
    predicted, actual = sampled_predictions(cv, MOST_POINTS)
    scatter = row_by_row(predicted, actual, cv.overview.target.name, plain_label)
    residuals = Panel(
        scatter.x,
        Axis("actual minus predicted"),
        [replace(scatter.marks[0], y=actual - predicted), horizontal_rule(0)],
        title="residuals",
    )
    held_out = cv.overview.rows.test
    amount = f"{len(actual):,} of {held_out:,}" if len(actual) < held_out else f"{len(actual):,}"
    which = "held-out rows" if held_out else "rows, each left out of its fit"
    return Chart(f"Predictions for {amount} {which}", [scatter, residuals], columns=2)


def sampled_predictions(cv: CVOutcome, most: int) -> tuple[Values, Values]:
    """Return the predicted and the actual values of up to `most` evenly spaced scored rows."""
    rows = cv.tables["predictions"]
    step = math.ceil(len(rows["actual"]) / most)
    return rows["predicted"][::step], rows["actual"][::step]


def row_by_row(
    predicted: Values, actual: Values, target: str, label: Callable[[float], str]
) -> Panel:
    """A dot for each row, at its predicted and its actual value. `label` writes such values."""
    rows = dots(predicted, actual, BLUE, "a row", pen=CLOUD if len(actual) > FEW_POINTS else DOT)
    x_axis = Axis(f"predicted {target}", label, ends=span(predicted))
    y_axis = Axis(f"actual {target}", label, ends=span(actual))
    return Panel(x_axis, y_axis, [rows, _diagonal(predicted, "exact")], title="row by row")


def calibration_chart(cv: CVOutcome) -> Chart | None:
    if "deciles" not in cv.tables:
        return None
    target = cv.overview.target
    panel = calibration(cv.tables["deciles"], target, target.average_name, average_label(target))
    title = f"Actual against predicted, in groups of the {cv.scored_rows} rows"
    return Chart(title, [replace(panel, remark="whiskers: ± 2 SE")])


def average_label(target: Target) -> Callable[[float], str]:
    """Write averages as tables do, less the zeros that pad them: 0.400 becomes 0.4."""
    return lambda average: re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", target.average_text(average))


def calibration(
    groups: ResultTable, target: Target, measure: str, label: Callable[[float], str]
) -> Panel:
    """Each group's actual average, with two standard errors, against its average prediction."""
    predicted = groups["predicted"]
    actual = groups["actual"]
    error = 2 * groups["standard_error"]
    possible = target.family.distribution
    low, high = np.clip([actual - error, actual + error], possible.lowest, possible.highest)
    marks = [
        _diagonal(predicted, "as predicted"),
        whiskers(predicted, low, high, BLUE),
        dots(predicted, actual, BLUE, "a group's average"),
    ]
    x_axis = Axis(f"predicted {measure}", label, ends=span(predicted))
    y_axis = Axis(f"actual {measure}", label, ends=span(low, high, actual, predicted))
    return Panel(x_axis, y_axis, marks)


def _diagonal(predicted: Values, name: str) -> Mark:
    """The line on which the actual value is the predicted one."""
    return line(span(predicted), span(predicted), INK, name, pen=DASHED)


def gains_chart(cv: CVOutcome) -> Chart | None:
    """The share of the positive rows that is found, as rows are taken from the likeliest down."""
    if "gains" not in cv.tables or not 0 < cv.mean.actual < 1:
        return None
    table = cv.tables["gains"]
    outcome = cv.overview.target.outcome
    first = share_reached(table, A_TENTH)
    marks = [
        line([0, cv.mean.actual, 1], [0, 1, 1], GREY, "a perfect model"),
        line([0, 1], [0, 1], INK, "by chance", pen=DASHED),
        line(table["share_of_rows"], table["share_of_positives"], BLUE, "this model"),
        dots(A_TENTH, first, BLUE, f"the first {A_TENTH:.0%} hold {first:.0%}"),
    ]
    x_axis = Axis("share of rows taken, likeliest first", percentage)
    y_axis = Axis(f"share of {outcome} found", percentage)
    title = f"How soon the {cv.scored_rows} rows with {outcome} are found"
    return Chart(title, [Panel(x_axis, y_axis, marks)])


def share_reached(gains: ResultTable, taken: float) -> float:
    """Return the share of the positives that lies in this share of the rows, likeliest first."""
    return float(np.interp(taken, gains["share_of_rows"], gains["share_of_positives"]))


def risk_names(groups: int) -> list[str]:
    return list(_RISKS) if groups == len(_RISKS) else [f"risk group {k + 1}" for k in range(groups)]


def survival_chart(cv: CVOutcome) -> Chart | None:
    """The actual and the predicted survival curve of each group of rows, by predicted risk."""
    if "survival" not in cv.tables:
        return None
    groups = np.unique(cv.tables["survival"]["risk_group"])
    names = risk_names(len(groups))
    marks = []
    for group, name, colour in zip(groups, names, (BLUE, AMBER, ORANGE), strict=False):
        rows = where(cv.tables["survival"], risk_group=group)
        marks.append(line(rows["time"], rows["actual"], colour, name))
        marks.append(line(rows["time"], rows["predicted"], colour, pen=DASHED))
    x_axis = Axis(cv.overview.target.asked_for)
    y_axis = Axis(f"share still without {cv.overview.target.outcome}", percentage)
    title = f"Survival of the {cv.scored_rows} rows: actual (solid) and predicted (dashed)"
    return Chart(title, [Panel(x_axis, y_axis, marks)])
