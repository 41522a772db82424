"""The way in to the solvers: `solve` for least squares, and `solve_likelihood` for the rest."""

from collections.abc import Callable
from typing import cast

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.losses.quadratic import GramQuadratic, Quadratic, ScatterQuadratic
from regx.engine.losses.sparse_loss import SparseLeastSquares
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.solvers.follower import collect, follow
from regx.engine.solvers.least_squares.exact import exact_path
from regx.engine.solvers.least_squares.group_lasso import GroupLeastSquares
from regx.engine.solvers.least_squares.lasso import lasso_path
from regx.engine.solvers.newton.path import newton_path
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quasi_newton.path import quasi_newton_path
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.weights import Weights


def solve(problem: Problem[Quadratic], weights: Weights, max_groups: int | None = None) -> Solution:
    """Return the slopes at each weight, up to the first point with over `max_groups` groups."""
    regulariser = problem.regulariser
    max_groups = max_groups if weights.has_l1 else None
    route = plan.least_squares_solver(problem.loss.layout, grouped=regulariser.grouped)
    if route is plan.Route.EXACT:
        return exact_path(problem, weights, max_groups)
    start = np.append(regulariser.nearest_zero, 0.0)
    if route is plan.Route.BLOCK_DESCENT:
        return collect(follow(GroupLeastSquares(problem, start), weights), regulariser, max_groups)
    loss = cast(ScatterQuadratic, problem.loss)
    if not weights.penalised.all():
        plan.check_fit_without_penalty(loss.layout, loss.width)

    def solve_exactly(features: Index, start: Vector, batch: Weights) -> Matrix:
        part = Problem(loss.take_squared(features), regulariser.take(features))
        u = lasso_path(part, batch, start=start[:-1]).on(np.arange(len(features)))
        return np.column_stack([u, np.zeros(len(u))])

    sparse = Problem(SparseLeastSquares.of(loss), regulariser)
    parts = quasi_newton_path(sparse, weights, start, solve_exactly)
    return collect(parts, regulariser, max_groups)


def solve_likelihood(
    problem: Problem[TiledLoss], weights: Weights, start: Vector, max_groups: int | None = None
) -> Solution:
    """Return the fit at each weight, up to the first point with over `max_groups` groups.

    `start` is a point that is optimal at a larger penalty, or nearly.
    """
    loss = problem.loss
    max_groups = max_groups if weights.has_l1 else None

    def solve_exactly(features: Index, start: Vector, batch: Weights) -> Matrix:
        part = problem.take(features)
        parts = newton_path(part, batch, start)
        return np.vstack([part.regulariser.embedded(p.features, p.points) for p in parts])

    is_penalised = bool(weights.penalised.all())
    if plan.avoids_hessians(loss.layout, loss.tiles.storage, problem.width, penalised=is_penalised):
        sparse = Problem(loss.as_sparse_loss(), problem.regulariser)
        parts = quasi_newton_path(sparse, weights, start, solve_exactly)
    else:
        parts = newton_path(problem, weights, start, may_stop_early=max_groups is not None)
    return collect(parts, problem.regulariser, max_groups, loss.by_feature)


def lasso_solver(x: Matrix, y: Vector, live: Mask) -> Callable[[float, Vector], Vector]:
    """Return a function from an L1 weight and a start to the lasso's slopes.

    y and the `live` columns of x have a length of about 1. The other columns are zero.
    """
    loss = GramQuadratic(
        x.T @ x, lambda: (x, y), xty=y @ x, y_norm=1.0, live=live, offset_ratio=np.zeros(len(live))
    )
    problem = Problem(loss, Regulariser.plain(live))

    def lasso(l1: float, start: Vector) -> Vector:
        solution = exact_path(problem, Weights.of_one_point(l1), start=start)
        return np.asarray(solution.on(np.arange(len(live)))[0])

    return lasso
