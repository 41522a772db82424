"""A target that a few other columns give away, by bookkeeping and not by prediction."""

from collections.abc import Iterator

import numpy as np

from regx.data.checks.target.leaks import drop_flag, stop_unless_allowed
from regx.data.evidence.dates import DateNumber, date_numbers, table_columns
from regx.data.evidence.formulas import Formula, Numbers, find_formula
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import spaced_rows
from regx.result import Finding

SEARCHED_ROWS = 10_000


def check(sample: TableSample) -> Iterator[Finding]:
    """Stop the run if a formula gives the target exactly, and warn if one nearly does."""
    if formula := _formula_for_target(sample, {}):
        yield _finding(sample, formula)


def check_dates(sample: TableSample) -> Iterator[Finding]:
    """Do the same for formulas with dates, once it is known which of them governs."""
    dates = date_numbers(sample, rounded=True)
    if not dates:
        return
    formula = _formula_for_target(sample, dates)
    if formula and not dates.keys().isdisjoint(formula.columns):
        yield _finding(sample, formula._replace(columns=table_columns(formula.columns, dates)))


def _finding(sample: TableSample, formula: Formula) -> Finding:
    """Return the finding on a formula. Raise if it is exact, unless the config allows that."""
    # A formula that fails only on a few mistyped rows is bookkeeping all the same.
    is_exact = formula.exact or formula.share < 1
    if is_exact:
        how = "exactly" if formula.exact else f"exactly on {formula.share:.0%} of the rows"
        message = f"the target is given {how} by other columns: {formula.text}"
        which = "any that is not known before the target is"
        stop_unless_allowed(sample, formula.columns, message, which)
    else:
        how = f"almost exactly (R2 {min(1 - formula.error**2, 0.9999):.4f})"
    return Finding(
        "exact_fit" if is_exact else "nearly_exact_fit",
        formula.columns,
        f"The target is given {how} by {formula.text}. If new rows will not have those columns "
        "until the target is known, the model will not work on them.",
        drop_flag(sample, formula.columns),
        "serious",
        action="leave them out",
    )


def _formula_for_target(sample: TableSample, dates: dict[str, DateNumber]) -> Formula | None:
    """Find a formula for the target or, failing that, for its rate per unit of exposure."""
    # The time is known in advance, so a trend in it is no leak.
    names = [v.name for v in sample.dataset.variables if v.levels is None and not v.is_time]
    columns = {name: sample.values(name) for name in names}
    columns |= {name: date.values for name, date in dates.items()}
    if not columns:
        return None
    target = sample.target
    rows = spaced_rows(len(sample.rows), SEARCHED_ROWS)
    x = np.column_stack([values[rows] for values in columns.values()])
    table = Numbers(list(columns), x, target.asked_for, sample.measurements[rows])
    formula = find_formula(table)
    if formula is None and target.exposure and sample.offset is not None:
        rates = table.y / np.exp(sample.offset[rows])
        return find_formula(table._replace(target=f"{target.name} / {target.exposure}", y=rates))
    return formula
