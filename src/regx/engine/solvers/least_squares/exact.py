"""A path of least squares with a separable penalty, with each part by the solver that suits it."""

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Vector
from regx.engine.losses.quadratic import Quadratic
from regx.engine.solvers.least_squares.lasso import lasso_path
from regx.engine.solvers.least_squares.ridge import least_squares, ridge_path
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution, chain
from regx.engine.solvers.weights import Weights


def exact_path(
    problem: Problem[Quadratic],
    weights: Weights,
    max_groups: int | None = None,
    start: Vector | None = None,
) -> Solution:
    """Return the slopes at each weight, up to the first point with over `max_groups` groups.

    The active set begins from `start`, if that is given: slopes within the bounds, and near the
    first point's. Ridge and least squares are solved directly, and need none.
    """
    penalised = int(np.count_nonzero(weights.penalised))
    parts = []
    if penalised and plan.decomposes(has_l1=weights.has_l1, bounded=problem.regulariser.bounded):
        parts.append(ridge_path(problem, weights.l2[:penalised]))
    elif penalised:
        parts.append(lasso_path(problem, weights[:penalised], max_groups, start))
    if penalised < len(weights):
        parts += [_unpenalised_fit(problem)] * (len(weights) - penalised)
    return chain(parts)


def _unpenalised_fit(problem: Problem[Quadratic]) -> Solution:
    """Return the least-squares fit, from the active set if it would otherwise break a bound."""
    fit = least_squares(problem)
    low = problem.regulariser.low[fit.support]
    high = problem.regulariser.high[fit.support]
    if np.any((fit.u < low) | (fit.u > high)):
        return lasso_path(problem, Weights.of_one_point())._replace(unique=fit.unique)
    return fit
