"""How good the selected model is on rows that it did not see, in numbers and in words."""

from dataclasses import replace

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.families.metrics import DEVIANCE, MAE
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.report.errors import ErrorTables
from regx.phrases import number
from regx.targets.performance import AccuracyInWords, HighestRows, Performance
from regx.targets.target import Target
from regx.targets.units import TargetUnits

# The highest values are the top twentieth, and at least this many rows.
FEWEST_HIGHEST = 10


def performance_of(
    target: Target, cv: CVOutcome, accuracy: Accuracy, errors: ErrorTables
) -> Performance:
    scored = accuracy.scored
    rows = scored.sample
    y = scored.scale.actual(rows.y)
    predicted = scored.scale.predicted(rows.eta)
    zeros = float(np.average(y == 0, weights=rows.weights / rows.trials))
    predicts_single_rows = target.predicts_single_rows(zeros)

    guess_scores = {name: estimate.value for name, estimate in cv.mean.cv.items()}
    guess_scores |= {name: score for name, score in accuracy.mean.items() if score is not None}
    deviance = accuracy.test[DEVIANCE.name]
    if deviance is None:
        deviance = cv.selected.candidate.cv[DEVIANCE.name].value
    guess_deviance = guess_scores[DEVIANCE.name]
    is_held_out = accuracy.split == "test"
    fold_guess_error = _error_of_the_mean(accuracy.out_of_fold)

    interval = accuracy.interval
    covered = accuracy.test.get("coverage")
    return Performance(
        target=target.name,
        is_held_out=is_held_out,
        rows=scored.rows,
        beats_guessing=not cv.mean.tied,
        predicts_single_rows=predicts_single_rows,
        error=scored.mean("absolute"),
        guess_error=accuracy.mean.get(MAE.name) if is_held_out else fold_guess_error,
        fold_error=accuracy.out_of_fold.mean("absolute"),
        fold_guess_error=fold_guess_error,
        error_quantiles=np.quantile(
            np.abs(y - predicted), [0.5, 0.9], weights=rows.weights, method="inverted_cdf"
        ).tolist(),
        explained=1 - deviance / guess_deviance if guess_deviance else 0.0,
        scores=scored.scores(target.test_metrics, scored),
        guess_scores=guess_scores,
        zeros=zeros,
        overall=errors.overall,
        by_size=errors.by_size,
        predicted_total=scored.sums["predicted"],
        actual_total=scored.sums["actual"],
        diagnostics=accuracy.tables,
        highest=_highest_rows(y, predicted) if predicts_single_rows else None,
        coverage=None if interval is None or covered is None else (interval.coverage, covered),
    )


def _error_of_the_mean(errors: RowErrors) -> float | None:
    """Return the mean absolute error of guessing these rows' mean, unless they have offsets."""
    rows = errors.sample
    if rows.offset.any():
        return None
    misses = np.abs(errors.scale.actual(rows.y) - errors.mean("actual"))
    return float(np.average(misses, weights=rows.weights))


def _highest_rows(y: Vector, predicted: Vector) -> HighestRows | None:
    """Compare the highest targets with their predictions, if there are rows enough."""
    if len(y) < 10 * FEWEST_HIGHEST:
        return None
    least = np.sort(y)[-max(len(y) // 20, FEWEST_HIGHEST)]
    # Rows that tie are all in or, if that would take in most of the rows, all out.
    top = np.flatnonzero(y >= least if np.mean(y >= least) <= 0.5 else y > least)
    if len(top) < FEWEST_HIGHEST:
        return None
    return HighestRows(
        rows=len(top),
        under_predicted=float(np.mean(predicted[top] < y[top])),
        actual=float(np.mean(y[top])),
        predicted=float(np.mean(predicted[top])),
    )


def accuracy_in_words(
    target: Target, cv: CVOutcome, performance: Performance, units: TargetUnits
) -> AccuracyInWords:
    """Describe the model's accuracy, with any naive forecast, decision and nested estimate."""
    words = target.accuracy_in_words(performance, units)
    if cv.forecast and words.error:
        naive = cv.forecast.naive.words
        error = units.difference(cv.forecast.naive_errors[MAE.name])
        # It follows the sentence with the model's error.
        sentences = list(words.sentences)
        sentences.insert(2, f"{naive.capitalize()} is typically off by {error}.")
        # It is the rival that matters, and takes the place of guessing.
        figures = dict(list(words.key_figures.items())[:2]) | {f"error of {naive}": error}
        words = replace(words, sentences=sentences, key_figures=figures)
    metric = target.ranking_metric or target.headline
    if ends := cv.interval_of(metric):
        score, low, high = (number(value, 3) for value in (cv.selected.test[metric.name], *ends))
        sentence = f"Its held-out {metric.label} is {score} (95% interval {low} to {high})."
        words = replace(words, sentences=[*words.sentences, sentence])
    if cv.decision:
        costs = cv.decision.sentences(target.positive, f"the {cv.scored_rows} rows")
        words = replace(words, sentences=[*words.sentences, *costs])
    if cv.nested is None:
        return words
    metric = target.headline
    measure = f"{metric.label} of the log" if target.transform.multiplies else metric.label
    nested = (
        f"Choosing the model on those rows flatters it. Counting that, its {measure} "
        f"is {number(cv.nested.error.value, 3)}, against "
        f"{number(cv.mean.cv[metric.name].value, 3)} for guessing."
    )
    return replace(words, sentences=[*words.sentences, nested])
