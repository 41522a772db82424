"""A model's errors within each level of a category, and each band of a number."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from regx.engine.arrays import Array, Index, Vector
from regx.engine.terms.term import level_name
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.evaluate.labelled import Labelled
from regx.model.schema import SavedModel
from regx.phrases import cell_value
from regx.recipe.calendars import calendars_of
from regx.recipe.columns import CategoryColumn, NumberColumn
from regx.recipe.new_table import NewTable
from regx.result import ResultTable, stack, table
from regx.targets.calibration import FEWEST_IN_A_GROUP, bias_variances, group_averages

# Of a model that has more columns, the first so many are shown.
MOST_COLUMNS = 100


def errors_by_level(
    model: SavedModel, new: NewTable, labelled: Labelled, errors: RowErrors
) -> ResultTable:
    """Return a row for each level: its average prediction and outcome, and its headline error."""
    rows = errors.sample
    headline = labelled.target.headline
    losses = errors.losses(headline, rows)
    tables = []
    for column, names, codes in _levels(model, new, labelled):
        present, group = np.unique(codes, return_inverse=True)
        averages = averages_in(group, errors, labelled.clusters.groups)
        loss = np.bincount(group, rows.weights * losses) / np.bincount(group, rows.weights)
        # Where rows are compared with each other, a level has no error of its own.
        error = {} if errors.family.has_risk_sets else {headline.name: headline.value(loss)}
        tables.append(table(column=column, level=names[present], **averages, **error))
    return stack(tables) if tables else {}


def averages_in(group: Index, errors: RowErrors, units: Index | None) -> ResultTable:
    """Return `group_averages`, with standard errors that allow for each group's own spread.

    A plain number's spread is its group's. Elsewhere a group may lack the rare outcome that makes
    most of the spread, so the family's variance sets a floor.
    """
    rows = errors.sample
    averages = group_averages(rows, errors.scale, group)
    counts = averages["rows"]
    squares = bias_variances(rows, errors.scale, group, units) * counts / np.maximum(counts - 1, 1)
    measured = np.sqrt(squares) / np.bincount(group, rows.weights * rows.exposure)
    has_floor = (counts < FEWEST_IN_A_GROUP) | np.isfinite(errors.scale.distribution.lowest)
    floor = np.where(has_floor, averages["standard_error"], 0.0)
    return averages | {"standard_error": np.maximum(measured, floor)}


def _levels(
    model: SavedModel, new: NewTable, labelled: Labelled
) -> Iterator[tuple[str, Array, Index]]:
    """Yield each column's name, the names of its levels, and each row's place among those."""
    for name in labelled.roles.by:
        levels, codes = np.unique(labelled.cells[name], return_inverse=True)
        yield name, np.array([level_name(str(level)) for level in levels], dtype=object), codes
    dates = calendars_of(model.recipe.steps)
    columns = [
        column
        for column in model.columns
        if isinstance(column, CategoryColumn)
        or (isinstance(column, NumberColumn) and column.name not in dates)
        if column.name not in labelled.roles.by
    ][:MOST_COLUMNS]
    parts = []
    for rows in map(new.encode, new.table.parts()):
        codes_of = {c.name: _codes(c, rows.features[c.name].values) for c in columns}
        parts.append(
            {f"of {name}": codes for name, codes in codes_of.items()} | {"line": rows.lines}
        )
    by_column = labelled.of(stack(parts))
    for column in columns:
        yield column.name, np.array(_names(column), dtype=object), by_column[f"of {column.name}"]


def _cuts(column: NumberColumn) -> list[float]:
    """Return the tops of all but the last of a number's bands: about the fifths of training."""
    if column.binary:
        return [0.5]
    cuts = [value for value, _ in column.quantiles if value < column.high]
    return cuts[1::2] if len(cuts) > 5 else cuts


def _codes(column: NumberColumn | CategoryColumn, values: Vector) -> Index:
    if isinstance(column, NumberColumn):
        cuts = _cuts(column)
        values = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
    return values.astype(np.int32)


def _names(column: NumberColumn | CategoryColumn) -> list[str]:
    if isinstance(column, CategoryColumn):
        return [*map(level_name, column.shares), "(unseen)"]
    if column.binary:
        return ["0", "1", level_name("")]
    cuts = [cell_value(cut, 6) for cut in _cuts(column)]
    if not cuts:
        return ["any value", level_name("")]
    between = (f"over {low}, up to {high}" for low, high in pairwise(cuts))
    return [f"up to {cuts[0]}", *between, f"over {cuts[-1]}", level_name("")]
