"""One run of `regx report`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from regx.data.loading import with_treatment
from regx.engine.penalties.additive import Additive
from regx.errors import NotApplicable
from regx.experiments.automatic import hold_contest
from regx.experiments.check.columns import columns_table
from regx.experiments.cv.run import cv_outcome
from regx.experiments.duplicates.run import run_duplicates
from regx.experiments.overview import overview
from regx.experiments.paths.run import run_paths
from regx.experiments.report.answer import answer
from regx.experiments.report.drivers import find_drivers
from regx.experiments.report.outcome import DRIVER_COLUMNS, ReportOutcome
from regx.experiments.stability.run import run_stability
from regx.experiments.study import Study
from regx.outcome import Outcome
from regx.result import Finding, from_records

Ran = TypeVar("Ran", bound=Outcome)


def run_report(study: Study) -> ReportOutcome:
    findings: list[Finding] = []

    def if_applicable(command: str, run: Callable[[Study], Ran]) -> Ran | None:
        try:
            return run(study)
        except NotApplicable as error:
            message = f"regx {command} was not run: {error.message}"
            findings.append(Finding(f"no_{command}", [], message))
            return None

    # Cross-validation is first, so that folds which cannot be made stop the run before any fit.
    contest = hold_contest(study)
    study, chosen = contest.study, contest.selected
    cv, paths = cv_outcome(contest), run_paths(study)
    duplicates = if_applicable("duplicates", run_duplicates)
    if chosen.path.penalty.own_basis and study.config.stability.model is None:
        # The lasso would miss a column whose curve rises and falls.
        dataset = with_treatment(study.dataset, {"stability.model": Additive.name})
        study = replace(study, dataset=dataset)
    stability = if_applicable("stability", run_stability)
    parts: list[Outcome] = [part for part in (paths, cv, duplicates, stability) if part]
    findings += _findings_of_parts(study, parts)
    by_column, by_group = find_drivers(chosen, study.config.cv.rule, cv, stability)
    return ReportOutcome(
        overview=overview(study, findings, max(part.overview.max_kkt for part in parts)),
        tables={
            "drivers": from_records([driver.columns() for driver in by_column], DRIVER_COLUMNS),
            "group_drivers": from_records(
                [driver.columns() for driver in by_group], DRIVER_COLUMNS
            ),
            "columns": columns_table(study, contest.study.objective.preparation, bool(cv.shapes)),
        },
        answer=list(answer(cv, stability, by_group, [*findings, *study.findings])),
        drivers=by_column,
        group_drivers=by_group,
        paths=paths,
        cv=cv,
        duplicates=duplicates,
        stability=stability,
    )


def _findings_of_parts(study: Study, parts: list[Outcome]) -> Iterator[Finding]:
    """The parts' findings, each once, without the data check's."""
    known = {finding.message for finding in study.findings}
    for finding in (finding for part in reversed(parts) for finding in part.overview.findings):
        # Each experiment finds the copies among its own features; one list is enough.
        key = finding.kind if finding.kind == "identical_columns" else finding.message
        if key not in known:
            known.add(key)
            yield finding
