"""Tables of how the predictions fare, by their size. A family lists those that suit it."""

from collections.abc import Callable, Sequence

import numpy as np

from regx.engine.arrays import Array, Index
from regx.engine.families.multinomial import likeliest_class
from regx.engine.families.ranking import by_prediction
from regx.engine.families.target_scale import TargetScale
from regx.engine.rows.predicted import Predicted
from regx.result import ResultTable, stack, table

THRESHOLDS = (0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
GAINS_POINTS = 100
RISK_GROUPS, SURVIVAL_TIMES = 3, 61
FEWEST_IN_A_GROUP = 10

# Of the target's classes, if it has any.
Names = Sequence[str]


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


def deciles(rows: Predicted, scale: TargetScale, classes: Names) -> ResultTable:
    averages = group_averages(rows, scale, tenths(rows))
    return table(group=np.arange(1, len(averages["rows"]) + 1), **averages)


def gains(rows: Predicted, scale: TargetScale, classes: Names) -> ResultTable:
    """The share of the positive rows that each share of the rows holds, likeliest first."""
    positives, negatives = by_prediction(rows)
    found, taken = (np.append(0, own[::-1].cumsum()) for own in (positives, positives + negatives))
    shares = np.arange(GAINS_POINTS + 1) / GAINS_POINTS
    recall = np.interp(shares, taken / taken[-1], found / (found[-1] or np.nan))
    return table(share_of_rows=shares, share_of_positives=recall)


def thresholds(rows: Predicted, scale: TargetScale, classes: Names) -> ResultTable:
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


def confusion(rows: Predicted, scale: TargetScale, classes: Names) -> ResultTable:
    """For each actual class, how many of its rows are predicted as each."""
    count, names = len(classes), np.array(classes, dtype=object)
    cells = rows.observed.astype(np.int64) * count + likeliest_class(rows.predictors)[0]
    return table(
        actual=names.repeat(count),
        predicted=np.tile(names, count),
        rows=np.bincount(cells, minlength=count**2),
    )


def survival(rows: Predicted, scale: TargetScale, classes: Names) -> ResultTable:
    """For each third of the rows by risk, the share still without the event at each time.

    `predicted` is the mean of the rows' own curves, and `actual` is Kaplan and Meier's estimate.
    """
    order, parts = np.argsort(rows.duration, kind="stable"), []
    risk_group = equal_groups(rows.predictors[:, 0].round(9), rows.weights, RISK_GROUPS)
    # Near the end, too few rows are left to go by.
    times = np.linspace(0, float(f"{np.quantile(rows.duration, 0.95):.2g}"), SURVIVAL_TIMES)
    if np.all(rows.duration % 1 == 0):
        times = np.unique(times.round())
    hazards = np.append(0, rows.hazard[order])[
        np.searchsorted(rows.duration[order], times, "right")
    ]
    for k in range(risk_group.max() + 1):
        own = rows.take(risk_group == k)
        curves = np.exp(-np.outer(hazards, np.exp(np.minimum(own.predictors[:, 0], 300))))
        ends, place = np.unique(own.duration, return_inverse=True)
        at_risk = np.bincount(place, own.weights)[::-1].cumsum()[::-1]
        left = np.append(
            1, np.cumprod(1 - np.bincount(place, own.weights * own.observed) / at_risk)
        )
        parts.append(
            table(
                risk_group=k + 1,
                time=times,
                at_risk=np.count_nonzero(own.duration >= times[:, None], axis=1),
                predicted=np.average(curves, axis=1, weights=own.weights),
                actual=np.where(
                    times <= ends[-1], left[np.searchsorted(ends, times, "right")], np.nan
                ),
            )
        )
    return stack(parts)


DIAGNOSTICS: dict[str, Callable[[Predicted, TargetScale, Names], ResultTable]] = {
    own.__name__: own for own in (deciles, gains, thresholds, confusion, survival)
}


def outcome_columns(rows: Predicted, scale: TargetScale, classes: Names) -> ResultTable:
    """What happened to each row, and what was predicted."""
    actual, predicted = scale.actual(rows.y), scale.predicted(rows.eta)
    if scale.family.predicts == "class":
        names, likeliest = np.array(classes, dtype=object), likeliest_class(rows.predictors)[0]
        actual = names[rows.observed.astype(np.int64)]
        return table(actual=actual, predicted=names[likeliest], probability=predicted)
    if scale.family.predicts == "survival":
        hazard = predicted / rows.exposure
        return table(
            time=rows.duration, actual=actual, predicted=hazard, residual=actual - predicted
        )
    return table(actual=actual, predicted=predicted, residual=actual - predicted)
