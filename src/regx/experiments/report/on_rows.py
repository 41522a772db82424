"""What the saved model predicts for the table's own rows, when some of their cells are changed."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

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
        self._variables = study.dataset.variables
        self._target = study.target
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
        chances = self._target.expected(self._predictors(x), outcome)
        return float(np.average(chances[rows], weights=self.shares[rows]))

    def change_in_chance(self, columns: Sequence[int], outcome: str) -> float:
        """How far some columns move a row's chance on average, from that with middling values."""
        both = self._as_they_are, self._with_middling(columns)
        now, otherwise = (self._target.expected(predictors, outcome) for predictors in both)
        return float(self.shares @ np.abs(now - otherwise))

    def fitted(self, outcome: str) -> Vector:
        """Each row's linear predictor: for an `outcome`, its log odds against the reference."""
        return self._target.linear_predictor(self._as_they_are, outcome)

    def contributions(self, columns: Sequence[int]) -> Vector:
        """How far some columns move each row's linear predictor, against the middle row's."""
        moves = (self._as_they_are - self._with_middling(columns))[:, 0]
        middle = np.quantile(moves, 0.5, weights=self.shares, method="inverted_cdf")
        return np.asarray(moves - middle)

    def _with_middling(self, columns: Sequence[int]) -> Matrix:
        """The predictors, if the columns were as on a row with the first's middle value."""
        x = self._rows.x.copy()
        values = x[:, columns[0]]
        if self._variables[columns[0]].levels is None:
            row = np.argsort(values, kind="stable")[np.count_nonzero(~np.isnan(values)) // 2]
        else:
            row = np.argmax(values == np.bincount(values.astype(np.int64)).argmax())
        x[:, columns] = x[row, columns]
        return self._predictors(x)

    @cached_property
    def _as_they_are(self) -> Matrix:
        return self._predictors(self._rows.x)

    def _predictors(self, x: Matrix) -> Matrix:
        first = np.zeros(len(x), dtype=np.int64)
        by_output = np.column_stack([fit.predictors(x, first) for fit in self._fits])
        return by_output + self._rows.offset_or_zeros[:, None]
