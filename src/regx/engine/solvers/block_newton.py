"""The group lasso on a likelihood, by Newton's method with a Hessian that is seldom renewed."""

from typing import NamedTuple, cast

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.solvers.block_path import BlockLoss, block_path
from regx.engine.solvers.blocks import BlockModel, Blocks
from regx.engine.solvers.certificate import ROUNDING, TOLERANCE
from regx.engine.solvers.likelihood import Likelihood
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.errors import FitError

MOST_STEPS = 200
# The Hessian is taken again once a step leaves over this share of the violation.
SLOW = 0.8
# Each step is solved until it would leave this share of it.
STEP_ACCURACY = 0.1


def likelihood_block_path(
    likelihood: Likelihood, blocks: Blocks, l1: Vector, null: Vector, max_groups: int | None
) -> Solution:
    """With streamed rows, all the points share each pass, and start from a subsample's path."""
    loss, problem = LikelihoodLoss(likelihood, blocks.problem), blocks.problem
    # An overflow makes a step fail its test, and be shortened.
    with np.errstate(over="ignore", invalid="ignore"):
        if (subsample := likelihood.subsample) is None or max_groups is not None:
            return block_path(loss, blocks, l1, null, max_groups)
        found = block_path(LikelihoodLoss(subsample, problem), blocks, l1, null, None, 1e-2)
        points = np.column_stack([found.on(np.arange(problem.width)), found.at_mean])
        gradients = loss.minimise(blocks, points, loss.gradients(points), l1, 0.9 * TOLERANCE)
    kkt = blocks.violations(points, gradients, l1, loss.slack)
    return Solution(np.arange(problem.width), points[:, :-1], kkt, True, points[:, -1]).trimmed()


class _Curvature(NamedTuple):
    blocks: Blocks
    model: BlockModel
    # The features' means under the rows' curvatures, and the intercept's own curvature.
    centre: Vector
    total: float


class LikelihoodLoss(BlockLoss):
    # Each step on the way would need Hessians of its own.
    longest_step = 1000.0

    def __init__(self, likelihood: Likelihood, problem: Problem) -> None:
        self._likelihood = likelihood
        self.slack = ROUNDING * (problem.loss.y_norm + problem.curvature)
        self._curvature: _Curvature | None = None

    def gradients(self, points: Matrix) -> Matrix:
        return self._likelihood.derivatives(points).gradients

    def minimise(
        self, blocks: Blocks, points: Matrix, gradients: Matrix, l1: Vector, tolerance: float
    ) -> Matrix:
        kkt = blocks.violations(points, gradients, l1, self.slack)
        if self._curvature is None or self._curvature.blocks is not blocks:
            self._renew(blocks, points[-1])
        for _ in range(MOST_STEPS):
            if not len(moving := np.flatnonzero(kkt > tolerance)):
                break
            before, weights = points[moving], l1[moving]
            accuracy = np.maximum(STEP_ACCURACY * kkt[moving], tolerance / 3)
            moved = self._stepped(before, gradients[moving], weights, accuracy)
            found = self.gradients(moved)
            now = blocks.violations(moved, found, weights, self.slack)
            if (slow := now > np.maximum(SLOW * kkt[moving], tolerance)).any():
                moved[slow] = self._no_worse(blocks, before[slow], moved[slow], weights[slow])
                self._renew(blocks, moved[np.flatnonzero(slow)[np.count_nonzero(slow) // 2]])
                now = blocks.violations(moved, found := self.gradients(moved), weights, self.slack)
            points[moving], gradients[moving], kkt[moving] = moved, found, now
        return gradients

    def _renew(self, blocks: Blocks, point: Vector) -> None:
        likelihood, columns = self._likelihood, np.sort(blocks.columns)
        own = np.append(columns, -1)
        if len(columns) < likelihood.coordinates.width:
            likelihood = likelihood.take(columns)
        self._curvature = None
        (hessian,) = likelihood.derivatives(point[None, own], point[None, own]).hessians
        order = np.searchsorted(columns, blocks.columns)
        centre, total = hessian[-1, order] / hessian[-1, -1], float(hessian[-1, -1])
        gram = hessian[order][:, order]
        gram -= np.outer(total * centre, centre)
        if not np.isfinite(gram).all():
            raise FitError("a group lasso fit has left the range of double precision.")
        self._curvature = _Curvature(
            blocks, BlockModel(blocks, np.ascontiguousarray(gram)), centre, total
        )

    def _stepped(self, points: Matrix, gradients: Matrix, l1: Vector, accuracy: Vector) -> Matrix:
        blocks, model, centre, total = cast(_Curvature, self._curvature)
        own, moved = blocks.columns, points.copy()
        scales = blocks.scales(points[:, :-1], l1, self.slack)
        for k, (point, gradient) in enumerate(zip(moved, gradients, strict=True)):
            centred = gradient[own] - centre * gradient[-1]
            u = model.minimum(point[own], centred, l1[k], scales[k], accuracy[k])
            point[-1] += gradient[-1] / total - centre @ (u - point[own])
            point[own] = u
        return moved

    def _no_worse(self, blocks: Blocks, before: Matrix, moved: Matrix, l1: Vector) -> Matrix:
        """Halve each step until it does not raise the objective."""
        for _ in range(60):
            both = np.vstack([before, moved])
            penalties = blocks.sizes_of(both) @ blocks.penalised * np.tile(l1, 2)
            old, new = np.split(self._likelihood.deviances(both) / 2 + penalties, 2)
            if not (worse := ~(new <= old + 1e-13 * np.abs(old))).any():
                break
            moved[worse] = (before[worse] + moved[worse]) / 2
        return moved
