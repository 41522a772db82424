"""Columns that carry the same information, and what their effects can then mean."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.objective import Objective
from regx.engine.selection.redundancy import identities, near_copies
from regx.engine.terms.term import Variable

# Columns are copies, as rounded ones are, if they differ by no more than this share of their
# variance, and by no more than so many rows' worth of it.
COPY_SHARE = 2e-3
COPY_ROWS = 10
# A column with up to this many values may be a step function of a number.
MOST_STEPS = 12
# A category's missing and pooled levels are passed over if this share of its rows have other ones.
NAMED_SHARE = 0.8


@dataclass(frozen=True)
class Overlap:
    """Which columns repeat others. Columns are given by their positions among the variables."""

    # Each column that has copies, with all of them. The first stands for them, and the rest are
    # left out.
    copies: dict[int, Index]
    # Each category that merely merges a finer one's levels, with that finer one, which takes the
    # whole effect.
    coarser: dict[int, int]
    # Each column that is a sum of others, with those parts. It is left out, so they carry it all.
    totals: dict[int, Index]
    # Each column in any other exact relation, with all of that relation's.
    tangled: dict[int, Index]
    # Each set of near-copies, with how far each moves when the first rises by one.
    near_copies: list[tuple[Index, Vector]]
    # Each number, followed by the columns that only cut it into stretches, as a year does a day's
    # number. No rows differ in one of those alone.
    stepped: list[Index]

    @property
    def stand_ins(self) -> dict[int, int]:
        """For each copy that is left out, the column that stands for it."""
        return {j: int(copies[0]) for j, copies in self.copies.items() if j != copies[0]}


def find_overlap(objective: Objective, x: Matrix, threshold: float, time: Sequence[int]) -> Overlap:
    """Return all the ways in which columns repeat each other.

    `objective` is on straight lines, and `x` is a sample of the table's rows. Near-copies have a
    correlation of at least `threshold`. A column in `time` is always held fixed: it stands for its
    copies, and moves together with nothing else.
    """
    preparation = objective.preparation
    basis = preparation.basis
    numbers = [j for j, variable in enumerate(basis.variables) if variable.levels is None]
    is_line = np.isin(preparation.ids, basis.first_ids[numbers]) & (preparation.deviation > 0)
    lines = np.flatnonzero(is_line)

    copies = _copies(objective, lines, time)
    repeats = [j for j, columns in copies.items() if j != columns[0]]
    lines = lines[~np.isin(preparation.terms[lines], [*repeats, *time])]
    totals, tangled = _exact_relations(objective, lines)
    coarser = _coarser_categories(x, basis.variables)
    together = _near_copies(objective, lines, {*totals, *coarser}, threshold)
    left_out = {*totals, *repeats, *time}
    stepped = _stepped(x, [j for j in numbers if j not in left_out], together)
    return Overlap(copies, coarser, totals, tangled, together, stepped)


def _copies(objective: Objective, lines: Index, first: Sequence[int]) -> dict[int, Index]:
    """Return each column that has (all but exact) copies among `lines`, with its whole set.

    A set starts with any column that it has of those that go `first`.
    """
    preparation = objective.preparation
    closeness = math.sqrt(1 - min(COPY_SHARE, COPY_ROWS / preparation.centre.rows))
    sets = (preparation.terms[features] for features in _correlated(objective, lines, closeness))
    ordered = (columns[np.argsort(~np.isin(columns, first), kind="stable")] for columns in sets)
    return {int(j): columns for columns in ordered for j in columns}


def _exact_relations(
    objective: Objective, lines: Index
) -> tuple[dict[int, Index], dict[int, Index]]:
    """Return the columns that are sums of other `lines`, and those in other linear identities."""
    totals: dict[int, Index] = {}
    tangled: dict[int, Index] = {}
    if len(lines) < 2:
        return totals, tangled
    loss = objective.least_squares.take(lines)
    no_category = np.full(len(lines), -1)
    rows = objective.preparation.centre.rows
    for members, weights in identities(loss, np.arange(len(lines)), no_category, rows) or ():
        columns = objective.preparation.terms[lines[members]]
        # A total is the one column whose weight has the opposite sign to all the others'.
        is_positive = weights > 0
        has_rarer_sign = is_positive if 2 * is_positive.sum() < len(weights) else ~is_positive
        if has_rarer_sign.sum() == 1:
            totals[columns[has_rarer_sign].item()] = columns[~has_rarer_sign]
        else:
            tangled |= dict.fromkeys(columns.tolist(), columns)
    return totals, tangled


def _near_copies(
    objective: Objective, lines: Index, left_out: Collection[int], threshold: float
) -> list[tuple[Index, Vector]]:
    """Return the highly correlated sets of numbers and two-level categories: see `Overlap`."""
    preparation = objective.preparation
    terms = preparation.terms
    variables = preparation.basis.variables
    two_levels = [j for j, variable in enumerate(variables) if len(variable.levels or ()) == 2]
    flags = np.flatnonzero(np.isin(terms, two_levels) & (preparation.deviation > 0))
    sets = []
    for features in _correlated(objective, np.append(flags, lines), threshold):
        kept = features[~np.isin(terms[features], list(left_out))]
        if len(kept) > 1:
            with_first = objective.least_squares.correlations(kept, kept[:1])[:, 0]
            deviation = preparation.deviation[kept]
            sets.append((terms[kept], with_first * deviation / deviation[0]))
    return sets


def _correlated(objective: Objective, features: Index, threshold: float) -> list[Index]:
    """Return the sets of these features in which every pair has |r| of at least the threshold."""
    if len(features) < 2:
        return []
    no_category = np.full(len(features), -1)
    sets = near_copies(objective.least_squares.take(features), threshold, no_category)
    return [features[members] for members in sets]


def _stepped(x: Matrix, numbers: list[int], together: list[tuple[Index, Vector]]) -> list[Index]:
    """Return each number with the columns that are step functions of it, as year is of date.

    Sets that are already `together`, as near-copies, are skipped.
    """
    distinct = np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0) > 0, axis=0) + 1
    coarse = np.flatnonzero((distinct > 1) & (distinct <= MOST_STEPS))
    if not len(coarse):
        return []
    sets = []
    for j in (j for j in numbers if distinct[j] > 2 * MOST_STEPS):
        order = np.argsort(x[:, j], kind="stable")[: np.count_nonzero(~np.isnan(x[:, j]))]
        steps = coarse
        # As the number rises, a step changes only to new values. A few rows rule out nearly all.
        for rows in (order[:: len(order) // 50 + 1], order):
            changes = np.count_nonzero(np.diff(x[np.ix_(rows, steps)], axis=0), axis=0)
            steps = steps[(changes > 0) & (changes < distinct[steps])]
        members = np.append(j, steps)
        if len(steps) and not any(np.isin(members, columns).all() for columns, _ in together):
            sets.append(members)
    return sets


def _coarser_categories(x: Matrix, variables: Sequence[Variable]) -> dict[int, int]:
    """Return each category that a finer one determines, with the finest that does so.

    A date's weekday or month also stands for a category or a number that only repeats it.
    """
    sizes = {j: len(np.unique(x[:, j])) for j, variable in enumerate(variables) if variable.levels}
    finer_of: dict[int, int] = {}
    for fine in sizes:
        _, first_rows, level_of_row = np.unique(x[:, fine], return_index=True, return_inverse=True)
        # Rows in a missing or pooled level need not agree, unless there are many of them.
        level_is_named = np.array([bool(level) for level in variables[fine].levels or ()])
        is_named = level_is_named[x[:, fine].astype(int)]
        compared = np.flatnonzero(is_named | (is_named.mean() < NAMED_SHARE))
        coarse = np.array([j for j in sizes if 1 < sizes[j] < sizes[fine]], dtype=np.int64)
        if variables[fine].cycle:
            is_undated = [not (variable.cycle or variable.is_time) for variable in variables]
            coarse = np.flatnonzero(is_undated & (x != x[0]).any(axis=0)[: len(variables)])
        # Each row must agree with the first of its level. A few rows rule out nearly all.
        for rows in (compared[:200], compared):
            agrees = x[np.ix_(rows, coarse)] == x[np.ix_(first_rows[level_of_row[rows]], coarse)]
            coarse = coarse[agrees.all(axis=0)]
        for j in coarse.tolist():
            if j not in finer_of or sizes[fine] > sizes[finer_of[j]]:
                finer_of[j] = fine
    return finer_of
