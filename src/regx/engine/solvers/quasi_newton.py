"""A limited-memory quasi-Newton method (L-BFGS) for any penalty. It needs only gradients.

Each step is on the coefficients that are clear of zero and of their bounds, where the objective is
smooth. The others take a scaled gradient step, and any that would pass zero stops there. Several
points, each with its own weights, share every product with the rows.

The first guess at the Hessian is its diagonal. A few `coupled` columns, which are in many rows and
may be nearly copies of each other, have their whole block of it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.solvers.quasi_newton_proposal import propose
from regx.engine.solvers.quasi_newton_state import Entries, State, survey
from regx.engine.solvers.quasi_newton_verdict import judge

# A point remembers so many steps: fewer, where they would take more room than this.
FEWEST_PAIRS, MOST_PAIRS, MEMORY_CELLS = 3, 20, 100_000
# This share of their diagonal keeps the coupled block invertible where columns depend on others.
DAMPING = 1e-5
# A group's curvature changes as it moves, so the block is inverted again after so many steps.
STALE_STEPS = 10


class Curvature(NamedTuple):
    """Of the loss, near the points. One serves them all."""

    # An entry with an infinite one is held still.
    diagonal: Vector
    coupled: Index
    block: Matrix
    # The longest step of each entry over which the loss is near enough to a quadratic.
    limits: Vector


class QuasiNewton:
    def __init__(
        self, entries: Entries, points: Matrix, l1: Vector, l2: Vector, curvature: Curvature
    ) -> None:
        count, width = points.shape
        pairs = int(np.clip(MEMORY_CELLS // width, FEWEST_PAIRS, MOST_PAIRS))
        self._entries, self._l1, self._l2 = entries, l1, l2
        self._state = State.at(points, pairs, len(curvature.coupled))
        self._inverted: list[Array | None] = [None] * count
        self.use(curvature)

    @property
    def points(self) -> Matrix:
        return self._state.points

    def use(self, curvature: Curvature) -> None:
        """Start afresh from it."""
        self._state.counts[:] = 0
        self._curvature, self._inverted = curvature, [None] * len(self.points)
        self._diagonal = curvature.diagonal + np.outer(self._l2, self._entries.l2_factor)

    def descend(
        self,
        gradients: Matrix,
        gradients_at: Callable[[Index, Matrix], Array],
        shares: Vector,
        patience: int,
        most: int,
    ) -> bool:
        """Step each point until its violation falls to its share of what it is now.

        `gradients` are the points' own, and `gradients_at` gives those of some, once they have
        moved. A point stops after `patience` steps without a new low, or `most` in all. Return
        whether all arrived.
        """
        state, given = self._state, (self._entries, self._l1, self._l2, self._diagonal)
        state.gradients[:], state.lengths[:] = gradients, 1.0
        moving = np.flatnonzero(shares < 1)
        worst, norms, waited = np.zeros((3, len(shares)))
        worst[moving], norms[moving] = survey(state, *given, moving)
        goals, taken = shares * worst, 0
        while len(moving) and taken < most:
            self._invert(moving, taken % STALE_STEPS == 0 and len(self._entries.firsts) > 0)
            trials = propose(state, *given, self._curvature.coupled, self._curvature.limits, moving)
            judge(state, *given[:3], moving, trials, gradients_at(moving, trials))
            worst[moving], now = survey(state, *given, moving)
            lower, taken = now < 0.9 * norms[moving], taken + 1
            norms[moving[lower]], waited[moving] = now[lower], (waited[moving] + 1) * ~lower
            moving = moving[(worst[moving] > goals[moving]) & (waited[moving] < patience)]
        return bool(np.all(worst <= goals))

    def _invert(self, moving: Index, stale: bool) -> None:
        """The coupled block on its smooth entries, where those have changed."""
        state, (_, coupled, whole, _) = self._state, self._curvature
        for k in moving if len(coupled) else ():
            smooth = state.smooth[k, coupled] > 0
            if not stale and (last := self._inverted[k]) is not None and (last == smooth).all():
                continue
            self._inverted[k], state.inverses[k] = smooth, 0.0
            if not len(own := coupled[smooth]):
                continue
            block, places = whole[smooth][:, smooth], np.ix_(smooth, smooth)
            block[np.diag_indices(len(own))] += (
                self._l2[k] * self._entries.l2_factor[own]
                + DAMPING * self._diagonal[k, own]
                + state.bends[k, own] * (1 + DAMPING)
            )
            radial, group = state.radials[k, own], self._entries.blocks[own]
            block -= np.outer(radial, radial) * (group[:, None] == group)
            factor, failed = lapack.dpotrf(block)
            upper = np.diag(1 / self._diagonal[k, own]) if failed else lapack.dpotri(factor)[0]
            state.inverses[k][places] = upper + np.triu(upper, 1).T
