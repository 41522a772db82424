"""Cox's partial likelihood on some rows, with Efron's rule for tied times.

The rows are in order of falling time, with each time's events last, so an event's risk set is the
rows up to the last of its time. Of d tied events with mean weight m, the l-th has the term
m log(S - l D / d), where S sums weight times risk over the risk set, and D over those events. Risk
is exp(eta).

The partial likelihood ignores a shift of all the predictors. So that the solvers' intercept has one
best value, half the square of their mean is added, times the share of events. That is zero at the
minimum, and changes no coefficient.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse

from regx.caching import cached_property
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.losses.curved_rows import CurvedRows


class FollowUp(NamedTuple):
    """How some rows were followed, in any order."""

    times: Vector
    events: Vector
    weights: Vector
    # The time after which each row was at risk, and the number of its stratum, if it has those.
    entries: Vector | None = None
    strata: Vector | None = None

    def joined(self, other: "FollowUp") -> "FollowUp":
        pairs: Any = zip(self, other, strict=True)
        columns: list[Any] = [None if a is None else np.append(a, b) for a, b in pairs]
        return FollowUp(*columns)

    def at_risk(self, times: Vector) -> Vector:
        """Return the weight of the rows that are at risk at each time, whatever their strata."""

        def from_then_on(ends: Vector) -> Vector:
            order = np.argsort(ends)
            later = np.append(np.cumsum(self.weights[order][::-1])[::-1], 0.0)
            return np.asarray(later[np.searchsorted(ends[order], times)])

        return from_then_on(self.times) - (
            0 if self.entries is None else from_then_on(self.entries)
        )

    def kaplan_meier(self, times: Vector, side: Literal["left", "right"] = "right") -> Vector:
        """Return the share still without the event at each time or, from the left, just before."""
        ends, end_of_row = np.unique(self.times, return_inverse=True)
        hazards = np.bincount(end_of_row, self.weights * self.events) / self.at_risk(ends)
        surviving = np.append(1, np.cumprod(1 - np.minimum(hazards, 1)))
        return np.asarray(surviving[np.searchsorted(ends, times, side)])


@dataclass(frozen=True)
class RiskSets:
    """The `Deviance` of all these rows at once. Its methods ignore their `y`."""

    unit = 1.0
    has_finite_minimum = False

    times: Vector
    events: Vector
    weights: Vector

    @staticmethod
    def order_of(times: Vector, events: Vector) -> Index:
        """Return the order that the rows must be in."""
        return np.lexsort((events, -times))

    @property
    def follow_up(self) -> FollowUp:
        return FollowUp(self.times, self.events, self.weights)

    @cached_property
    def starts(self) -> Index:
        """The first row of each time, and then the number of rows."""
        return np.flatnonzero(np.diff(self.times, prepend=np.inf, append=-np.inf))

    @cached_property
    def shares(self) -> Vector:
        return np.asarray(self.weights / self.weights.sum())

    @cached_property
    def event_share(self) -> float:
        return float(self.shares @ self.events)

    def expected(self, eta: Array) -> Array:
        """Return each row's expected number of events: its risk times its cumulative hazard."""
        relative, decays = self._relative(eta)
        expected = _risks(relative)
        for risks, decay in zip(expected, decays, strict=True):
            self._multiply_by_cumulative_hazard(risks, self._hazards(risks, decay), decay)
        return expected.reshape(eta.shape)

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        shift = self.event_share * (eta @ self.shares.astype(eta.dtype))
        gradient = self.expected(eta)
        np.subtract(self.events.astype(eta.dtype), gradient, out=gradient)
        gradient -= shift[..., None]
        return gradient

    def curvature(self, y: Array, eta: Array) -> Array:
        """Return a bound on the Hessian's diagonal. `curved` has the Hessian itself."""
        return self.expected(eta)

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        shift = self.event_share * (eta @ self.shares)[..., None] ** 2
        return np.asarray(self.partial_deviance(eta) + shift)

    def partial_deviance(self, eta: Array) -> Array:
        """Return each event's deviance from a fit that gives its time's events all the risk."""
        relative, decays = self._relative(eta)
        left_in_best_fit = self._tied_events * self._mean_weights * (1 - self._efron_shares)
        left_in_best_fit[self.events == 0] = 1.0
        sums = np.array(list(map(self._risk_sums, _risks(relative), decays)))
        log_terms = self.mean_of_tied(np.log(sums / left_in_best_fit))
        deviances = 2 * self.events * (log_terms - relative)
        return np.asarray(deviances).reshape(eta.shape)

    def hazard_steps(self, eta: Vector) -> Matrix:
        """Return the baseline hazard's step at each falling time, for a predictor of zero.

        Row 0 is the step for a subject who outlasts the time, and row 1 for one whose event is
        then.
        """
        (relative,), (decays,) = self._relative(eta)
        hazards = self._hazards(_risks(relative), decays)
        steps = np.add.reduceat(
            [hazards, hazards * (1 - self._efron_shares)], self.starts[:-1], axis=1
        )
        return np.asarray(steps * np.exp(relative - eta)[self.starts[:-1]])

    def score_residuals(self, eta: Vector, z: Matrix) -> Matrix:
        """Return the weighted score residuals: each row's part of the gradient, for each z."""
        means = self._term_means(eta, z)
        residuals = self.events * (z - self.mean_of_tied(means)) - z * self.expected(eta)
        return np.asarray(self.weights * (residuals + self._expected_sums(eta, means)))

    def schoenfeld_residuals(self, eta: Vector, z: Matrix) -> Matrix:
        """Return each event's z less the mean of its risk set, times its weight; 0 for the rest."""
        means = self.mean_of_tied(self._term_means(eta, z))
        return np.asarray(self.weights * self.events * (z - means))

    def information(self, eta: Vector, z: Matrix, factors: Matrix) -> Array:
        """Return an information matrix of the covariates z for each row of event `factors`."""
        means = self._term_means(eta, z)
        of_squares = self.weights * self._expected_sums(eta, factors)
        of_means = self._mean_weights * factors
        pairs = zip(of_squares, of_means, strict=True)
        return np.array([(z * a) @ z.T - (means * b) @ means.T for a, b in pairs])

    def hessian(self, eta: Vector, z: Matrix) -> Matrix:
        """Return the Hessian of the weighted partial likelihood, for the covariates z."""
        centred = z - (z @ self.shares)[:, None]
        return np.asarray(self.information(eta, centred, np.ones((1, len(eta))))[0])

    def hessian_root(self, eta: Vector, z: Matrix) -> Matrix:
        """Return R, with a column for each row, such that R R' is that Hessian. It may overwrite z.

        The first row differs from no earlier one, so its column is zero.
        """
        curved = self.curved(eta)
        return curved.with_ties(curved.of(z, slice(None), np.zeros(len(z))))

    def mean_of_tied(self, values: Array) -> Array:
        """Return for each row the values' plain mean over the events at its time; 0 if none."""
        return np.asarray(self._sum_of_tied(values) / np.maximum(self._tied_events, 1))

    def curved(self, eta: Vector) -> CurvedRows:
        """Return the rows whose cross-product is the Hessian at these predictors."""
        eta = eta.astype(np.float64)
        log_risks = eta + np.log(np.maximum(self.weights, 1e-300))
        # Of the risk before each row, and then of all.
        log_totals = np.append(-np.inf, np.logaddexp.accumulate(log_risks))
        share, earlier = np.exp([log_risks, log_totals[:-1]] - log_totals[1:])
        scales = np.sqrt(self.weights * self.expected(eta) * earlier)
        ties = self._ties(log_totals, share / np.where(scales > 0, scales, np.inf))
        return CurvedRows(share, earlier, scales, ties)

    @cached_property
    def _tied_events(self) -> Vector:
        """For each row, the number d of events at its time."""
        return self._sum_of_tied(np.ones(len(self.times)))

    @cached_property
    def _efron_shares(self) -> Vector:
        """Efron's l / d for the l-th of d tied events; and 0 for a row with no event."""
        to_come = self.starts[1:].repeat(np.diff(self.starts)) - np.arange(len(self.times))
        done = self.events * (self._tied_events - to_come)
        return np.asarray(done / np.maximum(self._tied_events, 1))

    @cached_property
    def _mean_weights(self) -> Vector:
        """For each event, the mean weight m of its time's events; and 0 for a row with none."""
        return self.events * self.mean_of_tied(self.weights)

    def _sum_of_tied(self, values: Array) -> Array:
        sums = np.add.reduceat(values * self.events, self.starts[:-1], axis=-1)
        return np.asarray(sums.repeat(np.diff(self.starts), axis=-1))

    def _relative(self, eta: Array) -> tuple[Array, Matrix]:
        return _less_largest(np.ascontiguousarray(np.atleast_2d(eta)), self.starts)

    def _risk_sums(self, risks: Array, decays: Vector) -> Vector:
        return _risk_sums(risks, decays, self.events, self.weights, self._efron_shares, self.starts)

    def _hazards(self, risks: Array, decays: Vector) -> Vector:
        """Return the hazard m / (S - l D / d) of each event's term; and 0 for a row with none."""
        return self._mean_weights / self._risk_sums(risks, decays)

    def _multiply_by_cumulative_hazard(
        self, values: Array, hazards: Vector, decays: Vector
    ) -> None:
        _multiply_by_cumulative_hazard(
            values, hazards, decays, self.events, self._efron_shares, self.starts
        )

    def _term_means(self, eta: Vector, z: Matrix) -> Matrix:
        """Return the risk-weighted mean of each z in each event's risk set; 0 at other rows."""
        (relative,), (decays,) = self._relative(eta)
        risks = _risks(relative)
        means = np.empty(z.shape)
        for j, values in enumerate(z):
            means[j] = self._risk_sums(risks * values, decays)
        means *= self.events / self._risk_sums(risks, decays)
        return means

    def _expected_sums(self, eta: Vector, values: Matrix) -> Matrix:
        """Return `expected` for each row of `values`, which multiply the events' hazards."""
        (relative,), (decays,) = self._relative(eta)
        risks = _risks(relative)
        hazards = self._hazards(risks, decays)
        sums = np.tile(risks, (len(values), 1))
        for row, factors in zip(sums, values, strict=True):
            self._multiply_by_cumulative_hazard(row, hazards * factors, decays)
        return sums

    def _ties(self, log_totals: Vector, pulls: Vector) -> Any:
        """Return `CurvedRows.ties`, the Hessian's correction for Efron's rule.

        A curved row times its pull is how far it shifts the risk set's mean. With A the rest of the
        risk set, and f = 1 - l / d, a time adds the square of its events' total shift, times the
        sum of m f (1 - f) A (A + D) / (A + f D)^2.
        """
        rows = np.flatnonzero(self.events * self._tied_events > 1)
        is_first = self._efron_shares[rows] == 0
        time = is_first.cumsum() - 1
        firsts = rows[is_first]
        ends = firsts + self._tied_events[firsts].astype(np.int64)
        rest = np.exp(log_totals[firsts] - log_totals[ends])[time]
        f = 1 - self._efron_shares[rows]
        terms = np.bincount(time, f * (1 - f) * rest / (rest + f * (1 - rest)) ** 2)
        sizes = np.sqrt(terms * self._mean_weights[firsts])
        entries = pulls[rows] * sizes[time], (rows, time)
        return scipy.sparse.csr_array(entries, shape=(len(pulls), len(firsts)))


def _risks(relative: Array) -> Array:
    """Return exp(relative), but never so small as to be slow to work with."""
    risks = np.maximum(relative, relative.dtype.type(0.8 * np.log(np.finfo(relative.dtype).tiny)))
    return np.asarray(np.exp(risks, out=risks))


@kernel(None)
def _less_largest(eta: Array, starts: Index) -> tuple[Array, Matrix]:
    """Return each predictor less the largest in its time's risk set, so that none overflows.

    Also return each time's decay, which brings the risks of the rows before it to its scale.
    """
    relative = np.empty_like(eta)
    decays = np.ones((len(eta), len(starts) - 1))
    for a in range(len(eta)):
        row = eta[a]
        top = row[0]
        for k in range(len(starts) - 1):
            for i in range(starts[k], starts[k + 1]):
                if row[i] > top:
                    decays[a, k] *= np.exp(np.float64(top) - row[i])
                    top = row[i]
            for i in range(starts[k], starts[k + 1]):
                relative[a, i] = row[i] - top
    return relative, decays


# The loops over one time's rows are mostly one row long, so they are not worth vectorising.
@kernel(None, reorder=False)
def _risk_sums(
    risks: Array, decays: Vector, events: Vector, weights: Vector, efron: Vector, starts: Index
) -> Vector:
    """Return S - l D / d at each event, and 1 at a row with none."""
    sums = np.empty(len(risks))
    total = 0.0
    for k in range(len(starts) - 1):
        rows = np.uint64(starts[k]), np.uint64(starts[k + 1])
        total *= decays[k]
        tied = 0.0
        for i in range(*rows):
            risk = weights[i] * risks[i]
            total += risk
            tied += events[i] * risk
            sums[i] = events[i] * total + (1 - events[i])
        if efron[starts[k + 1] - 1]:
            for i in range(*rows):
                sums[i] = total - efron[i] * tied if events[i] else 1.0
    return sums


@kernel(None, reorder=False)
def _multiply_by_cumulative_hazard(
    values: Array, hazards: Vector, decays: Vector, events: Vector, efron: Vector, starts: Index
) -> None:
    """Multiply each row's value, in place, by the hazards summed over the risk sets it is in.

    An event is only partly at risk in the terms of its own time: by 1 - l / d in the l-th.
    """
    earlier = 0.0
    for k in range(len(starts) - 2, -1, -1):
        rows = np.uint64(starts[k]), np.uint64(starts[k + 1])
        outlasting = ending = earlier
        for i in range(*rows):
            outlasting += hazards[i]
            ending += hazards[i] * (1 - efron[i])
        for i in range(*rows):
            values[i] *= events[i] * ending + (1 - events[i]) * outlasting
        earlier = outlasting * decays[k]
