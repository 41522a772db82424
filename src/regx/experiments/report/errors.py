"""Where the selected model is wrong: by size of prediction, by level and over time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from regx.data.dataset import Dataset
from regx.data.evidence.values import codes_of, means_by_code
from regx.engine.arrays import Index, Vector
from regx.engine.rows.predicted import Predicted
from regx.engine.terms.term import level_name
from regx.experiments.cv.accuracy import Accuracy
from regx.phrases import cell_value
from regx.result import ResultTable, stack, table
from regx.targets.calibration import bias_variances, equal_groups, group_averages, numbered, tenths

MOST_PERIODS = 24
ROWS_PER_PERIOD = 10
# Dates show the hour only if they span no longer than this.
LONGEST_WITH_HOURS = timedelta(days=30)
# A wide table may have thousands of categories.
MOST_CATEGORIES = 200


@dataclass(frozen=True)
class ErrorTables:
    """Each has a row for each group of rows, with its average prediction and actual value."""

    # All the rows as one group.
    overall: ResultTable
    by_size: ResultTable
    by_level: ResultTable
    # Also has the training rows, each predicted by the fold that left it out.
    by_time: ResultTable
    # Whether the rows are forecasts of a model that follows the time, so that they drift together.
    drifts: bool
    # Whether there is a date, and the model may not use it.
    ignores_dates: bool

    def tables(self) -> dict[str, ResultTable]:
        """Return the tables that are written, by the names of their files."""
        by_name = {"by_size": self.by_size, "by_level": self.by_level, "by_time": self.by_time}
        return {f"errors_{name}": errors for name, errors in by_name.items() if errors}


def error_tables(dataset: Dataset, accuracy: Accuracy) -> ErrorTables:
    rows = accuracy.scored.sample
    by_level = list(_by_level(dataset, accuracy))
    by_time = _by_time(dataset, accuracy)
    overall = _group_errors(dataset, accuracy, rows, np.zeros(len(rows.y), dtype=np.int64))
    return ErrorTables(
        overall=overall,
        by_size=numbered(_group_errors(dataset, accuracy, rows, tenths(rows))),
        by_level=stack(by_level) if by_level else {},
        by_time=by_time,
        drifts=accuracy.widener is not None,
        ignores_dates=bool(by_time) and not dataset.config.uses_dates,
    )


def _group_errors(
    dataset: Dataset, accuracy: Accuracy, rows: Predicted, group: Index
) -> ResultTable:
    """Return each group's averages, mean absolute error, and the standard error of its bias.

    That standard error is the larger of the family's and the empirical one. Rows that stay together
    in every split share their errors, so their residuals are summed as one cluster. A forecast's
    is at least its usual drift, which no number of rows averages away.
    """
    scale = accuracy.scored.scale
    averages = group_averages(rows, scale, group)
    residuals = scale.actual(rows.y) - scale.predicted(rows.eta)
    sizes = np.bincount(group, rows.weights * rows.exposure)
    units = dataset.validation.splitter.kept_together
    squares = bias_variances(rows, scale, group, None if units is None else units[rows.rows])
    if accuracy.drift:
        spread = np.bincount(group, rows.weights * residuals**2) * np.bincount(group, rows.weights)
        squares = np.maximum(squares, accuracy.drift * spread)
    absolute = np.bincount(group, rows.weights * np.abs(residuals))
    return averages | {
        **({"exposure": sizes} if dataset.target.exposure else {}),
        "standard_error": np.fmax(averages["standard_error"], np.sqrt(squares) / sizes),
        "mean_absolute_error": absolute / np.bincount(group, rows.weights),
    }


def _by_level(dataset: Dataset, accuracy: Accuracy) -> Iterator[ResultTable]:
    """Yield a table of errors for each category that has several levels among the rows."""
    rows = accuracy.scored.sample
    variables = dataset.variables
    categories = [j for j, variable in enumerate(variables) if variable.levels][:MOST_CATEGORIES]
    if not categories:
        return
    for j, codes in zip(categories, dataset.level_codes(categories, rows.rows).T, strict=True):
        present, group = np.unique(codes, return_inverse=True)
        if len(present) > 1:
            levels = [level_name((variables[j].levels or ())[code]) for code in present]
            errors = _group_errors(dataset, accuracy, rows, group)
            yield table(column=variables[j].name, level=levels, **errors)


def _by_time(dataset: Dataset, accuracy: Accuracy) -> ResultTable:
    """Return the errors by period of the time column or, if there is none, of the first date."""
    time_column = dataset.declared.special.get("time")
    name = time_column or next(iter(dataset.named("date")), None)
    if name is None:
        return {}
    key = dataset.survey.keys[name]
    training = accuracy.out_of_fold.sample
    rows = training
    if accuracy.split == "test":
        rows = Predicted.joined([training, accuracy.scored.sample])
    has_time = key.codes[rows.rows] >= 0
    is_held_out = np.flatnonzero(has_time) >= len(training.y)
    rows = rows.take(has_time)

    # The splitter's times are finer than the column's if another column divides them.
    split_times = dataset.validation.splitter.units
    times = (split_times if time_column and split_times is not None else key.codes)[rows.rows]
    period_count = min(len(times) // ROWS_PER_PERIOD, MOST_PERIODS)
    if period_count < 2:
        return {}
    period = equal_groups(times, np.ones(len(times)), period_count)
    if time_column:
        # The held-out rows begin a period of their own.
        period = codes_of(2 * period + is_held_out)

    order = np.lexsort((times, period))
    starts = np.searchsorted(period[order], np.arange(period.max() + 2))
    values = np.asarray(key.values)[key.codes[rows.rows[order]]]
    ends = [values[starts[:-1]], values[starts[1:] - 1]]
    first, last = _time_labels(ends, is_date=dataset.has_seconds(name))
    return table(
        column=name,
        **{"from": first},
        to=last,
        held_out_share=means_by_code(period, is_held_out.astype(float)),
        **_group_errors(dataset, accuracy, rows, period),
    )


def _time_labels(ends: list[Vector], *, is_date: bool) -> list[list[str]]:
    """Write the first and the last times of the periods. Dates are seconds since 1970."""
    if not is_date:
        return [[cell_value(time, 6) for time in times.tolist()] for times in ends]
    shows_hours = np.ptp(ends) <= LONGEST_WITH_HOURS.total_seconds()
    length = len("2000-01-01 00:00" if shows_hours else "2000-01-01")
    epoch = datetime(1970, 1, 1)
    return [
        [(epoch + timedelta(seconds=time)).isoformat(" ")[:length] for time in times.tolist()]
        for times in ends
    ]
