"""The contents of an experiment's CSV and PNG files, and of the report's pages."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regx.outcome import Outcome
from regx.output.charts.png import png
from regx.output.figures import charts_of
from regx.output.markdown import markdown_page
from regx.output.table_file import csv_bytes
from regx.result import Rerun, json_text

if TYPE_CHECKING:
    from regx.experiments.evaluate.outcome import Evaluation
    from regx.experiments.report.outcome import ReportOutcome


def draw(outcome: Outcome) -> dict[str, bytes]:
    """The outcome's charts as PNG images, by their names."""
    return {name: png(chart) for name, chart in charts_of(outcome).items()}


def tables_and_charts(outcome: Outcome) -> dict[str, bytes]:
    """One experiment's CSV and PNG files, by their names."""
    tables = {f"{name}.csv": csv_bytes(table) for name, table in outcome.tables.items()}
    return tables | {f"{name}.png": image for name, image in draw(outcome).items()}


def evaluation_files(evaluation: Evaluation) -> dict[str, bytes]:
    """Every file of `regx evaluate`, by its path under the output folder."""
    from regx.output.page.evaluation import evaluation_page

    files = {f"evaluate/{name}.csv": csv_bytes(table) for name, table in evaluation.tables.items()}
    files["evaluate/summary.json"] = json_text(evaluation.summary()).encode()
    return files | {"evaluation.html": evaluation_page(evaluation).encode()}


def report_pages(
    report: ReportOutcome,
    rerun: Rerun,
    out: Path,
    panel_model: Callable[[list[float]], dict[str, Any]],
) -> dict[str, bytes]:
    """report.html and report.md, as they are written in the folder `out`.

    `panel_model` describes the saved model for the page's script, with survival to some times.
    """
    # Imported here, since no other command needs the templates.
    from regx.output.page.report import report_page
    from regx.output.page.what_if import survival_times

    command = ["regx", "report", str(out / "report/config.yaml"), "--out", str(out)]
    data = report.overview.config.data
    if not (data.path or data.builtin):
        # A data frame has no path, so the command leaves a place for its file.
        command += ["--data", "TABLE"]
    model = panel_model(list(survival_times(report)))
    return {
        "report.html": report_page(report, rerun, shlex.join(command), model).encode(),
        "report.md": markdown_page(report, rerun, shlex.join(command)).encode(),
    }
