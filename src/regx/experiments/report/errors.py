"""Where the selected model is wrong: by size of prediction, by level and over time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import numpy as np

from regx.data.dataset import Dataset
from regx.engine.arrays import Index, Vector
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.engine.terms.term import level_name
from regx.experiments.cv.accuracy import Accuracy
from regx.phrases import cell_value
from regx.result import ResultTable, stack, table
from regx.targets.calibration import equal_groups, group_averages, tenths
from regx.targets.scale import TargetScale

MOST_PERIODS, ROWS_PER_PERIOD = 24, 10
# A wide table may have thousands of categories.
MOST_CATEGORIES = 200


@dataclass(frozen=True)
class ErrorTables:
    """Each has a row for each group of rows, with its average prediction and actual value."""

    by_size: ResultTable
    by_level: ResultTable
    # Also has the training rows, each predicted by the fold that left it out.
    by_time: ResultTable

    def tables(self) -> dict[str, ResultTable]:
        return {f"errors_{name}": own for name, own in vars(self).items() if own}


def error_tables(dataset: Dataset, accuracy: Accuracy) -> ErrorTables:
    rows, scale = accuracy.scored.sample, accuracy.scored.scale
    by_size = group_errors(rows, scale, tenths(rows), units_in(dataset))
    by_level = list(_by_level(dataset, rows, scale))
    return ErrorTables(
        table(group=np.arange(1, len(by_size["rows"]) + 1), **by_size),
        stack(by_level) if by_level else {},
        _by_time(dataset, accuracy),
    )


def units_in(dataset: Dataset) -> Index | None:
    """Each row's unit or set of copies, if such rows share their errors."""
    splitter = dataset.validation.splitter
    return splitter.units if splitter.kind == "group" else splitter.groups


def group_errors(
    rows: Predicted, scale: TargetScale, group: Index, units: Index | None
) -> ResultTable:
    """The standard error is the larger of the family's and that of the group's own residuals.

    The residuals of one unit add up to a single one.
    """
    averages = group_averages(rows, scale, group)
    residuals = scale.actual(rows.y) - scale.predicted(rows.eta)
    size = np.bincount(group, rows.weights * rows.exposure)
    if units is None:
        misses = (averages["actual"] - averages["predicted"])[group] * rows.exposure
        squares = np.bincount(group, (rows.weights * (residuals - misses)) ** 2)
    else:
        pairs = units[rows.rows].astype(np.int64) * len(size) + group
        cells, cell = np.unique(pairs, return_inverse=True)
        squares = np.bincount(cells % len(size), np.bincount(cell, rows.weights * residuals) ** 2)
    absolute = np.bincount(group, rows.weights * np.abs(residuals))
    return averages | {
        "standard_error": np.fmax(averages["standard_error"], np.sqrt(squares) / size),
        "mean_absolute_error": absolute / np.bincount(group, rows.weights),
    }


def _by_level(dataset: Dataset, rows: Predicted, scale: TargetScale) -> Iterator[ResultTable]:
    categories = [j for j, own in enumerate(dataset.variables) if own.levels][:MOST_CATEGORIES]
    for j, of_rows in zip(categories, _codes(dataset, rows.rows, categories).T, strict=True):
        variable = dataset.variables[j]
        codes, group = np.unique(of_rows, return_inverse=True)
        levels = [level_name((variable.levels or ())[code]) for code in codes]
        if len(levels) > 1:
            errors = group_errors(rows, scale, group, units_in(dataset))
            yield table(column=variable.name, level=levels, **errors)


def _codes(dataset: Dataset, rows: Index, categories: list[int]) -> Index:
    """For rising row numbers. That takes a pass, unless the table's sample is all of it."""
    numbers, sample = dataset.survey.sample()
    if len(numbers) == dataset.rows.count or not categories:
        return sample.x[:, categories][rows if categories else slice(0)].astype(np.int32)
    labels = np.full(dataset.rows.count, -1, np.int8)
    labels[rows] = 0
    return np.vstack([own for _, own in dataset.rows.map(partial(_of_block, categories), labels)])


def _of_block(categories: list[int], block: Block, labels: Index) -> Index:
    return block.x[np.ix_(labels == 0, categories)].astype(np.int32)


def _by_time(dataset: Dataset, accuracy: Accuracy) -> ResultTable:
    """Along the time that governs the rows, or else along the first date."""
    governing, dates = dataset.declared.special.get("time"), dataset.named("date")
    if (name := governing or next(iter(dates), None)) is None:
        return {}
    parts = [accuracy.out_of_fold.sample]
    parts += [accuracy.scored.sample] if accuracy.split == "test" else []
    rows, key = Predicted.joined(parts), dataset.survey.keys[name]
    held_out = np.arange(len(rows.y)) >= len(parts[0].y)
    known = key.codes[rows.rows] >= 0
    rows, held_out = rows.take(known), held_out[known]
    units = dataset.validation.splitter.units
    times = (units if governing and units is not None else key.codes)[rows.rows]
    if (count := min(len(times) // ROWS_PER_PERIOD, MOST_PERIODS)) < 2:
        return {}
    period = equal_groups(times, np.ones(len(times)), count)
    if governing:
        # The held-out rows begin a period of their own.
        period = np.unique(2 * period + held_out, return_inverse=True)[1]
    order = np.lexsort((times, period))
    starts = np.searchsorted(period[order], np.arange(period.max() + 2))
    values = np.asarray(key.values)[key.codes[rows.rows[order]]]
    is_date = dataset.columns[name].kind == "date"
    first, last = _time_labels([values[starts[:-1]], values[starts[1:] - 1]], is_date)
    return table(
        column=name,
        **{"from": first},
        to=last,
        held_out_share=np.bincount(period, held_out) / np.bincount(period),
        **group_errors(rows, accuracy.scored.scale, period, units_in(dataset)),
    )


def _time_labels(ends: list[Vector], is_date: bool) -> list[list[str]]:
    """Dates are seconds since 1970. They show the hour only if they span a few days."""
    if not is_date:
        return [[cell_value(value, 6) for value in own.tolist()] for own in ends]
    length = len("2000-01-01") if np.ptp(ends) > 30 * 86_400 else len("2000-01-01 00:00")
    epoch = datetime(1970, 1, 1)
    return [
        [(epoch + timedelta(seconds=value)).isoformat(" ")[:length] for value in own.tolist()]
        for own in ends
    ]
