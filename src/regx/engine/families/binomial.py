"""Yes or no, with the logit link: logistic regression."""

import numpy as np
from scipy.special import expit, logit

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.families.generalised import GeneralisedLinear


class Binomial(GeneralisedLinear):
    takes = "0 or 1"

    def allows(self, y: Vector) -> Mask:
        return np.asarray((y == 0) | (y == 1))

    def link(self, mean: float) -> float:
        return float(logit(np.clip(mean, 0, 1)))

    def expected(self, eta: Matrix) -> Matrix:
        return np.asarray(expit(eta))

    def unit_deviance(self, y: Vector, eta: Matrix) -> Matrix:
        against = (1 - 2 * y) * eta
        return np.asarray(2 * (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))))

    def descent(self, y: Vector, eta: Matrix) -> Matrix:
        # This is y less its probability, in a form that keeps its digits near 0 and 1 alike.
        sign = 2 * y - 1
        odds = np.exp(np.minimum(sign * eta, 700.0))
        odds += 1
        return np.asarray(np.divide(sign, odds, out=odds))

    def curvature(self, y: Vector, eta: Vector) -> Vector:
        odds = np.exp(-np.abs(eta))
        return np.asarray(odds / (1 + odds) ** 2)
