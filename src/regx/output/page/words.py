"""The section on free text: what each column adds, and its strongest words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from regx.output.charts.chart import Panel, Row
from regx.output.charts.colours import BLUE, ORANGE
from regx.output.charts.marks import bar, vertical_rule
from regx.output.page.blocks import Block, Figure, Grid, Section
from regx.output.page.drivers import effect_axis
from regx.phrases import count

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.report.terms.texts import Word
    from regx.targets.units import TargetUnits

_HOW_TO_READ = (
    "A bar is what a word or a pair does to the prediction, on average over the training rows that "
    "have it. It does more in a short text. Words share the credit with their neighbours, and have "
    "no intervals. <start> and <end> are a text's ends, and <number>, <link> and <address> stand "
    "for what is not kept. Rare words and punctuation are not drawn; cv/words.csv has them all."
)


def words_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section, if the chosen model uses the words of some text."""
    blocks: list[Block] = []
    for text in (text for text in report.texts if text.strongest):
        figures: list[Figure] = []
        for words in text.strongest:
            # A word that lowers one of several classes raises the others.
            sides = {f"point most to {words.outcome}": words.raising}
            if not words.outcome:
                sides = {"raise it most": words.raising, "lower it most": words.lowering}
            outcome = (
                "its odds against the average class" if words.outcome else report.units.outcome
            )
            figures += (
                Figure(
                    f"Words of {text.column} that {side}", [], _bars(shown, outcome, report.units)
                )
                for side, shown in sides.items()
                if shown
            )
        blocks += [" ".join(text.sentences), Grid(figures)]
    if blocks:
        yield Section("words", "What the words do", [*blocks, _HOW_TO_READ])


def _bars(words: list[Word], outcome: str, units: TargetUnits) -> Panel:
    largest = words[0]["effect"]
    rows = [
        Row(
            word["word"],
            [bar(0, word["effect"], BLUE if largest > 0 else ORANGE)],
            value=units.brief(word["effect"], 2),
            detail=count(word["rows"], "row"),
        )
        for word in words
    ]
    ends = min(largest, 0.0), max(largest, 0.0)
    axis = replace(effect_axis(f"change in {outcome}", units), ends=ends)
    return Panel(axis, marks=[vertical_rule(0)], rows=rows)
