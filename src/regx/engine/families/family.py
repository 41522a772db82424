"""What every family provides: a loss to minimise on training rows, and to measure on others."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.families.metrics import Errors, Metric
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.samples import Sample
from regx.engine.solvers.risk_sets import RiskSets
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation

Metrics = tuple[Metric, ...]
Predicts = Literal["number", "chance", "class", "survival"]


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
    # What the exponential of a coefficient is called, if it means anything.
    ratio: str | None = None


class Family(ABC):
    # As a config names it.
    name: ClassVar[str]
    wording: ClassVar[Wording]
    # The values that the target may take, in words, and the lowest of them.
    takes: ClassVar[str]
    lowest: ClassVar[float] = -math.inf
    # What is predicted, which decides how a report speaks of it.
    predicts: ClassVar[Predicts] = "number"
    # Whether `y` is a class. Splits are then stratified, and a prediction has no interval.
    has_classes: ClassVar[bool] = False
    # Config keys, and models, that mean nothing for it.
    refuses: ClassVar[tuple[str, ...]] = ()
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
    cv_metrics: ClassVar[Metrics]
    test_metrics: ClassVar[Metrics]
    stated_metrics: ClassVar[Metrics]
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

    # The rest matters only where the loss is not a sum over rows that have one predictor each.

    @property
    def outputs(self) -> int:
        """The number of linear predictors."""
        return 1

    def baseline(self, fit: CoefficientPath) -> Any:
        """What a prediction needs of a fit, beside its coefficients."""
        return None

    def row_by_row(self, rows: Predicted, baselines: Sequence[Any]) -> Predicted:
        """The rows as one target and one predictor each, which the methods above can take.

        A row's label is the place of its fit's baseline.
        """
        return rows._replace(eta=rows.predictors[:, 0])

    def row_losses(self, rows: Predicted) -> dict[str, Vector]:
        """Any of `Errors` for each row, where they are not those that `row_by_row` would give."""
        return {}

    def joint_errors(self, rows: Predicted, errors: Errors) -> Errors:
        """With those that are no means over single rows, such as the AUC."""
        return errors

    def working_residuals(self, rows: Predicted) -> Iterator[tuple[Vector, Vector]]:
        """For each linear predictor, the rows' weighted `descent` and `curvature`."""
        eta, weights = (
            np.clip(rows.eta, -self.farthest, self.farthest),
            rows.weights * rows.precision,
        )
        curvatures = weights * self.curvature(rows.y, eta)
        with np.errstate(over="ignore"):
            residuals = weights * self.descent(rows.y, eta)
        yield residuals, curvatures

    def risk_sets(self, block: Block) -> tuple[Index, RiskSets] | None:
        """If the rows are compared with each other: their order for that, and the sets."""
        return None
