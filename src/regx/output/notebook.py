"""How a result shows itself in Python: as text, and as HTML in a notebook."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from rich.console import Console

from regx.outcome import Outcome
from regx.output import terminal
from regx.output.files import draw
from regx.output.page.blocks import Block, Picture
from regx.output.page.evaluation import evaluation_page
from regx.output.page.html import render
from regx.output.page.report import finding_cards, report_page
from regx.output.views.base import Screen, View
from regx.output.views.predict import prediction_screen, scored_rows_view
from regx.output.views.screens import SCREENS, heading
from regx.result import Rerun, ResultTable

if TYPE_CHECKING:
    from regx.experiments.evaluate.outcome import Evaluation
    from regx.experiments.report.outcome import ReportOutcome
    from regx.model.prediction import PredictOutcome


def experiment_text(outcome: Outcome, rerun: Rerun) -> str:
    return _printed(lambda console: terminal.show(console, outcome, rerun))


def prediction_text(outcome: PredictOutcome, predictions: ResultTable) -> str:
    first_rows = scored_rows_view(predictions)
    return _printed(lambda console: terminal.show_prediction(console, outcome, first_rows))


def evaluation_text(evaluation: Evaluation) -> str:
    return _printed(lambda console: terminal.show_evaluation(console, evaluation))


def evaluation_html(evaluation: Evaluation) -> str:
    return evaluation_page(evaluation, in_notebook=True)


def experiment_html(outcome: Outcome, rerun: Rerun) -> str:
    """A report's page or, for any other experiment, what the command prints and its charts."""
    if outcome.command == "report":
        return report_page(cast("ReportOutcome", outcome), rerun)
    blocks = _blocks(SCREENS[outcome.command](outcome))
    for name, image in draw(outcome).items():
        blocks.append(Picture(name, base64.b64encode(image).decode()))
    blocks += finding_cards(outcome.overview.findings, rerun)
    return render("notebook.html", title=heading(outcome), blocks=blocks)


def prediction_html(outcome: PredictOutcome, predictions: ResultTable) -> str:
    blocks = _blocks([*prediction_screen(outcome), scored_rows_view(predictions)])
    blocks += finding_cards(outcome.findings, rerun=str)
    title = f"Predictions of {outcome.target.asked_for}"
    return render("notebook.html", title=title, blocks=blocks)


def _printed(show: Callable[[Console], None]) -> str:
    """What `show` prints on a plain console."""
    text = io.StringIO()
    show(Console(file=text, width=100, force_jupyter=False, color_system=None))
    return text.getvalue().rstrip()


def _blocks(screen: Screen) -> list[Block]:
    """Turn the terminal's tables and sentences into a page's blocks."""
    return [part if isinstance(part, View) else " ".join(part) for part in screen]
