"""Least squares. Its loss is a quadratic, so everything follows from the rows' moments."""

from dataclasses import dataclass

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Array, Mask, Matrix, Vector
from regx.engine.families.family import Distribution, Family
from regx.engine.losses.from_moments import least_squares_of
from regx.engine.objective import LeastSquares, Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation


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

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        return y - eta

    def curvature(self, y: Array, eta: Array) -> Array:
        return np.ones_like(eta)

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        loss = least_squares_of(sample, preparation, features)
        return LeastSquares(
            preparation=preparation,
            problem=Problem(loss, Regulariser.of(preparation, constraints)),
            null_intercept=float(preparation.centre.mean[-1]),
            null_gradient=np.append(loss.xty, 0.0),
        )

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        columns, slopes = path.preparation.on_basis(path.support, path.slopes)
        centre = path.preparation.centre
        errors, accurate = sample.moments().errors(columns, slopes, centre)
        if not accurate:
            errors = sample.factored().moments().errors(columns, slopes, centre)[0]
        return np.array([errors, errors])

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        moments = sample.moments()
        no_columns = np.zeros(0, dtype=np.int64)
        errors, _ = moments.errors(no_columns, np.zeros((1, 0)), objective.preparation.centre)
        return np.repeat(errors, 2)

    def pool_for_fits(self, sample: Sample, pool: Pool) -> Pool:
        width = len(sample.partition.moments[0].origin) - 1
        return plan.pool_for_least_squares(pool, width, has_rows=sample.partition.exact)
