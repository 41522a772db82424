"""The report's answer and findings as Markdown, for a pull request or a CI summary."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from regx.output.views.findings import finding_lists, fix_label, severity_sentence
from regx.phrases import printable
from regx.result import Rerun

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome

MOST_FINDINGS = 15


def markdown_page(report: ReportOutcome, rerun: Rerun, command: str) -> str:
    """The text of report.md. `command` reproduces the report."""
    overview = report.overview
    lines = [f"# {_escaped(overview.name)}: predicting {_escaped(overview.target.predicted)}"]
    for heading, sentences in report.answer.paragraphs().items():
        lines += ["", f"**{heading}:** {' '.join(map(_escaped, sentences))}"]
    for heading, findings in finding_lists(overview.findings).items():
        lines += ["", f"## {heading}", ""]
        for finding in findings[:MOST_FINDINGS]:
            label = "" if finding.treatment else f"**{severity_sentence(finding)}** "
            lines.append(f"- {label}{_escaped(finding.message)}")
            if finding.fix:
                lines[-1] += f" {fix_label(finding)}"
                lines += ["", f"      {printable(rerun(finding.fix))}", ""]
    digest = overview.provenance.data_sha256[:12]
    lines += ["", f"Data SHA-256 {digest}. To reproduce:", "", f"    {printable(command)}", ""]
    return "\n".join(lines).replace("\n\n\n", "\n\n")


def _escaped(text: str) -> str:
    """The text with Markdown's syntax escaped. An underscore inside a word is safe as it is."""
    text = re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    # A forge would notify @name, and link an address.
    return re.sub(r"@|:(?=//)|(?<=www)\.", lambda match: f"{match[0]}&#8203;", text)
