"""The baseline hazard of a Cox model: one for each stratum, and one for all the rows together."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.losses.ragged_risk_sets import sorted_sets
from regx.engine.losses.risk_sets import RiskSets


class BaselineHazard(NamedTuple):
    """What a row whose predictor is zero has run up, from each rising time on."""

    times: Vector
    # The cumulative hazard; and that of a row whose event is at that very time, by Efron's rule.
    hazards: Vector
    of_events: Vector
    # The variance of the first, if the predictors were known.
    variances: Vector

    @staticmethod
    def of(
        times: Vector, steps: Vector, steps_of_events: Vector, events: Vector
    ) -> "BaselineHazard":
        # The last time is kept, to show how far the rows were followed.
        kept = (steps > 0) | (times == times[-1])
        hazards = steps.cumsum()
        variances = np.cumsum(steps**2 / np.maximum(events, 1))
        of_events = hazards - steps + steps_of_events
        return BaselineHazard(times[kept], hazards[kept], of_events[kept], variances[kept])

    def at(self, times: Vector, values: Vector | None = None) -> Vector:
        """Return the cumulative hazard at these times, or else one of the other fields."""
        values = self.hazards if values is None else values
        return np.asarray(np.append(0.0, values)[np.searchsorted(self.times, times, "right")])

    def between(self, start: float, times: Vector) -> Matrix:
        """Return two rows: the hazard from a start to each time, and its variance.

        They are NaN at a time to which no row was followed.
        """
        ends = np.append(start, times)
        cumulative = np.array([self.at(ends), self.at(ends, self.variances)])
        return np.where(times <= self.times[-1], cumulative[:, 1:] - cumulative[:, :1], np.nan)


class Baseline(NamedTuple):
    # It serves a model with no strata, and a stratum that training lacked.
    pooled: BaselineHazard
    by_stratum: dict[float, BaselineHazard]

    @staticmethod
    def of(sets: RiskSets, eta: Vector) -> "Baseline":
        """Return Breslow's estimate with Efron's rule, from predictors in the order of the sets."""
        rows = sets.follow_up
        if rows.strata is None or not np.ptp(rows.strata):
            return Baseline(_by_stratum(sets, eta).popitem()[1], {})
        order, pooled = sorted_sets(rows._replace(strata=None))
        return Baseline(_by_stratum(pooled, eta[order]).popitem()[1], _by_stratum(sets, eta))

    def of_strata(self, strata: Vector) -> Iterator[tuple[Index, BaselineHazard]]:
        """Yield the rows of each stratum among these, with its hazard."""
        order = np.argsort(strata, kind="stable")
        codes, starts = np.unique(strata[order], return_index=True)
        for code, rows in zip(codes.tolist(), np.split(order, starts[1:]), strict=False):
            yield rows, self.by_stratum.get(code, self.pooled)


def _by_stratum(sets: RiskSets, eta: Vector) -> dict[float, BaselineHazard]:
    firsts = sets.starts[:-1]
    strata = sets.follow_up.strata
    codes = np.zeros(len(firsts)) if strata is None else strata[firsts]
    by_time = np.array(
        [sets.times[firsts], *sets.hazard_steps(eta), np.add.reduceat(sets.events, firsts)]
    )
    distinct, starts = np.unique(codes, return_index=True)
    pieces = np.split(by_time, starts[1:], axis=1)
    return {
        code: BaselineHazard.of(*piece[:, ::-1])
        for code, piece in zip(distinct.tolist(), pieces, strict=True)
    }
