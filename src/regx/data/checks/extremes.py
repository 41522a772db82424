"""Values beyond the middle 99% of their column by more than three times its width."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import largest_first
from regx.engine.arrays import Matrix, Vector
from regx.phrases import calendar_value, count, flag, short
from regx.recipe.steps.calendar import in_years
from regx.result import Finding

FAR_WIDTHS = 3
FEWEST_VALUES = 10
MOST_NAMED = 3
ADVICE = "If that is a slip, correct the cell: one such value can decide a fit."


def check_target(sample: TableSample) -> Iterator[Finding]:
    """Warn of a target that is extreme on the scale that is fitted."""
    name = sample.target.name
    transform = sample.target.transform
    ends = transform.forward(sample.dataset.survey.ends.values[:, -1:])
    for _, side, usual in _find_extremes(sample.y[:, None], ends):
        clause = _describe_extreme(sample, -1, side, transform.backward(usual))
        fix = None if transform.multiplies else flag("quantile", "0.5")
        action = "fit the median, which such values hardly move"
        yield Finding("extreme_values", [name], f"{name} {clause}. {ADVICE}", fix, action=action)


def check_features(sample: TableSample) -> Iterator[Finding]:
    """Warn of the numbers that have an extreme value, and quote the worst few."""
    clauses = {
        sample.dataset.variables[j].name: _describe_extreme(sample, j, side, usual)
        for j, side, usual in _find_extremes(sample.x, sample.dataset.survey.ends.values[:, :-1])
        if not sample.is_category[j]
    }
    shown = [f"{name} {clause}" for name, clause in clauses.items()][:MOST_NAMED]
    if len(clauses) > MOST_NAMED:
        shown.append(f"and so in {count(len(clauses) - MOST_NAMED, 'more column')}")
    if shown:
        yield Finding("extreme_values", list(clauses), f"{'; '.join(shown)}. {ADVICE}")


def check_dates(sample: TableSample) -> Iterator[Finding]:
    """Warn of the dates, among those that are features, that have an extreme one."""
    for name in sample.dataset.written_times:
        key = sample.dataset.survey.keys[name]
        if not len(key.values):
            continue
        ends = in_years(np.asarray(key.values)[[0, -1], None])
        for _, side, usual in _find_extremes(in_years(key.numbers(sample.rows))[:, None], ends):
            row = int(np.argmax(key.codes == side * (len(key.values) - 1)))
            extreme, low, high = (calendar_value(year, "year") for year in (ends[side, 0], *usual))
            clause = f"is {extreme} on {_place(sample, row)} (usually {low} to {high})"
            yield Finding("extreme_values", [name], f"{name} {clause}. {ADVICE}")


def _place(sample: TableSample, row: int) -> str:
    """Say where a row is, without the table's name: `line 17`."""
    dataset = sample.dataset
    return dataset.survey.where(row).removeprefix(f"{dataset.source.table.origin.name}, ")


def _find_extremes(x: Matrix, ends: Matrix) -> Iterator[tuple[int, int, Vector]]:
    """Yield (column, side, middle 99% range) for each column with an extreme value, worst first.

    `ends` has the whole table's minima and maxima. `side` is 0 for a minimum, 1 for a maximum.
    """
    known = np.count_nonzero(~np.isnan(x), axis=0)
    trimmed = np.clip(known // 200, 1, len(x) - 1)
    # Gaps sort last.
    usual = np.take_along_axis(np.sort(x, axis=0), np.array([trimmed, known - 1 - trimmed]), axis=0)
    low, high = usual
    width = np.where((known >= FEWEST_VALUES) & (high > low), high - low, np.nan)
    widths_beyond = np.array([low - ends[0], ends[1] - high]) / width
    distance = widths_beyond.max(axis=0)
    for j in largest_first(distance).tolist():
        if distance[j] > FAR_WIDTHS:
            yield j, int(widths_beyond[:, j].argmax()), usual[:, j]


def _describe_extreme(sample: TableSample, column: int, side: int, usual: Vector) -> str:
    """Write what follows a column's name, such as `is 412 on line 17 (usually 18 to 90)`."""
    survey = sample.dataset.survey
    place = _place(sample, int(survey.ends.rows[side, column]))
    low, high = map(short, usual)
    return f"is {short(survey.ends.values[side, column])} on {place} (usually {low} to {high})"
