"""The page of `regx evaluate`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from regx.output.charts.axes import Axis, whole_numbers
from regx.output.charts.chart import Panel
from regx.output.charts.colours import BLUE, INK, ORANGE
from regx.output.charts.marks import curve
from regx.output.figures.predictions import average_label, calibration
from regx.output.page.blocks import Block, Figure, Grid, Section, folded
from regx.output.page.html import render
from regx.output.page.report import finding_cards
from regx.output.views import evaluate as views
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.evaluate.outcome import Evaluation

# The report's grade whose colour each verdict takes.
_GRADES = {"better": "usable", "unclear": "rough", "worse": "no_signal"}


def evaluation_page(evaluation: Evaluation, *, in_notebook: bool = False) -> str:
    scores: list[Block] = [views.scores_view(evaluation), *views.further_sentences(evaluation)]
    sections = [Section("scores", "How good the model is", scores)]
    if evaluation.findings:
        sections.append(Section("findings", "Findings", finding_cards(evaluation.findings, str)))
    sections += [*_comparison_section(evaluation), _calibration_section(evaluation)]
    if levels := records(evaluation.tables.get("levels", {})):
        blocks = folded(views.levels_view(evaluation, "Every level", levels, ""))
        sections.append(
            Section("levels", "Errors by level", [views.furthest_levels_view(evaluation), *blocks])
        )
    comparison = evaluation.comparison
    return render(
        "evaluation.html",
        in_notebook=in_notebook,
        title=views.evaluation_heading(evaluation),
        verdict=list(views.comparison_sentences(evaluation)),
        grade=_GRADES[comparison.errors.verdict] if comparison else "",
        sections=sections,
    )


def _calibration_section(evaluation: Evaluation) -> Section:
    target = evaluation.target
    panel = calibration(
        evaluation.tables["deciles"], target, target.average_name, average_label(target)
    )
    figure = Figure(
        "Actual against predicted",
        list(views.calibration_sentences(evaluation)),
        panel,
        "Each dot is a group of rows with like predictions. Whiskers are two standard errors.",
    )
    return Section(
        "calibration", "Calibration", [Grid([figure]), *folded(views.deciles_view(evaluation))]
    )


def _comparison_section(evaluation: Evaluation) -> Iterator[Section]:
    """Yield the double lift chart: where the two disagree most, which does the outcome follow?"""
    if evaluation.comparison is None:
        return
    target = evaluation.target
    rival = evaluation.comparison.against
    groups = evaluation.tables["double_lift"]
    lines = (("actual", INK, "actual"), ("model", BLUE, "the model"), ("against", ORANGE, rival))
    marks = [
        mark
        for key, colour, name in lines
        for mark in curve(groups["group"], groups[key], colour, name)
    ]
    x_axis = Axis(f"groups of rows, by how far the model is above {rival}", ticks=whole_numbers)
    panel = Panel(x_axis, Axis(target.lift_name, average_label(target)), marks)
    nearer = abs(groups["model"] - groups["actual"]) < abs(groups["against"] - groups["actual"])
    sentence = f"The model is the nearer to the outcome in {nearer.sum()} of {len(nearer)} groups."
    note = "The two disagree most at the ends, so see which line the outcome follows there."
    if target.link == "log":
        note += " Each is scaled to add up to the actual total."
    yield Section(
        "comparison", f"Against {rival}", [Grid([Figure("Double lift", [sentence], panel, note)])]
    )
