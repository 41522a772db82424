"""Newton's method on the multinomial loss, for a few penalties at a time.

They share each pass over the rows, and a Hessian, which is taken again when the steps slow down.
"""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.solvers.block_penalty import BlockPenalty
from regx.engine.solvers.class_likelihood import ClassLikelihood, Evaluated
from regx.engine.solvers.class_steps import Steps
from regx.errors import FitError, Separated

MOST_STEPS, MOST_HALVINGS = 200, 40
# The Hessian is taken again once a step leaves over this share of the violation.
SLOW = 0.4
# It is held whole, so it has at most this many coefficients.
MOST_COEFFICIENTS = 8_000
# With no penalty, a predictor beyond this has run off too far for a step to show it.
FARTHEST = 1e3


class Solved(NamedTuple):
    points: Matrix
    values: Vector
    gradients: Matrix
    kkt: Vector


def minimise(
    likelihood: ClassLikelihood,
    penalty: BlockPenalty,
    start: Matrix,
    known: Evaluated | None,
    weights: tuple[Vector, Vector],
    tolerance: float,
) -> Solved:
    """From a start for each pair of weights, where the loss may be `known`."""
    if start.shape[1] > MOST_COEFFICIENTS:
        raise FitError(
            f"this fit has {start.shape[1]:,} coefficients, over its features and classes, and the "
            f"limit is {MOST_COEFFICIENTS:,}.",
            "use the lasso, fewer columns or fewer classes.",
        )
    points, (l1, l2), steps = start.copy(), weights, None
    values, gradients = (own.copy() for own in known or likelihood.evaluate(points))
    kkt = penalty.violations(points, gradients, l1, l2)
    for count in range(MOST_STEPS):
        if not len(moving := np.flatnonzero(kkt > tolerance)):
            break
        if steps is None:
            anchor = points[moving[len(moving) // 2]]
            steps = Steps(penalty.on_points, penalty.l2_factor, likelihood.hessian(anchor))
        own, before = (l1[moving], l2[moving]), kkt[moving]
        moved = steps.minima(points[moving], gradients[moving], *own, before, tolerance)
        found = _no_worse(likelihood, penalty, points[moving], values[moving], moved, own)
        points[moving], values[moving], gradients[moving] = moved, *found
        kkt[moving] = penalty.violations(moved, found.gradients, *own)
        # The first step also changes the penalty, and need not lower the violation.
        if count and np.any(kkt[moving] > np.maximum(SLOW * before, tolerance)):
            steps = None
    for k in np.flatnonzero(l1 + l2 == 0):
        _check_finite(likelihood, penalty, points[k], gradients[k])
    return Solved(points, values, gradients, kkt)


def _no_worse(
    likelihood: ClassLikelihood,
    penalty: BlockPenalty,
    before: Matrix,
    values: Vector,
    moved: Matrix,
    weights: tuple[Vector, Vector],
) -> Evaluated:
    """Halve each step, in place, until it does not raise the objective."""
    limits = (values + penalty.values(before, *weights)) * (1 + 1e-12) + 1e-15
    found = likelihood.evaluate(moved)
    for _ in range(MOST_HALVINGS):
        if not (worse := ~(found.values + penalty.values(moved, *weights) <= limits)).any():
            break
        moved[worse] = (before[worse] + moved[worse]) / 2
        found.values[worse], found.gradients[worse] = likelihood.evaluate(moved[worse])
    return found


def _check_finite(
    likelihood: ClassLikelihood, penalty: BlockPenalty, point: Vector, gradient: Vector
) -> None:
    """Where the gradient is gone and the steps are not, the minimum is at infinity."""
    steps, zero = (
        Steps(penalty.on_points, penalty.l2_factor, likelihood.hessian(point)),
        np.zeros(1),
    )
    (moved,) = steps.minima(point[None], gradient[None], zero, zero, zero, 0.0)
    if not (likelihood.reach(moved - point) < 0.01 and likelihood.reach(point) < FARTHEST):
        raise Separated
