"""Yes or no, with the logit link: logistic regression."""

import math
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Array, Mask, Matrix, Vector
from regx.engine.families.generalised import GeneralisedLinear
from regx.engine.families.metrics import Errors
from regx.engine.families.ranking import area_under_curve
from regx.engine.rows.predicted import Predicted


@dataclass(frozen=True)
class Binomial(GeneralisedLinear):
    lowest = 0.0
    highest = 1.0
    can_separate = True

    def allows(self, y: Vector) -> Mask:
        return np.asarray((y == 0) | (y == 1))

    def link(self, mean: float) -> float:
        return math.log(mean / (1 - mean)) if 0 < mean < 1 - 1e-14 else math.inf

    def expected(self, eta: Matrix) -> Matrix:
        return np.asarray(np.exp(-np.logaddexp(0, -eta)))

    def variance(self, mean: Vector) -> Vector:
        return mean * (1 - mean)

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

    def curvature(self, y: Array, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return np.asarray(odds / (1 + odds) ** 2)

    def joint_errors(self, rows: Predicted, errors: Errors) -> Errors:
        return errors._replace(ranked=area_under_curve(rows))
