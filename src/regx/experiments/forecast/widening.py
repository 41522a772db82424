"""Intervals that widen with the distance from a forecast's origin, as a random walk's do."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from regx.data.evidence.values import codes_of, means_by_code
from regx.engine.arrays import Vector
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.splits import Labels
from regx.engine.term_sizes import largest_columns
from regx.experiments.forecast.origins import Origins
from regx.experiments.study import Study
from regx.model.schema import Widening
from regx.targets.scale import TargetScale

# The distances tried, as shares of the span of the times. Even the longest widens somewhat.
DISTANCES = np.geomspace(0.003, 1.0, 24)
# A forecast's errors go together, so they count as no more than this many independent ones.
ERRORS_PER_ORIGIN = 20
# Drift is measured within this many equal stretches of the times.
STRETCHES = 12


@dataclass(frozen=True)
class Widener:
    """Takes a row's variance to be 1 + h / `distance` times the usual, h after its origin."""

    column: str
    origins: Origins
    distance: float
    # The share of the squared errors that a unit's rows have in common over a stretch of time.
    drift: float
    # The farthest that any of the forecasts looked ahead.
    tested: float

    @staticmethod
    def learn(column: str, origins: Origins, rows: Predicted, scale: TargetScale) -> "Widener":
        """Return the widener with the posterior mean of the log distance.

        The residuals are taken to be Laplace, with a free scale for each origin.
        """
        clock = origins.timeline.clock
        distances = DISTANCES * (np.ptp(clock) or 1.0)
        ahead = origins.distances(rows, clock)
        residuals = scale.residuals(rows.y, rows.eta, scale.precision(rows))
        sizes = np.abs(residuals)
        labels, origin = np.unique(rows.labels, return_inverse=True)
        shares = rows.weights / np.bincount(origin, rows.weights)[origin]
        relevance = origins.relevance(labels)
        counts = np.minimum(np.bincount(origin), ERRORS_PER_ORIGIN) * relevance / relevance.max()
        losses = np.empty(len(distances))
        for k, distance in enumerate(distances):
            stretch = np.sqrt(1 + ahead / distance)
            scales = np.maximum(np.bincount(origin, shares * sizes / stretch), 1e-300)
            losses[k] = counts @ (np.log(scales) + np.bincount(origin, shares * np.log(stretch)))
        log_distance = np.average(np.log(distances), weights=np.exp(losses.min() - losses))
        drift = _drift(origins, rows, residuals)
        return Widener(column, origins, float(np.exp(log_distance)), drift, float(ahead.max()))

    @property
    def independent_errors(self) -> int:
        """About how many separate errors the forecasts hold: the more they drift, the fewer."""
        units = int(self.origins.timeline.units.max()) + 1
        return int(units * STRETCHES / max(self.drift, 1e-6))

    def with_folds(self, labels: Labels) -> "Widener":
        return replace(self, origins=Origins.of(self.origins.timeline, labels))

    def widened(self, rows: Predicted) -> Predicted:
        """Return the rows, each with the lower precision of a forecast so far ahead."""
        ahead = self.origins.distances(rows, self.origins.timeline.clock)
        return rows._replace(precision=rows.precision / (1 + ahead / self.distance))

    def likely_errors(
        self, rows: Predicted, scale: TargetScale, level: float
    ) -> tuple[Predicted, Vector]:
        """Return weighted rows, with residuals such as the next forecast may have at no distance.

        A forecast could as well have strayed the other way, so each row comes a second time, with
        its origin's mean residual reversed. The more of the error lies in those few means, the less
        sure its size is: the residuals grow as Student's quantile exceeds the normal one.
        """
        residuals = scale.residuals(rows.y, rows.eta, scale.precision(self.widened(rows)))
        labels, origin = np.unique(rows.labels, return_inverse=True)
        relevance = self.origins.relevance(labels)
        means = means_by_code(origin, residuals)
        shares = means**2 / np.maximum(means_by_code(origin, residuals**2), 1e-300)
        origins = relevance.sum() ** 2 / (relevance @ relevance)
        freedom = origins / max(float(np.average(shares, weights=relevance)), 1e-9)
        tail = (1 + level) / 2
        allowance = stdtrit(freedom, tail) / ndtri(tail)
        weighted = rows._replace(weights=rows.weights * (relevance / np.bincount(origin))[origin])
        both_ways = np.append(residuals, residuals - 2 * means[origin])
        return Predicted.joined([weighted, weighted]), allowance * both_ways

    def saved(self, last: int) -> Widening:
        """Return model.json's entry, for a fit whose rows end at this place in the times."""
        start = self.origins.timeline.clock[last]
        return Widening(column=self.column, start=start, distance=self.distance, tested=self.tested)


def _drift(origins: Origins, rows: Predicted, residuals: Vector) -> float:
    """Return the share of the squared residuals that lies in their means by unit and stretch."""
    timeline = origins.timeline
    stretch = timeline.ticks[rows.rows].astype(np.int64) * STRETCHES // len(timeline.times)
    cell = codes_of(timeline.units[rows.rows].astype(np.int64) * STRETCHES + stretch)
    means = means_by_code(cell, residuals)[cell]
    return float(means @ means / (residuals @ residuals or 1.0))


def widener_for(study: Study, rows: Predicted, scale: TargetScale) -> Widener | None:
    """Learn how these forecasts' errors grow, or return None if the model knows of no time."""
    variables = study.dataset.variables
    time = next((j for j, variable in enumerate(variables) if variable.is_time), None)
    if time is None or study.timeline is None or not study.config.uses_dates:
        return None
    # An interval must not need a date that the predictions do not.
    fit = study.saved_fit
    used = [fit.preparation.basis.variables[j] for j in largest_columns(fit)]
    if not any(
        variable.is_time or (variable.cycle and variable.cycle.least_span) for variable in used
    ):
        return None
    origins = Origins.of(study.timeline, study.folds.labels)
    return Widener.learn(variables[time].name, origins, rows, scale)
