"""One run of `regx cv`, from top to bottom."""

from regx.engine.selection.scores import path_scores
from regx.engine.selection.search import ScoredPath
from regx.experiments.coefficients import Reported, reported
from regx.experiments.cv import verdicts
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.cv.candidates import candidate, curve_table, estimates
from regx.experiments.cv.cross_check import cross_check
from regx.experiments.cv.nested import nested_cv
from regx.experiments.cv.orders import orders_of
from regx.experiments.cv.outcome import (
    Contender,
    CVOutcome,
    FoldDescription,
    MeanBaseline,
    Selected,
)
from regx.experiments.cv.saving import saved_model
from regx.experiments.cv.shapes import shapes_of, shapes_table
from regx.experiments.cv.words import words_table
from regx.experiments.forecast.run import judge_forecast
from regx.experiments.notices import arbitrary_choice, leaky, models_left_out, not_unique
from regx.experiments.overview import overview
from regx.experiments.study import Study
from regx.experiments.tables import by_output
from regx.recipe.calendars import calendars_of
from regx.result import ResultTable, from_records, stack, table


def cv_outcome(study: Study, accuracy: Accuracy) -> CVOutcome:
    """Return all that `cv` reports of a finished contest."""
    config = study.config
    target = study.target
    search = study.contest.search
    chosen = study.contest.selected
    fit = study.contest.fit

    contenders = {name: _contender(study, path) for name, path in study.contest.models.items()}
    mean = MeanBaseline(
        estimates(target, search.null, 0),
        tied=not verdicts.beats_the_mean(study, chosen.scores),
        test=accuracy.mean,
        actual=accuracy.scored.mean("actual"),
    )
    unpenalised = study.trainer.unpenalised
    selected = _selected(study, accuracy)

    coefficient_tables = {}
    shapes = []
    calendars = calendars_of(study.dataset.reading.recipe.steps)
    for name, output in zip(target.output_names, fit.outputs, strict=True):
        coefficients = reported(output, chosen.folds.fitter)
        coefficient_tables[name] = _coefficients(study, coefficients)
        shapes += shapes_of(output, coefficients, name, calendars)

    assumption_tables, assumption_findings = target.test_assumptions(fit, study.training.sample)
    nested, nested_findings, nested_kkt = nested_cv(study, mean)
    checks, check_findings = cross_check(study, fit)
    forecast, forecast_tables = judge_forecast(study, accuracy)
    findings = [
        *leaky(config),
        *models_left_out(study.contest),
        *verdicts.texts_not_tried(study),
        *verdicts.search_findings(study),
        *verdicts.accuracy_findings(study, accuracy),
        *verdicts.against_naive(forecast, accuracy, ties_the_mean=mean.tied),
        *verdicts.nearly_exact_fit(study, accuracy),
        *arbitrary_choice(study, [fit]),
        *not_unique(study, [fit]),
        *assumption_findings,
        *nested_findings,
        *check_findings,
    ]
    points = [scores.point(config.cv.rule) for scores in chosen.scores.by_repeat()]
    max_kkt = max(search.max_kkt, accuracy.max_kkt, nested_kkt, study.saved_fit.max_kkt)
    return CVOutcome(
        overview=overview(study, findings, max_kkt),
        tables={
            "models": from_records([model.columns() for model in contenders.values()]),
            "curves": stack(curve_table(target, curve) for curve in search.scored_paths),
            "coefficients": by_output(coefficient_tables),
            **({"shapes": shapes_table(shapes)} if shapes else {}),
            **({"words": words} if (words := words_table(study)) else {}),
            **accuracy.tables,
            **forecast_tables,
            **assumption_tables,
        },
        validation=_describe_folds(study, accuracy),
        metric=study.trainer.metric,
        models=contenders,
        mean=mean,
        unpenalised=_contender(study, unpenalised) if unpenalised else None,
        selected=selected,
        unseen_levels={name: level.scores for name, level in accuracy.new_levels.items()},
        repeat_alphas=chosen.path.alphas[points].tolist() if len(points) > 1 else None,
        nested=nested,
        cross_check=checks,
        curves=verdicts.curves_tried(study) if config.automatic else None,
        prefers_additive=verdicts.prefers_additive(study),
        shapes=sorted(shapes, key=lambda shape: -shape.spread),
        orders=orders_of(fit, study.dataset),
        forecast=forecast,
        decision=accuracy.decision,
        model=saved_model(study, accuracy, selected, forecast),
    )


def _contender(study: Study, curve: ScoredPath) -> Contender:
    return Contender(
        best=candidate(study.target, curve, "min"),
        one_se=candidate(study.target, curve, "1se"),
        tied=verdicts.tied(curve.scores, study.contest.selected.scores),
    )


def _selected(study: Study, accuracy: Accuracy) -> Selected:
    """Gather the winning model's settings, scores and intercepts."""
    target = study.target
    fit = study.contest.fit
    fitter = study.contest.selected.folds.fitter
    train_scores = path_scores(fitter, fit, fitter.sample, target.selecting_metrics)
    intercepts = [float(output.intercepts[0]) for output in fit.outputs]
    return Selected(
        candidate(target, study.contest.selected, study.config.cv.rule),
        test=accuracy.test,
        train={name: values[0] for name, values in train_scores.items()},
        intercepts=dict(zip(target.output_names, intercepts, strict=True)),
        log_correction=accuracy.log_correction if target.transform.multiplies else None,
    )


def _describe_folds(study: Study, accuracy: Accuracy) -> FoldDescription:
    cv = study.config.cv
    validation = study.dataset.validation
    folds = len(study.folds.labels.validated)
    column = validation.column
    group = study.dataset.declared.special.get("group")
    order = "shuffled" if cv.shuffle else "unshuffled"
    if validation.splitter.classes is not None:
        order += ", stratified"
    descriptions = {
        "rows": "leave-one-out" if cv.folds == "loo" else f"{folds:,} {order} folds",
        "group": f"{folds:,} folds that keep each {column} together",
        "time": f"{folds:,} folds forward in {column}",
        "group_and_time": f"{folds:,} folds of a new {group} at a later {column}",
        "copies": f"{folds:,} folds that keep copies together",
        "given": f"{folds:,} folds from {column}",
    }
    description = descriptions[validation.kind]
    if cv.repeats > 1:
        description += f", repeated {cv.repeats} times"
    return FoldDescription(
        kind=validation.kind,
        column=column,
        folds=folds,
        repeats=cv.repeats,
        metric=study.trainer.metric.name,
        rule=cv.rule,
        strict_pipeline=cv.strict_pipeline,
        description=description,
        scored_rows=accuracy.split,
    )


def _coefficients(study: Study, coefficients: Reported) -> ResultTable:
    """One linear predictor's rows of coefficients.csv."""
    slopes = coefficients.coefficients[0]
    columns = table(
        feature=coefficients.names,
        column=coefficients.columns,
        coefficient=slopes,
        standardized=coefficients.standardized[0],
        **study.target.coefficient_factors(slopes),
    )
    if (truth := study.dataset.source.truth) is not None:
        columns |= table(true=[truth.get(name, 0.0) for name in coefficients.names])
    return columns
