"""The active-set method on the rows themselves, for what a Gram matrix has rounded away.

A combination of the columns with length 1e-8 has 1e-16 in their Gram matrix, which is lost to
rounding. That seldom matters, since using it takes huge coefficients, which a penalty rules out.
With next to no penalty it can hold much of the fit, so such points are finished here.
"""

import numpy as np

from regx.engine.arrays import EPS, Mask, Matrix, Vector
from regx.engine.losses.quadratic import Quadratic
from regx.engine.solvers.least_squares.active_set import ENTRY_TOLERANCE
from regx.engine.solvers.least_squares.ridge import GRAM_CONDITION, cholesky
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights


def needs_polish(problem: Problem[Quadratic], u: Matrix, weights: Weights) -> Mask:
    """Return the points to finish on the rows: those with collinear, barely penalised columns."""
    regulariser = problem.regulariser
    rounding = 1e5 * EPS * (problem.loss.y_norm + np.abs(u).sum(axis=1))
    least_factor = 0.0 if len(regulariser.always_in) else regulariser.smallest_l1_factor
    is_inexact: Mask = weights.l1 * least_factor <= rounding
    # By set of columns, since many points share one.
    is_collinear: dict[bytes, bool] = {}
    for a in np.flatnonzero(is_inexact):
        is_soft = regulariser.live & (weights.l1[a] * regulariser.l1_factor <= rounding[a])
        is_soft &= weights.l2[a] * regulariser.l2_factor * GRAM_CONDITION < 1
        key = is_soft.tobytes()
        if key not in is_collinear:
            soft = problem.take(np.flatnonzero(is_soft)).loss
            is_collinear[key] = cholesky(soft, GRAM_CONDITION) is None
        is_inexact[a] = is_collinear[key]
    return is_inexact


def polish(problem: Problem[Quadratic], u: Vector, l1: float, l2: float) -> Vector:
    """Return the optimum, from a feasible start. Each step solves the active columns by an SVD."""
    x, y = problem.loss.rows
    low = problem.regulariser.low
    high = problem.regulariser.high
    threshold = l1 * problem.regulariser.l1_factor
    curvature = l2 * problem.regulariser.l2_factor
    u = u.copy()
    sign = np.sign(u) * ((low < u) & (u < high))
    tried = np.zeros(problem.width, dtype=bool)
    for _ in range(100 + 20 * min(x.shape)):
        active = np.flatnonzero(sign)
        rest = y - x @ np.where(sign, 0.0, u)
        step, residual = _step(
            x[:, active], rest, (threshold * sign)[active], curvature[active], u[active]
        )
        edge = np.where(step > 0, high[active], low[active])
        edge[(threshold[active] > 0) & (step * sign[active] < 0) & (edge * sign[active] < 0)] = 0.0
        room = np.divide(edge - u[active], step, out=np.full(len(step), np.inf), where=step != 0)
        length = max(room.min(initial=1.0), 0.0)
        u[active] = np.clip(u[active] + length * step, low[active], high[active])
        # A column that entered to no purpose may try again only once something has moved.
        if 0 < length < 1:
            tried[:] = False
        if length < 1:
            blocker = room.argmin()
            u[active[blocker]] = edge[blocker]
            sign[active[blocker]] = 0.0
            continue
        gradient = residual @ x - curvature * u
        up = np.where(u < high, gradient - np.where(u >= 0, threshold, -threshold), 0.0)
        down = np.where(u > low, -gradient - np.where(u <= 0, threshold, -threshold), 0.0)
        excess = (
            np.maximum(up, down) - ENTRY_TOLERANCE * threshold - 64 * EPS * np.linalg.norm(rest)
        )
        excess[(sign != 0) | tried] = 0.0
        if excess.max() <= 0:
            return u
        j = int(np.argmax(excess >= excess.max() * (1 - ENTRY_TOLERANCE)))
        sign[j] = np.sign(u[j]) or (1.0 if up[j] > down[j] else -1.0)
        tried[j] = True
    return np.full(problem.width, np.nan)


def _step(
    x: Matrix, y: Vector, slope: Vector, curvature: Vector, u: Vector
) -> tuple[Vector, Vector]:
    """Return the step from u to the best w, and the residual y - xw there.

    That w minimises |y - xw|^2 / 2 + slope . w + curvature . w^2 / 2. The residual comes from a
    projection, so it loses nothing to the size of w.
    """
    stacked = np.vstack([x, np.diag(np.sqrt(curvature))])
    target = np.append(y, np.zeros(len(u)))
    unit = np.sqrt(1 + curvature)
    left, values, right = np.linalg.svd(stacked / unit, full_matrices=False)
    slope = slope / unit
    real = values > 100 * EPS * np.sqrt(len(u)) * values.max(initial=1.0)
    drift = right[~real] @ slope @ right[~real]
    if np.linalg.norm(drift) > 1e-6 * np.linalg.norm(slope):
        # The fit does not change this way, and the penalty falls until a coefficient rests.
        return -drift / unit * (1e30 / np.linalg.norm(drift)), y
    left = left[:, real]
    values = values[real]
    right = right[real]
    fitted = target @ left - right @ slope / values
    return (fitted / values - right @ (u * unit)) @ right / unit, (target - left @ fitted)[: len(y)]
