"""The findings of a report's parts, weighed by what they mean for the model that it presents."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from regx.experiments.effects.outcome import EffectsOutcome
from regx.experiments.report.limits import contradicted_limits
from regx.experiments.study import Study
from regx.outcome import Outcome
from regx.phrases import listing
from regx.result import SEVERITIES, Finding

# These are about whichever fits an experiment made, and only those of the chosen fit matter here.
_ABOUT_FITS = ("identical_columns", "ols_not_unique")
# These say that a column's values or levels may mislead a model that uses it.
_ABOUT_VALUES = ("extreme_values", "similar_levels")
# These put in doubt what the report shows, whichever experiment finds them.
_ABOUT_THE_RUN = ("test_rows_spent", "time_not_held_fixed")


def report_findings(
    study: Study,
    cv: Outcome,
    other_parts: Sequence[Outcome],
    unused: Collection[str],
    further: Sequence[Finding],
) -> list[Finding]:
    """Return each finding once, the worst first. `unused` are the columns that the model omits."""
    main_findings = [*cv.overview.findings, *further]
    for part in other_parts:
        if isinstance(part, EffectsOutcome):
            main_findings += contradicted_limits(study, part)
    weighed = (_lowered_if_harmless(finding, unused) for finding in main_findings)
    by_message = {finding.message: finding for finding in weighed}
    known = {finding.message for finding in (*cv.overview.findings, *study.findings)}
    for part in other_parts:
        for finding in part.overview.findings:
            if finding.message in known or finding.kind in _ABOUT_FITS:
                continue
            # Their other findings change neither the predictions nor the effects.
            severity = finding.severity if finding.kind in _ABOUT_THE_RUN else "note"
            by_message.setdefault(finding.message, replace(finding, severity=severity))
    return sorted(by_message.values(), key=lambda finding: SEVERITIES.index(finding.severity))


def _lowered_if_harmless(finding: Finding, unused: Collection[str]) -> Finding:
    """Lower a finding to a note if it cannot affect the chosen model."""
    if finding.kind in _ABOUT_VALUES and all(name in unused for name in finding.columns):
        message = f"{finding.message} The chosen model does not use {listing(finding.columns, 3)}."
        return replace(finding, message=message, severity="note")
    if finding.kind == "identical_columns":
        # Which copy is kept changes no prediction, and the effects treat copies as one.
        return replace(finding, severity="note")
    return finding
