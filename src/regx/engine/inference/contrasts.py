"""The comparisons that effects are: what the model gives at one value of a column, less another.

Where a column is in an interaction or a pair, each is averaged over the other columns' values.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.gaps import tagged_gap
from regx.engine.rows.blocks import Block
from regx.engine.terms.levels import MANY_LEVELS
from regx.engine.terms.preparation import Preparation

AVERAGED_ROWS = 500
# A curve's band has a point at each of these quantiles.
BAND = np.linspace(0.01, 0.99, 25)
# Columns that move together are compared on the rows round a value: this share to either side.
NEAR = 0.04


@dataclass(frozen=True)
class Contrast:
    """A slope is per unit; a curve runs between its `ends`; a band's point is less the average."""

    kind: Literal["slope", "curve", "level", "gap", "band"]
    # Several columns are near-copies, which move together.
    columns: tuple[int, ...]
    # The basis columns, and the weight of each.
    places: Index
    weights: Vector
    # A level and its reference, as places among the levels; a number's quartiles; a band's point;
    # or for a gap, the typical value and the gap's tag.
    ends: tuple[float, float] = (0.0, 1.0)
    # The share of the rows that have the level or the gap, or are nearest to the band's point.
    share: float = np.nan


class Contrasts:
    """`sample` has some of the rows that the preparation was learned from.

    With `as_slopes`, a curve is summed up by the slope of the straight line that is nearest to it.
    """

    def __init__(self, preparation: Preparation, sample: Block, as_slopes: bool = False) -> None:
        self._as_slopes = as_slopes
        self._preparation, self._basis, self._x = preparation, preparation.basis, sample.x
        self._averaged = sample.take(slice(None, None, -(-len(sample.y) // AVERAGED_ROWS)))
        self._weights, self._terms = sample.weights, defaultdict(list)
        for term in np.unique(preparation.terms).tolist():
            for j in set(self._basis.terms[term].columns):
                self._terms[j].append(term)

    def of_column(self, j: int) -> Iterator[Contrast]:
        """The first is its main one."""
        if self._basis.variables[j].levels is not None:
            yield from self._of_levels(j)
            return
        values = self._sorted(j)
        if not (len(values) and self._terms[j]):
            return
        ends, terms = _quartiles(values), [self._basis.terms[term] for term in self._terms[j]]
        if self._as_slopes:
            yield self._slope(j, np.append(quantiles(values), ends), ends)
        elif any(term.is_table or term.columns.count(j) > 1 for term in terms):
            yield from self._curve((j,), lambda value: self._at(j, value))
        else:
            yield replace(self._change("slope", j, 0.0, 1.0), ends=ends)
        typical = self._basis.variables[j].filler or 0.0
        for tag, share in enumerate(self._preparation.gap_shares(j).tolist()):
            if share > 1e-12:
                gap = self._change("gap", j, typical, tagged_gap(tag))
                yield replace(gap, ends=(typical, tag), share=share)

    def of_near_copies(self, members: list[Contrast], moves: Vector | None) -> Iterator[Contrast]:
        """Their joint effect, from each one's main contrast, as the first changes.

        Lines may each move so far with one unit of the first. Otherwise the others take the values
        that they have in the table, on the rows where the first has about its value.
        """
        first, columns = members[0], tuple(member.columns[0] for member in members)
        at = partial(self._where, columns)
        if first.kind == "slope" and moves is not None:
            places = np.concatenate([member.places for member in members])
            weights = np.concatenate([m * c.weights for m, c in zip(moves, members, strict=True)])
            yield replace(first, columns=columns, places=places, weights=weights)
        elif first.kind == "level":
            change = at(first.ends[1]) - at(first.ends[0])
            yield replace(self._contrast("level", columns, change, first.ends), share=first.share)
        else:
            yield from self._curve(columns, at)

    def _curve(self, columns: tuple[int, ...], at: Callable[[float], Vector]) -> Iterator[Contrast]:
        """Between the first column's quartiles, and then at each point of its band."""
        values = self._sorted(columns[0])
        start, end = _quartiles(values)
        yield self._contrast("curve", columns, at(end) - at(start), (start, end))
        points, counts = np.unique(quantiles(values), return_counts=True)
        shares, rows = counts / counts.sum(), np.array([at(point) for point in points])
        for point, share, row in zip(points.tolist(), shares, rows - shares @ rows, strict=True):
            yield replace(self._contrast("band", columns, row, (point, point)), share=share)

    def _slope(self, j: int, values: Vector, ends: tuple[float, float]) -> Contrast:
        points, counts = np.unique(values, return_counts=True)
        centred = points - counts @ points / counts.sum()
        weights = counts * centred / (counts @ centred**2 or 1.0)
        rows = np.array([self._at(j, point) for point in points])
        return self._contrast("slope", (j,), weights @ (rows - rows[0]), ends)

    def on_features(self, contrasts: list[Contrast]) -> Any:
        """Sparse, with a row for each."""
        starts = np.cumsum([0, *(len(own.places) for own in contrasts)])
        parts = (
            np.concatenate([getattr(own, name) for own in contrasts])
            for name in ("weights", "places")
        )
        on_basis = scipy.sparse.csr_array((*parts, starts), (len(contrasts), self._basis.width))
        return scipy.sparse.csr_array(on_basis @ self._preparation.from_basis)

    def _of_levels(self, j: int) -> Iterator[Contrast]:
        """Each against the commonest. Of a large category, only the next commonest."""
        shares, levels = self._preparation.training.shares(j), self._basis.variables[j].levels or ()
        # By the sample, so that fits to different classes' rows have the same reference.
        counts = np.bincount(self._x[:, j].astype(np.intp), self._weights, len(levels))
        counts = (counts / counts.sum()).round(12) + 1e-13
        reference = int(np.argmax(counts * (shares > 1e-12) * [own is not None for own in levels]))
        listed = np.flatnonzero(shares > 1e-12)
        if self._basis.is_past_gram:
            listed = np.union1d(commonest(listed, shares[listed]), reference)
        for level in listed.tolist():
            if level != reference:
                yield replace(self._change("level", j, reference, level), share=shares[level])

    def _sorted(self, j: int) -> Vector:
        return np.sort(self._x[~np.isnan(self._x[:, j]), j])

    def _change(self, kind: Any, j: int, start: float, end: float) -> Contrast:
        return self._contrast(kind, (j,), self._at(j, end) - self._at(j, start), (start, end))

    def _contrast(
        self, kind: Any, columns: tuple[int, ...], weights: Vector, ends: tuple[float, float]
    ) -> Contrast:
        starts = self._basis.starts
        spans = [np.arange(starts[term], starts[term + 1]) for term in self._terms_of(columns)]
        places = np.concatenate(spans)
        return Contrast(kind, columns, places[weights != 0], weights[weights != 0], ends)

    def _terms_of(self, columns: Sequence[int]) -> list[int]:
        return sorted({term for j in columns for term in self._terms[j]})

    def _at(self, j: int, value: float) -> Vector:
        """The mean basis columns of a column's terms, if every row had this value."""
        return self._means((j,), np.array([[value]]))

    def _where(self, columns: tuple[int, ...], value: float) -> Vector:
        """The same for several columns, as they are on the rows where the first is about this."""
        cells = self._x[:, columns]
        if (complete := ~np.isnan(cells).any(axis=1)).any():
            cells = cells[complete]
        rising = np.sort(cells[:, 0])
        start = int(np.searchsorted(rising, value, "left"))
        stop = int(np.searchsorted(rising, value, "right"))
        reach = max(int(NEAR * len(rising)) - (stop - start) // 2, int(start == stop))
        low, high = rising[np.clip([start - reach, stop - 1 + reach], 0, len(rising) - 1)]
        near = cells[~((cells[:, 0] < low) | (cells[:, 0] > high))]
        return self._means(columns, near[:: -(-len(near) // AVERAGED_ROWS)])

    def _means(self, columns: tuple[int, ...], cells: Matrix) -> Vector:
        """The mean basis columns of some columns' terms, if the rows had these cells in them."""
        means = []
        for term in (self._basis.terms[k] for k in self._terms_of(columns)):
            others = [j for j in term.columns if j not in columns]
            shares = self._averaged.weights_or_ones if others else np.ones(len(cells))
            # A term reads only its own columns.
            x = np.empty((len(shares), self._x.shape[1]), order="F")
            x[:, columns] = np.resize(cells, (len(shares), len(columns)))
            if others:
                x[:, others] = self._averaged.x[:, others]
            mean = np.zeros(term.width)
            for places, values in term.entries(x):
                np.add.at(mean, np.broadcast_to(places, len(x)), values * shares / shares.sum())
            means.append(mean)
        return np.concatenate(means)


def commonest(levels: Index, shares: Vector) -> Index:
    """Each level's interval takes a solve of its own, so only so many get one."""
    return np.sort(levels[np.argsort(-shares.round(12), kind="stable")[:MANY_LEVELS]])


def quantiles(values: Vector) -> Vector:
    """Of sorted values: those that stand for typical rows, with no extreme among them."""
    return np.asarray(values[(BAND * len(values)).astype(int)])


def _quartiles(values: Vector) -> tuple[float, float]:
    """Of sorted values. If equal: that value, and the middle of those on its fuller side."""
    low, high = values[[len(values) // 4, -1 - len(values) // 4]].tolist()
    others = max(values[values > high], values[values < low], key=len)
    if low == high and len(others):
        low, high = sorted([low, float(others[len(others) // 2])])
    return low, high
