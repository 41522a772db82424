"""The way in to the solvers."""

from collections.abc import Callable

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.iterative_path import iterative_least_squares
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quadratic import Quadratic
from regx.engine.solvers.ridge import least_squares, ridge_path
from regx.engine.solvers.solution import Solution, chain
from regx.engine.solvers.sparse_path import sparse_path


def solve(
    problem: Problem,
    l1: Vector,
    l2: Vector,
    max_groups: int | None = None,
    start: Vector | None = None,
) -> Solution:
    """Send falling L1 and L2 weights to the solver that suits them.

    A sparse path stops after its first point with over `max_groups` groups. It begins from `start`,
    if that is given: coefficients within the bounds, and near the first point's. Ridge and least
    squares are solved directly, and need none.
    """
    if problem.loss.scatter is not None:
        return iterative_least_squares(Blocks.singly(problem), (l1, l2), start, max_groups)
    penalised = int(np.count_nonzero((l1 > 0) | (l2 > 0)))
    parts = []
    if penalised and (l1[0] > 0 or problem.bounded):
        parts.append(sparse_path(problem, l1[:penalised], l2[:penalised], max_groups, start))
    elif penalised:
        parts.append(ridge_path(problem, l2[:penalised]))
    if penalised < len(l1):
        fit = least_squares(problem)
        if np.any((fit.u < problem.low[fit.support]) | (fit.u > problem.high[fit.support])):
            fit = sparse_path(problem, np.zeros(1), np.zeros(1))._replace(unique=fit.unique)
        parts += [fit] * (len(l1) - penalised)
    return chain(parts)


def lasso_solver(x: Matrix, y: Vector, live: Mask) -> Callable[[float, Vector], Vector]:
    """Return a function from an L1 weight and a start to the lasso's slopes on unit columns x."""
    ones, numbers = np.ones(len(live)), np.arange(len(live))
    loss = Quadratic(y @ x, 1.0, 1.0, len(y), live, 0 * ones, x.T @ x, None, None, lambda: (x, y))
    problem = Problem(loss, True, ones, ones, -np.inf * ones, np.inf * ones, numbers, numbers)
    return lambda l1, u: solve(problem, np.array([l1]), np.zeros(1), start=u).on(numbers)[0]
