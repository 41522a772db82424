"""A family's loss on the prepared rows of one fit: what a penalty is minimised with."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self, cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.losses.likelihood import Likelihood
from regx.engine.losses.loss import Loss, Scale
from regx.engine.losses.quadratic import Quadratic
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.solvers.least_squares.lasso import largest_l1
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.solve import solve, solve_likelihood
from regx.engine.solvers.weights import Weights
from regx.engine.terms.preparation import Preparation


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    preparation: Preparation
    problem: Problem[Loss]
    # The linear predictor of a fit with no features, before any offset; or one for each class.
    null_intercept: Any
    # The negative gradient, intercept included, of the fit with no penalised feature. It sets the
    # largest alpha of an automatic grid.
    null_gradient: Vector
    # What a family needs of the training rows to score a fit on others, if anything.
    training_rows: Any = None
    # A cache for paths that several penalties share, as the relaxed lasso's gammas do.
    shared_paths: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def regulariser(self) -> Regulariser:
        return self.problem.regulariser

    @property
    def scale(self) -> Scale:
        return self.problem.loss.scale

    @property
    @abstractmethod
    def least_squares(self) -> Quadratic:
        """Least squares on the same rows and features, which has the features' correlations."""

    @abstractmethod
    def largest_l1(self) -> float:
        """Return the smallest L1 weight at which no penalised feature is in."""

    @abstractmethod
    def linearised(self) -> Quadratic:
        """Return least squares on the working target of the null fit, for a rough first fit."""

    @abstractmethod
    def minimise(self, weights: Weights, max_groups: int | None = None) -> Solution:
        """Return the fit at each weight, up to the first with over `max_groups` groups."""

    def split_by_class(self, solution: Solution) -> tuple[Solution, list[Solution]]:
        """Return an overall solution, and one for each class if the model is multinomial."""
        return solution, []

    def violations(self, u: Matrix, l1: Vector, l2: Vector) -> Vector:
        """Return how far each row of slopes u is from optimal, with the null fit's intercept."""
        points = np.column_stack([u, np.full(len(u), self.null_intercept)])
        gradients = self.problem.loss.negative_gradients(points)
        return self.problem.violations(points, gradients, Weights(l1, l2))

    def take(self, features: Index) -> Self:
        """Return the objective on some features, in the order given. `preparation` is unchanged."""
        null_gradient = self.null_gradient[self.regulariser.entries(features)]
        return replace(self, problem=self.problem.take(features), null_gradient=null_gradient)

    def with_regulariser(self, regulariser: Regulariser) -> Self:
        return replace(self, problem=Problem(self.problem.loss, regulariser))

    def without_constraints(self) -> Self:
        """Return the objective with the same penalty on every feature, and no bounds."""
        return self.with_regulariser(Regulariser.plain(self.regulariser.live))


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Objective):
    problem: Problem[Quadratic]

    @property
    def least_squares(self) -> Quadratic:
        return self.problem.loss

    def largest_l1(self) -> float:
        return largest_l1(self.problem)

    def linearised(self) -> Quadratic:
        return self.problem.loss

    def minimise(self, weights: Weights, max_groups: int | None = None) -> Solution:
        solution = solve(self.problem, weights, max_groups)
        return solution._replace(at_mean=np.full(len(solution.u), self.null_intercept))


@dataclass(frozen=True, kw_only=True)
class MaximumLikelihood(Objective):
    problem: Problem[TiledLoss]
    # The point at an infinite penalty.
    null: Vector
    # Makes `least_squares`, which no solver needs, the first time that it is called.
    make_least_squares: Callable[[], Quadratic]

    @property
    def least_squares(self) -> Quadratic:
        return self.make_least_squares()

    def largest_l1(self) -> float:
        return float(self.regulariser.entry_l1(self.null_gradient).max(initial=0.0))

    def linearised(self) -> Quadratic:
        gradient_rows = partial(cast(Likelihood, self.problem.loss).gradient_rows, self.null)
        xty = self.null_gradient[:-1] + self.least_squares.times(self.null[None, :-1])[0]
        return self.least_squares.with_target(xty, self.scale.deviation, gradient_rows)

    def minimise(self, weights: Weights, max_groups: int | None = None) -> Solution:
        return solve_likelihood(self.problem, weights, self.null, max_groups)

    def take(self, features: Index) -> Self:
        return replace(
            super().take(features),
            null=self.null[self.regulariser.entries(features)],
            make_least_squares=cache(lambda: self.least_squares.take(features)),
        )
