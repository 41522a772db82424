"""Prediction intervals, from the quantiles of out-of-fold residuals at each size of prediction."""

import math
from dataclasses import dataclass, replace

import numpy as np

from regx.engine.arrays import Array, Mask, Vector
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.splits import Labels
from regx.experiments.forecast.widening import Widener
from regx.model.schema import ROUNDING, Interval
from regx.result import ResultTable, table
from regx.targets.calibration import equal_groups
from regx.targets.limits import HEAP_ROWS, Limits
from regx.targets.scale import TargetScale

MOST_KNOTS = 12
# The fewest rows, and groups, between two knots.
ROWS_PER_KNOT = 150
GROUPS_PER_KNOT = 15
# An end moves out by up to this share, if it then holds all the rows that lie at a limit.
REACH = 0.1


@dataclass(frozen=True)
class IntervalRule:
    """Learns intervals that should hold a share `level` of new rows, and checks them."""

    scale: TargetScale
    level: float
    limits: Limits
    # Set if the rows are forecasts, whose intervals widen with their distance.
    widener: Widener | None = None

    def with_folds(self, labels: Labels) -> "IntervalRule":
        """Return the rule for rows that other folds predict."""
        return replace(self, widener=self.widener.with_folds(labels)) if self.widener else self

    def learn(self, rows: Predicted, groups: int | None = None) -> Interval:
        """Return a prediction interval from the quantiles of these rows' residuals.

        Knots are spaced evenly in the ranks of the predictions, and each uses the rows near it.
        Quantiles move out by one rank to allow for the sample's size, which is the number of
        `groups` where rows share their errors.
        """
        count = len(rows.y)
        units = min(count, groups or count)
        independent = min(units, self.widener.independent_errors) if self.widener else units
        knots = min(1 + min(count // ROWS_PER_KNOT, independent // GROUPS_PER_KNOT), MOST_KNOTS)
        if self.widener:
            rows, residuals = self.widener.likely_errors(rows, self.scale, self.level)
        else:
            residuals = self.scale.residuals(rows.y, rows.eta, self.scale.precision(rows))
        # Rounding must not tell equal predictions apart.
        _, tie_of_row, ties = np.unique(rows.eta.round(12), return_inverse=True, return_counts=True)
        ranks = (ties.cumsum() - ties / 2)[tie_of_row] / len(rows.y) * (knots - 1)
        y = self.scale.actual(rows.y)
        at_limits = [
            np.isclose(y, math.nan if limit is None else limit, rtol=ROUNDING, atol=0)
            for limit in self.limits
        ]
        ends_at = {}
        for knot in range(knots):
            nearness = np.maximum(1 - np.abs(ranks - knot), 0.0)
            near = nearness > 0
            if not near.any():
                continue
            effective_rows = min(nearness.sum() ** 2 / (nearness @ nearness), units)
            share = min((1 + self.level) / 2 * (1 + 1 / effective_rows), 1.0)
            weights = (nearness * rows.weights)[near]
            at = float(f"{np.average(rows.eta[near], weights=weights):.14g}")
            ends = self._quantiles(residuals[near], rows.y[near] == 0, weights, share)
            ends_at[at] = [
                _reaching(end, residuals[near & at_limit], outward)
                for end, at_limit, outward in zip(ends, at_limits, (-1, 1), strict=True)
            ]
        knot_values = tuple(sorted(ends_at))
        low, high = zip(*(ends_at[at] for at in knot_values), strict=True)
        lowest, highest = self.limits
        # Even the lowest and the highest of n residuals cover only (n - 1) / (n + 1).
        coverage = min(self.level, (units - 1) / (units + 1))
        return Interval(
            coverage=coverage, at=knot_values, low=low, high=high, lowest=lowest, highest=highest
        )

    def bounds(self, interval: Interval, rows: Predicted) -> list[Vector]:
        """Return the low and the high ends of the rows' intervals, in the target's own units."""
        if self.widener:
            rows = self.widener.widened(rows)
        return [
            interval.within_limits(
                self.scale.at_residual(rows.eta, self.scale.precision(rows), residuals)
            )
            for residuals in interval.residuals(rows.eta)
        ]

    def covered(self, interval: Interval, rows: Predicted) -> Mask:
        """Which rows have their target within their interval."""
        low, high = self.bounds(interval, rows)
        y = self.scale.actual(rows.y)
        rounding = 1e-14 * np.abs(y)
        return np.asarray((low <= y + rounding) & (y - rounding <= high))

    def by_fifths(self, interval: Interval, rows: Predicted) -> ResultTable:
        """Return the interval's coverage and mean width in each fifth of the rows by prediction."""
        predicted = self.scale.predicted(rows.eta)
        low, high = self.bounds(interval, rows)
        fifth = equal_groups(predicted, rows.weights, 5)

        def means(values: Array) -> Vector:
            return np.bincount(fifth, rows.weights * values) / np.bincount(fifth, rows.weights)

        return table(
            fifth=np.arange(1, fifth.max() + 2),
            rows=np.bincount(fifth),
            predicted=means(predicted),
            width=means(high - low),
            coverage=means(self.covered(interval, rows)),
        )

    def _quantiles(
        self, residuals: Vector, zero: Mask, weights: Vector, share: float
    ) -> tuple[float, float]:
        """Return the residual quantiles at 1 - `share` and `share`, as an interval's two ends."""
        high = float(np.quantile(residuals, share, weights=weights, method="inverted_cdf"))
        low = -float(np.quantile(-residuals, share, weights=weights, method="inverted_cdf"))
        if self.scale.distribution.lowest == 0:
            low = _censored_quantile(residuals, zero, weights, 1 - share)
        # Under a long tail, or where nearly every row is zero, the prediction could lie outside.
        centre = math.log(self.scale.correction)
        return min(low, centre), max(high, centre)


@dataclass(frozen=True)
class Intervals:
    """An interval as the folds' errors give it, for checking on the held-out rows."""

    rule: IntervalRule
    interval: Interval

    def bounds(self, rows: Predicted) -> list[Vector]:
        return self.rule.bounds(self.interval, rows)

    def covered(self, rows: Predicted) -> Mask:
        return self.rule.covered(self.interval, rows)


def _reaching(end: float, at_limit: Vector, outward: int) -> float:
    """Return an interval's end, moved out to the residuals of a heap at a limit if all are near it.

    Where predictions hardly vary, an end that fell a little short would miss the whole heap.
    """
    if len(at_limit) < HEAP_ROWS:
        return end
    shortfall = float(np.max(outward * (at_limit - end)))
    return end + outward * shortfall if 0 < shortfall <= REACH * abs(end) else end


def _censored_quantile(residuals: Vector, zero: Mask, weights: Vector, share: float) -> float:
    """Return a low quantile of the residuals by Kaplan-Meier, with zero targets left-censored.

    Taken at their value, the zeros that are predicted highest would be the lowest residuals, and
    such rows' intervals would leave out their likeliest value.
    """
    order = np.argsort(-residuals, kind="stable")
    at_risk = np.cumsum(weights[order][::-1])[::-1]
    below = np.cumprod(1 - weights[order] * ~zero[order] / at_risk)
    return float(residuals[order[np.count_nonzero(below[:-1] > share)]])
