"""`regx stability`: which groups of features are selected again and again on half the rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Vector
from regx.engine.cells import Cells
from regx.engine.paths import Fitter
from regx.engine.resample import Resampled, Selector, half_samples
from regx.engine.residuals import Planes, predictions
from regx.engine.sparse_path import largest_l1
from regx.experiments.notices import leaky
from regx.experiments.stability_plan import Grouping, Plan, group_features, plan
from regx.experiments.stability_tables import describe
from regx.experiments.study import Study, settings_of
from regx.phrases import MODEL_NAMES, count, listing, short
from regx.result import Finding, Result


def run_stability(study: Study) -> Result:
    settings, validation = study.config.stability, study.dataset.validation
    grouping = group_features(study)
    chosen = plan(study, grouping)
    buckets = validation.splitter.buckets(validation.train, settings.seed)
    alphas = grid(study.fitter, chosen)
    found = resample(study, chosen, grouping, study.gather(buckets.cells), alphas, "Resampling")
    noise, kkts = [], [chosen.max_kkt, found.max_kkt]
    for k, target in enumerate(_shuffled_targets(study, chosen), 1):
        rows = study.dataset.rows.with_target(target)
        cells = Cells.gather(rows, study.design.basis, buckets.cells)
        own = alphas[-1:]
        if chosen.alpha is None:
            own = grid(Fitter(study.design, cells.sample()), chosen)
        shuffled = resample(study, chosen, grouping, cells, own, f"Shuffled target {k}")
        noise.append(float(shuffled.frequencies[-1].max()))
        kkts.append(shuffled.max_kkt)
    line = float(np.mean(noise)) if noise else None
    bar = max(chosen.cutoff, line or 0.0) - 1e-12
    tables, listed = describe(study, grouping, found, alphas, bar)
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
    body = {"conclusions": list(_conclusions(body, listed, chosen)), **body, "groups": listed}
    findings = list(leaky(study))
    if line is not None and line >= 0.99:
        message = (
            "Shuffled noise is kept in nearly every half-sample too, so a high frequency proves "
            "little here. A very weak penalty does that, as do rows that are not independent."
        )
        findings.append(Finding("noise_is_stable", [], message))
    return study.result("stability", body, tables, findings, max(kkts))


def grid(fitter: Fitter, chosen: Plan) -> Vector:
    """The alphas that half-samples of the fitter's rows follow."""
    # A half-sample's first feature can enter well above where it does on all the rows.
    top = 2 * (largest_l1(fitter.problem(chosen.penalty)) or 1.0) / chosen.penalty.l1_share
    if chosen.alpha is None:
        return np.geomspace(top, top * 1e-5, 90)
    return np.geomspace(max(top, 2 * chosen.alpha), chosen.alpha, 30)


def resample(
    study: Study, chosen: Plan, grouping: Grouping, cells: Cells, alphas: Vector, label: str
) -> Resampled:
    settings, design = study.config.stability, replace(study.design, groups=grouping.of_slot)
    halves = half_samples(cells, 2 * settings.pairs, settings.seed)
    return Selector(design, chosen.penalty, alphas, chosen.q).resample(halves, study.pool, label)


def _shuffled_targets(study: Study, chosen: Plan) -> Iterator[NDArray[Any]]:
    settings, validation = study.config.stability, study.dataset.validation
    if not settings.shuffles:
        return
    values, random = _residuals(study, chosen), np.random.default_rng([settings.seed, 3])
    for _ in range(settings.shuffles):
        validation.splitter.shuffle_values(values, validation.train, random)
        yield values


def _residuals(study: Study, chosen: Plan) -> NDArray[Any]:
    """What stands for noise: the centred target or, at a fixed alpha, out-of-fold residuals."""
    dataset, basis = study.dataset, study.design.basis
    if chosen.alpha is None:
        mean = study.fitter.prepared(study.degree)[0].centre.mean
        planes = Planes(mean[:-1], mean[-1:], np.zeros((1, basis.width)))
        labels = dataset.validation.splitter.only(dataset.validation.train)
    else:
        fits = study.fold_fits(chosen.penalty, chosen.alpha)
        planes = Planes.of([fits[k] for k in study.folding.labels.fold_of_cells()])
        labels = study.folding.labels.cells
    # Single precision is enough for noise, and halves the memory, if it can hold the numbers.
    usual = 1e-20 < study.fitter.problem(chosen.penalty).y_norm < 1e20
    values = np.zeros(dataset.rows.count, dtype=np.float32 if usual else np.float64)
    for block in predictions(dataset.rows, basis, labels, planes):
        values[block.rows] = block.y - block.prediction
    return values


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
