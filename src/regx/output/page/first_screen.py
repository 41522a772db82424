"""The top of the report, which is for a manager: its picture, and the terms it explains."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from regx.output.charts.axes import named_axis
from regx.output.charts.chart import Panel, Row
from regx.output.charts.colours import BLUE, GREY
from regx.output.charts.marks import bar, vertical_rule
from regx.output.page.blocks import Figure
from regx.output.page.errors import by_size_figure
from regx.output.page.forecast import history_figure

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome

RANKED = 8
# A bar is drawn if it has this share of the longest one's length.
VISIBLE = 0.005
_MEANINGS = {
    "RMSE": "The RMSE is an average error that counts large misses more.",
    "MAE": "The MAE is the typical error: the average miss, up or down.",
    "deviance": "The deviance is the measure of error that suits this target; lower is better.",
    "log loss": "The log loss scores predicted chances; lower is better.",
    "pinball loss": "The pinball loss is an average miss that counts one side more.",
    "hazard": "A hazard is the risk of the event at any moment, for a row that has not yet had it.",
}


def meanings(texts: Iterable[str]) -> str:
    """Explain each technical term that these texts use."""
    text = " ".join(texts)
    return " ".join(words for term, words in _MEANINGS.items() if re.search(rf"\b{term}\b", text))


def first_figure(report: ReportOutcome) -> Figure:
    """Return a forecast's history, or what matters most, or else how right the predictions are."""
    if report.cv.forecast:
        return history_figure(report, report.cv.forecast)
    return ranking_figure(report) or by_size_figure(report)


def ranking_figure(report: ReportOutcome) -> Figure | None:
    """Return a bar for each of the leading terms, if there are several."""
    largest = max((ranked.movement for ranked in report.terms.ranking), default=0.0)
    ranking = [ranked for ranked in report.terms.ranking if ranked.movement > VISIBLE * largest]
    if len(ranking) < 2:
        return None
    shown = ranking[:RANKED]
    rows = [
        Row(
            ranked.label,
            [bar(0, ranked.movement, BLUE if ranked.is_clear else GREY)],
            value=ranked.movement_text,
            detail=ranked.outcome,
        )
        for ranked in shown
    ]
    note = "How far each moves a row up or down, on average."
    if any(ranked.is_interaction for ranked in shown):
        note += ' "Together" is the part of that which needs them at once.'
    if shown[0].outcome:
        note += " Each is for the chance of the class in brackets."
    if not all(ranked.is_clear for ranked in shown):
        note += " Grey effects are not clear."
    if len(ranking) > RANKED:
        note += f" These are the {RANKED} largest."
    panel = Panel(named_axis("", {}, (0.0, largest)), marks=[vertical_rule(0)], rows=rows)
    return Figure(f"What moves {report.units.subject}", [], panel, note)
