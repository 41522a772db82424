"""Stability selection on a dated table, which holds time fixed.

Otherwise anything that drifts, shuffled noise included, would be picked for a target that does.
"""

from dataclasses import replace

import numpy as np

from regx.engine.arrays import Index
from regx.engine.inference.time_terms import TimeTerms, with_time_terms
from regx.engine.rows.splits import Splitter
from regx.engine.terms.constraints import Constraints
from regx.errors import NotApplicable
from regx.experiments.effects.adjustment import is_dated
from regx.experiments.study import Study

FOLDS = 5


def time_columns(study: Study) -> list[int]:
    """Return the columns that are held fixed: a governing time's level, and its cycles."""
    variables = study.dataset.variables if study.config.uses_dates else ()
    return [
        j
        for j, variable in enumerate(variables)
        if variable.is_time or (variable.cycle and variable.cycle.least_span)
    ]


def holding_time_fixed(study: Study) -> Study:
    """Return the study in which cycles are curves, and a governing time has no penalty."""
    design = study.design
    variables = study.dataset.variables
    held = time_columns(study)
    if len(held) == len(variables):
        raise NotApplicable("the table has no column to select but time, which is held fixed.")
    if not is_dated(study):
        return study
    maker = TimeTerms(variables, study.training.sample.x)
    terms = [*maker.plain(), *(maker.against_first(j) for j in held if variables[j].levels)]
    basis = with_time_terms(design.basis, terms)
    constraints = Constraints.none(basis)
    replaced = {term.columns[0] for term in terms}
    for term in range(len(basis.terms)):
        factor, low, high = design.constraints.of_term(term)
        constraints.set_factor(term, 0.0 if term in held else factor)
        if term not in replaced:
            constraints.set_bounds(term, low, high)
    for group in design.constraints.joined_terms():
        constraints.join([term for term in group if term not in held])
    # A level and a season may be much alike, which slows a solver that takes them in turn.
    constraints.join(held)
    trainer = replace(study.trainer, design=replace(design, basis=basis, constraints=constraints))
    if held:
        splitter = _by_stretches(study.training.splitter, study.training.train)
        trainer = replace(trainer, training=study.training._replace(splitter=splitter))
    return study.with_trainer(trainer)


def _by_stretches(splitter: Splitter, train: Index) -> Splitter:
    """Return the splitter whose groups are stretches of time.

    A level with no penalty can fill in between stretches, but cannot be carried forward.
    """
    stretches = splitter.buckets(train, splitter.seed)
    folds = min(FOLDS, stretches.count)
    return Splitter(splitter.count, "group", np.maximum(stretches.subsets, 0), folds)
