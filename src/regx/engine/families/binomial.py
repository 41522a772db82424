"""The logit link: for a share of the way between two ends, and for yes or no."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import entr, expit

from regx.engine.arrays import Array, Mask, Matrix, Vector
from regx.engine.families.generalised import GeneralisedLinear
from regx.engine.families.ranking import area_under_curve
from regx.engine.rows.predicted import Predicted


@dataclass(frozen=True)
class Share(GeneralisedLinear):
    """The binomial deviance of (y - lowest) / (highest - lowest), with means in the units of y."""

    lowest: float = 0.0
    highest: float = 1.0

    def allows(self, y: Vector) -> Mask:
        return (self.lowest <= y) & (y <= self.highest)

    def link(self, mean: float) -> float:
        share = (mean - self.lowest) / (self.highest - self.lowest)
        return math.log(share / (1 - share)) if 0 < share < 1 - 1e-14 else math.inf

    def expected(self, eta: Matrix) -> Matrix:
        return np.asarray(self.lowest + (self.highest - self.lowest) * expit(eta))

    def variance(self, mean: Vector) -> Vector:
        return np.asarray((mean - self.lowest) * (self.highest - mean))

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        share = self._share(y)
        log_loss = np.maximum(eta, 0) - share * eta + np.log1p(np.exp(-np.abs(eta)))
        return np.asarray(2 * (log_loss - entr(share) - entr(1 - share)))

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        return np.asarray(np.subtract(self._share(y), expit(eta, out=eta), out=eta))

    def curvature(self, y: Array, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return np.asarray(odds / (1 + odds) ** 2)

    def _share(self, y: Array) -> Array:
        # In single precision, a target at either end may round to just beyond it.
        return np.asarray(np.clip((y - self.lowest) / (self.highest - self.lowest), 0, 1))


@dataclass(frozen=True)
class Binomial(Share):
    """Logistic regression. A share that is 0 or 1 allows faster forms, which keep more digits."""

    lowest: float = field(default=0.0, init=False)
    highest: float = field(default=1.0, init=False)
    can_separate = True

    def allows(self, y: Vector) -> Mask:
        return np.asarray((y == 0) | (y == 1))

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        against = (1 - 2 * y) * eta
        return np.asarray(2 * (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))))

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        # This is y less its probability, in a form that keeps its digits near 0 and 1 alike.
        sign = 2 * y - 1
        eta *= sign
        odds = np.exp(eta, out=eta)
        odds += 1
        return np.asarray(np.divide(sign, odds, out=odds))

    def joint_errors(self, rows: Predicted) -> dict[str, tuple[float, Vector]]:
        return {"ranked": area_under_curve(rows)}
