"""Paths of a likelihood, by Newton's method round the least-squares solvers.

A stretch of alphas is solved together. Its points share each pass over the rows, and take their
Hessians from a few anchors among them. The first passes are in single precision. A point that this
does not settle gets Newton's method in full.

With the rows in memory, a stretch is short, starts from the point before it, and works on the
columns likely to be in; last, the gradient of every column is checked. With streamed rows, it is
passes that cost, so the whole path is one stretch, and starts from a subsample's path.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.certificate import TOLERANCE, violations_of
from regx.engine.solvers.likelihood import Likelihood
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution, chain
from regx.engine.solvers.steps import (
    SharedSteps,
    exact_step,
    predicted_path,
    steps_length,
    with_intercept,
)
from regx.errors import Separated

# A stretch is made as long as should move a typical row's linear predictor by this much.
STRETCH_MOVE = 0.35
FIRST_STRETCH, LONGEST_STRETCH = 8, 32
# The room for the Gram matrices of a stretch's points.
STRETCH_CELLS = 1 << 24
# A column is a candidate if it would enter at this share of the stretch's last L1 weight.
NEARLY_IN = 0.8
# Hessians are taken again once their anchors have moved the predictors by this much.
STALE_MOVE = 0.05
SHARED_STEPS, FULL_STEPS = 25, 100
# The rounding of a gradient from the rows, as a share of the gradient's scale, in each precision.
ROUNDING, SINGLE_ROUNDING = 1e-12, 1e-7
# With fewer rows, a pass costs less than the steps, and single precision saves nothing.
SINGLE_PRECISION_ROWS = 2000
# Past this many candidates, and twice the rows, a Hessian costs more than it saves.
WIDEST_SHARED = 400
SUBSAMPLE_ROWS = 10_000
STREAMED_ANCHORS = 12


class _Stretch(NamedTuple):
    """Solved points, each with its gradient and its violation."""

    points: Matrix
    gradients: Matrix
    kkt: Vector
    unique: bool
    # Near the last point, if any was taken.
    hessian: Matrix | None = None


class _Last(NamedTuple):
    """The point before a stretch. `hessian` is on `columns`."""

    point: Vector
    gradient: Vector
    columns: Index = np.zeros(0, dtype=np.int64)
    hessian: Matrix | None = None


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

    def path(self, l1: Vector, l2: Vector, start: Vector, max_groups: int | None) -> Solution:
        """From a point that is optimal at a larger penalty, or nearly, down falling weights."""
        problem = self.problem
        # An overflow makes a step fail its test, and be shortened.
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            if self.likelihood.wide and not (l1.any() or problem.bounded):
                return self._in_row_space(l1, l2, start)
            stretches = self._held if self.likelihood.held else self._streamed
            return self._until(
                max_groups if l1[0] > 0 else None, stretches(l1, l2, start, max_groups)
            )

    def _until(self, max_groups: int | None, stretches: Iterable[_Stretch]) -> Solution:
        """The stretches as one, up to the first point with over `max_groups` groups."""
        parts, every = [], np.arange(self.problem.width)
        for found in stretches:
            u = found.points[:, :-1]
            parts.append(Solution(every, u, found.kkt, found.unique, found.points[:, -1]).trimmed())
            if max_groups is not None:
                over = [k for k, own in enumerate(u) if self.problem.groups_in(own) > max_groups]
                if over:
                    return chain([*parts[:-1], parts[-1].pick(slice(over[0] + 1))])
        return chain(parts)

    def _held(
        self, l1: Vector, l2: Vector, start: Vector, max_groups: int | None
    ) -> Iterator[_Stretch]:
        last = _Last(start, self.likelihood.derivatives(start[None]).gradients[0])
        done, length = 0, FIRST_STRETCH
        while done < len(l1):
            # A few points more are not worth a stretch of their own.
            cut = slice(done, done + length if done + 1.3 * length < len(l1) else None)
            found, columns = self._on_candidates(last, l1[cut], l2[cut])
            yield found
            done, step = done + len(found.kkt), found.points[-1] - last.point
            if found.hessian is not None:
                move = steps_length(step[None, np.append(columns, -1)], found.hessian)[0]
                longest = min(2 * length, LONGEST_STRETCH, STRETCH_CELLS // len(found.hessian) ** 2)
                length = max(4 * round(np.fmin(length * STRETCH_MOVE / move, longest) / 4), 4)
            last = _Last(found.points[-1], found.gradients[-1], columns, found.hessian)

    def _streamed(
        self, l1: Vector, l2: Vector, start: Vector, max_groups: int | None
    ) -> Iterator[_Stretch]:
        rows = max(SUBSAMPLE_ROWS, 20 * self.problem.width)
        subsample = self.likelihood.subsample(rows, start, self.problem.loss.y_norm)
        length = len(l1) if max_groups is None else LONGEST_STRETCH
        for done in range(0, len(l1), length):
            weights = l1[done : done + length], l2[done : done + length]
            guesses = np.tile(start, (len(weights[0]), 1))
            with suppress(Separated):
                found = Newton(subsample, self.problem, 1e-3).path(*weights, start, None)
                guesses = np.column_stack([found.on(np.arange(len(start) - 1)), found.at_mean])
            anchors = np.unique(np.linspace(0, len(guesses) - 1, STREAMED_ANCHORS).astype(int))
            stretch = self._together(guesses, anchors, [], start, *weights)
            yield stretch
            start = stretch.points[-1]

    def _on_candidates(self, last: _Last, l1: Vector, l2: Vector) -> tuple[_Stretch, Index]:
        """The stretch on all the columns, and the candidates that were enough for it."""
        problem = self.problem
        chosen = (last.point[:-1] != 0) | (problem.factor == 0) | (l1[-1] == 0)
        entry = problem.entry_l1(last.gradient[:-1])
        wanted = entry >= NEARLY_IN * l1[-1]
        while True:
            # The most pressing come first, so that a wide table's Gram matrix stays small.
            waiting = np.flatnonzero(wanted & ~chosen)
            most = max(100, int(chosen.sum()) // 2)
            chosen[waiting[np.argsort(-entry[waiting], kind="stable")[:most]]] = True
            # Leaving out a few columns saves less than checking them afterwards costs.
            chosen |= chosen.sum() > 0.8 * problem.width
            columns = np.flatnonzero(chosen & problem.loss.live)
            own = np.append(columns, problem.width)
            hessian = last.hessian if np.array_equal(columns, last.columns) else None
            found = self.take(columns)._from(last.point[own], last.gradient[own], hessian, l1, l2)
            if len(columns) == problem.width:
                return found, columns
            points = np.zeros((len(l1), len(last.point)))
            points[:, own] = found.points
            gradients = self.likelihood.derivatives(points).gradients
            ratios = problem.entry_l1(gradients[:, :-1]) / np.maximum(l1, 1e-300)[:, None]
            entry = ratios.max(axis=0)
            if not ((entry > 1) & ~chosen).any():
                return found._replace(points=points, gradients=gradients), columns
            wanted = entry > 0.95

    def _from(
        self, last: Vector, gradient: Vector, hessian: Matrix | None, l1: Vector, l2: Vector
    ) -> _Stretch:
        """Solve a stretch, starting where the quadratic model of the point before it leads."""
        if self.problem.width > max(2 * self.likelihood.rows, WIDEST_SHARED):
            return self._one_by_one(last, l1, l2)
        if hessian is None:
            (hessian,) = self._precisions[0].derivatives(last[None], last[None]).hessians
        guesses, penalised = np.tile(last, (len(l1) + 1, 1)), np.count_nonzero(l1 + l2)
        if penalised and _usable(hessian):
            penalty = with_intercept(self.problem, bool(l1.any()))
            weights = l1[:penalised], l2[:penalised]
            guesses[1 : penalised + 1] = predicted_path(penalty, last, gradient, hessian, *weights)
        anchors = np.array([0, max(penalised, 1)])
        return self._together(guesses, anchors, [hessian], last, l1, l2)

    def _one_by_one(self, last: Vector, l1: Vector, l2: Vector) -> _Stretch:
        """With far more candidates than rows, it is the rows that are the smaller model."""
        solved = []
        for weights in zip(l1, l2, strict=True):
            solved.append(self._in_full(last, *weights))
            last = solved[-1][0]
        points, gradients, kkt, unique = map(np.array, zip(*solved, strict=True))
        return _Stretch(points, gradients, kkt, bool(unique.all()))

    @property
    def _precisions(self) -> list[Likelihood]:
        if self.likelihood.rows < SINGLE_PRECISION_ROWS:
            return [self.likelihood]
        return [replace(self.likelihood, rough=True), self.likelihood]

    def _together(
        self,
        guesses: Matrix,
        anchors: Index,
        known: list[Matrix],
        last: Vector,
        l1: Vector,
        l2: Vector,
    ) -> _Stretch:
        """Step all the points in each pass, for as long as that pays.

        The guesses may start with solved points, which are anchors with `known` Hessians.
        """
        points, first = guesses[len(known) :], len(known)
        gradients, kkt = np.zeros_like(points), np.full(len(points), np.inf)
        penalty, hessians, steps = with_intercept(self.problem, bool(l1.any())), known, None
        anchored = guesses[anchors[first:]] + np.inf
        for rows in self._precisions if (l1 + l2).any() else ():
            moving, before = np.flatnonzero(l1 + l2), np.full(len(points), np.inf)
            for count in range(SHARED_STEPS):
                now_at = guesses[anchors[first:]]
                stale = (
                    steps is None
                    or steps_length(now_at - anchored, hessians[-1]).max() > STALE_MOVE
                )
                found = rows.derivatives(points[moving], now_at if stale else None)
                if stale:
                    anchored, hessians = now_at, [*known, *found.hessians]
                    steps = None
                    if all(map(_usable, hessians)):
                        steps = SharedSteps(penalty, guesses, anchors, hessians, rows.held)
                gradients[moving] = found.gradients
                now = self._violations(
                    points[moving], found.gradients, l1[moving], l2[moving], rows.rough
                )
                kkt[moving] = np.inf if rows.rough else now
                # The first steps also find the active set, and need not lower the violation.
                limit = 10 if stale or count < 2 else 0.7
                going = (now > self.tolerance) & (now < limit * before[moving])
                moving, now = moving[going], now[going]
                if steps is None or not len(moving):
                    break
                points[moving] = steps.step(
                    moving + first, points[moving], gradients[moving], l1[moving], l2[moving]
                )
                kkt[moving] = np.inf
                rate = np.where(before[moving] < np.inf, now / before[moving], 0.01)
                before[moving] = now
                # A point that this step should have settled waits for double precision.
                if rows.rough and not len(moving := moving[rate * now > self.tolerance]):
                    break
        unique = True
        for k in np.flatnonzero(~(kkt <= self.tolerance)):
            start = self._better(points[k - 1] if k else last, points[k], l1[k], l2[k])
            points[k], gradients[k], kkt[k], alone = self._in_full(start, l1[k], l2[k])
            unique &= alone
        return _Stretch(points, gradients, kkt, unique, hessians[-1] if steps else None)

    def _in_full(self, point: Vector, l1: float, l2: float) -> tuple[Vector, Vector, float, bool]:
        """Damped Newton steps: the minimum, its gradient and violation, and if it is unique."""
        likelihood, weights, unique = self.likelihood, (np.array([l1]), np.array([l2])), True
        here = likelihood.measure(point, point)
        for taken in range(FULL_STEPS + 1):
            kkt = float(self._violations(point[None], here.gradient[None], *weights)[0])
            if taken == FULL_STEPS or (kkt <= self.tolerance and l1 + l2 > 0):
                break
            moved, unique = exact_step(likelihood, self.problem, point, here, l1, l2)
            there = likelihood.measure(moved, point)
            if kkt <= self.tolerance:
                # Where the gradient is gone and the steps are not, the minimum is at infinity.
                if there.reach > 0.01:
                    raise Separated
                break
            # A step that moves no row's predictor by over 1 lowers these losses for certain.
            value = here.value + self._penalty(point, l1, l2)
            while (
                1 < there.reach < np.inf and not there.value + self._penalty(moved, l1, l2) < value
            ):
                moved = (point + moved) / 2
                there = likelihood.measure(moved, point)
            point, here = moved, there
        return point, here.gradient, kkt, unique

    def _better(self, safe: Vector, guess: Vector, l1: float, l2: float) -> Vector:
        """Of two points, the one with the lower objective."""
        values = self.likelihood.deviances(np.array([safe, guess])) / 2
        values += [self._penalty(point, l1, l2) for point in (safe, guess)]
        return guess if values[1] < values[0] else safe

    def _in_row_space(self, l1: Vector, l2: Vector, start: Vector) -> Solution:
        """A wide fit with no L1 term lies in the span of the rows, which has fewer directions."""
        problem, z = self.problem, self.likelihood.features()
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
            self.likelihood.with_features(np.vstack([z[free], turned])),
            narrow,
            self.tolerance / 100,
        )
        start = np.concatenate([start[free], (start[rest] * roots) @ basis, start[-1:]])
        found = newton._until(None, newton._held(l1, l2, start, None))
        narrow_u, points = found.on(np.arange(narrow.width)), np.zeros((len(l2), problem.width + 1))
        points[:, free], points[:, -1] = narrow_u[:, : len(free)], found.at_mean
        points[:, rest] = narrow_u[:, len(free) :] @ basis.T / roots
        kkt = self._violations(points, self.likelihood.derivatives(points).gradients, l1, l2)
        return Solution(
            np.arange(problem.width), points[:, :-1], kkt, bool(l2.all()), found.at_mean
        )

    def _penalty(self, point: Vector, l1: float, l2: float) -> float:
        u, problem = point[:-1], self.problem
        return float(l1 * problem.l1_factor @ np.abs(u) + l2 * problem.l2_factor @ u**2 / 2)

    def _violations(
        self, points: Matrix, gradients: Matrix, l1: Vector, l2: Vector, rough: bool = False
    ) -> Vector:
        problem = self.problem
        slack = (SINGLE_ROUNDING if rough else ROUNDING) * (problem.loss.y_norm + problem.curvature)
        return violations_of(
            problem, gradients[:, :-1], gradients[:, -1], points[:, :-1], l1, l2, slack
        )


def _usable(hessian: Matrix) -> bool:
    return bool(hessian[-1, -1] > 0 and np.isfinite(hessian).all())
