"""The active-set method on the rows themselves, for what a Gram matrix has rounded away.

A combination of the columns with length 1e-8 has 1e-16 in their Gram matrix, which is lost to
rounding. That seldom matters, since using it takes huge coefficients, which a penalty rules out.
With next to no penalty it can hold much of the fit, so such points are finished here.
"""

import numpy as np

from regx.engine.arrays import EPS, Mask, Matrix, Vector
from regx.engine.solvers.active_set import ENTRY_TOLERANCE
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.ridge import GRAM_CONDITION, cholesky


def needs_polish(problem: Problem, u: Matrix, l1: Vector, l2: Vector) -> Mask:
    """The points at which some all but unpenalised columns nearly depend on each other."""
    rounding = 1e5 * EPS * (problem.loss.y_norm + np.abs(u).sum(axis=1))
    points: Mask = l1 * (0.0 if len(problem.always_in) else problem.smallest_l1_factor) <= rounding
    collinear: dict[bytes, bool] = {}
    for a in points.nonzero()[0]:
        soft = (l1[a] * problem.l1_factor <= rounding[a]) & (
            l2[a] * problem.l2_factor * GRAM_CONDITION < 1
        )
        if (key := soft.tobytes()) not in collinear:
            part = problem.take(np.flatnonzero(soft & problem.loss.live))
            collinear[key] = part.loss.wide or cholesky(part.loss, GRAM_CONDITION) is None
        points[a] = collinear[key]
    return points


def polish(problem: Problem, u: Vector, l1: float, l2: float) -> Vector:
    """The optimum, from a feasible start. Each step solves the active columns by an SVD."""
    (x, y), low, high = problem.loss.rows, problem.low, problem.high
    threshold, curvature, u = l1 * problem.l1_factor, l2 * problem.l2_factor, u.copy()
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
        tried &= not (0 < length < 1)
        if length < 1:
            u[active[room.argmin()]], sign[active[room.argmin()]] = edge[room.argmin()], 0.0
            continue
        descent = residual @ x - curvature * u
        up = np.where(u < high, descent - np.where(u >= 0, threshold, -threshold), 0.0)
        down = np.where(u > low, -descent - np.where(u <= 0, threshold, -threshold), 0.0)
        excess = (
            np.maximum(up, down) - ENTRY_TOLERANCE * threshold - 64 * EPS * np.linalg.norm(rest)
        )
        excess[(sign != 0) | tried] = 0.0
        if excess.max() <= 0:
            return u
        j = int(np.argmax(excess >= excess.max() * (1 - ENTRY_TOLERANCE)))
        sign[j], tried[j] = np.sign(u[j]) or (1.0 if up[j] > down[j] else -1.0), True
    return np.full(problem.width, np.nan)


def _step(
    x: Matrix, y: Vector, slope: Vector, curvature: Vector, u: Vector
) -> tuple[Vector, Vector]:
    """From u to the minimum of |y - xw|^2 / 2 + slope . w + curvature . w^2 / 2; and y - xw there.

    The residual comes from a projection, so it loses nothing to the size of w.
    """
    stacked, target = np.vstack([x, np.diag(np.sqrt(curvature))]), np.append(y, np.zeros(len(u)))
    unit = np.sqrt(1 + curvature)
    left, values, right = np.linalg.svd(stacked / unit, full_matrices=False)
    slope = slope / unit
    real = values > 100 * EPS * np.sqrt(len(u)) * values.max(initial=1.0)
    drift = right[~real] @ slope @ right[~real]
    if np.linalg.norm(drift) > 1e-6 * np.linalg.norm(slope):
        # The fit does not change this way, and the penalty falls until a coefficient rests.
        return -drift / unit * (1e30 / np.linalg.norm(drift)), y
    left, values, right = left[:, real], values[real], right[real]
    fitted = target @ left - right @ slope / values
    return (fitted / values - right @ (u * unit)) @ right / unit, (target - left @ fitted)[: len(y)]
