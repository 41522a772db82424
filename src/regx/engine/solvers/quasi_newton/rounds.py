"""One batch on its candidates: rounds of quasi-Newton steps, each from exact gradients."""

import numpy as np
import scipy.linalg

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.losses.sparse_loss import Curvature, SparseLoss
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quasi_newton.lbfgs import QuasiNewton
from regx.engine.solvers.quasi_newton.state import Entries
from regx.engine.solvers.weights import Weights

# The tolerance of a solution that only shows which features are in.
SURVEY_TOLERANCE = 0.02
# A round aims at this share of the tolerance.
AIM = 0.9
# So many entries of the columns in most rows are coupled, if they are in this share of the rows.
MOST_COUPLED = 200
COUPLED_SHARE = 0.01
# Single precision can lower a violation to this share of itself.
SINGLE_PRECISION_SHARE = 1e-5
# Each round may take twice the steps of the one before, and renews the curvature.
MOST_ROUNDS = 9
FIRST_ROUND_STEPS = 200
# Steps allowed without progress, in single precision or past the certificate.
PATIENCE = 12


class Rounds:
    """Solves one batch on some features, which it reorders so that each block is contiguous."""

    def __init__(self, whole: Problem[SparseLoss], features: Index, batch: Weights) -> None:
        regulariser = whole.regulariser.take(features)
        contrasts = regulariser.contrasts
        order = regulariser.entry_blocks.entries[::contrasts] // contrasts
        self._order = regulariser.entries(order)
        self._problem = whole.take(features[order])
        self._batch = batch
        self._coupled = self._commonest_blocks(whole.loss.counts[features[order]])
        # Unpenalised features may depend on each other, as a kept category's levels do. These are
        # their entries, and an orthonormal basis of the sums of them that are zero.
        free = np.flatnonzero(self._problem.regulariser.free)
        self._free = regulariser.entries(free)[:-contrasts]
        gram = self._problem.loss.correlations(free) if len(free) else np.eye(0)
        values, vectors = np.linalg.eigh(gram)
        self._relations = np.kron(vectors[:, values < 1e-11], np.eye(contrasts))

    def minima(self, starts: Matrix, tolerance: float) -> Matrix:
        """Return the minimum at each weight of the batch, from a start for each."""
        points = self._descended(starts.take(self._order, axis=1), tolerance)
        # Of the many solutions, the shortest.
        points[:, self._free] -= points[:, self._free] @ self._relations @ self._relations.T
        return points.take(np.argsort(self._order), axis=1)

    def _descended(self, points: Matrix, tolerance: float) -> Matrix:
        """Return the minima, in single precision while rounds halve the violation, then double."""
        loss = self._problem.loss
        entries = Entries.of(self._problem.regulariser, has_l1=self._batch.has_l1)
        solver = QuasiNewton(entries, points, self._batch, self._curvature(points))
        in_single_precision = True
        previous_kkt = np.full(len(points), np.inf)
        for count in range(MOST_ROUNDS):
            most_steps = FIRST_ROUND_STEPS * 2**count
            points = solver.points
            gradients = loss.negative_gradients(points)
            kkt = self._problem.violations(points, gradients, self._batch)
            # Past the certificate's own tolerance, a round must pay well to earn another.
            is_worth_more = in_single_precision | (kkt > TOLERANCE) | (kkt < 0.3 * previous_kkt)
            going = (kkt > tolerance) & is_worth_more
            if not going.any():
                break
            shares = np.where(going, AIM * tolerance / np.maximum(kkt, 1e-300), 1.0)
            is_halved = kkt < previous_kkt / 2
            if not in_single_precision and np.any(~is_halved & (kkt > TOLERANCE)):
                # Where gradients level off, steps that only seem to gain can go round in a circle.
                solver.be_cautious()
            in_single_precision &= bool(is_halved[going].all())
            if in_single_precision:
                reachable = np.maximum(shares, SINGLE_PRECISION_SHARE)
                gradients_at = loss.rough_gradients(points, gradients)
                arrived = solver.descend(gradients, gradients_at, reachable, PATIENCE, most_steps)
                if arrived and tolerance >= SURVEY_TOLERANCE and np.all(reachable == shares):
                    # A loose solution needs no exact check here, since the screen makes one.
                    break
                in_single_precision = arrived
                previous_kkt = np.where(arrived, kkt, np.inf)
            else:
                solver.use(self._curvature(points))
                patience = most_steps if kkt.max() > TOLERANCE else PATIENCE
                solver.descend(gradients, self._exact_gradients, shares, patience, most_steps)
                previous_kkt = kkt
        return solver.points

    def _exact_gradients(self, which: Index, points: Matrix) -> Matrix:
        return self._problem.loss.negative_gradients(points)

    def _curvature(self, points: Matrix) -> Curvature:
        """Return the Hessian's first guess, with one entry of each linear dependency frozen."""
        curvature = self._problem.loss.curvature(points, self._coupled)
        relations = self._relations.shape[1]
        if relations:
            pivots = scipy.linalg.qr(self._relations.T, mode="r", pivoting=True)[1]
            curvature.diagonal[self._free[pivots[:relations]]] = np.inf
        return curvature

    def _commonest_blocks(self, counts: Vector) -> Index:
        """Return the features to couple: the blocks in most rows, by each feature's row count."""
        contrasts = self._problem.regulariser.contrasts
        blocks = self._problem.regulariser.entry_blocks
        counts = np.maximum.reduceat(counts, blocks.starts[:-1] // contrasts)
        is_common = counts >= COUPLED_SHARE * self._problem.loss.size
        is_common &= blocks.sizes <= MOST_COUPLED
        order = np.flatnonzero(is_common)[np.argsort(-counts[is_common], kind="stable")]
        is_common[order[blocks.sizes[order].cumsum() > MOST_COUPLED]] = False
        return np.flatnonzero(is_common.repeat(blocks.sizes // contrasts))
