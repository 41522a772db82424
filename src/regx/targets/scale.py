"""From a linear predictor to the target's own units, alike for held-out rows and for `predict`."""

import math
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.families.family import Distribution
from regx.targets.limits import Limits
from regx.targets.transforms import Transform

# One wild row may predict more than a double holds; its square must still be finite.
HIGHEST_LOG = 330.0


@dataclass(frozen=True)
class TargetScale:
    """`y` is on the scale that is fitted, and `eta` includes any offset."""

    distribution: Distribution
    transform: Transform
    # What a transformed target's typical value is multiplied by, to give the expected one.
    correction: float = 1.0
    limits: Limits = (None, None)
    # No prediction goes below this either, but residuals are measured as if it did.
    floor: float = -math.inf

    def actual(self, y: Vector) -> Vector:
        """The target in its own units."""
        return self.transform.backward(self._finite(y))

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
        return self.expected(self._finite(self._finite_link(eta)))

    def deviance(self, y: Vector, eta: Vector) -> Vector:
        """Each row's deviance in the target's own units."""
        return self.fitted_deviance(y, eta)

    def fitted_deviance(self, y: Vector, eta: Vector) -> Vector:
        """Each row's deviance on the scale that is fitted, with no limits on its prediction."""
        return np.maximum(self.distribution.unit_deviance(y, self._finite_link(eta)), 0.0)

    def residuals(self, y: Vector, eta: Vector, precision: Vector) -> Vector:
        """Pearson's residuals on the fitted scale, which have about one spread on every row."""
        mean = self._mean(self._finite_link(eta))
        return (y - mean) / self._spread(mean, precision)

    def at_residual(self, eta: Vector, precision: Vector, residual: Vector | float) -> Vector:
        """The value of the target that has this residual, or the lowest that it can have."""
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

    def _finite(self, values: Vector) -> Vector:
        return np.minimum(values, HIGHEST_LOG) if self.transform.multiplies else values

    def _finite_link(self, eta: Vector) -> Vector:
        return np.clip(eta, -self.distribution.farthest, self.distribution.farthest)
