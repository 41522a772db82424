"""The errors of predicted rows, summed as they stream past, in the target's own units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.families.metrics import Errors
from regx.engine.families.transforms import Transform
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments, merge, moments_by_label
from regx.engine.selection.predictions import Predicted
from regx.model.schema import Interval

COVERAGE = 0.9
SAMPLED_ROWS = 200_000
WORST_ROWS = 10
# One wild row may predict more than a double holds; its square must still be finite.
HIGHEST_LOG = 330.0


@dataclass(frozen=True)
class OwnUnits:
    """From the fitted scale back to the target's own."""

    transform: Transform
    # What a prediction is then multiplied by.
    correction: float = 1.0

    def actual(self, y: Vector) -> Vector:
        capped = np.minimum(y, HIGHEST_LOG) if self.transform.multiplies else y
        return self.transform.backward(capped)

    def predicted(self, prediction: Vector) -> Vector:
        return self.correction * self.actual(prediction)


class RowErrors:
    """Sums over predicted rows, with evenly spaced ones and the worst kept whole.

    Rows are kept as columns of (row number, y, prediction, weight), on the fitted scale.
    """

    def __init__(self, expected: int, units: OwnUnits) -> None:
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
    def worst_weights(self) -> Vector:
        return np.asarray(self.worst[3])

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.squares / self.weight))

    def errors(self) -> Errors:
        variance = merge(self._targets).target_variance
        return Errors(self.squares / self.weight, variance, self.absolute / self.weight)

    def errors_of_guessing(self, guess: float) -> Errors:
        """Those of always making the same guess."""
        targets, misses = merge(self._targets), np.abs(self.units.actual(self.sample[1]) - guess)
        variance, absolute = targets.target_variance, np.average(misses, weights=self.sample[3])
        return Errors(variance + (targets.mean[0] - guess) ** 2, variance, absolute)

    def coverage(self, interval: Interval) -> float:
        _, y, prediction, weights = self.sample
        inside = (interval.low <= y - prediction) & (y - prediction <= interval.high)
        return float(np.average(inside, weights=weights))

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
        coverage = min(COVERAGE, (ranks - 1) / (ranks + 1))
        return Interval(coverage=coverage, low=-float(low), high=float(high))
