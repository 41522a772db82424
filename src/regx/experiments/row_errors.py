"""The errors of predicted rows, summed as they stream past, in the target's own units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.moments import Moments, merge, moments_by_label
from regx.engine.residuals import Predicted
from regx.engine.rows import Block

COVERAGE = 0.9
SAMPLED_ROWS = 200_000
WORST_ROWS = 10


@dataclass(frozen=True)
class Interval:
    """What to add to a prediction, on the fitted scale, to cover this share of the targets."""

    coverage: float
    low: float
    high: float


@dataclass(frozen=True)
class Units:
    """From the fitted scale back to the target's own."""

    log: bool
    correction: float = 1.0

    def actual(self, y: Vector) -> Vector:
        # One wild row may predict more than a double holds; its square must still be finite.
        return np.exp(np.minimum(y, 330.0)) if self.log else y

    def predicted(self, prediction: Vector) -> Vector:
        return self.correction * self.actual(prediction)


class RowErrors:
    """Sums over predicted rows, with evenly spaced ones and the worst kept whole.

    Rows are kept as columns of (row number, y, prediction, weight), on the fitted scale.
    """

    def __init__(self, expected: int, units: Units) -> None:
        self.units = units
        self.worst = np.zeros((4, 0))
        self.rows = 0
        self.weight = self.squares = self.absolute = 0.0
        self._step = max(-(-expected // SAMPLED_ROWS), 1)
        self._sampled: list[Matrix] = []
        self._targets: list[Moments] = []

    def add(self, block: Predicted, rows: Mask) -> None:
        if not rows.any():
            return
        values = np.array([block.rows, block.y, block.prediction, block.weights])[:, rows]
        self._sampled.append(values[:, -self.rows % self._step :: self._step].copy())
        self.rows += values.shape[1]
        y, weights, squares = self.units.actual(values[1]), values[3], self.squared(values)
        self.weight += weights.sum()
        self.squares += squares.sum()
        self.absolute += weights @ np.abs(y - self.units.predicted(values[2]))
        targets = moments_by_label(
            Block(np.empty((len(y), 0)), y, weights), np.zeros(len(y), np.int8)
        )
        self._targets += (moments.squared() for _, moments in targets)
        worst = np.argpartition(-squares, min(WORST_ROWS, len(y)) - 1)[:WORST_ROWS]
        both = np.hstack([self.worst, values[:, worst]])
        self.worst = both[:, np.lexsort((both[0], -self.squared(both)))[:WORST_ROWS]]

    def squared(self, values: Matrix) -> Vector:
        errors = self.units.actual(values[1]) - self.units.predicted(values[2])
        return np.asarray(values[3] * errors**2)

    @cached_property
    def sample(self) -> Matrix:
        return np.hstack(self._sampled)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.squares / self.weight))

    @property
    def mae(self) -> float:
        return self.absolute / self.weight

    def scores(self, interval: Interval) -> dict[str, Any]:
        mse, variance = self.squares / self.weight, merge(self._targets).target_variance
        _, y, prediction, weights = self.sample
        inside = (interval.low <= y - prediction) & (y - prediction <= interval.high)
        return {
            "test_rmse": self.rmse,
            "test_mse": mse,
            "test_mae": self.mae,
            "test_r2": 1 - mse / variance if variance else None,
            "test_coverage": np.average(inside, weights=weights),
        }

    def mean_scores(self, guess: float) -> dict[str, Any]:
        """The scores of always making the same guess."""
        targets, errors = merge(self._targets), np.abs(self.units.actual(self.sample[1]) - guess)
        return {
            "test_rmse": np.sqrt(targets.target_variance + (targets.mean[0] - guess) ** 2),
            "test_mae": np.average(errors, weights=self.sample[3]),
        }

    def interval(self, groups: int | None = None) -> Interval:
        """Quantiles of the residuals, widened by one rank as a finite sample needs.

        Where rows come in `groups` that share their errors, it is the groups that have ranks.
        """
        _, y, prediction, weights = self.sample
        ranks = min(len(y), groups or len(y))
        level = min((1 + COVERAGE) / 2 * (1 + 1 / ranks), 1.0)
        high, low = (
            np.quantile(residuals, level, weights=weights, method="inverted_cdf")
            for residuals in (y - prediction, prediction - y)
        )
        # Even the lowest and the highest of n residuals cover only (n - 1) / (n + 1).
        return Interval(min(COVERAGE, (ranks - 1) / (ranks + 1)), -float(low), float(high))
