"""Finding the saved model's important interactions, and estimating their effects by group."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix
from regx.engine.inference.contrasts import Contrast, Contrasts
from regx.experiments.cv.orders import beyond_tables
from regx.experiments.effects.estimation import Effects
from regx.experiments.report.terms.conditions import Splitter
from regx.experiments.report.terms.interactions import Group, Interaction
from regx.experiments.report.terms.on_rows import ColumnsOnRows, ModelOnRows, Setting
from regx.experiments.report.terms.slicing import Factor, Slicing, slicing_of
from regx.targets.units import Effect

# So many of the model's largest interactions are measured, and so many of those are drawn.
MOST_MEASURED = 10
MOST_DRAWN = 6
# One is drawn if it moves a row this share as far as the largest single term does.
LEAST_SHARE = 0.05


class _Measured(NamedTuple):
    """Some factors, with the model's terms that have just those."""

    factors: list[Factor]
    terms: list[int]
    # The outcome that they move most, and how far beyond what fewer of them could.
    outcome: str
    movement: float


def find_interactions(
    model: ModelOnRows,
    splitter: Splitter,
    by_outcome: Mapping[str, Effects],
    factors: Sequence[Factor],
    largest_movement: float,
) -> list[Interaction]:
    """Return the important interactions, the largest first.

    A column belongs to the last of the `factors` that has it, or else is a factor by itself.
    """
    measured = sorted(_measured(model, factors, list(by_outcome)), key=lambda m: -m.movement)
    important = [m for m in measured[:MOST_DRAWN] if m.movement > LEAST_SHARE * largest_movement]
    interactions = []
    for outcome, effects in by_outcome.items():
        sliced = [
            (m, slicing)
            for m in important
            if m.outcome == outcome
            if (
                slicing := slicing_of(model, splitter, m.factors, m.terms, outcome, effects.is_used)
            )
        ]
        estimates = _estimates(model, effects, sliced)
        for (m, slicing), compared in zip(sliced, estimates, strict=True):
            interactions.append(_interaction(model, splitter, m, slicing, compared))
    shown = (interaction for interaction in interactions if interaction.can_be_shown)
    return sorted(shown, key=lambda interaction: -interaction.movement)


def _measured(
    model: ModelOnRows, factors: Sequence[Factor], outcomes: list[str]
) -> Iterator[_Measured]:
    """Yield the largest sets of factors that share terms, with how far they move a row."""
    factor_of = {j: factor for factor in factors for j in factor.columns}
    terms_of = defaultdict(list)
    for term, columns in model.terms.items():
        shared = {factor_of.get(j, Factor((j,))) for j in columns}
        if len(shared) > 1:
            terms_of[tuple(sorted(shared))].append(term)
    parts = {key: model.part(terms, model.rows.x) for key, terms in terms_of.items()}
    for key in sorted(parts, key=lambda key: -parts[key].var(axis=0).sum())[:MOST_MEASURED]:
        used = set.union(*(model.terms[term] for term in terms_of[key]))
        fewer = [
            tuple(j for factor in subset for j in factor.columns if j in used)
            for subset in combinations(key, len(key) - 1)
        ]
        rest = beyond_tables(parts[key].T, model.rows.x, model.shares, model.variables, fewer).T
        movement, outcome = max((model.movement(rest, outcome), outcome) for outcome in outcomes)
        yield _Measured(list(key), terms_of[key], outcome, movement)


def _estimates(
    model: ModelOnRows, effects: Effects, sliced: list[tuple[_Measured, Slicing]]
) -> Iterator[Matrix]:
    """Yield for each slicing a row for each slice's each point: its effect, with the interval.

    All come from one pass over the rows. If the fit behind the intervals lacks a term, the effects
    are the saved model's, and have none.
    """
    has_term = [
        effects.inference.has_term_of([factor.columns for factor in measured.factors])
        for measured, _ in sliced
    ]
    by_slicing: list[list[Contrast]] = []
    for (_, slicing), is_fitted in zip(sliced, has_term, strict=True):
        by_slicing.append([])
        for rows in slicing.slices:
            if is_fitted:
                maker = effects.maker(rows.in_sample)
            else:
                maker = Contrasts(model.preparation, model.sample, among=rows.in_sample)
            ends = slicing.points[rows.is_compared]
            by_slicing[-1] += maker.along(
                slicing.across.columns, slicing.points[slicing.start], ends
            )
    fitted = [contrast for contrasts in compress(by_slicing, has_term) for contrast in contrasts]
    intervals = iter(effects.intervals(fitted))
    for (measured, _), contrasts, is_fitted in zip(sliced, by_slicing, has_term, strict=True):
        if is_fitted:
            yield np.array([next(intervals) for _ in contrasts])
        else:
            yield np.outer(model.values_of(contrasts, measured.outcome), [1, np.nan, np.nan])


def _interaction(
    model: ModelOnRows, splitter: Splitter, measured: _Measured, slicing: Slicing, compared: Matrix
) -> Interaction:
    across, split_by, points, shares, start, slices = slicing
    j = across.columns[0]
    variable = model.variables[j]
    units = model.units(measured.outcome)
    estimates = iter(compared.tolist())
    groups = []
    for rows in slices:
        on_rows = ColumnsOnRows(model, across.columns, measured.outcome, rows.in_rows)
        effects = np.full((len(points), 3), np.nan)
        effects[start] = 0.0
        for k in np.flatnonzero(rows.is_compared):
            effect = Effect(*next(estimates))
            if units.is_averaged:
                ends = Setting(points[start]), Setting(points[k])
                effect = on_rows.average_change(*ends, effect)
            effects[k] = effect
        share = float(np.average(rows.in_sample, weights=model.sample.weights))
        groups.append(Group(rows.words, share, effects))
    others = ("place" if f.is_place else model.variables[k].name for f, k in split_by.items())
    outward = np.minimum(shares.cumsum(), shares[::-1].cumsum()[::-1])
    return Interaction(
        names=[variable.name, *others],
        columns=[model.variables[k].name for factor in measured.factors for k in factor.columns],
        outcome=measured.outcome,
        units=units.on_average(units.typical),
        movement=measured.movement,
        movement_text=units.movement_text(measured.movement),
        unit=splitter.unit_of(j),
        is_category=variable.levels is not None,
        points=points,
        point_names=[splitter.value_text(j, point) for point in points.tolist()],
        start=start,
        reach=shares if variable.levels is not None or variable.cycle else outward,
        groups=groups,
    )
