"""The figures and tables that only some kinds of target have: classes, and the time to an event."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from regx.output.colours import GREY, INK, LINES
from regx.output.page.blocks import Block, Figure, folded
from regx.output.page.charts import Plot, linear_axis, span
from regx.output.views.base import Cell, cell
from regx.output.views.outcomes import confusion_view, hazards_view, thresholds_view
from regx.phrases import cell_value, count, listing, percentage
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome
    from regx.experiments.report.outcome import ReportOutcome

_RISKS = ("lowest risk", "middle", "highest risk")
# The curves are compared only where so many rows are still followed.
FEWEST_AT_RISK = 20
# A change over time is mentioned under this adjusted p-value.
DETECTABLE = 0.05


def outcome_figures(report: ReportOutcome) -> Iterator[Figure]:
    cv = report.cv
    if "gains" in cv.tables and 0 < cv.mean.actual < 1:
        yield _gains(cv)
    if "survival" in cv.tables:
        yield _survival(cv)


def outcome_tables(report: ReportOutcome) -> list[Block]:
    cv = report.cv
    return [thresholds_view(cv), confusion_view(cv), *_commonest_mistake(cv), *_hazards(cv)]


def row_columns(report: ReportOutcome) -> dict[str, Cell]:
    """What happened to a row of `worst_rows`, and what was predicted."""
    overview, amount = report.overview, report.units.amount
    if len(overview.classes) > 2:
        names = {key: cell(key, str) for key in ("actual", "predicted")}
        return names | {"with probability": cell("probability", amount)}
    actual = (lambda y: overview.classes[int(y)]) if overview.classes else amount
    return {
        "time": cell("time", cell_value),
        "actual": cell("actual", actual),
        "predicted hazard" if overview.duration else "predicted": cell("predicted", amount),
    }


def _gains(cv: CVOutcome) -> Figure:
    taken, found = cv.tables["gains"]["share_of_rows"], cv.tables["gains"]["share_of_positives"]
    outcome = cv.overview.outcome
    plot = Plot(
        linear_axis("share of rows taken, likeliest first", span(0, 1), percentage),
        linear_axis(f"share of {outcome} found", span(0, 1), percentage),
    )
    plot.line([0, cv.mean.actual, 1], [0, 1, 1], GREY, "a perfect model")
    plot.line([0, 1], [0, 1], INK, "by chance", "dashed")
    plot.line(taken, found, LINES[0], "this model")
    fifth = float(np.interp(0.2, taken, found))
    sentence = f"The likeliest 20% of the rows hold {fifth:.0%} of those with {outcome}."
    return Figure("How soon it finds them", [sentence], plot)


def _survival(cv: CVOutcome) -> Figure:
    table, overview = cv.tables["survival"], cv.overview
    groups, curves = np.unique(table["risk_group"]), (table["actual"], table["predicted"])
    plot = Plot(
        linear_axis(overview.duration or "", span(table["time"]), lambda at: cell_value(at, 8)),
        linear_axis(f"share still without {overview.outcome}", span(*curves), percentage, room=100),
    )
    names = _RISKS if len(groups) == len(_RISKS) else [f"risk group {k}" for k in groups]
    for k, name, colour in zip(groups, names, (LINES[0], LINES[4], LINES[1]), strict=False):
        own = table["risk_group"] == k
        plot.line(table["time"][own], table["actual"][own], colour, name)
        plot.line(table["time"][own], table["predicted"][own], colour, kind="dashed")
    gaps = np.abs(np.subtract(*curves))[table["at_risk"] >= FEWEST_AT_RISK]
    sentence = "Too few rows are followed to compare the curves."
    if len(gaps):
        sentence = (
            f"The predicted curves stay within {100 * gaps.max():.1f} points of the actual ones."
        )
    note = "Solid: what happened (Kaplan-Meier). Dashed: what the model predicted for those rows."
    return Figure("Survival by predicted risk", [sentence], plot, note)


def _commonest_mistake(cv: CVOutcome) -> Iterator[str]:
    cells = records(cv.tables.get("confusion", {}))
    if wrong := [own for own in cells if own["rows"] and own["actual"] != own["predicted"]]:
        worst = max(wrong, key=lambda own: own["rows"])
        yield (
            f"The commonest mistake is to take {worst['actual']} for {worst['predicted']}: "
            f"{count(worst['rows'], 'row')}."
        )


def _hazards(cv: CVOutcome) -> list[Block]:
    if "proportional_hazards" not in cv.tables:
        return []
    return [" ".join(_changes_over_time(cv)), *folded(hazards_view(cv))]


def _changes_over_time(cv: CVOutcome) -> Iterator[str]:
    """Sentences that account for every small p-value in the table of proportional hazards."""
    tests = records(cv.tables["proportional_hazards"])
    tested = [test for test in tests if test["p_adjusted"] is not None]
    detected = [test for test in tested if test["p_adjusted"] < DETECTABLE]
    if not tested:
        yield "These rows cannot show whether an effect changes over time."
    elif not detected:
        yield "No effect changes detectably over time. The model assumes that none does."
    for finding in cv.overview.findings:
        if finding.kind == "hazards_not_proportional":
            yield finding.message
            detected = [test for test in detected if test["column"] not in finding.columns]
    if detected:
        changes = [
            f"{test['column']} (from {test['early']:.0%} to {test['late']:.0%} of its fitted size)"
            for test in detected
        ]
        yield (
            "A change over time is detectable, but too small or too uncertain to be a finding, "
            f"in the effect of {listing(changes, 4)}."
        )
