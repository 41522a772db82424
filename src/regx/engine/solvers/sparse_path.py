"""Paths with an L1 term or bounds, from where the first feature enters to any penalty."""

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.rows.scatter import GRAM_WIDTH
from regx.engine.solvers.active_set import active_set_path
from regx.engine.solvers.certificate import violations
from regx.engine.solvers.polish import needs_polish, polish
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.ridge import OLS_CONDITION, cholesky, partial_out
from regx.engine.solvers.solution import Solution
from regx.errors import FitError

# Up to this many columns, one Gram matrix is cheaper than choosing candidates.
DIRECT_WIDTH = 300
# The solver is led to a distant penalty in steps no longer than this ratio.
LONGEST_STEP = 3.0


def sparse_path(
    problem: Problem,
    l1: Vector,
    l2: Vector,
    max_groups: int | None = None,
    start: Vector | None = None,
) -> Solution:
    """Solve for falling penalties, up to the first with more than `max_groups` groups."""
    max_groups = problem.width if max_groups is None else max_groups
    every = np.arange(problem.width)
    if _free_columns_are_collinear(problem):
        rest, restore = partial_out(problem)
        part = sparse_path(
            rest, l1, l2, max_groups, None if start is None else start[~problem.free]
        )
        return Solution(every, restore(part.on(np.arange(rest.width))), part.kkt).trimmed()
    solution = _in_short_steps(problem, l1, l2, max_groups, start)
    l1, l2 = l1[: len(solution.u)], l2[: len(solution.u)]
    if not (rough := needs_polish(problem, solution.u, l1, l2)).any():
        return solution
    u, kkt = solution.on(every), solution.kkt
    u[rough] = [
        polish(problem, *point) for point in zip(u[rough], l1[rough], l2[rough], strict=True)
    ]
    kkt[rough] = violations(problem, u[rough], l1[rough], l2[rough])
    return Solution(every, u, kkt).trimmed()


def largest_l1(problem: Problem) -> float:
    """The smallest L1 weight that holds every penalised coefficient at zero, or at its bound."""
    if _free_columns_are_collinear(problem):
        return largest_l1(partial_out(problem)[0])
    if not len(kept := problem.always_in):
        return float(problem.first_entry_l1.max(initial=0.0))
    part, no_penalty, u = problem.at_infinite_penalty(), np.zeros(1), problem.nearest_zero.copy()
    if problem.loss.scatter is None:
        u[kept] = active_set_path(part, no_penalty, no_penalty, u[kept], len(kept))[0]
    else:
        check_unpenalised(part)
        u[kept] = sparse_path(part, no_penalty, no_penalty).on(np.arange(len(kept)))[0]
    return float(problem.entry_l1(problem.loss.gradient(u[None])[0]).max(initial=0.0))


def check_unpenalised(problem: Problem) -> None:
    if problem.loss.scatter is not None:
        raise FitError(
            f"up to {GRAM_WIDTH:,} sparse features can go with no penalty, and here "
            f"{problem.width:,} do.",
            "give them a penalty: a small alpha or penalty factor will do.",
        )


def _free_columns_are_collinear(problem: Problem) -> bool:
    """Whether the unpenalised, unbounded columns nearly depend on each other."""
    # Projecting them out would fill in a scatter, and its solver has no need of that.
    if len(problem.always_in) < 2 or problem.loss.scatter is not None:
        return False
    free = problem.take(np.flatnonzero(problem.free)).loss
    return free.wide or cholesky(free, OLS_CONDITION) is None


def _in_short_steps(
    problem: Problem, l1: Vector, l2: Vector, max_groups: int, start: Vector | None
) -> Solution:
    """Solve the path, with extra penalties as warm starts across long gaps, and drop those."""
    top = max(largest_l1(problem), l1[0]) if l1[0] and start is None else l1[0]
    if top <= LONGEST_STEP * l1[0] and (l1[:-1] <= LONGEST_STEP * l1[1:]).all():
        return _path(problem, l1, l2, max_groups, start)
    # Below this the penalty is lost in rounding, and further steps lead nowhere.
    edges = np.log(np.maximum(np.append(top, l1), top * 1e-16))
    steps = np.maximum(np.ceil(-np.diff(edges) / np.log(LONGEST_STEP)), 1).astype(np.int64)
    wanted = np.cumsum(steps) - 1
    all_l1 = np.exp(np.interp(np.arange(wanted[-1] + 1), np.append(-1, wanted), edges))
    all_l2 = all_l1 * (l2[0] / l1[0])
    all_l1[wanted], all_l2[wanted] = l1, l2
    solution = _path(problem, all_l1, all_l2, max_groups, start)
    return solution.pick(wanted[wanted < len(solution.u)])


def _path(
    problem: Problem, l1: Vector, l2: Vector, max_groups: int, start: Vector | None
) -> Solution:
    if problem.loss.wide and problem.width > DIRECT_WIDTH:
        # Importing compiles its kernels the first time, which tall tables need not wait for.
        from regx.engine.solvers.candidates import path_on_candidates

        return path_on_candidates(problem, l1, l2, max_groups, start)
    u = active_set_path(
        problem, l1, l2, problem.nearest_zero if start is None else start, max_groups
    )
    kkt = violations(problem, u, l1[: len(u)], l2[: len(u)])
    return Solution(np.arange(problem.width), u, kkt)
