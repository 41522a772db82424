"""What `regx duplicates` has found, in sentences."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from regx.engine.penalties.lasso import Lasso
from regx.experiments.duplicates.outcome import DuplicatesOutcome
from regx.phrases import count, listing, number, short
from regx.result import records

_NOUNS = {
    "identical": "set of identical columns",
    "rescaled": "set of rescaled copies",
    "near_copy": "group of near-copies",
    "identity": "exact identity",
}


def conclusions(outcome: DuplicatesOutcome) -> Iterator[str]:
    if injection := outcome.injection:
        before, after = (fit for fit in injection.fits if fit.model.name == Lasso.name)
        yield (
            f"With {injection.copy} added, the {Lasso.label}'s coefficient of {injection.column} "
            f"goes from {short(before.column)} to {short(after.column)}, the copy gets "
            f"{short(after.copy)}, and CV {outcome.overview.headline.label} goes from "
            f"{number(before.cv_error, 5)} to {number(after.cv_error, 5)}."
        )
    if not outcome.groups:
        yield (
            f"No redundancy was found: no pair of features has |r| of {outcome.threshold:g} or "
            "more, and no exact identity turned up."
        )
        if not injection:
            yield "To see what a duplicate would do to each penalty, pass --inject COLUMN."
        return
    amounts = Counter(str(group.kind) for group in outcome.groups)
    yield f"Found {listing([count(amounts[k], noun) for k, noun in _NOUNS.items() if amounts[k]])}."
    if moved := [own for own in outcome.models.values() if own.moved_by_order]:
        yield (
            f"Column order alone changes the {listing([own.model.label for own in moved])}: "
            f"reversing it moves {listing(moved[0].moved_by_order, 4)}. Which of them is kept "
            "is arbitrary, and a zero does not mean irrelevant."
        )
    else:
        yield "Column order changes no model's coefficients."
    if worst := _least_steady(outcome):
        own, together = (number(worst[key], 3) for key in ("spread", "group_spread"))
        yield (
            f"The {Lasso.label} keeps {worst['feature']} in {worst['frequency']:.0%} of "
            f"half-samples. Its effect moves by {own} between them, while its group's combined "
            f"effect moves by {together}: trust the group, not the member."
        )
    elif not moved:
        yield (
            f"Between half-samples, the {Lasso.label} moves little effect from one member to "
            "another."
        )


def _least_steady(outcome: DuplicatesOutcome) -> dict[str, Any] | None:
    """The row of `resamples` whose member moves most, of those that move more than their group."""
    order, spread = (
        [row for row in records(outcome.tables[name]) if row["model"] == Lasso.name]
        for name in ("order", "resamples")
    )
    sizes = {row["feature"]: abs(row["standardized"]) for row in order}
    unsteady = [
        r for r in spread if r["spread"] > max(1.2 * r["group_spread"], 0.1 * sizes[r["feature"]])
    ]
    return max(unsteady, key=lambda row: row["spread"], default=None)
