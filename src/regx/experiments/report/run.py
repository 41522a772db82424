"""One run of `regx report`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from regx.data.evidence.values import largest_first
from regx.data.loading import with_treatment
from regx.engine import plan
from regx.engine.path import CoefficientPath
from regx.engine.penalties.additive import Additive
from regx.errors import FitError, NotApplicable, RegxError
from regx.experiments.check.columns import columns_table
from regx.experiments.cv.accuracy import measure
from regx.experiments.cv.known_units import with_known_units
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.cv.run import cv_outcome
from regx.experiments.cv.shapes import Shape, averaged_effect
from regx.experiments.duplicates.run import run_duplicates
from regx.experiments.effects.run import effects_by_outcome, effects_outcome
from regx.experiments.overview import overview
from regx.experiments.paths.run import run_paths
from regx.experiments.report.answer import Facts, answer
from regx.experiments.report.boosting import boosting_baseline
from regx.experiments.report.errors import error_tables
from regx.experiments.report.examples import example_rows
from regx.experiments.report.findings import report_findings
from regx.experiments.report.outcome import ReportOutcome
from regx.experiments.report.penalties import penalties_of
from regx.experiments.report.performance import accuracy_in_words, performance_of
from regx.experiments.report.terms.columns import partners_in
from regx.experiments.report.terms.drivers import drivers_table
from regx.experiments.report.terms.marks import marks_table
from regx.experiments.report.terms.ranking import Terms, rank_terms
from regx.experiments.report.terms.texts import text_uses
from regx.experiments.report.weak_spots import weak_spots
from regx.experiments.stability.outcome import StabilityOutcome
from regx.experiments.stability.run import run_stability
from regx.experiments.study import Study
from regx.result import Finding

Part = TypeVar("Part")

# Each effect of a wide table takes a fit of its own. Past this many, only likely ones get one.
MOST_EFFECTS = 5_000


def run_report(study: Study) -> ReportOutcome:
    # Cross-validation is first, so that folds which cannot be made stop the run before any fit.
    study = study.after_contest()
    fit = study.saved_fit
    accuracy = measure(study)
    cv = with_known_units(study, accuracy, cv_outcome(study, accuracy))
    stage = study.trainer.pool.stage
    with stage("Comparing with boosting"):
        boosting = boosting_baseline(study, accuracy)
    cv = replace(cv, boosting=boosting.scores if boosting else None)
    for_stability = _for_stability(study, fit)
    why_not_run: list[Finding] = []

    def if_possible(command: str, run: Callable[[], Part], excused: type[RegxError]) -> Part | None:
        try:
            with stage(f"Running {command}"):
                return run()
        except (NotApplicable, excused) as error:
            message = f"regx {command} was not run: {error.message}"
            why_not_run.append(Finding(f"no_{command}", [], message, None, "note"))
            return None

    # A fit that fails stops the run only if the user listed its model.
    excused = FitError if study.config.automatic else NotApplicable
    paths = if_possible("paths", lambda: run_paths(study), excused)
    duplicates = if_possible("duplicates", lambda: run_duplicates(study), excused)
    stability = if_possible("stability", lambda: run_stability(for_stability), excused)
    columns = _columns_for_effects(study, fit, stability)
    by_outcome = if_possible("effects", lambda: effects_by_outcome(study, columns), FitError)
    effects = effects_outcome(study, by_outcome) if by_outcome else None
    parts = [part for part in (paths, duplicates, stability, effects) if part]

    units = study.target.units(study.dataset.survey.sample().block)
    errors = error_tables(study.dataset, accuracy)
    performance = performance_of(study.target, cv, accuracy, errors)
    spots = weak_spots(errors, performance, units)
    penalties = penalties_of(study)
    used = partners_in(fit)
    unused = {variable.name for j, variable in enumerate(study.dataset.variables) if j not in used}
    findings = report_findings(study, cv, parts, unused, [*spots.findings, *why_not_run])

    texts = text_uses(study, cv)
    terms = Terms()
    if by_outcome and effects:
        with stage("Ranking the columns"):
            tied = cv.mean.tied
            terms = rank_terms(study, by_outcome, effects, stability, texts, ties_the_mean=tied)
    facts = Facts(
        study=study,
        cv=cv,
        accuracy=accuracy_in_words(study.target, cv, performance, units),
        units=units,
        terms=terms if effects else None,
        texts=texts,
        set_apart=effects.set_apart if effects else [],
        findings=findings,
        warnings=spots.warnings,
        black_box=boosting.sentence if boosting else None,
    )
    tables = {
        "drivers": drivers_table([d for d in terms.every_driver if len(d.columns) == 1]),
        "group_drivers": drivers_table(terms.by_class),
        "ranking": terms.ranking_table(),
        **({"marks": marks_table(terms.marks)} if terms.marks else {}),
        **errors.tables(),
    }
    if penalties.dropped:
        tables["dropped_by_lasso"] = penalties.dropped
    tables["columns"] = columns_table(study, study.objective.preparation, curved=bool(cv.shapes))
    max_kkt = max(part.overview.max_kkt for part in (cv, *parts))
    return ReportOutcome(
        overview=replace(overview(for_stability, [], max_kkt), findings=findings),
        tables=tables,
        answer=answer(facts),
        units=units,
        performance=performance,
        terms=terms,
        examples=example_rows(study, cv.model, accuracy.scored, units),
        time_effects=_time_effects(study, cv),
        texts=texts,
        errors=errors,
        weak_spots=spots,
        penalties=penalties,
        paths=paths,
        cv=cv,
        duplicates=duplicates,
        stability=stability,
        effects=effects,
    )


def _time_effects(study: Study, cv: CVOutcome) -> list[Shape]:
    """Return the model's effect of the governing time and of each cycle, if it has such terms."""
    variables = study.dataset.variables
    if not any(variable.is_time for variable in variables):
        return []
    names = [variable.name for variable in variables if variable.is_time or variable.cycle]
    return [effect for name in names if (effect := averaged_effect(cv.shapes, name))]


def _for_stability(study: Study, fit: CoefficientPath) -> Study:
    """Return the study to resample. Where curves won, the lasso would miss a column that bends."""
    numbers = sum(variable.levels is None for variable in study.dataset.variables)
    resamples_curves = fit.penalty.own_basis and plan.resamples_curves(study.family, numbers)
    if resamples_curves and study.config.stability.model is None:
        treatment = {"stability.model": Additive.name}
        return replace(study, dataset=with_treatment(study.dataset, treatment))
    return study


def _columns_for_effects(
    study: Study, fit: CoefficientPath, stability: StabilityOutcome | None
) -> set[int] | None:
    """Choose the columns whose effects are estimated, or return None for all of them.

    Of a very wide table, they are the model's largest, and those that any half-sample keeps.
    """
    variables = study.dataset.variables
    if len(variables) <= MOST_EFFECTS:
        return None
    groups = stability.columns if stability else []
    picked = {name for members in groups for name, frequency in members.items() if frequency}
    sizes = abs(fit.standardized[0])
    largest = largest_first(sizes)[: MOST_EFFECTS // 10]
    in_model = fit.preparation.terms[largest[sizes[largest] > 0]].tolist()
    return {*in_model, *(j for j, variable in enumerate(variables) if variable.name in picked)}
