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
    """Say what an injected copy did, what is redundant, and what that does to the models."""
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
    by_kind = Counter(str(group.kind) for group in outcome.groups)
    amounts = [count(by_kind[kind], noun) for kind, noun in _NOUNS.items() if by_kind[kind]]
    yield f"Found {listing(amounts)}."
    moved = [fit for fit in outcome.models.values() if fit.moved_by_order]
    if moved:
        yield (
            f"Column order alone changes the {listing([fit.model.label for fit in moved])}: "
            f"reversing it moves {listing(moved[0].moved_by_order, 4)}. Which of them is kept "
            "is arbitrary, and a zero does not mean irrelevant."
        )
    else:
        yield "Column order changes no model's coefficients."
    if worst := _least_steady(outcome):
        alone = number(worst["spread"], 3)
        together = number(worst["group_spread"], 3)
        yield (
            f"The {Lasso.label} keeps {worst['feature']} in {worst['frequency']:.0%} of "
            f"half-samples. Its effect moves by {alone} between them, while its group's combined "
            f"effect moves by {together}: trust the group, not the member."
        )
    elif not moved:
        yield (
            f"Between half-samples, the {Lasso.label} moves little effect from one member to "
            "another."
        )


def _least_steady(outcome: DuplicatesOutcome) -> dict[str, Any] | None:
    """Return the lasso's `resamples` row for the feature whose coefficient varies most, if any.

    Its spread must clearly exceed that of its group, and a tenth of the coefficient's size.
    """
    sizes = {row["feature"]: abs(row["standardized"]) for row in _lasso_rows(outcome, "order")}
    unsteady = [
        row
        for row in _lasso_rows(outcome, "resamples")
        if row["spread"] > max(1.2 * row["group_spread"], 0.1 * sizes[row["feature"]])
    ]
    return max(unsteady, key=lambda row: row["spread"], default=None)


def _lasso_rows(outcome: DuplicatesOutcome, table: str) -> list[dict[str, Any]]:
    return [row for row in records(outcome.tables[table]) if row["model"] == Lasso.name]
