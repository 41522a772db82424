"""Newton's method along a path where each coefficient is penalised by itself.

The points of a batch share each pass over the rows. Hessians are computed only at a few of them,
the anchors. The first passes are in single precision. These steps are not damped, so a point that
fails to converge is finished by the damped method, with exact steps.
"""

from typing import NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.losses.likelihood import Derivatives, Likelihood
from regx.engine.solvers.follower import Solved
from regx.engine.solvers.newton.damped import Minima, minimise, objectives
from regx.engine.solvers.newton.exact_steps import ExactSteps
from regx.engine.solvers.newton.screen import AnchorScreened
from regx.engine.solvers.newton.shared_steps import (
    SharedSteps,
    lengthened,
    lengthening_of,
    predicted_path,
    step_lengths,
)
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights

FIRST_BATCH = 8
LONGEST_BATCH = 32
# The room for the Gram matrices of a batch's points.
BATCH_CELLS = 1 << 24
# The anchors of a whole path that is solved at once.
PATH_ANCHORS = 12
# Hessians are taken again once their anchors have moved a typical linear predictor by this much.
STALE_MOVE = 0.06
MOST_SHARED_STEPS = 25


class _Batch(NamedTuple):
    minima: Minima
    unique: bool
    # Near the last point, if any was taken.
    hessian: Matrix | None = None


class SharedNewton(AnchorScreened[Likelihood]):
    # A batch starts from a quadratic model's path, which leads the way to a weight however distant.
    longest_step = np.inf

    def __init__(self, problem: Problem[Likelihood], start: Vector) -> None:
        super().__init__(problem, start)
        # What the last batch showed: how long the next should be, and by how much a predicted path
        # should be lengthened.
        self._length = FIRST_BATCH
        self._lengthening = 0.0
        # If the next batch starts from its last point, the derivatives there.
        self._at_start: Derivatives | None = None

    @staticmethod
    def from_guesses(
        problem: Problem[Likelihood], guesses: Matrix, weights: Weights, tolerance: float
    ) -> Solved:
        """Return the minima on all the features, with every point sharing each pass."""
        anchors = np.unique(np.linspace(0, len(guesses) - 1, PATH_ANCHORS).astype(int))
        safe = np.append(problem.regulariser.nearest_zero, guesses[0, -1])
        steps = SharedSteps(problem, guesses, anchors, [], weights)
        minima, unique, _ = _solve_together(problem, steps, safe, tolerance)
        return Solved(np.arange(problem.width), minima.points, minima.kkt, unique)

    def batch_length(self, ahead: Weights) -> int:
        # A few points more are not worth a batch of their own.
        return self._length if 1.5 * self._length < len(ahead) else len(ahead)

    def solve(self, features: Index, start: Vector, batch: Weights, tolerance: float) -> Solved:
        part = self.problem.take(features)
        at_start = self._at_start if np.array_equal(features, self._features) else None
        self._at_start = None
        if plan.steps_one_by_one(part.loss.row_count, part.width):
            minima, unique, hessian = _solve_one_by_one(part, start, batch, tolerance)
        else:
            minima, unique, hessian = self._solve_from_model(
                part, start, at_start, batch, tolerance
            )
        if hessian is not None:
            self._length = self._next_length(minima.points[-1] - start, hessian)
            self._at_start = Derivatives(minima.gradients[-1:], [hessian])
        return Solved(features, minima.points, minima.kkt, unique)

    def screen(self, solved: Solved, batch: Weights) -> int:
        valid = super().screen(solved, batch)
        if valid < len(batch):
            self._at_start = None
        return valid

    def _next_length(self, step: Vector, hessian: Matrix) -> int:
        """Return the next batch's length, a multiple of four, from how far this one's step went."""
        loss = self.problem.loss
        cells = loss.row_count * self.problem.width
        wanted_move = plan.batch_move(cells, wide=loss.wide) * loss.scale.unit
        (move,) = step_lengths(step[None], hessian)
        longest = min(2 * self._length, LONGEST_BATCH, BATCH_CELLS // len(hessian) ** 2)
        length = float(np.fmin(self._length * wanted_move / move, longest))
        return max(4 * round(length / 4), 4)

    def _solve_from_model(
        self,
        part: Problem[Likelihood],
        start: Vector,
        at_start: Derivatives | None,
        batch: Weights,
        tolerance: float,
    ) -> _Batch:
        """Solve a batch, from the guesses that the quadratic model at `start` gives."""
        if at_start is None:
            at_start = _precisions(part)[0].loss.derivatives(start[None], anchors=start[None])
        (gradient,), (hessian,) = at_start
        path = predicted_path(part, start, gradient, hessian, batch)
        anchors = np.array([0, max(np.count_nonzero(batch.penalised), 1)])
        guesses = lengthened(part.regulariser, path, hessian, self._lengthening)
        steps = SharedSteps(part, guesses, anchors, [hessian], batch)
        solved = _solve_together(part, steps, start, tolerance)
        actual_step = solved.minima.points[-1] - start
        self._lengthening = lengthening_of(path[-1] - start, actual_step, hessian)
        return solved


def _precisions(problem: Problem[Likelihood]) -> list[Problem[Likelihood]]:
    """Return the problem in each precision that it is worth solving in, the lowest first."""
    if not plan.starts_in_single_precision(problem.loss.row_count):
        return [problem]
    return [Problem(problem.loss.in_single_precision(), problem.regulariser), problem]


def _solve_exactly(
    problem: Problem[Likelihood], start: Vector, weights: Weights, tolerance: float
) -> tuple[Minima, bool]:
    """Return the minimum at one weight, by damped exact steps, and whether it is the only one."""
    steps = ExactSteps(problem)
    gradients = steps.negative_gradients(start[None])
    return minimise(steps, start[None], gradients, weights, tolerance), steps.unique


def _solve_one_by_one(
    problem: Problem[Likelihood], start: Vector, batch: Weights, tolerance: float
) -> _Batch:
    """Solve each point from the one before it."""
    solved = []
    unique = True
    for k in range(len(batch)):
        minimum, is_unique = _solve_exactly(problem, start, batch.at(k), tolerance)
        solved.append(minimum)
        unique &= is_unique
        (start,) = minimum.points
    return _Batch(Minima(*map(np.concatenate, zip(*solved, strict=True))), unique)


def _solve_together(
    problem: Problem[Likelihood], steps: SharedSteps, before: Vector, tolerance: float
) -> _Batch:
    """Solve a batch by shared steps, then by damped steps for each point that has not converged.

    Damping starts from the better of the point and its predecessor, which is `before` for point 0.
    """
    points = steps.points
    minima = Minima(points, np.zeros_like(points), np.full(len(points), np.inf))
    for in_precision in _precisions(problem):
        _take_shared_steps(in_precision, steps, minima, tolerance, is_last=in_precision is problem)
    unique = True
    for k in np.flatnonzero(~(minima.kkt <= tolerance)).tolist():
        starts = np.array([points[k - 1] if k else before, points[k]])
        of_safe, of_guess = objectives(problem, starts, steps.weights[np.array([k, k])])
        start = starts[1] if of_guess < of_safe else starts[0]
        minimum, is_unique = _solve_exactly(problem, start, steps.weights.at(k), tolerance)
        (points[k],), (minima.gradients[k],), (minima.kkt[k],) = minimum
        unique &= is_unique
    return _Batch(minima, unique, steps.last_hessian)


def _take_shared_steps(
    problem: Problem[Likelihood],
    steps: SharedSteps,
    minima: Minima,
    tolerance: float,
    *,
    is_last: bool,
) -> None:
    """Step the points until they converge or stall. If `is_last`, record them in `minima`."""
    points = steps.points
    moving = np.flatnonzero(steps.weights.penalised)
    previous_kkt = np.full(len(points), np.inf)
    for count in range(MOST_SHARED_STEPS):
        if not len(moving):
            break
        is_stale = steps.anchors_moved() > STALE_MOVE * problem.loss.scale.unit
        anchors = steps.anchor_points if is_stale else None
        gradients, hessians = problem.loss.derivatives(points[moving], anchors)
        if is_stale:
            steps.use(hessians)
        kkt = problem.violations(points[moving], gradients, steps.weights[moving])
        if is_last:
            minima.gradients[moving] = gradients
            minima.kkt[moving] = np.where(kkt <= tolerance, kkt, np.inf)
        if steps.last_hessian is None:
            break
        # The first steps also find the active set, and need not lower the violation.
        limit = 10 if is_stale or count < 2 else 0.7
        goes_on = (kkt > tolerance) & (kkt < limit * previous_kkt[moving])
        moving = moving[goes_on]
        kkt = kkt[goes_on]
        steps.take(moving, gradients[goes_on])
        rate = np.where(previous_kkt[moving] < np.inf, kkt / previous_kkt[moving], 0.01)
        previous_kkt[moving] = kkt
        if not is_last:
            # A point that this step should have settled waits for double precision.
            moving = moving[rate * kkt > tolerance]
