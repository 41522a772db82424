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
COPY_SHARE, COPY_ROWS = 2e-3, 10
# A column may be the steps of a number if it has up to so many values.
MOST_STEPS = 12


@dataclass(frozen=True)
class Overlap:
    """Columns are given by their positions among the variables."""

    # Each column that has copies, with all of them. The first stands for them, and the rest are
    # left out.
    copies: dict[int, Index]
    # Each category that only joins another's levels, with that one. It carries the whole effect.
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
        return {j: int(own[0]) for j, own in self.copies.items() if j != own[0]}


def find_overlap(objective: Objective, x: Matrix, threshold: float) -> Overlap:
    """`objective` is on straight lines, and `x` is a sample of the table's rows."""
    preparation, basis = objective.preparation, objective.preparation.basis
    numbers = [j for j, variable in enumerate(basis.variables) if variable.levels is None]
    coarser = _coarser(x, basis.variables)
    lines = np.isin(preparation.ids, basis.first_ids[numbers]) & (preparation.deviation > 0)
    features = np.flatnonzero(lines)
    if len(features) < 2:
        together = _near_copies(objective, features, coarser, threshold)
        return Overlap({}, coarser, {}, {}, together, _stepped(x, numbers, together))
    rows, none = preparation.centre.rows, np.full(len(features), -1)
    closeness = math.sqrt(1 - min(COPY_SHARE, COPY_ROWS / rows))
    alike = near_copies(objective.problem.loss.take(features), closeness, none)
    copies = {int(j): own for own in (preparation.terms[features[k]] for k in alike) for j in own}
    features = np.delete(features, [k for own in alike for k in own[1:]])
    columns = preparation.terms[features]
    loss, none = objective.problem.loss.take(features), none[: len(features)]
    totals, relations = {}, []
    for members, weights in identities(loss, np.arange(len(columns)), none, rows) or ():
        rarer = (weights > 0) == (2 * np.count_nonzero(weights > 0) < len(weights))
        if np.count_nonzero(rarer) == 1:
            totals[int(columns[members[rarer][0]])] = columns[members[~rarer]]
        else:
            relations.append(members)
    tangled = {int(j): columns[own] for own in relations for j in columns[own]}
    together = _near_copies(objective, features, {*totals, *coarser}, threshold)
    free = [j for j in numbers if j not in totals and copies.get(j, [j])[0] == j]
    return Overlap(copies, coarser, totals, tangled, together, _stepped(x, free, together))


def _stepped(x: Matrix, numbers: list[int], together: list[tuple[Index, Vector]]) -> list[Index]:
    """Sets of a number and its steps, unless they are near-copies already."""
    sizes = np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0) > 0, axis=0) + 1
    few = np.flatnonzero((sizes > 1) & (sizes <= MOST_STEPS))
    sets = []
    for j in (j for j in numbers if sizes[j] > 2 * MOST_STEPS and len(few)):
        order = np.argsort(x[:, j], kind="stable")[: np.count_nonzero(~np.isnan(x[:, j]))]
        steps = few
        # A few rows rule out nearly all.
        for rows in (order[:: len(order) // 50 + 1], order):
            changes = np.count_nonzero(np.diff(x[np.ix_(rows, steps)], axis=0), axis=0)
            steps = steps[(changes > 0) & (changes < sizes[steps])]
        members = np.append(j, steps)
        if len(steps) and not any(np.isin(members, columns).all() for columns, _ in together):
            sets.append(members)
    return sets


def _near_copies(
    objective: Objective, lines: Index, left_out: Collection[int], threshold: float
) -> list[tuple[Index, Vector]]:
    """Among the numbers' lines and the categories of two levels, which come first in their sets."""
    preparation = objective.preparation
    terms, variables = preparation.terms, preparation.basis.variables
    two_levels = [j for j, own in enumerate(variables) if len(own.levels or ()) == 2]
    flags = np.flatnonzero(np.isin(terms, two_levels) & (preparation.deviation > 0))
    if len(features := np.append(flags, lines)) < 2:
        return []
    loss, deviation = objective.problem.loss.take(features), preparation.deviation[features]
    found = near_copies(loss, threshold, np.full(len(features), -1))
    sets = (own[~np.isin(terms[features[own]], list(left_out))] for own in found)
    return [
        (
            terms[features[own]],
            loss.correlations(own, own[:1])[:, 0] * deviation[own] / deviation[own[0]],
        )
        for own in sets
        if len(own) > 1
    ]


def _coarser(x: Matrix, variables: Sequence[Variable]) -> dict[int, int]:
    sizes = {j: len(np.unique(x[:, j])) for j, own in enumerate(variables) if own.levels}
    found: dict[int, int] = {}
    for fine in sizes:
        _, first, level = np.unique(x[:, fine], return_index=True, return_inverse=True)
        others = np.array([j for j in sizes if 1 < sizes[j] < sizes[fine]], dtype=np.int64)
        # A missing or pooled level may be anywhere. But many such rows tell the two apart.
        named = np.array([bool(own) for own in variables[fine].levels or ()])[
            x[:, fine].astype(int)
        ]
        known = np.flatnonzero(named | (named.mean() < 0.8))
        # A few rows rule out nearly all.
        for rows in (known[:200], known):
            same = x[np.ix_(rows, others)] == x[np.ix_(first[level[rows]], others)]
            others = others[same.all(axis=0)]
        found |= {j: fine for j in others.tolist() if sizes[fine] > sizes[found.get(j, j)]}
    return found
