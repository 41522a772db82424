"""Least squares. Its loss is a quadratic, so everything follows from the rows' moments."""

from dataclasses import dataclass, replace

import numpy as np

from regx.engine.arrays import Array, Mask, Matrix, Vector
from regx.engine.families.family import Distribution, Family
from regx.engine.families.quadratic_model import quadratic_problem
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import THREADED_WIDTH, Sample
from regx.engine.solvers.block_path import QuadraticLoss, block_path
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.iterative_path import iterative_least_squares
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.solve import solve
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation


@dataclass(frozen=True)
class LeastSquares(Objective):
    def minimise(
        self, l1: Vector, l2: Vector, max_groups: int | None = None, start: Vector | None = None
    ) -> Solution:
        solution = solve(self.problem, l1, l2, max_groups, start)
        return solution._replace(at_mean=np.full(len(solution.u), self.null_intercept))

    def minimise_by_blocks(self, l1: Vector, max_groups: int | None = None) -> Solution:
        problem = self.problem
        if problem.loss.scatter is not None:
            found = iterative_least_squares(Blocks.of(problem), (l1, 0 * l1), None, max_groups)
            return found._replace(at_mean=found.at_mean + self.null_intercept)
        start = np.append(np.zeros(problem.width), self.null_intercept)
        return block_path(QuadraticLoss(problem.loss), Blocks.of(problem), l1, start, max_groups)


@dataclass(frozen=True)
class Gaussian(Family, Distribution):
    is_least_squares = True

    @property
    def distribution(self) -> Distribution:
        return self

    def link(self, mean: float) -> float:
        return mean

    def allows(self, y: Vector) -> Mask:
        return np.isfinite(y)

    def expected(self, eta: Matrix) -> Matrix:
        return eta

    def variance(self, mean: Vector) -> Vector:
        return np.ones(len(mean))

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        return np.asarray(np.square(y - eta))

    def descent(self, y: Array, eta: Array) -> Array:
        return y - eta

    def curvature(self, y: Array, eta: Array) -> Array:
        return np.ones_like(eta)

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        problem = quadratic_problem(preparation, features, sample, constraints)
        return LeastSquares(preparation, problem, float(preparation.centre.mean[-1]))

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        columns, slopes = path.preparation.on_basis(path.support, path.slopes)
        centre = path.preparation.centre
        errors, accurate = sample.moments().errors(columns, slopes, centre)
        if not accurate:
            errors = sample.factored().moments().errors(columns, slopes, centre)[0]
        return np.array([errors, errors])

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        moments, no_columns = sample.moments(), np.zeros(0, dtype=np.int64)
        errors, _ = moments.errors(no_columns, np.zeros((1, 0)), objective.preparation.centre)
        return np.repeat(errors, 2)

    def pool_for_fits(self, sample: Sample, pool: Pool) -> Pool:
        # Fits go to a cluster only with wide data, where they, not the rows, are the work.
        if len(sample.partition.moments[0].origin) < THREADED_WIDTH:
            return replace(pool, jobs=1, cluster=None)
        return pool if sample.partition.exact else pool.local()
