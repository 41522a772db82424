"""Newton's method on a likelihood, round the least-squares solvers.

A stretch of alphas is solved together. Its points share each pass over the rows, and take their
Hessians from a few anchors among them. The first passes are in single precision. A point that this
does not settle gets Newton's method in full.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.certificate import ROUNDING, SINGLE_ROUNDING, TOLERANCE, violations_of
from regx.engine.solvers.likelihood import Derivatives, Likelihood
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.steps import (
    SharedSteps,
    exact_step,
    lengthened,
    predicted_path,
    shortfall_of,
    usable,
    with_intercept,
)
from regx.errors import Separated

# Hessians are taken again once their anchors have moved a typical linear predictor by this much.
STALE_MOVE = 0.06
SHARED_STEPS, FULL_STEPS = 25, 100
# A step that moves a predictor this far has found no curvature, as on the way to infinity.
FLAT_REACH = 1e12
# With fewer rows, a pass costs less than the steps, and single precision saves nothing.
SINGLE_PRECISION_ROWS = 2000
# Past this many candidates, and twice the rows, a Hessian costs more than it saves.
WIDEST_SHARED = 400


class Stretch(NamedTuple):
    """Solved points, each with its gradient and its violation."""

    points: Matrix
    gradients: Matrix
    kkt: Vector
    unique: bool
    # Near the last point, if any was taken.
    hessian: Matrix | None = None
    # Of its predicted path: see `shortfall_of`.
    shortfall: float = 0.0


@dataclass(frozen=True)
class Newton:
    likelihood: Likelihood
    # Only its penalty and bounds are used, and the scale of its loss.
    problem: Problem
    tolerance: float = 0.9 * TOLERANCE

    def take(self, columns: Index) -> "Newton":
        if len(columns) == self.problem.width:
            return self
        return Newton(self.likelihood.take(columns), self.problem.take(columns), self.tolerance)

    def after(
        self, last: Vector, known: Derivatives | None, shortfall: float, l1: Vector, l2: Vector
    ) -> Stretch:
        """Solve a stretch, starting where the quadratic model of the point before it leads.

        That point's derivatives may be `known`, and `shortfall` is that of the stretch before.
        """
        if self.problem.width > max(2 * self.likelihood.rows, WIDEST_SHARED):
            return self._one_by_one(last, l1, l2)
        (gradient,), (hessian,) = known or self._precisions[0].derivatives(last[None], last[None])
        guesses, penalised = np.tile(last, (len(l1) + 1, 1)), np.count_nonzero(l1 + l2)
        if penalised and usable(hessian):
            penalty = with_intercept(self.problem, bool(l1.any()))
            weights = l1[:penalised], l2[:penalised]
            guesses[1 : penalised + 1] = predicted_path(penalty, last, gradient, hessian, *weights)
        anchors = np.array([0, max(penalised, 1)])
        step, guesses = guesses[-1] - last, lengthened(self.problem, guesses, hessian, shortfall)
        found = self.together(guesses, anchors, [hessian], last, l1, l2)
        return found._replace(shortfall=shortfall_of(step, found.points[-1] - last, hessian))

    def _one_by_one(self, last: Vector, l1: Vector, l2: Vector) -> Stretch:
        """With far more candidates than rows, it is the rows that are the smaller model."""
        solved = []
        for weights in zip(l1, l2, strict=True):
            solved.append(self._in_full(last, *weights))
            last = solved[-1][0]
        points, gradients, kkt, unique = map(np.array, zip(*solved, strict=True))
        return Stretch(points, gradients, kkt, bool(unique.all()))

    @property
    def _precisions(self) -> list[Likelihood]:
        if self.likelihood.rows < SINGLE_PRECISION_ROWS:
            return [self.likelihood]
        return [replace(self.likelihood, rough=True), self.likelihood]

    def together(
        self,
        guesses: Matrix,
        anchors: Index,
        known: list[Matrix],
        last: Vector,
        l1: Vector,
        l2: Vector,
    ) -> Stretch:
        """Step all the points in each pass, and finish any that are left one by one.

        The guesses may start with solved points, which are anchors with `known` Hessians.
        """
        steps = SharedSteps(self.problem, guesses, anchors, known, l1, l2, self.likelihood.held)
        points, unique = steps.points, True
        gradients, kkt = np.zeros_like(points), np.full(len(points), np.inf)
        for rows in self._precisions:
            self._step_all(rows, steps, gradients, kkt)
        for k in np.flatnonzero(~(kkt <= self.tolerance)):
            start = self._better(points[k - 1] if k else last, points[k], l1[k], l2[k])
            points[k], gradients[k], kkt[k], alone = self._in_full(start, l1[k], l2[k])
            unique &= alone
        return Stretch(points, gradients, kkt, unique, steps.last_hessian)

    def _step_all(
        self, rows: Likelihood, steps: SharedSteps, gradients: Matrix, kkt: Vector
    ) -> None:
        """Step for as long as that pays; write the gradient and violation of each settled point."""
        points, l1, l2 = steps.points, steps.l1, steps.l2
        moving, before = np.flatnonzero(l1 + l2), np.full(len(points), np.inf)
        for count in range(SHARED_STEPS):
            if not len(moving):
                break
            stale = steps.anchors_moved() > STALE_MOVE
            found = rows.derivatives(points[moving], steps.anchor_points if stale else None)
            if stale:
                steps.use(found.hessians)
            gradients[moving] = found.gradients
            now = self.violations(
                points[moving], found.gradients, l1[moving], l2[moving], rows.rough
            )
            kkt[moving] = np.where((now <= self.tolerance) & (not rows.rough), now, np.inf)
            if steps.last_hessian is None:
                break
            # The first steps also find the active set, and need not lower the violation.
            limit = 10 if stale or count < 2 else 0.7
            going = (now > self.tolerance) & (now < limit * before[moving])
            moving, now = moving[going], now[going]
            steps.take(moving, gradients[moving])
            rate = np.where(before[moving] < np.inf, now / before[moving], 0.01)
            before[moving] = now
            if rows.rough:
                # A point that this step should have settled waits for double precision.
                moving = moving[rate * now > self.tolerance]

    def _in_full(self, point: Vector, l1: float, l2: float) -> tuple[Vector, Vector, float, bool]:
        """Damped Newton steps: the minimum, its gradient and violation, and if it is unique."""
        likelihood, weights, unique = self.likelihood, (np.array([l1]), np.array([l2])), True
        here = likelihood.measure(point, point)
        for taken in range(FULL_STEPS + 1):
            kkt = float(self.violations(point[None], here.gradient[None], *weights)[0])
            if taken == FULL_STEPS or (kkt <= self.tolerance and l1 + l2 > 0):
                break
            moved, unique = exact_step(likelihood, self.problem, point, here, l1, l2)
            there = likelihood.measure(moved, point)
            if there.reach > FLAT_REACH and l1 + l2 == 0:
                raise Separated
            if kkt <= self.tolerance:
                # Where the gradient is gone and the steps are not, the minimum is at infinity.
                if there.reach > 0.01:
                    raise Separated
                break
            # A step that moves no row's predictor by over 1 lowers these losses for certain.
            value, step = here.value + self._penalty(point, l1, l2), moved - point
            while (
                1 < there.reach < np.inf and not there.value + self._penalty(moved, l1, l2) < value
            ):
                moved = point + (step := step / 2)
                there = likelihood.measure(moved, point)
            point, here = moved, there
        return point, here.gradient, kkt, unique

    def _better(self, safe: Vector, guess: Vector, l1: float, l2: float) -> Vector:
        """Of two points, the one with the lower objective."""
        values = self.likelihood.deviances(np.array([safe, guess])) / 2
        values += [self._penalty(point, l1, l2) for point in (safe, guess)]
        return guess if values[1] < values[0] else safe

    def _penalty(self, point: Vector, l1: float, l2: float) -> float:
        u, problem = point[:-1], self.problem
        return float(l1 * problem.l1_factor @ np.abs(u) + l2 * problem.l2_factor @ u**2 / 2)

    def violations(
        self, points: Matrix, gradients: Matrix, l1: Vector, l2: Vector, rough: bool = False
    ) -> Vector:
        problem = self.problem
        slack = (SINGLE_ROUNDING if rough else ROUNDING) * (problem.loss.y_norm + problem.curvature)
        return violations_of(
            problem, gradients[:, :-1], gradients[:, -1], points[:, :-1], l1, l2, slack
        )
