"""The report as one self-contained HTML page, and as a short Markdown summary."""

import base64
import re
from collections.abc import Mapping
from typing import Any

import jinja2

from regx.output import views
from regx.output.views import View, cell, digits, percent, signed_percent, view
from regx.phrases import number, printable
from regx.result import Result, records

DRIVERS = 12
_SCORED = ("line", "actual", "predicted", "residual", "share_of_error")


def html_page(result: Result, files: Mapping[str, bytes], command: str) -> str:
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
    summary, cv = result.summary, result.parts["cv"]
    by_column, by_group = _drivers(result, "drivers"), _drivers(result, "group_drivers")
    tables = {
        "by_column": by_column,
        "by_group": by_group if by_group.rows != by_column.rows else None,
        "models": views.models_view(cv.summary),
        "cross_check": views.cross_check_view(cv.summary),
        "worst": _worst_rows(cv),
        "columns": views.columns_view(result, most=25),
    }
    if "duplicates" in summary:
        tables["redundancy"] = views.redundancy_view(result.parts["duplicates"], most=8)
    if "stability" in summary:
        tables["stability"] = views.stability_view(summary["stability"], most=DRIVERS)
    return environment.get_template("report.html").render(
        summary=summary,
        tables=tables,
        image=image,
        fix_label=views.fix_label,
        selected=list(views.cv_sentences(cv.summary)),
        rows=views.rows_sentence(summary),
        command=command,
    )


def markdown_page(result: Result, command: str) -> str:
    summary = result.summary
    lines = [f"# {_escaped(summary['name'])}", "", " ".join(map(_escaped, summary["answer"]))]
    acted = [f for f in summary["findings"] if f["treatment"]]
    left = [f for f in summary["findings"] if f["severity"] != "note" and not f["treatment"]]
    for title, findings in (("What regx did", acted), ("Findings", left[:10])):
        lines += ["", f"## {title}", ""] if findings else []
        for finding in findings:
            label = "" if finding["treatment"] else f"**{finding['severity']}**: "
            lines.append(f"- {label}{_escaped(finding['message'])}")
            if finding["fix"]:
                lines[-1] += f" {views.fix_label(finding)}"
                lines += ["", f"      {printable(finding['fix'])}", ""]
    for shown in (_drivers(result, "group_drivers", most=5), views.models_view(summary["cv"])):
        if shown.rows:
            rule = ["---" if k < shown.left else "---:" for k in range(len(shown.headers))]
            head, *rows = ([_escaped(text) for text in row] for row in (shown.headers, *shown.rows))
            lines += ["", f"## {_escaped(shown.title)}", ""]
            lines += (f"| {' | '.join(row)} |" for row in (head, rule, *rows))
    digest = summary["provenance"]["data_sha256"][:12]
    lines += ["", f"Data SHA-256 {digest}. To reproduce:", "", f"    {printable(command)}", ""]
    return "\n".join(lines)


def _drivers(result: Result, name: str, most: int = DRIVERS) -> View:
    log = result.summary["transform"] == "log"

    def detail(row: dict[str, Any]) -> str:
        rows = cell("rows", " ({:,.0f} rows)".format)(row)
        return "" if row["feature"] == row["name"] and not rows else row["feature"] + rows

    def steadiness(row: dict[str, Any]) -> str:
        return f"{row['stable']}, {percent(row['frequency'])}" if row["stable"] else ""

    columns = {
        "column" if name == "drivers" else "group": cell("name", str),
        "largest part": detail,
        "effect": digits("effect", 3),
        "per unit": cell("percent", signed_percent) if log else cell("coefficient"),
        "stable": steadiness,
    }
    title = "By column" if name == "drivers" else "By redundant group"
    return view(
        title, records(result.tables[name]), columns, left=2, most=most, rest=f"report/{name}.csv"
    )


def _worst_rows(cv: Result) -> View:
    rows = records(cv.tables["worst_rows"])
    ids = [name for name in rows[0] if name not in _SCORED][:2]
    columns = {name: cell(name, str) for name in (*ids, "line")}
    columns |= {name: cell(name, number) for name in ("actual", "predicted")}
    columns["share of error"] = cell("share_of_error", "{:.1%}".format)
    which = "held-out" if cv.summary["rows"]["test"] else "out-of-fold"
    share = sum(row["share_of_error"] for row in rows)
    note = f"Together these make {share:.0%} of the squared error."
    return view(f"The worst {which} rows", rows, columns, note, left=len(ids) + 1)


def _escaped(text: str) -> str:
    """Text that stays text. An underscore inside a word is safe, and common in names."""
    text = re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    # A forge would notify @name, and link an address.
    return re.sub(r"@|:(?=//)|(?<=www)\.", lambda match: f"{match[0]}&#8203;", text)
