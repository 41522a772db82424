"""A limited-memory quasi-Newton method (L-BFGS) for any penalty. It needs only gradients.

Each step is on the coefficients that are clear of zero and of their bounds, where the objective is
smooth. The others take a scaled gradient step, and any that would pass zero stops there. Several
points, each with its own weights, share every product with the rows.

The first guess at the Hessian is its diagonal. A few `coupled` columns, which are in many rows and
may be nearly copies of each other, have their whole block of it.
"""

import numpy as np
from scipy.linalg import lapack

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.losses.sparse_loss import Curvature, GradientsAt
from regx.engine.solvers.quasi_newton.proposal import propose
from regx.engine.solvers.quasi_newton.state import Entries, State, survey
from regx.engine.solvers.quasi_newton.verdict import judge
from regx.engine.solvers.weights import Weights

# A point remembers so many steps: fewer, where they would take more room than this.
FEWEST_PAIRS = 3
MOST_PAIRS = 20
MEMORY_CELLS = 100_000
# This share of their diagonal keeps the coupled block invertible where columns depend on others.
DAMPING = 1e-5
# A group's curvature changes as it moves, so the block is inverted again after so many steps.
STALE_STEPS = 10


class QuasiNewton:
    def __init__(
        self, entries: Entries, points: Matrix, weights: Weights, curvature: Curvature
    ) -> None:
        count, width = points.shape
        pairs = int(np.clip(MEMORY_CELLS // width, FEWEST_PAIRS, MOST_PAIRS))
        self._entries = entries
        self._l1 = weights.l1
        self._l2 = weights.l2
        self._state = State.at(points, pairs, len(curvature.coupled))
        self._inverted: list[Array | None] = [None] * count
        self._end_share = 0.5
        self.use(curvature)

    @property
    def points(self) -> Matrix:
        return self._state.points

    def use(self, curvature: Curvature) -> None:
        """Forget the past steps, and start afresh from this guess at the Hessian."""
        self._state.counts[:] = 0
        self._curvature = curvature
        self._inverted = [None] * len(self.points)
        self._diagonal = curvature.diagonal + np.outer(self._l2, self._entries.l2_factor)

    def be_cautious(self) -> None:
        """From here on, accept a step only if convexity proves that it lowers the objective."""
        self._end_share = 1.0

    def descend(
        self, gradients: Matrix, gradients_at: GradientsAt, shares: Vector, patience: int, most: int
    ) -> bool:
        """Step until point k's violation is `shares[k]` times its first; return whether all are.

        `gradients` are at the starting points, and `gradients_at` gives them at trial points. A
        point gives up after `patience` steps without a new low, or `most` steps in all.
        """
        state = self._state
        entries = self._entries
        l1 = self._l1
        l2 = self._l2
        state.gradients[:] = gradients
        state.lengths[:] = 1.0
        moving = np.flatnonzero(shares < 1)
        worst, lowest_total, waited = np.zeros((3, len(shares)))
        worst[moving], lowest_total[moving] = survey(state, entries, l1, l2, self._diagonal, moving)
        goals = shares * worst
        coupled = self._curvature.coupled
        limits = self._curvature.limits
        for taken in range(most):
            if not len(moving):
                break
            self._invert(moving, is_stale=taken % STALE_STEPS == 0 and len(entries.firsts) > 0)
            trials = propose(state, entries, l1, self._diagonal, coupled, limits, moving)
            judge(
                state,
                entries,
                l1,
                l2,
                moving,
                trials,
                gradients_at(moving, trials),
                self._end_share,
            )
            worst[moving], totals = survey(state, entries, l1, l2, self._diagonal, moving)
            is_new_low = totals < 0.9 * lowest_total[moving]
            lowest_total[moving[is_new_low]] = totals[is_new_low]
            waited[moving] = np.where(is_new_low, 0, waited[moving] + 1)
            moving = moving[(worst[moving] > goals[moving]) & (waited[moving] < patience)]
        return bool(np.all(worst <= goals))

    def _invert(self, moving: Index, *, is_stale: bool) -> None:
        """Update the inverse of each point's coupled Hessian block, on its smooth entries."""
        state = self._state
        coupled = self._curvature.coupled
        for k in moving:
            smooth = state.smooth[k, coupled] > 0
            last = self._inverted[k]
            if not is_stale and last is not None and (last == smooth).all():
                continue
            self._inverted[k] = smooth
            state.inverses[k] = 0.0
            entries = coupled[smooth]
            if not len(entries):
                continue
            block = self._curvature.block[smooth][:, smooth]
            block[np.diag_indices(len(entries))] += (
                self._l2[k] * self._entries.l2_factor[entries]
                + DAMPING * self._diagonal[k, entries]
                + state.bends[k, entries] * (1 + DAMPING)
            )
            radial = state.radials[k, entries]
            group = self._entries.blocks[entries]
            block -= np.outer(radial, radial) * (group[:, None] == group)
            factor, failed = lapack.dpotrf(block)
            upper = np.diag(1 / self._diagonal[k, entries]) if failed else lapack.dpotri(factor)[0]
            state.inverses[k][np.ix_(smooth, smooth)] = upper + np.triu(upper, 1).T
