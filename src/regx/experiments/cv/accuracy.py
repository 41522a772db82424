"""How far off the selected model is, on the held-out rows and on each fold's own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regx.data.evidence.values import spaced_rows
from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.families.metrics import Metric
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.engine.rows.splits import Labels
from regx.engine.selection.predictions import predictions
from regx.experiments.cv.decision import DecisionCost, choose_decision, decision_cost
from regx.experiments.cv.intervals import IntervalRule, Intervals
from regx.experiments.cv.new_gaps import gap_intervals
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.cv.training_rows import Describer, with_lines_listed
from regx.experiments.cv.unseen_levels import folds_by_level
from regx.experiments.forecast.widening import Widener, widener_for
from regx.experiments.study import Study
from regx.experiments.tables import take_rows
from regx.model.predictors import LinearPredictor, save_predictors
from regx.model.schema import Interval
from regx.result import ResultTable
from regx.targets.limits import Limits
from regx.targets.scale import TargetScale

LISTED_ROWS = 20_000
# An error for new levels is stated if it is at least this many times the usual one.
NOTABLY_WORSE = 1.1
# For the log correction, a log target is capped at this many RMSEs above its prediction.
MISTYPED = 5.0


class KnownRows(NamedTuple):
    """The label of units, and the table's rows whose unit their fold's fit has seen."""

    column: str
    is_known: Mask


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
    # The interval that the held-out rows test; and the one to save, with its widening, if any.
    intervals: Intervals | None
    interval: Interval | None
    widener: Widener | None
    # What `exp` of a log model's prediction is multiplied by.
    log_correction: float
    trial_correlation: float
    new_levels: dict[str, NewLevel]
    gap_intervals: dict[str, Interval]
    # Each variable's lowest and highest value over the training rows.
    ends: Matrix
    # The linear predictors as they are saved, and the variables that they need.
    outputs: list[LinearPredictor]
    used: set[str]
    # The rows behind the tables: held out, or out-of-fold if none are.
    split: str
    scored: RowErrors
    # The held-out rows, as a fit with no features predicts them.
    guessed: RowErrors
    # The training rows, each predicted by the fit of the fold that left it out.
    out_of_fold: RowErrors
    # On the scored rows, if the config gives costs.
    decision: DecisionCost | None
    tables: dict[str, ResultTable]
    max_kkt: float

    @property
    def drift(self) -> float:
        """The share of a forecast's squared error that is drift, in the folds; otherwise 0."""
        widener = self.intervals.rule.widener if self.intervals else None
        return widener.drift if widener else 0.0


def measure(study: Study, known: KnownRows | None = None) -> Accuracy:
    """Score the selected fit on the held-out rows, and learn its intervals from the folds' errors.

    One pass predicts each training row by its fold's fit, and each held-out row by the final fit.
    With `known`, only those training rows count.
    """
    target = study.target
    labels = study.folds.labels
    counts = study.dataset.row_counts()
    fit = study.contest.fit
    fold_fits = study.contest.fold_fits

    limits = target.limits(study.training.values, with_ceiling=study.config.automatic)
    scale = target.scale(limits=limits) if study.config.automatic else target.scale()
    if target.transform.multiplies and study.config.data.log_correction:
        scale = replace(scale, correction=_log_correction(study, fold_fits))

    out_of_fold = RowErrors(counts.train, study.family, scale)
    test = RowErrors(counts.test, study.family, scale)
    guessed = RowErrors(counts.test, study.family, target.scale())
    guess = _null_predictor(study, fit)
    outputs, used = save_predictors(study.saved_fit)
    outputs = with_lines_listed(study, outputs)
    describer = Describer(
        outputs, study.dataset.variables, labels.count, bool(study.config.cv.refit)
    )
    described: Any = None
    # The held-out rows get a label after the folds' ones.
    fits = [*(fold_fits[k] for k in labels.fold_of_subsets()), fit]
    subsets = np.where(study.dataset.validation.test_labels() == 0, labels.count, labels.subsets)
    blocks = predictions(study.dataset.rows, study.family, subsets, fits, describer)
    for rows, of_block in blocks:
        held_out = rows.take(rows.labels == labels.count)
        test.add(held_out)
        guessed.add(guess(held_out))
        counted = np.isin(rows.labels, labels.validated)
        if known:
            counted &= known.is_known[rows.rows]
        out_of_fold.add(rows.take(counted))
        described = described.merge(of_block) if described else of_block

    scale = scale.with_correlation_of(out_of_fold.sample)
    scored = test if counts.test else out_of_fold
    scores = _held_out_scores(target.test_metrics, test, guessed)
    clusters = study.dataset.validation.clusters(scored.sample.rows)
    if test.rows:
        scores |= test.intervals(target.stated_metrics, guessed, clusters)
    decision = None
    if costs := study.config.decision.costs:
        cut_off = choose_decision(costs, study.family, out_of_fold.sample)
        is_flagged = scale.expected(scored.sample.eta) >= cut_off.threshold
        decision = decision_cost(cut_off, scored.sample, is_flagged, clusters)
    tables = _row_tables(study, scored) | target.diagnostics(scored.sample, scale)
    rule = interval = intervals = None
    if "interval" in target.saved_parts:
        rule = _interval_rule(study, out_of_fold.sample, scale, limits)
        interval = rule.learn(out_of_fold.sample, study.folds.groups)
        intervals = Intervals(rule, interval)
        scores["coverage"] = None
        if test.rows:
            covered = intervals.covered(test.sample)
            scores["coverage"] = float(np.average(covered, weights=test.sample.weights))
            tables["coverage"] = rule.by_fifths(interval, test.sample)
        # The held-out rows were forecast from the longest history, as the refit's will be.
        if test.rows and rule.widener and study.config.cv.refit:
            forecasts = Predicted.joined([out_of_fold.sample, test.sample])
            forecasts = _of_units_with_history(study, forecasts, rule.widener)
            rule = _interval_rule(study, forecasts, scale, limits)
            interval = rule.learn(forecasts, study.folds.groups)
    new_levels, new_levels_kkt = _new_levels(study, out_of_fold, rule, known)
    return Accuracy(
        test=scores,
        mean=_held_out_scores(target.test_metrics, guessed, guessed),
        intervals=intervals,
        interval=interval,
        widener=rule.widener if rule else None,
        log_correction=scale.correction,
        trial_correlation=scale.trial_correlation,
        new_levels=new_levels,
        gap_intervals=gap_intervals(study, out_of_fold.sample, rule) if rule else {},
        ends=described.ends,
        outputs=describer.with_support(described, has_exposure=bool(target.exposure)),
        used=used,
        split="test" if counts.test else "out_of_fold",
        scored=scored,
        guessed=guessed,
        out_of_fold=out_of_fold,
        decision=decision,
        tables=tables,
        max_kkt=max(new_levels_kkt, *(fold_fit.max_kkt for fold_fit in fold_fits)),
    )


def _interval_rule(
    study: Study, rows: Predicted, scale: TargetScale, limits: Limits
) -> IntervalRule:
    return IntervalRule(scale, study.config.interval.level, limits, widener_for(study, rows, scale))


def _of_units_with_history(study: Study, forecasts: Predicted, widener: Widener) -> Predicted:
    """Leave out the first forecasts of the odd new unit, which the refitted model does know."""
    has_history = widener.origins.has_history(forecasts)
    expects_new_units = study.dataset.validation.splitter.groups is not None
    return (
        forecasts if expects_new_units or has_history.mean() < 0.8 else forecasts.take(has_history)
    )


def _held_out_scores(
    metrics: Sequence[Metric], errors: RowErrors, guessed: RowErrors
) -> dict[str, float | None]:
    """Return each metric's held-out score by name; all are None if no rows are held out."""
    if not errors.rows:
        return dict.fromkeys(metric.name for metric in metrics)
    return dict(errors.scores(metrics, guessed))


def _null_predictor(study: Study, fit: CoefficientPath) -> Callable[[Predicted], Predicted]:
    """Return a function that replaces rows' predictions with those of a fit with no features.

    For a log target, that fit is the mean of the target in its own units.
    """
    family = study.family
    intercept = family.guess(study.fitter.objective(fit.penalty.degree))
    if study.target.transform.multiplies:
        actual, offsets = np.sum(list(study.fitter.sample.map(_unlogged_totals)), axis=0)
        intercept = np.log(actual / offsets)
    baselines = [family.baseline(study.fitter.null_fit(fit.penalty))]

    def guess(rows: Predicted) -> Predicted:
        predictors = intercept + rows.offset[:, None]
        rows = rows._replace(predictors=predictors, labels=np.zeros_like(rows.labels))
        return family.row_by_row(rows, baselines)

    return guess


def _unlogged_totals(block: Block) -> Vector:
    """The weighted totals of exp(y) and of exp(offset)."""
    return np.asarray(np.exp([block.y, block.offset_or_zeros]) @ block.weights_or_ones)


def _out_of_fold(
    study: Study, labels: Labels, fits: Sequence[CoefficientPath]
) -> Iterator[Predicted]:
    """The validated rows, each predicted by the fit of the fold that left it out."""
    by_subset = [fits[k] for k in labels.fold_of_subsets()]
    for block, _ in predictions(study.dataset.rows, study.family, labels.subsets, by_subset):
        yield block.take(np.isin(block.labels, labels.validated))


def _log_correction(study: Study, fits: Sequence[CoefficientPath]) -> float:
    """Return the factor that makes a log model's out-of-fold predictions sum to the true total.

    Under time-ordered folds, each fold's mean residual is removed first, since how far an early
    fold drifted says nothing about the final model.
    """
    labels = study.folds.labels
    scores = study.contest.selected.scores
    spread = np.sqrt(scores.by_repeat()[0].deviance[scores.point(study.config.cv.rule)].mean())
    highest = np.log(study.dataset.survey.ends.highest[-1])
    sums = np.zeros((4, labels.count))
    for rows in _out_of_fold(study, labels, fits):
        # One row that is predicted wildly high must not shrink all the others, nor one mistyped
        # target raise them.
        prediction = np.minimum(rows.eta, highest)
        y = np.minimum(rows.y, prediction + MISTYPED * spread)
        summands = np.array([np.exp(y), np.exp(prediction), y - prediction, np.ones(len(y))])
        for total, summand in zip(sums, summands * rows.weights, strict=True):
            total += np.bincount(rows.labels, summand, labels.count)
    actual, predicted, drift, weight = sums[:, labels.validated]
    if study.dataset.validation.splitter.kind == "time":
        predicted *= np.exp(drift / weight)
    return float(actual.sum() / predicted.sum())


def _new_levels(
    study: Study, usual: RowErrors, rule: IntervalRule | None, known: KnownRows | None
) -> tuple[dict[str, NewLevel], float]:
    """Return the categories whose unseen levels have notably larger errors, and the worst KKT."""
    fit = study.contest.fit
    metrics = study.target.row_metrics
    headline = study.target.headline.name
    new_levels = {}
    max_kkt = 0.0
    for name, folds in folds_by_level(study, usual):
        if known and name == known.column:
            continue  # A new unit has a model of its own.
        on_selected_terms = study.contest.selected.folds.with_rows_of(folds)
        refits = on_selected_terms.refit(fit.penalty, float(fit.alphas[0]))
        fits = list(map(study.contest.shifted, refits))
        errors = RowErrors(len(study.dataset.validation.train), usual.family, usual.scale)
        for rows in _out_of_fold(study, folds.labels, fits):
            errors.add(rows)
        scores = errors.scores(metrics, errors)
        if scores[headline] > NOTABLY_WORSE * usual.scores(metrics, usual)[headline]:
            interval = None
            if rule:
                interval = rule.with_folds(folds.labels).learn(errors.sample, folds.groups)
            new_levels[name] = NewLevel(scores, interval)
        max_kkt = max(max_kkt, *(fold_fit.max_kkt for fold_fit in fits))
    return new_levels, max_kkt


def _row_tables(study: Study, errors: RowErrors) -> dict[str, ResultTable]:
    """Return the tables of evenly spaced predictions (usually all) and of the worst rows."""
    spaced = errors.sample.take(spaced_rows(len(errors.sample.y), LISTED_ROWS))
    # Both tables' lines and identifiers come from one pass.
    rows = Predicted.joined([spaced, errors.worst])
    numbers, positions = np.unique(rows.rows, return_inverse=True)
    columns = {
        "line": study.dataset.survey.lines(numbers)[positions],
        **study.target.outcome_columns(rows, errors.scale),
        "share_of_error": errors.deviances(rows) / (errors.sums["deviance"] or 1.0),
    }
    ids = {
        f"{name} (id)" if name in columns else name: np.array(cells, dtype=object)[positions]
        for name, cells in study.dataset.identifiers(numbers).items()
    }
    columns = ids | columns
    count = len(spaced.y)
    return {
        "predictions": take_rows(columns, slice(count)),
        "worst_rows": take_rows(columns, slice(count, None)),
    }
