"""`regx stability`: which groups of features are selected again and again on half the rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.cells import Cells
from regx.engine.paths import Fitter
from regx.engine.redundancy import correlations
from regx.engine.resample import Resampled, Selector, half_samples
from regx.engine.residuals import Planes, predictions
from regx.engine.sparse_path import largest_l1
from regx.engine.splits import Labels
from regx.experiments.notices import leaky
from regx.experiments.stability_plan import Grouping, Plan, group_features, plan
from regx.experiments.study import Study, settings_of
from regx.phrases import MODEL_NAMES, count, group_name, listing, short
from regx.result import Finding, Result, Table, records, table

PATH_GROUPS = 200


def run_stability(study: Study) -> Result:
    settings, validation = study.config.stability, study.dataset.validation
    grouping = group_features(study)
    chosen = plan(study, grouping)
    buckets = validation.splitter.buckets(validation.train, settings.seed)
    alphas, found = resample(study, chosen, grouping, study.gather(buckets.cells), "Resampling")
    noise, kkts = [], [chosen.max_kkt, found.max_kkt]
    for k, target in enumerate(_shuffled_targets(study, chosen, buckets), 1):
        rows = study.dataset.rows.with_target(target)
        cells = Cells.gather(rows, study.design.basis, buckets.cells)
        shuffled = resample(study, chosen, grouping, cells, f"Shuffled target {k}", False)[1]
        noise.append(float(shuffled.frequencies[-1].max()))
        kkts.append(shuffled.max_kkt)
    line = float(np.mean(noise)) if noise else None
    order, groups, features = _describe(
        study, grouping, found, max(chosen.cutoff, line or 0.0) - 1e-12
    )
    names = study.names(study.fitter.prepared(study.degree)[0])
    body = {
        **settings_of(chosen.penalty),
        "half_samples": 2 * settings.pairs,
        "cutoff": chosen.cutoff,
        "q": chosen.q,
        "alpha": chosen.alpha,
        "error_bound": chosen.bound,
        "assumption": None if chosen.bound is None else settings.assumption,
        "noise_line": line,
        "noise_frequencies": noise,
    }
    listed = records(groups)
    for k, row in zip(order.tolist(), listed, strict=True):
        row["features"] = [names[j] for j in grouping.members[k].tolist()]
    paths = table(
        group=np.repeat(groups["name"][:PATH_GROUPS], found.depth),
        alpha=np.tile(alphas[: found.depth], len(order[:PATH_GROUPS])),
        frequency=found.frequencies[: found.depth, order[:PATH_GROUPS]].T.ravel(),
    )
    tables = {"groups": groups, "features": features, "paths": paths}
    body = {"conclusions": list(_conclusions(body, listed, chosen)), **body, "groups": None}
    findings = list(leaky(study))
    if line is not None and line >= 0.99:
        message = (
            "Shuffled noise is kept in nearly every half-sample too, so a high frequency proves "
            "little here. A very weak penalty does that, as do rows that are not independent."
        )
        findings.append(Finding("noise_is_stable", [], message))
    result = study.result("stability", body, tables, findings, max(kkts))
    # There may be thousands, and they are plain already.
    result.summary["groups"] = listed
    return result


def resample(
    study: Study, chosen: Plan, grouping: Grouping, cells: Cells, label: str, path: bool = True
) -> tuple[Vector, Resampled]:
    settings, penalty = study.config.stability, chosen.penalty
    problem = Fitter(study.design, cells.sample()).problem(penalty)
    # A half-sample's first feature can enter well above where it does on all the rows.
    top = 2 * (largest_l1(problem) or 1.0) / penalty.l1_share
    alphas = np.geomspace(top, top * 1e-5, 90)
    if chosen.alpha is not None:
        alphas = np.geomspace(chosen.alpha, max(top, 2 * chosen.alpha), 30 if path else 1)[::-1]
    selector = Selector(replace(study.design, groups=grouping.of_slot), penalty, alphas, chosen.q)
    halves = half_samples(cells, 2 * settings.pairs, settings.seed)
    return alphas, selector.resample(halves, study.pool, label)


def _shuffled_targets(study: Study, chosen: Plan, buckets: Labels) -> Iterator[NDArray[Any]]:
    """The target shuffled or, at a fixed alpha, its out-of-fold residuals shuffled."""
    settings, dataset, basis = study.config.stability, study.dataset, study.design.basis
    if not settings.shuffles:
        return
    if chosen.alpha is None:
        mean = study.fitter.prepared(study.degree)[0].centre.mean
        planes = Planes(mean[:-1], mean[-1:], np.zeros((1, basis.width)))
        labels = np.minimum(buckets.cells, 0)
    else:
        planes = Planes.of(study.fold_fits(chosen.penalty, chosen.alpha))
        labels = study.folding.labels.cells
    # Single precision is enough for noise, and halves the memory, if it can hold the numbers.
    usual = 1e-20 < study.fitter.problem(chosen.penalty).y_norm < 1e20
    values = np.zeros(dataset.rows.count, dtype=np.float32 if usual else np.float64)
    for block in predictions(dataset.rows, basis, labels, planes):
        values[block.rows] = block.y - block.prediction
    random, splitter = np.random.default_rng([settings.seed, 3]), dataset.validation.splitter
    for _ in range(settings.shuffles):
        splitter.shuffle_values(values, dataset.validation.train, random)
        yield values


def _describe(
    study: Study, grouping: Grouping, found: Resampled, bar: float
) -> tuple[Index, Table, Table]:
    """The groups' order, most frequent first, and in that order tables of groups and features."""
    preparation, problem = study.fitter.prepared(study.degree)
    names, family, basis = study.names(preparation), study.families(preparation), study.design.basis
    slopes, members = found.slopes.take(preparation.slots, axis=1), grouping.members
    strength = np.abs(slopes).mean(axis=0) * preparation.deviation
    # A group's effect is given per unit of its leading member; a category's has no one number.
    leaders = np.array([own[0] for own in members])
    columns = [
        names[j] if t < 0 else basis.term_name(basis.terms[t])
        for j, t in enumerate(family.tolist())
    ]
    labels, effects = np.array(columns, dtype=object)[leaders], slopes.take(leaders, axis=1)
    for k in (k for k, own in enumerate(members) if len(own) > 1):
        own = members[k][np.argsort(-strength[members[k]], kind="stable")]
        leaders[k], labels[k] = own[0], group_name(list(dict.fromkeys(columns[j] for j in own)))
        r = correlations(problem, own, own[:1])[:, 0]
        effects[:, k] = slopes[:, own] @ (
            r * preparation.deviation[own] / preparation.deviation[own[0]]
        )
        effects[:, k] *= 1 if family[own].max() < 0 else np.nan
    frequency = found.frequencies[-1]
    order = np.lexsort((-strength[leaders], -frequency))
    groups = table(
        name=labels,
        frequency=frequency,
        selected=frequency >= bar,
        leader=np.array(names, dtype=object)[leaders],
        **_spread(effects),
    )
    listed = np.concatenate([members[k] for k in order])
    features = table(
        group=np.repeat(labels[order], [len(members[k]) for k in order]),
        feature=np.array(names, dtype=object)[listed],
        frequency=np.mean(slopes != 0, axis=0)[listed],
        **{key: column[listed] for key, column in _spread(slopes).items()},
    )
    return order, {key: column[order] for key, column in groups.items()}, features


def _spread(slopes: Matrix) -> dict[str, Vector]:
    """Over half-samples, for each column: how steady its sign is, and its middle nine tenths."""
    used = np.flatnonzero(slopes.any(axis=0))
    up, down = np.sum(slopes[:, used] > 0, axis=0), np.sum(slopes[:, used] < 0, axis=0)
    agreement, ends = np.full(slopes.shape[1], np.nan), np.zeros((3, slopes.shape[1]))
    agreement[used] = np.maximum(up, down) / np.where(up + down > 0, up + down, np.nan)
    ends[:, used] += np.quantile(slopes[:, used], [0.5, 0.05, 0.95], axis=0)
    return {
        "sign_agreement": agreement,
        "median": ends[0],
        "spread_low": ends[1],
        "spread_high": ends[2],
    }


def _conclusions(body: dict[str, Any], groups: list[dict[str, Any]], chosen: Plan) -> Iterator[str]:
    line, model = body["noise_line"], MODEL_NAMES[body["model"]]
    names = [group["name"] for group in groups if group["selected"]]
    least = max(chosen.cutoff, line or 0.0)
    bar = f"at least {least:.0%} of" if least < 0.995 else "all"
    bar += f" {body['half_samples']} half-samples"
    if names:
        yield (
            f"{len(names):,} of {count(len(groups), 'group')} {'is' if len(names) == 1 else 'are'} "
            f"stable, kept by the {model} in {bar}: {listing(names)}."
        )
    else:
        yield (
            f"Nothing is stable: the {model} keeps no group in {bar}. The most frequent, "
            f"{groups[0]['name']}, is kept in {groups[0]['frequency']:.0%}."
        )
    if chosen.bound is not None:
        yield (
            f"Each half-sample admitted up to {count(chosen.q or 0, 'group')}, so the expected "
            f"number of false selections is at most {short(chosen.bound, 2)}."
        )
    else:
        yield (
            f"No error bound applies: {chosen.reason}, so frequencies are taken at alpha "
            f"{short(chosen.alpha or 0.0)}."
        )
    if line is not None:
        what = "target" if chosen.alpha is None else "residuals"
        yield f"With the {what} shuffled the best group averaged {line:.0%}; nothing lower counts."
