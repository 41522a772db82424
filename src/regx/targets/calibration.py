"""Average predictions against actual values, in groups of rows."""

import numpy as np

from regx.engine.arrays import Array, Index, Vector
from regx.engine.rows.predicted import Predicted
from regx.result import ResultTable, table
from regx.targets.scale import TargetScale

FEWEST_IN_A_GROUP = 10


def equal_groups(values: Array, weights: Array, count: int) -> Index:
    """Return each row's bin among `count` quantile bins of the values. Ties share a bin."""
    cuts = np.quantile(values, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


def tenths(rows: Predicted) -> Index:
    """Return each row's decile of prediction, per unit of any exposure; the lowest is 0.

    Under 100 rows make fewer groups, and equal predictions stay together.
    """
    # Rounding must not tell equal rates apart.
    rates = (rows.eta - np.log(rows.exposure)).round(9)
    groups = min(max(len(rates) // FEWEST_IN_A_GROUP, 2), 10)
    return equal_groups(rates, rows.weights * rows.exposure, groups)


def group_averages(rows: Predicted, scale: TargetScale, group: Index) -> ResultTable:
    """Each group's average prediction and actual value, per unit of any exposure.

    `standard_error` is how far `actual` would stray by chance, if the predictions were right.
    """
    y = scale.outcomes(rows, group)
    predicted = scale.predicted(rows.eta)
    size = np.bincount(group, rows.weights * rows.exposure)
    variances = scale.distribution.variance(predicted) / scale.precision(rows)
    dispersion = rows.weights @ (y - predicted) ** 2 / (rows.weights @ variances or np.nan)
    return table(
        rows=np.bincount(group),
        predicted=np.bincount(group, rows.weights * predicted) / size,
        actual=np.bincount(group, rows.weights * y) / size,
        standard_error=np.sqrt(dispersion * np.bincount(group, rows.weights**2 * variances)) / size,
        **scale.shares(rows, group),
    )


def bias_variances(
    rows: Predicted, scale: TargetScale, group: Index, units: Index | None
) -> Vector:
    """Return the variance of each group's total residual, as its own rows show it.

    The rows of one of the `units` share their errors, and so are summed as one.
    """
    residuals = rows.weights * (scale.outcomes(rows, group) - scale.predicted(rows.eta))
    if units is None:
        sizes = rows.weights * rows.exposure
        bias = np.bincount(group, residuals) / np.bincount(group, sizes)
        return np.asarray(np.bincount(group, (residuals - bias[group] * sizes) ** 2), np.float64)
    # A cell is the rows of one unit in one group.
    count = group.max() + 1
    cells, cell_of_row = np.unique(units.astype(np.int64) * count + group, return_inverse=True)
    return np.asarray(
        np.bincount(cells % count, np.bincount(cell_of_row, residuals) ** 2), np.float64
    )


def numbered(groups: ResultTable) -> ResultTable:
    """The table with a first column, `group`, that counts its rows from 1."""
    return table(group=np.arange(1, len(groups["rows"]) + 1), **groups)
