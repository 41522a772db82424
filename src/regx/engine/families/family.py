"""What every family provides: a loss to minimise on training rows, and to measure on others."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from regx.engine.arrays import Vector
from regx.engine.families.metrics import Errors, Metric
from regx.engine.path import CoefficientPath
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation


@dataclass(frozen=True)
class Objective(ABC):
    """A family's loss on the prepared rows of one fit."""

    preparation: Preparation
    # The quadratic model of the loss at the null fit. Grids and correlations come from it.
    problem: Problem

    @abstractmethod
    def minimise(self, solver: Callable[[Problem], Solution]) -> tuple[Solution, Vector]:
        """Minimise the penalised loss, given a solver of the penalty on any quadratic model.

        Beside the solution comes each point's fitted value at the features' means. The solution's
        `kkt` must be measured on the true gradient of the loss.
        """


class Family(ABC):
    # The metric that sentences state errors in.
    headline: ClassVar[Metric]
    # The metrics reported for the folds, and for the held-out rows.
    cv_metrics: ClassVar[tuple[Metric, ...]]
    test_metrics: ClassVar[tuple[Metric, ...]]

    @abstractmethod
    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        """`features` are the moments of the sample's prepared rows."""

    @abstractmethod
    def deviance(self, path: CoefficientPath, sample: Sample) -> Vector:
        """The mean deviance of each of the path's points, on any rows."""

    @abstractmethod
    def null_errors(self, preparation: Preparation, sample: Sample) -> Errors:
        """The errors, on any rows, of a fit with no features to the preparation's training rows."""
