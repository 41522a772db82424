"""One run of `regx duplicates`."""

from dataclasses import replace

import numpy as np

from regx.engine.objective import Objective
from regx.engine.penalties.additive import Additive
from regx.engine.selection.redundancy import closest_pairs
from regx.engine.sets import join_sets, sets_of
from regx.experiments.duplicates.conclusions import conclusions
from regx.experiments.duplicates.fits import SELECTORS, ChosenFit, chosen_fits
from regx.experiments.duplicates.groups import redundant_groups
from regx.experiments.duplicates.injection import compare_fits, with_copy
from regx.experiments.duplicates.outcome import DuplicatesOutcome, RedundantGroup, ReorderedModel
from regx.experiments.notices import arbitrary_choice, leaky
from regx.experiments.overview import overview, settings_of
from regx.experiments.study import Study
from regx.experiments.tables import from_rows
from regx.result import Finding, ResultTable, from_records

# The number of most correlated pairs that are listed.
LISTED_PAIRS = 10


def run_duplicates(original: Study) -> DuplicatesOutcome:
    settings = original.config.duplicates
    injected = None if settings.inject is None else with_copy(original, settings.inject)
    study = injected.study if injected else original
    groups, sought_identities = redundant_groups(study)
    chosen = chosen_fits(study) if groups or injected else {}

    findings = []
    if Additive.name in study.config.contenders:
        message = (
            "regx duplicates compares coefficients, and a curve has none. So it leaves out the "
            "additive model, and shows straight-line models only."
        )
        findings.append(Finding("no_additive_duplicates", [], message))
    if chosen:
        fits = [model.fit for model in chosen.values()]
        findings += [*leaky(study.config), *arbitrary_choice(study, fits)]
    if not sought_identities:
        message = "There are too many columns to search for identities among three or more."
        findings.append(Finding("identities_not_sought", [], message, severity="note"))
    models, order_table, refits_kkt = _refit_in_reverse(study, groups, chosen)
    kkts = [refits_kkt, *(model.max_kkt for model in chosen.values())]
    tables = {
        "groups": _groups_table(groups),
        "pairs": _pairs_table(study.objective),
        "order": order_table,
        "resamples": _resamples_table(study.objective, groups, chosen),
    }

    injection = None
    if injected:
        before = chosen_fits(original)
        injection = compare_fits(injected, before, chosen)
        headline = study.target.headline
        tables["injection"] = from_records([fit.columns(headline) for fit in injection.fits])
        kkts += (model.max_kkt for model in before.values())
    outcome = DuplicatesOutcome(
        overview=overview(study, findings, max(kkts)),
        tables=tables,
        conclusions=[],
        threshold=settings.threshold,
        resamples=settings.resamples,
        groups=groups,
        models=models,
        injection=injection,
    )
    return replace(outcome, conclusions=list(conclusions(outcome)))


def _refit_in_reverse(
    study: Study, groups: list[RedundantGroup], chosen: dict[str, ChosenFit]
) -> tuple[dict[str, ReorderedModel], ResultTable, float]:
    """Refit each model with each group's columns reversed, to show what column order decides.

    Groups that overlap are reversed together. Return each model with the features that changed, a
    table of both coefficients for each group member, and the worst certificate.
    """
    names = study.objective.preparation.names
    order = np.arange(len(names))
    for members in sets_of(join_sets(len(order), (group.members for group in groups))):
        order[members] = members[::-1]
    models = {}
    rows = []
    max_kkt = 0.0
    for model, (fit, cv_error, _, _) in chosen.items():
        refit = study.fitter.fit(fit.penalty, fit.alphas, order=order)
        max_kkt = max(max_kkt, refit.max_kkt)
        as_given = fit.standardized[0]
        in_reverse = refit.standardized[0]
        has_moved = np.abs(as_given - in_reverse) > 1e-6 * np.abs(as_given).max()
        moved = [names[j] for j in np.flatnonzero(has_moved)]
        settings = settings_of(fit.penalty, study.target)
        models[model] = ReorderedModel(settings, float(fit.alphas[0]), cv_error, moved)
        for number, group in enumerate(groups, 1):
            rows += [(number, model, names[j], as_given[j], in_reverse[j]) for j in group.members]
    header = ("group", "model", "feature", "standardized", "standardized_reversed")
    return models, from_rows(header, rows), max_kkt


def _groups_table(groups: list[RedundantGroup]) -> ResultTable:
    rows = [
        (number, group.kind, feature, group.correlation)
        for number, group in enumerate(groups, 1)
        for feature in group.features
    ]
    return from_rows(("group", "kind", "feature", "correlation"), rows)


def _pairs_table(objective: Objective) -> ResultTable:
    """Return the most correlated pairs of features, whether or not they are near-copies."""
    preparation = objective.preparation
    pairs = closest_pairs(objective.least_squares, preparation.categories, LISTED_PAIRS)
    rows = [(preparation.names[i], preparation.names[j], r) for i, j, r in pairs]
    return from_rows(("first", "second", "correlation"), rows)


def _resamples_table(
    objective: Objective, groups: list[RedundantGroup], chosen: dict[str, ChosenFit]
) -> ResultTable:
    """Return how often half-samples keep each group member, and its and its group's spread.

    With C the covariance of the members' coefficients and R their columns' correlations, their
    summed effect on a prediction has the spread sqrt(sum(C * R)).
    """
    rows = []
    for number, group in enumerate(groups, 1):
        r = objective.least_squares.correlations(group.members, group.members)
        for model in SELECTORS:
            coefficients = np.asarray(chosen[model].resampled)[:, group.members]
            frequencies = np.mean(coefficients != 0, axis=0)
            covariance = np.cov(coefficients, rowvar=False)
            group_spread = np.sqrt(max(float(np.sum(covariance * r)), 0.0))
            spreads = np.sqrt(covariance.diagonal())
            for member in zip(group.features, frequencies, spreads, strict=True):
                rows.append((number, model, *member, group_spread))
    return from_rows(("group", "model", "feature", "frequency", "spread", "group_spread"), rows)
