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
from regx.engine.families.cox import Cox
from regx.engine.inference.estimates import adjusted
from regx.engine.losses.risk_sets import RiskSets
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.selection.predictions import predicted_rows
from regx.engine.term_sizes import largest_terms
from regx.engine.terms.words import WordScores
from regx.phrases import listing
from regx.result import Finding, ResultTable, records, table

MOST_TERMS = 30
# A finding needs so small an adjusted p-value, and so large a change, as a share of the effect.
LARGEST_P_VALUE = 0.01
LEAST_CHANGE = 0.3


def proportional_hazards(fit: CoefficientPath, sample: Block) -> ResultTable:
    """Test the fit's largest terms for proportional hazards, on a sample of its training rows.

    `early` and `late` are the effect's size, as multiples of the fitted one, once a quarter and
    three quarters of the events have happened. The table is empty if there is nothing to test.
    """
    # A text's score is fitted so closely to these rows that any test of it would fail.
    all_terms = fit.preparation.basis.terms
    terms = [j for j in largest_terms(fit) if not isinstance(all_terms[j], WordScores)][:MOST_TERMS]
    if not terms:
        return {}
    order, sets = Cox().risk_sets(sample)
    rows = sample.take(order)
    preparation = fit.preparation

    def predictor(path: CoefficientPath) -> Vector:
        return predicted_rows(Cox(), path, rows).predictors[:, 0]

    eta = predictor(fit)
    parts = []
    for term in terms:
        other_slopes = np.where(preparation.terms[fit.support] == term, 0.0, fit.slopes)
        parts.append(eta - predictor(replace(fit, slopes=other_slopes)))
    early, late, p_values = _trends(sets, eta, np.array(parts))
    names = [all_terms[term].name for term in terms]
    return table(
        column=names, early=early, late=late, p_value=p_values, p_adjusted=adjusted(p_values)
    )


def _trends(sets: RiskSets, eta: Vector, parts: Matrix) -> tuple[Vector, Vector, Vector]:
    """Return each part's early and late effect size, and the p-value of its trend over time.

    `parts` has a row for each term's contribution to `eta`. An untestable trend's p-value is NaN.
    """
    parts = parts - (parts @ sets.shares)[:, None]
    deviations = np.sqrt(parts**2 @ sets.shares)
    deviations[deviations == 0] = 1.0
    parts /= deviations[:, None]
    clock = _share_ended(sets)
    powers = clock ** np.arange(3)[:, None]
    level, cross, trend = sets.information(eta, parts, powers)
    # Column j regresses a trend in part j on the constant effects of all the parts.
    projection = np.linalg.lstsq(level, cross, rcond=1e-10)[0]

    def adjusted_information(level: Matrix, cross: Matrix, trend: Matrix) -> Vector:
        """Each trend's information, less what the constant effects account for."""
        return np.asarray(np.diag(trend + projection.T @ (level @ projection - 2 * cross)))

    residuals = sets.schoenfeld_residuals(eta, parts)
    scores = residuals @ clock - residuals.sum(axis=1) @ projection
    information = adjusted_information(level, cross, trend)
    # A weight is no count of events, so it enters the variance squared.
    squared = sets.mean_of_tied(sets.weights**2) / np.maximum(
        sets.mean_of_tied(sets.weights), 1e-300
    )
    variances = adjusted_information(*sets.information(eta, parts, powers * squared))
    testable = (information > 1e-10 * (sets.weights @ sets.events)) & (variances > 0)
    slopes = scores / np.where(testable, information * deviations, np.inf)
    mean_clock = np.diag(cross) / np.where(testable, np.diag(level), 1.0)
    early, late = 1 + slopes * (_at_quartiles(sets, clock)[:, None] - mean_clock)
    z = np.abs(scores) / np.sqrt(np.where(testable, variances, np.nan))
    return early, late, 2 * ndtr(-z)


def _share_ended(sets: RiskSets) -> Vector:
    """Return the test's time scale: 1 - unweighted Kaplan-Meier, just before each row's time."""
    unweighted = sets.follow_up._replace(weights=np.ones(len(sets.times)))
    return 1 - unweighted.kaplan_meier(sets.times, "left")


def _at_quartiles(sets: RiskSets, clock: Vector) -> Vector:
    """Return the values of `clock` after a quarter, and three quarters, of the events."""
    readings, counts = np.unique(clock[sets.events > 0], return_counts=True)
    shares_before = (counts.cumsum() - counts) / counts.sum()
    return np.asarray(np.interp([0.25, 0.75], shares_before, readings))


def changing_effects(tests: ResultTable) -> Iterator[Finding]:
    """A finding on the effects whose change over time is both clear and large, if any are."""
    changing = [
        test
        for test in records(tests)
        if test["p_adjusted"] is not None
        and test["p_adjusted"] < LARGEST_P_VALUE
        and abs(test["late"] - test["early"]) > LEAST_CHANGE
    ]
    if changing:
        ways = [
            f"that of {test['column']} {_verb_for_change(test['early'], test['late'])}"
            for test in changing
        ]
        message = (
            f"The model takes each effect to be the same at all times, but {listing(ways, 4)}. "
            "Read such a hazard ratio as an average over the time that the rows were followed."
        )
        yield Finding("hazards_not_proportional", [test["column"] for test in changing], message)


def _verb_for_change(early: float, late: float) -> str:
    """Say how an effect changes from its `early` size to its `late` one."""
    if early * late < 0:
        return "reverses"
    return "fades" if abs(late) < abs(early) else "grows"
