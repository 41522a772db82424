"""The section on stability selection: the columns that a short model would keep in any sample."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from regx.output.figures.common import MOST_BARS
from regx.output.figures.stability import frequencies
from regx.output.page.blocks import Block, Figure, Folded, Section, folded
from regx.output.views.base import View, as_text, cell, percent, view
from regx.output.views.trust import redundancy_view
from regx.phrases import count, listing, short

if TYPE_CHECKING:
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.stability.outcome import StabilityOutcome

LISTED_ROWS = 1000


def short_list_section(report: ReportOutcome) -> Iterator[Section]:
    """Yield the section, if stability selection or the search for duplicates gave anything."""
    blocks: list[Block] = []
    if stability := report.stability:
        groups = stability.readable_groups()
        for group, members in zip(groups, stability.columns, strict=True):
            group["members"] = members
        blocks += [_introduction(stability), _frequencies_figure(report, stability, groups)]
        blocks += _group_sentences(groups)
        blocks += folded(_members_view(groups))
    if duplicates := report.duplicates:
        repeats = redundancy_view(duplicates, LISTED_ROWS, members=None)
        blocks += folded(
            repeats, "A group is columns that repeat each other, or that add up exactly."
        )
    if stability:
        blocks.append(Folded("How the short list was made", [*stability.conclusions]))
    if blocks:
        yield Section("short-list", "A short list of columns", blocks)


def _introduction(stability: StabilityOutcome) -> str:
    also = ", and whose effect on those rows passes a test," if stability.q is None else ""
    return (
        "If you could keep only a few columns, which should they be? regx fitted a strict "
        f"{stability.model.noun} to {stability.half_samples} random halves of the training rows. A "
        f"column that it picks nearly every time{also} is stable: it is no accident of this sample."
    )


def _frequencies_figure(
    report: ReportOutcome, stability: StabilityOutcome, groups: list[dict[str, Any]]
) -> Figure:
    stable = [group for group in groups if group["selected"]]
    sentences = ["No column is stable."]
    if stable:
        sentences = [
            f"Stable: {listing([group['name'] for group in stable], 12)}.",
            f"The expected number of false finds is at most {short(stability.error_bound, 2)}.",
        ]
    if missed := [driver.name for driver in report.terms.drivers if driver.is_replaceable]:
        sentences.append(
            f"{listing(missed, 4)} {'has' if len(missed) == 1 else 'have'} a clear effect, but "
            "missed this list. That happens where an effect is small, or where other columns can "
            "stand in."
        )
    if interacting := [
        driver.name for driver in report.terms.drivers if driver.interacts_off_the_list
    ]:
        sentences.append(
            f"The saved model also uses {listing(interacting, 4)} together with other columns. "
            "This list can miss a column that matters in that way, so it is no reason to drop one."
        )
    failed = [
        driver.name
        for driver in report.terms.drivers
        if driver.missed_the_list and driver.picked and driver.picked.is_frequent
    ]
    if failed:
        sentences.append(
            f"{listing(failed, 4)} {'is' if len(failed) == 1 else 'are'} picked often enough, and "
            "clear on all the rows. This list's test uses only the training rows, and by that "
            f"{'it falls' if len(failed) == 1 else 'they fall'} short."
        )
    note = f"A stable column is blue, and must reach the line, at {stability.threshold:.0%}."
    if stability.q is None:
        note += " Here it must also pass a test of its effect."
    if any(finding.kind == "noise_is_stable" for finding in stability.overview.findings):
        note += " Even noise is nearly always picked, so a frequency alone proves little."
    if len(groups) > MOST_BARS:
        note += f" The first {MOST_BARS} of {len(groups):,}."
    return Figure("How often each column is picked", sentences, frequencies(stability), note)


def _group_sentences(groups: list[dict[str, Any]]) -> Iterator[str]:
    """Yield a sentence for each stable group of several columns, with its members' frequencies."""
    stable = [group for group in groups if group["selected"] and len(group["members"]) > 1]
    for group in stable[:MOST_BARS]:
        members = [f"{name} ({percent(share)})" for name, share in group["members"].items()]
        yield (
            f"{group['name']} is {count(len(members), 'column')} that count as one. At least one "
            f"of them is picked in {percent(group['frequency'])} of the halves, and each by itself "
            f"as follows: {listing(members, 30)}."
        )


def _members_view(groups: list[dict[str, Any]]) -> View:
    rows = []
    for group in groups:
        if not group["frequency"]:
            continue
        shared = {}
        if len(group["members"]) > 1:
            shared = {"group": group["name"], "any": group["frequency"]}
        if group["selected"]:
            shared["stable"] = "as a group" if shared else "yes"
        rows += [
            {"column": name, "picked": share} | shared for name, share in group["members"].items()
        ]
    columns = as_text("column", "group", "stable")
    columns |= {"picked itself": cell("picked", percent), "its group": cell("any", percent)}
    title = "How often every column is picked"
    note = "A column that is not listed was never picked."
    return view(title, rows, columns, note, left=3, most=LISTED_ROWS, rest="stability/features.csv")
