"""The quasi-Newton method along a path.

A batch is first solved loosely, which shows which features are in, and then tightly on those. A
plain lasso on a large table tries coordinate descent first.
"""

from collections.abc import Callable, Iterator

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.losses.sparse_loss import SparseLoss
from regx.engine.rows.sparse_products import BATCH_SIZE
from regx.engine.solvers.certificate import TARGET
from regx.engine.solvers.follower import ExactlyScreened, Solved, follow
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quasi_newton.rounds import SURVEY_TOLERANCE, Rounds
from regx.engine.solvers.quasi_newton.sweeps import suits_sweeps, swept
from regx.engine.solvers.weights import Weights

# A table that could also be fitted dense is solved this far, so that the two agree.
FINE_TOLERANCE = 1e-11
# A loose solution comes first if the doubtful candidates have this share of all the entries.
DOUBTFUL_SHARE = 0.05
# Before any solution, a feature is a candidate at this share of the L1 weight.
MAY_ENTER = 0.85
# With no L1 term a path bends slowly, and a batch may span this ratio of weights.
RIDGE_BATCH_RATIO = 100.0
# Coordinate descent has so many rounds, each from exact gradients, before L-BFGS takes over.
SWEPT_ROUNDS = 3

# Solves a separable penalty on a few features, from a start on them, at each weight of a batch.
ExactSolver = Callable[[Index, Vector, Weights], Matrix]


def quasi_newton_path(
    problem: Problem[SparseLoss], weights: Weights, start: Vector, solve_exactly: ExactSolver
) -> Iterator[Solved]:
    """Yield the minima at falling weights, from a point that is optimal at a larger penalty."""
    is_small = plan.could_be_dense(problem.loss.size, problem.width)
    if weights.has_l1 and not is_small and suits_sweeps(problem):
        by_columns = Problem(problem.loss.with_columns(), problem.regulariser)
        return follow(_SweepsFirst(by_columns, start, solve_exactly), weights)
    solver = _QuasiNewtonPath(problem, start, solve_exactly)
    if not weights.has_l1:
        solver.batch_ratio = RIDGE_BATCH_RATIO
    return follow(solver, weights, FINE_TOLERANCE if is_small else TARGET)


class _QuasiNewtonPath(ExactlyScreened[SparseLoss]):
    longest_batch = BATCH_SIZE
    batch_ratio = 6.0
    nearly_in = 0.95
    # A loose solution is taken again if a feature that was left out has this much pressure.
    missed_pressure = 1 + 5 * SURVEY_TOLERANCE

    def __init__(
        self, problem: Problem[SparseLoss], start: Vector, solve_exactly: ExactSolver
    ) -> None:
        super().__init__(problem, start)
        self._solve_exactly = solve_exactly
        self._is_new_batch = True
        # Where the last batch ended, in `_path_positions`, and the slope of the path there.
        self._position = 0.0
        self._trend = np.zeros_like(start)

    def candidates(self, needed: Mask, batch: Weights) -> Mask:
        if not self._is_new_batch:
            return super().candidates(needed, batch)
        self._start = self._points[0]
        self._points = self._extrapolated(batch)
        chosen: Mask = needed | (self._entry_l1[0] >= MAY_ENTER * batch.l1[-1])
        # Where few more are likely to enter, screening all the features costs more than they do.
        counts = self.problem.loss.counts
        many_in_doubt = counts[chosen & ~needed].sum() > DOUBTFUL_SHARE * counts.sum()
        if batch.has_l1 and many_in_doubt:
            return self._surveyed(chosen, batch)
        return chosen

    def screen(self, solved: Solved, batch: Weights) -> int:
        """Return the batch's length if every point passes, or else 0: a part is no cheaper."""
        self._is_new_batch = not self._failed.any()
        if not self._is_new_batch:
            return 0
        positions = _path_positions(batch)
        self._position = positions[-1]
        self._trend = np.zeros_like(self._trend)
        if len(batch) > 1 and positions[-1] < positions[-2]:
            self._trend = (self._points[-1] - self._points[-2]) / (positions[-1] - positions[-2])
        return super().screen(solved, batch)

    def _room(self, chosen: int) -> int:
        return self.problem.width

    def _minimise(
        self, features: Index, points: Matrix, gradients: Matrix, batch: Weights, tolerance: float
    ) -> tuple[Matrix, None]:
        if self._suits_exact_solver(len(features), batch):
            start = self._start[self.problem.regulariser.entries(features)]
            return self._solve_exactly(features, start, batch), None
        return Rounds(self.problem, features, batch).minima(points, tolerance), None

    def _suits_exact_solver(self, candidates: int, batch: Weights) -> bool:
        loss = self.problem.loss
        if not (self.problem.regulariser.separable and batch.has_l1):
            return False
        return plan.solves_candidates_exactly(
            candidates, loss.size, self.problem.width, is_least_squares=loss.is_least_squares
        )

    def _surveyed(self, chosen: Mask, batch: Weights) -> Mask:
        """Return fewer candidates: those that a loose solution shows to be in or nearly in."""
        regulariser = self.problem.regulariser
        while True:
            features = np.flatnonzero(chosen & regulariser.live)
            if self._suits_exact_solver(len(features), batch):
                return chosen
            start = self._start[regulariser.entries(features)]
            solved = self.solve(features, start, batch, SURVEY_TOLERANCE)
            pressure = self._pressure(batch).max(axis=0)
            if pressure[~chosen].max(initial=0.0) < self.missed_pressure:
                in_use = regulariser.in_use(features, solved.points)
                return np.asarray(in_use | (pressure > self.nearly_in))
            chosen = chosen | (pressure > self.nearly_in)

    def _extrapolated(self, batch: Weights) -> Matrix:
        """Return starts extrapolated from the last two points, stopped at zero or a bound."""
        regulariser = self.problem.regulariser
        points = self._start + np.outer(_path_positions(batch) - self._position, self._trend)
        if batch.has_l1 and regulariser.separable:
            points[:, :-1] *= points[:, :-1] * np.sign(self._start[:-1]) > 0
        low = regulariser.on_entries(regulariser.low, -np.inf)
        high = regulariser.on_entries(regulariser.high, np.inf)
        return np.asarray(np.clip(points, low, high))


class _SweepsFirst(_QuasiNewtonPath):
    """Tries coordinate descent first. Each round starts from the gradients of the last screen."""

    # Sweeps take a new feature in their stride.
    missed_pressure = 2.0

    def candidates(self, needed: Mask, batch: Weights) -> Mask:
        # A new batch has guesses, but only the gradient at the point before it.
        self._has_guesses = self._is_new_batch
        return super().candidates(needed, batch)

    def solve(self, features: Index, start: Vector, batch: Weights, tolerance: float) -> Solved:
        for done in range(SWEPT_ROUNDS + 1):
            self._sweeps = done < SWEPT_ROUNDS and not self._suits_exact_solver(
                len(features), batch
            )
            solved = super().solve(features, start, batch, tolerance)
            self._has_guesses = False
            if not self._sweeps or self._failed.any() or solved.kkt.max() <= tolerance:
                break
        return solved

    def _minimise(
        self, features: Index, points: Matrix, gradients: Matrix, batch: Weights, tolerance: float
    ) -> tuple[Matrix, None]:
        if not self._sweeps:
            return super()._minimise(features, points, gradients, batch, tolerance)
        regulariser = self.problem.regulariser
        starts = points
        if self._has_guesses:
            starts = np.tile(self._start[regulariser.entries(features)], (len(points), 1))
        model = self.problem.loss.column_model(features, starts, gradients)
        part = regulariser.take(features)
        return swept(model, part, starts, gradients, points, batch, tolerance), None


def _path_positions(weights: Weights) -> Vector:
    """Return the variable in which a path is nearly linear: its L1 weight, or sqrt(L2 weight)."""
    return weights.l1 if weights.has_l1 else np.sqrt(weights.l2)
