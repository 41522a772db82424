"""Folds that hold out whole levels of a category, to measure the error on a level never seen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regx.engine.selection.folds import LabelledFolds
from regx.errors import NotApplicable
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.study import Study
from regx.table import name_hints

MANY_LEVELS = 10
# A category matters if the variance of its effect exceeds this share of the error variance.
LEAST_SHARE = 0.1
FOLDS = 5


def folds_by_level(study: Study, usual: RowErrors) -> Iterator[tuple[str, LabelledFolds]]:
    """Yield each many-levelled category that matters, with folds that hold out whole levels."""
    dataset = study.dataset
    fit = study.contest.fit
    basis = fit.preparation.basis
    standardized = fit.standardized[0]
    objective = study.contest.selected.folds.fitter.objective(fit.penalty.degree)
    rows = usual.sample
    deviances = usual.scale.fitted_deviance(rows.y, rows.eta) * rows.precision
    error_variance = np.average(deviances, weights=rows.weights) / objective.scale.curvature
    for j, variable in enumerate(basis.variables):
        is_cycle = variable.cycle or name_hints.cycle(variable.name)
        if len(variable.levels or ()) < MANY_LEVELS or is_cycle:
            continue
        terms = [k for k, term in enumerate(basis.terms) if j in term.columns]
        used = np.flatnonzero(np.isin(fit.preparation.terms, terms) & (standardized != 0))
        (variance,) = objective.least_squares.variances(used, standardized[None, used])
        if variance <= LEAST_SHARE * error_variance:
            continue
        train = dataset.validation.train
        levels = dataset.level_codes([j])[:, 0]
        splitter = replace(dataset.validation.splitter, folds=FOLDS, repeats=1, classes=None)
        if splitter.kind == "time":
            splitter = replace(splitter, groups=levels)
        else:
            splitter = replace(splitter, kind="group", units=levels)
        try:
            yield variable.name, study.trainer.split(splitter.within(train), train)
        except NotApplicable:
            continue  # The training rows have too few levels to leave some out.
