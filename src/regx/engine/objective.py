"""A family's loss on the prepared rows of one fit: what a penalty is minimised with."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.certificate import violations
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quadratic import Quadratic
from regx.engine.solvers.solution import Solution
from regx.engine.terms.preparation import Preparation


class Scale(NamedTuple):
    deviation: float
    curvature: float


@dataclass(frozen=True)
class Objective(ABC):
    preparation: Preparation
    # The penalty factors and bounds, with a least-squares loss whose gradient at the null fit is
    # the family's own. Grids and correlations come from it.
    problem: Problem
    # The linear predictor of a fit with no features, before any offset; or one for each class.
    null_intercept: Any

    @abstractmethod
    def minimise(
        self, l1: Vector, l2: Vector, max_groups: int | None = None, start: Vector | None = None
    ) -> Solution:
        """As `solvers.solve` does, but with `at_mean`, and certified on the true gradient."""

    @abstractmethod
    def minimise_by_blocks(self, l1: Vector, max_groups: int | None = None) -> Solution:
        """The same for the group lasso, on the problem's `blocks`."""

    @property
    def least_squares(self) -> Quadratic:
        return self.problem.loss

    @property
    def regulariser(self) -> Problem:
        return self.problem

    @property
    def scale(self) -> Scale:
        return Scale(self.problem.loss.y_norm, self.problem.curvature)

    def violations(self, u: Matrix, l1: Vector, l2: Vector) -> Vector:
        return violations(self.problem, u, l1, l2)

    def without_constraints(self) -> Self:
        ones = np.ones(self.problem.width)
        plain = replace(self.problem, penalty_scale=ones, factor=ones, whole=None)
        return replace(self, problem=replace(plain, low=-np.inf * ones, high=np.inf * ones))

    @property
    def training_rows(self) -> Any:
        """What a family needs of the training rows to score a fit on others, if anything."""
        return None

    def take(self, columns: Index) -> Self:
        """The objective on some of the features, in the order given."""
        return replace(self, problem=self.problem.take(columns))
