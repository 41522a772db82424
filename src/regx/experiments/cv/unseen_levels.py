"""The many-level categories that a model leans on, with folds in which their levels are new."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from regx.data import name_hints
from regx.engine.arrays import Index
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.selection.folds import LabelledFolds
from regx.errors import NotApplicable
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.study import Study

MANY_LEVELS = 10
# The variance of a category's part of the predictions, as a share of that of the errors.
LEANING = 0.1
FOLDS = 5


def folds_by_level(
    study: Study, fit: CoefficientPath, usual: RowErrors
) -> Iterator[tuple[str, LabelledFolds]]:
    dataset, basis, standardized = study.dataset, study.design.basis, fit.standardized[0]
    loss = study.fitter.objective(fit.penalty.degree).problem.loss
    _, y, prediction, weights = usual.sample
    error = np.average((y - prediction) ** 2, weights=weights)
    for j, variable in enumerate(basis.variables):
        if len(variable.levels or ()) < MANY_LEVELS or name_hints.cycle(variable.name):
            continue
        terms = [k for k, term in enumerate(basis.terms) if j in term.columns]
        own = np.flatnonzero(np.isin(fit.preparation.terms, terms) & (standardized != 0))
        if standardized[own] @ loss.correlations(own, own) @ standardized[own] <= LEANING * error:
            continue
        splitter, train = dataset.validation.splitter, dataset.validation.train
        blocks = dataset.rows.map(partial(_level_codes, j), dataset.validation.train_labels())
        levels = np.concatenate([codes for _, codes in blocks])
        splitter = replace(splitter, folds=FOLDS, repeats=1)
        if splitter.kind == "time":
            splitter = replace(splitter, groups=levels)
        else:
            splitter = replace(splitter, kind="group", units=levels)
        try:
            yield variable.name, study.split(splitter.within(train), train)
        except NotApplicable:
            continue  # The training rows have too few levels to leave some out.


def _level_codes(column: int, block: Block, _: Index) -> Index:
    return block.x[:, column].astype(np.int32)
