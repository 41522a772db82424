"""Sparse paths on wide data: solve on likely columns, and check all the others in one product."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from regx.engine.active_set import active_set_path
from regx.engine.arrays import EPS, Mask, Matrix, Vector
from regx.engine.certificate import violations
from regx.engine.dual import dual_path, suits_dual
from regx.engine.jit import FLOAT, INT, VECTOR, VECTOR_IN, kernel
from regx.engine.problem import Problem, Solution, chain

# How many penalties are solved between checks of all the columns.
STRIDE = 16
FEWEST_CANDIDATES = 128
# Past this many active columns, and twice the rows, it is cheaper to solve for the residual.
DUAL_WIDTH = 300
SINGLE_EPS = float(np.finfo(np.float32).eps)


def path_on_candidates(problem: Problem, l1: Vector, l2: Vector, most: int) -> Solution:
    """Points up to the first that another column may join are kept, and the rest solved again."""
    x, y = problem.rows
    u, promise = problem.resting.copy(), problem.pull(problem.xty)
    # Above the first column's entry there is nothing to solve.
    done = 0 if len(problem.held) else int(np.count_nonzero(l1 >= promise.max()))
    solved = [Solution(np.zeros(0, dtype=np.int64), np.zeros((done, 0)), np.zeros(done))]
    chosen, heaviest = np.zeros(problem.width, dtype=bool), float(problem.f1.max()) or 1.0
    # A path that stops early may as well run to its stop.
    stride, active = STRIDE if most >= len(x) else 3 * STRIDE, len(problem.held)
    while done < len(l1):
        extra = min(max(len(x) // 2, active // 2, FEWEST_CANDIDATES), problem.width - 1)
        # Twins tie, and the cut must not fall between them.
        chosen |= promise > np.partition(promise, -extra)[-extra] * (1 - 1e-4)
        chosen[problem.held] = True
        columns = np.flatnonzero(chosen)
        part, a, b = problem.take(columns), l1[done : done + stride], l2[done : done + stride]
        if active > max(2 * len(x), DUAL_WIDTH) and suits_dual(part, b):
            found = dual_path(part, a, b, u[columns])
        else:
            found = active_set_path(part, a, b, u[columns], most)
        rounding = 16 * EPS * (problem.y_norm + np.abs(found).sum(axis=1)) + 1e-300
        limits = a[: len(found)] + rounding / heaviest
        good = _screen(problem, y - found @ part.rows[0].T, limits, chosen, promise)
        u[columns] = found[max(good - 1, 0)]
        # Without progress the candidates only grow, so the loop ends.
        chosen[columns] |= found[good - 1 :].any(axis=0) if good else True
        active = int(np.count_nonzero(u[columns]))
        if good:
            kkt = violations(part, found[:good], a[:good], b[:good])
            solved.append(Solution(columns, found[:good], kkt).trimmed())
            done = len(l1) if active > most and part.groups_in(u[columns]) > most else done + good
    return chain(solved)


def _screen(
    problem: Problem, residuals: Matrix, limits: Vector, chosen: Mask, promise: Vector
) -> int:
    """How many leading points keep every other column's gradient within its limit times its f1.

    Single precision halves the work. A product of n terms, from vectors no longer than 1, is then
    within (n + 2) eps of the truth, and a column is cleared only if it is clear by more than that.
    """
    scaled = residuals * (limits.min() / limits)[:, None]
    longest = float(np.sqrt(np.square(scaled).sum(axis=1).max())) or 1.0
    ratios = (scaled / longest).astype(np.float32) @ problem.single
    margin = (residuals.shape[1] + 2) * SINGLE_EPS
    return _review(ratios, margin, limits.min() / longest, *problem.outwards, chosen, promise)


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

    After a failure, its culprits rank first, and then the columns that pull hardest later on.
    Otherwise each column's pull is carried on at its recent rate.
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
    last = ratios[points - 1]
    row, earlier = ratios[min(good, points - 1)], ratios[max(points - 6, 0)]
    for j in range(width):
        now = max((row[j] + margin) * up[j], (margin - row[j]) * down[j])
        ahead = last[j] if good < points else 2 * last[j] - earlier[j]
        rank = 1e3 * now if now > limit else max(ahead * up[j], -ahead * down[j], now)
        chosen[j] &= now > limit
        promise[j] = 0.0 if chosen[j] else rank
    return good
