"""Finding the pairs of columns that explain most of what a fit leaves.

Rows are put in the cells of a pair's table. With S a cell's sum of residuals, Q their sum of
squares and W its curvature, fitting the cells gains sum(S^2 / W), of which sum(Q / W) is to be
expected from noise. The excess counts if it is clear of its own noise.
"""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.slots import SlotRows
from regx.engine.terms.axis import Axis

# The numbers of knots that a pair's axes may have, and the one at which all pairs are first tried.
RESOLUTIONS = (4, 8, 16, 32)
FIRST_RESOLUTION = 8
# So many pairs are then tried at every resolution.
SHORTLIST = 50
# A pair's excess must be so many standard errors, and its gain this share of the squared residuals.
LEAST_EXCESS = 2.5
LEAST_GAIN = 1e-3
# A strong pair hides weaker ones, so all are judged again once the squares fall to this share.
SURVEY_AGAIN = 0.8
# A pair gets the coarsest resolution whose excess is at least this share of the largest.
ENOUGH = 0.9
# The most cells in all the pairs together, and the most levels of a category in a pair.
MOST_CELLS = 2000
MOST_LEVELS = 60


class PairSpec(NamedTuple):
    """Two columns, and the most knots that each has in their table."""

    first: int
    second: int
    resolution: int

    @property
    def columns(self) -> tuple[int, int]:
        return self.first, self.second


class PairTable(NamedTuple):
    """A pair's cells, fitted to the residuals."""

    spec: PairSpec
    cell_count: int
    # What it explains beyond noise, and its expected gain on new rows; both 0 unless significant.
    excess: float
    gain: float
    # Its effect on each row.
    fitted: Vector


class PairGrid:
    """The rows `x` binned to the nearest knot or level of each variable, at each resolution."""

    def __init__(self, axes_by_resolution: dict[int, list[Axis]], x: Matrix) -> None:
        # By resolution: each variable's number of bins, and the bins as variables by rows.
        self.sizes: dict[int, Index] = {}
        self.bins: dict[int, Index] = {}
        for resolution, axes in axes_by_resolution.items():
            self.sizes[resolution] = np.array([axis.size for axis in axes])
            self.bins[resolution] = np.array([axis.nearest(x) for axis in axes], dtype=np.int32)


class PairSearch:
    """Judges pairs by one fit's residuals and curvatures on some `rows` of a grid."""

    def __init__(self, grid: PairGrid, rows: Index, residuals: Vector, curvatures: Vector) -> None:
        self._sizes = grid.sizes
        self._bins = {knots: bins.take(rows, axis=1) for knots, bins in grid.bins.items()}
        # In these units the fourth powers stay in range.
        self._residuals = residuals / (np.abs(residuals).max() or 1.0)
        self._curvatures = curvatures
        # A few rows' worth of curvature keeps a nearly empty cell from counting for much.
        self._prior = 3 * float(curvatures.mean())

    def strongest(self, most: int, room: int) -> list[PairSpec]:
        """Return up to `most` pairs, with up to `room` cells in all.

        Each is taken out of the residuals before the next is judged.
        """
        squares_at_survey = float(self._residuals @ self._residuals)
        least_gain = LEAST_GAIN * squares_at_survey / self._curvatures.mean()
        gains = {pair: self.best_table(*pair).gain for pair in self._shortlist()}
        chosen: dict[tuple[int, int], PairSpec] = {}
        while len(chosen) < most and max(gains.values(), default=0.0) > least_gain:
            # The gains date from earlier residuals, so the leader must show that it still leads.
            leader = max(gains, key=gains.__getitem__)
            table = self.best_table(*leader, room)
            gains[leader] = table.gain
            if table.gain < max(gains.values()) or table.gain <= least_gain:
                continue
            chosen[leader] = table.spec
            del gains[leader]
            room -= table.cell_count
            self._residuals -= self._curvatures * table.fitted
            squares = float(self._residuals @ self._residuals)
            if squares < SURVEY_AGAIN * squares_at_survey:
                remaining = [pair for pair in self._shortlist() if pair not in chosen]
                gains = {pair: self.best_table(*pair, room).gain for pair in remaining}
                squares_at_survey = squares
        return sorted(chosen.values())

    def best_table(self, first: int, second: int, room: int = MOST_CELLS) -> PairTable:
        """Return a pair's coarsest table that is nearly as good as any within `room` cells."""
        tables: dict[int, PairTable] = {}
        for resolution in RESOLUTIONS:
            cell_count = int(self._sizes[resolution][[first, second]].prod())
            is_first = not tables
            if is_first or (cell_count <= room and cell_count not in tables):
                spec = PairSpec(first, second, resolution)
                tables[cell_count] = self._table(spec, cell_count, room)
        most = max(table.excess for table in tables.values())
        return next(table for table in tables.values() if table.excess >= ENOUGH * most)

    def _table(self, spec: PairSpec, cell_count: int, room: int) -> PairTable:
        """Fit a pair's cells to the residuals, as S / W shrunk by the gain's share of signal."""
        bins = self._bins[spec.resolution]
        cell = bins[spec.first] * self._sizes[spec.resolution][spec.second] + bins[spec.second]
        squared = self._residuals**2
        sums = np.bincount(cell, self._residuals)
        squares = np.bincount(cell, squared)
        fourth_powers = np.bincount(cell, squared**2)
        weights = np.bincount(cell, self._curvatures) + self._prior
        total = np.sum(sums**2 / weights)
        excess = float(total - np.sum(squares / weights))
        noise = np.sqrt(max(2 * np.sum((squares**2 - fourth_powers) / weights**2), 0.0))
        is_clear = excess > LEAST_EXCESS * noise > 0
        if not is_clear or cell_count > room:
            return PairTable(spec, cell_count, excess=0.0, gain=0.0, fitted=np.zeros(len(cell)))
        kept = float(excess / total)
        return PairTable(spec, cell_count, excess, kept * excess, (kept * sums / weights)[cell])

    def _shortlist(self) -> list[tuple[int, int]]:
        """Return the pairs with the largest excess, from the sums of all their cells at once."""
        sizes = self._sizes[FIRST_RESOLUTION]
        usable = np.flatnonzero((sizes > 1) & (sizes <= MOST_LEVELS))
        if len(usable) < 2:
            return []
        # With an indicator for each bin of each axis, a Gram matrix holds every pair's cells.
        starts = np.cumsum([0, *sizes[usable]])
        columns = self._bins[FIRST_RESOLUTION][usable] + starts[:-1, None].astype(np.int32)
        indicators = SlotRows(columns, np.ones(columns.shape), int(starts[-1]))
        sums = indicators.gram(self._residuals)
        squares = indicators.gram(self._residuals**2)
        weights = indicators.gram(self._curvatures) + self._prior
        excess = (sums**2 - squares) / weights
        for axis in (0, 1):
            excess = np.add.reduceat(excess, starts[:-1], axis=axis)
        first, second = np.triu_indices(len(usable), 1)
        best = np.argsort(-excess[first, second], kind="stable")[:SHORTLIST]
        return list(zip(usable[first[best]].tolist(), usable[second[best]].tolist(), strict=True))
