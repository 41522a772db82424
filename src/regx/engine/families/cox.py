"""The time to an event, by Cox's proportional hazards. `y` is 1 for an event, and 0 if censored."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.baselines import Baseline, BaselineHazard
from regx.engine.families.family import Distribution, RowDerivatives
from regx.engine.families.generalised import NO_FEATURES, OnePredictorFamily
from regx.engine.families.ranking import concordance
from regx.engine.families.tweedie import Poisson
from regx.engine.losses.partial_likelihood import PartialLikelihood, RaggedLikelihood
from regx.engine.losses.ragged_risk_sets import RaggedRiskSets, sorted_sets
from regx.engine.losses.risk_sets import FollowUp, RiskSets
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

# A cumulative hazard that stands for zero, and has a logarithm.
NEXT_TO_NONE = 1e-9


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
        kind = RaggedLikelihood if isinstance(sets, RaggedRiskSets) else PartialLikelihood
        return kind(
            distribution=sets,
            tiles=HeldTiles([frame.tile(block.take(order))]),
            layout=plan.row_layout(preparation.basis),
            coordinates=Coordinates.of(preparation, frame),
            row_count=len(order),
            weight=float(sets.weights.sum()),
        )

    def risk_sets(self, block: Block) -> tuple[Index, RiskSets]:
        return sorted_sets(follow_up(block))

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
        order, sets = sorted_sets(known.follow_up.joined(further.distribution.follow_up))
        eta = np.hstack([eta, further.predictors(points)]).take(order, axis=1)
        added = sets.partial_deviance(eta) @ sets.weights - deviance
        return np.tile(added / further.weight, (2, 1))

    def baseline(self, fit: CoefficientPath) -> Baseline:
        likelihood = fit.training_rows.likelihood
        eta = likelihood.take(fit.support).predictors(fit.points)[0]
        return Baseline.of(likelihood.distribution, eta)

    def row_by_row(self, rows: Predicted, baselines: Sequence[Baseline]) -> Predicted:
        # The baseline hazard up to each row's time, and as much of it as the row has run.
        hazard, run = np.empty((2, len(rows.y)))
        for label in np.unique(rows.labels).tolist():
            of_fit = np.flatnonzero(rows.labels == label)
            for in_stratum, baseline in baselines[label].of_strata(rows.stratum[of_fit]):
                places = of_fit[in_stratum]
                hazard[places] = baseline.at(rows.duration[places])
                run[places] = _hazard_run(baseline, rows.take(places))
        return rows._replace(eta=rows.predictors[:, 0] + np.log(run), exposure=run, hazard=hazard)

    def joint_errors(self, rows: Predicted) -> dict[str, tuple[float, Vector]]:
        """Return the concordance, and the deviances of these rows' own risk sets."""
        order, sets = self.risk_sets(rows.as_block())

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
            "ranked": concordance(follow_up(rows.as_block()), risk),
        }


def follow_up(block: Block) -> FollowUp:
    times = cast(Vector, block.duration)
    return FollowUp(times, block.y, block.weights_or_ones, block.entry, block.stratum)


def _hazard_run(baseline: BaselineHazard, rows: Predicted) -> Vector:
    """Return the baseline hazard that each row ran between its entry and its end."""
    times = rows.duration
    has_event = rows.observed > 0
    is_tied = has_event & np.isin(times, baseline.times)
    at_end = np.where(is_tied, baseline.at(times, baseline.of_events), baseline.at(times))
    # A row can pass no event of training, and still have run some risk. One that entered late may
    # have been at risk for a mere moment.
    least = max(baseline.of_events[0] / 2, NEXT_TO_NONE)
    floors = np.where(has_event | np.isinf(rows.entry), least, NEXT_TO_NONE)
    return np.asarray(np.maximum(at_end - baseline.at(rows.entry), floors))
