"""What the saved model predicts for the table's own rows, when some of their cells are changed."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.gaps import gap_tags
from regx.engine.path import CoefficientPath
from regx.engine.selection.predictions import LinearFits
from regx.experiments.study import Study

# Evenly spaced rows stand for a table that has more, or more cells.
MOST_ROWS = 10_000
MOST_CELLS = 400_000


class Setting(NamedTuple):
    """A column's value on every row: one `value` for all, or else each row's own plus a `step`."""

    value: float | None = None
    step: float = 0.0


class ModelOnRows:
    def __init__(self, study: Study, fit: CoefficientPath) -> None:
        sample = study.dataset.survey.sample()[1]
        step = max(-(-len(sample.y) // MOST_ROWS), -(-sample.x.size // MOST_CELLS))
        self._rows = sample.take(slice(None, None, step))
        self._fits = [LinearFits.of([output]) for output in fit.outputs]
        self._classes = study.dataset.reading.classes
        self.shares: Vector = self._rows.weights_or_ones / self._rows.weights_or_ones.sum()

    def rows_with(self, column: int, value: float) -> Mask:
        """The rows that have this level, or this kind of gap."""
        values = self._rows.x[:, column]
        if np.isnan(value):
            (tag,) = gap_tags(np.array([value]))
            return np.asarray(np.isnan(values) & (gap_tags(values) == tag))
        return np.asarray(values == value)

    def mean_chance(self, column: int, setting: Setting, outcome: str, rows: Mask) -> float:
        """Some rows' average chance of the positive class, or of one `outcome` of several."""
        x = self._rows.x.copy()
        x[:, column] = x[:, column] + setting.step if setting.value is None else setting.value
        predictors = self._predictors(x)
        if outcome:
            chances = softmax(predictors, axis=1)[:, self._class(outcome)]
        else:
            chances = expit(predictors[:, 0])
        return float(np.average(chances[rows], weights=self.shares[rows]))

    def fitted(self, outcome: str) -> Vector:
        """Each row's linear predictor: for an `outcome`, its log odds against the reference."""
        return self._against_reference(self._as_they_are, outcome)

    def contributions(self, columns: Sequence[int], outcome: str) -> Vector:
        """How far some columns move each row's linear predictor from that with middling values."""
        x = self._rows.x.copy()
        x[:, columns] = x[np.ix_([self._middling_row(columns)], columns)]
        moves = self.fitted(outcome) - self._against_reference(self._predictors(x), outcome)
        middle = np.quantile(moves, 0.5, weights=self.shares, method="inverted_cdf")
        return np.asarray(moves - middle)

    def _middling_row(self, columns: Sequence[int]) -> int:
        values = self._rows.x[:, columns[0]]
        return int(np.argsort(values, kind="stable")[np.count_nonzero(~np.isnan(values)) // 2])

    @cached_property
    def _as_they_are(self) -> Matrix:
        return self._predictors(self._rows.x)

    def _predictors(self, x: Matrix) -> Matrix:
        first = np.zeros(len(x), dtype=np.int64)
        by_output = np.column_stack([fit.predictors(x, first) for fit in self._fits])
        return by_output + self._rows.offset_or_zeros[:, None]

    def _against_reference(self, predictors: Matrix, outcome: str) -> Vector:
        if not (outcome and self._classes):
            return predictors[:, 0]
        return predictors[:, self._class(outcome)] - predictors[:, self._classes.reference]

    def _class(self, outcome: str) -> int:
        return self._classes.names.index(outcome) if self._classes else 0
