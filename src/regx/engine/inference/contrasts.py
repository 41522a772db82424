"""The comparisons that effects are: what the model gives at one value of a column, less another.

Where a column is in an interaction, each is averaged over the other columns' values. A lookup table
is known only where there are rows, so along a number its changes are taken in short stretches, each
on the rows that lie there, and added up (Apley and Zhu 2020).
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import scipy.sparse

from regx.engine import plan
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.gaps import tagged_gap
from regx.engine.inference.time_terms import FEW_PLACES, TimeTerm
from regx.engine.rows.blocks import Block
from regx.engine.terms.basis import Basis
from regx.engine.terms.levels import MANY_LEVELS
from regx.engine.terms.preparation import Preparation
from regx.engine.terms.term import Term, Variable
from regx.phrases import MONTHS, WEEKDAYS

AVERAGED_ROWS = 500
STRETCH_ROWS = 200
REGION_ROWS = 200
# A curve's band has a point at each of these quantiles.
BAND = np.linspace(0.01, 0.99, 25)
# Columns that move together are compared on the rows round a value: this share to either side.
NEAR = 0.04
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2

Kind = Literal["slope", "curve", "level", "gap", "band"]


@dataclass(frozen=True)
class Contrast:
    """One effect, as a weighted sum of the basis columns' coefficients.

    A "slope" is the change per unit, a "curve" the change between the two `ends`, and a "band" the
    curve at one point minus its average. A "gap" compares a missing value with a typical one.
    """

    kind: Kind
    # The table's columns that change. Several are near-copies, which move together.
    columns: tuple[int, ...]
    basis_columns: Index
    weights: Vector
    # The two values compared: the codes of the reference level and the level; a number's quartiles;
    # a band's point, twice; or for a gap, the typical value and the gap's tag.
    ends: tuple[float, float] = (0.0, 1.0)
    # The share of the rows that have the level or the gap, or are nearest to the band's point.
    share: float = np.nan
    # Whether it is time's trend: the slope of its line, without the wandering about that.
    is_trend: bool = False


class Contrasts:
    """Makes the contrasts of a preparation's columns, from a sample of its training rows.

    The curve of each column in `slopes` is summed up by the slope of the line nearest to it.
    If only some rows are `among` those that estimate the contrasts, those give the values compared
    and the rows averaged over. `limits` are the lowest and highest mean that the target can have.
    """

    def __init__(
        self,
        preparation: Preparation,
        sample: Block,
        slopes: Collection[int] = (),
        among: Mask | None = None,
        limits: tuple[float, float] = (-math.inf, math.inf),
    ) -> None:
        self._limits = limits
        self._whole_sample = sample
        if among is not None:
            sample = sample.take(np.flatnonzero(among))
        self._preparation = preparation
        self._basis = preparation.basis
        self._sample = sample
        self._slopes = slopes
        self._averaged = sample.take(self._spaced(len(sample.y), AVERAGED_ROWS))
        self._terms_of_column = defaultdict(list)
        for term in np.unique(preparation.terms).tolist():
            for j in set(self._basis.terms[term].columns):
                self._terms_of_column[j].append(term)

    def of_column(self, j: int) -> Iterator[Contrast]:
        """Yield the contrasts of column j, with its main one first."""
        is_number = self._basis.variables[j].levels is None
        return self._of_number(j) if is_number else self._of_category(j)

    def of_near_copies(self, members: list[Contrast], rates: Vector | None) -> Iterator[Contrast]:
        """Yield the joint effect of near-copies as the first changes, from their main contrasts.

        `rates`, if given, is each column's change per unit of the first column. Otherwise the
        others take their values from the rows where the first column is near the value compared.
        """
        first = members[0]
        columns = tuple(member.columns[0] for member in members)
        if first.kind == "slope" and rates is not None:
            weights = [rate * member.weights for rate, member in zip(rates, members, strict=True)]
            yield replace(
                first,
                columns=columns,
                basis_columns=np.concatenate([member.basis_columns for member in members]),
                weights=np.concatenate(weights),
            )
        elif first.kind == "level":
            yield self.between(columns, *first.ends, share=first.share)
        else:
            yield from self._curve(columns)

    def between(
        self, columns: tuple[int, ...], start: float | None, end: float, share: float = np.nan
    ) -> Contrast:
        """Return the change as the first column goes to `end`, from `start` or from its average."""
        j = columns[0]
        if start is None:
            points, counts = np.unique(quantiles(self._sorted_values(j)), return_counts=True)
            means = self._means_along(columns, np.append(points, end))
            change = means[-1] - counts @ means[:-1] / counts.sum()
            return self._contrast("band", columns, change, (end, end), share)
        at_start, at_end = self._means_along(columns, np.array([start, end]))
        kind: Kind = "curve" if self._basis.variables[j].levels is None else "level"
        return self._contrast(kind, columns, at_end - at_start, (start, end), share)

    def along(self, columns: tuple[int, ...], start: float, ends: Vector) -> list[Contrast]:
        """Return the change as the first column goes from `start` to each of the `ends`."""
        at_start, *at_ends = self._means_along(columns, np.append(start, ends))
        return [
            self._contrast("curve", columns, at_end - at_start, (start, end))
            for end, at_end in zip(ends.tolist(), at_ends, strict=True)
        ]

    def of_regions(self, columns: tuple[int, ...], regions: list[Matrix]) -> list[Contrast]:
        """Return the change from the rows' average as the columns take the values of each region.

        A region is the cells of its own rows in those columns. Together they hold all the rows.
        """
        others = self._sample.x[self._spaced(len(self._sample.y), REGION_ROWS)]
        by_term = []
        for term in (self._basis.terms[k] for k in self._terms_of(columns)):
            means = np.zeros((len(regions), term.width))
            for mean, cells in zip(means, regions, strict=True):
                x = others.copy()
                x[:, columns] = cells[np.arange(len(x)) * len(cells) // len(x)]
                expanded = np.zeros((len(x), term.width))
                term.expand(x, expanded, 0)
                mean[:] = expanded.mean(axis=0)
            by_term.append(means)
        means = np.hstack(by_term)
        changes = means - np.average(means, axis=0, weights=list(map(len, regions)))
        return [self._contrast("band", columns, change, (0.0, 0.0)) for change in changes]

    def nearest_slope(self, columns: tuple[int, ...]) -> Contrast:
        """Return the least-squares slope of a curve, over its first column's quantiles."""
        values = self._sorted_values(columns[0])
        quartiles = _quartiles(values)
        points, counts = np.unique(np.append(quantiles(values), quartiles), return_counts=True)
        centred = points - counts @ points / counts.sum()
        weights = counts * centred / (counts @ centred**2 or 1.0)
        means = self._means_along(columns, points)
        return self._contrast("slope", columns, weights @ (means - means[0]), quartiles)

    def on_features(self, contrasts: list[Contrast]) -> Any:
        """Return a sparse matrix with a row for each contrast, on the preparation's features."""
        weights = np.concatenate([contrast.weights for contrast in contrasts])
        columns = np.concatenate([contrast.basis_columns for contrast in contrasts])
        starts = np.cumsum([0, *(len(contrast.weights) for contrast in contrasts)])
        shape = len(contrasts), self._basis.width
        on_basis = scipy.sparse.csr_array((weights, columns, starts), shape)
        on_features = scipy.sparse.csr_array(on_basis @ self._preparation.from_basis)
        if (is_trend := np.array([contrast.is_trend for contrast in contrasts])).any():
            of_trend = is_trend.repeat(np.diff(on_features.indptr))
            on_features.data[of_trend & self._preparation.smooth[on_features.indices]] = 0.0
        return on_features

    def _of_number(self, j: int) -> Iterator[Contrast]:
        """Yield a number's slope or curve, and then each kind of gap against a typical value."""
        values = self._sorted_values(j)
        terms = [self._basis.terms[term] for term in self._terms_of_column[j]]
        if not (len(values) and terms):
            return
        if isinstance(terms[0], TimeTerm) and terms[0].is_of_time:
            yield from self._level_of_time(j)
        elif j in self._slopes:
            yield self.nearest_slope((j,))
        elif any(term.is_table or term.columns.count(j) > 1 for term in terms):
            yield from self._curve((j,))
        else:
            yield self._contrast("slope", (j,), self._change(j, 0.0, 1.0), _quartiles(values))
        typical = self._basis.variables[j].filler or 0.0
        for tag, share in enumerate(self._preparation.gap_shares(j).tolist()):
            if share > 1e-12:
                change = self._change(j, typical, tagged_gap(tag))
                yield self._contrast("gap", (j,), change, (typical, tag), share)

    def _level_of_time(self, j: int) -> Iterator[Contrast]:
        """Yield the trend of time j, for each unit of it, and then each point of its band."""
        quartiles, *band = self._curve((j,))
        start, end = quartiles.ends
        weights = quartiles.weights / (end - start)
        yield replace(quartiles, kind="slope", weights=weights, is_trend=True)
        yield from band

    def _of_category(self, j: int) -> Iterator[Contrast]:
        """Yield each of a category's `compared_levels` against its commonest level.

        A level whose targets are all at one limit is passed over, as every effect against it would
        be infinite. Weekdays and months are in the calendar's order, and against the first.
        """
        variable = self._basis.variables[j]
        levels = variable.levels or ()
        shares = self._preparation.training.shares(j)
        is_present = shares > 1e-12
        # By the whole sample, so that fits to different rows have the same reference.
        sample = self._whole_sample
        codes = sample.x[:, j].astype(np.intp)
        counts = np.bincount(codes, sample.weights, len(levels))
        can_be_reference = is_present & [level is not None for level in levels]
        sample_shares = (counts / counts.sum()).round(12)
        for limit in self._limits:
            sample_shares[np.bincount(codes[sample.y != limit], minlength=len(levels)) == 0] -= 1
        reference = int(np.argmax(np.where(can_be_reference, sample_shares, -np.inf)))
        listed = compared_levels(self._basis, np.flatnonzero(is_present), shares[is_present])
        if variable.cycle:
            places = [*WEEKDAYS, *MONTHS, "", None]
            listed = np.array(sorted(listed, key=lambda level: places.index(levels[level])))
            reference = int(listed[0])
        for level in listed[listed != reference].tolist():
            yield self.between((j,), reference, level, share=shares[level])

    def _curve(self, columns: tuple[int, ...]) -> Iterator[Contrast]:
        """Yield the change between the first column's quartiles, and each point of its band."""
        values = self._sorted_values(columns[0])
        quartiles = _quartiles(values)
        points, counts = np.unique(values, return_counts=True)
        if not self._compares_each_place(columns[0], len(points)):
            points, counts = np.unique(quantiles(values), return_counts=True)
        means = self._means_along(columns, np.append(quartiles, points))
        yield self._contrast("curve", columns, means[1] - means[0], quartiles)
        shares = counts / counts.sum()
        band = means[2:] - shares @ means[2:]
        for point, share, from_average in zip(points.tolist(), shares, band, strict=True):
            yield self._contrast("band", columns, from_average, (point, point), share)

    def _compares_each_place(self, j: int, places: int) -> bool:
        """Whether column j is a cycle with few places, or with holidays that quantiles skip."""
        term = self._basis.terms[j]
        if isinstance(term, TimeTerm) and term.has_spikes:
            return True
        return self._basis.variables[j].cycle is not None and places <= FEW_PLACES

    def _contrast(
        self,
        kind: Kind,
        columns: tuple[int, ...],
        weights: Vector,
        ends: tuple[float, float],
        share: float = np.nan,
    ) -> Contrast:
        """Return the contrast with these weights on the basis columns of the columns' terms."""
        starts = self._basis.starts
        spans = [np.arange(starts[term], starts[term + 1]) for term in self._terms_of(columns)]
        kept = weights != 0
        return Contrast(kind, columns, np.concatenate(spans)[kept], weights[kept], ends, share)

    def _spaced(self, count: int, most: int) -> slice | Index:
        return evenly_spaced(count, most, self._basis.variables)

    def _sorted_values(self, j: int) -> Vector:
        values = self._sample.x[:, j]
        return np.sort(values[~np.isnan(values)])

    def _terms_of(self, columns: Sequence[int]) -> list[int]:
        return sorted({term for j in columns for term in self._terms_of_column[j]})

    def _change(self, j: int, start: float, end: float) -> Vector:
        """Return how the mean basis columns change as column j goes from one value to another."""
        return self._means_at(j, end) - self._means_at(j, start)

    def _means_at(self, j: int, value: float) -> Vector:
        """Return the mean basis columns of column j's terms, if every row had this value."""
        return self._means((j,), np.array([[value]]))

    def _means_along(self, columns: tuple[int, ...], points: Vector) -> Matrix:
        """Return the mean basis columns at each value of the first column, but for a constant."""
        j = columns[0]
        if len(columns) > 1:
            return np.array([self._means_near(columns, point) for point in points])
        is_number = self._basis.variables[j].levels is None and not np.isnan(points).any()
        if is_number and self._basis.additive:
            return self._accumulated(j, points)
        return np.array([self._means_at(j, point) for point in points])

    def _accumulated(self, j: int, points: Vector) -> Matrix:
        """Return the sums of the mean basis columns' changes over the stretches up to each point.

        The stretches lie between the quantiles and quartiles of number j, and any other points.
        """
        x = self._sample.x
        order = np.argsort(x[:, j], kind="stable")
        values = self._sorted_values(j)
        ends = np.unique([*quantiles(values), *_quartiles(values), *points])
        if len(ends) == 1:
            return np.tile(self._means_at(j, ends[0]), (len(points), 1))
        by_stretch = []
        for low, high in pairwise(ends):
            first = min(int(np.searchsorted(values, low, "left")), len(values) - 1)
            within = order[first : max(int(np.searchsorted(values, high, "right")), first + 1)]
            by_stretch.append(within[self._spaced(len(within), STRETCH_ROWS)])
        changes = []
        for term in (self._basis.terms[k] for k in self._terms_of([j])):
            # A term of this number alone changes alike on every row.
            chosen = by_stretch if len(term.columns) > 1 else [rows[:1] for rows in by_stretch]
            changes.append(_mean_changes(term, self._sample, j, ends, chosen))
        sums = np.pad(np.hstack(changes).cumsum(axis=0), ((1, 0), (0, 0)))
        return np.asarray(sums[np.searchsorted(ends, points)])

    def _means_near(self, columns: tuple[int, ...], value: float) -> Vector:
        """Return `_means` over the rows whose value in the first of the columns is near `value`."""
        cells = self._sample.x[:, columns]
        is_complete = ~np.isnan(cells).any(axis=1)
        if is_complete.any():
            cells = cells[is_complete]
        rising = np.sort(cells[:, 0])
        start = int(np.searchsorted(rising, value, "left"))
        stop = int(np.searchsorted(rising, value, "right"))
        # Ties at the value count towards the window. With no tie, it reaches one row or more.
        reach = max(int(NEAR * len(rising)) - (stop - start) // 2, int(start == stop))
        low, high = rising[np.clip([start - reach, stop - 1 + reach], 0, len(rising) - 1)]
        near = cells[~((cells[:, 0] < low) | (cells[:, 0] > high))]
        return self._means(columns, near[self._spaced(len(near), AVERAGED_ROWS)])

    def _means(self, columns: tuple[int, ...], cells: Matrix) -> Vector:
        """Return the mean basis columns of the terms of `columns`, with those set to `cells`.

        Any other column in those terms keeps its values in the sample.
        """
        means = []
        for term in (self._basis.terms[k] for k in self._terms_of(columns)):
            others = [j for j in term.columns if j not in columns]
            weights = self._averaged.weights_or_ones if others else np.ones(len(cells))
            # A term reads no column but those that it names.
            x = np.empty((len(weights), self._sample.x.shape[1]), order="F")
            x[:, columns] = np.resize(cells, (len(weights), len(columns)))
            if others:
                x[:, others] = self._averaged.x[:, others]
            mean = np.zeros(term.width)
            for indices, values in term.entries(x):
                if isinstance(indices, int):
                    mean[indices] += values @ weights
                else:
                    np.add.at(mean, indices, values * weights)
            means.append(mean / weights.sum())
        return np.concatenate(means)


def _mean_changes(
    term: Term, sample: Block, j: int, ends: Vector, by_stretch: list[Index]
) -> Matrix:
    """Return how a term's basis columns change over each stretch of column j, on its rows."""
    rows = np.concatenate(by_stretch)
    stretch = np.repeat(np.arange(len(by_stretch)), list(map(len, by_stretch)))
    # A term reads no column but those that it names.
    x = np.empty((len(rows), sample.x.shape[1]), order="F")
    x[:, term.columns] = sample.x[rows[:, None], term.columns]
    at_ends = np.zeros((2, len(rows), term.width))
    for side, expanded in enumerate(at_ends):
        x[:, j] = ends[stretch + side]
        term.expand(x, expanded, 0)
    # A stretch whose rows all have no weight counts them alike.
    weights = (sample.weights_or_ones[rows] + 1e-300) * (stretch == np.unique(stretch)[:, None])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True) @ (at_ends[1] - at_ends[0]))


def evenly_spaced(count: int, most: float, variables: Sequence[Variable]) -> slice | Index:
    """Return up to about `most` of `count` rows, at equal steps.

    Those could all fall on one hour or weekday. So with cycles, the golden ratio spaces them.
    """
    if any(variable.cycle for variable in variables):
        return np.flatnonzero(np.arange(count) * GOLDEN_RATIO % 1 < most / count)
    return slice(None, None, math.ceil(count / most))


def compared_levels(basis: Basis, levels: Index, shares: Vector) -> Index:
    """Return the levels that get a contrast: all, or the commonest if each would cost a solve."""
    if plan.lists_every_level(basis):
        return levels
    return np.sort(levels[np.argsort(-shares.round(12), kind="stable")[:MANY_LEVELS]])


def quantiles(values: Vector) -> Vector:
    """Return the BAND quantiles of sorted values, which stand for typical rows."""
    return np.asarray(values[(BAND * len(values)).astype(int)])


def _quartiles(values: Vector) -> tuple[float, float]:
    """Return the lower and upper quartiles of sorted values.

    If they are equal, one is replaced by the median of the values above or below, whichever
    are the more numerous.
    """
    low, high = values[[len(values) // 4, -1 - len(values) // 4]].tolist()
    fuller_side = max(values[values > high], values[values < low], key=len)
    if low == high and len(fuller_side):
        low, high = sorted([low, float(fuller_side[len(fuller_side) // 2])])
    return low, high
