"""The groups of features that stability selection counts."""

from dataclasses import dataclass, replace

import numpy as np

from regx.engine.arrays import Index
from regx.engine.fitter import Design
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.selection.redundancy import near_copies
from regx.engine.sets import join_sets, sets_of
from regx.errors import NotApplicable


@dataclass(frozen=True)
class Grouping:
    # The features that can be selected, as positions in the full fit, and the group of each.
    features: Index
    groups: Index
    # The same by feature ID, since a half-sample may have other features; -1 is no group.
    by_id: Index

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def count_in(self, fit: CoefficientPath) -> int:
        """How many groups a path of one point holds."""
        return len(set(self.by_id[fit.preparation.ids[fit.coefficients[0] != 0]]) - {-1})

    def applied_to(self, design: Design) -> Design:
        """The design whose paths count these groups."""
        return replace(design, constraints=replace(design.constraints, groups=self.by_id))


def group_features(objective: Objective, threshold: float) -> Grouping:
    """Near-copies are one group, as are a category's levels and the config's `features.groups`.

    Forced features are in none.
    """
    preparation, problem = objective.preparation, objective.problem
    free = np.flatnonzero(
        problem.loss.live & (problem.factor > 0) & (problem.low <= 0) & (problem.high >= 0)
    )
    if not len(free):
        raise NotApplicable(
            "no feature is left to select: each is kept, constant or held from zero."
        )
    category = preparation.categories[free]
    # A curve is a near-copy of another if their lines are.
    lines = np.flatnonzero(preparation.reported[free] == free)
    copies = near_copies(problem.take(free[lines]).loss, threshold, category[lines])
    links = [lines[own] for own in copies]
    links += [levels for levels in sets_of(category) if category[levels[0]] >= 0]
    blocks = problem.blocks[free]
    links += [named for named in sets_of(-blocks.clip(max=0)) if blocks[named[0]] < 0]
    groups, basis = join_sets(len(free), links), preparation.basis
    by_id = np.full(len(basis.term_of_id), -1)
    by_id[preparation.ids[free]] = groups
    for term, first in zip(*np.unique(category, return_index=True), strict=True):
        if term >= 0:
            by_id[basis.ids_of(term)] = groups[first]
    return Grouping(free, groups, by_id)
