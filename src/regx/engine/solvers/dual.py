"""The elastic net with far more active columns than rows, by Newton's method on the residual."""

import numpy as np
import scipy.linalg

from regx.engine.arrays import EPS, Matrix, Vector
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.ridge import partial_out

MAX_STEPS = 200


def suits_dual(problem: Problem, l2: Vector) -> bool:
    """Every column needs an L2 term well above rounding, unless it is free to be projected out."""
    curvature = l2.min() * problem.l2_factor[~problem.free].min(initial=np.inf)
    return bool(curvature > 1e-10 * problem.width)


def dual_path(problem: Problem, l1: Vector, l2: Vector, start: Vector) -> Matrix:
    """At the optimum u = clip(soft(X'r, l1 l1_factor) / (l2 l2_factor)), where r = y - Xu.

    That equation in r is the gradient of a strongly convex, piecewise quadratic function of as
    many unknowns as there are rows. A whole Newton step that stays on one piece is exact.
    """
    penalised, restore = partial_out(problem)
    x, y = penalised.loss.rows
    r = y - x @ start[~problem.free]
    u = np.empty((len(l1), penalised.width))
    for a in range(len(l1)):
        u[a], r = _newton(penalised, l1[a] * penalised.l1_factor, l2[a] * penalised.l2_factor, r)
    return restore(u)


def _newton(
    problem: Problem, threshold: Vector, curvature: Vector, r: Vector
) -> tuple[Vector, Vector]:
    x, y = problem.loss.rows

    def coefficients(z: Vector) -> Vector:
        return np.clip(
            (z - np.clip(z, -threshold, threshold)) / curvature, problem.low, problem.high
        )

    z = r @ x
    u = coefficients(z)
    for _ in range(MAX_STEPS):
        gap = y - x @ u - r
        if np.linalg.norm(gap) <= 16 * EPS * (problem.loss.y_norm + np.abs(u).sum()):
            break
        moving = (np.abs(z) >= threshold) & (problem.low < u) & (u < problem.high)
        scaled = x[:, moving] / np.sqrt(curvature[moving])
        hessian = scaled @ scaled.T + np.eye(len(y))
        step = scipy.linalg.lapack.dposv(hessian, gap)[1]
        z_step = step @ x
        # Along the step the derivative rises from -slope; stop short of where it passes zero.
        slope, length = float(gap @ step), 1.0
        for _ in range(40):
            moved = coefficients(z + length * z_step)
            rise = length * float(step @ step) + float(z_step @ (moved - u))
            if rise <= slope * (1 + 1e-6):
                break
            length *= max(slope / rise, 0.3) * 0.99
        r, z, u = r + length * step, z + length * z_step, moved
    return u, r
