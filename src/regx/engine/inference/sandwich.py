"""Standard errors that assume nothing of the noise's size, nor that rows are independent.

Each effect is a sum of its rows' influences, z_i times the row's score, where z is the features
along that effect's direction. Its variance is the sum of their squares, once the rows that share
their errors have been added up. With a the share that each such unit has in the effect, the
degrees of freedom are sum(a)^2 / sum(a^2): the number of units that it effectively rests on.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import stdtrit

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.inference.features import RowModel
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.splits import Splitter

# Past this many, neighbouring groups or times are joined, which leaves them as independent.
MOST_UNITS = 2000
# A window of S among T times has this many times T / S degrees of freedom. That is fewer than its
# variance alone would give, which makes up for its bias.
FREEDOM_PER_WINDOW = 0.8
FEWEST_PANEL_UNITS = 5


class Units(NamedTuple):
    """The rows that may share their errors."""

    # A "panel" is the labels that recur at each time. They are features, and do not split the rows.
    kind: Literal["rows", "groups", "times", "panel"]
    # Each row's group or time, or 0 where rows are independent; -1 for a row that is not used.
    labels: Index
    size: int

    @property
    def window(self) -> int:
        """How many neighbours share errors."""
        if self.kind != "times":
            return 1
        return min(math.ceil(1.3 * math.sqrt(self.size)), max(self.size // 8, 1))


def units_of(splitter: Splitter, used: Index, panel: Index | None = None) -> list[Units]:
    """`used` is 0 for the rows to use, and -1 for the others."""

    def numbered(kind: Literal["groups", "times", "panel"], units: Index) -> Units:
        present = np.bincount(units[used == 0], minlength=int(units.max()) + 1) > 0
        count = int(present.sum())
        kept = min(count, MOST_UNITS)
        numbers = ((present.cumsum() - 1) * kept // count).astype(np.int16)
        return Units(kind, np.where(used == 0, numbers[units], -1), kept)

    if splitter.units is None or splitter.kind == "given":
        return [Units("rows", used, int(np.count_nonzero(used == 0)))]
    first = numbered("times" if splitter.kind == "time" else "groups", splitter.units)
    if splitter.groups is not None:
        return [first, numbered("groups", splitter.groups)]
    return [first] if panel is None else [first, numbered("panel", panel)]


@dataclass(frozen=True)
class Influence:
    """How the rows move some effects."""

    model: RowModel
    # A row for each effect, on the columns of `FittedRows.rows`. It may be sparse.
    directions: Any
    # The inverse Hessian on those columns, if rows are to be corrected for their leverage (HC3).
    # Where levels are absorbed it is a diagonal, for their part alone.
    bread: Matrix | None = None
    # A row's squared score over its curvature, on average.
    dispersion: float = 1.0
    # The number of coefficients that were fitted.
    parameters: float = 0.0


class Spread(NamedTuple):
    # The sum of the rows' influences: Newton's step along each direction.
    total: Vector
    variance: Vector
    freedom: Vector
    # The variance if each row's squared score were its curvature, as a likelihood expects.
    expected: Vector


def spread(influence: Influence, rows: Rows, every: Sequence[Units]) -> Spread:
    """A pass for each kind of unit. Under groups and time together, the variances add.

    In a panel, each effect has whichever interval is the wider: by its times, or by its labels.
    """
    first = _spread(influence, rows, every[0])
    if len(every) == 1:
        return first
    second = _spread(influence, rows, every[1])
    if every[1].kind == "groups":
        freedom = np.minimum(first.freedom, second.freedom)
        return first._replace(variance=first.variance + second.variance, freedom=freedom)
    # A label's own effect rests on one unit, and only time can show its error.
    is_wider = (second.freedom >= FEWEST_PANEL_UNITS) & (_margin(second) > _margin(first))
    return first._replace(
        variance=np.where(is_wider, second.variance, first.variance),
        freedom=np.where(is_wider, second.freedom, first.freedom),
    )


def _margin(spread: Spread) -> Vector:
    return np.asarray(stdtrit(np.maximum(spread.freedom, 1), 0.975) * np.sqrt(spread.variance))


def _spread(influence: Influence, rows: Rows, units: Units) -> Spread:
    if units.kind == "rows":
        blocks = rows.map(partial(_by_row, influence), units.labels, "Taking errors")
        total, variance, shares, squares = np.sum([sums for _, sums in blocks], axis=0)
        return Spread(total, variance, shares**2 / np.maximum(squares, 1e-300), shares)
    sums = np.zeros((3, units.size, influence.directions.shape[0]))
    for _, (present, own) in rows.map(partial(_by_unit, influence), units.labels, "Taking errors"):
        sums[:, present] += own
    expected = sums[1].sum(axis=0)
    if units.kind != "times":
        # A group's share is as if half of its rows' noise were common.
        sums[1] += sums[2] ** 2
    # Newey and West's weights, which fall in a straight line, are those of overlapping windows.
    window, count = units.window, np.count_nonzero(units.labels >= 0)
    running = np.pad(sums[:2], ((0, 0), (window, window - 1), (0, 0))).cumsum(axis=1)
    moves, shares = running[:, window:] - running[:, :-window]
    freedom = shares.sum(axis=0) ** 2 / np.maximum(np.sum(shares**2, axis=0), 1e-300)
    correction = count / max(count - influence.parameters, 1.0)
    if units.kind != "times":
        correction *= (1 - 1 / count) * units.size / max(units.size - 1, 1)
        freedom = np.minimum(freedom, units.size - 1)
    else:
        freedom *= FREEDOM_PER_WINDOW / window
    variance = correction * np.sum(moves**2, axis=0) / window
    return Spread(sums[0].sum(axis=0), variance, freedom, expected)


def _by_row(influence: Influence, block: Block, labels: Index) -> Matrix:
    sums = np.zeros((4, influence.directions.shape[0]))
    for own in influence.model.chunks(block.take(np.flatnonzero(labels >= 0)), sums.shape[1]):
        moves, curved = own.along(influence.directions)
        sums[0] += moves.sum(axis=1)
        left = np.ones(len(own.scores))
        if influence.bread is not None:
            left -= own.leverages(influence.bread)
        # A row that is fitted exactly hides its error, and is given the usual one.
        shown, shares = left > 1e-6, np.square(curved, out=curved)
        # Every row of a small level has a high leverage, which HC3 would overdo; HC2 does not.
        power = 1 if influence.bread is not None and influence.bread.ndim == 1 else 2
        sums[1] += np.square(moves, out=moves) @ (shown / np.maximum(left, 1e-6) ** power)
        sums[1] += influence.dispersion * shares[:, ~shown].sum(axis=1)
        sums[2:] += shares.sum(axis=1), np.einsum("ij,ij->i", shares, shares)
    return sums


def _by_unit(influence: Influence, block: Block, labels: Index) -> tuple[Index, Matrix]:
    used = np.flatnonzero(labels >= 0)
    present, unit = np.unique(labels[used], return_inverse=True)
    sums = np.zeros((3, len(present), influence.directions.shape[0]))
    for own in influence.model.chunks(block.take(used), sums.shape[2]):
        moves, curved = own.along(influence.directions)
        members = scipy.sparse.eye_array(len(present), format="csc")[:, unit[own.cut]]
        sums += [members @ part.T for part in (moves, curved**2, curved)]
    return present, sums
