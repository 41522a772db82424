"""From a linear predictor to the target's own units, alike for held-out rows and for `predict`."""

import math
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.families.family import Family
from regx.engine.families.transforms import Transform

# One wild row may predict more than a double holds; its square must still be finite.
HIGHEST_LOG = 330.0


@dataclass(frozen=True)
class TargetScale:
    """`y` is on the scale that is fitted, and `eta` includes any offset."""

    family: Family
    transform: Transform
    # What a transformed target's typical value is multiplied by, to give the expected one.
    correction: float = 1.0
    # No prediction or interval goes below this.
    floor: float = -math.inf

    def actual(self, y: Vector) -> Vector:
        return self.transform.backward(self._finite(y))

    def typical(self, eta: Vector) -> Vector:
        return np.maximum(self.transform.backward(self.family.expected(eta)), self.floor)

    def predicted(self, eta: Vector) -> Vector:
        return self.correction * self.typical(self._finite(self._finite_link(eta)))

    def deviance(self, y: Vector, eta: Vector) -> Vector:
        """Each row's, in the target's own units."""
        if self.transform.multiplies or self.floor > -math.inf:
            y, eta = self.actual(y), self.predicted(eta)
        return np.maximum(self.family.unit_deviance(y, self._finite_link(eta)), 0.0)

    def residuals(self, y: Vector, eta: Vector, precision: Vector) -> Vector:
        """Pearson's, on the fitted scale: they have about the same spread on every row."""
        mean = self.family.expected(self._finite_link(eta))
        return (y - mean) / self._spread(mean, precision)

    def at_residual(self, eta: Vector, precision: Vector, residual: Vector | float) -> Vector:
        """The value of the target that has this residual, or the lowest that it can have."""
        mean = self.family.expected(eta)
        y = mean + residual * self._spread(mean, precision)
        return self.transform.backward(np.maximum(y, max(self.family.lowest, self.floor)))

    def _spread(self, mean: Vector, precision: Vector) -> Vector:
        return np.sqrt(np.maximum(self.family.variance(mean) / precision, 1e-300))

    def _finite(self, values: Vector) -> Vector:
        return np.minimum(values, HIGHEST_LOG) if self.transform.multiplies else values

    def _finite_link(self, eta: Vector) -> Vector:
        return np.clip(eta, -self.family.farthest, self.family.farthest)
