"""Sparse paths on wide data: solve on likely columns, and check all the others in one product."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from regx.engine.arrays import EPS, Mask, Matrix, Vector
from regx.engine.jit import FLOAT, INT, MATRIX, MATRIX_IN, VECTOR, VECTOR_IN, kernel
from regx.engine.solvers.active_set import active_set_path
from regx.engine.solvers.certificate import violations
from regx.engine.solvers.dual import dual_path, suits_dual
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution, chain

# How many penalties are solved between checks of all the columns.
STRIDE = 16
FEWEST_CANDIDATES = 128
# Past this many active columns, and twice the rows, it is cheaper to solve for the residual.
DUAL_WIDTH = 300
SINGLE_EPS = float(np.finfo(np.float32).eps)


def path_on_candidates(
    problem: Problem, l1: Vector, l2: Vector, max_groups: int, start: Vector | None
) -> Solution:
    """Solve a wide problem's path on the few columns that are likely to be in it.

    Each round solves STRIDE penalties on the candidates, and then checks the gradients of all the
    other columns. Points are kept up to the first at which one of those may enter, and the next
    round starts there, with the columns that are nearest to entering as further candidates.
    """
    rows, done = len(problem.loss.rows[0]), 0
    u = (problem.nearest_zero if start is None else start).copy()
    if start is not None:
        priority = problem.entry_l1(problem.loss.gradient(u[None])[0])
    else:
        priority = problem.first_entry_l1.copy()
        # Above the first column's entry there is nothing to solve.
        done = 0 if len(problem.always_in) else int(np.count_nonzero(l1 >= priority.max()))
    solved = [Solution(np.zeros(0, dtype=np.int64), np.zeros((done, 0)), np.zeros(done))]
    chosen = u != 0
    active = max(len(problem.always_in), int(np.count_nonzero(chosen)))
    while done < len(l1):
        extra = min(max(rows // 2, active // 2, FEWEST_CANDIDATES), problem.width - 1)
        # Identical columns tie, and the cut must not fall between them.
        chosen |= priority > np.partition(priority, -extra)[-extra] * (1 - 1e-4)
        chosen[problem.always_in] = True
        (columns,) = chosen.nonzero()
        part = problem.take(columns)
        next_l1, next_l2 = l1[done : done + STRIDE], l2[done : done + STRIDE]
        if active > max(2 * rows, DUAL_WIDTH) and suits_dual(part, next_l2):
            found = dual_path(part, next_l1, next_l2, u[columns])
        else:
            found = active_set_path(part, next_l1, next_l2, u[columns], max_groups)
        valid = _screen(problem, found, found @ part.loss.rows[0].T, next_l1, chosen, priority)
        u[columns] = last = found[max(valid - 1, 0)]
        done, active = done + valid, int(np.count_nonzero(last))
        if valid:
            kkt = violations(part, found[:valid], next_l1[:valid], next_l2[:valid])
            solved.append(Solution(columns, found[:valid], kkt).trimmed())
            if active > max_groups and part.groups_in(last) > max_groups:
                break
        # Without progress the candidates only grow, so the loop ends.
        chosen[columns] |= found[valid - 1 :].any(axis=0) if valid else True
    return chain(solved)


def _screen(
    problem: Problem, u: Matrix, fitted: Matrix, l1: Vector, chosen: Mask, priority: Vector
) -> int:
    """Count the leading points at which no other column can enter; update `chosen` and `priority`.

    Single precision halves the work. A product of n terms, from vectors no longer than 1, is then
    within (n + 2) eps of the truth, and a column is cleared only if it is clear by more than that.
    """
    limit = _to_residuals(
        fitted, problem.loss.rows[1], u, l1, problem.loss.y_norm, problem.largest_l1_factor
    )
    ratios = fitted.astype(np.float32) @ problem.loss.single_precision
    margin = (fitted.shape[1] + 2) * SINGLE_EPS
    return _check_and_rank(ratios, margin, limit, *problem.directed_inverses, chosen, priority)


@kernel(FLOAT(MATRIX, VECTOR_IN, MATRIX_IN, VECTOR_IN, FLOAT, FLOAT))
def _to_residuals(
    fitted: Matrix, y: Vector, u: Matrix, l1: Vector, y_norm: float, largest_l1_factor: float
) -> float:
    """Turn fitted values into residuals no longer than 1 that share a limit, and return it.

    A point's own limit is its penalty, plus the rounding error of its gradient.
    """
    longest = 0.0
    for a in range(len(fitted)):
        row, total, square = fitted[a], y_norm, 0.0
        for j in range(u.shape[1]):
            total += abs(u[a, j])
        limit = l1[a] + (16 * EPS * total + 1e-300) / largest_l1_factor
        for i in range(len(y)):
            row[i] = (y[i] - row[i]) / limit
            square += row[i] * row[i]
        longest = max(longest, np.sqrt(square))
    shared = 1 / longest if longest else 1.0
    for a in range(len(fitted)):
        for i in range(len(y)):
            fitted[a, i] *= shared
    return shared


@kernel(INT(types.float32[:, ::1], FLOAT, FLOAT, VECTOR_IN, VECTOR_IN, types.bool_[::1], VECTOR))
def _check_and_rank(
    ratios: NDArray[np.float32],
    margin: float,
    limit: float,
    up: Vector,
    down: Vector,
    chosen: Mask,
    priority: Vector,
) -> int:
    """Count the leading points at which no other column's gradient is over the limit.

    Also narrow `chosen` to the candidates that are at the limit, and give the others a `priority`
    for the next round. If a point failed, the columns that failed it rank first, and then those
    with the largest gradients halfway from there to the end; later points are too far from the
    true path to tell. If none failed, each gradient is extrapolated at its recent rate.
    """
    points, width = ratios.shape
    valid = 0
    while valid < points:
        row, over = ratios[valid], 0
        for j in range(width):
            may_enter = max((row[j] + margin) * up[j], (margin - row[j]) * down[j]) > limit
            # "And is not chosen", without a branch.
            over += may_enter > chosen[j]
        if over:
            break
        valid += 1
    last = ratios[min((valid + points) // 2, points - 1)]
    row, earlier = ratios[min(valid, points - 1)], ratios[max(points - 6, 0)]
    for j in range(width):
        now = max((row[j] + margin) * up[j], (margin - row[j]) * down[j])
        ahead = last[j] if valid < points else 2 * last[j] - earlier[j]
        rank = 1e3 * now if now > limit else max(ahead * up[j], -ahead * down[j], now)
        chosen[j] &= now > limit
        priority[j] = 0.0 if chosen[j] else rank
    return valid
