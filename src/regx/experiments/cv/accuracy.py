"""How far off the selected model is, on the held-out rows and on each fold's own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regx.data.dataset import Dataset
from regx.engine.arrays import Matrix, Vector
from regx.engine.families.metrics import Metric
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.splits import Labels
from regx.engine.selection.predictions import predictions
from regx.engine.selection.search import ScoredPath
from regx.experiments.cv.intervals import IntervalRule
from regx.experiments.cv.new_gaps import gap_intervals
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.cv.unseen_levels import folds_by_level
from regx.experiments.study import Study
from regx.model.schema import Interval
from regx.result import ResultTable
from regx.targets.limits import TargetValues

LISTED_ROWS = 20_000
# An error for new levels is stated if it is at least this many times the usual one.
NOTABLY_WORSE = 1.1
# On the log scale, a target this many RMSEs above its prediction counts as no higher.
MISTYPED = 5.0


@dataclass(frozen=True)
class NewLevel:
    """The out-of-fold error on rows whose level of a category the fit has never seen."""

    scores: dict[str, float]
    interval: Interval | None


@dataclass(frozen=True)
class Accuracy:
    # The selected model's and the null fit's scores on the held-out rows, by metric, in the
    # target's own units. Each is None if no rows are held out.
    test: dict[str, float | None]
    mean: dict[str, float | None]
    interval: Interval | None
    # What `exp` of a log model's prediction is multiplied by.
    log_correction: float
    new_levels: dict[str, NewLevel]
    gap_intervals: dict[str, Interval]
    # Each variable's lowest and highest value over the training rows.
    ends: Matrix
    # The rows behind the tables: held out, or out-of-fold if none are.
    split: str
    scored: RowErrors
    # The training rows, each predicted by the fit of the fold that left it out.
    out_of_fold: RowErrors
    tables: dict[str, ResultTable]
    max_kkt: float


def measure(study: Study, chosen: ScoredPath) -> Accuracy:
    """One pass predicts each training row by its fold's fit, and each held-out row by the whole."""
    target, labels, counts = study.target, study.folds.labels, study.dataset.row_counts()
    fit = chosen.fit(study.config.cv.rule)
    fits = chosen.folds.refit(fit.penalty, float(fit.alphas[0]))
    limits = target.limits(_target_values(study.dataset), with_ceiling=study.config.automatic)
    plain = target.scale()
    scale = target.scale(limits=limits) if study.config.automatic else plain
    if scale.transform.multiplies and study.config.data.log_correction:
        scale = replace(scale, correction=_log_correction(study, chosen, fits))
    folded, test = (
        RowErrors(counts.train, study.family, scale),
        RowErrors(counts.test, study.family, scale),
    )
    guessed, guess, ends = RowErrors(counts.test, study.family, plain), _guess(study, fit), []
    for block, block_ends in _predict(study, labels, fits, fit):
        held = block.take(block.labels == labels.count)
        test.add(held)
        guessed.add(guess(held))
        folded.add(block.take(np.isin(block.labels, labels.validated)))
        ends.append(block_ends)
    rule = interval = None
    if "interval" in target.saved_parts:
        rule = IntervalRule(scale, study.config.interval.level, limits)
        interval = rule.learn(folded.sample, study.folds.groups)
    scores, null_scores = _held_out_scores(target.test_metrics, test, guessed)
    new_levels, kkt = _new_levels(study, chosen, folded, rule)
    scored = test if counts.test else folded
    diagnostics = target.diagnostics(scored.sample, scale)
    if rule and interval:
        scores["coverage"] = None
        if test.rows:
            covered = rule.covered(interval, test.sample)
            scores["coverage"] = float(np.average(covered, weights=test.sample.weights))
            diagnostics["coverage"] = rule.by_fifths(interval, test.sample)
    return Accuracy(
        test=scores,
        mean=null_scores,
        interval=interval,
        log_correction=scale.correction,
        new_levels=new_levels,
        gap_intervals=gap_intervals(study, fit, folded.sample, rule) if rule else {},
        ends=np.array([np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]]),
        split="test" if counts.test else "out_of_fold",
        scored=scored,
        out_of_fold=folded,
        tables=_tables(study, scored) | diagnostics,
        max_kkt=max(kkt, *(fold.max_kkt for fold in fits)),
    )


def _target_values(dataset: Dataset) -> TargetValues:
    sample = dataset.training_sample()
    low, high = dataset.survey.ends.values[:, -1].tolist()
    return TargetValues(
        sample.y,
        low,
        high,
        whole=dataset.reading.target.whole,
        has_offsets=sample.offset is not None,
        under_time=dataset.validation.splitter.kind == "time",
    )


def _held_out_scores(
    metrics: Sequence[Metric], test: RowErrors, guessed: RowErrors
) -> tuple[dict[str, float | None], dict[str, float | None]]:
    """`Accuracy.test` and `Accuracy.mean`."""
    scores: dict[str, float | None] = dict.fromkeys(metric.name for metric in metrics)
    null_scores = scores.copy()
    if test.rows:
        scores |= test.scores(metrics, guessed)
        null_scores |= guessed.scores(metrics, guessed)
    return scores, null_scores


def _guess(study: Study, fit: CoefficientPath) -> Callable[[Predicted], Predicted]:
    """The rows as guessing predicts them. For a log target, that is its mean in its own units."""
    family, intercept = study.family, study.fitter.objective(fit.penalty.degree).null_intercept
    if study.target.transform.multiplies:
        actual, unit = np.sum(list(study.fitter.sample.map(_own_unit_totals)), axis=0)
        intercept = np.log(actual / unit)
    baselines = [family.baseline(study.fitter.null_fit(fit.penalty))]

    def guessed(rows: Predicted) -> Predicted:
        rows = rows._replace(predictors=intercept + rows.offset[:, None], labels=0 * rows.labels)
        return family.row_by_row(rows, baselines)

    return guessed


def _own_unit_totals(block: Block) -> Vector:
    return np.asarray(np.exp([block.y, block.offset_or_zeros]) @ block.weights_or_ones)


def _predict(
    study: Study,
    labels: Labels,
    fold_fits: Sequence[CoefficientPath],
    fit: CoefficientPath | None = None,
) -> Iterator[tuple[Predicted, Matrix]]:
    """One pass, in which each subset has its fold's fit and, if given, held-out rows have `fit`.

    Those are labelled `labels.count`.
    """
    by_subset = [fold_fits[k] for k in labels.fold_of_subsets()]
    subsets = labels.subsets
    if fit is not None:
        by_subset.append(fit)
        subsets = np.where(study.dataset.validation.test_labels() == 0, labels.count, subsets)
    return predictions(study.dataset.rows, study.family, subsets, by_subset, labels.count)


def _out_of_fold(
    study: Study, labels: Labels, fits: Sequence[CoefficientPath]
) -> Iterator[Predicted]:
    for block, _ in _predict(study, labels, fits):
        yield block.take(np.isin(block.labels, labels.validated))


def _log_correction(study: Study, chosen: ScoredPath, fits: Sequence[CoefficientPath]) -> float:
    """The factor with which the out-of-fold predictions add up to the actual total.

    Going forward, each fold is first brought level with its own stretch of time, since how far an
    early fold drifted says nothing about the final model.
    """
    labels, point = study.folds.labels, chosen.scores.point(study.config.cv.rule)
    spread = np.sqrt(chosen.scores.by_repeat()[0].deviance[point].mean())
    # One row that is predicted wildly high must not shrink all the others, nor one mistyped target
    # raise them.
    highest, sums = np.log(study.dataset.survey.ends.values[1, -1]), np.zeros((4, labels.count))
    for block in _out_of_fold(study, labels, fits):
        prediction = np.minimum(block.eta, highest)
        y = np.minimum(block.y, prediction + MISTYPED * spread)
        terms = np.array([np.exp(y), np.exp(prediction), y - prediction, np.ones(len(y))])
        for total, term in zip(sums, terms * block.weights, strict=True):
            total += np.bincount(block.labels, term, labels.count)
    actual, predicted, drift, weight = sums[:, labels.validated]
    if study.dataset.validation.splitter.kind == "time":
        predicted *= np.exp(drift / weight)
    return float(actual.sum() / predicted.sum())


def _new_levels(
    study: Study, chosen: ScoredPath, usual: RowErrors, rule: IntervalRule | None
) -> tuple[dict[str, NewLevel], float]:
    found, kkt, metrics = {}, 0.0, study.target.row_metrics
    fit = chosen.fit(study.config.cv.rule)
    for name, folds in folds_by_level(study, chosen.folds.fitter, fit, usual):
        fits = chosen.folds.with_rows_of(folds).refit(fit.penalty, float(fit.alphas[0]))
        errors = RowErrors(len(study.dataset.validation.train), usual.family, usual.scale)
        for block in _out_of_fold(study, folds.labels, fits):
            errors.add(block)
        scores, headline = errors.scores(metrics, errors), study.target.headline.name
        if scores[headline] > NOTABLY_WORSE * usual.scores(metrics, usual)[headline]:
            found[name] = NewLevel(
                scores, rule.learn(errors.sample, folds.groups) if rule else None
            )
        kkt = max(kkt, *(fold.max_kkt for fold in fits))
    return found, kkt


def _tables(study: Study, errors: RowErrors) -> dict[str, ResultTable]:
    """Evenly spaced rows, which is all of them in most tables, and the worst few."""
    spaced = errors.sample.take(slice(None, None, -(-len(errors.sample.y) // LISTED_ROWS)))
    rows = Predicted.joined([spaced, errors.worst])
    numbers, places = np.unique(rows.rows, return_inverse=True)
    columns = {
        "line": study.dataset.survey.lines(numbers)[places],
        **study.target.outcome_columns(rows, errors.scale),
        "share_of_error": errors.deviances(rows) / (errors.sums["deviance"] or 1.0),
    }
    ids = {
        f"{name} (id)" if name in columns else name: np.array(cells, dtype=object)[places]
        for name, cells in study.dataset.identifiers(numbers).items()
    }
    cuts = {"predictions": slice(len(spaced.y)), "worst_rows": slice(len(spaced.y), None)}
    return {
        name: {key: own[cut] for key, own in (ids | columns).items()} for name, cut in cuts.items()
    }
