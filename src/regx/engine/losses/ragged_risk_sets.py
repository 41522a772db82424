"""Cox's risk sets where one need not hold the next: rows enter late, or lie in strata.

The rows are in order of their strata, and within each as `RiskSets` has them. So a row is at risk
at a run of consecutive times: from its own down to the last that is after its entry.
"""

from dataclasses import dataclass

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.losses.risk_sets import FollowUp, RiskSets


@dataclass(frozen=True)
class RaggedRiskSets(RiskSets):
    """Sums over a run are differences of running sums, which are kept to twice the usual digits."""

    entries: Vector
    strata: Vector

    @property
    def follow_up(self) -> FollowUp:
        return FollowUp(self.times, self.events, self.weights, self.entries, self.strata)

    @cached_property
    def starts(self) -> Index:
        keys = [self.strata, self.times]
        return np.flatnonzero(np.diff(keys, prepend=np.inf, append=np.inf).any(axis=0))

    def expected(self, eta: Array) -> Array:
        return super().expected(eta.astype(np.float64)).astype(eta.dtype)

    def hessian_root(self, eta: Vector, z: Matrix) -> Matrix:
        """Return an exact root, whose columns are as near as can be to the rows' own parts."""
        left, sizes, basis = np.linalg.svd(z - z.mean(axis=1, keepdims=True), full_matrices=False)
        rank = min(np.count_nonzero(sizes > 1e-13 * sizes.max(initial=0)), len(eta) - 1)
        basis = basis[:rank]
        values, vectors = np.linalg.eigh(self.hessian(eta, basis))
        root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
        # A row's part is about its distance from the means of the risk sets that it is in.
        expected = np.maximum(self.expected(eta), 1e-300)
        means = self._expected_sums(eta, self._term_means(eta, basis)) / expected
        parts = np.sqrt(self.weights * expected) * (basis - means)
        turn, _, directions = np.linalg.svd(parts[:, 1:], full_matrices=False)
        later_rows = (left[:, :rank] * sizes[:rank]) @ root @ turn @ directions
        return np.pad(later_rows, [(0, 0), (1, 0)])

    @cached_property
    def _time_of_row(self) -> Index:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def _stratum_starts(self) -> Index:
        return np.flatnonzero(np.diff(self.strata, prepend=np.inf))

    @cached_property
    def _run_ends(self) -> Index:
        """For each row, the place of the first time at which it is no longer at risk."""
        firsts = self.starts[:-1]
        ranks = np.unique(-np.append(self.times[firsts], self.entries), return_inverse=True)[1]
        strata = np.unique(self.strata, return_inverse=True)[1]
        keys = np.append(strata[firsts], strata) * len(ranks) + ranks
        return np.searchsorted(keys[: len(firsts)], keys[len(firsts) :])

    @cached_property
    def _leaving(self) -> tuple[Index, Index]:
        """The rows in the order in which their runs end, and how many have ended by each time."""
        order = np.argsort(self._run_ends, kind="stable")
        times = np.arange(len(self.starts) - 1)
        return order, np.searchsorted(self._run_ends[order], times, "right")

    def _relative(self, eta: Array) -> tuple[Array, Matrix]:
        eta = np.atleast_2d(eta).astype(np.float64)
        largest = np.maximum.reduceat(eta, self._stratum_starts, axis=1)
        sizes = np.diff(self._stratum_starts, append=len(self.times))
        return eta - largest.repeat(sizes, axis=1), np.ones((len(eta), 0))

    def _risk_sums(self, risks: Array, decays: Vector) -> Vector:
        risks = risks * self.weights
        order, ended = self._leaving
        sums = _difference(
            _running_sums(risks), self.starts[1:], _running_sums(risks[order]), ended
        )
        sums = sums[self._time_of_row] - self._efron_shares * self._sum_of_tied(risks)
        return np.where(self.events > 0, sums, 1.0)

    def _multiply_by_cumulative_hazard(
        self, values: Array, hazards: Vector, decays: Vector
    ) -> None:
        running = _running_sums(np.add.reduceat(hazards, self.starts[:-1]))
        sums = _difference(running, self._run_ends, running, self._time_of_row)
        values *= sums - self.events * self._sum_of_tied(hazards * self._efron_shares)


def sorted_sets(rows: FollowUp) -> tuple[Index, RiskSets]:
    """Return the order that the rows must be in, and their risk sets in that order."""
    if rows.entries is None and rows.strata is None:
        order = RiskSets.order_of(rows.times, rows.events)
        return order, RiskSets(rows.times[order], rows.events[order], rows.weights[order])
    entries = np.full(len(rows.times), -np.inf) if rows.entries is None else rows.entries
    strata = np.zeros(len(rows.times)) if rows.strata is None else rows.strata
    order = np.lexsort((rows.events, -rows.times, strata))
    columns = (rows.times, rows.events, rows.weights, entries, strata)
    return order, RaggedRiskSets(*(column[order] for column in columns))


@kernel(None, reorder=False)
def _running_sums(values: Vector) -> Matrix:
    """Return the sum before each value, and of all, with what rounding lost (Knuth's two-sum)."""
    sums = np.zeros((len(values) + 1, 2))
    for i, value in enumerate(values):
        before = sums[i, 0]
        total = before + value
        added = total - before
        sums[i + 1, 0] = total
        sums[i + 1, 1] = sums[i, 1] + ((before - (total - added)) + (value - added))
    return sums


@kernel(None, reorder=False)
def _difference(first: Matrix, at_first: Index, second: Matrix, at_second: Index) -> Vector:
    """Return some of the `_running_sums` less some others."""
    differences = np.empty(len(at_first))
    for k in range(len(at_first)):
        i = at_first[k]
        j = at_second[k]
        differences[k] = (first[i, 0] - second[j, 0]) + (first[i, 1] - second[j, 1])
    return differences
