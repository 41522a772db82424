"""Results as terminal text. Users' words go in as plain text, never as markup."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from regx.output import views
from regx.output.views import View
from regx.phrases import count, listing, number, printable
from regx.result import Check, Result

_COLOURS = {"serious": "bold red", "caution": "yellow", "note": "dim"}


def show(console: Console, result: Result) -> None:
    summary = result.summary
    target = f"log({summary['target']})" if summary["transform"] == "log" else summary["target"]
    heading = _text(
        f"{summary['name']}, predicting {target}. {views.rows_sentence(summary)}.", "bold"
    )
    blocks = [heading, *_render(_body(result)), *_findings(summary["findings"])]
    if result.command != "check":
        blocks.append(
            _text(f"All fits certified: KKT violation {summary['max_kkt']:.1e} at most.", "dim")
        )
    _print(console, blocks)


def show_prediction(console: Console, summary: dict[str, Any]) -> None:
    rows, errors, expected = summary["rows"], summary["errors"], summary["expected"]
    lines = [f"Scored {count(rows['read'], 'row')}; {rows['flagged']:,} flagged."]
    for mark, columns in summary["flags"].items():
        ranked = sorted(columns, key=lambda name: -columns[name])
        if ranked:
            lines.append(f"  {mark}: {listing([f'{name} ({columns[name]:,})' for name in ranked])}")
    lines.append(
        f"Drift: {listing(summary['drift'], 10)}." if summary["drift"] else "No column has drifted."
    )
    body: list[Any] = [lines]
    if errors:
        tested, log = expected["test_rmse"] is not None, summary["transform"] == "log"
        pairs = [
            (
                "RMSE",
                errors["rmse"],
                expected["test_rmse"] if tested or log else expected["cv_rmse"],
            ),
            ("MAE", errors["mae"], expected["test_mae"]),
            *([("RMSE of the log", errors.get("log_rmse"), expected["cv_rmse"])] if log else []),
        ]
        cells = [[name, number(here), number(before)] for name, here, before in pairs]
        cells.append(
            ["within low to high", f"{errors['coverage']:.0%}", f"{expected['coverage']:.0%}"]
        )
        title = f"Error on the {count(errors['rows'], 'row')} with {summary['target']}"
        body.append(View(title, ["", "here", "expected"], cells))
    _print(console, [*_render(body), *_findings(summary["findings"])])


def show_checks(console: Console, name: str, checks: Sequence[Check]) -> None:
    console.print(_text(name, "bold"), soft_wrap=True)
    for check in checks:
        verdict = _text("ok     ", "green") if check.passed else _text("FAILED ", "bold red")
        words = f"{check.key}: expected {check.expected}, got {check.actual}"
        console.print(verdict + _text(words), soft_wrap=True)
    console.print()


def _body(result: Result) -> list[Any]:
    summary = result.summary
    if result.command == "paths":
        return [
            views.paths_view(summary),
            views.events_view(result),
            views.test_scores_view(result),
        ]
    if result.command == "cv":
        models, checked = views.models_view(summary), views.cross_check_view(summary)
        return [models, list(views.cv_sentences(summary)), views.coefficients_view(result), checked]
    if result.command == "duplicates":
        tables = (
            views.order_view(result),
            views.resamples_view(result),
            views.injection_view(summary),
        )
        return [summary["conclusions"], views.redundancy_view(result), *tables]
    if result.command == "stability":
        return [summary["conclusions"], views.stability_view(summary)]
    if result.command == "report":
        return [summary["answer"], views.models_view(summary["cv"])]
    return [views.columns_view(result, most=30)]


def _render(body: Iterable[View | list[str]]) -> Iterator[RenderableType]:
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


def _findings(findings: list[dict[str, Any]]) -> Iterator[RenderableType]:
    """What regx did, each with the flags that undo it, and then what is left to the user."""
    for title, acted in (("What regx did", True), ("Findings", False)):
        grid = Table.grid(padding=(0, 1))
        grid.add_column(no_wrap=True)
        grid.add_column(overflow="fold")
        for finding in (f for f in findings if bool(f["treatment"]) == acted):
            mark = (
                _text("-") if acted else _text(finding["severity"], _COLOURS[finding["severity"]])
            )
            grid.add_row(mark, _text(finding["message"]))
            if finding["fix"]:
                grid.add_row(
                    "", _text(f"{views.fix_label(finding)} ") + _text(finding["fix"], "cyan")
                )
        if grid.row_count:
            yield Group(_text(title, "bold"), grid)


def _print(console: Console, blocks: Sequence[RenderableType]) -> None:
    for k, block in enumerate(blocks):
        if k:
            console.print()
        console.print(block)


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
