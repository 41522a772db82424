"""The report as one self-contained HTML page, and as a short Markdown summary."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import jinja2

from regx.output.views.cv import (
    cross_check_view,
    cv_sentences,
    deciles_view,
    models_view,
    thresholds_view,
)
from regx.output.views.data import columns_view, fix_label, rows_sentence
from regx.output.views.report import DRIVERS, drivers_view, worst_rows_view
from regx.output.views.trust import redundancy_view, stability_view
from regx.phrases import printable

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome


def html_page(report: ReportOutcome, files: Mapping[str, bytes], command: str) -> str:
    def image(path: str) -> str | None:
        return base64.b64encode(files[path]).decode() if path in files else None

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("regx.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    cv, duplicates, stability = report.cv, report.duplicates, report.stability
    by_column, by_group = drivers_view(report, by_group=False), drivers_view(report, by_group=True)
    tables = {
        "by_column": by_column,
        "by_group": by_group if by_group.rows != by_column.rows else None,
        "models": models_view(cv),
        "cross_check": cross_check_view(cv),
        "deciles": deciles_view(cv),
        "thresholds": thresholds_view(cv),
        "worst": worst_rows_view(cv),
        "columns": columns_view(report, most=25),
        "redundancy": duplicates and redundancy_view(duplicates, most=8),
        "stability": stability and stability_view(stability, most=DRIVERS),
    }
    return environment.get_template("report.html").render(
        report=report,
        overview=report.overview,
        tables=tables,
        image=image,
        fix_label=fix_label,
        selected=list(cv_sentences(cv)),
        rows=rows_sentence(report.overview.rows),
        command=command,
    )


def markdown_page(report: ReportOutcome, command: str) -> str:
    overview = report.overview
    lines = [f"# {_escaped(overview.name)}", "", " ".join(map(_escaped, report.answer))]
    acted = [f for f in overview.findings if f.treatment]
    left = [f for f in overview.findings if f.severity != "note" and not f.treatment]
    for title, findings in (("What regx did", acted), ("Findings", left[:10])):
        lines += ["", f"## {title}", ""] if findings else []
        for finding in findings:
            label = "" if finding.treatment else f"**{finding.severity}**: "
            lines.append(f"- {label}{_escaped(finding.message)}")
            if finding.fix:
                lines[-1] += f" {fix_label(finding)}"
                lines += ["", f"      {printable(finding.fix)}", ""]
    for shown in (drivers_view(report, by_group=True, most=5), models_view(report.cv)):
        if shown.rows:
            rule = ["---" if k < shown.left else "---:" for k in range(len(shown.headers))]
            head, *rows = ([_escaped(text) for text in row] for row in (shown.headers, *shown.rows))
            lines += ["", f"## {_escaped(shown.title)}", ""]
            lines += (f"| {' | '.join(row)} |" for row in (head, rule, *rows))
    digest = overview.provenance.data_sha256[:12]
    lines += ["", f"Data SHA-256 {digest}. To reproduce:", "", f"    {printable(command)}", ""]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    """Text that stays text. An underscore inside a word is safe, and common in names."""
    text = re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    # A forge would notify @name, and link an address.
    return re.sub(r"@|:(?=//)|(?<=www)\.", lambda match: f"{match[0]}&#8203;", text)
