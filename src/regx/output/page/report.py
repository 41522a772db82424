"""The report's page: the answer, and then a section for each further question."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from regx.output.page.blocks import Block, Definitions, FindingCard, Folded, Section, folded
from regx.output.page.drivers import drivers_section
from regx.output.page.errors import errors_section
from regx.output.page.html import render
from regx.output.page.model import model_section, paths_section
from regx.output.page.short_list import short_list_section
from regx.output.views.data import columns_view, rows_sentence
from regx.output.views.findings import TREATMENTS
from regx.phrases import count
from regx.result import Finding, Result

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome

LISTED_COLUMNS = 500


def report_page(result: Result, command: str | None, template: str = "report.html") -> str:
    """`command` reproduces the report, if it is being written to a folder."""
    report: ReportOutcome = result.outcome
    overview = report.overview
    treatments = [
        finding for finding in overview.findings if finding.treatment and finding.severity == "note"
    ]
    sections = [
        *_findings_section(report, result.rerun),
        drivers_section(report),
        errors_section(report),
        *short_list_section(report),
        model_section(report),
        *paths_section(report),
        Section(
            "table",
            TREATMENTS,
            [
                f"{rows_sentence(overview.rows)}.",
                *finding_cards(treatments, result.rerun),
                *folded(columns_view(report, LISTED_COLUMNS)),
            ],
        ),
        _record_section(report, command),
    ]
    return render(
        template,
        overview=overview,
        rows=rows_sentence(overview.rows),
        answer=report.answer,
        treatments=treatments,
        sections=sections,
    )


def finding_cards(findings: Sequence[Finding], rerun: Callable[[str], str]) -> list[Block]:
    return [FindingCard(own, own.fix and rerun(own.fix)) for own in findings]


def _findings_section(report: ReportOutcome, rerun: Callable[[str], str]) -> Iterator[Section]:
    left = [
        finding
        for finding in report.overview.findings
        if not finding.treatment or finding.severity != "note"
    ]
    blocks = finding_cards([own for own in left if own.severity != "note"], rerun)
    if notes := finding_cards([own for own in left if own.severity == "note"], rerun):
        blocks = blocks or ["Nothing here casts doubt on the results."]
        blocks.append(Folded(count(len(notes), "note"), notes))
    if blocks:
        if any(finding.fix for finding in left):
            blocks.append("A command replaces this report. To keep both, give it another folder.")
        yield Section("findings", "Findings", blocks)


def _record_section(report: ReportOutcome, command: str | None) -> Section:
    overview = report.overview
    versions = (f"{name} {version}" for name, version in overview.provenance.versions.items())
    terms = {
        "Certificate": "Every fit is at its optimum: the largest violation of the optimality (KKT) "
        f"conditions is {overview.max_kkt:.1e} of the penalty, against a limit of 1e-06.",
        "Versions": ", ".join(versions),
        "Data SHA-256": overview.provenance.data_sha256,
    }
    return Section(
        "record", "Record", [Definitions(terms | ({"Reproduce": command} if command else {}))]
    )
