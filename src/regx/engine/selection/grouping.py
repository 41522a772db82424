"""The groups of features that stability selection counts."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Index
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.selection.redundancy import near_copies
from regx.engine.sets import join_sets, sets_of
from regx.errors import NotApplicable


@dataclass(frozen=True)
class Grouping:
    """The group, numbered from 0, of each feature that can be selected."""

    # The features that can be selected, as positions in the full fit, and the group of each.
    features: Index
    groups: Index
    # The groups by feature ID, since a half-sample may have other features; -1 is no group.
    by_id: Index

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def count_in(self, fit: CoefficientPath) -> int:
        """Return how many groups have a nonzero coefficient in a fit at one alpha."""
        return len(set(self.by_id[fit.preparation.ids[fit.coefficients[0] != 0]]) - {-1})


def group_features(objective: Objective, threshold: float) -> Grouping:
    """Return the groups: near-copies, a category's levels, and the user's groups each count as one.

    A feature that cannot be left out, or cannot enter, is in none.
    """
    preparation = objective.preparation
    regulariser = objective.regulariser
    may_be_zero = (regulariser.factor > 0) & (regulariser.low <= 0) & (regulariser.high >= 0)
    free = np.flatnonzero(objective.least_squares.live & may_be_zero)
    if not len(free):
        raise NotApplicable(
            "no feature is left to select: each is kept, constant or held from zero."
        )
    category = preparation.categories[free]
    # A curve is a near-copy of another if their lines are.
    lines = np.flatnonzero(preparation.reported[free] == free)
    copies = near_copies(objective.least_squares.take(free[lines]), threshold, category[lines])
    links = [lines[members] for members in copies]
    links += [levels for levels in sets_of(category) if category[levels[0]] >= 0]
    # The blocks of the user's groups have negative numbers.
    blocks = regulariser.blocks[free]
    links += [members for members in sets_of(blocks) if blocks[members[0]] < 0]
    groups = join_sets(len(free), links)

    by_id = np.full(len(preparation.basis.term_of_id), -1)
    by_id[preparation.ids[free]] = groups
    # A half-sample may give a category levels that the full fit lacks.
    for term, first in zip(*np.unique(category, return_index=True), strict=True):
        if term >= 0:
            by_id[preparation.basis.ids_of(term)] = groups[first]
    return Grouping(free, groups, by_id)
