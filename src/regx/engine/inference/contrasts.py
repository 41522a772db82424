"""The comparisons that effects are: what the model gives at one value of a column, less another.

Where a column is in an interaction or a pair, each is averaged over the other columns' values.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse

from regx.engine.arrays import Index, Vector
from regx.engine.rows.blocks import Block
from regx.engine.terms.levels import MANY_LEVELS
from regx.engine.terms.preparation import Preparation

AVERAGED_ROWS = 500
# A curve's band has a point at each of these quantiles.
BAND = np.linspace(0.01, 0.99, 25)


@dataclass(frozen=True)
class Contrast:
    """A slope is per unit; a curve runs between its `ends`; a band's point is less the average."""

    kind: Literal["slope", "curve", "level", "gap", "band"]
    # Several columns are near-copies, which move together.
    columns: tuple[int, ...]
    # The basis columns, and the weight of each.
    places: Index
    weights: Vector
    # A level and its reference, as places among the levels; a number's quartiles; a band's point.
    ends: tuple[float, float] = (0.0, 1.0)
    # The share of the rows that have the level or the gap, or are nearest to the band's point.
    share: float = np.nan


class Contrasts:
    """`sample` has some of the rows that the preparation was learned from."""

    def __init__(self, preparation: Preparation, sample: Block) -> None:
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
        values, training = self._sorted(j), self._preparation.training
        if not (len(values) and self._terms[j]):
            return
        ends, terms = _quartiles(values), [self._basis.terms[term] for term in self._terms[j]]
        if any(term.is_table or term.columns.count(j) > 1 for term in terms):
            yield self._change("curve", j, *ends)
            yield from self._band([j], np.ones(1))
        else:
            yield replace(self._change("slope", j, 0.0, 1.0), ends=ends)
        filler = training.variables[j].filler
        if filler is not None and (missing := training.missing_share(j)) > 1e-12:
            yield replace(self._change("gap", j, filler, np.nan), share=missing)

    def of_near_copies(self, members: list[Contrast], moves: Vector) -> Iterator[Contrast]:
        """Their joint effect, from each one's main contrast, as the first changes.

        Each `moves` so far with one unit of the first. If that is a category, the others go from
        their middle value at its one level to that at its other.
        """
        first, columns = members[0], [own.columns[0] for own in members]
        if first.kind == "level":
            at_level = [self._x[self._x[:, columns[0]] == level] for level in first.ends]
            others = (
                self._change("level", j, *(_middle(rows[:, j]) for rows in at_level))
                for j in columns[1:]
            )
            yield _together([first, *others], np.ones(len(members)))
        elif first.kind == "slope":
            yield _together(members, moves)
        else:
            yield _together(members, np.sign(moves))
            yield from self._band(columns, np.sign(moves))

    def _band(self, columns: Sequence[int], signs: Vector) -> Iterator[Contrast]:
        """Along the first column. Any others move with it, up or down their own quantiles."""
        values = np.array(
            [quantiles(self._sorted(j))[:: int(s)] for j, s in zip(columns, signs, strict=True)]
        )
        points, first, counts = np.unique(values[0], return_index=True, return_counts=True)
        shares, members = counts / counts.sum(), []
        for j, own in zip(columns, values[:, first + counts // 2], strict=True):
            rows = np.array([self._at(j, value) for value in own])
            members.append([self._contrast("band", j, row, (0, 0)) for row in rows - shares @ rows])
        for point, share, *parts in zip(points.tolist(), shares.tolist(), *members, strict=True):
            yield replace(_together(parts, np.ones(len(parts))), ends=(point, point), share=share)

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
        return self._contrast(kind, j, self._at(j, end) - self._at(j, start), (start, end))

    def _contrast(self, kind: Any, j: int, weights: Vector, ends: tuple[float, float]) -> Contrast:
        starts = self._basis.starts
        places = np.concatenate([np.arange(*starts[term : term + 2]) for term in self._terms[j]])
        return Contrast(kind, (j,), places[weights != 0], weights[weights != 0], ends)

    def _at(self, j: int, value: float) -> Vector:
        """The mean basis columns of a column's terms, if every row had this value."""
        means = []
        for term in (self._basis.terms[k] for k in self._terms[j]):
            rows = self._averaged.take(slice(None if len(set(term.columns)) > 1 else 1))
            # A term reads only its own columns.
            x, shares = np.empty(rows.x.shape, order="F"), rows.weights_or_ones
            x[:, term.columns], x[:, j] = rows.x[:, term.columns], value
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


def _middle(values: Vector) -> float:
    """NaN if all are missing."""
    return float(np.sort(values)[np.count_nonzero(~np.isnan(values)) // 2]) if len(values) else 0.0


def _together(members: list[Contrast], factors: Vector) -> Contrast:
    return replace(
        members[0],
        columns=tuple(own.columns[0] for own in members),
        places=np.concatenate([own.places for own in members]),
        weights=np.concatenate([f * own.weights for f, own in zip(factors, members, strict=True)]),
    )


def _quartiles(values: Vector) -> tuple[float, float]:
    """Of sorted values. If equal: that value, and the middle of those on its fuller side."""
    low, high = values[[len(values) // 4, -1 - len(values) // 4]].tolist()
    others = max(values[values > high], values[values < low], key=len)
    if low == high and len(others):
        low, high = sorted([low, float(others[len(others) // 2])])
    return low, high
