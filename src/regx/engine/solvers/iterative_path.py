"""Whole paths where no Gram matrix would fit: a few weights at a time, on candidate blocks.

A stretch is first solved loosely, which shows which blocks are in, and then tightly on those. The
certificate is on every column, from gradients in double precision.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.lanes import LANES
from regx.engine.rows.scatter import Scatter
from regx.engine.solvers.block_penalty import BlockPenalty
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.iterative_part import LOOSE, Part
from regx.engine.solvers.likelihood import Likelihood
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.sparse_losses import SparseLoss, SquaredLoss
from regx.engine.solvers.sparse_path import check_unpenalised, sparse_path
from regx.engine.solvers.stretches import Stretch, Weights, as_solution, joined, stretches

# A table that could also be fitted dense is solved this far, so that the two agree.
SMALL_CELLS, FINE_TOLERANCE = 1 << 26, 1e-11
# An exact solver takes a small table's candidates up to the first number. For least squares it
# takes up to the second, once they are half as many as the rows, where small steps crawl.
FEW_CANDIDATES, MOST_EXACT = 300, 3000
# A loose solution comes first if the doubtful candidates have this share of all the entries.
SPARE_SHARE = 0.05
# A block is a candidate at this share of the L1 weight: before the loose solution, and after it.
MAY_ENTER, NEARLY_IN = 0.85, 0.95
# On the way to a distant L1 weight, each step is at most this ratio.
LONGEST_STEP = 3.0

# Solves the lasso on a part with a whole Gram matrix: it, its features, a start, and the weights.
Exact = Callable[[Problem, Index, Vector, Weights], Solution]


def suits_iterating(likelihood: Likelihood, problem: Problem, weights: Weights) -> bool:
    """A likelihood needs many Hessians, so this pays well before a Gram matrix ceases to fit."""
    many = likelihood.is_compressed and problem.width > FEW_CANDIDATES
    return problem.loss.scatter is not None or (many and bool(np.all(weights[0] + weights[1])))


def iterative_solution(
    loss: SparseLoss,
    penalty: BlockPenalty,
    weights: Weights,
    start: Vector,
    max_groups: int | None,
    exact: Exact | None = None,
) -> Solution:
    """For one linear predictor, up to the first point with over `max_groups` groups."""
    parts = map(as_solution, iterative_path(loss, penalty, weights, start, exact))
    return joined(penalty.blocks.problem, parts, max_groups if weights[0].any() else None)


def iterative_least_squares(
    blocks: Blocks, weights: Weights, start: Vector | None, max_groups: int | None
) -> Solution:
    """Its `at_mean` is zero."""
    problem = blocks.problem
    loss = SquaredLoss(cast(Scatter, problem.loss.scatter), problem.loss.xty)
    point = np.append(problem.nearest_zero if start is None else start, 0.0)

    def exact(part: Problem, features: Index, start: Vector, weights: Weights) -> Solution:
        return sparse_path(part, *weights, start=start[:-1])._replace(at_mean=0 * weights[0])

    penalty = BlockPenalty(blocks, rounding=0.0)
    return iterative_solution(loss, penalty, weights, point, max_groups, exact)


def iterative_path(
    loss: SparseLoss,
    penalty: BlockPenalty,
    weights: Weights,
    start: Vector,
    exact: Exact | None = None,
) -> Iterator[Stretch]:
    """From a point that is optimal at a larger penalty, or nearly, down falling weights."""
    (l1, l2), problem = weights, penalty.blocks.problem
    if not (l1 + l2).all():
        check_unpenalised(problem)
    tolerance = FINE_TOLERANCE if _is_small(problem) else 0.9 * TOLERANCE
    follower = _Follower(loss, penalty, start, exact if penalty.is_lasso and l1[0] else None)
    last = float(follower.entry_l1.max(initial=0.0))
    for cut in stretches(weights, LANES, 2 * LONGEST_STEP if l1[0] else 100.0):
        while (last := last / LONGEST_STEP) > l1[cut.start] > 0:
            follower.move_to((np.array([last]), l2[cut][:1] * last / l1[cut.start]), LOOSE)
        yield follower.move_to((l1[cut], l2[cut]), tolerance)
        last = float(l1[cut][-1])


def _is_small(problem: Problem) -> bool:
    return problem.loss.size * problem.width <= min(SMALL_CELLS, plan.SMALL_CELLS)


class _Follower:
    def __init__(
        self, loss: SparseLoss, penalty: BlockPenalty, start: Vector, exact: Exact | None
    ) -> None:
        self._loss, self._penalty, self._point, self._exact = loss, penalty, start, exact
        self._counts = np.maximum.reduceat(
            loss.counts[penalty.blocks.columns], penalty.blocks.starts[:-1]
        )
        self._entries = self._counts * penalty.blocks.sizes
        self.entry_l1 = penalty.entry_l1(loss.gradients(start[None]))[0]
        # The last point's weight, and how the points moved as that fell.
        self._weight, self._trend = 0.0, np.zeros_like(start)

    def move_to(self, weights: Weights, tolerance: float) -> Stretch:
        l1, penalty, blocks = weights[0], self._penalty, self._penalty.blocks
        points, held = self._guesses(weights), penalty.in_use(self._point[None])
        chosen = held | (self.entry_l1 >= MAY_ENTER * l1[-1])
        # Where few more are likely to enter, checking all the columns costs more than they do.
        spare = self._entries[chosen & ~held].sum() > SPARE_SHARE * self._entries.sum()
        goal = max(tolerance, LOOSE if l1[0] and spare else 0.0)
        while True:
            features = blocks.columns[chosen.repeat(blocks.sizes)]
            own = penalty.entries(np.append(features, blocks.problem.width))
            if self._exact and self._suits_exact(len(features)):
                part = blocks.problem.take(features)
                part = replace(part, loss=part.loss.whole())
                found, goal = self._exact(part, features, self._point[own], weights), tolerance
                points[:, own] = np.column_stack([found.on(np.arange(part.width)), found.at_mean])
            else:
                solver = Part(self._loss, penalty, chosen, self._counts, weights)
                points[:, own] = solver.minima(points.take(own, 1), goal)
            gradients = self._loss.gradients(points)
            entries = penalty.entry_l1(gradients)
            kkt = penalty.violations(points, gradients, *weights)
            pressure = (entries / np.maximum(l1, 1e-300)[:, None]).max(axis=0)
            if kkt.max() <= tolerance or (goal == tolerance and not np.any(pressure[~chosen] > 1)):
                break
            if goal > tolerance and pressure[~chosen].max(initial=0.0) < 1 + 5 * LOOSE:
                goal, chosen = tolerance, penalty.in_use(points)
            chosen |= pressure > NEARLY_IN
        self._remember(weights, points)
        self.entry_l1, features = entries[-1], np.sort(features)
        own = penalty.entries(np.append(features, blocks.problem.width))
        return features, points.take(own, 1), kkt

    def _suits_exact(self, candidates: int) -> bool:
        problem = self._penalty.blocks.problem
        crawls = isinstance(self._loss, SquaredLoss) and problem.loss.size / 2 < candidates
        most = MOST_EXACT if crawls else FEW_CANDIDATES if _is_small(problem) else 0
        return 0 < candidates <= most

    def _guesses(self, weights: Weights) -> Matrix:
        """Straight on from the last two points, but not through zero."""
        ahead = _places(weights) - self._weight
        points = self._point + np.outer(ahead, self._trend)
        if weights[0][0] and self._penalty.is_lasso:
            points[:, :-1] *= points[:, :-1] * np.sign(self._point[:-1]) > 0
        return np.clip(points, *self._penalty.bounds)

    def _remember(self, weights: Weights, points: Matrix) -> None:
        places = _places(weights)
        self._point, self._weight = points[-1], places[-1]
        self._trend = np.zeros_like(self._point)
        if len(places) > 1 and places[-1] < places[-2]:
            self._trend = (points[-1] - points[-2]) / (places[-1] - places[-2])


def _places(weights: Weights) -> Vector:
    """A path is nearly straight in its L1 weight, or else in the root of its L2 weight."""
    return weights[0] if weights[0][0] else np.sqrt(weights[1])
