"""Row-by-row predictions, for the few results that moments cannot give."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.predicted import Predicted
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


def predicted_rows(family: Family, fit: CoefficientPath, block: Block) -> Predicted:
    """By a path of one point."""
    zeros = np.zeros(len(block.y), dtype=np.int64)
    return _predict(family, _by_basis([fit]), [family.baseline(fit)], 0, block, zeros)[0]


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
    baselines = list(map(family.baseline, fits))
    task = partial(_predict, family, _by_basis(fits), baselines, training_labels)
    for start, (block, ends) in rows.map(task, labels, "Predicting"):
        yield block._replace(rows=start + block.rows), ends


# The numbers of the fits that share a basis, with those fits for each linear predictor.
_ByBasis = list[tuple[Index, list[LinearFits]]]


def _by_basis(fits: Sequence[CoefficientPath]) -> _ByBasis:
    numbers = defaultdict(list)
    for k, fit in enumerate(fits):
        numbers[fit.preparation.basis].append(k)
    return [
        (np.array(own), list(map(LinearFits.of, zip(*(fits[k].outputs for k in own), strict=True))))
        for own in numbers.values()
    ]


def _predict(
    family: Family,
    by_basis: _ByBasis,
    baselines: list[Any],
    training_labels: int,
    block: Block,
    labels: Index,
) -> tuple[Predicted, Matrix]:
    eta = np.repeat(block.offset_or_zeros[:, None], family.outputs, axis=1)
    for numbers, outputs in by_basis:
        own = np.isin(labels, numbers)
        x, places = block.x[own], np.searchsorted(numbers, labels[own])
        eta[own] += np.column_stack([fits.predictors(x, places) for fits in outputs])
    x = block.x[(labels >= 0) & (labels < training_labels)]
    ends = np.array([np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])
    rows = Predicted.of(block, labels, eta, family.distribution.precision(block)).take(labels >= 0)
    return family.row_by_row(rows, baselines), ends
