"""How a result shows itself in Python: as text, and as HTML in a notebook."""

import base64
import io
from collections.abc import Iterator

from rich.console import Console

from regx.output import terminal
from regx.output.figures import draw
from regx.output.page.blocks import Block, Picture
from regx.output.page.html import render
from regx.output.page.report import finding_cards, report_page
from regx.output.views.base import View
from regx.output.views.predict import prediction_errors_view, prediction_sentences, scored_rows_view
from regx.output.views.screens import SCREENS, Screen, heading
from regx.result import Result


def as_text(result: Result) -> str:
    text = io.StringIO()
    console = Console(file=text, width=100, force_jupyter=False, color_system=None)
    if result.command == "predict":
        terminal.show_prediction(
            console, result.outcome, scored_rows_view(result.tables["predictions"])
        )
    else:
        terminal.show(console, result)
    return text.getvalue().rstrip()


def as_html(result: Result) -> str:
    """A report is its page. Any other result is what the command prints, and its figures."""
    outcome = result.outcome
    if result.command == "report":
        return report_page(outcome, result.rerun, None, "report_in_notebook.html")
    if result.command == "predict":
        title, findings = f"Predictions of {outcome.target}", outcome.findings
        screen: Screen = [list(prediction_sentences(outcome)), prediction_errors_view(outcome)]
        blocks = [*_blocks(screen), scored_rows_view(result.tables["predictions"])]
    else:
        title, findings = heading(outcome), outcome.overview.findings
        blocks = list(_blocks(SCREENS[result.command](outcome)))
        for name, image in draw(outcome).items():
            blocks.append(Picture(name, base64.b64encode(image).decode()))
    return render(
        "notebook.html", title=title, blocks=blocks + finding_cards(findings, result.rerun)
    )


def _blocks(screen: Screen) -> Iterator[Block]:
    for item in screen:
        yield item if isinstance(item, View) else " ".join(item)
