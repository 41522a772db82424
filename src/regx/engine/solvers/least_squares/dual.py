"""The elastic net with far more active columns than rows, by Newton's method on the residual."""

import numpy as np
import scipy.linalg

from regx.engine.arrays import EPS, Matrix, Vector
from regx.engine.losses.quadratic import Quadratic
from regx.engine.solvers.least_squares.ridge import partial_out
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights

MAX_STEPS = 200


def suits_dual(problem: Problem[Quadratic], weights: Weights) -> bool:
    """Return whether the dual form is stable: it divides by each penalised column's L2 weight."""
    regulariser = problem.regulariser
    curvature = weights.l2.min() * regulariser.l2_factor[~regulariser.free].min(initial=np.inf)
    return bool(curvature > 1e-10 * problem.width)


def dual_path(problem: Problem[Quadratic], weights: Weights, start: Vector) -> Matrix:
    """Return the slopes at each weight.

    At the optimum u = clip(soft(X'r, l1 l1_factor) / (l2 l2_factor)), where r = y - Xu.

    That equation in r is the gradient of a strongly convex, piecewise quadratic function of as
    many unknowns as there are rows. A whole Newton step that stays on one piece is exact.
    """
    penalised, restore = partial_out(problem)
    x, y = penalised.loss.rows
    r = y - x @ start[~problem.regulariser.free]
    u = np.empty((len(weights), penalised.width))
    for a in range(len(weights)):
        threshold = weights.l1[a] * penalised.regulariser.l1_factor
        curvature = weights.l2[a] * penalised.regulariser.l2_factor
        u[a], r = _newton(penalised, threshold, curvature, r)
    return restore(u)


def _newton(
    problem: Problem[Quadratic], threshold: Vector, curvature: Vector, r: Vector
) -> tuple[Vector, Vector]:
    """Return the slopes and the residual at the optimum, from a residual r to start at."""
    x, y = problem.loss.rows
    low = problem.regulariser.low
    high = problem.regulariser.high

    def coefficients(z: Vector) -> Vector:
        return np.clip((z - np.clip(z, -threshold, threshold)) / curvature, low, high)

    z = r @ x
    u = coefficients(z)
    for _ in range(MAX_STEPS):
        mismatch = y - x @ u - r
        if np.linalg.norm(mismatch) <= 16 * EPS * (problem.loss.y_norm + np.abs(u).sum()):
            break
        moving = (np.abs(z) >= threshold) & (low < u) & (u < high)
        scaled = x[:, moving] / np.sqrt(curvature[moving])
        hessian = scaled @ scaled.T + np.eye(len(y))
        # The identity makes it positive definite, so the factorisation cannot fail.
        step = scipy.linalg.lapack.dposv(hessian, mismatch)[1]
        z_step = step @ x
        # Along the step the derivative rises from -slope; stop short of where it passes zero.
        slope = float(mismatch @ step)
        length = 1.0
        for _ in range(40):
            moved = coefficients(z + length * z_step)
            rise = length * float(step @ step) + float(z_step @ (moved - u))
            if rise <= slope * (1 + 1e-6):
                break
            length *= max(slope / rise, 0.3) * 0.99
        r = r + length * step
        z = z + length * z_step
        u = moved
    return u, r
