"""A likelihood's path by Newton's method, in the way that suits the shape and place of its rows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Matrix, Vector
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.solvers.certificate import TARGET
from regx.engine.solvers.follower import PathSolver, Solved, follow
from regx.engine.solvers.newton.by_blocks import ClassNewton, GroupNewton
from regx.engine.solvers.newton.row_space import RowSpace
from regx.engine.solvers.newton.shared import SharedNewton
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights
from regx.errors import Separated

# The tolerance of a subsample's path, which only gives the starts for all the rows'.
GUIDE_TOLERANCE = 1e-3
# A streamed path that may stop early is solved so many points at a time.
STREAMED_BATCH = 32


class _NewtonSolver(Protocol):
    """The class of a `PathSolver`, which can also finish a whole path from good guesses."""

    def __call__(self, problem: Problem[Any], start: Vector) -> PathSolver[Any]: ...

    def from_guesses(
        self, problem: Problem[Any], guesses: Matrix, weights: Weights, tolerance: float
    ) -> Solved: ...


_SOLVERS: dict[plan.Route, _NewtonSolver] = {
    plan.Route.SHARED_NEWTON: SharedNewton,
    plan.Route.GROUP_NEWTON: GroupNewton,
    plan.Route.CLASS_NEWTON: ClassNewton,
}


def newton_path(
    problem: Problem[TiledLoss], weights: Weights, start: Vector, *, may_stop_early: bool = False
) -> Iterator[Solved]:
    """Yield the minima at falling weights, from a point that is optimal at a larger penalty."""
    loss = problem.loss
    bounded = problem.regulariser.bounded
    if plan.works_in_row_space(wide=loss.wide, has_l1=weights.has_l1, bounded=bounded):
        yield _in_row_space(problem, weights, start)
    elif plan.passes_are_costly(loss.tiles.storage):
        length = STREAMED_BATCH if may_stop_early else len(weights)
        for done in range(0, len(weights), length):
            solved = _from_subsample(problem, weights[done : done + length], start)
            yield solved
            start = solved.points[-1]
    else:
        yield from follow(_solver_for(problem)(problem, start), weights)


def _solver_for(problem: Problem[TiledLoss]) -> _NewtonSolver:
    regulariser = problem.regulariser
    return _SOLVERS[plan.newton_solver(regulariser.contrasts, grouped=regulariser.grouped)]


def _whole_path(
    problem: Problem[TiledLoss], weights: Weights, start: Vector, tolerance: float
) -> Matrix:
    """Return the minimum at each weight, as a point on all the features."""
    parts = follow(_solver_for(problem)(problem, start), weights, tolerance)
    return np.vstack([problem.regulariser.embedded(part.features, part.points) for part in parts])


def _from_subsample(problem: Problem[TiledLoss], weights: Weights, start: Vector) -> Solved:
    """Solve a streamed path all at once, starting from the path of a subsample in memory."""
    guesses = np.tile(start, (len(weights), 1))
    subsample = problem.loss.subsample
    if subsample is not None:
        with suppress(Separated):
            guide = Problem(subsample, problem.regulariser)
            guesses = _whole_path(guide, weights, start, GUIDE_TOLERANCE)
    return _solver_for(problem).from_guesses(problem, guesses, weights, TARGET)


def _in_row_space(problem: Problem[TiledLoss], weights: Weights, start: Vector) -> Solved:
    """Solve on the span of the rows, which has fewer directions, and certify on the features."""
    space = RowSpace(problem)
    (narrow_start,) = space.narrowed(start[None])
    points = space.widened(_whole_path(space.narrow, weights, narrow_start, TARGET / 100))
    kkt = problem.violations(points, problem.loss.negative_gradients(points), weights)
    return Solved(np.arange(problem.width), points, kkt, unique=bool(weights.l2.all()))
