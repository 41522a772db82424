"""How to show an interaction: which column runs along the axis, and which groups of rows differ."""

from itertools import product
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.experiments.report.terms.conditions import Condition, Splitter
from regx.experiments.report.terms.on_rows import ColumnsOnRows, ModelOnRows, Setting
from regx.phrases import listing

MOST_POINTS = 13
MOST_CYCLE_POINTS = 31
MOST_LEVELS = 4
MOST_GROUPS = 4
FEWEST_ROWS = 20
# A group's effect is shown only at values with this many of its rows on either side, or at them.
FEWEST_BEYOND = 5


class Factor(NamedTuple):
    """What a reader takes as one thing: a column, near-copies or a place."""

    columns: tuple[int, ...]
    is_place: bool = False


class Slice(NamedTuple):
    """A group of rows: among those of the survey's sample, and among the model's."""

    words: str
    in_sample: Mask
    in_rows: Mask
    # The points at which it has rows, other than the baseline.
    is_compared: Mask


class Slicing(NamedTuple):
    across: Factor
    # For each other factor, the column that it is split by.
    split_by: dict[Factor, int]
    # The values of the first column across, each one's share of rows, and the baseline's place.
    points: Vector
    shares: Vector
    start: int
    slices: list[Slice]


Sides = dict[Factor, tuple[Condition, Condition]]


def slicing_of(
    model: ModelOnRows,
    splitter: Splitter,
    factors: list[Factor],
    terms: list[int],
    outcome: str,
    is_used: Mask,
) -> Slicing | None:
    """Slice the rows where some `terms` make one factor's effect most different.

    Return None if fewer than two groups have rows enough that are used, or they share no value.
    """
    across = max(factors, key=lambda factor: _suits_an_axis(model, factor))
    if across.is_place:
        return None
    j = across.columns[0]
    points, shares = _points(model, j)
    curves = _curves(ColumnsOnRows(model, across.columns, outcome), terms, points)
    sides = _sides(model, splitter, [factor for factor in factors if factor != across], curves)
    slices = []
    for conditions in product(*sides.values()) if sides else ():
        in_sample, in_rows = (
            np.all([condition.holds(x) for condition in conditions], axis=0)
            for x in (model.sample.x, model.rows.x)
        )
        if np.count_nonzero(in_sample & is_used) >= FEWEST_ROWS and model.shares @ in_rows:
            words = listing([condition.words for condition in conditions])
            has_rows = _has_rows_at(model, j, points, in_sample & is_used)
            slices.append(Slice(words, in_sample, in_rows, has_rows))
    if len(slices) > MOST_GROUPS:
        slices.sort(key=lambda rows: -np.linalg.norm((model.shares * rows.in_rows) @ curves))
        del slices[MOST_GROUPS:]
    is_shared = np.all([rows.is_compared for rows in slices], axis=0)
    if len(slices) < 2 or np.count_nonzero(is_shared) < 2:
        return None
    # The baseline is the commonest level, or the value nearest to the median.
    centrality = shares
    if model.variables[j].levels is None:
        centrality = -np.abs(shares.cumsum() - shares / 2 - 0.5)
    start = int(np.where(is_shared, centrality, -np.inf).argmax())
    for rows in slices:
        rows.is_compared[start] = False
    split_by = {factor: first.column for factor, (first, _) in sides.items()}
    return Slicing(across, split_by, points, shares, start, slices)


def _suits_an_axis(model: ModelOnRows, factor: Factor) -> tuple[int, ...]:
    """Return a key that prefers a date, then the number with most values; never a place."""
    j = factor.columns[0]
    variable = model.variables[j]
    is_dated = bool(variable.is_time or variable.cycle)
    distinct = len(np.unique(model.rows.x[:, j]))
    return not factor.is_place, is_dated, variable.levels is None, distinct


def _points(model: ModelOnRows, j: int) -> tuple[Vector, Vector]:
    """Return the values of column j to compare, with each one's share of the rows."""
    variable = model.variables[j]
    column = model.sample.x[:, j]
    values = np.sort(column[~np.isnan(column)])
    points, counts = np.unique(values, return_counts=True)
    if variable.levels is not None and not variable.cycle:
        kept = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        return points[kept], counts[kept] / len(values)
    if len(points) > (MOST_CYCLE_POINTS if variable.cycle else MOST_POINTS):
        quantiles = values[(np.linspace(0.02, 0.98, MOST_POINTS) * len(values)).astype(int)]
        points, counts = np.unique(quantiles, return_counts=True)
    return points, counts / counts.sum()


def _has_rows_at(model: ModelOnRows, j: int, points: Vector, is_member: Mask) -> Mask:
    """Mark the points that lie within a group's rows, or are levels that it has."""
    values = model.sample.x[is_member, j][:, None]
    if model.variables[j].levels is not None:
        return np.asarray((values == points).sum(axis=0) >= FEWEST_BEYOND)
    sides = np.minimum((values <= points).sum(axis=0), (values >= points).sum(axis=0))
    return np.asarray(sides >= FEWEST_BEYOND)


def _curves(across: ColumnsOnRows, terms: list[int], points: Vector) -> Matrix:
    """Return rows by points: what the terms make of each row there, less its own mean."""
    model = across.model
    parts = (model.part(terms, across.cells(Setting(point))) for point in points.tolist())
    curves = np.array([model.target.linear_predictor(part, across.outcome) for part in parts])
    return np.asarray((curves - curves.mean(axis=0)).T)


def _sides(model: ModelOnRows, splitter: Splitter, others: list[Factor], curves: Matrix) -> Sides:
    """Split the rows by each of the other factors, where their `curves` differ most."""
    x = model.rows.x
    sides: Sides = {}
    # One split may show only once the others are known, so the earlier ones are sought again.
    for factor in (*others, *others[:-1]):
        weights = model.shares.copy()
        for first, _ in (pair for other, pair in sides.items() if other != factor):
            weights *= first.holds(x) - model.shares @ first.holds(x)
        responses = curves * weights[:, None]
        responses -= np.outer(model.shares, responses.sum(axis=0))
        splits = filter(
            None, (splitter.best(j, x, responses, is_even=False) for j in factor.columns)
        )
        if split := max(splits, key=lambda split: split.size, default=None):
            sides[factor] = split.sides
    return sides
