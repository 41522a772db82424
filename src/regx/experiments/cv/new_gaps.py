"""Prediction intervals for a gap in a column that had none in the table."""

import numpy as np

from regx.data.evidence.values import spaced_rows
from regx.engine.rows.predicted import Predicted
from regx.engine.selection.predictions import predicted_rows
from regx.engine.term_sizes import largest_columns
from regx.experiments.cv.intervals import IntervalRule
from regx.experiments.study import Study
from regx.model.schema import Interval

# The most columns that are tried, the largest effects first, and the most rows used for each.
MOST_COLUMNS = 20
MOST_ROWS = 5_000
# A column's interval is kept if it is at least this many times as wide as the usual one.
NOTABLY_WIDER = 1.1


def gap_intervals(study: Study, out_of_fold: Predicted, rule: IntervalRule) -> dict[str, Interval]:
    """Return, by column, a wider interval for new rows that lack that column's value.

    It is learned from out-of-fold predictions with the column's effect replaced by its average.
    """
    fit = study.contest.fit
    training = study.training
    groups = study.folds.groups
    _, in_folds, in_sample = np.intersect1d(out_of_fold.rows, training.sampled, return_indices=True)
    if len(in_folds) < 2:
        return {}
    spaced = spaced_rows(len(in_folds), MOST_ROWS)
    rows = out_of_fold.take(in_folds[spaced])
    block = training.sample.take(in_sample[spaced])
    usual_width = _width(rule.learn(rows, groups))
    fitted = predicted_rows(study.family, fit, block).eta

    variables = fit.preparation.basis.variables
    complete_numbers = [j for j in largest_columns(fit) if variables[j].is_complete_number]
    intervals = {}
    for j in complete_numbers[:MOST_COLUMNS]:
        x = block.x.copy()
        x[:, j] = np.median(x[:, j])
        effects = fitted - predicted_rows(study.family, fit, block._replace(x=x)).eta
        interval = rule.learn(rows._replace(eta=rows.eta - effects + effects.mean()), groups)
        if _width(interval) > NOTABLY_WIDER * usual_width:
            intervals[variables[j].name] = interval
    return intervals


def _width(interval: Interval) -> float:
    return float(np.mean(np.subtract(interval.high, interval.low)))
