"""Counting, ranking and centring the values of columns, in which a gap is NaN."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Index, Mask, Matrix, Vector


def without_gaps(values: Vector) -> Vector:
    return values[~np.isnan(values)]


def distinct(values: Vector) -> int:
    """Count the different values. A gap is not one."""
    return len(np.unique(without_gaps(values)))


def codes_of(values: NDArray[Any]) -> Index:
    """Replace each value by its index among the sorted distinct values."""
    return np.unique(values, return_inverse=True)[1]


def value_counts(values: NDArray[Any]) -> Index:
    """Count the rows of each different value. The gaps count as one value."""
    return np.unique(values, return_counts=True)[1]


def first_rows(values: NDArray[Any]) -> Index:
    """Return the first row that has each different value, in the rows' order."""
    return np.sort(np.unique(values, return_index=True)[1])


def means_by_code(codes: Index, values: Vector) -> Vector:
    return np.asarray(np.bincount(codes, values) / np.bincount(codes))


def centred_ranks(values: Vector) -> Vector:
    """Rank the values, with a mean of zero. Equal values share their average rank."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(sizes) - (sizes + len(values)) / 2)[codes])


def centred_columns(x: Matrix, rows: Mask | slice = slice(None)) -> Matrix:
    """Subtract from each column its mean on `rows`. A gap or an infinity becomes zero."""
    known = np.isfinite(x)
    x = np.where(known, x, 0.0)
    means = x[rows].sum(axis=0) / np.maximum(known[rows].sum(axis=0), 1)
    return np.where(known, x - means, 0.0)


def largest_first(scores: Vector) -> Index:
    """Return the positions in order of falling score. Ties keep their order."""
    return np.argsort(-scores, kind="stable")


def spaced_rows(count: int, most: int) -> slice:
    """Choose up to `most` evenly spaced rows out of `count`."""
    return slice(None, None, math.ceil(count / most))
