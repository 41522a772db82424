"""The report's page: the answer, and then a section for each further question."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from regx.output.page.acting import acting_section
from regx.output.page.blocks import Block, Definitions, FindingCard, Folded, Section, folded
from regx.output.page.calendar import calendar_section, effects_to_draw
from regx.output.page.drivers import drivers_section
from regx.output.page.errors import errors_section
from regx.output.page.first_screen import first_figure, meanings, ranking_figure
from regx.output.page.forecast import forecast_section
from regx.output.page.html import render
from regx.output.page.interactions import interactions_section
from regx.output.page.marks import marks_section
from regx.output.page.model import model_section, paths_section
from regx.output.page.places import places_section
from regx.output.page.short_list import short_list_section
from regx.output.page.what_if import what_if_section
from regx.output.page.words import words_section
from regx.output.views.data import columns_view, rows_sentence
from regx.output.views.findings import TREATMENTS
from regx.phrases import count
from regx.result import Finding, Rerun

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome

LISTED_COLUMNS = 500


def report_page(
    report: ReportOutcome,
    rerun: Rerun,
    command: str | None = None,
    model: dict[str, Any] | None = None,
) -> str:
    """Render the report as HTML. `command` reproduces it, and `model` is for its "what if" panel.

    With no command it is part of a notebook, which runs no scripts.
    """
    overview = report.overview
    answer = report.answer
    doubts = [finding for finding in overview.findings if finding.severity != "note"]
    notes = [finding for finding in overview.findings if finding.severity == "note"]
    drawn_elsewhere = [shape.term for shape in effects_to_draw(report)]
    drawn_elsewhere += (name for place in report.terms.places for name in place.names)
    ranking = ranking_figure(report) if report.cv.forecast else None
    sections = [
        *_findings_section(doubts, rerun),
        _accuracy_section(report),
        *acting_section(report),
        *forecast_section(report),
        *what_if_section(report, model),
        *marks_section(report),
        *places_section(report),
        *calendar_section(report),
        *words_section(report),
        *drivers_section(report, drawn_elsewhere, ranking),
        *interactions_section(report),
        errors_section(report),
        *short_list_section(report),
        model_section(report),
        *paths_section(report),
        _table_section(report, notes, rerun),
        _record_section(report, command),
    ]
    on_first_screen = [*answer.verdict, *answer.key_figures, *answer.look_first]
    return render(
        "report.html" if command else "report_in_notebook.html",
        report=report,
        rows=rows_sentence(overview.rows),
        figure=first_figure(report),
        meanings=meanings(chain(on_first_screen, *answer.drivers)),
        sections=sections,
    )


def finding_cards(findings: Sequence[Finding], rerun: Rerun) -> list[Block]:
    return [
        FindingCard(finding, rerun(finding.fix) if finding.fix else None) for finding in findings
    ]


def _findings_section(doubts: list[Finding], rerun: Rerun) -> Iterator[Section]:
    """Yield the findings that are more than notes, unless the first screen has said it all."""
    blocks = finding_cards(doubts, rerun)
    if any(finding.fix for finding in doubts):
        blocks.append("A command replaces this report. To keep both, give it another folder.")
    if len(blocks) > 1:
        yield Section("findings", "Findings", blocks)


def _accuracy_section(report: ReportOutcome) -> Section:
    answer = report.answer
    paragraphs = (answer.accuracy, answer.scope, [meanings([*answer.accuracy, *answer.scope])])
    blocks: list[Block] = [text for text in map(" ".join, paragraphs) if text]
    return Section("accuracy", "How far off it is", blocks)


def _table_section(report: ReportOutcome, notes: list[Finding], rerun: Rerun) -> Section:
    """Return the section on what was done to the table, with the notes that need nothing done."""
    treatments = [finding for finding in notes if finding.treatment]
    others = [finding for finding in notes if not finding.treatment]
    blocks: list[Block] = [f"{rows_sentence(report.overview.rows)}."]
    blocks += finding_cards(treatments, rerun)
    if others:
        blocks.append(Folded(count(len(others), "note"), finding_cards(others, rerun)))
    return Section("table", TREATMENTS, blocks + folded(columns_view(report, LISTED_COLUMNS)))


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
