"""The group lasso's penalty and certificate, and its quadratic problems in the solver's terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regx.engine.arrays import EPS, Index, Mask, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.block_descent import BlockDescent
from regx.engine.solvers.certificate import LARGEST_SIZE, TOLERANCE
from regx.engine.solvers.problem import Problem


@dataclass(frozen=True)
class Blocks:
    """The penalty l1 sum_b |v_b|, where v = multiplier * u[columns], cut at `starts`.

    A block's multipliers include the root of its features' total variance, so that blocks of any
    size are on a par. Constant columns are in no block, and unpenalised ones have no penalty.
    """

    problem: Problem
    columns: Index
    starts: Index
    multiplier: Vector
    penalised: Mask
    # Whether it is the lasso's: see `singly`.
    single: bool = False

    @staticmethod
    def of(problem: Problem) -> "Blocks":
        live = np.flatnonzero(problem.loss.live)
        labels = 2 * problem.blocks[live] + (problem.factor[live] == 0)
        _, first, block, sizes = np.unique(labels, True, True, True)
        # Blocks keep the order of their first columns.
        columns, sizes = live[np.argsort(first[block], kind="stable")], sizes[np.argsort(first)]
        starts = np.cumsum([0, *sizes])
        scale, factor = problem.penalty_scale[columns], problem.factor[columns]
        variances = scale**-2 if problem.standardised else np.ones(len(scale))
        weights = np.repeat(np.sqrt(np.add.reduceat(variances, starts[:-1])), sizes)
        multiplier = scale * weights * np.where(factor > 0, factor, 1.0)
        return Blocks(problem, columns, starts, multiplier, factor[starts[:-1]] > 0)

    @staticmethod
    def singly(problem: Problem) -> "Blocks":
        """Each column by itself, as the lasso weighs it."""
        live = np.flatnonzero(problem.loss.live)
        penalised = problem.factor[live] > 0
        multiplier = np.where(penalised, problem.l1_factor[live], 1.0)
        return Blocks(problem, live, np.arange(len(live) + 1), multiplier, penalised, True)

    @cached_property
    def sizes(self) -> Index:
        return np.diff(self.starts)

    def take(self, chosen: Mask) -> "Blocks":
        """Some of the blocks. Their columns keep their numbers."""
        own, starts = np.repeat(chosen, self.sizes), np.append(0, self.sizes[chosen].cumsum())
        parts = self.columns[own], starts, self.multiplier[own], self.penalised[chosen]
        return Blocks(self.problem, *parts, self.single)

    def lengths(self, v: Matrix) -> Matrix:
        return np.asarray(np.sqrt(np.add.reduceat(v * v, self.starts[:-1], axis=-1)))

    def sizes_of(self, u: Matrix) -> Matrix:
        """Each block's |v|."""
        return self.lengths(u[..., self.columns] * self.multiplier)

    def entry_l1(self, gradient: Matrix) -> Matrix:
        """The L1 weight below which this gradient brings each block in."""
        return self.lengths(gradient[..., self.columns] / self.multiplier)

    def scales(self, u: Matrix, l1: Vector, slack: float | Vector) -> Vector:
        """What violations are measured against: as for the lasso, l1 or a gradient's rounding."""
        problem = self.problem
        size = problem.curvature * np.abs(u).sum(axis=1)
        size = problem.loss.y_norm + np.minimum(size, LARGEST_SIZE * problem.loss.y_norm)
        rounding = 64 * EPS * problem.width**0.5 * size + slack
        return np.asarray(np.maximum(l1, np.maximum(rounding / TOLERANCE, 1e-300)))

    def violations(
        self, points: Matrix, gradients: Matrix, l1: Vector, slack: float | Vector
    ) -> Vector:
        """How far each point is from optimal. Its last entry is the intercept."""
        v, pull = (
            points[:, self.columns] * self.multiplier,
            gradients[:, self.columns] / self.multiplier,
        )
        lengths, thresholds = self.lengths(v), l1[:, None] * self.penalised
        along = np.repeat(thresholds / np.where(lengths > 0, lengths, 1.0), self.sizes, axis=1) * v
        excess = self.lengths(pull - along) - thresholds * (lengths == 0)
        worst = np.maximum(excess.max(axis=1, initial=0.0), np.abs(gradients[:, -1]))
        kkt: Vector = worst / self.scales(points[:, :-1], l1, slack)
        return np.where(np.isnan(kkt), np.inf, kkt)


class BlockModel:
    """The blocks' penalty with a quadratic loss. Each block is turned to make it diagonal."""

    def __init__(self, blocks: Blocks, gram: Matrix) -> None:
        """`gram` is on `blocks.columns`, and is overwritten."""
        self._blocks = blocks
        gram /= blocks.multiplier
        gram /= blocks.multiplier[:, None]
        turns = []
        for b in np.flatnonzero(blocks.sizes > 1):
            block = slice(*blocks.starts[b : b + 2])
            turn = np.linalg.eigh(gram[block, block])[1]
            gram[block] = turn.T @ gram[block]
            turns.append((block, turn))
        for block, turn in turns:
            gram[:, block] = gram[:, block] @ turn
        self._turns = np.concatenate([np.zeros(0), *(turn.ravel() for _, turn in turns)])
        self._solver = BlockDescent(gram, blocks.starts)

    def minimum(
        self, u: Vector, gradient: Vector, l1: float, scale: float, tolerance: float
    ) -> Vector:
        """From a point and the gradient there, both on `blocks.columns`."""
        multiplier, starts = self._blocks.multiplier, self._blocks.starts
        v = _turned(u * multiplier, starts, self._turns, False)
        pull = _turned(gradient / multiplier, starts, self._turns, False)
        self._solver.minimise(v, pull, np.where(self._blocks.penalised, l1, 0.0), scale, tolerance)
        return _turned(v, starts, self._turns, True) / multiplier


@kernel(None)
def _turned(v: Vector, starts: Index, turns: Vector, back: bool) -> Vector:
    """Each block times its turn, or the inverse. `turns` has those of the blocks of two or more."""
    turned, used = v.copy(), 0
    for b in range(len(starts) - 1):
        first, size = starts[b], starts[b + 1] - starts[b]
        if size == 1:
            continue
        turn = turns[used : used + size * size].reshape(size, size)
        used += size * size
        for j in range(size):
            total = 0.0
            for i in range(size):
                total += v[first + i] * (turn[j, i] if back else turn[i, j])
            turned[first + j] = total
    return turned
