"""Adding a term's parts into one lookup table, and making that fit for rows that are new."""

from collections.abc import Sequence

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.parts.part import Part
from regx.engine.terms.axis import Axis
from regx.engine.terms.term import Variable

# A curve's slope at an end is taken over its last segment, and over these shares of the rows.
END_SHARES = np.array([0.0, 0.1, 0.3])


def on_axes(part: Part, weights: Matrix, axes: Sequence[Axis]) -> Matrix:
    """Return a part's table for each row of weights, on axes that have all of its knots."""
    tables = part.table(weights).reshape(len(weights), *(axis.size for axis in part.axes))
    for position, (axis, finer) in enumerate(zip(part.axes, axes, strict=True), 1):
        along_last = np.moveaxis(tables, position, -1)
        tables = np.moveaxis(axis.interpolate(along_last, finer), -1, position)
    return tables.reshape(len(weights), -1)


def finished_table(
    table: Vector, axes: Sequence[Axis], shares: Vector, variables: Sequence[Variable]
) -> tuple[Vector, float]:
    """Return a table as it is saved, and the constant that was taken from it.

    It averages zero over the rows, whose `shares` are by cell, and is zero at levels and gaps that
    had none. A category's own effects are not centred, and an unseen level has that of any pool.
    """
    if len(axes) == 1 and axes[0].knots is None:
        levels = variables[axes[0].measure.column].levels or ()
        of_pool = table[levels.index(None)] if None in levels else 0.0
        return np.where((table == 0) & (shares == 0), of_pool, table), 0.0
    if axes[0].extends:
        table = _carried_on(table, axes[0], shares)
    mean = float(table @ shares)
    return np.where(_seen_cells(table, axes, shares, variables), table - mean, 0.0), mean


def _seen_cells(
    table: Vector, axes: Sequence[Axis], shares: Vector, variables: Sequence[Variable]
) -> Mask:
    """Mark the cells whose place on every axis is a knot, or a gap or named level that has rows.

    The `shares` may be of a sample, so a level that has values had rows too.
    """
    by_cell = shares.reshape([axis.size for axis in axes])
    is_seen = np.ones(by_cell.shape, dtype=bool)
    for position, axis in enumerate(axes):
        others = tuple(k for k in range(len(axes)) if k != position)
        has_rows = by_cell.sum(axis=others) > 0
        levels = variables[axis.measure.column].levels or ()
        if axis.knots is not None:
            has_rows[: len(axis.knots)] = True
        else:
            has_rows |= table.reshape(by_cell.shape).any(axis=others)
            has_rows &= [level is not None for level in levels]
        is_seen &= np.expand_dims(has_rows, others)
    return is_seen.ravel()


def _carried_on(table: Vector, axis: Axis, shares: Vector) -> Vector:
    """Return a curve that carries on beyond each end at a slope that its rows bear out.

    That is the gentlest of its slopes over the last few stretches, or zero if they differ in sign.
    A straight line stays as it is, and so does a flat end.
    """
    assert axis.knots is not None, "only a number's axis extends"
    knots = axis.knots[1:-1]
    values = table[1 : len(knots) + 1]
    if len(knots) < 3:
        return table
    below = shares[1 : len(knots) + 1].cumsum()
    slopes = np.zeros(2)
    for side, (end, at_shares) in enumerate([(0, END_SHARES), (len(knots) - 1, 1 - END_SHARES)]):
        inner = np.clip(np.searchsorted(below, at_shares * below[-1]), 1, len(knots) - 2)
        of_stretches = (values[inner] - values[end]) / (knots[inner] - knots[end])
        slopes[side] = np.median([0.0, of_stretches.min(), of_stretches.max()])
    slopes *= table[[0, len(knots) + 1]] != values[[0, -1]]
    table = table.copy()
    table[[0, len(knots) + 1]] = values[[0, -1]] + slopes * (axis.knots[[0, -1]] - knots[[0, -1]])
    return table
