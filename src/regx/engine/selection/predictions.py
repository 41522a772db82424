"""Row-by-row predictions, for the few results that moments cannot give."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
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
    """Several fits on one basis, stacked so that each row can be predicted by a different one.

    Fit k predicts at_centre[k] + (z - centre) . slopes[k] for a row z on the basis. Measuring from
    a centre near the rows keeps the digits of columns that lie far from zero.
    """

    basis: Basis
    centre: Vector
    at_centre: Vector
    slopes: Matrix

    @staticmethod
    def of(paths: Sequence[CoefficientPath]) -> "LinearFits":
        """Gather paths that have one point and one linear predictor each, and share a basis."""
        means = np.array([path.preparation.centre.mean[:-1] for path in paths])
        centre = np.median(means, axis=0)
        slopes = np.zeros_like(means)
        for row, path in zip(slopes, paths, strict=True):
            columns, values = path.preparation.on_basis(path.support, path.slopes)
            row[columns] = values[0]
        at_mean = np.array([path.at_mean[0] for path in paths])
        at_centre = at_mean - ((means - centre) * slopes).sum(axis=1)
        return LinearFits(paths[0].preparation.basis, centre, at_centre, slopes)

    def predictors(self, x: Matrix, fits: Index) -> Vector:
        """Return the linear predictor of each row i under fit `fits[i]`, before any offset."""
        return self.at_centre[fits] + self.basis.times(x, self.centre, self.slopes, fits)


class _Predictor:
    """Predicts each row by the fit that its label names. The fits may be on different bases."""

    def __init__(self, family: Family, fits: Sequence[CoefficientPath]) -> None:
        self._family = family
        self._baselines = [family.baseline(fit) for fit in fits]
        labels_by_basis = defaultdict(list)
        for label, fit in enumerate(fits):
            labels_by_basis[fit.preparation.basis].append(label)
        # For each basis: the labels of its fits, and those fits for each linear predictor.
        self._by_basis: list[tuple[Index, list[LinearFits]]] = []
        for labels in labels_by_basis.values():
            by_output = zip(*(fits[label].outputs for label in labels), strict=True)
            self._by_basis.append((np.array(labels), [LinearFits.of(paths) for paths in by_output]))

    def predict(self, block: Block, labels: Index) -> Predicted:
        family = self._family
        predictors = np.repeat(block.offset_or_zeros[:, None], family.outputs, axis=1)
        for fit_labels, outputs in self._by_basis:
            on_basis = np.isin(labels, fit_labels)
            x = block.x[on_basis]
            which = np.searchsorted(fit_labels, labels[on_basis])
            predictors[on_basis] += np.column_stack([fit.predictors(x, which) for fit in outputs])
        rows = Predicted.of(block, labels, predictors, family.distribution.precision(block))
        return family.row_by_row(rows.take(labels >= 0), self._baselines)


def predicted_rows(family: Family, fit: CoefficientPath, block: Block) -> Predicted:
    """Return a block's rows with what a path of one point predicts for them."""
    return _Predictor(family, [fit]).predict(block, np.zeros(len(block.y), dtype=np.int64))


def predictions(
    rows: Rows,
    family: Family,
    labels: Index,
    fits: Sequence[CoefficientPath],
    describe: Callable[[Block, Index], Any] | None = None,
) -> Iterator[tuple[Predicted, Any]]:
    """Predict each row by the fit that its label names; rows with a negative label are left out.

    Each block comes with what `describe` makes of it and its labels, which spares another pass.
    """
    task = partial(_predict_and_describe, _Predictor(family, fits), describe)
    for start, (predicted, described) in rows.map(task, labels, "Predicting"):
        yield predicted._replace(rows=start + predicted.rows), described


def _predict_and_describe(
    predictor: _Predictor,
    describe: Callable[[Block, Index], Any] | None,
    block: Block,
    labels: Index,
) -> tuple[Predicted, Any]:
    return predictor.predict(block, labels), describe(block, labels) if describe else None
