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

# The solver is led to a distant penalty in steps no longer than this ratio, each solved loosely.
LONGEST_STEP, LOOSE = 6.0, 0.5
# So many blocks at most become candidates at a time: those that would enter at this share of l1.
NEW_CANDIDATES, NEARLY_IN = 100, 0.7


class BlockLoss(ABC):
    """A loss that can be minimised with the penalty of some blocks."""

    # The rounding of its gradient.
    slack = 0.0

    @abstractmethod
    def gradients(self, points: Matrix) -> Matrix: ...

    @abstractmethod
    def minimise(self, blocks: Blocks, points: Matrix, l1: Vector, tolerance: float) -> Matrix:
        """Move the points to their minima, on these blocks alone; return their whole gradients."""


class QuadraticLoss(BlockLoss):
    def __init__(self, loss: Quadratic) -> None:
        self._loss = loss
        self._model: tuple[Blocks, BlockModel] | None = None

    def gradients(self, points: Matrix) -> Matrix:
        return np.column_stack([self._loss.gradient(points[:, :-1]), np.zeros(len(points))])

    def minimise(self, blocks: Blocks, points: Matrix, l1: Vector, tolerance: float) -> Matrix:
        own, gradients = blocks.columns, self.gradients(points)
        if self._model is None or self._model[0] is not blocks:
            self._model = (
                blocks,
                BlockModel(blocks, np.ascontiguousarray(self._loss.take(own).gram)),
            )
        scales = blocks.scales(points[:, :-1], l1, 0.0)
        for k, point in enumerate(points):
            minimum = self._model[1].minimum
            point[own] = minimum(point[own], gradients[k, own], l1[k], scales[k], tolerance / 2)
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
    problem, point, solved = blocks.problem, _Point(loss, blocks, start), []
    last = float(blocks.entry_l1(point.gradient[0]).max(initial=0.0))
    for weight in l1.tolist():
        # Below some size the penalty is lost in rounding, and further steps lead nowhere.
        while (last := last / LONGEST_STEP) > max(weight, 1e-12 * problem.loss.y_norm):
            point.move_to(last, LOOSE)
        kkt, last = point.move_to(weight, tolerance), weight
        u, at_mean = point.values[:, :-1], point.values[:, -1].copy()
        solved.append(Solution(np.arange(problem.width), u, kkt, True, at_mean).trimmed())
        if max_groups is not None and problem.groups_in(u[0]) > max_groups:
            break
    return chain(solved)


class _Point:
    """One point on its way down a path. On a wide table it moves only on candidate blocks."""

    def __init__(self, loss: BlockLoss, blocks: Blocks, start: Vector) -> None:
        self.values = start[None].copy()
        self.gradient, self._loss, self._blocks = loss.gradients(self.values), loss, blocks
        self._chosen = ~blocks.penalised | (not blocks.problem.loss.wide)
        self._candidates = blocks.take(self._chosen)

    def move_to(self, l1: float, tolerance: float) -> Vector:
        """Return the violation that is left."""
        blocks, weight, tries = self._blocks, np.array([l1]), 0
        while (
            kkt := blocks.violations(self.values, self.gradient, weight, self._loss.slack)
        ) > tolerance:
            entry = blocks.entry_l1(self.gradient[0]) * ~self._chosen
            if entry.max(initial=0.0) > l1:
                nearest = np.argsort(-entry, kind="stable")[:NEW_CANDIDATES]
                self._chosen[nearest[entry[nearest] > NEARLY_IN * l1]] = True
                self._candidates = blocks.take(self._chosen)
            elif (tries := tries + 1) > 2:
                break
            self.gradient = self._loss.minimise(self._candidates, self.values, weight, tolerance)
        return kkt
