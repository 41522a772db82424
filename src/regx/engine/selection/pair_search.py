"""Finding the pairs of columns that explain most of what a fit leaves.

Rows are put in the cells of a pair's table. With S a cell's sum of residuals, Q their sum of
squares and W its curvature, fitting the cells gains sum(S^2 / W), of which sum(Q / W) is to be
expected from noise. The excess counts if it is clear of its own noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.sparse import SparseRows
from regx.engine.terms.axis import Axis

# The numbers of knots that a pair's axes may have, and the one at which all pairs are first tried.
RESOLUTIONS, FIRST_RESOLUTION = (4, 8, 16, 32), 8
SHORTLIST = 50
# In standard errors, and as a share of the residuals' sum of squares.
LEAST_EXCESS, LEAST_GAIN = 2.5, 1e-3
# A strong pair hides weaker ones, so all are judged again once the squares fall to this share.
SURVEY_AGAIN = 0.8
# A pair gets the fewest knots that show this share of the most that any number shows.
ENOUGH = 0.9
# The room for all the pairs' cells, and for a category's levels in one.
MOST_CELLS, MOST_LEVELS = 2000, 60


class PairSpec(NamedTuple):
    first: int
    second: int
    resolution: int


class _Table(NamedTuple):
    spec: PairSpec
    # What fitting it would gain on new rows.
    gain: float
    size: int
    # Its effect on each row.
    fitted: Vector


class PairSearch:
    """`axes` has, for each resolution, an axis for each variable."""

    def __init__(self, axes: dict[int, list[Axis]], x: Matrix) -> None:
        self._axes = axes
        self._places = {
            resolution: np.array([axis.nearest(x) for axis in own], dtype=np.int32)
            for resolution, own in axes.items()
        }

    def strongest(
        self, rows: Index, residuals: Vector, curvatures: Vector, most: int, room: int
    ) -> list[PairSpec]:
        """Each is taken out of the residuals before the next is judged. `room` counts cells."""
        on = _OnRows(self._axes, self._places, rows, residuals, curvatures)
        surveyed = float(on.residuals @ on.residuals)
        least = LEAST_GAIN * surveyed / curvatures.mean()
        gains = {pair: on.best_table(*pair).gain for pair in on.shortlist()}
        chosen: list[PairSpec] = []
        while len(chosen) < most and max(gains.values(), default=0.0) > least:
            pair = max(gains, key=gains.__getitem__)
            table = on.best_table(*pair, room)
            gains[pair] = table.gain
            if table.gain == max(gains.values()) > least:
                chosen.append(table.spec)
                on.residuals -= curvatures * table.fitted
                room -= table.size
                del gains[pair]
                if (left := float(on.residuals @ on.residuals)) < SURVEY_AGAIN * surveyed:
                    others = (p for p in on.shortlist() if p not in {spec[:2] for spec in chosen})
                    gains, surveyed = {p: on.best_table(*p, room).gain for p in others}, left
        return sorted(chosen)

    def at_best_resolution(
        self, rows: Index, residuals: Vector, curvatures: Vector, pairs: Sequence[tuple[int, int]]
    ) -> list[PairSpec]:
        on = _OnRows(self._axes, self._places, rows, residuals, curvatures)
        return [on.best_table(*pair).spec for pair in pairs]


class _OnRows:
    def __init__(
        self,
        axes: dict[int, list[Axis]],
        places: dict[int, Index],
        rows: Index,
        residuals: Vector,
        curvatures: Vector,
    ) -> None:
        self._sizes = {k: np.array([axis.size for axis in own]) for k, own in axes.items()}
        self._places = {k: own.take(rows, axis=1) for k, own in places.items()}
        # In these units the fourth powers stay in range.
        self.residuals = residuals / (np.abs(residuals).max() or 1.0)
        self._curvatures = curvatures
        # A few rows' worth of curvature keeps a nearly empty cell from counting for much.
        self._prior = 3 * float(curvatures.mean())

    def shortlist(self) -> list[tuple[int, int]]:
        """The pairs with the largest excess, from the sums of all their cells at once."""
        sizes = self._sizes[FIRST_RESOLUTION]
        usable = np.flatnonzero((sizes > 1) & (sizes <= MOST_LEVELS))
        if len(usable) < 2:
            return []
        starts = np.cumsum([0, *sizes[usable]])
        columns = self._places[FIRST_RESOLUTION][usable] + starts[:-1, None].astype(np.int32)
        cells = SparseRows(columns, np.ones(columns.shape), int(starts[-1]))
        sums, squares, weights = map(
            cells.gram, (self.residuals, self.residuals**2, self._curvatures)
        )
        excess = (sums**2 - squares) / (weights + self._prior)
        excess = np.add.reduceat(np.add.reduceat(excess, starts[:-1], 0), starts[:-1], 1)
        first, second = np.triu_indices(len(usable), 1)
        best = np.argsort(-excess[first, second], kind="stable")[:SHORTLIST]
        return list(zip(usable[first[best]].tolist(), usable[second[best]].tolist(), strict=True))

    def best_table(self, first: int, second: int, room: int = MOST_CELLS) -> _Table:
        tables: dict[int, tuple[float, _Table]] = {}
        squared = self.residuals**2
        for resolution in RESOLUTIONS:
            sizes, places = self._sizes[resolution], self._places[resolution]
            if (size := int(sizes[first] * sizes[second])) in tables or (size > room and tables):
                continue
            cell = places[first] * sizes[second] + places[second]
            by_row = self.residuals, squared, squared**2, self._curvatures
            sums, squares, fourths, weights = np.array(
                [np.bincount(cell, v) for v in by_row], float
            )
            weights += self._prior
            total = np.sum(sums**2 / weights)
            excess = total - np.sum(squares / weights)
            noise = np.sqrt(max(2 * np.sum((squares**2 - fourths) / weights**2), 0.0))
            kept = excess / total if excess > LEAST_EXCESS * noise > 0 and size <= room else 0.0
            fitted = (kept * sums / weights)[cell]
            spec = PairSpec(first, second, resolution)
            tables[size] = excess * (kept > 0), _Table(spec, float(kept * excess), size, fitted)
        most = max(excess for excess, _ in tables.values())
        return next(table for excess, table in tables.values() if excess >= ENOUGH * most)
