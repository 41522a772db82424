"""How far a solution is from the optimality (KKT) conditions, worked out apart from the solvers."""

import numpy as np

from regx.engine.arrays import EPS, Matrix, Vector
from regx.engine.jit import FLOAT, MATRIX_IN, VECTOR, VECTOR_IN, VOID, kernel
from regx.engine.solvers.problem import Problem

TOLERANCE = 1e-6
# The rounding of a gradient from the rows, as a share of the gradient's scale, in each precision.
ROUNDING, SINGLE_ROUNDING = 1e-12, 1e-7
# Large coefficients round the gradient, but only up to this size, over the target's. Otherwise a
# fit that ran away would be excused by its own size.
LARGEST_SIZE = 1e10


def violations(problem: Problem, u: Matrix, l1: Vector, l2: Vector, slack: float = 0.0) -> Vector:
    """How far each row of u is from optimal: 0 at the optimum, and over TOLERANCE if it fails.

    It is the steepest rate at which the objective falls along one coordinate within its bounds,
    relative to the penalty: that coordinate's L1 weight or, with no L1 term, the largest entry of
    the L2 term's gradient. A tiny penalty would magnify rounding, so the divisor is at least the
    gradient's rounding error (plus `slack`) over TOLERANCE.
    """
    u = np.ascontiguousarray(u)
    return violations_of(problem, problem.loss.gradient(u), np.zeros(len(u)), u, l1, l2, slack)


def violations_of(
    problem: Problem,
    gradient: Matrix,
    intercept_gradient: Vector,
    u: Matrix,
    l1: Vector,
    l2: Vector,
    slack: float,
) -> Vector:
    """`violations` of any loss, given the direction in which it falls at each row of u."""
    rounding = 64 * EPS * problem.width**0.5
    worst = np.abs(intercept_gradient)
    _measure(
        np.ascontiguousarray(gradient), np.ascontiguousarray(u), l1, l2,
        problem.l1_factor, problem.l2_factor, problem.low, problem.high, problem.smallest_l1_factor,
        rounding * problem.curvature, rounding * problem.loss.y_norm + slack,
        LARGEST_SIZE * problem.loss.y_norm / problem.curvature, worst,
    )  # fmt: skip
    return worst


@kernel(VOID(MATRIX_IN, MATRIX_IN, *[VECTOR_IN] * 6, *[FLOAT] * 4, VECTOR))
def _measure(
    gradient: Matrix,
    u: Matrix,
    l1: Vector,
    l2: Vector,
    l1_factor: Vector,
    l2_factor: Vector,
    low: Vector,
    high: Vector,
    smallest_l1_factor: float,
    rounding: float,
    floor: float,
    largest_total: float,
    worst: Vector,
) -> None:
    for a in range(len(u)):
        g, w = gradient[a], u[a]
        total, largest = 0.0, 0.0
        for j in range(len(w)):
            total += abs(w[j])
            largest = max(largest, abs(l2_factor[j] * w[j]))
        penalty = l1[a] * smallest_l1_factor if l1[a] > 0 else l2[a] * largest
        scale = max(penalty, (floor + rounding * min(total, largest_total)) / TOLERANCE, 1e-300)
        # `worst` comes in holding the intercept's gradient.
        found = worst[a] / scale if total + worst[a] < np.inf else np.inf
        for j in range(len(w)):
            descent, threshold = g[j] - l2[a] * l2_factor[j] * w[j], l1[a] * l1_factor[j]
            up = descent - (threshold if w[j] >= 0 else -threshold) if w[j] < high[j] else 0.0
            down = -descent - (threshold if w[j] <= 0 else -threshold) if w[j] > low[j] else 0.0
            outside = max(low[j] - w[j], w[j] - high[j])
            found = max(found, max(up, down, outside) / max(threshold, scale))
        worst[a] = found
