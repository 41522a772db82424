"""Nested cross-validation, which counts the cost of choosing a model."""

from dataclasses import replace

import numpy as np

from regx.errors import RegxError
from regx.experiments.cv import verdicts
from regx.experiments.cv.candidates import estimates
from regx.experiments.cv.outcome import MeanBaseline, NestedCV
from regx.experiments.overview import settings_of
from regx.experiments.settings import specs_for
from regx.experiments.study import Study
from regx.result import Finding


def nested_cv(study: Study, mean: MeanBaseline) -> tuple[NestedCV | None, list[Finding], float]:
    """The estimate if one is wanted, any finding on it, and its fits' worst certificate."""
    if not study.dataset.validation.nested:
        return None, [], 0.0
    try:
        nested, max_kkt = _select_in_each_fold(study)
    except RegxError as error:
        if study.config.cv.nested:
            raise
        return None, [Finding("no_nested_cv", [], f"No nested estimate: {error.message}")], 0.0
    headline = study.family.headline
    ours, guess = nested.error.value, mean.cv[headline.name].value
    if mean.tied or ours <= guess:
        return nested, [], max_kkt
    where = "Once the cost of choosing is counted"
    return nested, [verdicts.worse_than_guessing(where, study.family, ours, guess)], max_kkt


def _select_in_each_fold(study: Study) -> tuple[NestedCV, float]:
    """Make the whole selection again inside each fold, and score it on the fold's own rows."""
    config, validation, labels = study.config, study.dataset.validation, study.folds.labels
    deviances, choices, max_kkt = [], [], 0.0
    for subset, fold in zip(labels.validated, study.folds.folds, strict=False):
        rows = labels.training_rows(validation.train, subset)
        inner_folds = study.split(validation.splitter.within(rows), rows)
        inner = study.cross_validate(inner_folds, specs_for(config))
        fit = inner.best(*config.models).fit(config.cv.rule)
        deviances.append(study.fitter.deviance(fit, fold.valid)[0])
        choices.append((settings_of(fit.penalty, study.family), float(fit.alphas[0])))
        max_kkt = max(max_kkt, inner.max_kkt)
    # The outer folds are those of the search's first repeat, and are averaged as they are.
    scores = replace(study.search.null.by_repeat()[0], deviance=np.array([deviances]))
    family = study.family
    return NestedCV(estimates(family, scores, 0)[family.headline.name], choices), max_kkt
