"""Prediction intervals for a gap in a column that had none in the table."""

import numpy as np

from regx.engine.path import CoefficientPath
from regx.engine.rows.predicted import Predicted
from regx.engine.selection.predictions import predicted_rows
from regx.experiments.cv.intervals import IntervalRule
from regx.experiments.study import Study
from regx.model.schema import Interval

# So many of the largest columns are tried, each on so many rows.
MOST_COLUMNS = 20
MOST_ROWS = 5_000
# A column's interval is kept if it is at least this many times as wide as the usual one.
NOTABLY_WIDER = 1.1


def gap_intervals(
    study: Study, fit: CoefficientPath, out_of_fold: Predicted, rule: IntervalRule
) -> dict[str, Interval]:
    """By column: the interval of the out-of-fold rows, had each got the column's average effect."""
    training, family, groups = study.training, study.family, study.folds.groups
    _, in_folds, in_sample = np.intersect1d(out_of_fold.rows, training.sampled, return_indices=True)
    if len(in_folds) < 2:
        return {}
    spaced = slice(None, None, -(-len(in_folds) // MOST_ROWS))
    rows, block = out_of_fold.take(in_folds[spaced]), training.sample.take(in_sample[spaced])
    usual, fitted = _width(rule.learn(rows, groups)), predicted_rows(family, fit, block).eta
    intervals = {}
    for j in _largest_complete_numbers(study, fit):
        x = block.x.copy()
        x[:, j] = np.median(x[:, j])
        effects = fitted - predicted_rows(family, fit, block._replace(x=x)).eta
        interval = rule.learn(rows._replace(eta=rows.eta - effects + effects.mean()), groups)
        if _width(interval) > NOTABLY_WIDER * usual:
            intervals[study.dataset.variables[j].name] = interval
    return intervals


def _largest_complete_numbers(study: Study, fit: CoefficientPath) -> list[int]:
    variables = study.dataset.variables
    sizes = np.bincount(fit.preparation.terms, fit.standardized[0] ** 2, len(variables))
    used = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
    columns = (j for term in used for j in fit.preparation.basis.terms[term].columns)
    complete = (j for j in columns if variables[j].levels is None and variables[j].filler is None)
    return list(dict.fromkeys(complete))[:MOST_COLUMNS]


def _width(interval: Interval) -> float:
    return float(np.mean(np.subtract(interval.high, interval.low)))
