"""Whether each column's effect on the hazard stays the same over time, as a Cox model assumes.

For a column's part of the linear predictor, each event has a Schoenfeld residual: its own value
less the mean of its risk set. The score test is for a trend in those along the Kaplan-Meier
curve, allowing for the fitted size of every part (Grambsch and Therneau 1994).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from regx.engine.arrays import Matrix, Vector
from regx.engine.inference.estimates import adjusted
from regx.engine.path import CoefficientPath
from regx.engine.selection.predictions import predicted_rows
from regx.engine.solvers.risk_sets import RiskSets
from regx.experiments.study import Study
from regx.phrases import listing
from regx.result import Finding, ResultTable, records, table

MOST_TERMS = 30
# A finding needs so small an adjusted p-value, and so large a change, as a share of the effect.
CHANCE, LEAST_CHANGE = 0.01, 0.3


def proportional_hazards(study: Study, fit: CoefficientPath) -> ResultTable:
    """On the training rows, for the largest terms. Empty for a family that assumes no such thing.

    `early` and `late` are the effect's size, as multiples of the fitted one, once a quarter and
    three quarters of the events have happened.
    """
    if (at_risk := study.family.risk_sets(study.training.sample)) is None or not fit.nonzero[0]:
        return {}
    (order, sets), preparation = at_risk, fit.preparation
    block, terms = study.training.sample.take(order), preparation.terms
    sizes = np.bincount(terms, fit.standardized[0] ** 2)
    largest = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_TERMS)]
    eta = predicted_rows(study.family, fit, block).predictors[:, 0]
    parts = []
    for term in largest:
        without = replace(fit, slopes=fit.slopes * (terms[fit.support] != term))
        parts.append(eta - predicted_rows(study.family, without, block).predictors[:, 0])
    early, late, p_values = _trends(sets, eta, np.array(parts))
    names = [preparation.basis.terms[term].name for term in largest]
    return table(
        column=names, early=early, late=late, p_value=p_values, p_adjusted=adjusted(p_values)
    )


def _trends(sets: RiskSets, eta: Vector, parts: Matrix) -> tuple[Vector, Vector, Vector]:
    """Each part's early and late size, and the p-value of its trend: NaN if it can have none."""
    parts = parts - (parts @ sets.shares)[:, None]
    deviations = np.sqrt(parts**2 @ sets.shares)
    deviations[deviations == 0] = 1.0
    parts /= deviations[:, None]
    clock = _share_ended(sets)
    powers = clock ** np.arange(3)[:, None]
    level, cross, trend = sets.information(eta, parts, powers)
    # Column j is the mix of steady effects that best stands in for a trend in part j.
    stand_ins = np.linalg.lstsq(level, cross, rcond=1e-10)[0]

    def beyond_steady(level: Matrix, cross: Matrix, trend: Matrix) -> Vector:
        return np.asarray(np.diag(trend + stand_ins.T @ (level @ stand_ins - 2 * cross)))

    residuals = sets.schoenfeld_residuals(eta, parts)
    scores = residuals @ clock - residuals.sum(axis=1) @ stand_ins
    information = beyond_steady(level, cross, trend)
    # A weight is no count of events, so it enters the variance squared.
    squared = sets.mean_of_tied(sets.weights**2) / np.maximum(
        sets.mean_of_tied(sets.weights), 1e-300
    )
    variances = beyond_steady(*sets.information(eta, parts, powers * squared))
    testable = (information > 1e-10 * (sets.weights @ sets.events)) & (variances > 0)
    slopes = scores / np.where(testable, information * deviations, np.inf)
    middles = np.diag(cross) / np.where(testable, np.diag(level), 1.0)
    early, late = 1 + slopes * (_at_quartiles(sets, clock)[:, None] - middles)
    return early, late, 2 * ndtr(-np.abs(scores) / np.sqrt(np.where(testable, variances, np.nan)))


def _share_ended(sets: RiskSets) -> Vector:
    """For each row, one less the unweighted Kaplan-Meier curve just before its time."""
    hazards = np.add.reduceat(sets.events, sets.starts[:-1]) / sets.starts[1:]
    # Times fall, so those before a row's own come after it.
    surviving = np.append(np.cumprod(1 - hazards[:0:-1])[::-1], 1.0)
    return np.repeat(1 - surviving, np.diff(sets.starts))


def _at_quartiles(sets: RiskSets, clock: Vector) -> Vector:
    """The clock once a quarter, and three quarters, of the events have happened."""
    readings, counts = np.unique(clock[sets.events > 0], return_counts=True)
    shares_before = (counts.cumsum() - counts) / counts.sum()
    return np.asarray(np.interp([0.25, 0.75], shares_before, readings))


def changing_effects(tests: ResultTable) -> Iterator[Finding]:
    clear = [
        test
        for test in records(tests)
        if test["p_adjusted"] is not None and test["p_adjusted"] < CHANCE
    ]
    if changing := [test for test in clear if abs(test["late"] - test["early"]) > LEAST_CHANGE]:
        ways = [
            f"that of {test['column']} {_way(test['early'], test['late'])}" for test in changing
        ]
        message = (
            f"The model takes each effect to be the same at all times, but {listing(ways, 4)}. "
            "Read such a hazard ratio as an average over the time that the rows were followed."
        )
        yield Finding("hazards_not_proportional", [test["column"] for test in changing], message)


def _way(early: float, late: float) -> str:
    if early * late < 0:
        return "reverses"
    return "fades" if abs(late) < abs(early) else "grows"
