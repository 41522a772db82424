"""One run of `regx report`."""

from dataclasses import replace

from regx.experiments.check.columns import columns_table
from regx.experiments.cv.accuracy import measure
from regx.experiments.cv.known_units import with_known_units
from regx.experiments.cv.outcome import CVOutcome
from regx.experiments.cv.run import cv_outcome
from regx.experiments.cv.shapes import Shape, averaged_effect
from regx.experiments.effects.run import effects_outcome
from regx.experiments.overview import overview
from regx.experiments.report.answer import Facts, answer
from regx.experiments.report.errors import error_tables
from regx.experiments.report.examples import example_rows
from regx.experiments.report.findings import report_findings
from regx.experiments.report.outcome import ReportOutcome
from regx.experiments.report.parts import Parts
from regx.experiments.report.penalties import penalties_of
from regx.experiments.report.performance import accuracy_in_words, performance_of
from regx.experiments.report.terms.columns import partners_in
from regx.experiments.report.terms.drivers import drivers_table
from regx.experiments.report.terms.marks import marks_table
from regx.experiments.report.terms.ranking import Terms, rank_terms
from regx.experiments.report.terms.texts import text_uses
from regx.experiments.report.weak_spots import weak_spots
from regx.experiments.study import Study


def run_report(study: Study) -> ReportOutcome:
    # Cross-validation is first, so that folds which cannot be made stop the run before any fit.
    study = study.after_contest()
    fit = study.saved_fit
    accuracy = measure(study)
    cv = with_known_units(study, accuracy, cv_outcome(study, accuracy))
    parts = Parts(study, accuracy)
    parts.run()
    boosting = parts.boosting
    cv = replace(cv, boosting=boosting.scores if boosting else None)
    by_outcome = parts.effects
    effects = effects_outcome(study, by_outcome) if by_outcome else None
    stability = parts.stability
    outcomes = [part for part in (parts.paths, parts.duplicates, stability, effects) if part]

    units = study.target.units(study.dataset.survey.sample().block)
    errors = error_tables(study.dataset, accuracy)
    performance = performance_of(study.target, cv, accuracy, errors)
    spots = weak_spots(errors, performance, units)
    penalties = penalties_of(study)
    used = partners_in(fit)
    unused = {variable.name for j, variable in enumerate(study.dataset.variables) if j not in used}
    findings = report_findings(study, cv, outcomes, unused, [*spots.findings, *parts.not_run])

    texts = text_uses(study, cv)
    terms = Terms()
    if by_outcome and effects:
        with study.trainer.pool.stage("Ranking the columns"):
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
    max_kkt = max(part.overview.max_kkt for part in (cv, *outcomes))
    return ReportOutcome(
        overview=replace(overview(parts.for_stability, [], max_kkt), findings=findings),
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
        paths=parts.paths,
        cv=cv,
        duplicates=parts.duplicates,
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
