"""What each command prints between its heading and its findings."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from regx.outcome import Outcome
from regx.output.views.base import View
from regx.output.views.cv import (
    coefficients_view,
    cross_check_view,
    cv_sentences,
    deciles_view,
    models_view,
)
from regx.output.views.data import columns_view, rows_sentence
from regx.output.views.effects import effects_view, unstated_view
from regx.output.views.outcomes import confusion_view, hazards_view, thresholds_view
from regx.output.views.paths import events_view, paths_view, test_scores_view
from regx.output.views.predict import prediction_errors_view, prediction_sentences
from regx.output.views.trust import (
    injection_view,
    order_view,
    redundancy_view,
    resamples_view,
    stability_view,
)

if TYPE_CHECKING:
    from regx.experiments.cv.outcome import CVOutcome
    from regx.experiments.duplicates.outcome import DuplicatesOutcome
    from regx.experiments.effects.outcome import EffectsOutcome
    from regx.experiments.paths.outcome import PathsOutcome
    from regx.experiments.report.outcome import ReportOutcome
    from regx.experiments.stability.outcome import StabilityOutcome
    from regx.model.prediction import PredictOutcome

# Tables, and paragraphs as lists of lines.
Screen = list[View | list[str]]


def heading(outcome: Outcome) -> str:
    overview = outcome.overview
    # The report speaks in the target's own units.
    is_report = outcome.command == "report"
    target = overview.modelled.predicted if is_report else overview.modelled.fitted
    return f"{overview.name}, predicting {target}. {rows_sentence(overview.rows)}."


def prediction_screen(outcome: PredictOutcome) -> Screen:
    return [list(prediction_sentences(outcome)), prediction_errors_view(outcome)]


def _paths(paths: PathsOutcome) -> Screen:
    return [paths_view(paths), events_view(paths), test_scores_view(paths)]


def _cv(cv: CVOutcome) -> Screen:
    return [
        models_view(cv),
        list(cv_sentences(cv)),
        deciles_view(cv),
        thresholds_view(cv),
        confusion_view(cv),
        hazards_view(cv),
        coefficients_view(cv),
        cross_check_view(cv),
    ]


def _duplicates(duplicates: DuplicatesOutcome) -> Screen:
    tables = [redundancy_view(duplicates), order_view(duplicates), resamples_view(duplicates)]
    if duplicates.injection:
        tables.append(injection_view(duplicates.injection, duplicates.overview.headline))
    return [duplicates.conclusions, *tables]


def _stability(stability: StabilityOutcome) -> Screen:
    return [stability.conclusions, stability_view(stability)]


def _effects(effects: EffectsOutcome) -> Screen:
    return [effects.conclusions, effects_view(effects), unstated_view(effects)]


def _report(report: ReportOutcome) -> Screen:
    paragraphs = report.answer.paragraphs()
    return [[f"{title}: {' '.join(sentences)}"] for title, sentences in paragraphs.items()]


def _check(check: Outcome) -> Screen:
    return [columns_view(check, most=30)]


SCREENS: dict[str, Callable[[Any], Screen]] = {
    "paths": _paths,
    "cv": _cv,
    "duplicates": _duplicates,
    "stability": _stability,
    "effects": _effects,
    "report": _report,
    "check": _check,
}
