"""The errors that only some kinds of target have: classes mistaken, and effects that change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from regx.output.page.blocks import Block, folded
from regx.output.views.outcomes import confusion_view, hazards_view
from regx.phrases import count, listing
from regx.result import records

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome

# A change over time is mentioned under this adjusted p-value.
DETECTABLE = 0.05


def outcome_tables(cv: CVOutcome) -> list[Block]:
    blocks: list[Block] = [confusion_view(cv), *_commonest_mistake(cv)]
    if "proportional_hazards" in cv.tables:
        blocks += [" ".join(_changes_over_time(cv)), *folded(hazards_view(cv))]
    return blocks


def _commonest_mistake(cv: CVOutcome) -> Iterator[str]:
    counts = records(cv.tables.get("confusion", {}))
    mistakes = [pair for pair in counts if pair["rows"] and pair["actual"] != pair["predicted"]]
    if mistakes:
        worst = max(mistakes, key=lambda pair: pair["rows"])
        yield (
            f"The commonest mistake is to take {worst['actual']} for {worst['predicted']}: "
            f"{count(worst['rows'], 'row')}."
        )


def _changes_over_time(cv: CVOutcome) -> Iterator[str]:
    """Yield sentences on which effects, if any, break the proportional-hazards assumption."""
    tests = records(cv.tables["proportional_hazards"])
    tested = [test for test in tests if test["p_adjusted"] is not None]
    detected = [test for test in tested if test["p_adjusted"] < DETECTABLE]
    if not tested:
        yield "These rows cannot show whether an effect changes over time."
    elif not detected:
        yield "No effect changes detectably over time. The model assumes that none does."
    for finding in cv.overview.findings:
        if finding.kind == "hazards_not_proportional":
            yield finding.message
            detected = [test for test in detected if test["column"] not in finding.columns]
    if detected:
        changes = [
            f"{test['column']} (from {test['early']:.0%} to {test['late']:.0%} of its fitted size)"
            for test in detected
        ]
        yield (
            "A change over time is detectable, but too small or too uncertain to be a finding, "
            f"in the effect of {listing(changes, 4)}."
        )
