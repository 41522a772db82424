"""One run of `regx report`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from regx.data.loading import with_treatment
from regx.engine.path import CoefficientPath
from regx.engine.penalties.additive import Additive
from regx.errors import FitError, NotApplicable, RegxError
from regx.experiments.automatic import hold_contest
from regx.experiments.check.columns import columns_table
from regx.experiments.cv.accuracy import measure
from regx.experiments.cv.run import cv_outcome, fit_to_save
from regx.experiments.duplicates.run import run_duplicates
from regx.experiments.effects.run import effects_outcome
from regx.experiments.overview import overview
from regx.experiments.paths.run import run_paths
from regx.experiments.report.answer import Facts, answer
from regx.experiments.report.drivers import (
    drivers_table,
    find_drivers,
    one_for_each_column,
    partners_in,
    with_copies_joined,
)
from regx.experiments.report.errors import error_tables, units_in
from regx.experiments.report.findings import report_findings
from regx.experiments.report.outcome import ReportOutcome
from regx.experiments.report.penalties import penalties_of
from regx.experiments.report.performance import accuracy_in_words, performance_of
from regx.experiments.report.weak_spots import weak_spots
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.stability.run import run_stability
from regx.experiments.study import Study
from regx.outcome import Outcome
from regx.result import Finding

Ran = TypeVar("Ran", bound=Outcome)

# Each effect of a wide table takes a fit of its own. Past this many, only likely ones get one.
MOST_EFFECTS = 5_000


def run_report(study: Study) -> ReportOutcome:
    not_run: list[Finding] = []

    def if_possible(
        command: str, run: Callable[[], Ran], error_type: type[RegxError] = NotApplicable
    ) -> Ran | None:
        try:
            return run()
        except (NotApplicable, error_type) as error:
            message = f"regx {command} was not run: {error.message}"
            not_run.append(Finding(f"no_{command}", [], message, None, "note"))
            return None

    # Cross-validation is first, so that folds which cannot be made stop the run before any fit.
    contest = hold_contest(study)
    study, fit = contest.study, fit_to_save(contest)
    accuracy = measure(study, contest.selected)
    cv = cv_outcome(contest, accuracy, fit)
    excused = FitError if study.config.automatic else NotApplicable
    paths = if_possible("paths", lambda: run_paths(study), excused)
    duplicates = if_possible("duplicates", lambda: run_duplicates(study), excused)
    resampled = _for_stability(study, fit)
    stability = if_possible("stability", lambda: run_stability(resampled), excused)
    only = _likely_columns(study, fit, stability)
    effects = if_possible("effects", lambda: effects_outcome(contest, only), FitError)

    others: list[Outcome] = [part for part in (paths, duplicates, stability, effects) if part]
    used = partners_in(fit)
    unused = {own.name for j, own in enumerate(study.dataset.variables) if j not in used}
    units = study.target.units(study.dataset.survey.sample()[1])
    errors, penalties = error_tables(study.dataset, accuracy), penalties_of(contest)
    performance = performance_of(cv, accuracy, errors.by_size, units_in(study.dataset))
    spots = weak_spots(errors, performance, units)
    findings = report_findings(study, cv, others, unused, [*spots.findings, *not_run])
    every = find_drivers(study, fit, effects, stability) if effects else []
    by_class = with_copies_joined(every)
    drivers, words = (
        one_for_each_column(by_class),
        accuracy_in_words(cv, performance, units),
    )
    named = drivers if effects else None
    set_apart = effects.set_apart if effects else []
    facts = Facts(study, cv, words, units, named, set_apart, findings, spots.warnings)
    max_kkt = max(part.overview.max_kkt for part in (cv, *others))
    return ReportOutcome(
        overview=replace(overview(resampled, [], max_kkt), findings=findings),
        tables={
            "drivers": drivers_table([own for own in every if len(own.columns) == 1]),
            "group_drivers": drivers_table(by_class),
            **errors.tables(),
            **({"dropped_by_lasso": penalties.dropped} if penalties.dropped else {}),
            "columns": columns_table(study, study.objective.preparation, bool(cv.shapes)),
        },
        answer=answer(facts),
        units=units,
        performance=performance,
        drivers=drivers,
        by_class=by_class,
        errors=errors,
        weak_spots=spots,
        penalties=penalties,
        paths=paths,
        cv=cv,
        duplicates=duplicates,
        stability=stability,
        effects=effects,
    )


def _for_stability(study: Study, fit: CoefficientPath) -> Study:
    """Where curves won, the lasso would miss a column whose curve rises and falls."""
    if fit.penalty.own_basis and study.config.stability.model is None:
        treatment = {"stability.model": Additive.name}
        return replace(study, dataset=with_treatment(study.dataset, treatment))
    return study


def _likely_columns(
    study: Study, fit: CoefficientPath, stability: StabilityOutcome | None
) -> set[int] | None:
    """Of a very wide table: the model's largest columns, and those that any half-sample keeps."""
    variables = study.dataset.variables
    if len(variables) <= MOST_EFFECTS:
        return None
    kept = {name for own in (stability.columns if stability else []) for name in own if own[name]}
    sizes = abs(fit.standardized[0])
    largest = (-sizes).argsort(kind="stable")[: MOST_EFFECTS // 10]
    terms = fit.preparation.terms[largest[sizes[largest] > 0]]
    return {*terms.tolist(), *(j for j, own in enumerate(variables) if own.name in kept)}
