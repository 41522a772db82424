"""Row-by-row predictions, for the few results that moments cannot give."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.basis import Basis
from regx.engine.paths import CoefficientPath
from regx.engine.rows import Block, Rows


class Planes(NamedTuple):
    """Fit k predicts levels[k] + (z - centre) . slopes[k] for a row z on the basis."""

    centre: Vector
    levels: Vector
    slopes: Matrix

    @staticmethod
    def of(fits: Sequence[CoefficientPath]) -> "Planes":
        """From paths of one point each."""
        means = np.array([fit.preparation.centre.mean for fit in fits])
        centre, slopes = np.median(means[:, :-1], axis=0), np.zeros_like(means[:, :-1])
        for row, fit in zip(slopes, fits, strict=True):
            columns, values = fit.preparation.on_basis(fit.support, fit.slopes)
            row[columns] = values[0]
        return Planes(
            centre, means[:, -1] - ((means[:, :-1] - centre) * slopes).sum(axis=1), slopes
        )


class Predicted(NamedTuple):
    """One block's labelled rows, with the range of each variable over those that are `ranged`."""

    rows: Index
    labels: Index
    y: Vector
    prediction: Vector
    weights: Vector
    ends: Matrix


def predictions(
    rows: Rows, basis: Basis, labels: Index, planes: Planes, ranged: int = 0
) -> Iterator[Predicted]:
    """Predict each row by the plane that its label names. Labels below `ranged` give the range."""
    for start, block in rows.map(partial(_predict, basis, planes, ranged), labels, "Predicting"):
        yield block._replace(rows=start + block.rows)


def _predict(basis: Basis, planes: Planes, ranged: int, block: Block, labels: Index) -> Predicted:
    prediction = np.empty(len(labels))
    for cut, chunk in basis.expand_in_chunks(block):
        own = labels[cut]
        effects = np.einsum("ij,ij->i", chunk.x - planes.centre, planes.slopes[own])
        prediction[cut] = planes.levels[own] + effects
    x = block.x[(labels >= 0) & (labels < ranged)]
    ends = np.array([np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])
    used = np.flatnonzero(labels >= 0)
    weights = np.ones(len(used)) if block.weights is None else block.weights[used]
    return Predicted(used, labels[used], block.y[used], prediction[used], weights, ends)
