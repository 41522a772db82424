"""Counts and costs, with the log link: the variance is a power of the mean."""

import math
from dataclasses import dataclass, field

import numpy as np

from regx.engine.arrays import Array, Mask, Matrix, Vector
from regx.engine.families.generalised import GeneralisedLinear
from regx.engine.rows.blocks import Block


@dataclass(frozen=True)
class Tweedie(GeneralisedLinear):
    """A power between 1 and 2, for amounts that are often zero."""

    lowest = 0.0

    power: float = 1.5

    def allows(self, y: Vector) -> Mask:
        return y >= 0

    def link(self, mean: float) -> float:
        return math.log(mean) if mean > 0 else -math.inf

    def expected(self, eta: Matrix) -> Matrix:
        return np.exp(eta)

    def variance(self, mean: Vector) -> Vector:
        return mean**self.power

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        p = self.power
        pull, push = self._parts(y, eta)
        return np.asarray(
            2 * (y ** (2 - p) / ((1 - p) * (2 - p)) + pull / (p - 1) + push / (2 - p))
        )

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        pull, push = self._parts(y, eta)
        return np.asarray(pull - push)

    def curvature(self, y: Array, eta: Array) -> Array:
        pull, push = self._parts(y, eta)
        return np.asarray((self.power - 1) * pull + (2 - self.power) * push)

    def precision(self, block: Block) -> Vector:
        """Return exposure^(power - 1), so that a row's variance is in proportion to its exposure.

        Twice the exposure is two independent halves: twice the mean, and twice the variance. The
        offset alone would make that 2^power times the variance.
        """
        if block.exposure is None:
            return super().precision(block)
        return block.exposure ** (self.power - 1)

    def _parts(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """Return y mean^(1 - power), which pulls the predictor up, and mean^(2 - power)."""
        p = self.power
        # The cap keeps a zero target from meeting an infinity.
        cap = math.floor(math.log(np.finfo(eta.dtype).max))
        pull = y * np.exp(np.minimum((1 - p) * eta, cap))
        return pull, np.ones(1, eta.dtype) if p == 2 else np.exp((2 - p) * eta)


@dataclass(frozen=True)
class Poisson(Tweedie):
    power: float = field(default=1.0, init=False)

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        return np.asarray(2 * (y * (np.log(np.where(y > 0, y, 1.0)) - 1 - eta) + np.exp(eta)))

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        return np.subtract(y, np.exp(eta, out=eta), out=eta)

    def curvature(self, y: Array, eta: Array) -> Array:
        return np.exp(eta)


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = field(default=2.0, init=False)

    def allows(self, y: Vector) -> Mask:
        return y > 0

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        log_ratio = np.log(y) - eta
        return np.asarray(2 * (np.expm1(log_ratio) - log_ratio))
