"""Tables of how the predictions fare, by their size. A family lists those that suit it."""

from collections.abc import Callable

import numpy as np

from regx.engine.arrays import Array, Index
from regx.engine.families.target_scale import TargetScale
from regx.engine.selection.predictions import Predicted
from regx.result import ResultTable, table

THRESHOLDS = (0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
GAINS_POINTS = 100
FEWEST_IN_A_GROUP = 10


def equal_groups(values: Array, weights: Array, count: int) -> Index:
    """Each row's group, from the lowest values up. Equal values stay together."""
    cuts = np.quantile(values, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


def tenths(rows: Predicted) -> Index:
    """Each row's group by prediction, per unit of any exposure; from the lowest up.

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
    y, predicted = scale.actual(rows.y), scale.predicted(rows.eta)
    size = np.bincount(group, rows.weights * rows.exposure)
    variances = scale.family.variance(predicted) / rows.precision
    dispersion = rows.weights @ (y - predicted) ** 2 / (rows.weights @ variances or np.nan)
    return table(
        rows=np.bincount(group),
        predicted=np.bincount(group, rows.weights * predicted) / size,
        actual=np.bincount(group, rows.weights * y) / size,
        standard_error=np.sqrt(dispersion * np.bincount(group, rows.weights**2 * variances)) / size,
    )


def deciles(rows: Predicted, scale: TargetScale) -> ResultTable:
    averages = group_averages(rows, scale, tenths(rows))
    return table(group=np.arange(1, len(averages["rows"]) + 1), **averages)


def gains(rows: Predicted, scale: TargetScale) -> ResultTable:
    """The share of the positive rows that each share of the rows holds, likeliest first."""
    positives, negatives = _by_prediction(rows)
    found, taken = (np.append(0, own[::-1].cumsum()) for own in (positives, positives + negatives))
    shares = np.arange(GAINS_POINTS + 1) / GAINS_POINTS
    recall = np.interp(shares, taken / taken[-1], found / (found[-1] or np.nan))
    return table(share_of_rows=shares, share_of_positives=recall)


def thresholds(rows: Predicted, scale: TargetScale) -> ResultTable:
    """What comes of calling a row positive when its probability is at least each threshold."""
    probability, positives = scale.predicted(rows.eta), rows.weights * rows.y
    base_rate = positives.sum() / rows.weights.sum()
    # For a rare class, even the lowest of the usual thresholds may flag no row.
    lower = [float(f"{k * base_rate:.1g}") for k in (1, 2) if 0 < k * base_rate < THRESHOLDS[0]]
    cuts = np.unique([*lower, *THRESHOLDS])
    flagged = probability >= cuts[:, None]
    called, right = flagged @ rows.weights, flagged @ positives
    return table(
        threshold=cuts,
        flagged=called / rows.weights.sum(),
        precision=right / np.where(called > 0, called, np.nan),
        recall=right / (positives.sum() or np.nan),
    )


def area_under_curve(rows: Predicted) -> float:
    """The chance that a positive row is ranked above a negative one, where a tie counts half."""
    positives, negatives = _by_prediction(rows)
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (negatives.cumsum() - negatives / 2) / (pairs or np.nan))


def _by_prediction(rows: Predicted) -> tuple[Array, Array]:
    """The weight of the positive and of the negative rows at each prediction, rising."""
    place = np.unique(rows.eta, return_inverse=True)[1]
    return np.bincount(place, rows.weights * rows.y), np.bincount(
        place, rows.weights * (1 - rows.y)
    )


DIAGNOSTICS: dict[str, Callable[[Predicted, TargetScale], ResultTable]] = {
    diagnostic.__name__: diagnostic for diagnostic in (deciles, gains, thresholds)
}
