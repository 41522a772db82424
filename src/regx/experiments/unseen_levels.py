"""The many-level categories that a model leans on, with folds in which their levels are new."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from regx.data import name_hints
from regx.engine.arrays import Index
from regx.engine.paths import CoefficientPath
from regx.engine.redundancy import correlations
from regx.engine.rows import Block
from regx.errors import NotApplicable
from regx.experiments.row_errors import RowErrors
from regx.experiments.study import Folding, Study

MANY_LEVELS = 10
# The variance of a category's part of the predictions, as a share of that of the errors.
LEANING = 0.1
FOLDS = 5


def foldings_by_level(
    study: Study, fit: CoefficientPath, usual: RowErrors
) -> Iterator[tuple[str, Folding]]:
    dataset, basis = study.dataset, study.design.basis
    problem = study.fitter.prepared(fit.penalty.degree)[1]
    standardized = fit.coefficients[0] * fit.preparation.deviation
    terms = basis.slot_terms[fit.preparation.slots]
    _, y, prediction, weights = usual.sample
    error = np.average((y - prediction) ** 2, weights=weights)
    for j, variable in enumerate(basis.variables):
        if len(variable.levels or ()) < MANY_LEVELS or name_hints.cycle(variable.name):
            continue
        own_terms = [k for k, term in enumerate(basis.terms) if j in term.categories]
        own = np.flatnonzero(np.isin(terms, own_terms) & (standardized != 0))
        if (
            standardized[own] @ correlations(problem, own, own) @ standardized[own]
            <= LEANING * error
        ):
            continue
        splitter, train = dataset.validation.splitter, dataset.validation.train
        blocks = dataset.rows.map(partial(_level_codes, j), splitter.only(train))
        levels = np.concatenate([codes for _, codes in blocks])
        splitter = replace(splitter, folds=FOLDS, repeats=1)
        if splitter.kind == "time":
            splitter = replace(splitter, groups=levels)
        else:
            splitter = replace(splitter, kind="group", units=levels)
        try:
            yield variable.name, study.fold(splitter.within(train), train)
        except NotApplicable:
            continue  # The training rows have too few levels to leave some out.


def _level_codes(column: int, block: Block, _: Index) -> Index:
    return block.x[:, column].astype(np.int32)
