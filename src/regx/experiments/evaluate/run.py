"""One run of `regx evaluate`, from top to bottom. It judges what `predict` gives."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from regx.engine.arrays import Array, Mask
from regx.engine.inference.recalibration import recalibrate
from regx.engine.pool import Pool
from regx.errors import RegxError
from regx.experiments.cv.decision import decision_cost
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.evaluate import comparison
from regx.experiments.evaluate.labelled import Labelled, Roles, read_labelled
from regx.experiments.evaluate.levels import averages_in, errors_by_level
from regx.experiments.evaluate.outcome import Calibration, Evaluation, RivalComparison
from regx.model import reading_keys, start_prediction
from regx.model.schema import SavedModel
from regx.phrases import count
from regx.result import SEVERITIES, Finding, ResultTable, stack
from regx.table.formats.memory import digest_of_cells
from regx.table.table import Table
from regx.targets.calibration import group_averages, numbered, tenths

# What `predict` says of a table that an evaluation says better, or has no use for.
_ONLY_FOR_PREDICT = ("no_identifier", "no_weights", "unreadable_target")


class NamedModel(NamedTuple):
    name: str
    saved: SavedModel


def evaluate(
    model: SavedModel,
    source: Any,
    roles: Roles,
    rival: NamedModel | None,
    options: Mapping[str, Any],
    pool: Pool,
) -> Evaluation:
    """Score a model on a table's labelled rows, and compare it with any `rival` or rival column."""
    if rival:
        comparison.check_rival_model(model, rival.saved, rival.name)
    prediction = start_prediction(model, source, pool, options)
    new = prediction.scorers.usual.new
    with_target, findings = read_labelled(model, new, source, reading_keys(options), roles, pool)
    scored = stack(prediction.parts())
    labelled = _with_values(with_target, with_target.of(scored)["prediction"], "a prediction")
    predictions = labelled.of(scored)

    target = labelled.target
    errors = labelled.errors(target.predictors_from(predictions))
    rows = errors.sample
    constant = labelled.errors(recalibrate(target.family, rows, with_slope=False).predictors)
    scores = errors.scores(target.test_metrics, constant)
    scores |= errors.intervals(target.stated_metrics, constant, labelled.clusters)
    if "low" in predictions:
        is_covered = (predictions["low"] <= rows.y) & (rows.y <= predictions["high"])
        scores["coverage"] = float(np.average(is_covered, weights=rows.weights))
    decision = None
    if model.decision:
        is_flagged = predictions["decision"] == target.positive
        decision = decision_cost(model.decision, rows, is_flagged, labelled.clusters)

    tables = {"deciles": numbered(averages_in(tenths(rows), errors, labelled.clusters.groups))}
    tables = target.diagnostics(rows, errors.scale) | tables
    if levels := errors_by_level(model, new, labelled, errors):
        tables["levels"] = levels
    compared = None
    if rival or roles.against:
        rival_rows = None
        if rival:
            rival_rows = stack(start_prediction(rival.saved, source, pool, options).parts())
        compared, tables["double_lift"] = _compare(labelled, scored, rival, rival_rows)

    of_predict = prediction.outcome()
    findings += [
        finding for finding in of_predict.findings if finding.kind not in _ONLY_FOR_PREDICT
    ]
    findings += _training_rows(new.table, [NamedModel("The model", model), *filter(None, [rival])])
    findings += _training_times(model, labelled)
    findings += _left_out(of_predict.rows - len(with_target.lines), labelled)
    return Evaluation(
        target=target,
        described=of_predict.described,
        source=new.table.origin.name,
        rows_read=of_predict.rows,
        rows=errors.rows,
        roles={
            "weights": labelled.weights,
            "group": labelled.roles.group,
            "time": labelled.roles.time,
        },
        scores=scores,
        expected=of_predict.expected,
        calibration=_calibration(labelled, errors),
        decision=decision,
        comparison=compared,
        drift=of_predict.drift,
        findings=sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)),
        tables=tables,
    )


def _with_values(labelled: Labelled, values: Array, what: str) -> Labelled:
    """Return the rows that have one of these values. Raises if they are fewer than two."""
    has_value: Mask = values != "" if values.dtype == object else np.isfinite(values)
    if np.count_nonzero(has_value) < 2:
        outcome = labelled.target.asked_for
        raise RegxError(
            f"fewer than two rows have both {outcome} and {what}, so nothing can be measured."
        )
    return labelled.take(has_value)


def _calibration(labelled: Labelled, errors: RowErrors) -> Calibration:
    line = recalibrate(errors.family, errors.sample)
    below, above = labelled.clusters.margins(line.influences)
    overall = group_averages(errors.sample, errors.scale, np.zeros(errors.rows, np.int64))
    slope = line.slope
    return Calibration(
        slope, slope + below, slope + above, overall["predicted"][0], overall["actual"][0]
    )


def _compare(
    labelled: Labelled,
    scored: ResultTable,
    model: NamedModel | None,
    rival_rows: ResultTable | None,
) -> tuple[RivalComparison, ResultTable]:
    """Compare the `scored` rows with a rival model's, or else with the rival column."""
    target = labelled.target
    if model and rival_rows:
        values = labelled.of(rival_rows)["prediction"]
        labelled = _with_values(labelled, values, f"a prediction from {model.name}")
        rival = comparison.rival_model(model.name, model.saved, labelled.of(rival_rows), target)
    else:
        name = str(labelled.roles.against)
        values = comparison.column_values(name, labelled.cells[name], target)
        labelled = _with_values(labelled, values, name)
        rival = comparison.rival_column(name, values[np.isfinite(values)], labelled)
    return comparison.compare(labelled, target.predictors_from(labelled.of(scored)), rival)


def _training_rows(table: Table, models: list[NamedModel]) -> Iterator[Finding]:
    """Yield a finding for each model that was fitted to this very table."""
    digest = table.digest() if table.files else digest_of_cells(table)
    for name, model in models:
        if model.data_sha256 == digest:
            message = (
                f"{name} was trained on this very table, so its scores here flatter it. Give rows "
                "that it has not seen."
            )
            yield Finding("training_rows", [], message, None, "serious")


def _training_times(model: SavedModel, labelled: Labelled) -> Iterator[Finding]:
    """Yield a finding if a forecasting model is scored at times that it was fitted to."""
    forecast = model.forecast
    times = labelled.clusters.times
    if forecast is None or times is None or labelled.roles.time != forecast.columns[0]:
        return
    # A finer time may follow within the last one.
    is_whole_time = forecast.written is not None or len(forecast.columns) == 1
    if past := np.count_nonzero(times <= forecast.last if is_whole_time else times < forecast.last):
        message = (
            f"The model was fitted up to the time of {past:,} of these rows, or beyond it. They "
            "are no forecasts, and may flatter it."
        )
        yield Finding("training_times", [forecast.columns[0]], message)


def _left_out(rows: int, labelled: Labelled) -> Iterator[Finding]:
    if rows:
        lacking = labelled.target.asked_for + (", or no weight" if labelled.weights else "")
        message = f"Left out: {count(rows, 'row')} with no {lacking}."
        yield Finding("missing_target", [labelled.target.name], message, None, "note")
