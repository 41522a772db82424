"""A target that a few other columns give away, by bookkeeping and not by prediction."""

from collections.abc import Iterator

import numpy as np

from regx.data.checks.target.leaks import drop_flag, stop_unless_allowed
from regx.data.evidence.formulas import Formula, Numbers, find_formula
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import spaced_rows
from regx.result import Finding

SEARCHED_ROWS = 10_000


def check(sample: TableSample) -> Iterator[Finding]:
    """Stop the run if a formula gives the target exactly, and warn if one nearly does."""
    formula = _formula_for_target(sample)
    if formula is None:
        return
    # A formula that fails only on a few mistyped rows is bookkeeping all the same.
    is_exact = formula.exact or formula.share < 1
    if is_exact:
        how = "exactly" if formula.exact else f"exactly on {formula.share:.0%} of the rows"
        message = f"the target is given {how} by other columns: {formula.text}"
        which = "any that is not known before the target is"
        stop_unless_allowed(sample, formula.columns, message, which)
    else:
        how = f"almost exactly (R2 {min(1 - formula.error**2, 0.9999):.4f})"
    yield Finding(
        "exact_fit" if is_exact else "nearly_exact_fit",
        formula.columns,
        f"The target is given {how} by {formula.text}. If new rows will not have those columns "
        "until the target is known, the model will not work on them.",
        drop_flag(sample, formula.columns),
        "serious",
        action="leave them out",
    )


def _formula_for_target(sample: TableSample) -> Formula | None:
    """Find a formula for the target or, failing that, for its rate per unit of exposure."""
    target = sample.target
    rows = spaced_rows(len(sample.rows), SEARCHED_ROWS)
    names = sample.dataset.named("number")
    table = Numbers(names, sample.numbers[rows], target.asked_for, sample.measurements[rows])
    formula = find_formula(table)
    if formula is None and target.exposure and sample.offset is not None:
        rates = table.y / np.exp(sample.offset[rows])
        return find_formula(table._replace(target=f"{target.name} / {target.exposure}", y=rates))
    return formula
