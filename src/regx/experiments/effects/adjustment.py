"""What effects hold fixed: the curves that the rows support, and time."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from regx.engine import plan
from regx.engine.inference.overlap import Overlap
from regx.engine.inference.time_terms import TimeTerms, with_time_terms
from regx.engine.parts.fixed_curves import FixedCurves
from regx.engine.parts.part import Part, Role
from regx.engine.selection.additive import AdditiveFolds
from regx.engine.terms.basis import Basis
from regx.engine.terms.term import Term
from regx.experiments.effects.estimation import Effects
from regx.experiments.study import Study
from regx.result import Finding
from regx.selection.additive import obstacle_to_curves


class Adjustment(NamedTuple):
    # The bases with curves that effects may be estimated on, the richest first.
    bases: list[Basis]
    # The columns whose curves are summed up by their slopes.
    slopes: Collection[int]


def is_dated(study: Study) -> bool:
    """Return whether the study has a time or a cycle that may have terms of its own."""
    variables = study.dataset.variables
    return study.config.uses_dates and any(of.is_time or of.cycle for of in variables)


def adjustment_of(study: Study, overlap: Overlap) -> Adjustment:
    """Return what the effects may be adjusted with, once the contest is held.

    Curves and time are used even where straight lines won: what hardly helps to predict may
    confound.
    """
    learned = _learned_parts(study)
    bases = []
    slopes: Collection[int] = ()
    may_try_curves = study.config.automatic and not obstacle_to_curves(study.trainer)
    if _curves_won(study) or may_try_curves:
        slopes = _straight_columns(study, learned)
        curves = FixedCurves(study.design, study.dataset.survey.sample().block)
        bases = curves.for_effects(learned, overlap.stand_ins, slopes)
    if of_time := time_terms_of(study, learned):
        bases = [with_time_terms(basis, of_time) for basis in (*bases, study.design.basis)]
    return Adjustment(bases, slopes)


def time_not_held_fixed(study: Study, fits: Sequence[Effects]) -> Iterator[Finding]:
    """Yield a warning if the rows follow a time that some of the effects do not hold fixed."""
    time = study.dataset.declared.special.get("time")
    if time is None or all(effects.inference.time_terms for effects in fits):
        return
    is_line = any(variable.is_time for variable in study.dataset.variables)
    if is_line and study.config.uses_dates and not time_terms_of(study):
        # Two times need no more than a line.
        return
    held = "hold only a straight line in it fixed" if is_line else "do not hold it fixed"
    reason = "since the rows are too few for more" if is_line else "since it is not a feature"
    if not study.config.uses_dates:
        reason = "since a straight-line model is listed; list no model to hold time fixed"
    message = (
        f"The rows follow {time}, and these effects {held}, {reason}. A column that moves with "
        "time can take up its effect, and even show the wrong sign."
    )
    yield Finding("time_not_held_fixed", [time], message)


def _curves_won(study: Study) -> bool:
    return study.contest.selected.path.penalty.own_basis


def _learned_parts(study: Study) -> Sequence[Part]:
    """Return the additive model's parts; those of one column alone if it gains nothing."""
    contest = study.contest
    if not contest.additive:
        return ()
    parts = cast(AdditiveFolds, contest.additive.folds).whole.terms.parts
    parts = [part for part in parts if not part.is_of_text]
    if _curves_won(study) or contest.gain(contest.additive) > 0:
        return parts
    return [part for part in parts if len(part.columns) == 1]


def _straight_columns(study: Study, learned: Sequence[Part]) -> set[int]:
    """Return the columns that are straight lines in the selected model. A cycle never is.

    Where time or words alone could make curves win, those are the columns that were given no bend.
    """
    variables = study.dataset.variables
    columns = {j for j, variable in enumerate(variables) if not variable.cycle}
    if not _curves_won(study):
        return columns
    if not (is_dated(study) or study.training.texts):
        return set()
    bent_roles = Role.BEND, Role.VALUES, Role.LOG_LINE
    return columns.difference(*(part.columns for part in learned if part.role in bent_roles))


def time_terms_of(study: Study, learned: Sequence[Part] = ()) -> list[Term]:
    """Return the terms of the table's time and cycles, with each unit's drift in a panel."""
    variables = study.dataset.variables
    if not is_dated(study):
        return []
    sample = study.dataset.survey.sample().block
    maker = TimeTerms(variables, sample.x)
    spiky = {j for part in learned if part.role is Role.HOLIDAY for j in part.columns}
    labels = study.timeline.unit_columns if study.timeline else ()
    units = [j for j, of in enumerate(variables) if of.name in labels and of.levels is not None]
    rows = study.dataset.rows.count
    informative = study.target.informative_rows(rows, lambda: int(rows * np.mean(sample.y != 0)))
    can_absorb = plan.absorbs_levels(study.design.basis.as_compressed(), study.family)
    of_units = maker.of_units(units, min(rows, informative), can_absorb=can_absorb)
    return [*maker.flexible(spiky), *of_units]
