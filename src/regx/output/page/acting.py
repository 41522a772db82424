"""The section on what a reader acts on: whom to call, survival at round times, or totals."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from regx.output.figures.predictions import (
    A_TENTH,
    gains_chart,
    risk_names,
    share_reached,
    survival_chart,
)
from regx.output.page.blocks import Block, Figure, Grid, Section, folded
from regx.output.views.base import View, as_text, cell, view
from regx.output.views.outcomes import thresholds_view
from regx.phrases import percentage, short
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome
    from regx.experiments.report.outcome import ReportOutcome

SHARES_TAKEN = (0.05, A_TENTH, 0.2, 0.3, 0.5)
# The curves are compared only at times when at least this many rows are at risk.
FEWEST_AT_RISK = 20


def acting_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section, if the target is of a kind that has one."""
    cv = report.cv
    if gains := gains_chart(cv):
        figure = Figure("How soon it finds them", [], gains.panels[0])
        blocks: list[Block] = [Grid([figure, _gains_view(report)]), *folded(thresholds_view(cv))]
        yield Section("acting", "Whom to pick first", blocks)
    elif survival := survival_chart(cv):
        note = "Solid: what happened (Kaplan-Meier). Dashed: what the model predicted."
        figure = Figure("By predicted risk", [_survival_sentence(cv)], survival.panels[0], note)
        yield Section("acting", "Survival", [Grid([figure]), _survival_view(cv)])
    elif "exposure" in report.errors.by_size:
        yield Section("acting", "Totals", [_totals_view(report)])


def _gains_view(report: ReportOutcome) -> View:
    cv = report.cv
    outcome = cv.overview.target.outcome
    rows = []
    for taken in SHARES_TAKEN:
        reached = share_reached(cv.tables["gains"], taken)
        with_outcome = reached * report.performance.overall["actual"][0] / taken
        count = f"{round(taken * report.performance.rows):,}"
        rows.append([percentage(taken), count, percentage(reached), percentage(with_outcome)])
    note = (
        f"Of the {cv.scored_rows} rows. Reached is the share of all with {outcome} that are "
        "picked. Right is the share of those picked that have it."
    )
    return View("Picking the likeliest", ["picked", "rows", "reached", "right"], rows, note, left=0)


def _survival_sentence(cv: CVOutcome) -> str:
    table = cv.tables["survival"]
    errors = np.abs(table["actual"] - table["predicted"])[table["at_risk"] >= FEWEST_AT_RISK]
    if not len(errors):
        return "Too few rows are followed to compare the curves."
    return (
        f"While {FEWEST_AT_RISK} rows of a group are at risk, the predicted curves stay within "
        f"{100 * errors.max():.1f} points of the actual ones."
    )


def _survival_view(cv: CVOutcome) -> View:
    target = cv.overview.target
    rows = sorted(records(cv.tables["survival_at"]), key=lambda row: row["time"])
    names = risk_names(rows[-1]["risk_group"])
    share = "{:.1%}".format

    def interval(row: dict[str, Any]) -> str:
        return "" if row["low"] is None else f"{share(row['low'])} to {share(row['high'])}"

    columns = {
        "time": cell("label", str),
        "group": lambda row: names[row["risk_group"] - 1],
        "at risk": cell("at_risk", "{:,}".format),
        "actual": cell("actual", share),
        "95% interval": interval,
        "predicted": cell("predicted", share),
    }
    note = (
        f"The share still without {target.outcome} at each {target.asked_for}, among the "
        f"{cv.scored_rows} rows in thirds by predicted risk. At risk are those still followed."
    )
    if start := cv.tables["survival"]["time"][0]:
        note += f" It is of those who had lasted to {short(start)}."
    return view("At round times", rows, columns, note, left=2)


def _totals_view(report: ReportOutcome) -> View:
    target = report.overview.target
    units = report.units
    (overall,) = records(report.errors.overall)
    rows = [*records(report.errors.by_size), overall | {"group": "all"}]

    def over_actual(row: dict[str, Any]) -> str:
        return f"{row['predicted'] / row['actual']:.0%}" if row["actual"] else ""

    columns = {
        **as_text("group"),
        "rows": cell("rows", "{:,}".format),
        "exposure": cell("exposure", lambda total: short(total, 3)),
        "predicted": lambda row: units.total(row["predicted"] * row["exposure"]),
        "actual": lambda row: units.total(row["actual"] * row["exposure"]),
        "by chance": lambda row: (
            f"± {units.difference(2 * row['standard_error'] * row['exposure'], 2)}"
        ),
        "predicted over actual": over_actual,
    }
    note = (
        f"The {report.cv.scored_rows} rows, in groups of about equal {target.exposure} from the "
        "lowest predicted rate to the highest. By chance is two standard errors."
    )
    return view(f"Total {target.name}, predicted and actual", rows, columns, note)
