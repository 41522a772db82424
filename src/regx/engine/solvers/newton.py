"""Paths of a likelihood, by Newton's method round the least-squares solvers.

A stretch of alphas is solved together, on the columns likely to be in. Its points share one Hessian
and each pass over the rows, so that a pass is two matrix products. A point that this does not
settle gets Newton's method in full. Last, the gradient of every column is checked.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.certificate import TOLERANCE, violations_of
from regx.engine.solvers.likelihood import Likelihood, QuadraticModel
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution, chain
from regx.errors import Separated

STRETCH = 10
# A column is a candidate if it would enter at this share of the stretch's last L1 weight.
NEARLY_IN = 0.8
SHARED_STEPS, FULL_STEPS = 25, 100
# The rounding of a gradient from the rows, as a share of the gradient's scale.
ROUNDING = 1e-12


class _Stretch(NamedTuple):
    """Solved points, each with its gradient and its violation."""

    points: Matrix
    gradients: Matrix
    kkt: Vector
    unique: bool


@dataclass(frozen=True)
class Newton:
    likelihood: Likelihood
    # Only its penalty and bounds are used, and the scale of its loss.
    problem: Problem
    tolerance: float = 0.9 * TOLERANCE

    def take(self, columns: Index) -> "Newton":
        return Newton(self.likelihood.take(columns), self._bare.take(columns), self.tolerance)

    @cached_property
    def _bare(self) -> Problem:
        """The problem without the rows of its loss, which `take` would copy for nothing."""
        loss = replace(self.problem.loss, cross=None, x=None, y=None)
        return replace(self.problem, loss=loss)

    def path(self, l1: Vector, l2: Vector, start: Vector, max_groups: int | None) -> Solution:
        """From a point that is optimal at a larger penalty, or nearly, down falling weights."""
        problem = self.problem
        # An overflow makes a step fail its test, and be shortened.
        with np.errstate(over="ignore", invalid="ignore"):
            if problem.loss.wide and l2.all() and not (l1.any() or problem.bounded):
                return self._in_row_space(l1, l2, start)
            return self._in_stretches(l1, l2, start, max_groups)

    def _in_stretches(
        self, l1: Vector, l2: Vector, start: Vector, max_groups: int | None
    ) -> Solution:
        recent, gradient, parts = start[None], self.likelihood.gradient(start[None])[0], []
        for first in range(0, len(l1), STRETCH):
            cut = slice(first, first + STRETCH)
            guesses = self._extrapolated(recent, (l1 + l2)[max(first - 2, 0) : cut.stop])
            found = self._on_candidates(guesses, recent[-1], gradient, l1[cut], l2[cut])
            recent, gradient = found.points[-2:], found.gradients[-1]
            u, every = found.points[:, :-1], np.arange(self.problem.width)
            parts.append(Solution(every, u, found.kkt, found.unique, found.points[:, -1]).trimmed())
            if max_groups is not None and l1[0] > 0:
                over = [k for k, own in enumerate(u) if self.problem.groups_in(own) > max_groups]
                if over:
                    parts[-1] = parts[-1].pick(slice(over[0] + 1))
                    break
        return chain(parts)

    def _extrapolated(self, recent: Matrix, weights: Vector) -> Matrix:
        """Guesses at the next points. With two recent points, `weights` starts with theirs."""
        if len(recent) < 2:
            return np.tile(recent, (len(weights), 1))
        ahead = (
            np.log(weights[2:] / weights[1]) / np.log(weights[1] / weights[0])
            if weights.all()
            else 0 * weights[2:]
        )
        guesses = recent[1] + np.minimum(ahead, STRETCH)[:, None] * (recent[1] - recent[0])
        u = guesses[:, :-1]
        u[:] = np.clip(
            np.where(u * recent[1, :-1] > 0, u, 0.0), self.problem.low, self.problem.high
        )
        return np.asarray(guesses)

    def _on_candidates(
        self, guesses: Matrix, last: Vector, gradient: Vector, l1: Vector, l2: Vector
    ) -> _Stretch:
        """`last` is the point before the stretch, and `gradient` is its own."""
        problem = self.problem
        chosen = (last[:-1] != 0) | (problem.factor == 0) | (l1[-1] == 0)
        entry = problem.entry_l1(gradient[:-1])
        wanted = entry >= NEARLY_IN * l1[-1]
        while True:
            # The most pressing come first, so that a wide table's Gram matrix stays small.
            waiting = np.flatnonzero(wanted & ~chosen)
            most = max(100, int(chosen.sum()))
            chosen[waiting[np.argsort(-entry[waiting], kind="stable")[:most]]] = True
            # Leaving out a few columns saves less than checking them afterwards costs.
            chosen |= 2 * chosen.sum() > problem.width
            columns = np.flatnonzero(chosen & problem.loss.live)
            own = np.append(columns, problem.width)
            found = self.take(columns)._together(guesses[:, own], last[own], l1, l2)
            if len(columns) == problem.width:
                return found
            guesses = np.zeros_like(guesses)
            guesses[:, own] = found.points
            gradients = self.likelihood.gradient(guesses)
            ratios = problem.entry_l1(gradients[:, :-1]) / np.maximum(l1, 1e-300)[:, None]
            entry = ratios.max(axis=0)
            if not ((entry > 1) & ~chosen).any():
                kkt = self._violations(guesses, gradients, l1, l2)
                return _Stretch(guesses, gradients, kkt, found.unique)
            wanted = entry > 0.95

    def _together(self, points: Matrix, last: Vector, l1: Vector, l2: Vector) -> _Stretch:
        """Step every point with the middle one's Hessian, for as long as that pays."""
        points, gradients = points.copy(), self.likelihood.gradient(points)
        kkt = self._violations(points, gradients, l1, l2)
        moving = np.flatnonzero((kkt > self.tolerance) & (kkt < np.inf) & (l1 + l2 > 0))
        if len(moving) and self.problem.width:
            model = QuadraticModel(self.likelihood, self.problem, points[moving[len(moving) // 2]])
            for count in range(SHARED_STEPS):
                moved = np.array(
                    [model.step(points[k], gradients[k], l1[k], l2[k]) for k in moving]
                )
                points[moving], gradients[moving] = moved, self.likelihood.gradient(moved)
                before = kkt[moving]
                kkt[moving] = now = self._violations(
                    moved, gradients[moving], l1[moving], l2[moving]
                )
                # The first steps also find the active set, and need not lower the violation.
                moving = moving[
                    (now > self.tolerance) & (now < (0.7 if count > 1 else 10) * before)
                ]
                if not len(moving):
                    break
        unique = True
        for k in np.flatnonzero(~(kkt <= self.tolerance) | (l1 + l2 == 0)):
            start = min(
                points[k - 1] if k else last, points[k], key=partial(self._value, l1[k], l2[k])
            )
            points[k], gradients[k], kkt[k], alone = self._in_full(start, l1[k], l2[k])
            unique &= alone
        return _Stretch(points, gradients, kkt, unique)

    def _in_full(self, point: Vector, l1: float, l2: float) -> tuple[Vector, Vector, float, bool]:
        """Damped Newton steps: the minimum, its gradient and violation, and if it is unique."""
        weights, unique = (np.array([l1]), np.array([l2])), True
        for taken in range(FULL_STEPS + 1):
            gradient = self.likelihood.gradient(point[None])
            kkt = float(self._violations(point[None], gradient, *weights)[0])
            if taken == FULL_STEPS or (kkt <= self.tolerance and l1 + l2 > 0):
                break
            model = QuadraticModel(self.likelihood, self.problem, point)
            moved, unique = model.exact_step(gradient[0], l1, l2)
            reach = float(np.abs(self.likelihood.predictor(moved - point)).max())
            if kkt <= self.tolerance:
                # Where the gradient is gone and the steps are not, the minimum is at infinity.
                if reach > 0.01:
                    raise Separated
                break
            # A step that moves no row's predictor by over 1 lowers these losses for certain.
            value = self._value(l1, l2, point)
            while 1 < reach < np.inf and not self._value(l1, l2, moved) < value:
                moved, reach = (point + moved) / 2, reach / 2
            point = moved
        return point, gradient[0], kkt, unique

    def _in_row_space(self, l1: Vector, l2: Vector, start: Vector) -> Solution:
        """A wide ridge fit lies in the span of the rows, so that many directions are enough."""
        problem, z = self.problem, self.likelihood.z
        free, rest = (
            np.flatnonzero(problem.loss.live & own) for own in (problem.free, ~problem.free)
        )
        roots = np.sqrt(problem.l2_factor[rest])
        basis, turned = np.linalg.qr(z[rest] / roots[:, None])
        narrow = problem.take(np.append(free, rest[: len(turned)]))
        narrow = replace(
            narrow, penalty_scale=np.ones(narrow.width), factor=np.sign(narrow.factor), whole=None
        )
        newton = Newton(
            replace(self.likelihood, z=np.vstack([z[free], turned])), narrow, self.tolerance / 100
        )
        start = np.concatenate([start[free], (start[rest] * roots) @ basis, start[-1:]])
        found = newton._in_stretches(l1, l2, start, None)
        narrow_u, points = found.on(np.arange(narrow.width)), np.zeros((len(l2), problem.width + 1))
        points[:, free], points[:, -1] = narrow_u[:, : len(free)], found.at_mean
        points[:, rest] = narrow_u[:, len(free) :] @ basis.T / roots
        kkt = self._violations(points, self.likelihood.gradient(points), l1, l2)
        return Solution(np.arange(problem.width), points[:, :-1], kkt, at_mean=found.at_mean)

    def _value(self, l1: float, l2: float, point: Vector) -> float:
        u, problem = point[:-1], self.problem
        penalty = l1 * problem.l1_factor @ np.abs(u) + l2 * problem.l2_factor @ u**2 / 2
        value = self.likelihood.value(self.likelihood.predictor(point)) + float(penalty)
        return math.inf if math.isnan(value) else value

    def _violations(self, points: Matrix, gradients: Matrix, l1: Vector, l2: Vector) -> Vector:
        problem = self.problem
        slack = ROUNDING * (problem.loss.y_norm + problem.curvature)
        return violations_of(
            problem, gradients[:, :-1], gradients[:, -1], points[:, :-1], l1, l2, slack
        )
