"""Whole paths of the multinomial loss, as stretches for Newton's method."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.lockstep import side_by_side
from regx.engine.solvers.block_penalty import BlockPenalty
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.class_likelihood import ClassLikelihood, Evaluated
from regx.engine.solvers.class_newton import Solved, minimise
from regx.engine.solvers.class_sweeps import swept
from regx.engine.solvers.iterative_path import iterative_path, suits_iterating
from regx.engine.solvers.row_space import RowSpace
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.stretches import Stretch, Weights, as_solution, joined, stretches
from regx.errors import Separated

# Weights within this ratio of each other are solved together, up to so many.
STRETCH_RATIO, LONGEST_STRETCH = 2.0, 8
# A block is a candidate if its gradient is this near to the stretch's last L1 weight.
NEARLY_IN = 0.9
# On the way to a distant weight, each step is at most this ratio, and is solved loosely.
LONGEST_STEP, LOOSE = 2.0, 0.1
# On a wide table, the candidates grow by at least so many at a time.
NEW_CANDIDATES = 100


def class_path(
    likelihood: ClassLikelihood,
    penalty: BlockPenalty,
    weights: Weights,
    start: Vector,
    max_groups: int | None,
    tolerance: float = 0.9 * TOLERANCE,
) -> Solution:
    """From the point at an infinite penalty, down to the first with over `max_groups` groups."""
    follow = _held if likelihood.rows.held else _streamed
    if likelihood.rows.wide and not weights[0].any():
        follow = _in_row_space
    found = follow(likelihood, penalty, weights, start, tolerance)
    if suits_iterating(likelihood.rows, penalty.blocks.problem, weights):
        found = iterative_path(likelihood.as_sparse_loss(), penalty, weights, start)
    parts = (_by_class(likelihood.contrasts, *own) for own in found)
    return joined(penalty.blocks.problem, parts, max_groups if weights[0].any() else None)


def _by_class(contrasts: Matrix, features: Index, points: Matrix, kkt: Vector) -> Solution:
    by_class = points.reshape(len(points), -1, contrasts.shape[1]) @ contrasts.T
    return as_solution((features, by_class, kkt))


def _stretches(weights: Weights) -> Iterator[slice]:
    return stretches(weights, LONGEST_STRETCH, STRETCH_RATIO)


def _held(
    likelihood: ClassLikelihood,
    penalty: BlockPenalty,
    weights: Weights,
    start: Vector,
    tolerance: float,
) -> Iterator[Stretch]:
    follower, (l1, l2) = _Follower(likelihood, penalty, start), weights
    last = float(follower.entry_l1.max(initial=0.0))
    for cut in _stretches(weights):
        while (last := last / LONGEST_STEP) > l1[cut.start] > 0:
            follower.move_to((np.array([last]), l2[cut][:1] * last / l1[cut.start]), LOOSE)
        yield follower.move_to((l1[cut], l2[cut]), tolerance)
        last = float(l1[cut][-1])


class _Follower:
    """Follows a path down. It works on the blocks that may be in, and then checks the others."""

    def __init__(self, likelihood: ClassLikelihood, penalty: BlockPenalty, start: Vector) -> None:
        self._likelihood, self._penalty, self._point = likelihood, penalty, start
        self._here = likelihood.evaluate(start[None])
        # The L1 weight below which each penalised block would enter.
        self.entry_l1 = self._penalty.entry_l1(self._here.gradients)[0]

    def move_to(self, weights: Weights, tolerance: float) -> Stretch:
        l1, blocks = weights[0], self._penalty.on_points
        chosen = self._penalty.in_use(self._point[None]) | (l1[-1] == 0)
        points = np.tile(self._point, (len(l1), 1))
        known = Evaluated(*(np.repeat(own, len(l1), axis=0) for own in self._here))
        pressure = self.entry_l1 / (l1[-1] or 1.0)
        while True:
            waiting = np.flatnonzero(~chosen & (pressure > NEARLY_IN))
            most = max(NEW_CANDIDATES, chosen.sum() // 2) if self._likelihood.rows.wide else None
            chosen[waiting[np.argsort(-pressure[waiting], kind="stable")[:most]]] = True
            penalty, features = self._penalty.take(np.flatnonzero(chosen))
            own = self._penalty.entries(np.append(features, blocks.problem.width))
            part: Evaluated | None = known._replace(gradients=known.gradients[:, own])
            likelihood = self._likelihood.take(features)
            start = points[:, own]
            if self._likelihood.rows.wide and penalty.blocks.single and l1[-1]:
                start, part = swept(likelihood, penalty, start, weights, tolerance), None
            solved = minimise(likelihood, penalty, start, part, weights, tolerance)
            points[:, own] = solved.points
            if chosen.all():
                known.values[:], known.gradients[:, own] = solved.values, solved.gradients
            else:
                known = self._likelihood.evaluate(points)
            entries = self._penalty.entry_l1(known.gradients)
            pressure = (entries / np.maximum(l1, 1e-300)[:, None]).max(axis=0)
            if not np.any(pressure[~chosen] > 1):
                break
        self._point, self.entry_l1 = points[-1], entries[-1]
        self._here = Evaluated(*(own[-1:] for own in known))
        return features, solved.points, solved.kkt


def _streamed(
    likelihood: ClassLikelihood,
    penalty: BlockPenalty,
    weights: Weights,
    start: Vector,
    tolerance: float,
) -> Iterator[Stretch]:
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
    penalty: BlockPenalty,
    weights: Weights,
    start: Vector,
    tolerance: float,
) -> Iterator[Stretch]:
    """A wide fit with no L1 term lies in the span of the rows, which has fewer directions."""
    problem, size = penalty.blocks.problem, penalty.contrasts
    space = RowSpace.of(likelihood.rows, problem)
    narrow = BlockPenalty(Blocks.singly(space.problem), size)
    turned, every = replace(likelihood, rows=space.likelihood), np.arange(problem.width)
    first = space.narrowed(start.reshape(-1, size).T).T.ravel()
    found = _held(turned, narrow, weights, first, tolerance / 100)
    for cut, (features, points, _) in zip(_stretches(weights), found, strict=True):
        whole = np.zeros((len(points), space.problem.width + 1, size))
        whole[:, np.append(features, -1)] = points.reshape(len(points), -1, size)
        points = space.widened(whole.transpose(0, 2, 1)).transpose(0, 2, 1).reshape(len(points), -1)
        own = weights[0][cut], weights[1][cut]
        yield every, points, penalty.violations(points, likelihood.evaluate(points).gradients, *own)
