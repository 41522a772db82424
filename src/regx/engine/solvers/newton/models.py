"""The quadratic models of a batch's points, whose Hessians are interpolated.

Hessians are computed only at a few points, the anchors. Most active coefficients, the core, keep
their signs all through a batch, so their L1 term is linear. The core is eliminated once for each
anchor, which leaves each point a small problem on the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.solvers.least_squares.active_set import ActiveSets, PenaltyArrays

# A smaller core saves less than it costs.
SMALLEST_CORE = 40
# The core is not used if it leaves a column less than this share of its curvature.
SMALLEST_PIVOT = 1e-5
# A core coefficient is clear of zero and its bounds by this share of its range over the batch.
STEADY_MARGIN = 0.1


def shares_at(positions: Vector, anchors: int) -> Matrix:
    """Return each anchor's share in linear interpolation, at positions from 0 to `anchors` - 1."""
    return np.asarray(np.maximum(1 - np.abs(positions[:, None] - np.arange(anchors)), 0))


class _Eliminated(NamedTuple):
    """A Hessian [[A, B'], [B, C]], with the core first. A = LL', B = ZL', and C - ZZ' is left."""

    factor: Matrix  # L
    coupling: Matrix  # Z
    left: Matrix  # C - ZZ'

    @staticmethod
    def of(hessian: Matrix, core: Index, rest: Index) -> "_Eliminated | None":
        """Eliminate the core from a Hessian. Return None if a column nearly depends on it."""
        upper = hessian[core]
        lower = hessian[rest]
        factor, failed = lapack.dpotrf(upper.take(core, 1).T, lower=1, clean=0, overwrite_a=1)
        if failed:
            return None
        coupling = blas.dtrsm(1.0, factor, upper.take(rest, 1).T, side=1, lower=1, trans_a=1)
        left = lower.take(rest, 1) - coupling @ coupling.T
        pivots = np.append(factor.diagonal() ** 2, left.diagonal())
        sound = np.all(pivots > SMALLEST_PIVOT * hessian.diagonal()[np.append(core, rest)])
        return _Eliminated(factor, coupling, left) if sound else None

    def forward(self, rows: Matrix) -> Matrix:
        """Solve Lz = r for each row r."""
        return np.asarray(blas.dtrsm(1.0, self.factor, rows, side=1, lower=1, trans_a=1))

    def backward(self, rows: Matrix) -> Matrix:
        """Solve L'd = z for each row z."""
        return np.asarray(blas.dtrsm(1.0, self.factor, rows, side=1, lower=1))


class Models:
    """Minimises each point's model. A position of 1.5 is halfway from `hessians[1]` to `[2]`."""

    def __init__(
        self,
        penalty: PenaltyArrays,
        hessians: list[Matrix],
        positions: Vector,
        *,
        keeps_factors: bool,
    ) -> None:
        self._penalty = penalty
        self._hessians = hessians
        self._positions = positions
        self._keep = keeps_factors
        # The solvers expect Gram matrices with a diagonal of about 1.
        self._unit = hessians[-1][-1, -1]

    def choose_core(self, points: Matrix, *, is_allowed: bool) -> None:
        """Choose and eliminate the core, from the points' guesses, before the first step."""
        spread = STEADY_MARGIN * np.ptp(points, axis=0)
        extremes = np.array([points.min(axis=0) - spread, points.max(axis=0) + spread])
        # The intercept stays out, so that the rest is never empty.
        self._eliminate(np.flatnonzero(self._steady(extremes, extremes[0])[:-1] & is_allowed))

    def _steady(self, points: Matrix, before: Matrix) -> Mask:
        """Return the columns that, at every point, have `before`'s sign and touch no bound."""
        inside = (self._penalty.low < points) & (points < self._penalty.high)
        return np.asarray((inside & (points * before > 0)).all(axis=0))

    def _eliminate(self, core: Index) -> None:
        """Set up solvers on the rest, with no core if it is small or ill-conditioned."""
        every = np.arange(len(self._hessians[0]))
        rest = np.delete(every, core)
        parts = []
        if len(core) >= SMALLEST_CORE:
            attempts = (_Eliminated.of(hessian, core, rest) for hessian in self._hessians)
            parts = [part for part in attempts if part is not None]
        if len(parts) < len(self._hessians):
            core = core[:0]
            rest = every
            parts = []
        self._core = core
        self._rest = rest
        self._parts = parts
        grams = np.array([part.left for part in parts] or self._hessians, order="C")
        grams /= self._unit
        self._solvers = ActiveSets(
            self._penalty.take(rest), grams, self._positions, keep=self._keep
        )

    def step(
        self, which: Index, points: Matrix, gradients: Matrix, l1: Vector, l2: Vector
    ) -> Matrix:
        """Return the minima of some points' models, given the gradients at those points."""
        core = self._core
        rest = self._rest
        unit = self._unit
        if not len(core):
            return self._solvers.step(which, points, gradients / unit, l1 / unit, l2 / unit)
        shares = shares_at(self._positions[which], len(self._parts)).T[:, :, None]
        thresholds = l1[:, None] * self._penalty.l1_factor[core]
        with_penalty = gradients[:, core] - thresholds * np.sign(points[:, core])
        halves = [part.forward(with_penalty) for part in self._parts]
        left = gradients[:, rest]
        for part, share, half in zip(self._parts, shares, halves, strict=True):
            left -= share * (half @ part.coupling.T)
        moved = points.copy()
        moved[:, rest] = self._solvers.step(which, points[:, rest], left / unit, l1 / unit, l2)
        steps = moved[:, rest] - points[:, rest]
        u = points[:, core]
        for part, share, half in zip(self._parts, shares, halves, strict=True):
            u += share * part.backward(half - steps @ part.coupling)
        moved[:, core] = u
        steady = self._steady(moved, points)[core]
        if steady.all():
            return moved
        self._eliminate(core[steady])
        return self.step(which, points, gradients, l1, l2)
