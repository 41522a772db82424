"""Sparse paths on wide data: solve on likely columns, and check all the others in one product."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from regx.engine.active_set import active_set_path
from regx.engine.arrays import EPS, Mask, Matrix, Vector
from regx.engine.certificate import violations
from regx.engine.dual import dual_path, suits_dual
from regx.engine.jit import FLOAT, INT, MATRIX, MATRIX_IN, VECTOR, VECTOR_IN, kernel
from regx.engine.problem import Problem, Solution, chain

# How many penalties are solved between checks of all the columns.
STRIDE = 16
FEWEST_CANDIDATES = 128
# Past this many active columns, and twice the rows, it is cheaper to solve for the residual.
DUAL_WIDTH = 300
SINGLE_EPS = float(np.finfo(np.float32).eps)


def path_on_candidates(problem: Problem, l1: Vector, l2: Vector, most: int) -> Solution:
    """Points up to the first that another column may join are kept, and the rest solved again."""
    rows, u = len(problem.rows[0]), problem.resting.copy()
    promise = problem.first_pull.copy()
    # Above the first column's entry there is nothing to solve.
    done = 0 if len(problem.held) else int(np.count_nonzero(l1 >= promise.max()))
    solved = [Solution(np.zeros(0, dtype=np.int64), np.zeros((done, 0)), np.zeros(done))]
    chosen = np.zeros(problem.width, dtype=bool)
    active = len(problem.held)
    while done < len(l1):
        extra = min(max(rows // 2, active // 2, FEWEST_CANDIDATES), problem.width - 1)
        # Twins tie, and the cut must not fall between them.
        chosen |= promise > np.partition(promise, -extra)[-extra] * (1 - 1e-4)
        chosen[problem.held] = True
        (columns,) = chosen.nonzero()
        part, a, b = problem.take(columns), l1[done : done + STRIDE], l2[done : done + STRIDE]
        if active > max(2 * rows, DUAL_WIDTH) and suits_dual(part, b):
            found = dual_path(part, a, b, u[columns])
        else:
            found = active_set_path(part, a, b, u[columns], most)
        good = _screen(problem, found, found @ part.rows[0].T, a, chosen, promise)
        u[columns] = last = found[max(good - 1, 0)]
        done, active = done + good, int(np.count_nonzero(last))
        if good:
            kkt = violations(part, found[:good], a[:good], b[:good])
            solved.append(Solution(columns, found[:good], kkt).trimmed())
            if active > most and part.groups_in(last) > most:
                break
        # Without progress the candidates only grow, so the loop ends.
        chosen[columns] |= found[good - 1 :].any(axis=0) if good else True
    return chain(solved)


def _screen(
    problem: Problem, u: Matrix, fitted: Matrix, l1: Vector, chosen: Mask, promise: Vector
) -> int:
    """How many leading points keep every other column's gradient within its limit times its f1.

    Single precision halves the work. A product of n terms, from vectors no longer than 1, is then
    within (n + 2) eps of the truth, and a column is cleared only if it is clear by more than that.
    """
    limit = _to_residuals(fitted, problem.rows[1], u, l1, problem.y_norm, problem.heaviest)
    ratios = fitted.astype(np.float32) @ problem.single
    margin = (fitted.shape[1] + 2) * SINGLE_EPS
    return _review(ratios, margin, limit, *problem.outwards, chosen, promise)


@kernel(FLOAT(MATRIX, VECTOR_IN, MATRIX_IN, VECTOR_IN, FLOAT, FLOAT))
def _to_residuals(
    fitted: Matrix, y: Vector, u: Matrix, l1: Vector, y_norm: float, heaviest: float
) -> float:
    """Turn fitted values into residuals no longer than 1 that share a limit, and return it.

    A point's own limit is its penalty, plus the rounding error of its gradient.
    """
    longest = 0.0
    for a in range(len(fitted)):
        row, total, square = fitted[a], y_norm, 0.0
        for j in range(u.shape[1]):
            total += abs(u[a, j])
        limit = l1[a] + (16 * EPS * total + 1e-300) / heaviest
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
def _review(
    ratios: NDArray[np.float32],
    margin: float,
    limit: float,
    up: Vector,
    down: Vector,
    chosen: Mask,
    promise: Vector,
) -> int:
    """Count the clear points, keep the candidates that are at the limit, and rank the others.

    After a failure, its culprits rank first, and then the columns that pull hardest halfway from
    there to the end, past which the path has strayed too far to tell. Otherwise each column's pull
    is carried on at its recent rate.
    """
    points, width = ratios.shape
    good = 0
    while good < points:
        row, over = ratios[good], 0
        for j in range(width):
            over += (max((row[j] + margin) * up[j], (margin - row[j]) * down[j]) > limit) > chosen[
                j
            ]
        if over:
            break
        good += 1
    last = ratios[min((good + points) // 2, points - 1)]
    row, earlier = ratios[min(good, points - 1)], ratios[max(points - 6, 0)]
    for j in range(width):
        now = max((row[j] + margin) * up[j], (margin - row[j]) * down[j])
        ahead = last[j] if good < points else 2 * last[j] - earlier[j]
        rank = 1e3 * now if now > limit else max(ahead * up[j], -ahead * down[j], now)
        chosen[j] &= now > limit
        promise[j] = 0.0 if chosen[j] else rank
    return good
