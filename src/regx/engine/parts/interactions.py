"""The parts of terms in several columns: products of their shapes, and ratios or differences."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.parts.column import Column
from regx.engine.parts.number import RESOLUTIONS, Number
from regx.engine.parts.part import Part, Role
from regx.engine.terms.axis import Measure


class Band(NamedTuple):
    """A range of a term's components, by falling prior variance, on axes of so many knots."""

    resolution: int
    rough: bool
    first: int
    last: int


# By the number of axes. A ratio or a difference has one.
BANDS = {
    1: (Band(17, False, 0, 6), Band(33, True, 3, 32)),
    2: (Band(9, False, 0, 16), Band(17, True, 6, 80), Band(33, True, 80, 300)),
    3: (Band(5, False, 0, 32), Band(9, True, 12, 160)),
    4: (Band(5, False, 0, 40), Band(5, True, 20, 160)),
}
# A table gets fewer knots if it would have more cells than this, and a monotone one more features.
MOST_CELLS = 2500
MOST_MONOTONE_FEATURES = 110
# A pair that the user names may have so many cells, at the fewest knots.
MOST_NAMED_CELLS = 10_000
# Of so many pairs of numbers that correlate at least this much, the ratio or difference is tried.
MOST_RATIOS = 20
LEAST_CORRELATION = 0.6
FEWEST_VALUES = 10


def leading_products(variances: Sequence[Vector], first: int, last: int) -> tuple[Index, ...]:
    """Return for each axis its component in each of a range of products, by falling variance."""
    products = reduce(np.multiply.outer, (of_axis[:last] for of_axis in variances))
    # Products that differ only by rounding keep their order.
    order = np.argsort(-np.log(products).round(8), axis=None, kind="stable")
    return np.unravel_index(order[first:last], products.shape)


def interaction(columns: Sequence[Column], band: int, *, is_named: bool = False) -> Part | None:
    """Return a band of the term in these columns, or None if it has no such band."""
    if band >= len(BANDS[len(columns)]):
        return None
    finest, rough, first, last = BANDS[len(columns)][band]
    resolution = _resolution(columns, finest, MOST_CELLS)
    if resolution is None and is_named:
        resolution = _resolution(columns, RESOLUTIONS[-1], MOST_NAMED_CELLS)
    if resolution is None:
        return None
    components = [column.components(resolution, rough=rough) for column in columns]
    chosen = leading_products([of_axis.variances for of_axis in components], first, last)
    if not len(chosen[0]):
        return None
    tables = _outer([of.shapes[k] for of, k in zip(components, chosen, strict=True)])
    return Part(Role.INTERACTION, tuple(of.axis for of in components), tables, band)


def monotone_interaction(columns: Sequence[Column]) -> Part | None:
    """Return a term that is monotone in each column that must be, for weights of zero or more.

    A feature is a ramp along each such column, at one place of each of the others. Where several
    ramps multiply, each is measured from its lowest end, so that none changes another's sign.
    """
    resolution = _resolution(columns, 9, MOST_MONOTONE_FEATURES)
    if resolution is None:
        return None
    is_alone = sum(bool(column.direction) for column in columns) == 1
    shapes = []
    for column in columns:
        if isinstance(column, Number) and column.direction:
            ramps = column.ramps(resolution)
            shapes.append(ramps if is_alone else ramps - ramps.min(axis=1, keepdims=True))
        else:
            prior = column.prior(column.axis(resolution), rough=True)
            shapes.append(np.eye(len(prior))[prior.diagonal() > 0])
    chosen = np.indices([len(of_axis) for of_axis in shapes]).reshape(len(shapes), -1)
    tables = _outer([of_axis[k] for of_axis, k in zip(shapes, chosen, strict=True)])
    axes = tuple(column.axis(resolution) for column in columns)
    return Part(Role.INTERACTION, axes, tables, low=0.0) if len(tables) else None


def _resolution(columns: Sequence[Column], finest: int, most_cells: int) -> int | None:
    """Return the most knots, up to `finest`, at which a table has no more than so many cells."""
    for resolution in RESOLUTIONS[RESOLUTIONS.index(finest) :]:
        if math.prod(column.axis(resolution).size for column in columns) <= most_cells:
            return resolution
    return None


def _outer(shapes: Sequence[Matrix]) -> Matrix:
    """Return a table for each row of the axes' shapes: their outer product, as a row of cells."""
    tables, *further = shapes
    for of_axis in further:
        tables = (tables[:, :, None] * of_axis[:, None]).reshape(
            len(tables), -1 if len(tables) else 0
        )
    return tables


def ratios_and_differences(
    columns: Sequence[Column], x: Matrix, weights: Vector
) -> Iterator[Measure]:
    """Yield for each of the most correlated pairs of numbers their ratio, or else their difference.

    A ratio needs a divisor above zero. A difference is between columns in the same deviations.
    """
    numbers = [
        column
        for column in columns
        if isinstance(column, Number)
        and len(column.values) > FEWEST_VALUES
        and not column.direction
    ]
    if len(numbers) < 2:
        return
    lows, highs = np.array([(number.low, number.high) for number in numbers]).T
    z = (np.clip(x[:, [number.measure.column for number in numbers]], lows, highs) - lows) / (
        highs - lows
    )
    z = np.nan_to_num(z - weights @ np.nan_to_num(z) / (weights @ ~np.isnan(z)))
    covariances = z.T @ (z * weights[:, None])
    deviations = np.sqrt(covariances.diagonal())
    correlations = np.triu(covariances / np.outer(deviations, deviations), 1)
    deviations *= highs - lows
    for flat in np.argsort(-np.abs(correlations), axis=None, kind="stable")[:MOST_RATIOS]:
        i, j = np.unravel_index(flat, correlations.shape)
        correlation = correlations[i, j]
        if abs(correlation) < LEAST_CORRELATION:
            return
        if numbers[j].values[0] <= 0 < numbers[i].values[0]:
            i, j = j, i
        first, second = numbers[i], numbers[j]
        is_ratio = correlation > 0 and first.values[0] >= 0 and second.values[0] > 0
        times = float(f"{math.copysign(deviations[i] / deviations[j], correlation):.2g}")
        yield Measure(first.measure.column, second.measure.column, None if is_ratio else times)
