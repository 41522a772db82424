"""What each command prints between its heading and its findings."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from regx.outcome import Outcome
from regx.output.views.base import Screen
from regx.output.views.cv import cv_screen
from regx.output.views.data import columns_view, rows_sentence
from regx.output.views.effects import effects_screen
from regx.output.views.paths import paths_screen
from regx.output.views.trust import duplicates_screen, stability_screen

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome


def heading(outcome: Outcome) -> str:
    overview = outcome.overview
    # The report speaks in the target's own units.
    is_report = outcome.command == "report"
    target = overview.target.predicted if is_report else overview.target.fitted
    return f"{overview.name}, predicting {target}. {rows_sentence(overview.rows)}."


def _report_screen(report: ReportOutcome) -> Screen:
    paragraphs = report.answer.paragraphs()
    return [[f"{title}: {' '.join(sentences)}"] for title, sentences in paragraphs.items()]


SCREENS: dict[str, Callable[[Any], Screen]] = {
    "paths": paths_screen,
    "cv": cv_screen,
    "duplicates": duplicates_screen,
    "stability": stability_screen,
    "effects": effects_screen,
    "report": _report_screen,
    "check": lambda check: [columns_view(check, most=30)],
}
