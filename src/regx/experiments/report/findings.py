"""The findings of a report's parts, weighed by what they mean for the model that it presents."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from regx.experiments.study import Study
from regx.outcome import Outcome
from regx.phrases import listing
from regx.result import SEVERITIES, Finding

# These are about whichever fits an experiment made, and only those of the chosen fit matter here.
_ABOUT_FITS = ("identical_columns", "ols_not_unique")
# These say that a column's values or levels may mislead a model that uses it.
_ABOUT_VALUES = ("extreme_values", "similar_levels")


def report_findings(
    study: Study,
    cv: Outcome,
    others: Sequence[Outcome],
    unused: Collection[str],
    further: Sequence[Finding],
) -> list[Finding]:
    """Each once, worst first. `unused` are the features' columns that the model leaves out."""
    findings = {own.message: own for own in _weighed([*cv.overview.findings, *further], unused)}
    known = {own.message for own in (*cv.overview.findings, *study.findings)}
    for own in (own for part in others for own in part.overview.findings):
        if own.message not in known and own.kind not in _ABOUT_FITS:
            # The other experiments change neither the predictions nor the effects.
            spent = own.kind == "test_rows_spent"
            findings.setdefault(own.message, own if spent else replace(own, severity="note"))
    return sorted(findings.values(), key=lambda own: SEVERITIES.index(own.severity))


def _weighed(findings: Sequence[Finding], unused: Collection[str]) -> Iterator[Finding]:
    for own in findings:
        if own.kind in _ABOUT_VALUES and all(name in unused for name in own.columns):
            message = f"{own.message} The chosen model does not use {listing(own.columns, 3)}."
            yield replace(own, message=message, severity="note")
        else:
            # Which copy is kept changes no prediction, and the effects treat copies as one.
            yield replace(own, severity="note") if own.kind == "identical_columns" else own
