"""The damped Newton's method, for any likelihood and any penalty.

Each step goes to the minimum of the penalty plus a quadratic model of the loss, which `Steps`
provides. Far out, a likelihood's gradient levels off, and the violation can fall while the
objective soars, so it is the objective that judges a step.
"""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.solvers.damping import damp
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights
from regx.errors import Separated

Tiled = TypeVar("Tiled", bound=TiledLoss)

MOST_STEPS = 200
# A step is taken unmeasured if it cannot raise the objective by this share of the loss's scale or,
# provided that it lowers the violation well, by this share of the penalty.
NEGLIGIBLE_RISE = 1e-9
HARMLESS_RISE = 1e-3
# Where the gradient is gone and a step still moves a predictor this far, no minimum is finite.
SETTLED_REACH = 0.01


class Minima(NamedTuple):
    points: Matrix
    gradients: Matrix
    kkt: Vector


class Steps(ABC, Generic[Tiled]):
    """A source of Newton steps for one problem."""

    # A step is slow if it leaves over this share of the violation.
    slow = 0.8
    # With no penalty, a predictor beyond this has run off too far for a step to show it.
    farthest = np.inf

    def __init__(self, problem: Problem[Tiled]) -> None:
        self.problem = problem

    def negative_gradients(self, points: Matrix) -> Matrix:
        """Return the loss's negative gradients. A subclass may take a Hessian in this pass."""
        return self.problem.loss.negative_gradients(points)

    @abstractmethod
    def renew(self, point: Vector, gradient: Vector, weights: Weights) -> None:
        """Take the next Hessian at this point, where the last step was slow or shortened."""

    @abstractmethod
    def minima(self, current: Minima, weights: Weights, tolerance: float) -> Matrix:
        """Return each point's undamped Newton update, more accurately as `kkt` gets smaller."""


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def minimise(
    steps: Steps[Any], points: Matrix, gradients: Matrix, weights: Weights, tolerance: float
) -> Minima:
    """Return the minimum at each weight, from a start for each, with its negative gradient.

    The points share each pass over the rows. Raise `Separated` if one has no finite minimum.
    """
    problem = steps.problem
    points = points.copy()
    gradients = gradients.copy()
    kkt = problem.violations(points, gradients, weights)
    was_stuck = False
    for _ in range(MOST_STEPS):
        moving = np.flatnonzero(kkt > tolerance)
        if not len(moving):
            break
        before = Minima(points[moving], gradients[moving], kkt[moving])
        after = _damped_step(steps, before, weights[moving], tolerance)
        points[moving], gradients[moving], kkt[moving] = after
        is_stuck = np.array_equal(after.points, before.points)
        if is_stuck and was_stuck:
            break
        was_stuck = is_stuck
    for k in np.flatnonzero(~weights.penalised):
        _check_finite(steps, points[k], gradients[k])
    return Minima(points, gradients, kkt)


def _damped_step(steps: Steps[Any], before: Minima, weights: Weights, tolerance: float) -> Minima:
    """Take one step from each point, shortened if it would raise the objective."""
    problem = steps.problem
    moved = steps.minima(before, weights, tolerance)
    moved = np.where(np.isfinite(moved), moved, before.points)
    gradients = steps.negative_gradients(moved)
    kkt = problem.violations(moved, gradients, weights)
    is_slow = kkt > np.maximum(steps.slow * before.kkt, tolerance)
    doubtful = _may_have_risen(problem, before.points, moved, gradients, weights, is_slow)
    shares = np.ones(len(moved))
    if doubtful.any():
        starts = before.points[doubtful]
        shares[doubtful] = _safe_shares(problem, starts, moved[doubtful], weights[doubtful])
    shortened = shares < 1
    if shortened.any():
        moved[shortened] = _part_way(before.points, moved, shares)[shortened]
        gradients[shortened] = steps.negative_gradients(moved[shortened])
        kkt = problem.violations(moved, gradients, weights)
    ill_served = np.flatnonzero(is_slow | shortened)
    if len(ill_served):
        anchor = ill_served[len(ill_served) // 2]
        steps.renew(moved[anchor], gradients[anchor], weights.at(anchor))
    return Minima(moved, gradients, kkt)


def objectives(problem: Problem[TiledLoss], points: Matrix, weights: Weights) -> Vector:
    """Return the loss plus the penalty of each point, from one pass over the rows."""
    return problem.loss.values(points) + problem.regulariser.values(points, weights)


def _may_have_risen(
    problem: Problem[TiledLoss],
    before: Matrix,
    moved: Matrix,
    gradients: Matrix,
    weights: Weights,
    is_slow: Mask,
) -> Mask:
    """Return which steps may have raised the objective, judging without a pass over the rows.

    A convex loss rises by at most the step times its slope at the step's end.
    """
    scale = problem.loss.scale
    penalties = problem.regulariser.values(before, weights)
    rise = np.einsum("ij,ij->i", gradients, before - moved)
    rise += problem.regulariser.values(moved, weights) - penalties
    size = scale.deviation**2 / scale.curvature + scale.curvature * scale.unit**2
    allowed = NEGLIGIBLE_RISE * size + np.where(is_slow, 0.0, HARMLESS_RISE * penalties)
    return np.asarray(~(rise <= allowed))


def _safe_shares(
    problem: Problem[TiledLoss], before: Matrix, moved: Matrix, weights: Weights
) -> Vector:
    """Return the share of each step that does not raise the objective by more than its rounding."""
    twice = weights[np.tile(np.arange(len(weights)), 2)]

    def rises(shares: Vector) -> tuple[Vector, None]:
        # Both ends are measured in one pass.
        ends = np.vstack([before, _part_way(before, moved, shares)])
        old, new = np.split(objectives(problem, ends, twice), 2)
        return new - old - 1e-13 * np.abs(old), None

    return damp(rises, np.zeros(len(weights)))[0]


def _part_way(before: Matrix, moved: Matrix, shares: Vector) -> Matrix:
    return before + shares[:, None] * (moved - before)


def _check_finite(steps: Steps[Any], point: Vector, gradient: Vector) -> None:
    """Raise `Separated` unless an unpenalised fit has settled: its next step must be short."""
    if steps.problem.loss.has_finite_minimum:
        return
    no_penalty = Weights.of_one_point()
    steps.renew(point, gradient, no_penalty)
    (moved,) = steps.minima(Minima(point[None], gradient[None], np.zeros(1)), no_penalty, 0.0)
    of_step, of_point = steps.problem.loss.reach(np.array([moved - point, point]))
    if of_step > SETTLED_REACH or of_point > steps.farthest:
        raise Separated
