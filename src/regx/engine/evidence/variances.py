"""Setting each part's ridge weight by marginal likelihood, and judging whether it earns its place.

A part's weights u have the prior N(0, dispersion / ridge), and the posterior is taken as normal.
"""

from collections.abc import Sequence

import numpy as np

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.evidence.hessian import Posterior

# Parts that share a prior on their variances each count it as so many degrees of freedom.
POOLED_FREEDOM = 2.0
# A part that was picked from many looks stronger than it is. These few more offset that.
SELECTION_FREEDOM = 0.5


def mackay_ridges(
    freedom: Vector, squares: Vector, dispersion: float, ridges: Vector, pools: Index
) -> Vector:
    """Return MacKay's update of each part's ridge weight: dispersion * freedom / |u|^2.

    Parts with the same number in `pools` have an inverse gamma prior on their variances, whose
    scale is fitted to them all. So many weak effects are shrunk alike, and a strong one is not.
    A part whose number is negative stands alone.
    """
    freedom = freedom + np.where(pools < 0, SELECTION_FREEDOM, POOLED_FREEDOM)
    squares = squares / dispersion + 1e-300
    for pool in np.unique(pools[pools >= 0]):
        members = pools == pool
        typical = 1 / np.mean(ridges[members])
        for _ in range(5):
            typical = 1 / np.mean(freedom[members] / (squares[members] + POOLED_FREEDOM * typical))
        squares[members] += POOLED_FREEDOM * typical
    return freedom / squares


class _Support:
    """The gain in log evidence that some dense entries bring, as others are dropped one by one.

    With m and S their posterior mean and covariance, it is (m'S^-1 m + log |S ridge|) / 2.
    """

    def __init__(
        self, posterior: Posterior, mean: Matrix, dispersion: float, entries: Index
    ) -> None:
        """Only the rising `entries` can be asked about."""
        self._entries = entries
        self._free_share = posterior.free_share
        # In units of the prior's deviation, the covariance lies between 0 and 1.
        roots = np.sqrt([factor.ridge[entries] for factor in posterior.factors])
        covariances = np.array([factor.covariance(entries) for factor in posterior.factors])
        self._covariances = covariances * roots[:, None] * roots[:, :, None]
        self._means = mean[:, entries] * roots / np.sqrt(dispersion)

    def of(self, entries: Index) -> float:
        at = np.searchsorted(self._entries, entries)
        covariances = self._covariances[:, at[:, None], at]
        means = self._means[:, at, None]
        fit = np.vdot(means, np.linalg.solve(covariances, means))
        return float(fit + self._free_share * np.linalg.slogdet(covariances)[1].sum()) / 2

    def drop(self, entries: Index) -> None:
        """Hold these entries at zero from here on."""
        at = np.searchsorted(self._entries, entries)
        rows = self._covariances[:, at]
        regression = np.linalg.solve(rows[:, :, at], rows)
        self._means -= (self._means[:, None, at] @ regression)[:, 0]
        self._covariances -= rows.transpose(0, 2, 1) @ regression


def support(posterior: Posterior, mean: Matrix, dispersion: float, entries: Index) -> float:
    """Return the gain in log evidence that some dense entries bring."""
    return _Support(posterior, mean, dispersion, entries).of(entries)


def sparse_support(posterior: Posterior, mean: Matrix, dispersion: float, entries: slice) -> float:
    """Return the same gain for sparse entries, which are taken to be independent."""
    variances = np.array([factor.variances[entries] for factor in posterior.factors])
    ridges = np.array([factor.ridge[entries] for factor in posterior.factors])
    fit = np.sum(mean[:, entries] ** 2 / variances) / dispersion
    return float(fit + posterior.free_share * np.log(variances * ridges).sum()) / 2


def unsupported(
    posterior: Posterior, mean: Matrix, dispersion: float, sets: Sequence[Index], bars: Vector
) -> Mask:
    """Mark the sets of dense entries to drop, since they gain less than their bars.

    The weakest goes first. Of two that can stand in for each other, the second then stays.
    """
    margins = np.array([support(posterior, mean, dispersion, at) for at in sets]) - bars
    suspects = [k for k in np.argsort(margins, kind="stable").tolist() if margins[k] < 0]
    is_dropped = np.zeros(len(sets), dtype=bool)
    if suspects:
        entries = np.sort(np.concatenate([sets[k] for k in suspects]))
        remaining = _Support(posterior, mean, dispersion, entries)
        for k in suspects:
            is_dropped[k] = remaining.of(sets[k]) < bars[k]
            if is_dropped[k]:
                remaining.drop(sets[k])
    return is_dropped
