"""Whole paths of a likelihood, as stretches for Newton's method.

With the rows in memory, a stretch is short, starts from the point before it, and works on the
columns likely to be in; last, every other column is screened. With streamed rows, it is
passes that cost, so the whole path is one stretch, and starts from a subsample's path.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.solvers.likelihood import Derivatives
from regx.engine.solvers.newton import Newton, Stretch
from regx.engine.solvers.row_space import RowSpace
from regx.engine.solvers.screen import Trend, screen
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.steps import steps_length
from regx.engine.solvers.stretches import joined
from regx.errors import Separated

# A stretch is made as long as should move a typical row's linear predictor by this much.
STRETCH_MOVE = 0.3
FIRST_STRETCH, LONGEST_STRETCH = 8, 32
# The room for the Gram matrices of a stretch's points.
STRETCH_CELLS = 1 << 24
# A column is a candidate if it is heading for this share of the last L1 weight of the stretch.
NEARLY_IN = 0.85
# Past this share of the columns, all of them are candidates.
MOST_CANDIDATES = 0.6
STREAMED_ANCHORS = 12


def likelihood_path(
    newton: Newton, l1: Vector, l2: Vector, start: Vector, max_groups: int | None = None
) -> Solution:
    """From a point that is optimal at a larger penalty, or nearly, down falling weights."""
    max_groups = max_groups if l1[0] > 0 else None
    # An overflow makes a step fail its test, and be shortened.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if newton.likelihood.wide and not (l1.any() or newton.problem.bounded):
            return _in_row_space(newton, l1, l2, start)
        if newton.likelihood.held:
            return joined(newton.problem, _held(newton, l1, l2, start), max_groups)
        length = len(l1) if max_groups is None else LONGEST_STRETCH
        return joined(newton.problem, _streamed(newton, l1, l2, start, length), max_groups)


def _solution(found: Stretch, columns: Index) -> Solution:
    u, at_mean = found.points[:, :-1], found.points[:, -1]
    return Solution(columns, u, found.kkt, found.unique, at_mean).trimmed()


def _held(newton: Newton, l1: Vector, l2: Vector, start: Vector) -> Iterator[Solution]:
    """Each stretch is kept up to the first point that needs a column beyond its candidates."""
    likelihood, problem = newton.likelihood, newton.problem
    gradient = likelihood.derivatives(start[None]).gradients[0, :-1]
    trend, needed = Trend(0.0, gradient, np.zeros(problem.width)), start[:-1] != 0
    last, done, length, shortfall = start, 0, FIRST_STRETCH, 0.0
    columns, known = np.zeros(0, dtype=np.int64), None
    while done < len(l1):
        # A few points more are not worth a stretch of their own.
        cut = slice(done, done + length if done + 1.5 * length < len(l1) else None)
        before, columns = columns, _candidates(newton, needed, trend, l1[cut])
        own, known = np.append(columns, -1), known if np.array_equal(columns, before) else None
        found = newton.take(columns).after(last[own], known, shortfall, l1[cut], l2[cut])
        valid, needed, shortfall = len(found.kkt), problem.loss.live, found.shortfall
        if len(columns) < np.count_nonzero(problem.loss.live):
            valid, missed, trend = screen(likelihood, problem, columns, found.points, l1[cut])
            # Without progress the candidates only grow, so the loop ends.
            needed = np.zeros(problem.width, dtype=bool)
            needed[columns] = found.points[valid - 1 :, :-1].any(axis=0) if valid else True
            needed[_most_pressing(newton, needed, missed, trend.gradient)] = True
        known = None
        if found.hessian is not None:
            length = _next_length(newton, length, found.points[-1] - last[own], found.hessian)
            if valid == len(found.kkt):
                known = Derivatives(found.gradients[-1:], [found.hessian])
        if valid:
            yield _solution(found, columns).pick(slice(valid))
            last, done = np.zeros_like(start), done + valid
            last[own] = found.points[valid - 1]


def _next_length(newton: Newton, length: int, step: Vector, hessian: Matrix) -> int:
    # On a wide table, it is checking all the columns after each stretch that costs.
    target = STRETCH_MOVE * (3 if newton.likelihood.wide else 1)
    move = steps_length(step[None], hessian)[0]
    longest = min(2 * length, LONGEST_STRETCH, STRETCH_CELLS // len(hessian) ** 2)
    return max(4 * round(float(np.fmin(length * target / move, longest)) / 4), 4)


def _candidates(newton: Newton, needed: Mask, trend: Trend, l1: Vector) -> Index:
    """The columns that are needed, and those that look like entering at these L1 weights."""
    problem = newton.problem
    chosen = needed | (problem.factor == 0) | (l1[-1] == 0)
    wanted = problem.entry_l1(trend.at(l1[-1])) >= NEARLY_IN * l1[-1]
    halfway = trend.at(l1[len(l1) // 2])
    chosen[_most_pressing(newton, chosen, np.flatnonzero(wanted & ~chosen), halfway)] = True
    # Leaving out a few columns saves less than checking them afterwards costs.
    chosen |= np.count_nonzero(chosen) > MOST_CANDIDATES * problem.width
    return np.flatnonzero(chosen & problem.loss.live)


def _most_pressing(newton: Newton, chosen: Mask, waiting: Index, gradient: Vector) -> Index:
    """As many of the waiting columns as are worth a larger Hessian. Few rows let few enter."""
    count, rows = np.count_nonzero(chosen), newton.likelihood.rows
    most = min(max(100, 2 * count), max(32, rows // 8, count // 3))
    entry = newton.problem.entry_l1(gradient)[waiting]
    return waiting[np.argsort(-entry, kind="stable")[:most]]


def _streamed(
    newton: Newton, l1: Vector, l2: Vector, start: Vector, length: int
) -> Iterator[Solution]:
    for done in range(0, len(l1), length):
        weights = l1[done : done + length], l2[done : done + length]
        guesses = np.tile(start, (len(weights[0]), 1))
        if (subsample := newton.likelihood.subsample) is not None:
            with suppress(Separated):
                found = likelihood_path(Newton(subsample, newton.problem, 1e-3), *weights, start)
                guesses = np.column_stack([found.on(np.arange(len(start) - 1)), found.at_mean])
        anchors = np.unique(np.linspace(0, len(guesses) - 1, STREAMED_ANCHORS).astype(int))
        stretch = newton.together(guesses, anchors, [], start, *weights)
        yield _solution(stretch, np.arange(len(start) - 1))
        start = stretch.points[-1]


def _in_row_space(newton: Newton, l1: Vector, l2: Vector, start: Vector) -> Solution:
    """A wide fit with no L1 term lies in the span of the rows, which has fewer directions."""
    problem, space = newton.problem, RowSpace.of(newton.likelihood, newton.problem)
    turned = Newton(space.likelihood, space.problem, newton.tolerance / 100)
    found = joined(space.problem, _held(turned, l1, l2, space.narrowed(start)), None)
    points = space.widened(
        np.column_stack([found.on(np.arange(space.problem.width)), found.at_mean])
    )
    kkt = newton.violations(points, newton.likelihood.derivatives(points).gradients, l1, l2)
    return Solution(np.arange(problem.width), points[:, :-1], kkt, bool(l2.all()), found.at_mean)
