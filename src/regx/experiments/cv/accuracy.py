"""How far off the selected model is, on the held-out rows and on each fold's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regx.engine.arrays import Mask, Matrix
from regx.engine.families.metrics import MAE, Errors
from regx.engine.path import CoefficientPath
from regx.engine.rows.splits import Labels
from regx.engine.selection.folds import LabelledFolds
from regx.engine.selection.predictions import LinearFits, Predicted, predictions
from regx.experiments.cv.row_errors import OwnUnits, RowErrors
from regx.experiments.cv.unseen_levels import folds_by_level
from regx.experiments.study import Study
from regx.model.schema import Interval
from regx.result import ResultTable

LISTED_ROWS = 20_000
# An error for new levels is stated if it is at least this many times the usual one.
NOTABLY_WORSE = 1.1
# On the log scale, a target this many RMSEs above its prediction counts as no higher.
MISTYPED = 5.0


@dataclass(frozen=True)
class NewLevel:
    """The out-of-fold error on rows whose level of a category the fit has never seen."""

    scores: dict[str, float]
    interval: Interval


@dataclass(frozen=True)
class Accuracy:
    # The selected model's and the training mean's scores on the held-out rows, by metric, in the
    # target's own units. Each is None if no rows are held out.
    test: dict[str, float | None]
    mean: dict[str, float | None]
    interval: Interval
    # What `exp` of a log model's prediction is multiplied by.
    log_correction: float
    new_levels: dict[str, NewLevel]
    # Each variable's lowest and highest value over the training rows.
    ends: Matrix
    # The rows behind the tables: held out, or out-of-fold if none are.
    split: str
    scored: RowErrors
    tables: dict[str, ResultTable]
    max_kkt: float


def measure(study: Study, folds: LabelledFolds, fit: CoefficientPath) -> Accuracy:
    """One pass predicts each training row by its fold's fit, and each held-out row by `fit`."""
    dataset, labels, counts = study.dataset, folds.labels, study.dataset.row_counts()
    fits = folds.refit(fit.penalty, float(fit.alphas[0]))
    units = OwnUnits(dataset.reading.transform)
    if units.transform.multiplies and study.config.data.log_correction:
        units = replace(units, correction=_log_correction(study, folds, fits))
    folded, test = RowErrors(counts.train, units), RowErrors(counts.test, units)
    ends, total = [], np.zeros(2)
    for block, validated, held in _predict(study, labels, fits, fit):
        test.add(block, held)
        folded.add(block, validated)
        ends.append(block.ends)
        total += block.weights[~held] @ units.actual(block.y[~held]), block.weights[~held].sum()
    interval = folded.interval(folds.groups)
    scored = test if counts.test else folded
    scores = {m.name: float(m.of(scored.errors())) for m in study.design.family.test_metrics}
    scores["coverage"] = scored.coverage(interval)
    mean = _stated(study, scored.errors_of_guessing(total[0] / total[1]))
    new_levels, kkt = _new_levels(study, fit, folded)
    return Accuracy(
        {name: value if counts.test else None for name, value in scores.items()},
        {name: value if counts.test else None for name, value in mean.items()},
        interval,
        units.correction,
        new_levels,
        np.array([np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]]),
        "test" if counts.test else "out_of_fold",
        scored,
        _tables(study, scored),
        max(kkt, *(fold.max_kkt for fold in fits)),
    )


def _stated(study: Study, errors: Errors) -> dict[str, float]:
    """The two metrics that sentences use."""
    return {metric.name: float(metric.of(errors)) for metric in (study.design.family.headline, MAE)}


def _predict(
    study: Study,
    labels: Labels,
    fold_fits: Sequence[CoefficientPath],
    fit: CoefficientPath | None = None,
) -> Iterator[tuple[Predicted, Mask, Mask]]:
    """One pass, in which each subset has its fold's fit and, if given, held-out rows have `fit`.

    Each block comes with the masks of its out-of-fold rows and of its held-out ones.
    """
    by_subset = [fold_fits[k] for k in labels.fold_of_subsets()]
    subsets = labels.subsets
    if fit is not None:
        by_subset.append(fit)
        subsets = np.where(study.dataset.validation.test_labels() == 0, labels.count, subsets)
    rows, basis = study.dataset.rows, study.design.basis
    for block in predictions(rows, basis, subsets, LinearFits.of(by_subset), labels.count):
        yield block, np.isin(block.labels, labels.validated), block.labels == labels.count


def _log_correction(study: Study, folds: LabelledFolds, fits: Sequence[CoefficientPath]) -> float:
    """The factor with which the out-of-fold predictions add up to the actual total.

    Going forward, each fold is first brought level with its own stretch of time, since how far an
    early fold drifted says nothing about the final model.
    """
    labels, scored = folds.labels, zip(fits, folds.folds, strict=False)
    spread = np.sqrt(np.mean([folds.fitter.deviance(fit, fold.valid) for fit, fold in scored]))
    # One row that is predicted wildly high must not shrink all the others, nor one mistyped target
    # raise them.
    highest, sums = np.log(study.dataset.survey.ends.values[1, -1]), np.zeros((4, labels.count))
    for block, validated, _ in _predict(study, labels, fits):
        y, prediction = block.y[validated], np.minimum(block.prediction[validated], highest)
        y = np.minimum(y, prediction + MISTYPED * spread)
        terms = np.array([np.exp(y), np.exp(prediction), y - prediction, np.ones(len(y))])
        for total, term in zip(sums, terms * block.weights[validated], strict=True):
            total += np.bincount(block.labels[validated], term, labels.count)
    actual, predicted, drift, weight = sums[:, labels.validated]
    if study.dataset.validation.splitter.kind == "time":
        predicted *= np.exp(drift / weight)
    return float(actual.sum() / predicted.sum())


def _new_levels(
    study: Study, fit: CoefficientPath, usual: RowErrors
) -> tuple[dict[str, NewLevel], float]:
    found, kkt = {}, 0.0
    for name, folds in folds_by_level(study, fit, usual):
        fits = folds.refit(fit.penalty, float(fit.alphas[0]))
        errors = RowErrors(len(study.dataset.validation.train), usual.units)
        for block, validated, _ in _predict(study, folds.labels, fits):
            errors.add(block, validated)
        if errors.rmse > NOTABLY_WORSE * usual.rmse:
            found[name] = NewLevel(_stated(study, errors.errors()), errors.interval(folds.groups))
        kkt = max(kkt, *(fold.max_kkt for fold in fits))
    return found, kkt


def _tables(study: Study, errors: RowErrors) -> dict[str, ResultTable]:
    """Evenly spaced rows, which is all of them in most tables, and the worst few."""
    spaced = errors.sample[:, :: -(-errors.sample.shape[1] // LISTED_ROWS)]
    values = np.hstack([spaced, errors.worst])
    numbers, places = np.unique(values[0].astype(np.int64), return_inverse=True)
    y, prediction = errors.units.actual(values[1]), errors.units.predicted(values[2])
    columns = {
        "line": study.dataset.survey.lines(numbers)[places],
        "actual": y,
        "predicted": prediction,
        "residual": y - prediction,
        "share_of_error": errors.squared(values) / (errors.squares or 1.0),
    }
    ids = {
        f"{name} (id)" if name in columns else name: np.array(cells, dtype=object)[places]
        for name, cells in study.dataset.identifiers(numbers).items()
    }
    cuts = {"predictions": slice(spaced.shape[1]), "worst_rows": slice(spaced.shape[1], None)}
    return {
        name: {key: own[cut] for key, own in (ids | columns).items()} for name, cut in cuts.items()
    }
