"""One run of `regx effects`."""

from collections.abc import Collection, Sequence
from typing import cast

import numpy as np

from regx.engine.inference.overlap import Overlap
from regx.engine.parts.fixed_curves import FixedCurves
from regx.engine.parts.part import Part
from regx.engine.selection.additive import AdditiveFolds
from regx.engine.terms.basis import Basis
from regx.errors import NotApplicable
from regx.experiments.comparisons import inferences
from regx.experiments.effects import sentences
from regx.experiments.effects.estimation import estimate_effects
from regx.experiments.effects.outcome import EffectsOutcome
from regx.experiments.effects.tables import effects_tables
from regx.experiments.inference import overlap_of
from regx.experiments.notices import models_left_out
from regx.experiments.overview import overview
from regx.experiments.study import Study
from regx.recipe.calendars import calendars_of
from regx.selection.additive import obstacle_to_curves


def run_effects(study: Study) -> EffectsOutcome:
    return effects_outcome(study.after_contest())


def effects_outcome(study: Study, only: Collection[int] | None = None) -> EffectsOutcome:
    """Estimate the effects of all the columns, or of `only` some, once the contest is held.

    The adjusted p-values allow for all the columns, either way.
    """
    overlap = overlap_of(study)
    lines_won = not study.contest.selected.path.penalty.own_basis
    curves = _curves_to_hold_fixed(study, overlap)
    all_rows = np.zeros(study.dataset.rows.count, np.int8)
    by_outcome = {}
    too_rare = []
    for outcome, inference in inferences(study, curves, all_rows, overlap, as_slopes=lines_won):
        if inference is None:
            too_rare.append(outcome)
        else:
            by_outcome[outcome] = estimate_effects(inference, only)
    if not by_outcome:
        raise NotApplicable("every class but the commonest is too rare to have effects.")
    tables, column_sets = effects_tables(by_outcome)
    fits = list(by_outcome.values())
    methods = list(dict.fromkeys(effects.inference.method for effects in fits))
    max_kkt = max(effects.estimates.kkt for effects in fits)
    return EffectsOutcome(
        overview=overview(study, models_left_out(study.contest), max_kkt),
        tables=tables,
        results=list(sentences.results(study, tables)),
        set_apart=[sentence for effects in fits for sentence in sentences.set_apart(effects)],
        methods=list(sentences.method(fits[0], methods, too_rare)),
        column_sets=column_sets,
        untested=fits[0].untested,
        method=" and ".join(methods),
        errors=[units.kind for units in fits[0].inference.units],
        level=study.config.effects.level,
        calendars=calendars_of(study.dataset.reading.recipe.steps),
    )


def _curves_to_hold_fixed(study: Study, overlap: Overlap) -> list[Basis]:
    """Return the bases with curves that effects may be adjusted with, the richest first.

    They are used even where straight lines won: one that hardly helps to predict may confound.
    """
    contest = study.contest
    selected = contest.selected.path
    curves_won = selected.penalty.own_basis
    if not curves_won and (not study.config.automatic or obstacle_to_curves(study.trainer)):
        return []
    learned: Sequence[Part] = ()
    if additive := contest.additive:
        learned = cast(AdditiveFolds, additive.folds).whole.terms.parts
        if not curves_won and contest.gain(additive) <= 0:
            learned = [part for part in learned if len(part.columns) == 1]
    curves = FixedCurves(study.design, study.dataset.survey.sample().block)
    return curves.for_effects(learned, overlap.stand_ins, straight=not curves_won)
