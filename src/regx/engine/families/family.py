"""The mathematics of a loss: how it is minimised on training rows, and measured on others."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.losses.risk_sets import RiskSets
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.samples import Sample
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation


class RowDerivatives(NamedTuple):
    """Each row's deviance, and two derivatives of half of it, apart from the row's weight."""

    deviances: Vector
    # Linear predictors by rows: minus the first derivative, and the second. Where predictors or
    # rows depend on each other, the second is a diagonal that stands in for the whole Hessian.
    scores: Matrix
    curvatures: Matrix


class Distribution(ABC):
    """How one row's target `y` is distributed, given one linear predictor `eta`."""

    # The ends of the range of the target's mean.
    lowest: float = -math.inf
    highest: float = math.inf
    # A linear predictor is held within this when scoring, so that a wild row's error is finite.
    farthest: ClassVar[float] = math.inf
    # Whether no coefficient can be infinite, even with no penalty.
    has_finite_minimum: ClassVar[bool] = False
    # How far a linear predictor must move to change the curvature much.
    unit: float = 1.0

    @abstractmethod
    def allows(self, y: Vector) -> Mask:
        """Return which of these values the target can have."""

    @abstractmethod
    def link(self, mean: float) -> float:
        """Return the linear predictor at which the target has this mean."""

    @abstractmethod
    def expected(self, eta: Matrix) -> Matrix:
        """Return the target's mean where the linear predictor is `eta`: the inverse of the link."""

    @abstractmethod
    def variance(self, mean: Vector) -> Vector:
        """Return how the target's variance follows its mean, up to a constant factor."""

    @abstractmethod
    def unit_deviance(self, y: Array, eta: Array) -> Array:
        """Return each row's deviance."""

    @abstractmethod
    def negative_gradient(self, y: Array, eta: Array) -> Array:
        """Return minus the derivative of half of each row's deviance. It may overwrite `eta`."""

    @abstractmethod
    def curvature(self, y: Array, eta: Array) -> Array:
        """Return the second derivative of half of each row's deviance."""

    def precision(self, block: Block) -> Vector:
        """Return how much each row's deviance counts, apart from its weight."""
        return np.ones(len(block.y))


class Family(ABC):
    """A loss over the rows of a table."""

    # An automatic grid grows no further once its last step gains less than this share of the loss.
    negligible_gain: ClassVar[float] = 0.0
    # Whether a fit can set the rows wholly apart, which takes infinite coefficients.
    can_separate: ClassVar[bool] = False
    # Whether the loss is a quadratic, so that the rows' moments are all that a fit needs.
    is_least_squares: ClassVar[bool] = False
    # Whether rows are compared with each other, so that a fit needs them all at once.
    has_risk_sets: ClassVar[bool] = False
    # Whether the fit with no features is the target's mean.
    fits_the_mean: ClassVar[bool] = True

    @property
    @abstractmethod
    def distribution(self) -> Distribution:
        """How a row is distributed, once `row_by_row` has given it one target and one predictor."""

    @abstractmethod
    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        """Return the loss on the sample. `features` are the moments of its prepared rows."""

    @abstractmethod
    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        """Return two rows: each point's mean deviance on a sample, and its mean squared error."""

    @abstractmethod
    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        """Return the two `errors` on a sample of the objective's fit with no features."""

    @abstractmethod
    def pool_for_fits(self, sample: Sample, pool: Pool) -> Pool:
        """Return where many fits to samples like this one had best run."""

    def guess(self, objective: Objective) -> Any:
        """Return the intercept that a model must beat: that of the best fit with no features."""
        return objective.null_intercept

    def smoothed(self, rows: Block, eta: Vector, share: float) -> Self:
        """Return the loss with any kink rounded, over this share of the noise about `eta`."""
        return self

    # The rest matters only where the loss is not a sum over rows that have one predictor each.

    @property
    def outputs(self) -> int:
        """The number of linear predictors."""
        return 1

    def baseline(self, fit: CoefficientPath) -> Any:
        """Return what prediction needs beside the coefficients, such as Cox's baseline hazard."""
        return None

    def row_by_row(self, rows: Predicted, baselines: Sequence[Any]) -> Predicted:
        """Return the rows as one target and one predictor each, which `distribution` can take.

        Each row's label is the index in `baselines` of the fit that predicted it.
        """
        return rows._replace(eta=rows.predictors[:, 0])

    def row_losses(self, rows: Predicted) -> dict[str, Vector]:
        """Return the row losses that `distribution` cannot give, keyed by field of `Errors`."""
        return {}

    def joint_errors(self, rows: Predicted) -> dict[str, tuple[float, Vector]]:
        """Return the measures that are not means over rows, such as the AUC, by field of `Errors`.

        Each comes with the rows' influences on it.
        """
        return {}

    def null_intercept(self, mean: float) -> float:
        """Return the intercept of a fit with no features to rows whose target has this mean."""
        return self.distribution.link(mean)

    def derivatives_on(self, block: Block) -> Callable[[Matrix], RowDerivatives]:
        """Return the function from a block's linear predictors, a row for each, to its losses."""
        distribution = self.distribution
        precision = distribution.precision(block)

        def derivatives(eta: Matrix) -> RowDerivatives:
            return RowDerivatives(
                precision * distribution.unit_deviance(block.y, eta[0]),
                precision * distribution.negative_gradient(block.y, eta.copy()),
                precision * distribution.curvature(block.y, eta),
            )

        return derivatives

    def risk_sets(self, block: Block) -> tuple[Index, RiskSets] | None:
        """Return the rows' order and risk sets, if the loss compares rows with each other."""
        return None
