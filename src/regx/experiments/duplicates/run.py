"""One run of `regx duplicates`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from regx.engine.objective import Objective
from regx.engine.penalties.additive import Additive
from regx.engine.selection.redundancy import closest_pairs
from regx.engine.sets import join_sets, sets_of
from regx.experiments.duplicates.conclusions import conclusions
from regx.experiments.duplicates.fits import ChosenFits, chosen_fits
from regx.experiments.duplicates.groups import FeatureSet, redundant_sets
from regx.experiments.duplicates.injection import injected_fits, with_copy
from regx.experiments.duplicates.outcome import (
    DuplicatesOutcome,
    Injection,
    RedundantGroup,
    ReorderedModel,
)
from regx.experiments.notices import arbitrary_choice, leaky
from regx.experiments.overview import overview, settings_of
from regx.experiments.study import Study
from regx.result import Finding, ResultTable, from_records

_ORDER = ("group", "model", "feature", "standardized", "standardized_reversed")
_SPREAD = ("group", "model", "feature", "frequency", "spread", "group_spread")

Records = list[dict[str, Any]]


def run_duplicates(study: Study) -> DuplicatesOutcome:
    settings, original = study.config.duplicates, study
    if settings.inject is not None:
        study, column, copy = with_copy(study, settings.inject)
    sets, searched_all = redundant_sets(study)
    names = study.objective.preparation.names
    groups = [
        RedundantGroup([names[j] for j in own.members], own.kind, own.equations, own.correlation)
        for own in sets
    ]
    findings, kkts, injection = list(_models_left_out(study)), [0.0], None
    models: dict[str, ReorderedModel] = {}
    order: Records = []
    spread: Records = []
    if sets or settings.inject is not None:
        after = chosen_fits(study)
        order, models, kkt = _reversed(study, sets, after)
        spread = list(_spreads(study, sets, after))
        findings += [*leaky(study.config), *arbitrary_choice(study, list(after.fits.values()))]
        kkts += [kkt, after.max_kkt]
    tables = {
        "groups": _groups_table(groups),
        "pairs": _pairs_table(study.objective),
        "order": from_records(order, _ORDER),
        "resamples": from_records(spread, _SPREAD),
    }
    if settings.inject is not None:
        before = chosen_fits(original)
        injection = Injection(
            column, copy, settings.noise, injected_fits(study.target, before, after, column, copy)
        )
        headline = study.target.headline
        tables["injection"] = from_records([fit.columns(headline) for fit in injection.fits])
        kkts.append(before.max_kkt)
    if not searched_all:
        message = "There are too many columns to search for identities among three or more."
        findings.append(Finding("identities_not_sought", [], message, None, "note"))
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


def _groups_table(groups: list[RedundantGroup]) -> ResultTable:
    rows = [
        {"group": k, "kind": group.kind, "feature": feature, "correlation": group.correlation}
        for k, group in enumerate(groups, 1)
        for feature in group.features
    ]
    return from_records(rows, ("group", "kind", "feature", "correlation"))


def _pairs_table(objective: Objective) -> ResultTable:
    names, categories = objective.preparation.names, objective.preparation.categories
    rows = [
        {"first": names[i], "second": names[j], "correlation": r}
        for i, j, r in closest_pairs(objective.problem.loss, categories, 10)
    ]
    return from_records(rows, ("first", "second", "correlation"))


def _models_left_out(study: Study) -> Iterator[Finding]:
    if not study.config.automatic and Additive.name in study.config.contenders:
        message = (
            "regx duplicates compares coefficients, and a curve has none. So it leaves out the "
            "additive model, and shows straight-line models only."
        )
        yield Finding("no_additive_duplicates", [], message)


def _reversed(
    study: Study, sets: list[FeatureSet], chosen: ChosenFits
) -> tuple[Records, dict[str, ReorderedModel], float]:
    """Refit each model with each set's columns reversed; sets that overlap turn as one."""
    names = study.objective.preparation.names
    order = np.arange(len(names))
    for members in sets_of(join_sets(len(order), (own.members for own in sets))):
        order[members] = members[::-1]
    rows, models, kkt = [], {}, 0.0
    for name, fit in chosen.fits.items():
        refit = study.fitter.fit(fit.penalty, fit.alphas, order=order)
        given, turned = fit.standardized[0], refit.standardized[0]
        moved = np.flatnonzero(np.abs(given - turned) > 1e-6 * np.abs(given).max())
        models[name] = ReorderedModel(
            settings_of(fit.penalty, study.target),
            float(fit.alphas[0]),
            chosen.cv_errors[name],
            [names[j] for j in moved],
        )
        rows += [
            dict(zip(_ORDER, (k, name, names[j], given[j], turned[j]), strict=True))
            for k, own in enumerate(sets, 1)
            for j in own.members
        ]
        kkt = max(kkt, refit.max_kkt)
    return rows, models, kkt


def _spreads(study: Study, sets: list[FeatureSet], chosen: ChosenFits) -> Iterator[dict[str, Any]]:
    """A set's spread is that of its members' summed effect on a prediction, in the same units."""
    names, loss = study.objective.preparation.names, study.objective.problem.loss
    for k, own in enumerate(sets, 1):
        r = loss.correlations(own.members, own.members)
        for name, resampled in chosen.resampled.items():
            values = resampled[:, own.members]
            covariance = np.cov(values, rowvar=False)
            together = np.sqrt(max(float(np.sum(covariance * r)), 0.0))
            for i, j in enumerate(own.members):
                alone = np.mean(values[:, i] != 0), np.sqrt(covariance[i, i])
                yield dict(zip(_SPREAD, (k, name, names[j], *alone, together), strict=True))
