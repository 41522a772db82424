"""What every family provides: a loss to minimise on training rows, and to measure on others."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from regx.engine.arrays import Array, Mask, Matrix, Vector
from regx.engine.families.metrics import Metric
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation


class Wording(NamedTuple):
    """How a family's results are put into words."""

    # "A lasso model", or "a lasso logistic regression".
    model: str
    unpenalised: str
    # What a model must beat: "guessing the mean".
    baseline: str
    # What a row's error is a share of.
    loss: str
    # The scale of the coefficients, with a place for the target's name.
    link_scale: str
    # How good the model is, after "On 100 held-out rows". It has places for each test metric, for
    # the baseline's as `null_NAME`, for their unrounded values in `test`, and for `guessing`.
    verdict: str
    # What the exponential of a coefficient is called, if it means anything.
    ratio: str | None = None


class Family(ABC):
    # As a config names it.
    name: ClassVar[str]
    wording: ClassVar[Wording]
    # The values that the target may take, in words, and the lowest of them.
    takes: ClassVar[str]
    lowest: ClassVar[float] = -math.inf
    # Whether the target is a class. Splits are then stratified, and a prediction has no interval.
    has_classes: ClassVar[bool] = False
    takes_exposure: ClassVar[bool] = False
    # A linear predictor is held within this when scoring, so that a wild row's error is finite.
    farthest: ClassVar[float] = math.inf
    # An automatic grid grows no further once its last step gains less than this share of the loss.
    negligible_gain: ClassVar[float] = 0.0

    # The deviance, under the name that selection gives it unless `cv.metric` names another.
    loss: ClassVar[Metric]
    # The metric that errors are stated in.
    headline: ClassVar[Metric]
    # The metrics reported for the folds and for the held-out rows, and those that sentences give.
    cv_metrics: ClassVar[tuple[Metric, ...]]
    test_metrics: ClassVar[tuple[Metric, ...]]
    stated_metrics: ClassVar[tuple[Metric, ...]]
    # The headline and one more, both plain means over the rows, so that any rows can give them.
    row_metrics: ClassVar[tuple[Metric, Metric]]
    # The tables that show how its predictions fare: see `experiments.cv.diagnostics`.
    diagnostics: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def allows(self, y: Vector) -> Mask: ...

    @abstractmethod
    def expected(self, eta: Matrix) -> Matrix:
        """The target's mean where the linear predictor is `eta`: the inverse of the link."""

    @abstractmethod
    def variance(self, mean: Vector) -> Vector:
        """How the target's variance follows its mean, up to a constant factor."""

    @abstractmethod
    def unit_deviance(self, y: Array, eta: Array) -> Array:
        """Each row's deviance."""

    @abstractmethod
    def descent(self, y: Array, eta: Array) -> Array:
        """Minus the derivative of half of that. It may overwrite `eta`."""

    @abstractmethod
    def curvature(self, y: Array, eta: Array) -> Array:
        """Its second derivative."""

    @abstractmethod
    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        """`features` are the moments of the sample's prepared rows."""

    @abstractmethod
    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        """Each point's mean deviance on any rows, and then each one's mean squared error."""

    @abstractmethod
    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        """The same two, for a fit with no features to the objective's own rows."""

    @abstractmethod
    def pool_for_fits(self, sample: Sample, pool: Pool) -> Pool:
        """Where many fits to samples like this one had best run."""

    def precision(self, block: Block) -> Vector:
        """How much each row's deviance counts, apart from its weight."""
        return np.ones(len(block.y))
