"""The section on what marks each class against all the other rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from regx.output.charts.axes import Axis
from regx.output.charts.chart import Panel, Row
from regx.output.charts.colours import BLUE, INK
from regx.output.charts.marks import RING, dots, line
from regx.output.page.blocks import Block, Figure, Folded, Grid, Section
from regx.phrases import count, listing, percentage

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.report.terms.marks import Mark

OPEN_PICTURES = 6


def marks_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section, if any class has a mark."""
    by_class = report.terms.marks
    if not by_class:
        return
    classes = list(report.overview.target.marked_classes.values())
    text = (
        "A mark is something that many rows of a class have, and few of the others. These are "
        "plain counts, with nothing held fixed. A number's gaps are left out of its marks."
    )
    if report.terms.sampled_rows < report.overview.rows.train + report.overview.rows.test:
        text += f" They are from a sample of {count(report.terms.sampled_rows, 'row')}."
    marked = {marks[0].outcome for marks in by_class}
    if unmarked := [outcome for outcome in classes if outcome not in marked]:
        text += f" No single column clearly marks {listing(unmarked)}."
    figures = list(map(_figure, by_class))
    blocks: list[Block] = [text, Grid(figures[:OPEN_PICTURES])]
    if more := figures[OPEN_PICTURES:]:
        blocks.append(Folded("The other classes", [Grid(more)]))
    yield Section("marks", f"What marks {'each class' if classes[1:] else classes[0]}", blocks)


def _figure(marks: list[Mark]) -> Figure:
    rows = [
        Row(
            mark.condition,
            [
                line([mark.low, mark.high], 0, BLUE),
                dots(mark.share_of_class, 0, BLUE, "the class, with its interval"),
                dots(mark.share_of_others, 0, INK, "the others", pen=RING),
            ],
            f"{percentage(mark.share_of_class)} v {percentage(mark.share_of_others)}",
        )
        for mark in marks
    ]
    panel = Panel(Axis("share that have it", percentage, ends=(-0.04, 1.04)), rows=rows)
    return Figure(marks[0].outcome, [marks[0].sentence, marks[0].converse], panel)
