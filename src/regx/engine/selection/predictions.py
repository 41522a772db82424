"""Row-by-row predictions, for the few results that moments cannot give."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block, Rows
from regx.engine.terms.basis import Basis


class LinearFits(NamedTuple):
    """Fit k of these predicts at_centre[k] + (z - centre) . slopes[k] for a row z on the basis.

    Measuring from a centre near the rows keeps the digits of columns that lie far from zero.
    """

    basis: Basis
    centre: Vector
    at_centre: Vector
    slopes: Matrix

    @staticmethod
    def of(paths: Sequence[CoefficientPath]) -> "LinearFits":
        """From paths of one point each, on one basis."""
        means = np.array([path.preparation.centre.mean[:-1] for path in paths])
        centre, slopes = np.median(means, axis=0), np.zeros_like(means)
        for row, path in zip(slopes, paths, strict=True):
            columns, values = path.preparation.on_basis(path.support, path.slopes)
            row[columns] = values[0]
        at_mean = np.array([path.at_mean[0] for path in paths])
        at_centre = at_mean - ((means - centre) * slopes).sum(axis=1)
        return LinearFits(paths[0].preparation.basis, centre, at_centre, slopes)

    def predictors(self, x: Matrix, fits: Index) -> Vector:
        """Each row's linear predictor under its own fit, before any offset."""
        return self.at_centre[fits] + self.basis.times(x, self.centre, self.slopes, fits)


def linear_predictors(path: CoefficientPath, block: Block) -> Vector:
    """Of a path of one point, with any offset."""
    fits = np.zeros(len(block.y), dtype=np.int64)
    return LinearFits.of([path]).predictors(block.x, fits) + block.offset_or_zeros


class Predicted(NamedTuple):
    """Rows of the table, each with its linear predictor."""

    rows: Index
    labels: Index
    y: Vector
    # With the offset.
    eta: Vector
    offset: Vector
    weights: Vector
    # 1, where the table has none.
    exposure: Vector
    # See `Family.precision`.
    precision: Vector

    def take(self, rows: Index | Mask | slice) -> "Predicted":
        columns: list[Array] = [np.array(column[rows]) for column in self]
        return Predicted(*columns)

    @staticmethod
    def joined(parts: Sequence["Predicted"]) -> "Predicted":
        return Predicted(*map(np.concatenate, zip(*parts, strict=True)))


def predictions(
    rows: Rows,
    family: Family,
    labels: Index,
    fits: Sequence[CoefficientPath],
    training_labels: int = 0,
) -> Iterator[tuple[Predicted, Matrix]]:
    """Predict each row by the fit that its label names; rows with a negative label are left out.

    Each block comes with its variables' lowest and highest values, over the rows whose label is
    below `training_labels`.
    """
    numbers = defaultdict(list)
    for k, fit in enumerate(fits):
        numbers[fit.preparation.basis].append(k)
    by_basis = [(np.array(own), LinearFits.of([fits[k] for k in own])) for own in numbers.values()]
    task = partial(_predict, family, by_basis, training_labels)
    for start, (block, ends) in rows.map(task, labels, "Predicting"):
        yield block._replace(rows=start + block.rows), ends


def _predict(
    family: Family,
    by_basis: list[tuple[Index, LinearFits]],
    training_labels: int,
    block: Block,
    labels: Index,
) -> tuple[Predicted, Matrix]:
    offset = block.offset_or_zeros
    eta = offset.copy()
    for numbers, fits in by_basis:
        own = np.isin(labels, numbers)
        eta[own] += fits.predictors(block.x[own], np.searchsorted(numbers, labels[own]))
    x = block.x[(labels >= 0) & (labels < training_labels)]
    ends = np.array([np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])
    exposure = np.ones(len(eta)) if block.exposure is None else block.exposure
    by_row = block.y, eta, offset, block.weights_or_ones, exposure, family.precision(block)
    return Predicted(np.arange(len(eta)), labels, *by_row).take(labels >= 0), ends
