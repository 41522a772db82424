"""What the families beside least squares share. Their losses take passes over the rows."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Matrix, Vector
from regx.engine.families.family import Distribution, Family
from regx.engine.losses.from_moments import least_squares_of
from regx.engine.losses.likelihood import Likelihood
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.objective import MaximumLikelihood, Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.solvers.newton.path import newton_path
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.weights import Weights
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.engine.tiles.coordinates import Coordinates
from regx.engine.tiles.table import tiled
from regx.errors import ConstantTarget

NO_FEATURES = np.zeros(0, dtype=np.int64)


class LikelihoodFamily(Family):
    """A family that is fitted by passes over the rows."""

    negligible_gain = 1e-6

    def pool_for_fits(self, sample: Sample, pool: Pool) -> Pool:
        partition = sample.partition
        return plan.pool_for_likelihoods(pool, partition.source.basis, partition.row_count)

    def tiled_rows(self, sample: Sample, preparation: Preparation) -> dict[str, Any]:
        """Return the fields of a `TiledLoss` on the sample's rows."""
        table = tiled(sample.partition, self.distribution.precision)
        subsets = [sample.partition.moments[k] for k in sample.subsets]
        return {
            "tiles": table.tiles_of(sample),
            "layout": plan.row_layout(preparation.basis),
            "coordinates": Coordinates.of(preparation, table.frame),
            "row_count": sample.row_count,
            "weight": sum(moments.weight for moments in subsets),
        }


class OnePredictorFamily(LikelihoodFamily):
    """A family whose rows have one linear predictor each."""

    def likelihood(self, sample: Sample, preparation: Preparation) -> Likelihood:
        return Likelihood(distribution=self.distribution, **self.tiled_rows(sample, preparation))

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        """Return the likelihood with its null fit, where paths start and its scale is measured."""
        likelihood = self.likelihood(sample, preparation)
        regulariser = Regulariser.of(preparation, constraints)
        mean, mean_offset, offset_size = likelihood.means()
        intercept = self.null_intercept(mean) - mean_offset
        if not np.isfinite(intercept):
            raise ConstantTarget
        null = np.append(np.zeros(regulariser.width), intercept)
        scale, gradient = likelihood.scale_and_gradient(null)
        # That is the null fit already if it is a plain mean, and no feature is always in.
        is_guess = bool(offset_size) or not self.fits_the_mean
        if is_guess or len(regulariser.always_in):
            problem = Problem(replace(likelihood, scale=scale), regulariser)
            if is_guess:
                (intercept,) = null_fit(problem.take(NO_FEATURES), null[-1:])
            null = np.append(regulariser.nearest_zero, intercept)
            if len(regulariser.always_in):
                null = null_fit(problem, null)
            scale, gradient = likelihood.scale_and_gradient(null)
        return MaximumLikelihood(
            preparation=preparation,
            problem=Problem(replace(likelihood, scale=scale).with_subsample_at(null), regulariser),
            null_intercept=intercept,
            null=null,
            null_gradient=gradient,
            make_least_squares=cache(partial(least_squares_of, sample, preparation, features)),
        )

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        likelihood = self.likelihood(sample, path.preparation).take(path.support)
        return np.maximum(likelihood.errors(path.points, self.distribution.farthest), 0.0)

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        likelihood = self.likelihood(sample, objective.preparation).take(NO_FEATURES)
        point = np.array([[self.guess(objective)]])
        return likelihood.errors(point, self.distribution.farthest)[:, 0]


class GeneralisedLinear(OnePredictorFamily, Distribution):
    """A family whose loss is the sum of its rows' deviances."""

    farthest = 300.0

    @property
    def distribution(self) -> Distribution:
        return self


def null_fit(problem: Problem[TiledLoss], start: Vector) -> Vector:
    """Return the point at an infinite penalty, where only the features always in can move."""
    regulariser = problem.regulariser
    kept = regulariser.always_in
    plan.check_fit_without_penalty(problem.loss.layout, len(kept))
    part = problem.at_infinite_weight()
    if len(kept) and not part.regulariser.bounded:
        # The solver for groups takes no bounds, but keeps a Hessian for several steps.
        part = Problem(part.loss, replace(part.regulariser, grouped=True))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        (solved,) = newton_path(part, Weights.of_one_point(), start[regulariser.entries(kept)])
    return np.asarray(regulariser.embedded(kept[solved.features], solved.points)[0])
