"""What the families beside least squares share. Their losses take passes over the rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.family import Distribution, Family
from regx.engine.families.quadratic_model import scaled_problem
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.lockstep import Lockstep
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.rows.tiles import can_hold, tiled
from regx.engine.solvers.block_newton import likelihood_block_path
from regx.engine.solvers.block_penalty import BlockPenalty
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.coordinates import Coordinates
from regx.engine.solvers.iterative_path import iterative_solution, suits_iterating
from regx.engine.solvers.likelihood import Likelihood
from regx.engine.solvers.likelihood_path import likelihood_path
from regx.engine.solvers.newton import Newton
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.stretches import Weights
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.errors import ConstantTarget

# Below this many cells a fit is mostly interpreter time, which threads only slow down.
THREADED_CELLS = 300_000
# Streamed fits share their passes, up to 25 at a time, and with Hessians of this size in all.
LOCKSTEP_CELLS = 1 << 17


@dataclass(frozen=True)
class MaximumLikelihood(Objective):
    likelihood: Likelihood
    # The fit at an infinite penalty: the coefficients, and then the intercept.
    null: Vector

    def minimise(
        self, l1: Vector, l2: Vector, max_groups: int | None = None, start: Vector | None = None
    ) -> Solution:
        point = self.null if start is None else np.append(start, self.null[-1])
        if suits_iterating(self.likelihood, self.problem, (l1, l2)):
            return self._iterate(Blocks.singly(self.problem), (l1, l2), point, max_groups)
        return likelihood_path(Newton(self.likelihood, self.problem), l1, l2, point, max_groups)

    def minimise_by_blocks(self, l1: Vector, max_groups: int | None = None) -> Solution:
        blocks = Blocks.of(self.problem)
        if suits_iterating(self.likelihood, self.problem, (l1, l1)):
            return self._iterate(blocks, (l1, 0 * l1), self.null, max_groups)
        return likelihood_block_path(self.likelihood, blocks, l1, self.null, max_groups)

    def _iterate(
        self, blocks: Blocks, weights: Weights, start: Vector, max_groups: int | None
    ) -> Solution:
        def exact(part: Problem, features: Index, start: Vector, weights: Weights) -> Solution:
            return likelihood_path(Newton(self.likelihood.take(features), part), *weights, start)

        loss = self.likelihood.as_sparse_loss()
        return iterative_solution(loss, BlockPenalty(blocks), weights, start, max_groups, exact)

    def take(self, columns: Index) -> Self:
        likelihood, null = self.likelihood.take(columns), self.null[np.append(columns, -1)]
        return replace(super().take(columns), likelihood=likelihood, null=null)


class LikelihoodFamily(Family):
    """A family that is fitted by passes over the rows."""

    negligible_gain = 1e-6

    def null_intercept(self, mean: float) -> float:
        """The intercept of a fit with no features to rows whose target has this mean."""
        return self.distribution.link(mean)

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        likelihood = self.likelihood(sample, preparation)
        mean, mean_offset, offset_size = likelihood.means()
        if not np.isfinite(intercept := self.null_intercept(mean) - mean_offset):
            raise ConstantTarget
        penalty = scaled_problem(preparation, features, sample, constraints)
        null = np.append(np.zeros(penalty.width), intercept)
        problem = _matched(penalty, likelihood, null)
        # Without an offset or a column that is always in, that is the null fit already.
        if offset_size:
            null = _null_fit(problem.take(np.zeros(0, dtype=np.int64)), likelihood, null)
        intercept = null[-1]
        if len(problem.always_in):
            null = _null_fit(problem, likelihood, np.append(problem.nearest_zero, intercept))
        if offset_size or len(problem.always_in):
            problem = _matched(penalty, likelihood, null)
        if not likelihood.held:
            likelihood = likelihood.with_subsample(null, problem.loss.y_norm)
        return MaximumLikelihood(preparation, problem, intercept, likelihood, null)

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        likelihood = self.likelihood(sample, path.preparation).take(path.support)
        u = path.slopes * path.preparation.deviation[path.support]
        return np.maximum(
            likelihood.errors(np.column_stack([u, path.at_mean]), self.distribution.farthest), 0.0
        )

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        likelihood = self.likelihood(sample, objective.preparation).take(np.zeros(0, np.int64))
        return likelihood.errors(
            np.array([[objective.null_intercept]]), self.distribution.farthest
        )[:, 0]

    def pool_for_fits(self, sample: Sample, pool: Pool) -> Pool:
        width = sample.partition.source.basis.width
        if not can_hold(sample.partition):
            return replace(pool, cluster=Lockstep(min(max(LOCKSTEP_CELLS // width**2, 1), 25)))
        cells = width * sum(moments.rows for moments in sample.partition.moments)
        return pool.local() if cells >= THREADED_CELLS else replace(pool, jobs=1, cluster=None)

    def likelihood(self, sample: Sample, preparation: Preparation) -> Likelihood:
        table = tiled(sample.partition, self.distribution.precision)
        subsets = [sample.partition.moments[k] for k in sample.subsets]
        rows, weight = sum(m.rows for m in subsets), sum(m.weight for m in subsets)
        coordinates = Coordinates.of(preparation, table.frame)
        return Likelihood(self.distribution, table.tiles_of(sample), coordinates, rows, weight)


class GeneralisedLinear(LikelihoodFamily, Distribution):
    """A family whose loss is the sum of its rows' deviances, each from one linear predictor."""

    farthest = 300.0

    @property
    def distribution(self) -> Distribution:
        return self


def _matched(problem: Problem, likelihood: Likelihood, point: Vector) -> Problem:
    """The problem with the least-squares loss that has the likelihood's gradient at the point."""
    xty, y_norm, curvature = likelihood.score_sums(point)
    factorise = problem.loss.factorise and partial(likelihood.score_rows, point)
    loss = replace(problem.loss, xty=xty, y_norm=y_norm, factorise=factorise)
    return replace(problem, loss=loss, curvature=curvature)


def _null_fit(problem: Problem, likelihood: Likelihood, start: Vector) -> Vector:
    """The point at an infinite penalty, where only the columns that are always in can move."""
    kept = problem.always_in
    own = np.append(kept, -1)
    newton = Newton(likelihood.take(kept), problem.at_infinite_penalty())
    found = likelihood_path(newton, np.zeros(1), np.zeros(1), start[own])
    point = start.copy()
    point[own] = np.append(found.on(np.arange(len(kept)))[0], found.at_mean)
    return point
