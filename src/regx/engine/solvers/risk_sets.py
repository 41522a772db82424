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
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.curved_rows import CurvedRows


@dataclass(frozen=True)
class RiskSets:
    """A `Distribution` for all these rows at once. Its methods ignore their `y`."""

    times: Vector
    events: Vector
    weights: Vector

    @staticmethod
    def order_of(times: Vector, events: Vector) -> Index:
        return np.lexsort((events, -times))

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
        """Each row's expected number of events: its risk times the hazard that it has run."""
        relative, decays = self._relative(eta)
        risks = _risks(relative)
        _times_hazard(risks, decays, self.events, self.weights, self.starts)
        return risks.reshape(eta.shape)

    def descent(self, y: Array, eta: Array) -> Array:
        shift = self.event_share * (eta @ self.shares.astype(eta.dtype))
        found = self.expected(eta)
        np.subtract(self.events.astype(eta.dtype), found, out=found)
        found -= shift[..., None]
        return found

    def negative_gradient(self, y: Array, eta: Array) -> Array:
        return self.descent(y, eta)

    def curvature(self, y: Array, eta: Array) -> Array:
        """A bound on the Hessian's diagonal. `curved` has the Hessian itself."""
        return self.expected(eta)

    def unit_deviance(self, y: Array, eta: Array) -> Array:
        return np.asarray(
            self.partial_deviance(eta) + self.event_share * (eta @ self.shares)[..., None] ** 2
        )

    def partial_deviance(self, eta: Array) -> Array:
        """Each event's, against a fit that gives all the risk to the events of its own time."""
        relative, decays = self._relative(eta)
        logs = _log_terms(_risks(relative), decays, self.events, self.weights, self.starts)
        return np.asarray(2 * self.events * (logs - relative)).reshape(eta.shape)

    def hazard_steps(self, eta: Vector) -> Matrix:
        """At each time, falling: the baseline hazard's two `_steps`, for a predictor of zero."""
        (relative,), (decays,) = self._relative(eta)
        steps = _steps(_risks(relative), decays, self.events, self.weights, self.starts)
        return np.asarray(steps * np.exp(relative - eta)[self.starts[:-1]])

    def score_residuals(self, eta: Vector, z: Matrix) -> Matrix:
        """Each row's share in the gradient along each row of z, allowing for its risk sets."""
        means = self._term_means(eta, z)
        residuals = self.events * (z - self.mean_of_tied(means)) - z * self.expected(eta)
        return np.asarray(self.weights * (residuals + self._expected_sums(eta, means)))

    def schoenfeld_residuals(self, eta: Vector, z: Matrix) -> Matrix:
        """Each event's z less the mean of its risk set, times its weight; 0 for other rows."""
        means = self.mean_of_tied(self._term_means(eta, z))
        return np.asarray(self.weights * self.events * (z - means))

    def information(self, eta: Vector, z: Matrix, factors: Matrix) -> Array:
        """Hessians along the rows of z: one for each row of `factors`, which weigh the events."""
        means = self._term_means(eta, z)
        of_squares = self.weights * self._expected_sums(eta, factors)
        of_means = self.mean_of_tied(self.weights) * factors
        pairs = zip(of_squares, of_means, strict=True)
        return np.array([(z * a) @ z.T - (means * b) @ means.T for a, b in pairs])

    def mean_of_tied(self, values: Array) -> Array:
        """For each row, the plain mean of the values over the events of its time; or 0."""
        sums = np.add.reduceat(values * self.events, self.starts[:-1], axis=-1)
        counts = np.add.reduceat(self.events, self.starts[:-1])
        return np.asarray(np.repeat(sums / np.maximum(counts, 1), np.diff(self.starts), axis=-1))

    def curved(self, eta: Vector) -> CurvedRows:
        eta = eta.astype(np.float64)
        log_risks = eta + np.log(np.maximum(self.weights, 1e-300))
        # Of the risk before each row, and then of all.
        log_totals = np.append(-np.inf, np.logaddexp.accumulate(log_risks))
        own, earlier = np.exp([log_risks, log_totals[:-1]] - log_totals[1:])
        scales = np.sqrt(self.weights * self.expected(eta) * earlier)
        ties = self._ties(log_totals, own / np.where(scales > 0, scales, np.inf))
        return CurvedRows(own, earlier, scales, ties)

    def _relative(self, eta: Array) -> tuple[Array, Matrix]:
        return _less_largest(np.ascontiguousarray(np.atleast_2d(eta)), self.starts)

    def _term_means(self, eta: Vector, z: Matrix) -> Matrix:
        """At a time's l-th event, the mean of z under the risks of the l-th term; elsewhere 0."""
        (relative,), (decays,) = self._relative(eta)
        risks = self.weights * _risks(relative)
        return _term_means(risks, decays, self.events, self.starts, np.ascontiguousarray(z))

    def _expected_sums(self, eta: Vector, values: Matrix) -> Matrix:
        """`expected`, with each term's hazard times the value at that term's event."""
        (relative,), (decays,) = self._relative(eta)
        risks, values = _risks(relative), np.ascontiguousarray(values)
        return risks * _hazard_sums(risks, decays, self.events, self.weights, self.starts, values)

    def _ties(self, log_totals: Vector, pulls: Vector) -> Any:
        """`CurvedRows.ties`. A curved row times its pull is how far it moves the running mean.

        With A the rest of the risk set, and f = 1 - l / d, a time adds the square of all its
        events' move, times the sum of m f (1 - f) A (A + D) / (A + f D)^2.
        """
        counts = np.add.reduceat(self.events, self.starts[:-1]).astype(np.int64)
        ends, counts = self.starts[1:][counts > 1], counts[counts > 1]
        time = np.arange(len(counts)).repeat(counts)
        rank = np.arange(len(time)) - (counts.cumsum() - counts)[time]
        rows, f = (ends - counts)[time] + rank, 1 - rank / counts[time]
        rest = np.exp(log_totals[ends - counts] - log_totals[ends])[time]
        terms = np.bincount(time, f * (1 - f) * rest / (rest + f * (1 - rest)) ** 2)
        sizes = np.sqrt(terms * np.bincount(time, self.weights[rows]) / counts)
        entries = pulls[rows] * sizes[time], (rows, time)
        return scipy.sparse.csr_array(entries, shape=(len(pulls), len(counts)))


def _risks(relative: Array) -> Array:
    """Never so small as to be slow to work with."""
    risks = np.maximum(relative, relative.dtype.type(0.8 * np.log(np.finfo(relative.dtype).tiny)))
    return np.asarray(np.exp(risks, out=risks))


@kernel(None)
def _less_largest(eta: Array, starts: Index) -> tuple[Array, Matrix]:
    """Each predictor less the largest in its time's risk set, so that no range is too wide.

    Also each time's decay, which brings the risks of the rows before it to its own scale.
    """
    relative, decays = np.empty_like(eta), np.ones((len(eta), len(starts) - 1))
    for a in range(len(eta)):
        row, top = eta[a], eta[a, 0]
        for k in range(len(starts) - 1):
            for i in range(starts[k], starts[k + 1]):
                if row[i] > top:
                    decays[a, k], top = decays[a, k] * np.exp(np.float64(top) - row[i]), row[i]
            for i in range(starts[k], starts[k + 1]):
                relative[a, i] = row[i] - top
    return relative, decays


@kernel(None)
def _steps(risks: Array, decays: Vector, events: Vector, weights: Vector, starts: Index) -> Matrix:
    """The hazard's step at each time: for a row that outlasts it, and for one of its own events."""
    steps, total = np.zeros((2, len(starts) - 1)), 0.0
    for k in range(len(starts) - 1):
        total *= decays[k]
        count = weight = tied = 0.0
        for i in range(starts[k], starts[k + 1]):
            risk = weights[i] * risks[i]
            total, tied = total + risk, tied + events[i] * risk
            count, weight = count + events[i], weight + events[i] * weights[i]
        if count == 1:
            steps[0, k] = steps[1, k] = weight / total
            continue
        for done in range(int(count)):
            step = weight / (count * total - done * tied)
            steps[0, k] += step
            steps[1, k] += step * (1 - done / count)
    return steps


@kernel(None)
def _times_hazard(
    risks: Array, decays: Matrix, events: Vector, weights: Vector, starts: Index
) -> None:
    for a, row in enumerate(risks):
        steps, earlier = _steps(row, decays[a], events, weights, starts), 0.0
        for k in range(len(starts) - 2, -1, -1):
            for i in range(starts[k], starts[k + 1]):
                row[i] *= earlier + steps[int(events[i]), k]
            earlier = (earlier + steps[0, k]) * decays[a, k]


@kernel(None)
def _term_means(
    weighted_risks: Vector, decays: Vector, events: Vector, starts: Index, z: Matrix
) -> Matrix:
    means = np.zeros(z.shape)
    for j in range(len(z)):
        total = total_z = 0.0
        for k in range(len(starts) - 1):
            total *= decays[k]
            total_z *= decays[k]
            count = tied = tied_z = 0.0
            for i in range(starts[k], starts[k + 1]):
                total += weighted_risks[i]
                total_z += weighted_risks[i] * z[j, i]
                count += events[i]
                tied += events[i] * weighted_risks[i]
                tied_z += events[i] * weighted_risks[i] * z[j, i]
            first_event = starts[k + 1] - int(count)
            for done in range(int(count)):
                gone = done / count
                means[j, first_event + done] = (total_z - gone * tied_z) / (total - gone * tied)
    return means


@kernel(None)
def _hazard_sums(
    risks: Vector, decays: Vector, events: Vector, weights: Vector, starts: Index, values: Matrix
) -> Matrix:
    """For each row, the sum over the terms that it is at risk in, of hazard times value."""
    # Each term's hazard, for a row that outlasts its time and for one of that time's events.
    hazards, total = np.zeros((2, len(risks))), 0.0
    for k in range(len(starts) - 1):
        total *= decays[k]
        count = weight = tied = 0.0
        for i in range(starts[k], starts[k + 1]):
            total += weights[i] * risks[i]
            count += events[i]
            weight += events[i] * weights[i]
            tied += events[i] * weights[i] * risks[i]
        first_event = starts[k + 1] - int(count)
        for done in range(int(count)):
            hazard = weight / (count * total - done * tied)
            hazards[0, first_event + done] = hazard
            hazards[1, first_event + done] = hazard * (1 - done / count)
    sums = np.empty(values.shape)
    for j in range(len(values)):
        earlier = 0.0
        for k in range(len(starts) - 2, -1, -1):
            outlasting = ending = earlier
            for i in range(starts[k], starts[k + 1]):
                outlasting += hazards[0, i] * values[j, i]
                ending += hazards[1, i] * values[j, i]
            for i in range(starts[k], starts[k + 1]):
                sums[j, i] = ending if events[i] else outlasting
            earlier = outlasting * decays[k]
    return sums


@kernel(None)
def _log_terms(
    risks: Array, decays: Matrix, events: Vector, weights: Vector, starts: Index
) -> Matrix:
    """For each row, the mean of the logarithms of its time, less those of a perfect fit."""
    logs = np.zeros(risks.shape)
    for a in range(len(risks)):
        total = 0.0
        for k in range(len(starts) - 1):
            total *= decays[a, k]
            count = weight = tied = mean = 0.0
            for i in range(starts[k], starts[k + 1]):
                risk = weights[i] * risks[a, i]
                total, tied = total + risk, tied + events[i] * risk
                count, weight = count + events[i], weight + events[i] * weights[i]
            for done in range(int(count)):
                mean += np.log((count * total - done * tied) / ((count - done) * weight)) / count
            logs[a, starts[k] : starts[k + 1]] = mean
    return logs
