"""What the saved model predicts for the table's own rows, when some of their cells are changed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.gaps import gap_tags
from regx.engine.inference.contrasts import Contrasts, evenly_spaced
from regx.engine.path import CoefficientPath
from regx.engine.selection.predictions import LinearFits
from regx.experiments.study import Study
from regx.targets.units import Moves, WhatIf

# Evenly spaced rows stand for a table that has more, or more cells.
MOST_ROWS = 10_000
MOST_CELLS = 400_000


class Setting(NamedTuple):
    """A column's value on every row: one `value` for all, or else each row's own plus a `step`."""

    # The words that follow the column's name: `at 5`, `100 more`.
    words: str
    value: float | None = None
    step: float = 0.0


class ModelOnRows:
    """A fit, with a sample of the table to try it on."""

    def __init__(self, study: Study, fit: CoefficientPath) -> None:
        sample = study.dataset.survey.sample().block
        count, width = sample.x.shape
        most = min(MOST_ROWS, MOST_CELLS / width)
        self.rows = sample.take(evenly_spaced(count, most, study.dataset.variables))
        self.shares: Vector = self.rows.weights_or_ones / self.rows.weights_or_ones.sum()
        self.variables = study.dataset.variables
        self.target = study.target
        self._fits = [LinearFits.of([output]) for output in fit.outputs]
        self._contrasts = Contrasts(fit.preparation, sample)
        self._coefficients = np.column_stack([output.coefficients[0] for output in fit.outputs])

    def effect(
        self, columns: tuple[int, ...], start: Setting, end: Setting, outcome: str
    ) -> float | None:
        """Return the model's own value of a comparison, taken as `regx effects` takes it.

        Return None for the gaps of several columns, which the model may treat apart.
        """
        if len(columns) > 1 and math.isnan(end.value or 0.0):
            return None
        if end.value is None:
            contrast = self._contrasts.nearest_slope(columns)
            contrast = replace(contrast, weights=end.step * contrast.weights)
        else:
            contrast = self._contrasts.between(columns, start.value, end.value)
        by_output = self._contrasts.on_features([contrast]) @ self._coefficients
        return float(self.target.linear_predictor(by_output, outcome)[0])

    def predictors(self, x: Matrix) -> Matrix:
        """Return the linear predictors, one column for each output, if the rows had these cells."""
        first_fit = np.zeros(len(x), dtype=np.int64)
        by_output = np.column_stack([fit.predictors(x, first_fit) for fit in self._fits])
        return by_output + self.rows.offset_or_zeros[:, None]

    @cached_property
    def unchanged(self) -> Matrix:
        """The linear predictors of the rows as they are."""
        return self.predictors(self.rows.x)


@dataclass(frozen=True)
class ColumnsOnRows:
    """What a model does with a column, or with near-copies. `TargetUnits` picks what to say."""

    model: ModelOnRows
    columns: tuple[int, ...]
    # Of several classes, the one whose chance is meant.
    outcome: str
    # Whether the model has a pair of these columns.
    act_together: bool

    def moves(self) -> Moves:
        """Return the columns' part of each row's linear predictor, less the median part."""
        model = self.model
        effects = (model.unchanged - self._at_typical_values())[:, 0]
        return Moves.about_median(effects, model.shares)

    def mean_change(self) -> float:
        """Return the mean absolute change in a prediction, if the columns had typical values."""
        change = self._expected(self.model.unchanged) - self._expected(self._at_typical_values())
        return float(self.model.shares @ np.abs(change))

    def what_if(self, start: Setting, end: Setting) -> WhatIf | None:
        """Average the predictions at two settings of a single column. None for near-copies."""
        if len(self.columns) > 1:
            return None
        # A level or a gap is judged on the rows that have it, whose outcomes the table shows.
        its_rows = self._rows_with(end.value)
        rows = np.ones(len(self.model.shares), dtype=bool) if its_rows is None else its_rows
        if not rows.any():
            return None
        return WhatIf(
            column=self.model.variables[self.columns[0]].name,
            outcome=self.outcome,
            start=start.words,
            end=end.words,
            before=self._average(start, rows),
            after=self._average(end, rows),
            is_over_all_rows=its_rows is None,
        )

    def at(self, value: float | None) -> Matrix:
        """Return every row's predictors with the first column at a value, or as it is for None.

        Near-copies take the values of the row that is nearest to that.
        """
        if value is None:
            return self.model.unchanged
        x = self.model.rows.x.copy()
        nearest = np.argsort(np.abs(x[:, self.columns[0]] - value))[0]
        x[:, self.columns] = x[nearest, self.columns]
        x[:, self.columns[0]] = value
        return self.model.predictors(x)

    @property
    def _is_category(self) -> bool:
        return self.model.variables[self.columns[0]].levels is not None

    def _rows_with(self, value: float | None) -> Mask | None:
        """Mark the rows that have this level, or this kind of gap. None for any other value."""
        values = self.model.rows.x[:, self.columns[0]]
        if value is not None and math.isnan(value):
            return np.asarray(np.isnan(values) & (gap_tags(values) == gap_tags(np.array([value]))))
        return np.asarray(values == value) if value is not None and self._is_category else None

    def _average(self, setting: Setting, rows: Mask) -> float:
        x = self.model.rows.x.copy()
        if setting.value is None:
            x[:, self.columns[0]] += setting.step
        else:
            x[:, self.columns[0]] = setting.value
        expected = self._expected(self.model.predictors(x))
        return float(np.average(expected[rows], weights=self.model.shares[rows]))

    def _expected(self, predictors: Matrix) -> Vector:
        return self.model.target.expected(predictors, self.outcome)

    def _at_typical_values(self) -> Matrix:
        """Return every row's predictors, with these columns fixed at one typical row's values.

        That row has the first column's median or, for a category, its commonest level.
        """
        x = self.model.rows.x.copy()
        values = x[:, self.columns[0]]
        if self._is_category:
            commonest = np.bincount(values.astype(np.int64)).argmax()
            row = np.argmax(values == commonest)
        else:
            middle = np.count_nonzero(~np.isnan(values)) // 2
            row = np.argsort(values, kind="stable")[middle]
        x[:, self.columns] = x[row, self.columns]
        return self.model.predictors(x)
