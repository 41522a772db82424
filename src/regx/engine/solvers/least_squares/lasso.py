"""Paths with an L1 term or bounds, from where the first feature enters to any penalty."""

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Vector
from regx.engine.losses.quadratic import Quadratic
from regx.engine.solvers.certificate import least_squares_violations
from regx.engine.solvers.follower import PathSolver, collect, follow
from regx.engine.solvers.least_squares.active_set import active_set_path
from regx.engine.solvers.least_squares.candidates import WideLasso
from regx.engine.solvers.least_squares.polish import needs_polish, polish
from regx.engine.solvers.least_squares.ridge import OLS_CONDITION, cholesky, partial_out
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.weights import Weights


def lasso_path(
    problem: Problem[Quadratic],
    weights: Weights,
    max_groups: int | None = None,
    start: Vector | None = None,
) -> Solution:
    """Return the slopes at each weight, up to the first point with over `max_groups` groups."""
    every = np.arange(problem.width)
    if _free_columns_are_collinear(problem):
        rest, restore = partial_out(problem)
        of_rest = None if start is None else start[~problem.regulariser.free]
        part = lasso_path(rest, weights, max_groups, of_rest)
        return Solution(every, restore(part.on(np.arange(rest.width))), part.kkt).trimmed()
    solution = _by_active_set(problem, weights, max_groups, start)
    weights = weights[: len(solution.u)]
    is_inexact = needs_polish(problem, solution.u, weights)
    if not is_inexact.any():
        return solution
    u = solution.on(every)
    for point in np.flatnonzero(is_inexact):
        u[point] = polish(problem, u[point], weights.l1[point], weights.l2[point])
    kkt = solution.kkt
    kkt[is_inexact] = least_squares_violations(
        problem.loss, problem.regulariser, u[is_inexact], weights[is_inexact]
    )
    return Solution(every, u, kkt).trimmed()


def largest_l1(problem: Problem[Quadratic]) -> float:
    """Return the smallest L1 weight that holds every penalised coefficient at zero or its bound."""
    if _free_columns_are_collinear(problem):
        return largest_l1(partial_out(problem)[0])
    kept = problem.regulariser.always_in
    gradient = problem.loss.xty
    if len(kept):
        part = problem.at_infinite_weight()
        plan.check_fit_without_penalty(part.loss.layout, part.width)
        u = np.zeros((1, problem.width))
        u[:, kept] = lasso_path(part, Weights.of_one_point()).on(np.arange(len(kept)))
        (gradient,) = problem.loss.slope_gradients(u)
    return float(problem.regulariser.entry_l1(gradient).max(initial=0.0))


def _free_columns_are_collinear(problem: Problem[Quadratic]) -> bool:
    """Return whether the unpenalised, unbounded columns nearly depend on each other."""
    if len(problem.regulariser.always_in) < 2:
        return False
    if not plan.projects_out_free_columns(problem.loss.layout):
        return False
    free = problem.loss.take(np.flatnonzero(problem.regulariser.free))
    return cholesky(free, OLS_CONDITION) is None


def _by_active_set(
    problem: Problem[Quadratic], weights: Weights, max_groups: int | None, start: Vector | None
) -> Solution:
    """Solve on candidates if the table is wide, or else in one call on the whole Gram matrix."""
    regulariser = problem.regulariser
    start_l1 = largest_l1(problem) if start is None and weights.has_l1 else 0.0
    start = regulariser.nearest_zero if start is None else start
    if plan.uses_candidates(problem.width, wide=problem.loss.wide):
        solver = WideLasso(problem, np.append(start, 0.0), start_l1, max_groups)
        solution = collect(follow(solver, weights), regulariser, max_groups)
        return Solution(solution.support, solution.u, solution.kkt)
    weights, is_wanted = weights.in_short_steps(start_l1, PathSolver.longest_step)
    u = active_set_path(problem, weights, start, max_groups)
    kkt = least_squares_violations(problem.loss, regulariser, u, weights[: len(u)])
    return Solution(np.arange(problem.width), u, kkt).pick(np.flatnonzero(is_wanted[: len(u)]))
