"""Prediction intervals, from the quantiles of out-of-fold residuals at each size of prediction."""

import math
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Mask, Vector
from regx.engine.rows.predicted import Predicted
from regx.model.schema import Interval
from regx.result import ResultTable, table
from regx.targets.calibration import equal_groups
from regx.targets.limits import Limits
from regx.targets.scale import TargetScale

MOST_KNOTS = 12
# What each stretch between knots must hold.
ROWS_PER_KNOT, GROUPS_PER_KNOT = 150, 15


@dataclass(frozen=True)
class IntervalRule:
    scale: TargetScale
    level: float
    limits: Limits

    def learn(self, rows: Predicted, groups: int | None = None) -> Interval:
        """Each knot has the quantiles of the rows round it, widened by one rank.

        Where rows come in `groups` that share their errors, it is the groups that have ranks.
        """
        count = len(rows.y)
        units = min(count, groups or count)
        knots = min(1 + min(count // ROWS_PER_KNOT, units // GROUPS_PER_KNOT), MOST_KNOTS)
        residuals, found = self.scale.residuals(rows.y, rows.eta, rows.precision), {}
        # Rounding must not tell equal predictions apart.
        _, place, ties = np.unique(rows.eta.round(12), return_inverse=True, return_counts=True)
        ranks = (ties.cumsum() - ties / 2)[place] / count * (knots - 1)
        for nearness in (np.maximum(1 - np.abs(ranks - k), 0.0) for k in range(knots)):
            if (near := nearness > 0).any():
                effective = min(nearness.sum() ** 2 / (nearness @ nearness), units)
                share = min((1 + self.level) / 2 * (1 + 1 / effective), 1.0)
                weights = (nearness * rows.weights)[near]
                at = float(f"{np.average(rows.eta[near], weights=weights):.14g}")
                found[at] = self._quantiles(residuals[near], rows.y[near] == 0, weights, share)
        low, high = zip(*(found[at] for at in sorted(found)), strict=True)
        lowest, highest = self.limits
        # Even the lowest and the highest of n residuals cover only (n - 1) / (n + 1).
        coverage = min(self.level, (units - 1) / (units + 1))
        return Interval(
            coverage=coverage,
            at=tuple(sorted(found)),
            low=low,
            high=high,
            lowest=lowest,
            highest=highest,
        )

    def bounds(self, interval: Interval, rows: Predicted) -> list[Vector]:
        margins = interval.residuals(rows.eta)
        return [
            interval.within_limits(self.scale.at_residual(rows.eta, rows.precision, own))
            for own in margins
        ]

    def covered(self, interval: Interval, rows: Predicted) -> Mask:
        (low, high), y = self.bounds(interval, rows), self.scale.actual(rows.y)
        rounding = 1e-14 * np.abs(y)
        return np.asarray((low <= y + rounding) & (y - rounding <= high))

    def by_fifths(self, interval: Interval, rows: Predicted) -> ResultTable:
        """The coverage and the mean width, from the lowest predictions to the highest."""
        predicted, (low, high) = self.scale.predicted(rows.eta), self.bounds(interval, rows)
        fifth = equal_groups(predicted, rows.weights, 5)
        size = np.bincount(fifth, rows.weights)
        means = {
            "predicted": predicted,
            "width": high - low,
            "coverage": 1.0 * self.covered(interval, rows),
        }
        return table(
            fifth=np.arange(1, len(size) + 1),
            rows=np.bincount(fifth),
            **{name: np.bincount(fifth, rows.weights * own) / size for name, own in means.items()},
        )

    def _quantiles(
        self, residuals: Vector, zero: Mask, weights: Vector, share: float
    ) -> tuple[float, float]:
        """The residuals at an interval's two ends."""
        high, below = (
            float(np.quantile(own, share, weights=weights, method="inverted_cdf"))
            for own in (residuals, -residuals)
        )
        low = -below
        if self.scale.distribution.lowest == 0:
            low = _censored_quantile(residuals, zero, weights, 1 - share)
        # Under a long tail, or where nearly every row is zero, the prediction could lie outside.
        centre = math.log(self.scale.correction)
        return min(low, centre), max(high, centre)


def _censored_quantile(residuals: Vector, zero: Mask, weights: Vector, share: float) -> float:
    """A low quantile, where a zero's residual only says that it is no higher: by Kaplan and Meier.

    Taken at their value, the zeros that are predicted highest would be the lowest residuals, and
    such rows' intervals would leave out their likeliest value.
    """
    order = np.argsort(-residuals, kind="stable")
    at_risk = np.cumsum(weights[order][::-1])[::-1]
    below = np.cumprod(1 - weights[order] * ~zero[order] / at_risk)
    return float(residuals[order[np.count_nonzero(below[:-1] > share)]])
