"""`regx duplicates`: redundant columns, and what they do to each penalty."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.config import ModelName
from regx.engine.arrays import Matrix
from regx.engine.paths import CoefficientPath, Fitter
from regx.engine.redundancy import closest_pairs, correlations, join_sets, sets_of
from regx.engine.resample import Selector, half_samples
from regx.engine.search import Curve, best_curve
from regx.experiments.injection import with_copy
from regx.experiments.notices import arbitrary_choice, leaky
from regx.experiments.redundant import Group, redundant_groups
from regx.experiments.study import Study, settings_of
from regx.phrases import MODEL_NAMES, count, listing, number, short
from regx.result import Finding, Result, from_records

SELECTORS: tuple[ModelName, ...] = ("lasso", "elastic_net")
_ORDER = ("group", "model", "feature", "standardized", "standardized_reversed")
_SPREAD = ("group", "model", "feature", "frequency", "spread", "group_spread")


@dataclass(frozen=True)
class _Fits:
    """Each model at its chosen alpha; for the selectors, also half-samples by features."""

    fits: dict[str, CoefficientPath]
    cv_rmse: dict[str, float]
    resampled: dict[str, Matrix]
    max_kkt: float


def run_duplicates(study: Study) -> Result:
    settings, original = study.config.duplicates, study
    if settings.inject is not None:
        study, column, copy = with_copy(study, settings.inject)
    groups, complete = redundant_groups(study)
    preparation, problem = study.fitter.prepared(study.degree)
    names = study.names(preparation)
    body: dict[str, Any] = {"threshold": settings.threshold, "resamples": settings.resamples}
    body["groups"] = [
        {
            "features": [names[j] for j in group.members],
            "kind": group.kind,
            "equations": group.equations,
            "correlation": group.correlation,
        }
        for group in groups
    ]
    listed = [
        {"group": k, "kind": group.kind, "feature": names[j], "correlation": group.correlation}
        for k, group in enumerate(groups, 1)
        for j in group.members
    ]
    tables = {"groups": from_records(listed, ("group", "kind", "feature", "correlation"))}
    pairs = [
        {"first": names[i], "second": names[j], "correlation": r}
        for i, j, r in closest_pairs(problem, study.families(preparation), 10)
    ]
    tables["pairs"] = from_records(pairs, ("first", "second", "correlation"))
    findings, kkt = [], 0.0
    order: list[dict[str, Any]] = []
    spread: list[dict[str, Any]] = []
    body["models"] = {}
    if groups or settings.inject is not None:
        after = _fit(study)
        order, body["models"], kkt = _reverse(study, groups, after)
        spread, kkt = list(_spreads(study, groups, after)), max(kkt, after.max_kkt)
        findings += [*leaky(study), *arbitrary_choice(study, list(after.fits.values()))]
    tables |= {"order": from_records(order, _ORDER), "resamples": from_records(spread, _SPREAD)}
    if settings.inject is not None:
        before = _fit(original)
        stages = (("before", original, before), ("after", study, after))
        rows = [row for stage in stages for row in _injected(*stage, column, copy)]
        rows.sort(key=lambda row: list(after.fits).index(row["model"]))
        body["injection"] = {"column": column, "copy": copy, "noise": settings.noise, "fits": rows}
        tables["injection"], kkt = from_records(rows), max(kkt, before.max_kkt)
    if not complete:
        message = "There are too many columns to search for identities among three or more."
        findings.append(Finding("identities_not_sought", [], message, None, "note"))
    body = {"conclusions": list(_conclusions(body, order, spread))} | body
    return study.result("duplicates", body, tables, findings, kkt)


def _fit(study: Study) -> _Fits:
    curves: dict[str, Curve] = {}
    kkts = [study.search.max_kkt]
    for name in dict.fromkeys([*study.config.models, *SELECTORS]):
        search = study.search if name in study.config.models else study.tuned(study.spec(name))
        own = [c for c in search.curves if c.path.penalty[:2] == (name, study.degree)]
        # At a ratio of 1 the elastic net is the lasso, and would show nothing new.
        curves[name] = best_curve([c for c in own if c.path.penalty.l2_share > 0] or own)
        kkts.append(search.max_kkt)
    points = {name: curve.point(study.config.cv.rule) for name, curve in curves.items()}
    fits = {name: curves[name].path.at(point) for name, point in points.items()}
    validation, settings = study.dataset.validation, study.config.duplicates
    cells = study.gather(validation.splitter.buckets(validation.train, settings.seed).cells)
    halves = half_samples(cells, settings.resamples, settings.seed)
    resampled: dict[str, Matrix] = {}
    for name in SELECTORS:
        fit = fits[name]
        selector = Selector(study.design, fit.penalty, fit.alphas)
        found = selector.resample(halves, study.pool, f"Resampling the {MODEL_NAMES[name]}")
        resampled[name] = found.on(fit.preparation.slots) * fit.preparation.deviation
        kkts.append(found.max_kkt)
    rmse = {name: float(curves[name].scores.rmse[k]) for name, k in points.items()}
    return _Fits(fits, rmse, resampled, max(kkts))


def _reverse(
    study: Study, groups: list[Group], fitted: _Fits
) -> tuple[list[dict[str, Any]], dict[str, Any], float]:
    """Refit each model with each group's columns reversed; groups that overlap turn as one."""
    preparation = study.fitter.prepared(study.degree)[0]
    names, order = study.names(preparation), np.arange(len(preparation.slots))
    for members in sets_of(join_sets(len(order), (group.members for group in groups))):
        order[members] = members[::-1]
    fitter = Fitter(study.design, study.fitter.sample, order=order)
    rows, models, kkt = [], {}, 0.0
    for name, fit in fitted.fits.items():
        refit = fitter.fit(fit.penalty, fit.alphas)
        given, turned = (f.coefficients[0] * preparation.deviation for f in (fit, refit))
        moved = np.abs(given - turned) > 1e-6 * np.abs(given).max()
        models[name] = settings_of(fit.penalty) | {
            "alpha": fit.alphas[0],
            "cv_rmse": fitted.cv_rmse[name],
            "moved_by_order": [names[j] for j in np.flatnonzero(moved)],
        }
        rows += [
            dict(zip(_ORDER, (k, name, names[j], given[j], turned[j]), strict=True))
            for k, group in enumerate(groups, 1)
            for j in group.members
        ]
        kkt = max(kkt, float(refit.kkt[0]))
    return rows, models, kkt


def _spreads(study: Study, groups: list[Group], fitted: _Fits) -> Iterator[dict[str, Any]]:
    """A group's spread is that of its members' summed effect on a prediction, in the same units."""
    preparation, problem = study.fitter.prepared(study.degree)
    names = study.names(preparation)
    for k, group in enumerate(groups, 1):
        r = correlations(problem, group.members, group.members)
        for name, resampled in fitted.resampled.items():
            values = resampled[:, group.members]
            covariance = np.cov(values, rowvar=False)
            together = np.sqrt(max(float(np.sum(covariance * r)), 0.0))
            for i, j in enumerate(group.members):
                own = np.mean(values[:, i] != 0), np.sqrt(covariance[i, i])
                yield dict(zip(_SPREAD, (k, name, names[j], *own, together), strict=True))


def _injected(
    stage: str, study: Study, fitted: _Fits, column: str, copy: str
) -> Iterator[dict[str, Any]]:
    for name, fit in fitted.fits.items():
        names = study.names(fit.preparation)
        row = {
            "model": name,
            "stage": stage,
            "alpha": fit.alphas[0],
            "cv_rmse": fitted.cv_rmse[name],
        }
        for role, feature in (("column", column), ("copy", copy)):
            j = names.index(feature) if feature in names else None
            row[role] = None if j is None else fit.coefficients[0, j]
            resampled = None if j is None else fitted.resampled.get(name)
            row[f"{role}_frequency"] = None if resampled is None else np.mean(resampled[:, j] != 0)
        yield row | {"nonzero": fit.nonzero[0]}


def _conclusions(
    body: dict[str, Any], order: list[dict[str, Any]], spread: list[dict[str, Any]]
) -> Iterator[str]:
    groups = body["groups"]
    if injection := body.get("injection"):
        before, after = (row for row in injection["fits"] if row["model"] == "lasso")
        yield (
            f"With {injection['copy']} added, the lasso's coefficient of {injection['column']} "
            f"goes from {short(before['column'])} to {short(after['column'])}, the copy gets "
            f"{short(after['copy'])}, and CV RMSE goes from {number(before['cv_rmse'], 5)} to "
            f"{number(after['cv_rmse'], 5)}."
        )
    if not groups:
        yield (
            f"No redundancy was found: no pair of features has |r| of {body['threshold']:g} or "
            "more, and no exact identity turned up."
        )
        if not injection:
            yield "To see what a duplicate would do to each penalty, pass --inject COLUMN."
        return
    nouns = {
        "identical": "set of identical columns",
        "rescaled": "set of rescaled copies",
        "near_copy": "group of near-copies",
        "identity": "exact identity",
    }
    amounts = {kind: sum(group["kind"] == kind for group in groups) for kind in nouns}
    yield f"Found {listing([count(n, nouns[kind]) for kind, n in amounts.items() if n])}."
    if moved := {
        name: m["moved_by_order"] for name, m in body["models"].items() if m["moved_by_order"]
    }:
        yield (
            f"Column order alone changes the {listing([MODEL_NAMES[name] for name in moved])}: "
            f"reversing it moves {listing(next(iter(moved.values())), 4)}. Which of them is kept "
            "is arbitrary, and a zero does not mean irrelevant."
        )
    else:
        yield "Column order changes no model's coefficients."
    sizes = {row["feature"]: abs(row["standardized"]) for row in order if row["model"] == "lasso"}
    unsteady = [
        row
        for row in spread
        if row["model"] == "lasso"
        and row["spread"] > max(1.2 * row["group_spread"], 0.1 * sizes[row["feature"]])
    ]
    if unsteady:
        worst = max(unsteady, key=lambda row: row["spread"])
        own, together = (number(worst[key], 3) for key in ("spread", "group_spread"))
        yield (
            f"The lasso keeps {worst['feature']} in {worst['frequency']:.0%} of half-samples. Its "
            f"effect moves by {own} between them, while its group's combined effect moves by "
            f"{together}: trust the group, not the member."
        )
    elif not moved:
        yield "Between half-samples, the lasso moves little effect from one member to another."
