"""Whole paths of the group lasso, for any family.

A point is the standardised coefficients, followed by the intercept.
"""

from abc import ABC, abstractmethod

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.solvers.blocks import BlockModel, Blocks
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.quadratic import Quadratic
from regx.engine.solvers.ridge import least_squares
from regx.engine.solvers.solution import Solution, chain

# The tolerance of the steps that lead to a distant penalty.
LOOSE = 0.5
# Weights within this ratio of each other are solved together, up to so many.
STRETCH_RATIO, LONGEST_STRETCH = 1.5, 8
# About so many blocks become candidates at a time: those that would enter at this share of l1.
NEW_CANDIDATES, NEARLY_IN = 30, 0.9


class BlockLoss(ABC):
    """A loss that can be minimised with the penalty of some blocks."""

    # The rounding of its gradient.
    slack = 0.0
    # The largest ratio of one L1 weight to the next.
    longest_step = 6.0

    @abstractmethod
    def gradients(self, points: Matrix) -> Matrix: ...

    @abstractmethod
    def minimise(
        self, blocks: Blocks, points: Matrix, gradients: Matrix, l1: Vector, tolerance: float
    ) -> Matrix:
        """Move the points to their minima, on these blocks alone; return their whole gradients."""


class QuadraticLoss(BlockLoss):
    def __init__(self, loss: Quadratic) -> None:
        self._loss = loss
        self._model: tuple[Blocks, BlockModel] | None = None

    def gradients(self, points: Matrix) -> Matrix:
        return np.column_stack([self._loss.gradient(points[:, :-1]), np.zeros(len(points))])

    def minimise(
        self, blocks: Blocks, points: Matrix, gradients: Matrix, l1: Vector, tolerance: float
    ) -> Matrix:
        own = blocks.columns
        if self._model is None or self._model[0] is not blocks:
            self._model = (
                blocks,
                BlockModel(blocks, np.ascontiguousarray(self._loss.take(own).gram)),
            )
        scales = blocks.scales(points[:, :-1], l1, 0.0)
        for k, point in enumerate(points):
            if k:
                point[:] = points[k - 1]
            gradient = self._loss.gradient(point[None, :-1])[0] if k else gradients[0]
            minimum = self._model[1].minimum
            point[own] = minimum(point[own], gradient[own], l1[k], scales[k], tolerance / 2)
        return self.gradients(points)


def largest_block_l1(blocks: Blocks) -> float:
    """The smallest L1 weight that holds every penalised block at zero."""
    problem = blocks.problem
    gradient = problem.loss.xty
    if len(kept := problem.always_in):
        u = np.zeros((1, problem.width))
        u[:, kept] = least_squares(problem.take(kept)).on(np.arange(len(kept)))
        gradient = problem.loss.gradient(u)[0]
    return float((blocks.entry_l1(gradient) * blocks.penalised).max(initial=0.0))


def block_path(
    loss: BlockLoss,
    blocks: Blocks,
    l1: Vector,
    start: Vector,
    max_groups: int | None,
    tolerance: float = 0.9 * TOLERANCE,
) -> Solution:
    """From the point at an infinite penalty, down to the first with over `max_groups` groups."""
    problem, solved = blocks.problem, []
    follower, done = _Follower(loss, blocks, start), 0
    last = float(blocks.entry_l1(follower.gradient).max(initial=0.0))
    while done < len(l1):
        # Below some size the penalty is lost in rounding, and further steps lead nowhere.
        while (last := last / loss.longest_step) > max(l1[done], 1e-12 * problem.loss.y_norm):
            follower.move_to(np.array([last]), LOOSE)
        near = int(np.count_nonzero(l1[done:] * STRETCH_RATIO >= l1[done]))
        weights = l1[done : done + min(near, LONGEST_STRETCH)]
        points, kkt = follower.move_to(weights, tolerance)
        done, last, u = done + len(weights), float(weights[-1]), points[:, :-1]
        solved.append(Solution(np.arange(problem.width), u, kkt, True, points[:, -1]).trimmed())
        if max_groups is not None:
            over = [k for k, own in enumerate(u) if problem.groups_in(own) > max_groups]
            if over:
                return chain([*solved[:-1], solved[-1].pick(slice(over[0] + 1))])
    return chain(solved)


class _Follower:
    """Follows a path down. On a wide table it works only on the blocks that may be in."""

    def __init__(self, loss: BlockLoss, blocks: Blocks, start: Vector) -> None:
        self._point, self.gradient = start, loss.gradients(start[None])[0]
        self._loss, self._blocks = loss, blocks

    def move_to(self, l1: Vector, tolerance: float) -> tuple[Matrix, Vector]:
        """The minimum at each of a few weights, and the violation that is left there."""
        blocks, tries = self._blocks, 0
        points, gradients = (np.tile(own, (len(l1), 1)) for own in (self._point, self.gradient))
        wide, candidates = blocks.problem.loss.wide, blocks
        chosen = ~blocks.penalised | (blocks.sizes_of(self._point) > 0) | (not wide)
        while (kkt := blocks.violations(points, gradients, l1, self._loss.slack)).max() > tolerance:
            entry = (blocks.entry_l1(gradients) / np.maximum(l1, 1e-300)[:, None]).max(axis=0)
            if (entry := entry * ~chosen).max(initial=0.0) > 1:
                nearest = np.argsort(-entry, kind="stable")[
                    : max(NEW_CANDIDATES, chosen.sum() // 3)
                ]
                chosen[nearest[entry[nearest] > NEARLY_IN]] = True
                candidates = blocks.take(chosen)
            elif (tries := tries + 1) > 2:
                break
            elif wide and candidates is blocks:
                candidates = blocks.take(chosen)
            gradients = self._loss.minimise(candidates, points, gradients, l1, tolerance)
        self._point, self.gradient = points[-1], gradients[-1]
        return points, kkt
