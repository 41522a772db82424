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
from regx.engine.inference.fitted_rows import RowModel, used_rows
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.splits import Splitter

# Past this many, neighbouring groups or times are merged. The merged units are still independent.
MOST_UNITS = 2000
# A window of S among T times has this many times T / S degrees of freedom. That is fewer than its
# variance alone would give, which makes up for its bias.
FREEDOM_PER_WINDOW = 0.8
FEWEST_PANEL_UNITS = 5


class Units(NamedTuple):
    """A division of the rows into `size` units, within which rows may share their errors."""

    # A "panel" is the labels that recur at each time. They are features, and do not split the rows.
    kind: Literal["rows", "groups", "times", "panel"]
    # Each row's group or time, or 0 where rows are independent; -1 for a row that is not used.
    labels: Index
    size: int

    @property
    def window(self) -> int:
        """The bandwidth of Newey and West's rule, in units of time; 1 for other kinds of unit."""
        if self.kind != "times":
            return 1
        return min(math.ceil(1.3 * math.sqrt(self.size)), max(self.size // 8, 1))


def units_of(splitter: Splitter, used: Index, panel: Index | None = None) -> list[Units]:
    """Return the one or two clusterings of the rows, from their split and any panel.

    `used` is 0 for the rows to use, and -1 for the others.
    """

    def numbered(kind: Literal["groups", "times", "panel"], codes: Index) -> Units:
        is_present = np.bincount(codes[used == 0], minlength=int(codes.max()) + 1) > 0
        count = int(is_present.sum())
        size = min(count, MOST_UNITS)
        unit_of_code = ((is_present.cumsum() - 1) * size // count).astype(np.int16)
        return Units(kind, np.where(used == 0, unit_of_code[codes], -1), size)

    if splitter.units is None or splitter.kind == "given":
        return [Units("rows", used, int(np.count_nonzero(used == 0)))]
    first = numbered("times" if splitter.kind == "time" else "groups", splitter.units)
    if splitter.groups is not None:
        return [first, numbered("groups", splitter.groups)]
    return [first] if panel is None else [first, numbered("panel", panel)]


@dataclass(frozen=True)
class Influence:
    """What is needed to compute each row's influence on some effects."""

    model: RowModel
    # A row for each effect, on the columns of `FittedRows.rows`. It may be sparse.
    directions: Any
    # On those columns, if rows are to be corrected for their leverage. Where levels are absorbed it
    # is a vector: the diagonal of their part alone.
    inverse_hessian: Matrix | None = None
    # The average ratio of a row's squared score to its curvature.
    dispersion: float = 1.0
    # The number of coefficients that were fitted.
    parameters: float = 0.0
    # Whether the fit follows time, so that the residuals of neighbouring times cancel.
    follows_time: bool = False


class Spread(NamedTuple):
    """What the rows' influences add up to. The arrays have an entry for each effect."""

    # The sum of the influences: Newton's step along the effect's direction.
    total: Vector
    variance: Vector
    freedom: Vector
    # The variance if each row's squared score were its curvature, as a likelihood expects.
    expected: Vector

    @property
    def margin(self) -> Vector:
        """Half the width of a 95% interval."""
        return np.asarray(stdtrit(np.maximum(self.freedom, 1), 0.975) * np.sqrt(self.variance))


def spread(influence: Influence, rows: Rows, divisions: Sequence[Units]) -> Spread:
    """Return the effects' sandwich variances, from one pass for each clustering of the rows.

    Under groups and time together, the variances add. In a panel, each effect has whichever
    interval is the wider: by its times, or by its labels.
    """
    if divisions[0].kind == "rows":
        return _spread_of_rows(influence, rows, divisions[0].labels)
    first = _spread_of_units(influence, rows, divisions[0])
    if len(divisions) == 1:
        return first
    second = _spread_of_units(influence, rows, divisions[1])
    if divisions[1].kind == "groups":
        freedom = np.minimum(first.freedom, second.freedom)
        return first._replace(variance=first.variance + second.variance, freedom=freedom)
    # A label's effect rests on one unit, and only time can show its error.
    is_wider = (second.freedom >= FEWEST_PANEL_UNITS) & (second.margin > first.margin)
    return first._replace(
        variance=np.where(is_wider, second.variance, first.variance),
        freedom=np.where(is_wider, second.freedom, first.freedom),
    )


def _spread_of_rows(influence: Influence, rows: Rows, labels: Index) -> Spread:
    """Return the spread where every row is independent of the others."""
    blocks = rows.map(partial(_sums_over_rows, influence), labels, "Taking errors")
    total, variance, shares, squared_shares = np.sum([sums for _, sums in blocks], axis=0)
    return Spread(total, variance, shares**2 / np.maximum(squared_shares, 1e-300), shares)


def _spread_of_units(influence: Influence, rows: Rows, units: Units) -> Spread:
    """Return the spread with errors clustered by group or, over time, by Newey and West's rule."""
    sums = np.zeros((3, units.size, influence.directions.shape[0]))
    blocks = rows.map(partial(_sums_by_unit, influence), units.labels, "Taking errors")
    for _, (present, of_block) in blocks:
        sums[:, present] += of_block
    influences, shares, root_shares = sums
    total = influences.sum(axis=0)
    expected = shares.sum(axis=0)
    count = np.count_nonzero(units.labels >= 0)
    correction = count / max(count - influence.parameters, 1.0)
    if units.kind == "times":
        # Newey and West's weights, which fall in a straight line, are those of overlapping windows.
        influences = _window_sums(influences, units.window)
        freedom = _effective_count(_window_sums(shares, units.window))
        freedom *= FREEDOM_PER_WINDOW / units.window
    else:
        # A group's share is as if half of its rows' noise were common.
        freedom = np.minimum(_effective_count(shares + root_shares**2), units.size - 1)
        correction *= (1 - 1 / count) * units.size / max(units.size - 1, 1)
    variance = correction * np.sum(influences**2, axis=0) / units.window
    if units.kind == "times" and influence.follows_time:
        # Only what the windows show beyond the usual noise is an estimate from few of them.
        usual = influence.dispersion * expected
        variance = np.maximum(variance, usual)
        share_beyond = np.maximum(1 - usual / np.maximum(variance, 1e-300), 1e-3)
        freedom = np.minimum(freedom / share_beyond**2, _effective_count(shares))
    return Spread(total, variance, freedom, expected)


def _window_sums(by_time: Matrix, window: int) -> Matrix:
    """Return the sum of each `window` consecutive rows, with those that overhang either end."""
    running = np.pad(by_time, ((window, window - 1), (0, 0))).cumsum(axis=0)
    return np.asarray(running[window:] - running[:-window])


def _effective_count(shares: Matrix) -> Vector:
    """Return the effective number of units for each column a of shares: sum(a)^2 / sum(a^2)."""
    return np.asarray(shares.sum(axis=0) ** 2 / np.maximum(np.sum(shares**2, axis=0), 1e-300))


def _sums_over_rows(influence: Influence, block: Block, labels: Index) -> Matrix:
    """Return a block's sums of influences, squared influences, shares and squared shares.

    A squared influence is divided by (1 - leverage)^2, which is HC3. Every row of a small absorbed
    level has a high leverage, which that would overdo, so there it is by 1 - leverage: HC2.
    """
    inverse_hessian = influence.inverse_hessian
    power = 1 if inverse_hessian is not None and inverse_hessian.ndim == 1 else 2
    sums = np.zeros((4, influence.directions.shape[0]))
    total, variance, total_share, squared_shares = sums
    for chunk in influence.model.chunks(used_rows(block, labels), len(total)):
        influences, root_shares = chunk.along(influence.directions)
        total += influences.sum(axis=1)
        shares = np.square(root_shares, out=root_shares)
        total_share += shares.sum(axis=1)
        squared_shares += np.einsum("ij,ij->i", shares, shares)
        unfitted = np.ones(len(chunk.scores))
        if inverse_hessian is not None:
            unfitted -= chunk.leverages(inverse_hessian)
        # A row that is fitted exactly hides its error, and is given the usual one.
        shows_error = unfitted > 1e-6
        inflation = shows_error / np.maximum(unfitted, 1e-6) ** power
        variance += np.square(influences, out=influences) @ inflation
        variance += influence.dispersion * shares[:, ~shows_error].sum(axis=1)
    return sums


def _sums_by_unit(influence: Influence, block: Block, labels: Index) -> tuple[Index, Matrix]:
    """Return a block's units, and three sums for each: of influences, shares and their roots."""
    present, unit_of_row = np.unique(labels[labels >= 0], return_inverse=True)
    effects = influence.directions.shape[0]
    sums = np.zeros((3, len(present), effects))
    for chunk in influence.model.chunks(used_rows(block, labels), effects):
        influences, root_shares = chunk.along(influence.directions)
        members = scipy.sparse.eye_array(len(present), format="csc")[:, unit_of_row[chunk.cut]]
        sums += [members @ by_row.T for by_row in (influences, root_shares**2, root_shares)]
    return present, sums
