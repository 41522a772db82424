"""The time to an event, by Cox's proportional hazards. `y` is 1 for an event, and 0 if censored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.family import Distribution
from regx.engine.families.generalised import LikelihoodFamily, MaximumLikelihood
from regx.engine.families.metrics import Errors
from regx.engine.families.ranking import concordance
from regx.engine.families.tweedie import Poisson
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.moments import Moments
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.samples import Sample
from regx.engine.rows.tiles import HELD_CELLS, Frame, HeldTiles
from regx.engine.solvers.coordinates import Coordinates
from regx.engine.solvers.partial_likelihood import PartialLikelihood
from regx.engine.solvers.risk_sets import RiskSets
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation
from regx.errors import RegxError


class BaselineHazard(NamedTuple):
    """The cumulative hazard of a row whose predictor is zero, from each rising time on."""

    times: Vector
    hazards: Vector

    def at(self, times: Vector) -> Vector:
        return np.asarray(np.append(0.0, self.hazards)[np.searchsorted(self.times, times, "right")])


class _Baseline(NamedTuple):
    hazard: BaselineHazard
    # The same for a row whose event is at that very time. Of tied events, some come first.
    of_events: Vector


class _Training(NamedTuple):
    sample: Sample
    likelihood: PartialLikelihood


@dataclass(frozen=True)
class _PartialObjective(MaximumLikelihood):
    training: _Training

    @property
    def training_rows(self) -> _Training:
        return self.training


@dataclass(frozen=True)
class Cox(LikelihoodFamily):
    can_separate = True
    has_risk_sets = True

    @property
    def distribution(self) -> Distribution:
        """Row by row it is a count of 0 or 1, whose exposure is the baseline hazard so far."""
        return Poisson()

    @staticmethod
    def can_hold(cells: int) -> bool:
        return cells <= HELD_CELLS

    @staticmethod
    def check_size(cells: int) -> None:
        if not Cox.can_hold(cells):
            raise RegxError(
                f"a Cox model holds its rows in memory, up to {HELD_CELLS:,} cells once categories "
                f"are expanded, and this table has {cells:,}.",
                "use fewer rows or columns, or pool rare levels with features.max_levels.",
            )

    def null_intercept(self, mean: float) -> float:
        """The partial likelihood has no intercept, and is undefined if no row has an event."""
        return 0.0 if mean > 0 else math.inf

    def objective(
        self, sample: Sample, preparation: Preparation, features: Moments, constraints: Constraints
    ) -> Objective:
        found = cast(
            MaximumLikelihood, super().objective(sample, preparation, features, constraints)
        )
        training = _Training(sample, cast(PartialLikelihood, found.likelihood))
        return _PartialObjective(**vars(found), training=training)

    def likelihood(self, sample: Sample, preparation: Preparation) -> PartialLikelihood:
        partition = sample.partition
        self.check_size(
            sum(own.rows for own in partition.moments) * partition.source.basis.cells_per_row
        )
        block = Block.joined(list(sample.map(lambda own: own)))
        order, sets = self.risk_sets(block)
        frame = Frame.of(sample.partition, self.distribution.precision)
        tiles, coordinates = (
            HeldTiles([frame.tile(block.take(order))]),
            Coordinates.of(preparation, frame),
        )
        return PartialLikelihood(sets, tiles, coordinates, len(order), float(sets.weights.sum()))

    def risk_sets(self, block: Block) -> tuple[Index, RiskSets]:
        return _sorted_sets(cast(Vector, block.duration), block.y, block.weights_or_ones)

    def errors(self, path: CoefficientPath, sample: Sample) -> Matrix:
        return self._added_deviance(
            path.training_rows, sample, path.preparation, path.support, _points(path)
        )

    def null_errors(self, objective: Objective, sample: Sample) -> Vector:
        given = objective.training_rows, sample, objective.preparation
        return self._added_deviance(*given, np.zeros(0, np.int64), np.zeros((1, 1)))[:, 0]

    def _added_deviance(
        self,
        training: _Training,
        sample: Sample,
        preparation: Preparation,
        support: Index,
        points: Matrix,
    ) -> Matrix:
        """What the sample's rows add to the deviance of the training rows, for each unit of weight.

        By themselves, a few rows would have next to no risk sets (Verweij and van Houwelingen).
        """
        known, eta = (
            training.likelihood.risk_sets,
            training.likelihood.take(support).predictors(points),
        )
        added, weight = known.partial_deviance(eta) @ known.weights, training.likelihood.weight
        if sample != training.sample:
            new = self.likelihood(sample, preparation).take(support)
            both = (
                np.append(getattr(known, own.name), getattr(new.risk_sets, own.name))
                for own in fields(known)
            )
            order, sets = _sorted_sets(*both)
            eta = np.hstack([eta, new.predictors(points)]).take(order, axis=1)
            added, weight = sets.partial_deviance(eta) @ sets.weights - added, new.weight
        return np.array([added / weight] * 2)

    def baseline(self, fit: CoefficientPath) -> _Baseline:
        likelihood = fit.training_rows.likelihood
        sets = likelihood.risk_sets
        eta = likelihood.take(fit.support).predictors(_points(fit))[0]
        steps, own = sets.hazard_steps(eta)[:, ::-1]
        times = sets.times[sets.starts[:-1]][::-1]
        # The last time is kept, to show how far the rows were followed.
        kept = (steps > 0) | (times == times[-1])
        hazards = steps.cumsum()[kept]
        return _Baseline(BaselineHazard(times[kept], hazards), hazards - (steps - own)[kept])

    def row_by_row(self, rows: Predicted, baselines: Sequence[_Baseline]) -> Predicted:
        whole, run = np.empty((2, len(rows.y)))
        for k in np.unique(rows.labels).tolist():
            own, (baseline, of_events) = rows.labels == k, baselines[k]
            whole[own] = baseline.at(times := rows.duration[own])
            tied = (rows.observed[own] > 0) & np.isin(times, baseline.times)
            found = np.where(tied, baseline._replace(hazards=of_events).at(times), whole[own])
            # A row can end before the first event of training, and still have run some risk.
            run[own] = np.maximum(found, of_events[0] / 2)
        return rows._replace(eta=rows.predictors[:, 0] + np.log(run), exposure=run, hazard=whole)

    def joint_errors(self, rows: Predicted, errors: Errors) -> Errors:
        """The deviances are those of these rows' own risk sets."""
        order, sets = _sorted_sets(rows.duration, rows.observed, rows.weights)
        eta = np.array([rows.predictors[order, 0], rows.offset[order]])
        deviance, null = sets.partial_deviance(eta) @ sets.shares
        ranked = concordance(rows.duration, rows.observed, rows.predictors[:, 0], rows.weights)
        return errors._replace(deviance=deviance, null_deviance=null, ranked=ranked)


def _sorted_sets(times: Vector, events: Vector, weights: Vector) -> tuple[Index, RiskSets]:
    order = RiskSets.order_of(times, events)
    return order, RiskSets(times[order], events[order], weights[order])


def _points(path: CoefficientPath) -> Matrix:
    return np.column_stack([path.slopes * path.preparation.deviation[path.support], path.at_mean])
