"""The lasso on wide rows: solve on likely columns, and screen all the others in one product."""

from typing import cast

import numpy as np

from regx.engine import plan
from regx.engine.arrays import EPS, Array, Index, Mask, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.losses.quadratic import Quadratic, RowQuadratic
from regx.engine.solvers.certificate import least_squares_violations
from regx.engine.solvers.follower import PathSolver, Solved, with_most_pressing
from regx.engine.solvers.least_squares.active_set import active_set_path
from regx.engine.solvers.least_squares.dual import dual_path, suits_dual
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights

# How many points are solved between screens, and how many columns join the candidates at least.
BATCH_LENGTH = 16
FEWEST_NEW_CANDIDATES = 128
SINGLE_EPS = float(np.finfo(np.float32).eps)


class WideLasso(PathSolver[Quadratic]):
    """The active set, or the dual solver, on candidates. Its loss is a `RowQuadratic`."""

    def __init__(
        self, problem: Problem[Quadratic], start: Vector, start_l1: float, max_groups: int | None
    ) -> None:
        super().__init__(problem, start)
        self.start_l1 = start_l1
        self._loss = cast(RowQuadratic, problem.loss)
        self._max_groups = max_groups
        self._largest_l1_factor = float(problem.regulariser.l1_factor.max()) or 1.0
        u = start[None, :-1]
        gradient = self._loss.slope_gradients(u)[0] if u.any() else self._loss.xty
        self._priority = problem.regulariser.entry_l1(gradient)

    def batch_length(self, ahead: Weights) -> int:
        return BATCH_LENGTH

    def candidates(self, needed: Mask, batch: Weights) -> Mask:
        room = max(len(self._loss.x), int(np.count_nonzero(needed))) // 2
        return with_most_pressing(needed, self._priority, max(room, FEWEST_NEW_CANDIDATES))

    def solve(self, features: Index, start: Vector, batch: Weights, tolerance: float) -> Solved:
        part = self.problem.take(features)
        active = int(np.count_nonzero(start))
        if plan.solves_for_residuals(active, len(self._loss.x)) and suits_dual(part, batch):
            u = dual_path(part, batch, start[:-1])
        else:
            u = active_set_path(part, batch, start[:-1], self._max_groups)
        self._fitted = u @ part.loss.rows[0].T
        kkt = least_squares_violations(part.loss, part.regulariser, u, batch[: len(u)])
        return Solved(features, np.column_stack([u, np.zeros(len(u))]), kkt)

    def screen(self, solved: Solved, batch: Weights) -> int:
        """Return how many leading points are optimal on every column, by a float32 product.

        A product of n terms, from vectors no longer than 1, is then within (n + 2) eps of the
        truth, and a column is cleared only if it is clear by more than that.
        """
        loss = self._loss
        residuals = self._fitted
        limit = _to_residuals(
            residuals, loss.y, solved.points, batch.l1, loss.y_norm, self._largest_l1_factor
        )
        gradients = residuals.astype(np.float32) @ loss.single_precision
        margin = (len(loss.y) + 2) * SINGLE_EPS
        is_candidate = np.zeros(loss.width, dtype=bool)
        is_candidate[solved.features] = True
        rising, falling = self.problem.regulariser.directed_inverses
        return _check_and_rank(
            gradients, margin, limit, rising, falling, is_candidate, self._priority
        )


@kernel(None)
def _to_residuals(
    fitted: Matrix, y: Vector, points: Matrix, l1: Vector, y_norm: float, largest_l1_factor: float
) -> float:
    """Turn `fitted` into scaled residuals in place, and return the gradient limit they share.

    A point's limit is its L1 weight plus its gradient's rounding error. The scaling makes all those
    limits equal, and no residual longer than 1.
    """
    longest = 0.0
    for a in range(len(fitted)):
        row = fitted[a]
        size = y_norm
        for j in range(points.shape[1]):
            size += abs(points[a, j])
        limit = l1[a] + (16 * EPS * size + 1e-300) / largest_l1_factor
        square = 0.0
        for i in range(len(y)):
            row[i] = (y[i] - row[i]) / limit
            square += row[i] * row[i]
        longest = max(longest, np.sqrt(square))
    shared = 1 / longest if longest else 1.0
    for a in range(len(fitted)):
        for i in range(len(y)):
            fitted[a, i] *= shared
    return shared


@kernel(None)
def _check_and_rank(
    gradients: Array,
    margin: float,
    limit: float,
    rising: Vector,
    falling: Vector,
    is_candidate: Mask,
    priority: Vector,
) -> int:
    """Count the leading points at which no column but a candidate can exceed the limit.

    Also write each column's `priority` for the next batch. If a point failed, the columns that
    failed it rank first, and then those with the largest gradients halfway from there to the end;
    later points are too far from the true path to tell. If none failed, each gradient is
    extrapolated at its recent rate.
    """
    points, width = gradients.shape
    valid = 0
    while valid < points:
        row = gradients[valid]
        failures = 0
        for j in range(width):
            may_enter = max((row[j] + margin) * rising[j], (margin - row[j]) * falling[j]) > limit
            # "And is no candidate", without a branch.
            failures += may_enter > is_candidate[j]
        if failures:
            break
        valid += 1
    row = gradients[min(valid, points - 1)]
    later = gradients[min((valid + points) // 2, points - 1)]
    earlier = gradients[max(points - 6, 0)]
    for j in range(width):
        now = max((row[j] + margin) * rising[j], (margin - row[j]) * falling[j])
        ahead = later[j] if valid < points else 2 * later[j] - earlier[j]
        priority[j] = 1e3 * now if now > limit else max(ahead * rising[j], -ahead * falling[j], now)
    return valid
