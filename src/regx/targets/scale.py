"""From a linear predictor to the target's own units, alike for held-out rows and for `predict`."""

import math
from dataclasses import dataclass, replace

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.engine.families.family import Distribution
from regx.engine.rows.predicted import Predicted
from regx.result import ResultTable
from regx.targets.limits import Limits
from regx.targets.transforms import Transform

# One wild row may predict more than a double holds; its square must still be finite.
HIGHEST_LOG = 330.0


@dataclass(frozen=True)
class TargetScale:
    """Converts fitted values to the target's own units, and measures their errors.

    `y` is on the scale that is fitted, and `eta` includes any offset.
    """

    distribution: Distribution
    transform: Transform
    # What a transformed target's typical value is multiplied by, to give the expected one.
    correction: float = 1.0
    limits: Limits = (None, None)
    # A lower bound on predictions that, unlike `limits`, is ignored in measuring residuals.
    floor: float = -math.inf
    # Between two trials of one row. Above 0, a share spreads more than the binomial's.
    trial_correlation: float = 0.0

    def precision(self, rows: Predicted) -> Vector:
        """Return how many times less than the family's variance each row's target varies."""
        trials = np.maximum(rows.trials, 1.0)
        return np.asarray(rows.precision * trials / (1 + (trials - 1) * self.trial_correlation))

    def with_correlation_of(self, rows: Predicted) -> "TargetScale":
        """Return the scale with the correlation of trials that these rows' errors show."""
        if not np.any(rows.trials > 1):
            return self
        mean = self.predicted(rows.eta)
        variances = self.distribution.variance(mean)
        excess = np.sum((rows.y - mean) ** 2 - variances / rows.trials)
        correlation = excess / np.sum(variances * (1 - 1 / rows.trials))
        return replace(self, trial_correlation=float(np.clip(correlation, 0, 1)))

    def actual(self, y: Vector) -> Vector:
        """The target in its own units."""
        return self.transform.backward(self._capped_log(y))

    def outcomes(self, rows: Predicted, group: Index) -> Vector:
        """Return values whose mean in each group is what its mean prediction should be."""
        return self.actual(rows.y)

    def shares(self, rows: Predicted, group: Index) -> ResultTable:
        """Return any further columns for a table of these groups."""
        return {}

    def typical(self, eta: Vector) -> Vector:
        """The prediction without its correction: for a log target, about the median."""
        return np.maximum(self.transform.backward(self._mean(eta)), self.floor)

    def expected(self, eta: Vector) -> Vector:
        """The prediction, which is infinite where it is too large to hold."""
        lowest, highest = self.limits
        expected = self.correction * self.typical(eta)
        return np.asarray(np.clip(expected, lowest, np.inf if highest is None else highest))

    def predicted(self, eta: Vector) -> Vector:
        """The prediction, held finite so that its errors can be summed."""
        return self.expected(self._capped_log(self._clipped_eta(eta)))

    def offset_effect(self, offset: Vector) -> tuple[Vector, Vector]:
        """Return what an offset adds to the target, and what it multiplies it by.

        Under a logit link it does neither.
        """
        distribution = self.distribution
        zeros = np.zeros(len(offset))
        if self.transform.multiplies or (distribution.lowest, distribution.highest) == (0, np.inf):
            return zeros, np.exp(offset)
        return offset if distribution.lowest == -np.inf else zeros, zeros + 1

    def deviance(self, y: Vector, eta: Vector) -> Vector:
        """Each row's deviance in the target's own units."""
        return self.fitted_deviance(y, eta)

    def fitted_deviance(self, y: Vector, eta: Vector) -> Vector:
        """Each row's deviance on the scale that is fitted, with no limits on its prediction."""
        return np.maximum(self.distribution.unit_deviance(y, self._clipped_eta(eta)), 0.0)

    def residuals(self, y: Vector, eta: Vector, precision: Vector) -> Vector:
        """Pearson's residuals on the fitted scale, which have about one spread on every row."""
        mean = self._mean(self._clipped_eta(eta))
        return (y - mean) / self._spread(mean, precision)

    def at_residual(self, eta: Vector, precision: Vector, residual: Vector | float) -> Vector:
        """Return the target value with this Pearson residual, or the lowest possible if higher."""
        mean = self._mean(eta)
        y = mean + residual * self._spread(mean, precision)
        return self.transform.backward(np.maximum(y, max(self.distribution.lowest, self.floor)))

    def _mean(self, eta: Vector) -> Vector:
        """The target's mean on the scale that is fitted, and within the limits."""
        # On the log scale, a limit of zero is none.
        with np.errstate(divide="ignore"):
            lowest, highest = (
                default if limit is None else self.transform.forward(np.array(limit))
                for limit, default in zip(self.limits, (-np.inf, np.inf), strict=True)
            )
        return np.asarray(np.clip(self.distribution.expected(eta), lowest, highest))

    def _spread(self, mean: Vector, precision: Vector) -> Vector:
        return np.sqrt(np.maximum(self.distribution.variance(mean) / precision, 1e-300))

    def _capped_log(self, values: Vector) -> Vector:
        return np.minimum(values, HIGHEST_LOG) if self.transform.multiplies else values

    def _clipped_eta(self, eta: Vector) -> Vector:
        return np.clip(eta, -self.distribution.farthest, self.distribution.farthest)
