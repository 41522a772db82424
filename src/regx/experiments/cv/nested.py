"""Nested cross-validation, which counts the cost of choosing a model."""

import numpy as np

from regx.engine.rows.samples import on_another_basis
from regx.errors import RegxError
from regx.experiments.cv import verdicts
from regx.experiments.cv.candidates import estimates
from regx.experiments.cv.outcome import MeanBaseline, NestedCV
from regx.experiments.overview import settings_of
from regx.experiments.study import Study
from regx.result import Finding


def nested_cv(study: Study, mean: MeanBaseline) -> tuple[NestedCV | None, list[Finding], float]:
    """Return the nested estimate if one is wanted, its findings, and its worst certificate."""
    if not study.dataset.validation.nested:
        return None, [], 0.0
    try:
        nested, max_kkt = _select_in_each_fold(study)
    except RegxError as failure:
        if study.config.cv.nested:
            raise
        message = f"No nested estimate: {failure.message}"
        return None, [Finding("no_nested_cv", [], message)], 0.0
    headline = study.target.headline
    error = nested.error.value
    guess_error = mean.cv[headline.name].value
    if mean.tied or error <= guess_error:
        return nested, [], max_kkt
    where = "Once the cost of choosing is counted"
    return nested, [verdicts.worse_than_guessing(where, study, error, guess_error)], max_kkt


def _select_in_each_fold(study: Study) -> tuple[NestedCV, float]:
    """Make the whole selection again inside each fold, and score it on the fold's own rows."""
    training = study.training
    labels = study.folds.labels
    errors = []
    choices = []
    max_kkt = 0.0
    for subset, fold in zip(labels.validated, study.folds.folds, strict=False):
        rows = labels.training_rows(training.train, subset)
        inner = study.contest.on(training.only(training.splitter.within(rows), rows))
        fit = inner.fit
        valid = fold.valid
        if fit.penalty.own_basis:
            (valid,) = on_another_basis([valid], fit.preparation.basis)
        errors.append(study.family.errors(fit, valid))
        choices.append((settings_of(fit.penalty, study.target), float(fit.alphas[0])))
        max_kkt = max(max_kkt, inner.search.max_kkt)
    # The outer folds are those of the search's first repeat, and are averaged the same way.
    scores = study.trainer.lines.null.by_repeat()[0].with_errors(np.stack(errors, axis=-1))
    target = study.target
    return NestedCV(estimates(target, scores, 0)[target.headline.name], choices), max_kkt
