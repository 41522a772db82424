"""The mean of a number under a log or a logit link, by quasi-likelihood.

The loss that is minimised only weighs the rows: its dispersion is unknown, and need not be near 1.
Fits are scored by their squared error alone, so that they compare with least squares.
"""

import math
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.binomial import Share
from regx.engine.families.generalised import GeneralisedLinear
from regx.engine.families.tweedie import Poisson
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.rows.samples import Sample


class _ScoredBySquaredError(GeneralisedLinear):
    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        _, squared = super().errors(path, sample)
        return np.array([squared, squared])

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        _, squared = super().null_errors(objective, sample)
        return np.array([squared, squared])


@dataclass(frozen=True)
class QuasiPoisson(_ScoredBySquaredError, Poisson):
    """The log link. Predictions stop at `highest`, which the loss that is minimised ignores."""

    highest: float = math.inf

    def expected(self, eta: Matrix) -> Matrix:
        with np.errstate(over="ignore"):
            return np.asarray(np.minimum(np.exp(eta), self.highest))


@dataclass(frozen=True)
class QuasiBinomial(_ScoredBySquaredError, Share):
    """The logit link, for a number between `lowest` and `highest`."""
