"""Judge the selected model as a forecast: against the naive one, and by how far ahead it looks."""

from collections.abc import Iterator

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.metrics import MAE, RMSE
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.engine.selection.predictions import predictions
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.forecast.history import History
from regx.experiments.forecast.naive import Actuals, NaiveMethod, naive_methods
from regx.experiments.forecast.origins import Origins
from regx.experiments.forecast.outcome import ForecastScores, Naive
from regx.experiments.study import Study
from regx.phrases import listing
from regx.result import ResultTable, table
from regx.table import name_hints
from regx.targets.performance import SAME_ERROR
from regx.targets.scale import TargetScale

# The ranges of distances end at these shares of the longest.
RANGE_ENDS = np.array([1 / 6, 1 / 2, 1])


def judge_forecast(
    study: Study, accuracy: Accuracy
) -> tuple[ForecastScores | None, dict[str, ResultTable]]:
    """Return the scores and the tables of a number that is validated forward; no other has any."""
    timeline = study.timeline
    if timeline is None or accuracy.intervals is None:
        return None, {}
    scale = accuracy.scored.scale
    origins = Origins.of(timeline, study.folds.labels)
    methods = naive_methods(origins)
    sampled, sample = study.dataset.survey.sample()
    history = History(timeline, sampled, sample.y)
    for numbers, block in _targets(study):
        actual = scale.actual(block.y)
        history.add(numbers, block.weights_or_ones, actual=actual)
        added, sizes = scale.offset_effect(block.offset_or_zeros)
        for source in methods[-1].sources:
            source.add(Actuals(numbers, actual - added, block.weights_or_ones, sizes))

    is_held_out = accuracy.split == "test"
    scored = accuracy.scored.sample
    forecasts = accuracy.out_of_fold.sample
    if is_held_out:
        forecasts = Predicted.joined([forecasts, scored])
    by_origin = {method: _errors_by_origin(forecasts, scale, method) for method in methods}
    labels = np.unique(forecasts.labels)
    # The yardstick is the method that does better over all the forecasts, not by luck in one.
    method = min(methods, key=lambda of: origins.typical_error(labels, by_origin[of][1]))

    # The sums of its squared and of its absolute errors.
    sums = np.zeros(2)
    for rows in _held_out(study) if is_held_out else [scored]:
        naive = method.forecast(rows, scale)
        misses = np.abs(scale.actual(rows.y) - naive)
        sums += [misses**2 @ rows.weights, misses @ rows.weights]
        if is_held_out:
            low, high = accuracy.intervals.bounds(rows)
            predicted = scale.predicted(rows.eta)
            history.add(
                rows.rows, rows.weights, predicted=predicted, low=low, high=high, naive=naive
            )
    weight = accuracy.scored.sums["weight"] if is_held_out else scored.weights.sum()
    naive_errors = _by_metric(*sums / weight)
    errors = _by_metric(accuracy.scored.mean("squared"), accuracy.scored.mean("absolute"))

    step, horizons = _horizons(origins, accuracy, method)
    scores = ForecastScores(
        time=timeline.columns[0],
        is_date=timeline.spacing.is_date,
        unit=listing(timeline.unit_columns),
        overall="mean" if len(timeline.ticks) > len(timeline.times) else "",
        step=step,
        horizons=horizons,
        naive=Naive(
            method.name,
            method.words,
            {name: error if is_held_out else None for name, error in naive_errors.items()},
        ),
        errors=errors,
        naive_errors=naive_errors,
        is_better=all(errors[name] < SAME_ERROR * naive_errors[name] for name in errors),
        is_steadily_better=origins.steady_gain(labels, *by_origin[method]) > 0,
    )
    return scores, {"horizons": horizons, "history": history.table()}


def _by_metric(squared: float, absolute: float) -> dict[str, float]:
    return {RMSE.name: float(np.sqrt(squared)), MAE.name: float(absolute)}


def _targets(study: Study) -> Iterator[tuple[Index, Block]]:
    """Yield all the table's rows with their numbers, block by block, and with no features."""
    rows = study.dataset.rows
    for start, block in rows.map(_without_features, np.zeros(rows.count, np.int8)):
        yield start + np.arange(len(block.y)), block


def _without_features(block: Block, _: Index) -> Block:
    return block._replace(x=np.empty((len(block.y), 0)))


def _held_out(study: Study) -> Iterator[Predicted]:
    """Yield the held-out rows with their predictions, labelled as `measure` labels them."""
    labels = study.dataset.validation.test_labels()
    for rows, _ in predictions(study.dataset.rows, study.family, labels, [study.contest.fit]):
        yield rows._replace(labels=np.full(len(rows.y), study.folds.labels.count))


def _squared_errors(rows: Predicted, scale: TargetScale, method: NaiveMethod) -> Matrix:
    """Return two rows: the model's squared errors, and the naive forecast's."""
    forecasts = np.array([scale.predicted(rows.eta), method.forecast(rows, scale)])
    return np.asarray((scale.actual(rows.y) - forecasts) ** 2)


def _group_means(group: Index, weights: Vector, values: Vector) -> Vector:
    return np.asarray(np.bincount(group, weights * values) / np.bincount(group, weights))


def _horizons(origins: Origins, accuracy: Accuracy, method: NaiveMethod) -> tuple[str, ResultTable]:
    """Return a unit of time, and the scored rows' errors in a few ranges of distances ahead."""
    rows = accuracy.scored.sample
    timeline = origins.timeline
    spacing = timeline.spacing
    steps = origins.distances(rows, spacing.steps(timeline.times[0], timeline.times))
    noun, steps_in_unit = spacing.unit_for(steps.max())
    if noun == "step" and spacing.length == 1 and name_hints.year(timeline.columns[-1]):
        noun = "year"
    # Times that are written with few digits are not quite whole steps apart.
    ahead = np.maximum(np.ceil(steps / steps_in_unit - 0.05), 1).astype(np.int64)
    ends = np.unique(np.ceil(RANGE_ENDS * ahead.max())).astype(np.int64)
    present, group = np.unique(np.searchsorted(ends, ahead), return_inverse=True)
    squared, naive = _squared_errors(rows, accuracy.scored.scale, method)
    covered = np.full(len(rows.y), np.nan)
    if accuracy.intervals and accuracy.split == "test":
        covered = accuracy.intervals.covered(rows).astype(float)
    return noun, table(
        ahead_from=np.append(0, ends)[present] + 1,
        ahead_to=ends[present],
        rows=np.bincount(group),
        rmse=np.sqrt(_group_means(group, rows.weights, squared)),
        naive_rmse=np.sqrt(_group_means(group, rows.weights, naive)),
        coverage=_group_means(group, rows.weights, covered),
    )


def _errors_by_origin(rows: Predicted, scale: TargetScale, method: NaiveMethod) -> list[Vector]:
    """Return the model's mean squared error from each origin, and then the naive forecast's."""
    origin = np.unique(rows.labels, return_inverse=True)[1]
    squares = _squared_errors(rows, scale, method)
    return [_group_means(origin, rows.weights, of_forecast) for of_forecast in squares]
