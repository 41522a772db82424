"""One run of `regx duplicates`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.penalties.additive import Additive
from regx.engine.selection.redundancy import closest_pairs
from regx.engine.sets import join_sets, sets_of
from regx.experiments.duplicates.conclusions import conclusions
from regx.experiments.duplicates.fits import ChosenFits, chosen_fits
from regx.experiments.duplicates.groups import FeatureSet, redundant_sets
from regx.experiments.duplicates.injection import compare_fits, with_copy
from regx.experiments.duplicates.outcome import DuplicatesOutcome, RedundantGroup, ReorderedModel
from regx.experiments.notices import arbitrary_choice, leaky
from regx.experiments.overview import overview, settings_of
from regx.experiments.study import Study
from regx.result import Finding, ResultTable, from_records

# So many of the most correlated pairs are listed.
LISTED_PAIRS = 10


def run_duplicates(original: Study) -> DuplicatesOutcome:
    settings = original.config.duplicates
    injected = None if settings.inject is None else with_copy(original, settings.inject)
    study = injected.study if injected else original
    sets, sought_identities = redundant_sets(study)
    names = study.objective.preparation.names
    groups = [
        RedundantGroup(
            [names[j] for j in group.members], group.kind, group.equations, group.correlation
        )
        for group in sets
    ]

    findings = list(_additive_left_out(study))
    chosen = ChosenFits(fits={}, cv_errors={}, resampled={}, max_kkt=0.0)
    if sets or injected:
        chosen = chosen_fits(study)
        findings += [*leaky(study.config), *arbitrary_choice(study, list(chosen.fits.values()))]
    if not sought_identities:
        message = "There are too many columns to search for identities among three or more."
        findings.append(Finding("identities_not_sought", [], message, severity="note"))
    refits = _refit_in_reverse(study, sets, chosen)
    kkts = [chosen.max_kkt, *(refit.max_kkt for refit in refits.values())]
    tables = {
        "groups": _groups_table(groups),
        "pairs": _pairs_table(study.objective),
        "order": _order_table(names, sets, chosen, refits),
        "resamples": _resamples_table(study.objective, sets, chosen),
    }

    injection = None
    if injected:
        before = chosen_fits(original)
        injection = compare_fits(injected, before, chosen)
        headline = study.target.headline
        tables["injection"] = from_records([fit.columns(headline) for fit in injection.fits])
        kkts.append(before.max_kkt)
    outcome = DuplicatesOutcome(
        overview=overview(study, findings, max(kkts)),
        tables=tables,
        conclusions=[],
        threshold=settings.threshold,
        resamples=settings.resamples,
        groups=groups,
        models={name: _reordered(study, chosen, name, refit) for name, refit in refits.items()},
        injection=injection,
    )
    return replace(outcome, conclusions=list(conclusions(outcome)))


def _additive_left_out(study: Study) -> Iterator[Finding]:
    if Additive.name in study.config.contenders:
        message = (
            "regx duplicates compares coefficients, and a curve has none. So it leaves out the "
            "additive model, and shows straight-line models only."
        )
        yield Finding("no_additive_duplicates", [], message)


def _refit_in_reverse(
    study: Study, sets: list[FeatureSet], chosen: ChosenFits
) -> dict[str, CoefficientPath]:
    """Refit each model with each set's columns reversed; sets that overlap turn as one."""
    order = np.arange(len(study.objective.preparation.ids))
    for members in sets_of(join_sets(len(order), (group.members for group in sets))):
        order[members] = members[::-1]
    return {
        name: study.fitter.fit(fit.penalty, fit.alphas, order=order)
        for name, fit in chosen.fits.items()
    }


def _reordered(
    study: Study, chosen: ChosenFits, name: str, refit: CoefficientPath
) -> ReorderedModel:
    """Describe a model, with the features whose coefficients the refit in reverse has moved."""
    fit = chosen.fits[name]
    standardized = fit.standardized[0]
    moved = np.abs(standardized - refit.standardized[0]) > 1e-6 * np.abs(standardized).max()
    return ReorderedModel(
        settings_of(fit.penalty, study.target),
        float(fit.alphas[0]),
        chosen.cv_errors[name],
        [fit.preparation.names[j] for j in np.flatnonzero(moved)],
    )


def _groups_table(groups: list[RedundantGroup]) -> ResultTable:
    rows = [
        (number, group.kind, feature, group.correlation)
        for number, group in enumerate(groups, 1)
        for feature in group.features
    ]
    return _table(("group", "kind", "feature", "correlation"), rows)


def _pairs_table(objective: Objective) -> ResultTable:
    """Return the most correlated pairs of features, whether or not they are near-copies."""
    preparation = objective.preparation
    pairs = closest_pairs(objective.least_squares, preparation.categories, LISTED_PAIRS)
    rows = [(preparation.names[i], preparation.names[j], r) for i, j, r in pairs]
    return _table(("first", "second", "correlation"), rows)


def _order_table(
    names: list[str],
    sets: list[FeatureSet],
    chosen: ChosenFits,
    refits: dict[str, CoefficientPath],
) -> ResultTable:
    """Return each member's coefficient in each model, with the columns as given and reversed."""
    rows = []
    for model, fit in chosen.fits.items():
        as_given = fit.standardized[0]
        in_reverse = refits[model].standardized[0]
        for number, group in enumerate(sets, 1):
            rows += [(number, model, names[j], as_given[j], in_reverse[j]) for j in group.members]
    return _table(("group", "model", "feature", "standardized", "standardized_reversed"), rows)


def _resamples_table(
    objective: Objective, sets: list[FeatureSet], chosen: ChosenFits
) -> ResultTable:
    """Return how often each member is kept, and how far it and its set move between half-samples.

    With C the covariance of the members' coefficients and R their columns' correlations, their
    summed effect on a prediction has the spread sqrt(sum(C * R)).
    """
    rows = []
    for number, group in enumerate(sets, 1):
        names = [objective.preparation.names[j] for j in group.members]
        r = objective.least_squares.correlations(group.members, group.members)
        for model, resampled in chosen.resampled.items():
            coefficients = resampled[:, group.members]
            frequencies = np.mean(coefficients != 0, axis=0)
            covariance = np.cov(coefficients, rowvar=False)
            group_spread = np.sqrt(max(float(np.sum(covariance * r)), 0.0))
            for member in zip(names, frequencies, np.sqrt(covariance.diagonal()), strict=True):
                rows.append((number, model, *member, group_spread))
    return _table(("group", "model", "feature", "frequency", "spread", "group_spread"), rows)


def _table(header: Sequence[str], rows: Sequence[tuple[object, ...]]) -> ResultTable:
    return from_records([dict(zip(header, row, strict=True)) for row in rows], header)
