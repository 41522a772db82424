"""How far a solution is from the optimality (KKT) conditions, worked out apart from the solvers.

A violation is 0 at the optimum, and above TOLERANCE if a fit fails. It is the steepest rate at
which the objective falls along one coordinate or block, within any bounds, relative to the penalty:
the L1 weight or, with no L1 term, the largest entry of the L2 term's gradient (half of it for
blocks). A tiny penalty would magnify rounding, so the divisor is at least the gradient's rounding
error divided by TOLERANCE.
"""

import numpy as np

from regx.engine.arrays import EPS, Matrix, Vector
from regx.engine.jit import FLOAT, INT, MATRIX_IN, VECTOR, VECTOR_IN, kernel
from regx.engine.losses.loss import Scale
from regx.engine.losses.quadratic import Quadratic
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.weights import Weights

TOLERANCE = 1e-6
# What the iterative solvers aim at. The margin covers a check with other rounding.
TARGET = 0.9 * TOLERANCE
# Larger coefficients put more rounding error in the gradient. That is allowed for only up to this
# many times the size of y, or a fit that ran away would be excused by its own size.
LARGEST_SIZE = 1e10


def violations(
    regulariser: Regulariser, scale: Scale, points: Matrix, gradients: Matrix, weights: Weights
) -> Vector:
    """Return the violation of each point, given the loss's negative gradient there.

    Under a separable penalty, both may leave off the intercept.
    """
    points = np.ascontiguousarray(points)
    gradients = np.ascontiguousarray(gradients)
    if not regulariser.separable:
        return _block_violations(regulariser, scale, points, gradients, weights)
    return _separable_violations(
        points,
        gradients,
        weights.l1,
        weights.l2,
        _rounding_floors(regulariser, scale, points),
        regulariser.l1_factor,
        regulariser.l2_factor,
        regulariser.low,
        regulariser.high,
        regulariser.smallest_l1_factor,
    )


def least_squares_violations(
    loss: Quadratic, regulariser: Regulariser, u: Matrix, weights: Weights, slack: float = 0.0
) -> Vector:
    """Return the violation of each row of slopes u, if its gradient may be off by `slack`."""
    scale = Scale(loss.y_norm, slack=slack)
    return violations(regulariser, scale, u, loss.slope_gradients(u), weights)


def block_divisors(
    regulariser: Regulariser, scale: Scale, points: Matrix, weights: Weights
) -> Vector:
    """Return what each point's violation is relative to, where its entries are in blocks."""
    floors = _rounding_floors(regulariser, scale, points)
    if weights.has_l1:
        return np.maximum(weights.l1, floors)
    l2_gradients = np.abs(points) * regulariser.entry_l2_factor
    return np.asarray(floors + weights.l2 * l2_gradients.max(axis=1, initial=0.0) / 2)


def _rounding_floors(regulariser: Regulariser, scale: Scale, points: Matrix) -> Vector:
    """Return the least divisor for each point: its gradient's rounding error / TOLERANCE."""
    rounding = 64 * EPS * regulariser.width**0.5 / TOLERANCE
    least = max(rounding * scale.deviation + scale.slack / TOLERANCE, 1e-300)
    sizes = _l1_norms(np.ascontiguousarray(points), regulariser.width * regulariser.contrasts)
    sizes = np.minimum(sizes, LARGEST_SIZE * scale.deviation / scale.curvature)
    return np.asarray(least + rounding * scale.curvature * sizes)


@kernel(VECTOR(MATRIX_IN, INT))
def _l1_norms(points: Matrix, length: int) -> Vector:
    """Return the L1 norm of each point's first entries. numpy would copy a wide path to take it."""
    norms = np.empty(len(points))
    for a in range(len(points)):
        total = 0.0
        for j in range(length):
            total += abs(points[a, j])
        norms[a] = total
    return norms


def _block_violations(
    regulariser: Regulariser, scale: Scale, points: Matrix, gradients: Matrix, weights: Weights
) -> Vector:
    if weights.has_l2:
        gradients = gradients - weights.l2[:, None] * regulariser.entry_l2_factor * points
    blocks = regulariser.entry_blocks
    excess = _largest_excess(blocks, regulariser.contrasts, points, gradients, weights.l1)
    kkt = excess / block_divisors(regulariser, scale, points, weights)
    return np.where(np.isnan(kkt), np.inf, kkt)


@kernel(VECTOR(MATRIX_IN, MATRIX_IN, *[VECTOR_IN] * 7, FLOAT))
def _separable_violations(
    points: Matrix,
    gradients: Matrix,
    l1: Vector,
    l2: Vector,
    floors: Vector,
    l1_factor: Vector,
    l2_factor: Vector,
    low: Vector,
    high: Vector,
    smallest_l1_factor: float,
) -> Vector:
    """Return each point's violation along its worst coordinate; or infinity if it is not finite."""
    width = len(l1_factor)
    kkt = np.empty(len(points))
    for a in range(len(points)):
        g = gradients[a]
        w = points[a]
        of_intercept = abs(g[-1]) if len(g) > width else 0.0
        total = of_intercept
        largest = 0.0
        for j in range(width):
            total += abs(w[j]) + abs(g[j])
            largest = max(largest, abs(l2_factor[j] * w[j]))
        penalty = l1[a] * smallest_l1_factor if l1[a] > 0 else l2[a] * largest
        divisor = max(penalty, floors[a])
        # `max` drops a NaN, and the total keeps it.
        worst = of_intercept / divisor if total < np.inf else np.inf
        for j in range(width):
            smooth = g[j] - l2[a] * l2_factor[j] * w[j]
            threshold = l1[a] * l1_factor[j]
            # The L1 term resists a move away from zero, and helps one towards it.
            against_up = threshold if w[j] >= 0 else -threshold
            against_down = threshold if w[j] <= 0 else -threshold
            up = smooth - against_up if w[j] < high[j] else 0.0
            down = -smooth - against_down if w[j] > low[j] else 0.0
            outside = max(low[j] - w[j], w[j] - high[j])
            worst = max(worst, max(up, down, outside) / max(threshold, divisor))
        kkt[a] = worst
    return kkt


@kernel(None, reorder=False)
def _largest_excess(
    blocks: Blocks, contrasts: int, points: Matrix, gradients: Matrix, l1: Vector
) -> Vector:
    """Return for each point the fastest fall of the objective along a block or the intercept.

    With v and g a block's scaled entries and gradient, that is |g - l1 v / |v||, or |g| - l1 at 0.
    """
    entries, starts, multiplier, penalised = blocks
    worst = np.empty(len(points))
    for a in range(len(points)):
        point = points[a]
        gradient = gradients[a]
        total = 0.0
        for k in range(len(gradient) - contrasts, len(gradient)):
            total += gradient[k] ** 2
        largest = np.sqrt(total)
        for b in range(len(penalised)):
            threshold = l1[a] if penalised[b] else 0.0
            # An unsigned index needs no check for wrapping round.
            first = np.uint64(starts[b])
            last = np.uint64(starts[b + 1])
            squares = 0.0
            for i in range(first, last):
                squares += (point[np.uint64(entries[i])] * multiplier[i]) ** 2
            pull = threshold / np.sqrt(squares) if squares else 0.0
            excess = 0.0
            for i in range(first, last):
                j = np.uint64(entries[i])
                excess += (gradient[j] / multiplier[i] - pull * point[j] * multiplier[i]) ** 2
            total += excess
            largest = max(largest, np.sqrt(excess) - (0.0 if squares else threshold))
        # `max` drops a NaN, and the total keeps it.
        worst[a] = np.nan if np.isnan(total) else largest
    return worst
