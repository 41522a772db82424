"""Row-by-row predictions, for the few results that moments cannot give."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.fitter import Design
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block, Rows
from regx.engine.terms.basis import Basis


class LinearFits(NamedTuple):
    """Fit k of these predicts at_centre[k] + (z - centre) . slopes[k] for a row z on the basis.

    Measuring from a centre near the rows keeps the digits of columns that lie far from zero.
    """

    centre: Vector
    at_centre: Vector
    slopes: Matrix

    @staticmethod
    def of(paths: Sequence[CoefficientPath]) -> "LinearFits":
        """From paths of one point each."""
        means = np.array([path.preparation.centre.mean[:-1] for path in paths])
        centre, slopes = np.median(means, axis=0), np.zeros_like(means)
        for row, path in zip(slopes, paths, strict=True):
            columns, values = path.preparation.on_basis(path.support, path.slopes)
            row[columns] = values[0]
        at_mean = np.array([path.at_mean[0] for path in paths])
        return LinearFits(centre, at_mean - ((means - centre) * slopes).sum(axis=1), slopes)

    @staticmethod
    def null(objective: Objective) -> "LinearFits":
        """The one fit with no features."""
        mean = objective.preparation.centre.mean[:-1]
        return LinearFits(mean, np.array([objective.null_intercept]), np.zeros((1, len(mean))))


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
    rows: Rows, design: Design, labels: Index, fits: LinearFits, training_labels: int = 0
) -> Iterator[tuple[Predicted, Matrix]]:
    """Predict each row by the fit that its label names; rows with a negative label are left out.

    Each block comes with its variables' lowest and highest values, over the rows whose label is
    below `training_labels`.
    """
    task = partial(_predict, design.basis, design.family, fits, training_labels)
    for start, (block, ends) in rows.map(task, labels, "Predicting"):
        yield block._replace(rows=start + block.rows), ends


def _predict(
    basis: Basis,
    family: Family,
    fits: LinearFits,
    training_labels: int,
    block: Block,
    labels: Index,
) -> tuple[Predicted, Matrix]:
    offset = block.offset_or_zeros
    eta = offset.copy()
    for cut, chunk in basis.expand_in_chunks(block):
        own = labels[cut]
        effects = np.einsum("ij,ij->i", chunk.x - fits.centre, fits.slopes[own])
        eta[cut] += fits.at_centre[own] + effects
    x = block.x[(labels >= 0) & (labels < training_labels)]
    ends = np.array([np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])
    exposure = np.ones(len(eta)) if block.exposure is None else block.exposure
    by_row = block.y, eta, offset, block.weights_or_ones, exposure, family.precision(block)
    return Predicted(np.arange(len(eta)), labels, *by_row).take(labels >= 0), ends
