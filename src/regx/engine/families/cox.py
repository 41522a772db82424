"""The time to an event, by Cox's proportional hazards. `y` is 1 for an event, and 0 if censored."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.family import Distribution, RowDerivatives
from regx.engine.families.generalised import NO_FEATURES, OnePredictorFamily
from regx.engine.families.ranking import concordance
from regx.engine.families.tweedie import Poisson
from regx.engine.losses.partial_likelihood import PartialLikelihood
from regx.engine.losses.risk_sets import RiskSets
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.samples import Sample
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.engine.tiles.coordinates import Coordinates
from regx.engine.tiles.frame import frame_of
from regx.engine.tiles.table import HeldTiles


class BaselineHazard(NamedTuple):
    """The cumulative hazard of a row whose predictor is zero, from each rising time on."""

    times: Vector
    hazards: Vector

    def at(self, times: Vector) -> Vector:
        return np.asarray(np.append(0.0, self.hazards)[np.searchsorted(self.times, times, "right")])


class Baseline(NamedTuple):
    hazard: BaselineHazard
    # The cumulative hazard of a row whose event is at that very time, which Efron's rule lowers.
    of_events: Vector


class _Training(NamedTuple):
    """The rows that a fit was made on, whose risk sets any other rows are scored in."""

    sample: Sample
    likelihood: PartialLikelihood


@dataclass(frozen=True)
class Cox(OnePredictorFamily):
    can_separate = True
    has_risk_sets = True

    @property
    def distribution(self) -> Distribution:
        """Poisson: each row is a count of 0 or 1, whose exposure is the baseline hazard so far."""
        return Poisson()

    def null_intercept(self, mean: float) -> float:
        """Return 0, as the partial likelihood has no intercept; or infinity with no event."""
        return 0.0 if mean > 0 else math.inf

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        objective = super().objective(sample, preparation, features, constraints)
        training = _Training(sample, cast(PartialLikelihood, objective.problem.loss))
        return replace(objective, training_rows=training)

    def likelihood(self, sample: Sample, preparation: Preparation) -> PartialLikelihood:
        partition = sample.partition
        plan.check_risk_sets_fit(partition.row_count * partition.source.basis.cells_per_row)
        block = Block.joined(list(sample.map(lambda block: block)))
        order, sets = self.risk_sets(block)
        frame = frame_of(partition, self.distribution.precision)
        return PartialLikelihood(
            distribution=sets,
            tiles=HeldTiles([frame.tile(block.take(order))]),
            layout=plan.row_layout(preparation.basis),
            coordinates=Coordinates.of(preparation, frame),
            row_count=len(order),
            weight=float(sets.weights.sum()),
        )

    def risk_sets(self, block: Block) -> tuple[Index, RiskSets]:
        return _sorted_sets(cast(Vector, block.duration), block.y, block.weights_or_ones)

    def derivatives_on(self, block: Block) -> Callable[[Matrix], RowDerivatives]:
        order, sets = self.risk_sets(block)
        table_order = np.argsort(order)

        def derivatives(eta: Matrix) -> RowDerivatives:
            eta = eta.take(order, axis=1)
            # This is the partial likelihood alone, which leaves the intercept where it is put.
            expected = sets.expected(eta)[:, table_order]
            deviances = sets.partial_deviance(eta)[0, table_order]
            return RowDerivatives(deviances, block.y - expected, expected)

        return derivatives

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        return self._added_deviance(
            path.training_rows, sample, path.preparation, path.support, path.points
        )

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        errors = self._added_deviance(
            objective.training_rows, sample, objective.preparation, NO_FEATURES, np.zeros((1, 1))
        )
        return errors[:, 0]

    def _added_deviance(
        self,
        training: _Training,
        sample: Sample,
        preparation: Preparation,
        support: Index,
        points: Matrix,
    ) -> Matrix:
        """Return the validation deviance: what the sample adds to training's, per unit weight.

        By themselves, a few rows would have next to no risk sets (Verweij and van Houwelingen). The
        value is given in both rows of `errors`, as there is no squared error.
        """
        known = training.likelihood.distribution
        eta = training.likelihood.take(support).predictors(points)
        deviance = known.partial_deviance(eta) @ known.weights
        if sample == training.sample:
            return np.tile(deviance / training.likelihood.weight, (2, 1))
        further = self.likelihood(sample, preparation).take(support)
        order, sets = _sorted_sets(
            np.append(known.times, further.distribution.times),
            np.append(known.events, further.distribution.events),
            np.append(known.weights, further.distribution.weights),
        )
        eta = np.hstack([eta, further.predictors(points)]).take(order, axis=1)
        added = sets.partial_deviance(eta) @ sets.weights - deviance
        return np.tile(added / further.weight, (2, 1))

    def baseline(self, fit: CoefficientPath) -> Baseline:
        likelihood = fit.training_rows.likelihood
        sets = likelihood.distribution
        eta = likelihood.take(fit.support).predictors(fit.points)[0]
        steps, steps_of_events = sets.hazard_steps(eta)[:, ::-1]
        times = sets.times[sets.starts[:-1]][::-1]
        # The last time is kept, to show how far the rows were followed.
        kept = (steps > 0) | (times == times[-1])
        hazards = steps.cumsum()[kept]
        of_events = hazards - (steps - steps_of_events)[kept]
        return Baseline(BaselineHazard(times[kept], hazards), of_events)

    def row_by_row(self, rows: Predicted, baselines: Sequence[Baseline]) -> Predicted:
        # The baseline hazard up to each row's time, and as much of it as the row has run.
        hazard, run = np.empty((2, len(rows.y)))
        for label in np.unique(rows.labels).tolist():
            of_fit = rows.labels == label
            baseline, of_events = baselines[label]
            times = rows.duration[of_fit]
            hazard[of_fit] = baseline.at(times)
            is_tied = (rows.observed[of_fit] > 0) & np.isin(times, baseline.times)
            if_tied = BaselineHazard(baseline.times, of_events).at(times)
            # A row can end before the first event of training, and still have run some risk.
            run[of_fit] = np.maximum(np.where(is_tied, if_tied, hazard[of_fit]), of_events[0] / 2)
        return rows._replace(eta=rows.predictors[:, 0] + np.log(run), exposure=run, hazard=hazard)

    def joint_errors(self, rows: Predicted) -> dict[str, tuple[float, Vector]]:
        """Return the concordance, and the deviances of these rows' own risk sets."""
        order, sets = _sorted_sets(rows.duration, rows.observed, rows.weights)

        def deviance(eta: Vector) -> tuple[float, Vector]:
            deviances = sets.partial_deviance(eta[order])
            mean = float(deviances @ sets.shares)
            # A row also adds to the deviance of each event for which it was at risk.
            influences = sets.shares * (deviances - mean + 2 * sets.expected(eta[order]))
            return mean, (influences - 2 * sets.shares * sets.event_share)[np.argsort(order)]

        risk = rows.predictors[:, 0]
        return {
            "deviance": deviance(risk),
            "null_deviance": deviance(rows.offset),
            "ranked": concordance(rows.duration, rows.observed, risk, rows.weights),
        }


def _sorted_sets(times: Vector, events: Vector, weights: Vector) -> tuple[Index, RiskSets]:
    order = RiskSets.order_of(times, events)
    return order, RiskSets(times[order], events[order], weights[order])
