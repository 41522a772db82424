"""A model against a rival, on the same rows: another model, or a column of the table."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.families.metrics import ACCURACY, RMSE, TOTAL_RATIO, Metric
from regx.engine.inference.recalibration import recalibrate
from regx.errors import RegxError
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.evaluate.labelled import Labelled
from regx.experiments.evaluate.outcome import Difference, RivalComparison
from regx.model.schema import SavedModel
from regx.phrases import shortened
from regx.recipe.placeholders import without_customary_codes
from regx.result import ResultTable, table
from regx.table.columns.cells import MISSING_MARKERS
from regx.targets.calibration import FEWEST_IN_A_GROUP, equal_groups, numbered
from regx.targets.classes import class_of
from regx.targets.target import Target

# A rival whose total is further than this share from the actual one is also compared rescaled.
NOTABLY_OFF = 0.05


class Rival(NamedTuple):
    """A rival's linear predictors, the metric that suits it, and what was assumed of it."""

    name: str
    predictors: Matrix
    metric: Metric
    notes: list[str]


def check_rival_model(model: SavedModel, rival: SavedModel, name: str) -> None:
    """Raise unless two models predict the same thing."""

    def meaning(saved: SavedModel) -> tuple[str, str, set[str]]:
        return saved.target, saved.as_target.name, set(map(class_of, saved.classes or ()))

    if meaning(model) != meaning(rival):
        raise RegxError(
            f"{name} does not predict the same outcome as the model: it is for "
            f"{rival.as_target.predicted}, and the model for {model.as_target.predicted}.",
            "compare models of one target, with the same classes.",
        )


def rival_model(name: str, rival: SavedModel, predictions: ResultTable, target: Target) -> Rival:
    predictors = rival.as_target.on_own_scale().predictors_from(predictions)
    if target.classes and rival.classes:
        order = np.argsort([target.classes.value_of(name) for name in rival.classes])
        # Of two classes, the rival may give the chance of the other.
        predictors = predictors[:, order] if len(order) > 2 else predictors * (order[1] - order[0])
        return Rival(name, predictors, target.headline, [])
    values = predictions["prediction"]
    metric = target.headline if _are_means(target, values) else RMSE
    return Rival(name, target.predictors_from(predictions), metric, [])


def column_values(name: str, cells: Array, target: Target) -> Vector:
    """Return a column of predictions as numbers, with a class as its place among the classes."""
    if cells.dtype != object:
        return without_customary_codes(cells)
    levels, codes = np.unique(cells, return_inverse=True)
    values = [target.classes.value_of(level) if target.classes else np.nan for level in levels]
    for level, value in zip(levels, values, strict=True):
        if np.isnan(value) and level and level not in MISSING_MARKERS:
            raise RegxError(
                f'"{name}" has "{shortened(level)}", which predicts no {target.asked_for}.',
                "give a column of predictions, or of scores as numbers.",
            )
    return np.array(values)[codes]


def rival_column(name: str, values: Vector, labelled: Labelled) -> Rival:
    """Return a column as a rival: of predictions if it can hold those, and otherwise of scores."""
    target = labelled.target
    if target.family.outputs > 1:
        predictors = 1.0 * (values[:, None] == np.arange(target.family.outputs))
        return Rival(name, predictors, ACCURACY, [])
    if labelled.block.trials is not None and values.max() > 1:
        values = values / labelled.block.trials
    is_prediction = _are_means(target, values) and not target.family.has_risk_sets
    if target.ranking_metric and not is_prediction:
        return _scores(name, values, labelled, target.ranking_metric)
    metric = target.headline if is_prediction else RMSE
    as_written = Rival(name, target.predictors_from({"prediction": values}), metric, [])
    if target.classes:
        other = target.classes.names[0]
        note = f'{name} is taken to be the probability of "{other}", which suits it better.'
        readings = [as_written, Rival(name, -as_written.predictors, metric, [note])]
        return min(readings, key=lambda rival: labelled.errors(rival.predictors).score(metric)[0])
    if labelled.block.exposure is None:
        return as_written
    rates = target.predictors_from({"prediction": values * labelled.block.exposure})
    readings = [
        as_written._replace(notes=[f"{name} is taken to allow for each row's exposure already."]),
        Rival(name, rates, metric, [f"{name} is taken to be for one unit of exposure."]),
    ]
    return min(readings, key=lambda rival: _rescaled(labelled, rival.predictors).score(metric)[0])


def _are_means(target: Target, values: Vector) -> bool:
    """Whether the values could all be a target's means, which never reach the ends of its range."""
    distribution = target.family.distribution
    return bool(np.all((distribution.lowest < values) & (values < distribution.highest)))


def _scores(name: str, values: Vector, labelled: Labelled, metric: Metric) -> Rival:
    """Return a column that only ranks the rows, turned whichever way ranks them better."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    normal = ndtri((counts.cumsum() - counts / 2) / len(values))[codes, None]
    is_rising = labelled.errors(normal).score(metric)[0] >= 0.5
    normal = normal if is_rising else -normal
    # The double lift chart needs a scale, which leaves the order as it is.
    rows = labelled.predicted(normal)
    line = recalibrate(labelled.target.family, rows._replace(offset=0 * rows.offset))
    note = (
        f"{name} is taken for a score, on which a {'higher' if is_rising else 'lower'} value means "
        f"more risk of {labelled.target.outcome}, so the two are compared by their rankings."
    )
    return Rival(name, line.predictors if line.slope > 0 else normal, metric, [note])


def compare(
    labelled: Labelled, predictors: Matrix, rival: Rival
) -> tuple[RivalComparison, ResultTable]:
    """Return the paired comparison, and the table of its double lift chart."""
    target = labelled.target
    ours, theirs = map(labelled.errors, (predictors, rival.predictors))
    rescaled = None
    total_ratio = theirs.score(TOTAL_RATIO)[0] if TOTAL_RATIO in target.test_metrics else None
    if total_ratio and abs(total_ratio - 1) > NOTABLY_OFF:
        both = (_rescaled(labelled, of_one) for of_one in (predictors, rival.predictors))
        rescaled = _difference(labelled, rival.metric, *both)
    comparison = RivalComparison(
        against=rival.name,
        rows=ours.rows,
        errors=_difference(labelled, rival.metric, ours, theirs),
        notes=rival.notes,
        total_ratio=total_ratio,
        rescaled=rescaled,
    )
    return comparison, _double_lift(target, ours, theirs)


def _difference(
    labelled: Labelled, metric: Metric, ours: RowErrors, theirs: RowErrors
) -> Difference:
    score, influences = ours.score(metric)
    rival_score, rival_influences = theirs.score(metric)
    sign = -1 if metric.higher_is_better else 1
    difference = sign * (score - rival_score)
    paired = sign * (influences - rival_influences)
    below, above = labelled.clusters.margins(paired) if paired.any() else (0.0, 0.0)
    return Difference(
        metric, score, rival_score, difference, difference + below, difference + above
    )


def _rescaled(labelled: Labelled, predictors: Matrix) -> RowErrors:
    """Return the errors of predictions under a log link, once they add up to the actual total."""
    ratio = labelled.errors(predictors).score(TOTAL_RATIO)[0]
    return labelled.errors(predictors - np.log(ratio if ratio > 0 else 1.0))


def _double_lift(target: Target, ours: RowErrors, theirs: RowErrors) -> ResultTable:
    """Average the outcome and both predictions in tenths of the rows, by how far those differ.

    Under a log link the rows are sorted by the ratio, and each total is scaled to the actual one.
    """
    rows = ours.sample
    actual, model = target.outcome_and_mean(rows)
    _, rival = target.outcome_and_mean(theirs.sample)
    gaps = model - rival
    if target.link == "log":
        model, rival = (
            mean * (rows.weights @ actual) / (rows.weights @ mean) for mean in (model, rival)
        )
        gaps = rows.eta - theirs.sample.eta
    count = min(max(len(actual) // FEWEST_IN_A_GROUP, 2), 10)
    # Rounding must not tell equal predictions apart.
    group = equal_groups(gaps.astype(np.float32), rows.weights * rows.exposure, count)
    size = np.bincount(group, rows.weights * rows.exposure)
    means = {"actual": actual, "model": model, "against": rival}
    averages = {
        name: np.bincount(group, rows.weights * mean) / size for name, mean in means.items()
    }
    return numbered(table(rows=np.bincount(group), **averages))
