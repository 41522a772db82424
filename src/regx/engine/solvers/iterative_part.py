"""A stretch of `iterative_path` on its candidates: rounds of quasi-Newton steps, each checked."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.linalg

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.solvers.block_penalty import BlockPenalty
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.quasi_newton import Curvature, QuasiNewton
from regx.engine.solvers.quasi_newton_state import Entries
from regx.engine.solvers.sparse_losses import SparseLoss
from regx.engine.solvers.stretches import Weights

# The tolerance of a solution that only shows which blocks are in.
LOOSE = 0.02
# A round aims at this share of the tolerance.
AIM = 0.9
# So many entries of the columns in most rows are coupled, if they are in this share of the rows.
MOST_COUPLED, COUPLED_SHARE = 200, 0.01
# Single precision can lower a violation to this share of itself.
ROUGH_SHARE = 1e-5
# Each round may take twice the steps of the one before, and renews the curvature.
MOST_ROUNDS, FIRST_ROUND = 9, 200
# Steps allowed without progress, in single precision or past the certificate.
PATIENCE = 12


class Part:
    """The problem on some blocks, whose features follow one another."""

    def __init__(
        self, loss: SparseLoss, whole: BlockPenalty, chosen: Mask, counts: Vector, weights: Weights
    ) -> None:
        blocks = whole.blocks.take(chosen)
        features, self._weights = blocks.columns, weights
        in_order = np.array_equal(features, np.arange(blocks.problem.width))
        self._loss = loss if in_order else loss.take(features)
        problem, columns = blocks.problem.take(features, False), np.arange(len(features))
        self._penalty = replace(whole, blocks=replace(blocks, problem=problem, columns=columns))
        self._coupled = _coupled(blocks, counts[chosen], whole.contrasts)
        # Unpenalised columns may depend on each other, as a kept category's levels do.
        free, relations = blocks.problem.free_relations
        order = np.argsort(features)
        self._free = whole.entries(order[np.searchsorted(features, free, sorter=order)])
        self._relations = np.kron(relations, np.eye(whole.contrasts))

    def minima(self, points: Matrix, tolerance: float) -> Matrix:
        """In rounds, each of which starts from exact gradients."""
        loss, rough, before = self._loss, True, np.full(len(points), np.inf)
        entries = Entries.of(self._penalty, bool(self._weights[0].any()))
        solver = QuasiNewton(entries, points, *self._weights, self._curvature(points))
        for most in (FIRST_ROUND * 2 ** np.arange(MOST_ROUNDS)).tolist():
            gradients = loss.gradients(points := solver.points)
            kkt = self._penalty.violations(points, gradients, *self._weights)
            # Past the certificate's own tolerance, a round must pay well to earn another.
            going = (kkt > tolerance) & (rough | (kkt > TOLERANCE) | (kkt < 0.3 * before))
            if not going.any():
                break
            shares = np.where(going, AIM * tolerance / np.maximum(kkt, 1e-300), 1.0)
            if rough := rough and bool(np.all(kkt[going] < before[going] / 2)):
                at, near = loss.rough_gradients(points, gradients), np.maximum(shares, ROUGH_SHARE)
                rough = solver.descend(gradients, at, near, PATIENCE, most)
                # The caller checks it, and needs no more.
                if rough and tolerance >= LOOSE and np.all(near == shares):
                    break
                before = np.where(rough, kkt, np.inf)
            else:
                solver.use(self._curvature(points))
                patience = most if kkt.max() > TOLERANCE else PATIENCE
                solver.descend(gradients, partial(_exact, loss), shares, patience, most)
                before = kkt
        # Of the many solutions, the shortest.
        points = solver.points
        points[:, self._free] -= points[:, self._free] @ self._relations @ self._relations.T
        return points

    def _curvature(self, points: Matrix) -> Curvature:
        """One entry of each relation is held still, or rounding would carry them all off."""
        found = self._loss.curvature(points, self._coupled)
        if count := self._relations.shape[1]:
            pivots = scipy.linalg.qr(self._relations.T, mode="r", pivoting=True)[1]
            found.diagonal[self._free[pivots[:count]]] = np.inf
        return found


def _coupled(blocks: Blocks, counts: Vector, contrasts: int) -> Index:
    """The places in `blocks.columns` of the blocks that are in most rows."""
    sizes = blocks.sizes * contrasts
    common = (counts >= COUPLED_SHARE * blocks.problem.loss.size) & (sizes <= MOST_COUPLED)
    order = np.flatnonzero(common)[np.argsort(-counts[common], kind="stable")]
    common[order[sizes[order].cumsum() > MOST_COUPLED]] = False
    return np.flatnonzero(common.repeat(blocks.sizes))


def _exact(loss: SparseLoss, _: Index, points: Matrix) -> Matrix:
    return loss.gradients(points)
