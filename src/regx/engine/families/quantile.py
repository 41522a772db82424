"""A quantile of a number, by the pinball loss.

That loss has a kink, so fits minimise a smoothed one (He, Pan, Tan and Zhou 2023). Errors are
always those of the exact loss, in the target's own units.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from scipy.special import ndtri

from regx.engine.arrays import Array, Mask, Matrix, Vector
from regx.engine.families.family import RowDerivatives
from regx.engine.families.generalised import NO_FEATURES, GeneralisedLinear, null_fit
from regx.engine.losses.likelihood import Likelihood
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.samples import Sample
from regx.engine.solvers.problem import Problem

# Where many residuals tie, the noise is still this share of their usual size.
LEAST_NOISE = 0.1


@dataclass(frozen=True)
class Pinball(GeneralisedLinear):
    """A row with residual r costs (tilt - 1/2) r + sqrt(r^2 + width^2) / 2, less its minimum."""

    farthest = math.inf
    has_finite_minimum = True
    fits_the_mean = False

    level: float = 0.5
    # Zero is the exact loss, which can be measured but not minimised.
    width: float = 0.0
    # What the tilt adds to the level.
    correction: float = 0.0
    # The deviation of the noise.
    unit: float = 1.0
    # The training rows' own quantile, where fits start.
    start: float = 0.0

    @property
    def tilt(self) -> float:
        return self.level + self.correction

    def allows(self, y: Vector) -> Mask:
        return np.isfinite(y)

    def link(self, mean: float) -> float:
        return mean

    def linked(self, y: Array) -> Array:
        """Return the target on the scale of the linear predictor."""
        return y

    def expected(self, eta: Matrix) -> Matrix:
        return eta

    def variance(self, mean: Vector) -> Vector:
        return np.ones(len(mean))

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        slope = 2 * self.tilt - 1
        if not self.width:
            errors = y - self.expected(eta)
            return np.asarray(slope * errors + np.abs(errors))
        z = self._in_widths(y, eta)
        return np.asarray(self.width * (slope * z + np.sqrt(1 + z * z) - math.sqrt(1 - slope**2)))

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        z = self._in_widths(y, eta)
        return np.asarray(self.tilt - 0.5 + 0.5 * z / np.sqrt(1 + z * z))

    def curvature(self, y: Array, eta: Array) -> Array:
        squares = 1 + self._in_widths(y, eta) ** 2
        return np.asarray(0.5 / self.width / squares / np.sqrt(squares))

    def derivatives_on(self, block: Block) -> Callable[[Matrix], RowDerivatives]:
        """Give each row half its own curvature, and half the average.

        A row far from its fit has next to none, and a term of few rows would take a wild step.
        """
        exact = super().derivatives_on(block)

        def derivatives(eta: Matrix) -> RowDerivatives:
            by_row = exact(eta)
            average = np.average(by_row.curvatures[0], weights=block.weights)
            return by_row._replace(curvatures=(by_row.curvatures + average) / 2)

        return derivatives

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        return GeneralisedLinear.errors(self.exact, path, sample)

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        return GeneralisedLinear.null_errors(self.exact, objective, sample)

    def guess(self, objective: Objective) -> float:
        """Return the rows' own quantile, which a wide or a tilted loss would miss."""
        problem = objective.problem.take(NO_FEATURES)
        loss = cast(Likelihood, problem.loss)
        intercept = np.array([objective.null_intercept])
        unit = loss.distribution.unit
        for share in (0.1, 0.01, 0.001):
            narrower = type(self)(self.level, share * unit, unit=unit)
            narrowed = Problem(replace(loss, distribution=narrower), problem.regulariser)
            intercept = null_fit(narrowed, intercept)
        return float(intercept[0])

    def null_intercept(self, mean: float) -> float:
        return self.start

    @property
    def exact(self) -> Self:
        return type(self)(self.level)

    def smoothed(self, rows: Block, eta: Vector, share: float) -> Self:
        """Return the loss whose width is this share of the noise that `eta` leaves in the rows."""
        weights = rows.weights_or_ones
        y = self.linked(rows.y)
        residuals = y - eta
        sizes = np.abs(residuals - quantile_of(residuals, 0.5, weights))
        usual = quantile_of(sizes, 0.9, weights) or sizes.mean()
        # A fit may be exact, and a target constant.
        noise = max(noise_at(residuals, 0.5, weights), LEAST_NOISE * usual, 1e-6 * np.std(y)) or 1.0
        start = quantile_of(y, self.level, weights)
        return type(self)(self.level, float(share * noise), unit=float(noise), start=start)

    def corrected(self, rows: Block, eta: Vector) -> Self:
        """Return the loss tilted so that its minimum is the residuals' quantile.

        A wide loss would otherwise put it further out.
        """
        weights = rows.weights_or_ones
        gradients = self.negative_gradient(rows.y, eta + self.shortfall(rows.y, eta, weights))
        pull = float(np.average(gradients, weights=weights))
        return replace(self, correction=self.correction - pull)

    def shortfall(self, y: Vector, eta: Vector, weights: Vector) -> float:
        """Return what `eta` lacks for the intended share of the rows to be at or below it."""
        return quantile_of(self.linked(y) - eta, self.level, weights)

    def _in_widths(self, y: Array, eta: Array) -> Array:
        return np.asarray((self.linked(y) - eta) / self.width)


@dataclass(frozen=True)
class LogPinball(Pinball):
    """The log link. A quantile of the logarithm is the logarithm of the quantile."""

    lowest = 0.0
    farthest = 300.0

    def allows(self, y: Vector) -> Mask:
        return y > 0

    def link(self, mean: float) -> float:
        return math.log(mean)

    def linked(self, y: Array) -> Array:
        return np.log(y)

    def expected(self, eta: Matrix) -> Matrix:
        return np.exp(eta)

    def variance(self, mean: Vector) -> Vector:
        return mean**2


def quantile_of(values: Vector, level: float, weights: Vector) -> float:
    """Return the least value that has this share of the weight at it or below."""
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def noise_at(residuals: Vector, level: float, weights: Vector) -> float:
    """Return the deviation of a normal noise that is as dense as the residuals at this quantile."""
    ends = level + min(level, 1 - level) * np.array([-0.5, 0.5])
    low, high = (quantile_of(residuals, end, weights) for end in ends)
    return float((high - low) / np.ptp(ndtri(ends)))
