"""Whether each column's effect on the hazard stays the same over time, as a Cox model assumes.

For a column's part of the linear predictor, each event has a Schoenfeld residual: its own value
less the mean of its risk set. The score test is for a trend in those along the events' ranks.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from regx.engine.arrays import Vector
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
    if (found := study.family.risk_sets(study.training.sample)) is None or not fit.nonzero[0]:
        return {}
    (order, sets), preparation = found, fit.preparation
    block, terms = study.training.sample.take(order), preparation.terms
    sizes = np.bincount(terms, fit.standardized[0] ** 2)
    largest = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_TERMS)]
    eta, trends = predicted_rows(study.family, fit, block).predictors[:, 0], []
    for term in largest:
        without = replace(fit, slopes=fit.slopes * (terms[fit.support] != term))
        trends.append(
            _trend(sets, eta, eta - predicted_rows(study.family, without, block).predictors[:, 0])
        )
    early, late, p_values = np.array(trends).T
    names = [preparation.basis.terms[term].name for term in largest]
    return table(
        column=names, early=early, late=late, p_value=p_values, p_adjusted=adjusted(p_values)
    )


def _trend(sets: RiskSets, eta: Vector, part: Vector) -> tuple[float, float, float]:
    part, risks = (
        part - sets.shares @ part,
        sets.weights * np.exp(np.maximum(eta - eta.max(), -600)),
    )
    events, last = sets.events > 0, np.repeat(sets.starts[1:] - 1, np.diff(sets.starts))
    total, first, second = (np.cumsum(risks * part**k)[last][events] for k in range(3))
    mean, weights = first / total, sets.weights[events]
    information = weights * np.maximum(second / total - mean**2, 1e-300)
    rank = np.searchsorted(np.sort(sets.times[events]), sets.times[events]) / len(weights)
    gap = rank - (middle := np.average(rank, weights=information))
    score, spread = weights * gap @ (part[events] - mean), weights * information @ gap**2
    if not spread > 0:
        return 1.0, 1.0, np.nan
    slope = score / (information @ gap**2)
    early, late = 1 + slope * (np.array([0.25, 0.75]) - middle)
    return early, late, 2 * ndtr(-abs(score) / spread**0.5)


def changing_effects(tests: ResultTable) -> Iterator[Finding]:
    clear = (
        own
        for own in records(tests)
        if own["p_adjusted"] is not None and own["p_adjusted"] < CHANCE
    )
    if changing := [own for own in clear if abs(own["late"] - own["early"]) > LEAST_CHANGE]:
        ways = [
            f"that of {own['column']} {'fades' if own['late'] < own['early'] else 'grows'}"
            for own in changing
        ]
        message = (
            f"The model takes each effect to be the same at all times, but {listing(ways, 4)}. "
            "Read such a hazard ratio as an average over the time that the rows were followed."
        )
        yield Finding("hazards_not_proportional", [own["column"] for own in changing], message)
