"""A fit written out as model.json: on the table's own columns, with nothing of the basis left."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from regx._version import __version__
from regx.data.timeline import Timeline
from regx.engine.arrays import Mask
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.engine.terms.preparation import Preparation
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.cv.outcome import Selected
from regx.experiments.forecast.outcome import ForecastScores
from regx.experiments.overview import settings_of
from regx.experiments.study import Study
from regx.model.predictors import LinearPredictor, saved_texts
from regx.model.schema import FORMAT, Forecast, OffsetColumn, SavedModel
from regx.recipe.columns import CategoryColumn, TextColumn
from regx.recipe.saved import SavedRecipe
from regx.recipe.steps import save_step
from regx.recipe.training_format import TrainingFormat
from regx.result import plain
from regx.table.table import Column


def saved_model(
    study: Study, accuracy: Accuracy, selected: Selected, scores: ForecastScores | None
) -> SavedModel:
    """Return what model.json holds. Only the terms with a non-zero coefficient are saved."""
    dataset = study.dataset
    fit = study.saved_fit
    refitted = bool(study.config.cv.refit)
    ends = dataset.survey.ends.values if refitted else accuracy.ends
    sample = dataset.survey.sample().block if refitted else dataset.training_sample()
    outputs = accuracy.outputs
    used = set(accuracy.used)
    if accuracy.widener:
        used.add(accuracy.widener.column)
    reading = TrainingFormat.learn(dataset.source.table, dataset.columns.values())
    texts = _texts(study, outputs) if dataset.texts else []
    recipe = SavedRecipe.learn(
        dataset.reading.recipe, reading, _on_lines(study, fit), used, ends, sample.x, texts
    )
    described = study.target.saved(fit)
    if levels := described.get("baseline", {}).get("by_stratum"):
        recipe = replace(
            recipe, columns=(_strata_column(study, list(levels), sample), *recipe.columns)
        )
    offsets = dataset.reading.offsets
    needed = [*recipe.sources, dataset.target.name, *(column.name for column in offsets.values())]
    coerced = tuple(name for name in needed if name in reading.coerce)
    placeholders = {name: dataset.columns[name].placeholders for name in needed}
    unseen_intervals = {name: errors.interval for name, errors in accuracy.new_levels.items()}
    headline = study.target.headline.name
    metrics = (*study.target.row_metrics, *study.target.stated_metrics)
    test = {f"test_{metric.name}": selected.test[metric.name] for metric in metrics}
    document: dict[str, Any] = {
        "format": FORMAT,
        "regx_version": __version__,
        **described,
        "offsets": {role: _offset_column(column) for role, column in offsets.items()},
        "penalty": settings_of(fit.penalty, study.target).columns() | {"alpha": fit.alphas[0]},
        "rows": fit.preparation.centre.rows,
        "refitted": refitted,
        "data_sha256": dataset.source.digest,
        "ids": dataset.declared.ids or dataset.named("id"),
        "reading": reading.model_copy(update={"coerce": coerced}),
        "steps": [save_step(step) for step in recipe.steps],
        "columns": recipe.columns,
        **study.target.predictors_for_model_json([dict(output) for output in outputs]),
        "placeholders": _for_columns(placeholders, set(needed)),
        "log_correction": accuracy.log_correction,
        "trial_correlation": accuracy.trial_correlation,
        "detect_placeholders": study.config.data.placeholders != {},
        "limits": accuracy.scored.scale.limits,
        "interval": accuracy.interval,
        "unseen_intervals": _for_columns(unseen_intervals, used),
        "gap_intervals": _for_columns(accuracy.gap_intervals, used),
        "expected": {f"cv_{headline}": selected.candidate.cv[headline].value} | test,
        "weights": next(iter(dataset.named("weights")), None),
        "group": dataset.declared.special.get("group"),
        "decision": accuracy.decision.rule if accuracy.decision else None,
    }
    if timeline := study.timeline:
        rows = slice(None) if refitted else dataset.validation.train
        last = int(timeline.ticks[rows].max())
        document["forecast"] = _forecast(timeline, last, timeline.running_units(rows), scores)
        document["widening"] = accuracy.widener.saved(last) if accuracy.widener else None
    if sample.offset is not None:
        document["offset_range"] = sample.offset.min(), sample.offset.max()
    return SavedModel.model_validate(plain(document))


def _strata_column(study: Study, levels: list[str], sample: Block) -> CategoryColumn:
    """Describe the strata as a category, so that a new table's are read as any levels are."""
    target = study.target
    counts = np.bincount(np.asarray(sample.stratum, np.int64), minlength=len(target.stratum_levels))
    shares = dict(zip(target.stratum_levels, (counts / counts.sum()).tolist(), strict=True))
    column = study.dataset.columns[str(target.strata)]
    return CategoryColumn.of(
        column, {level: shares[level] for level in levels}, study.config.data.date_format
    )


def _texts(study: Study, outputs: list[LinearPredictor]) -> list[TextColumn]:
    rows = slice(None) if study.config.cv.refit else study.dataset.validation.train
    return saved_texts(study.saved_fit, outputs, study.dataset.lines[rows])


def _forecast(
    timeline: Timeline, last: int, is_running: Mask, scores: ForecastScores | None
) -> Forecast:
    """Return the entry for series that end at this place in the times."""
    return Forecast(
        columns=timeline.columns,
        written=timeline.written,
        last=timeline.times[last],
        step=timeline.spacing,
        is_series=timeline.is_series,
        beats_naive=scores.has_skill if scores else None,
        unit_columns=timeline.unit_columns,
        units=tuple(compress(timeline.unit_labels, is_running)) if timeline.unit_columns else (),
    )


def _on_lines(study: Study, fit: CoefficientPath) -> Preparation:
    """Return the preparation of straight lines on a fit's rows, which has the columns' means."""
    if not fit.penalty.own_basis:
        return fit.preparation
    if not study.config.cv.refit:
        return study.objective.preparation
    return Fitter(study.design, study.trainer.sample()).objective().preparation


def _offset_column(column: Column) -> OffsetColumn:
    return OffsetColumn(name=column.name, unit=column.unit, duration=column.notation == "duration")


def _for_columns(by_column: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """Return the entries of these columns, leaving out any that are empty."""
    return {name: entry for name, entry in by_column.items() if name in names and entry}
