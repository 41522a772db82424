"""What the families beside least squares share. Their losses take passes over the rows."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.families.metrics import DEVIANCE, Errors
from regx.engine.families.quadratic_model import quadratic_problem
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.solvers.likelihood import Likelihood
from regx.engine.solvers.newton import Newton
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.errors import FitError

# A linear predictor is held within this when scoring, so that one wild row's deviance is finite.
FARTHEST = 300.0


@dataclass(frozen=True)
class MaximumLikelihood(Objective):
    likelihood: Likelihood
    # The fit at an infinite penalty: the coefficients, and then the intercept.
    null: Vector

    def minimise(
        self, l1: Vector, l2: Vector, max_groups: int | None = None, start: Vector | None = None
    ) -> Solution:
        point = self.null if start is None else np.append(start, self.null[-1])
        return Newton(self.likelihood, self.problem).path(l1, l2, point, max_groups)

    def take(self, columns: Index) -> Self:
        likelihood, null = self.likelihood.take(columns), self.null[np.append(columns, -1)]
        return replace(super().take(columns), likelihood=likelihood, null=null)


class GeneralisedLinear(Family):
    """A subclass is also a `solvers.likelihood.Distribution`."""

    headline = DEVIANCE
    cv_metrics = test_metrics = (DEVIANCE,)

    @abstractmethod
    def link(self, mean: float) -> float: ...

    @abstractmethod
    def unit_deviance(self, y: Vector, eta: Matrix) -> Matrix: ...

    @abstractmethod
    def descent(self, y: Vector, eta: Matrix) -> Matrix: ...

    @abstractmethod
    def curvature(self, y: Vector, eta: Vector) -> Vector: ...

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        rows = Block.joined(list(sample.map(partial(_standardised, preparation))))
        shares = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        likelihood = Likelihood(self, np.ascontiguousarray(rows.x.T), rows.y, shares / shares.sum())
        if not np.isfinite(intercept := self.link(float(features.mean[-1]))):
            raise FitError(
                f"the target is {features.mean[-1]:g} on all the training rows of one fit.",
                "use fewer folds, or folds that each have other values too.",
            )
        penalty = quadratic_problem(preparation, features, lambda: features, constraints)
        null = np.append(penalty.nearest_zero, intercept)
        problem = _matched(penalty, likelihood, null)
        if len(problem.always_in):
            null = _null_fit(problem, likelihood, null)
            problem = _matched(penalty, likelihood, null)
        return MaximumLikelihood(preparation, problem, likelihood, null)

    def deviance(self, path: CoefficientPath, sample: Sample) -> Vector:
        return self._mean_deviance(partial(_predictors, path), sample)

    def null_errors(self, preparation: Preparation, sample: Sample) -> Errors:
        means = preparation.centre.mean[-1], sample.moments().mean[-1]
        levels = np.array([[self.link(float(mean))] for mean in means])
        return Errors(*self._mean_deviance(lambda _: levels, sample).tolist())

    def _mean_deviance(self, predictors: Callable[[Matrix], Matrix], sample: Sample) -> Vector:
        def sums(block: Block) -> tuple[Vector, float]:
            eta = np.clip(predictors(block.x), -FARTHEST, FARTHEST)
            weights = np.ones(len(block.y)) if block.weights is None else block.weights
            return self.unit_deviance(block.y, eta) @ weights, float(weights.sum())

        totals, weights = zip(*sample.map(sums), strict=True)
        return np.asarray(np.maximum(sum(totals), 0.0) / sum(weights))


def _standardised(preparation: Preparation, block: Block) -> Block:
    deviation = preparation.deviation
    z = preparation.transform(block.x) - preparation.mean
    z *= (deviation > 0) / np.where(deviation > 0, deviation, 1.0)
    return block._replace(x=z)


def _predictors(path: CoefficientPath, x: Matrix) -> Matrix:
    """Alphas by rows."""
    preparation = path.preparation
    centred = preparation.transform(x)[:, path.support] - preparation.mean[path.support]
    return np.asarray(path.slopes @ centred.T + path.at_mean[:, None])


def _matched(problem: Problem, likelihood: Likelihood, point: Vector) -> Problem:
    """The problem with the least-squares loss that has the likelihood's gradient at the point."""
    distribution, eta = likelihood.distribution, likelihood.predictor(point)
    roots = np.sqrt(likelihood.shares)
    x = (likelihood.z * roots).T
    y = x @ point[:-1] + roots * distribution.descent(likelihood.y, eta)
    loss = replace(problem.loss, xty=y @ x, y_norm=float(np.linalg.norm(y)), cross=None, x=x, y=y)
    curvature = float(distribution.curvature(likelihood.y, eta) @ likelihood.shares)
    return replace(problem, loss=loss, curvature=curvature)


def _null_fit(problem: Problem, likelihood: Likelihood, start: Vector) -> Vector:
    """The point at an infinite penalty, where some columns are always in."""
    kept = problem.always_in
    own = np.append(kept, problem.width)
    newton = Newton(likelihood.take(kept), problem.at_infinite_penalty())
    found = newton.path(np.zeros(1), np.zeros(1), start[own], None)
    point = start.copy()
    point[own] = np.append(found.on(np.arange(len(kept)))[0], found.at_mean)
    return point
