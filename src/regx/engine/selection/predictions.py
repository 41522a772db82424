"""Row-by-row predictions, for the few results that moments cannot give."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block, Rows
from regx.engine.terms.basis import Basis
from regx.engine.terms.preparation import Preparation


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
    def constant(preparation: Preparation) -> "LinearFits":
        """The one fit that predicts the training mean."""
        mean = preparation.centre.mean
        return LinearFits(mean[:-1], mean[-1:], np.zeros((1, len(mean) - 1)))


class Predicted(NamedTuple):
    """One block's labelled rows. `ends` has each variable's lowest and highest value."""

    rows: Index
    labels: Index
    y: Vector
    prediction: Vector
    weights: Vector
    ends: Matrix


def predictions(
    rows: Rows, basis: Basis, labels: Index, fits: LinearFits, training_labels: int = 0
) -> Iterator[Predicted]:
    """Predict each row by the fit that its label names; rows with a negative label are left out.

    Only rows whose label is below `training_labels` count towards `Predicted.ends`.
    """
    for start, block in rows.map(
        partial(_predict, basis, fits, training_labels), labels, "Predicting"
    ):
        yield block._replace(rows=start + block.rows)


def _predict(
    basis: Basis, fits: LinearFits, training_labels: int, block: Block, labels: Index
) -> Predicted:
    prediction = np.empty(len(labels))
    for cut, chunk in basis.expand_in_chunks(block):
        own = labels[cut]
        effects = np.einsum("ij,ij->i", chunk.x - fits.centre, fits.slopes[own])
        prediction[cut] = fits.at_centre[own] + effects
    x = block.x[(labels >= 0) & (labels < training_labels)]
    ends = np.array([np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])
    used = np.flatnonzero(labels >= 0)
    weights = np.ones(len(used)) if block.weights is None else block.weights[used]
    return Predicted(used, labels[used], block.y[used], prediction[used], weights, ends)
