"""The group lasso on a likelihood, by Newton's method with a Hessian that is seldom renewed.

Rows that are fitted all but exactly have no curvature, so a column that only they use can call for
a step of any length. Far out, a likelihood's gradient levels off, and the violation can fall while
the objective soars. So the Hessian is damped, and it is the objective that judges a step.
"""

from typing import NamedTuple, cast

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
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
# Damping keeps a step where there is no curvature to about this length, in standardised units.
LONGEST_MOVE = 100.0
# A step that may have raised the objective by over this share of the penalty is measured.
HARMLESS_RISE = 1e-3
MOST_HALVINGS = 60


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
            self._renew(blocks, points[-1], gradients[-1], l1[-1])
        for _ in range(MOST_STEPS):
            if not len(moving := np.flatnonzero(kkt > tolerance)):
                break
            before, weights = points[moving], l1[moving]
            accuracy = np.maximum(STEP_ACCURACY * kkt[moving], tolerance / 3)
            moved = self._stepped(before, gradients[moving], weights, accuracy)
            descents = self.gradients(moved)
            now = blocks.violations(moved, descents, weights, self.slack)
            slow = now > np.maximum(SLOW * kkt[moving], tolerance)
            doubtful = slow | _may_have_risen(blocks, before, moved, descents, weights)
            shares = np.ones(len(moving))
            if doubtful.any():
                shares[doubtful] = self._safe_shares(
                    blocks, before[doubtful], moved[doubtful], weights[doubtful]
                )
            if (shortened := shares < 1).any():
                moved[shortened] = _part_way(before, moved, shares)[shortened]
                descents[shortened] = self.gradients(moved[shortened])
                now = blocks.violations(moved, descents, weights, self.slack)
            if len(ill_served := np.flatnonzero(slow | shortened)):
                anchor = ill_served[len(ill_served) // 2]
                self._renew(blocks, moved[anchor], descents[anchor], weights[anchor])
            points[moving], gradients[moving], kkt[moving] = moved, descents, now
        return gradients

    def _renew(self, blocks: Blocks, point: Vector, gradient: Vector, l1: float) -> None:
        """Take the Hessian at a point, damped in proportion to what is left of its gradient."""
        likelihood, columns = self._likelihood, np.sort(blocks.columns)
        own = np.append(columns, -1)
        if len(columns) < likelihood.coordinates.width:
            likelihood = likelihood.take(columns)
        self._curvature = None
        (hessian,) = likelihood.derivatives(point[None, own], point[None, own]).hessians
        at, weight = point[None], np.array([l1])
        violation = blocks.violations(at, gradient[None], weight, self.slack)
        unbalanced = violation * blocks.scales(at[:, :-1], weight, self.slack)
        hessian[np.diag_indices(len(hessian))] += unbalanced / LONGEST_MOVE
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

    def _safe_shares(self, blocks: Blocks, before: Matrix, moved: Matrix, l1: Vector) -> Vector:
        """The share of each step, of 1, 1/2, 1/4 and so on, that does not raise the objective."""
        both = np.vstack([before, moved])
        old, new = np.split(self._objectives(blocks, both, np.tile(l1, 2)), 2)
        limits, shares = old + 1e-13 * np.abs(old), np.ones(len(l1))
        for _ in range(MOST_HALVINGS):
            if not (worse := ~(new <= limits)).any():
                break
            shares[worse] /= 2
            new[worse] = self._objectives(
                blocks, _part_way(before, moved, shares)[worse], l1[worse]
            )
        return np.where(new <= limits, shares, 0.0)

    def _objectives(self, blocks: Blocks, points: Matrix, l1: Vector) -> Vector:
        return self._likelihood.deviances(points) / 2 + _penalties(blocks, points, l1)


def _penalties(blocks: Blocks, points: Matrix, l1: Vector) -> Vector:
    return np.asarray(blocks.sizes_of(points) @ blocks.penalised * l1)


def _part_way(before: Matrix, moved: Matrix, shares: Vector) -> Matrix:
    """Where a share of each step leads. None of a step is no move, even if it overflowed."""
    return before + shares[:, None] * np.nan_to_num(moved - before)


def _may_have_risen(
    blocks: Blocks, before: Matrix, moved: Matrix, descents: Matrix, l1: Vector
) -> Mask:
    """Which steps may have done harm, as far as can be told without a pass over the rows.

    A convex loss rises by at most the step times its slope at the step's end.
    """
    penalties = _penalties(blocks, before, l1)
    loss_rise = np.einsum("ij,ij->i", descents, before - moved)
    rise = loss_rise + _penalties(blocks, moved, l1) - penalties
    return np.asarray(~(rise <= HARMLESS_RISE * penalties))
