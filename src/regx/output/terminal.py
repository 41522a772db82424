"""Results as terminal text. Users' words go in as plain text, never as markup."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from regx.outcome import Outcome
from regx.output.views.base import Screen, View
from regx.output.views.evaluate import evaluation_heading, evaluation_screen
from regx.output.views.findings import finding_lists, fix_label, severity_sentence
from regx.output.views.predict import prediction_screen
from regx.output.views.screens import SCREENS, heading
from regx.phrases import printable
from regx.result import Comparison, Finding, Rerun

if TYPE_CHECKING:
    from regx.experiments.evaluate.outcome import Evaluation
    from regx.model.prediction import PredictOutcome


_COLOURS = {"serious": "bold red", "caution": "yellow", "note": "dim"}


def show(console: Console, outcome: Outcome, rerun: Rerun) -> None:
    """Print an experiment's results."""
    console.print(_text(heading(outcome), "bold"))
    for block in _render(SCREENS[outcome.command](outcome)):
        console.print(Group("", block))
    _show_findings(console, outcome.overview.findings, rerun)
    if outcome.command not in ("check", "report"):
        certificate = f"All fits certified: KKT violation {outcome.overview.max_kkt:.1e} at most."
        console.print(Text("\n") + _text(certificate, "dim"))


def show_prediction(console: Console, outcome: PredictOutcome, *rows: View) -> None:
    """Print the summary of `regx predict`, and any table of the rows that it scored."""
    sentences, *tables = _render([*prediction_screen(outcome), *rows])
    console.print(sentences)
    for table in tables:
        console.print(Group("", table))
    _show_findings(console, outcome.findings, rerun=str)


def show_evaluation(console: Console, evaluation: Evaluation) -> None:
    console.print(_text(evaluation_heading(evaluation), "bold"))
    for block in _render(evaluation_screen(evaluation)):
        console.print(Group("", block))
    _show_findings(console, evaluation.findings, rerun=str)


def show_checks(console: Console, name: str, checks: Sequence[Comparison]) -> None:
    """Print whether each of one config's expectations passed, for `regx verify`."""
    console.print(_text(name, "bold"), soft_wrap=True)
    for check in checks:
        verdict = _text("ok     ", "green") if check.passed else _text("FAILED ", "bold red")
        words = f"{check.key}: expected {check.expected}, got {check.actual}"
        console.print(verdict + _text(words), soft_wrap=True)
    console.print()


def _render(body: Screen) -> Iterator[RenderableType]:
    """Yield each paragraph, and each table that has rows."""
    for part in body:
        if isinstance(part, list):
            yield Text("\n").join(map(_text, part))
        elif part.rows:
            yield _table(part)


def _table(view: View) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for k, header in enumerate(view.headers):
        table.add_column(
            _text(header), justify="left" if k < view.left else "right", overflow="fold"
        )
    for row in view.rows:
        table.add_row(*map(_text, row))
    parts: list[RenderableType] = [_text(view.title, "bold"), table]
    if view.note:
        parts.append(_text(view.note, "dim"))
    return Group(*parts)


def _show_findings(console: Console, findings: list[Finding], rerun: Rerun) -> None:
    for title, listed in finding_lists(findings).items():
        console.print(Text("\n") + _text(title, "bold"))
        for finding in listed:
            label = "" if finding.treatment else f"{severity_sentence(finding)} "
            words = _text(label, _COLOURS[finding.severity]) + _text(finding.message)
            for k, line in enumerate(words.wrap(console, console.width - 2)):
                line.rstrip()
                console.print(Text("  " if k else "- ") + line)
            if finding.fix:
                # On one line, however long, so that it can be copied.
                command = _text(f"  {fix_label(finding)} ") + _text(rerun(finding.fix), "cyan")
                console.print(command, soft_wrap=True)


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
