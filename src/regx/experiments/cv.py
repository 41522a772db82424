"""`regx cv`: choose a model on the training rows, and score it once on the held-out ones."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from regx.engine.paths import CoefficientPath, Fitter
from regx.engine.search import Curve, Scores
from regx.errors import RegxError
from regx.experiments import verdicts
from regx.experiments.accuracy import measure
from regx.experiments.cross_check import cross_check, obstacle
from regx.experiments.notices import arbitrary_choice, leaky, not_unique
from regx.experiments.saving import saved_model
from regx.experiments.study import Study, settings_of
from regx.result import Finding, Result, Table, from_records, records, stack, table


def run_cv(study: Study) -> Result:
    config, search, curve = study.config, study.search, study.selected
    point = curve.point(config.cv.rule)
    fit, best = curve.path.at(point), {name: search.best(name) for name in config.models}
    accuracy, coefficients = measure(study, fit), _coefficients(study, fit)
    features = coefficients["feature"].tolist()
    selected = {
        **records(_curve(study, curve))[point],
        **accuracy.test,
        "train_mse": (train_mse := fit.errors(study.fitter.sample)[0]),
        "train_r2": 1 - train_mse / (study.fitter.problem(fit.penalty).y_norm ** 2 or np.nan),
        "intercept": fit.intercepts[0],
        "coefficients": dict(zip(features, coefficients["coefficient"], strict=True)),
        "standardized": dict(zip(features, coefficients["standardized"], strict=True)),
    }
    if "percent" in coefficients:
        selected["log_correction"] = accuracy.log_correction
        selected["percent"] = dict(zip(features, coefficients["percent"], strict=True))
    mean = records(_scores(study, search.mean))[0] | {
        "tied": not verdicts.beats_the_mean(study, curve.scores)
    }
    body: dict[str, Any] = {
        "validation": _validation(study) | {"scored_rows": accuracy.split},
        "models": {name: _model(study, own) for name, own in best.items()},
        "baselines": {"mean": mean | accuracy.mean, "ols": _model(study, search.best("ols"))},
        "selected": selected,
        "unseen_levels": {
            name: {"rmse": errors.rmse, "mae": errors.mae}
            for name, errors in accuracy.new_levels.items()
        },
    }
    findings = [
        *leaky(study),
        *verdicts.of_search(study, list(best.values())),
        *verdicts.of_test(accuracy),
        *verdicts.too_good(study, accuracy),
        *arbitrary_choice(study, [fit]),
        *not_unique([search.best("ols").path, fit]),
    ]
    kkts = [search.max_kkt, accuracy.max_kkt]
    if config.cv.repeats > 1:
        body["repeats"] = _repeats(study, curve)
    if study.dataset.validation.nested:
        try:
            body["nested"], kkt = _nested(study)
            kkts.append(kkt)
            if not mean["tied"] and body["nested"]["cv_rmse"] > mean["cv_rmse"]:
                findings.append(
                    verdicts.loses(
                        "Once the cost of choosing is counted",
                        body["nested"]["cv_rmse"],
                        mean["cv_rmse"],
                    )
                )
        except RegxError as error:
            if config.cv.nested:
                raise
            findings.append(Finding("no_nested_cv", [], f"No nested estimate: {error.message}"))
    if config.cv.cross_check and (reason := obstacle(study, fit)):
        findings.append(Finding("no_cross_check", [], f"No cross-check was made: {reason}."))
    elif config.cv.cross_check:
        body["cross_check"] = cross_check(study, fit)
    if config.cv.refit:
        everything = study.gather(np.zeros(study.dataset.rows.count, dtype=np.int8)).sample()
        fit = Fitter(study.design, everything).fit(fit.penalty, fit.alphas)
        kkts.append(float(fit.kkt[0]))
    tables = {
        "models": from_records(list(body["models"].values())),
        "curves": stack(_curve(study, own) for own in search.curves),
        "coefficients": coefficients,
        **accuracy.tables,
    }
    expected = {key: selected[key] for key in ("cv_rmse", "test_rmse", "test_mae")}
    stated = {
        "log_correction": accuracy.log_correction,
        "interval": asdict(accuracy.interval),
        "unseen_intervals": {n: asdict(own.interval) for n, own in accuracy.new_levels.items()},
        "expected": expected,
    }
    ends = study.dataset.survey.ends[0] if config.cv.refit else accuracy.ends
    model = saved_model(study, fit, ends, stated)
    return replace(study.result("cv", body, tables, findings, max(kkts)), model=model)


def _scores(study: Study, scores: Scores) -> Table:
    variances = study.search.variances[: scores.mse.shape[1]]
    average, r2 = scores.average, 1 - scores.mse / variances
    error, mean_r2 = average.standard_error(scores.mse), average.mean(r2)
    return table(
        cv_rmse=scores.rmse,
        # To first order, the root of a mean moves by half its relative error.
        cv_rmse_se=error / np.maximum(2 * scores.rmse, 1e-300),
        cv_mse=average.mean(scores.mse),
        cv_mse_se=error,
        cv_r2=mean_r2,
        cv_r2_se=average.standard_error(r2),
        cv_r2_sd=np.sqrt(average.mean((r2 - mean_r2[:, None]) ** 2)),
    )


def _curve(study: Study, curve: Curve) -> Table:
    path, scores = curve.path, _scores(study, curve.scores)
    return table(**settings_of(path.penalty), alpha=path.alphas, **scores, nonzero=path.nonzero)


def _model(study: Study, curve: Curve) -> dict[str, Any]:
    one_se = curve.scores.one_se
    return records(_curve(study, curve))[curve.scores.best] | {
        "alpha_1se": float(curve.path.alphas[one_se]),
        "nonzero_1se": int(curve.path.nonzero[one_se]),
        "tied": verdicts.tied(study, curve.scores),
    }


def _validation(study: Study) -> dict[str, Any]:
    cv, validation, labels = study.config.cv, study.dataset.validation, study.folding.labels
    folds, column, kind = len(labels.validated), validation.column, validation.kind
    group = study.dataset.declared.special.get("group")
    how = {
        "rows": f"{folds:,} {'shuffled' if cv.shuffle else 'unshuffled'} folds",
        "group": f"{folds:,} folds that keep each {column} together",
        "time": f"{folds:,} folds forward in {column}",
        "group_and_time": f"{folds:,} folds of a new {group} at a later {column}",
        "copies": f"{folds:,} folds that keep copies together",
        "given": f"{folds:,} folds from {column}",
    }[kind]
    how = "leave-one-out" if cv.folds == "loo" and kind == "rows" else how
    return {
        "kind": kind,
        "column": column,
        "folds": folds,
        "repeats": cv.repeats,
        "metric": cv.metric,
        "rule": cv.rule,
        "strict_pipeline": cv.strict_pipeline,
        "description": how + (f", repeated {cv.repeats} times" if cv.repeats > 1 else ""),
    }


def _coefficients(study: Study, fit: CoefficientPath) -> Table:
    basis, preparation, slopes = study.design.basis, fit.preparation, fit.coefficients[0]
    names, terms = study.names(preparation), basis.slot_terms[preparation.slots]
    columns: dict[str, Any] = {
        "feature": names,
        "column": [basis.term_name(basis.terms[j]) for j in terms],
        "coefficient": slopes,
        "standardized": slopes * preparation.deviation,
    }
    if study.dataset.reading.log:
        columns["percent"] = 100 * np.expm1(np.where(slopes < 700, slopes, np.nan))
    if (truth := study.dataset.source.truth) is not None:
        columns["true"] = [truth.get(name, 0.0) for name in names]
    return table(**columns)


def _repeats(study: Study, curve: Curve) -> dict[str, Any]:
    """The alpha that each repeat alone would have chosen on the selected path."""
    scores, repeats = curve.scores, study.config.cv.repeats
    errors, divisors = np.hsplit(scores.mse, repeats), np.hsplit(scores.divisor, repeats)
    split = map(Scores, errors, divisors, scores.average.split())
    alphas = [curve.path.alphas[Curve(s, curve.path).point(study.config.cv.rule)] for s in split]
    return {"alphas": alphas, "lowest_alpha": min(alphas), "highest_alpha": max(alphas)}


def _nested(study: Study) -> tuple[dict[str, Any], float]:
    """Make the whole selection again inside each fold, and score it on the fold's own rows."""
    validation, labels = study.dataset.validation, study.folding.labels
    errors, choices, kkt = [], [], 0.0
    for cell, fold in zip(labels.validated, study.folding.folds, strict=False):
        rows = labels.training_rows(validation.train, cell)
        inner = study.tune(study.fold(validation.splitter.within(rows), rows), study.specs)
        curve = inner.best(*study.config.models)
        fit = curve.path.at(curve.point(study.config.cv.rule))
        errors.append(fit.errors(fold.valid)[0])
        choices.append(settings_of(fit.penalty) | {"alpha": fit.alphas[0]})
        kkt = max(kkt, inner.max_kkt)
    average = study.search.mean.average.one_repeat
    scores = records(_scores(study, Scores(np.array([errors]), np.ones(1), average)))[0]
    return {
        "cv_rmse": scores["cv_rmse"],
        "cv_rmse_se": scores["cv_rmse_se"],
        "choices": choices,
    }, kkt
