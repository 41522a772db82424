"""The report's page: the answer, and then a section for each further question."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from regx.output.page.blocks import Block, Definitions, FindingCard, Folded, Section, folded
from regx.output.page.calendar import calendar_section, effects_to_draw
from regx.output.page.drivers import drivers_section
from regx.output.page.errors import errors_section
from regx.output.page.forecast import forecast_section
from regx.output.page.html import render
from regx.output.page.interactions import interactions_section
from regx.output.page.model import model_section, paths_section
from regx.output.page.short_list import short_list_section
from regx.output.page.words import words_section
from regx.output.views.data import columns_view, rows_sentence
from regx.output.views.findings import TREATMENTS
from regx.phrases import count
from regx.result import Finding, Rerun

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome

LISTED_COLUMNS = 500


def report_page(
    report: ReportOutcome, rerun: Rerun, command: str | None, template: str = "report.html"
) -> str:
    """Render the report as HTML. `command` reproduces the report, and is None in a notebook."""
    overview = report.overview
    treatments = list(filter(_is_routine, overview.findings))
    rows = rows_sentence(overview.rows)
    on_the_table: list[Block] = [f"{rows}.", *finding_cards(treatments, rerun)]
    on_the_table += folded(columns_view(report, LISTED_COLUMNS))
    sections = [
        *_findings_section(report, rerun),
        *forecast_section(report),
        *calendar_section(report),
        *words_section(report),
        drivers_section(report, [shape.term for shape in effects_to_draw(report)]),
        *interactions_section(report),
        errors_section(report),
        *short_list_section(report),
        model_section(report),
        *paths_section(report),
        Section("table", TREATMENTS, on_the_table),
        _record_section(report, command),
    ]
    return render(template, report=report, rows=rows, treatments=treatments, sections=sections)


def finding_cards(findings: Sequence[Finding], rerun: Rerun) -> list[Block]:
    return [
        FindingCard(finding, rerun(finding.fix) if finding.fix else None) for finding in findings
    ]


def _is_routine(finding: Finding) -> bool:
    """Whether the finding is a mere note about something that regx has already treated."""
    return bool(finding.treatment) and finding.severity == "note"


def _findings_section(report: ReportOutcome, rerun: Rerun) -> Iterator[Section]:
    """Yield the section of findings that are not routine, if there are any."""
    findings = [finding for finding in report.overview.findings if not _is_routine(finding)]
    if not findings:
        return
    doubts = [finding for finding in findings if finding.severity != "note"]
    notes = [finding for finding in findings if finding.severity == "note"]
    blocks = finding_cards(doubts, rerun) or ["Nothing here casts doubt on the results."]
    if notes:
        blocks.append(Folded(count(len(notes), "note"), finding_cards(notes, rerun)))
    if any(finding.fix for finding in findings):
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
    if command:
        terms["Reproduce"] = command
    return Section("record", "Record", [Definitions(terms)])
