"""Paths with an L1 term or bounds, from where the first feature enters to any penalty."""

from dataclasses import replace

import numpy as np

from regx.engine.active_set import active_set_path
from regx.engine.arrays import Vector
from regx.engine.certificate import violations
from regx.engine.polish import needs_polish, polish
from regx.engine.problem import Problem, Solution
from regx.engine.ridge import OLS_CONDITION, cholesky, partial_out

# Up to this many columns, one Gram matrix is cheaper than choosing candidates.
DIRECT_WIDTH = 300
# The solver is led to a distant penalty in steps no longer than this ratio.
LONGEST_STEP = 3.0


def sparse_path(problem: Problem, l1: Vector, l2: Vector, most: int | None = None) -> Solution:
    """Solve for falling penalties, up to the first with more than `most` groups."""
    most = problem.width if most is None else most
    if _tangled(problem):
        rest, restore = partial_out(problem)
        part = sparse_path(rest, l1, l2, most)
        return Solution(
            np.arange(problem.width), restore(part.on(np.arange(rest.width))), part.kkt
        ).trimmed()
    solution = _bridged(problem, l1, l2, most)
    l1, l2 = l1[: len(solution.u)], l2[: len(solution.u)]
    if not (rough := needs_polish(problem, solution.u, l1, l2)).any():
        return solution
    u, kkt = solution.on(np.arange(problem.width)), solution.kkt
    u[rough] = [
        polish(problem, *point) for point in zip(u[rough], l1[rough], l2[rough], strict=True)
    ]
    kkt[rough] = violations(problem, u[rough], l1[rough], l2[rough])
    return Solution(np.arange(problem.width), u, kkt).trimmed()


def _tangled(problem: Problem) -> bool:
    """Whether the free columns nearly depend on each other, and are best projected out."""
    if len(problem.held) < 2:
        return False
    free = problem.take(np.flatnonzero(problem.free))
    return free.wide or cholesky(free, OLS_CONDITION) is None


def _bridged(problem: Problem, l1: Vector, l2: Vector, most: int) -> Solution:
    """Long gaps between penalties are bridged by extra ones, which are left out again."""
    top = max(largest_l1(problem), l1[0]) if l1[0] else 0.0
    if top <= LONGEST_STEP * l1[0] and (l1[:-1] <= LONGEST_STEP * l1[1:]).all():
        return _stepwise(problem, l1, l2, most)
    # Below this the penalty is lost in rounding, and further steps lead nowhere.
    edges = np.log(np.maximum(np.append(top, l1), top * 1e-16))
    steps = np.maximum(np.ceil(-np.diff(edges) / np.log(LONGEST_STEP)), 1).astype(np.int64)
    wanted = np.cumsum(steps) - 1
    all_l1 = np.exp(np.interp(np.arange(wanted[-1] + 1), np.append(-1, wanted), edges))
    all_l2 = all_l1 * (l2[0] / l1[0])
    all_l1[wanted], all_l2[wanted] = l1, l2
    solution = _stepwise(problem, all_l1, all_l2, most)
    return solution.pick(wanted[wanted < len(solution.u)])


def largest_l1(problem: Problem) -> float:
    """The L1 weight from which upwards every penalised coefficient stays as near zero as it may."""
    if _tangled(problem):
        return largest_l1(partial_out(problem)[0])
    if not len(held := problem.held):
        return float(problem.first_pull.max(initial=0.0))
    part, none, u = problem.take(held), np.zeros(1), problem.resting.copy()
    free, rest = part.factor == 0, u[held]
    pinned = replace(part, low=np.where(free, part.low, rest), high=np.where(free, part.high, rest))
    u[held] = active_set_path(pinned, none, none, rest, len(held))[0]
    return float(problem.pull(problem.gradient(u[None])[0]).max(initial=0.0))


def _stepwise(problem: Problem, l1: Vector, l2: Vector, most: int) -> Solution:
    if problem.wide and problem.width > DIRECT_WIDTH:
        # Importing compiles its kernels the first time, which tall tables need not wait for.
        from regx.engine.candidates import path_on_candidates

        return path_on_candidates(problem, l1, l2, most)
    u = active_set_path(problem, l1, l2, problem.resting, most)
    kkt = violations(problem, u, l1[: len(u)], l2[: len(u)])
    return Solution(np.arange(problem.width), u, kkt)
