"""What every family provides: a loss to minimise on training rows, and to measure on others."""

from abc import ABC, abstractmethod
from typing import ClassVar

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.families.metrics import Errors, Metric
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation


class Family(ABC):
    # The metric that sentences state errors in.
    headline: ClassVar[Metric]
    # The metrics reported for the folds, and for the held-out rows.
    cv_metrics: ClassVar[tuple[Metric, ...]]
    test_metrics: ClassVar[tuple[Metric, ...]]

    # The values that the target may take, in words.
    takes: ClassVar[str]

    @abstractmethod
    def allows(self, y: Vector) -> Mask: ...

    @abstractmethod
    def expected(self, eta: Matrix) -> Matrix:
        """The target's mean where the linear predictor is `eta`: the inverse of the link."""

    @abstractmethod
    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        """`features` are the moments of the sample's prepared rows."""

    @abstractmethod
    def deviance(self, path: CoefficientPath, sample: Sample) -> Vector:
        """The mean deviance of each of the path's points, on any rows."""

    @abstractmethod
    def null_errors(self, objective: Objective, sample: Sample) -> Errors:
        """The errors, on any rows, of a fit with no features to the objective's own rows."""

    @abstractmethod
    def pool_for_fits(self, sample: Sample, pool: Pool) -> Pool:
        """Where many fits to samples like this one had best run."""

    def loss_weights(self, block: Block) -> Vector:
        """How much each row's deviance counts."""
        return block.weights_or_ones
