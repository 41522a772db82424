"""Whole paths of a likelihood, as stretches for Newton's method.

With the rows in memory, a stretch is short, starts from the point before it, and works on the
columns likely to be in; last, the gradient of every column is checked. With streamed rows, it is
passes that cost, so the whole path is one stretch, and starts from a subsample's path.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.newton import Newton, Stretch
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution, chain
from regx.engine.solvers.steps import steps_length
from regx.errors import Separated

# A stretch is made as long as should move a typical row's linear predictor by this much.
STRETCH_MOVE = 0.3
FIRST_STRETCH, LONGEST_STRETCH = 8, 32
# The room for the Gram matrices of a stretch's points.
STRETCH_CELLS = 1 << 24
# A column is a candidate if it would enter at this share of the stretch's last L1 weight.
NEARLY_IN = 0.8
STREAMED_ANCHORS = 12


class _Last(NamedTuple):
    """The point before a stretch. `hessian` is on `columns`."""

    point: Vector
    gradient: Vector
    columns: Index = np.zeros(0, dtype=np.int64)
    hessian: Matrix | None = None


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
            return _joined(newton.problem, _held(newton, l1, l2, start), max_groups)
        length = len(l1) if max_groups is None else LONGEST_STRETCH
        return _joined(newton.problem, _streamed(newton, l1, l2, start, length), max_groups)


def _joined(problem: Problem, stretches: Iterable[Stretch], max_groups: int | None) -> Solution:
    """The stretches as one, up to the first point with over `max_groups` groups."""
    parts, every = [], np.arange(problem.width)
    for found in stretches:
        u = found.points[:, :-1]
        parts.append(Solution(every, u, found.kkt, found.unique, found.points[:, -1]).trimmed())
        if max_groups is not None:
            over = [k for k, own in enumerate(u) if problem.groups_in(own) > max_groups]
            if over:
                return chain([*parts[:-1], parts[-1].pick(slice(over[0] + 1))])
    return chain(parts)


def _held(newton: Newton, l1: Vector, l2: Vector, start: Vector) -> Iterator[Stretch]:
    last = _Last(start, newton.likelihood.derivatives(start[None]).gradients[0])
    done, length = 0, FIRST_STRETCH
    # On a wide table, it is checking all the columns after each stretch that costs.
    target = STRETCH_MOVE * (2 if newton.likelihood.wide else 1)
    while done < len(l1):
        # A few points more are not worth a stretch of their own.
        cut = slice(done, done + length if done + 1.3 * length < len(l1) else None)
        found, columns = _on_candidates(newton, last, l1[cut], l2[cut])
        yield found
        done, step = done + len(found.kkt), found.points[-1] - last.point
        if found.hessian is not None:
            move = steps_length(step[None, np.append(columns, -1)], found.hessian)[0]
            longest = min(2 * length, LONGEST_STRETCH, STRETCH_CELLS // len(found.hessian) ** 2)
            length = max(4 * round(np.fmin(length * target / move, longest) / 4), 4)
        last = _Last(found.points[-1], found.gradients[-1], columns, found.hessian)


def _streamed(
    newton: Newton, l1: Vector, l2: Vector, start: Vector, length: int
) -> Iterator[Stretch]:
    for done in range(0, len(l1), length):
        weights = l1[done : done + length], l2[done : done + length]
        guesses = np.tile(start, (len(weights[0]), 1))
        if (subsample := newton.likelihood.subsample) is not None:
            with suppress(Separated):
                found = likelihood_path(Newton(subsample, newton.problem, 1e-3), *weights, start)
                guesses = np.column_stack([found.on(np.arange(len(start) - 1)), found.at_mean])
        anchors = np.unique(np.linspace(0, len(guesses) - 1, STREAMED_ANCHORS).astype(int))
        stretch = newton.together(guesses, anchors, [], start, *weights)
        yield stretch
        start = stretch.points[-1]


def _on_candidates(newton: Newton, last: _Last, l1: Vector, l2: Vector) -> tuple[Stretch, Index]:
    """The stretch on all the columns, and the candidates that were enough for it."""
    problem = newton.problem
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
        found = newton.take(columns).after(last.point[own], last.gradient[own], hessian, l1, l2)
        if len(columns) == problem.width:
            return found, columns
        points = np.zeros((len(l1), len(last.point)))
        points[:, own] = found.points
        gradients = newton.likelihood.derivatives(points).gradients
        ratios = problem.entry_l1(gradients[:, :-1]) / np.maximum(l1, 1e-300)[:, None]
        entry = ratios.max(axis=0)
        if not ((entry > 1) & ~chosen).any():
            return found._replace(points=points, gradients=gradients), columns
        wanted = entry > 0.95


def _in_row_space(newton: Newton, l1: Vector, l2: Vector, start: Vector) -> Solution:
    """A wide fit with no L1 term lies in the span of the rows, which has fewer directions."""
    problem, z = newton.problem, newton.likelihood.features()
    free, rest = (np.flatnonzero(problem.loss.live & own) for own in (problem.free, ~problem.free))
    roots = np.sqrt(problem.l2_factor[rest])
    basis, turned = np.linalg.qr(z[rest] / roots[:, None])
    narrow = problem.take(np.append(free, rest[: len(turned)]))
    narrow = replace(
        narrow, penalty_scale=np.ones(narrow.width), factor=np.sign(narrow.factor), whole=None
    )
    turned_newton = Newton(
        newton.likelihood.with_features(np.vstack([z[free], turned])),
        narrow,
        newton.tolerance / 100,
    )
    start = np.concatenate([start[free], (start[rest] * roots) @ basis, start[-1:]])
    found = _joined(narrow, _held(turned_newton, l1, l2, start), None)
    narrow_u, points = found.on(np.arange(narrow.width)), np.zeros((len(l2), problem.width + 1))
    points[:, free], points[:, -1] = narrow_u[:, : len(free)], found.at_mean
    points[:, rest] = narrow_u[:, len(free) :] @ basis.T / roots
    kkt = newton.violations(points, newton.likelihood.derivatives(points).gradients, l1, l2)
    return Solution(np.arange(problem.width), points[:, :-1], kkt, bool(l2.all()), found.at_mean)
