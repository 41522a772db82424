"""Results as terminal text. Users' words go in as plain text, never as markup."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from regx.outcome import Outcome
from regx.output.views.base import View
from regx.output.views.data import fix_label, rows_sentence
from regx.output.views.predict import prediction_errors_view, prediction_sentences
from regx.output.views.screens import SCREENS, Screen
from regx.phrases import printable
from regx.result import Comparison, Finding

if TYPE_CHECKING:
    from regx.model.prediction import PredictOutcome


_COLOURS = {"serious": "bold red", "caution": "yellow", "note": "dim"}


def show(console: Console, outcome: Outcome) -> None:
    overview = outcome.overview
    target = overview.transform.describe(overview.target)
    heading = f"{overview.name}, predicting {target}. {rows_sentence(overview.rows)}."
    body = _render(SCREENS[outcome.command](outcome))
    blocks = [_text(heading, "bold"), *body, *_findings(overview.findings)]
    if outcome.command != "check":
        certificate = f"All fits certified: KKT violation {overview.max_kkt:.1e} at most."
        blocks.append(_text(certificate, "dim"))
    _print(console, blocks)


def show_prediction(console: Console, outcome: PredictOutcome) -> None:
    body = _render([list(prediction_sentences(outcome)), prediction_errors_view(outcome)])
    _print(console, [*body, *_findings(outcome.findings)])


def show_checks(console: Console, name: str, checks: Sequence[Comparison]) -> None:
    console.print(_text(name, "bold"), soft_wrap=True)
    for check in checks:
        verdict = _text("ok     ", "green") if check.passed else _text("FAILED ", "bold red")
        words = f"{check.key}: expected {check.expected}, got {check.actual}"
        console.print(verdict + _text(words), soft_wrap=True)
    console.print()


def _render(body: Screen) -> Iterator[RenderableType]:
    for item in body:
        if isinstance(item, list):
            yield Text("\n").join(map(_text, item))
        elif item.rows:
            yield _table(item)


def _table(view: View) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for k, header in enumerate(view.headers):
        table.add_column(
            _text(header), justify="left" if k < view.left else "right", overflow="fold"
        )
    for row in view.rows:
        table.add_row(*map(_text, row))
    return Group(
        _text(view.title, "bold"), table, *([_text(view.note, "dim")] if view.note else [])
    )


def _findings(findings: list[Finding]) -> Iterator[RenderableType]:
    """What regx did, each with the flags that undo it, and then what is left to the user."""
    for title, acted in (("What regx did", True), ("Findings", False)):
        grid = Table.grid(padding=(0, 1))
        grid.add_column(no_wrap=True)
        grid.add_column(overflow="fold")
        for finding in (f for f in findings if bool(f.treatment) == acted):
            mark = _text("-") if acted else _text(finding.severity, _COLOURS[finding.severity])
            grid.add_row(mark, _text(finding.message))
            if finding.fix:
                grid.add_row("", _text(f"{fix_label(finding)} ") + _text(finding.fix, "cyan"))
        if grid.row_count:
            yield Group(_text(title, "bold"), grid)


def _print(console: Console, blocks: Sequence[RenderableType]) -> None:
    for k, block in enumerate(blocks):
        if k:
            console.print()
        console.print(block)


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
