"""Whole paths of the multinomial loss, as stretches for Newton's method."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.lockstep import side_by_side
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.class_likelihood import ClassLikelihood, Evaluated
from regx.engine.solvers.class_newton import ClassPenalty, Solved, minimise
from regx.engine.solvers.row_space import RowSpace
from regx.engine.solvers.solution import Solution, chain
from regx.errors import Separated

# Weights within this ratio of each other are solved together, up to so many.
STRETCH_RATIO, LONGEST_STRETCH = 2.0, 8
# A block is a candidate if its gradient is this near to the stretch's last L1 weight.
NEARLY_IN = 0.9
# On the way to a distant weight, each step is at most this ratio, and is solved loosely.
LONGEST_STEP, LOOSE = 2.0, 0.1
# On a wide table, the candidates grow by at least so many at a time.
NEW_CANDIDATES = 30

Weights = tuple[Vector, Vector]


def class_path(
    likelihood: ClassLikelihood,
    penalty: ClassPenalty,
    weights: Weights,
    start: Vector,
    max_groups: int | None,
    tolerance: float = 0.9 * TOLERANCE,
) -> Solution:
    """From the point at an infinite penalty, down to the first with over `max_groups` groups."""
    problem, parts = penalty.blocks.problem, []
    follow = _held if likelihood.rows.held else _streamed
    if likelihood.rows.wide and not weights[0].any():
        follow = _in_row_space
    # An overflow makes a step fail its test, and be shortened.
    with np.errstate(over="ignore", invalid="ignore"):
        for features, points, kkt in follow(likelihood, penalty, weights, start, tolerance):
            by_class = points.reshape(len(points), -1, penalty.contrasts) @ likelihood.contrasts.T
            found = Solution(features, by_class[:, :-1], kkt, True, by_class[:, -1]).trimmed()
            groups = (set(problem.groups[found.support[own]]) - {-1} for own in found.in_use)
            over = [k for k, own in enumerate(groups) if len(own) > (max_groups or np.inf)]
            parts.append(found.pick(slice(over[0] + 1)) if over and weights[0].any() else found)
            if over and weights[0].any():
                break
    return chain(parts)


# Some points on some rising features, and their violations.
_Stretch = tuple[Index, Matrix, Vector]


def _stretches(weights: Weights) -> Iterator[slice]:
    sizes, done = weights[0] + weights[1], 0
    while done < len(sizes):
        near = int(np.count_nonzero(sizes[done:] * STRETCH_RATIO >= sizes[done]))
        yield slice(done, done := done + min(near, LONGEST_STRETCH))


def _held(
    likelihood: ClassLikelihood,
    penalty: ClassPenalty,
    weights: Weights,
    start: Vector,
    tolerance: float,
) -> Iterator[_Stretch]:
    follower, (l1, l2) = _Follower(likelihood, penalty, start), weights
    last = float(follower.entry_l1.max(initial=0.0))
    for cut in _stretches(weights):
        while (last := last / LONGEST_STEP) > l1[cut.start] > 0:
            follower.move_to((np.array([last]), l2[cut][:1] * last / l1[cut.start]), LOOSE)
        yield follower.move_to((l1[cut], l2[cut]), tolerance)
        last = float(l1[cut][-1])


class _Follower:
    """Follows a path down. It works on the blocks that may be in, and then checks the others."""

    def __init__(self, likelihood: ClassLikelihood, penalty: ClassPenalty, start: Vector) -> None:
        self._likelihood, self._penalty, self._point = likelihood, penalty, start
        self._here = likelihood.evaluate(start[None])
        # The L1 weight below which each penalised block would enter.
        self.entry_l1 = self._entries(self._here.gradients)[0]

    def move_to(self, weights: Weights, tolerance: float) -> _Stretch:
        l1, blocks = weights[0], self._penalty.on_points
        chosen = (~blocks.penalised | (blocks.sizes_of(self._point) > 0) | (l1[-1] == 0))[:-1]
        points = np.tile(self._point, (len(l1), 1))
        known = Evaluated(*(np.repeat(own, len(l1), axis=0) for own in self._here))
        pressure = self.entry_l1 / (l1[-1] or 1.0)
        while True:
            waiting = np.flatnonzero(~chosen & (pressure > NEARLY_IN))
            most = max(NEW_CANDIDATES, chosen.sum() // 2) if self._likelihood.rows.wide else None
            chosen[waiting[np.argsort(-pressure[waiting], kind="stable")[:most]]] = True
            penalty, features = self._penalty.take(np.flatnonzero(chosen))
            own = self._penalty.entries(np.append(features, blocks.problem.width))
            part = known._replace(gradients=known.gradients[:, own])
            likelihood = self._likelihood.take(features)
            solved = minimise(likelihood, penalty, points[:, own], part, weights, tolerance)
            points[:, own] = solved.points
            if chosen.all():
                known.values[:], known.gradients[:, own] = solved.values, solved.gradients
            else:
                known = self._likelihood.evaluate(points)
            entries = self._entries(known.gradients)
            pressure = (entries / np.maximum(l1, 1e-300)[:, None]).max(axis=0)
            if not np.any(pressure[~chosen] > 1):
                break
        self._point, self.entry_l1 = points[-1], entries[-1]
        self._here = Evaluated(*(own[-1:] for own in known))
        return features, solved.points, solved.kkt

    def _entries(self, gradients: Matrix) -> Matrix:
        blocks = self._penalty.on_points
        return np.asarray((blocks.entry_l1(gradients) * blocks.penalised)[:, :-1])


def _streamed(
    likelihood: ClassLikelihood,
    penalty: ClassPenalty,
    weights: Weights,
    start: Vector,
    tolerance: float,
) -> Iterator[_Stretch]:
    """It is passes that cost, so the stretches start from a subsample's path, and share them."""
    every, guesses = np.arange(penalty.blocks.problem.width), np.tile(start, (len(weights[0]), 1))
    with suppress(Separated):
        found = _held(likelihood.subsample(likelihood.shares()), penalty, weights, start, 1e-2)
        for cut, (features, points, _) in zip(_stretches(weights), found, strict=True):
            guesses[cut, penalty.entries(np.append(features, len(every)))] = points

    def solve(cut: slice) -> Solved:
        own = weights[0][cut], weights[1][cut]
        with np.errstate(over="ignore", invalid="ignore"):
            return minimise(likelihood, penalty, guesses[cut], None, own, tolerance)

    return ((every, own.points, own.kkt) for own in side_by_side(solve, _stretches(weights)))


def _in_row_space(
    likelihood: ClassLikelihood,
    penalty: ClassPenalty,
    weights: Weights,
    start: Vector,
    tolerance: float,
) -> Iterator[_Stretch]:
    """A wide fit with no L1 term lies in the span of the rows, which has fewer directions."""
    problem, size = penalty.blocks.problem, penalty.contrasts
    space = RowSpace.of(likelihood.rows, problem)
    narrow = ClassPenalty(Blocks.singly(space.problem), size)
    turned, every = replace(likelihood, rows=space.likelihood), np.arange(problem.width)
    first = space.narrowed(start.reshape(-1, size).T).T.ravel()
    found = _held(turned, narrow, weights, first, tolerance / 100)
    for cut, (features, points, _) in zip(_stretches(weights), found, strict=True):
        whole = np.zeros((len(points), space.problem.width + 1, size))
        whole[:, np.append(features, -1)] = points.reshape(len(points), -1, size)
        points = space.widened(whole.transpose(0, 2, 1)).transpose(0, 2, 1).reshape(len(points), -1)
        own = weights[0][cut], weights[1][cut]
        yield every, points, penalty.violations(points, likelihood.evaluate(points).gradients, *own)
