"""One run of `regx effects`."""

from collections.abc import Collection

import numpy as np

from regx.errors import NotApplicable
from regx.experiments.comparisons import inferences
from regx.experiments.effects import sentences
from regx.experiments.effects.adjustment import adjustment_of, time_not_held_fixed
from regx.experiments.effects.estimation import Effects, estimate_effects
from regx.experiments.effects.outcome import EffectsOutcome
from regx.experiments.effects.tables import effects_tables, wandering
from regx.experiments.inference import overlap_of
from regx.experiments.notices import models_left_out
from regx.experiments.overview import overview
from regx.experiments.study import Study
from regx.recipe.calendars import calendars_of


def run_effects(study: Study) -> EffectsOutcome:
    study = study.after_contest()
    return effects_outcome(study, effects_by_outcome(study))


def effects_by_outcome(study: Study, only: Collection[int] | None = None) -> dict[str, Effects]:
    """Estimate the effects of all the columns, or of `only` some, once the contest is held.

    A class that is too rare to have effects is left out.
    """
    overlap = overlap_of(study)
    curves, slopes = adjustment_of(study, overlap)
    all_rows = np.zeros(study.dataset.rows.count, np.int8)
    by_outcome = {
        outcome: estimate_effects(inference, only)
        for outcome, inference in inferences(study, curves, all_rows, overlap, slopes)
        if inference
    }
    if not by_outcome:
        raise NotApplicable("every class but the commonest is too rare to have effects.")
    return by_outcome


def effects_outcome(study: Study, by_outcome: dict[str, Effects]) -> EffectsOutcome:
    """Put the effects in tables and words. Adjusted p-values allow for any untested columns."""
    outcomes = (comparison.outcome for comparison in study.target.comparisons())
    too_rare = [outcome for outcome in outcomes if outcome not in by_outcome]
    tables, column_sets = effects_tables(by_outcome)
    fits = list(by_outcome.values())
    methods = list(dict.fromkeys(effects.inference.method for effects in fits))
    max_kkt = max(effects.estimates.kkt for effects in fits)
    without_trend = wandering(column_sets, tables["tests"], 1 - study.config.effects.level)
    about_time = list(time_not_held_fixed(study, fits))
    return EffectsOutcome(
        overview=overview(study, [*about_time, *models_left_out(study.contest)], max_kkt),
        tables=tables,
        results=[
            *(finding.message for finding in about_time),
            *sentences.results(study, tables),
            *map(sentences.wanders, tables["tests"]["name"][without_trend]),
        ],
        wandering=without_trend,
        set_apart=[sentence for effects in fits for sentence in sentences.set_apart(effects)],
        methods=list(sentences.method(fits[0], methods, too_rare)),
        column_sets=column_sets,
        untested=fits[0].untested,
        method=" and ".join(methods),
        errors=[units.kind for units in fits[0].inference.units],
        level=study.config.effects.level,
        calendars=calendars_of(study.dataset.reading.recipe.steps),
    )
