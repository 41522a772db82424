"""What the saved model predicts for the table's own rows, when some of their cells are changed."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from regx.caching import cached_property
from regx.engine.arrays import Mask, Matrix, Vector
from regx.engine.inference.contrasts import Contrast, Contrasts, evenly_spaced
from regx.engine.path import CoefficientPath
from regx.engine.selection.predictions import LinearFits
from regx.experiments.study import Study
from regx.targets.units import Effect, Moves

# Evenly spaced rows stand for a table that has more, or more cells.
MOST_ROWS = 10_000
MOST_CELLS = 400_000
# The step in a linear predictor over which a slope is measured.
NUDGE = 1e-4
# A curve's height at one value rests on about this share of the rows.
NEARBY_SHARE = 0.2
MOST_GROWTH = 2.0


class Setting(NamedTuple):
    """A column's value on every row: one `value` for all, or else each row's own plus a `step`."""

    value: float | None = None
    step: float = 0.0
    # The values of the columns that go with it. By default they are those of the nearest row.
    others: tuple[float, ...] = ()


AS_IT_IS = Setting()


class ModelOnRows:
    """A fit, with a sample of the table to try it on."""

    def __init__(self, study: Study, fit: CoefficientPath) -> None:
        self.sample = study.dataset.survey.sample().block
        count, width = self.sample.x.shape
        most = min(MOST_ROWS, MOST_CELLS / width)
        self.rows = self.sample.take(evenly_spaced(count, most, study.dataset.variables))
        self.shares: Vector = self.rows.weights_or_ones / self.rows.weights_or_ones.sum()
        self.variables = study.dataset.variables
        self.target = study.target
        self.table_rows = study.dataset.rows.count
        # Of the effects' intervals.
        self.normal_quantile = float(ndtri((1 + study.config.effects.level) / 2))
        self.preparation = fit.preparation
        # The wording of effects on one outcome.
        self.units = cache(partial(study.target.units, self.sample))
        self._fits = [LinearFits.of([output]) for output in fit.outputs]
        self._contrasts = Contrasts(fit.preparation, self.sample)
        self._coefficients = np.column_stack([output.coefficients[0] for output in fit.outputs])
        basis = fit.preparation.basis
        used = np.unique(fit.preparation.terms[self._coefficients.any(axis=1)]).tolist()
        # The columns of each term that the fit uses, by the term's number.
        self.terms = {k: {k} if basis.plain else set(basis.terms[k].columns) for k in used}

    def terms_with(self, columns: Collection[int]) -> list[int]:
        return [k for k, of_term in self.terms.items() if not of_term.isdisjoint(columns)]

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
        return float(self.values_of([contrast], outcome)[0])

    def values_of(self, contrasts: list[Contrast], outcome: str) -> Vector:
        """Return the model's own value of each of some contrasts on its preparation."""
        by_output = self._contrasts.on_features(contrasts) @ self._coefficients
        return self.target.linear_predictor(by_output, outcome)

    def part(self, terms: Collection[int], x: Matrix) -> Matrix:
        """Return what some terms add to each linear predictor, if the rows had these cells."""
        basis = self.preparation.basis
        by_output = np.zeros((len(self._fits), len(x)))
        for total, fit in zip(by_output, self._fits, strict=True):
            for k in terms:
                total += basis.terms[k].evaluate(x, fit.slopes[0, basis.columns_of(k)])
        return by_output.T

    @cached_property
    def unchanged(self) -> Matrix:
        """The linear predictors of the rows as they are, with a column for each output."""
        first_fit = np.zeros(len(self.shares), dtype=np.int64)
        by_output = np.column_stack([fit.predictors(self.rows.x, first_fit) for fit in self._fits])
        return by_output + self.rows.offset_or_zeros[:, None]

    def movement(self, parts: Matrix, outcome: str) -> float:
        """Return how far some parts of the rows' linear predictors move a prediction on average."""
        units = self.units(outcome)
        if not units.is_averaged:
            return units.movement(Moves.about_median(parts[:, 0], self.shares), self.unchanged)
        without = self.expected(self.unchanged - parts, outcome)
        return float(self.shares @ np.abs(self.expected(self.unchanged, outcome) - without))

    def expected(self, predictors: Matrix, outcome: str) -> Vector:
        return self.target.expected(predictors, outcome)


@dataclass(frozen=True)
class ColumnsOnRows:
    """What a model does with a column, or with columns that go together."""

    model: ModelOnRows
    columns: tuple[int, ...]
    # Of several classes, the one whose chance is meant.
    outcome: str
    # Which of the model's rows are averaged over.
    among: Mask | bool = True

    def movement(self) -> float:
        """Return how far the rows' predictions are from those at the columns' typical values."""
        parts = self.model.unchanged - self._at(self._typical)
        return self.model.movement(parts, self.outcome)

    def average(self, setting: Setting) -> float:
        """Return the rows' average prediction at a setting."""
        return self._by_shift(self._at(setting))(0.0)

    def average_change(self, start: Setting, end: Setting, effect: Effect) -> Effect:
        """Return an effect on the fitted scale as the change in the average prediction.

        The model says how the rows differ at each setting. At the second, they are all shifted
        alike, until their linear predictors have changed by the effect on average. The interval
        also allows for the doubt in the first average, which is all there is as the second nears
        0 or 100%.
        """
        if math.isnan(effect.estimate):
            return effect
        before = self._at(start)
        after = self._at(end)
        own_changes = self._shares[None] @ (after - before)
        own_effect = float(self.model.target.linear_predictor(own_changes, self.outcome)[0])
        if own_effect:
            # The penalty has shrunk the effects on the other classes about as much as this one.
            growth = min(max(effect.estimate / own_effect, 1.0), MOST_GROWTH)
            after = after + (growth - 1) * own_changes
            own_effect *= growth
        at_start, at_end = map(self._by_shift, (before, after))
        average = at_start(0.0)
        change = at_end(effect.estimate - own_effect) - average
        if not effect.has_interval:
            return effect._replace(estimate=change)
        low, high = (at_end(size - own_effect) - average for size in effect[1:])
        slope = _slope(at_start, 0.0)
        flattening = 1 - (_slope(at_end, effect.estimate - own_effect) / slope) ** 2
        variance = max(flattening, 0.0) * slope * self._dispersion / self._rows_at(start)
        margin = self.model.normal_quantile * math.sqrt(variance)
        return Effect(change, _further(change, low, -margin), _further(change, high, margin))

    def _by_shift(self, predictors: Matrix) -> Callable[[float], float]:
        """Return the rows' average prediction, by the shift in the outcome's linear predictor."""
        expected = self.model.target.expected_by_shift(predictors, self.outcome)
        return lambda shift: float(self._shares @ expected(shift))

    @cached_property
    def _dispersion(self) -> float:
        """The rows' variance about their predictions, over the slope: about 1 for a class."""
        model = self.model
        y = model.rows.y
        if self.outcome:
            y = 1.0 * (y == model.target.output_names.index(self.outcome))
        squares = (y - model.expected(model.unchanged, self.outcome)) ** 2
        return float(self._shares @ squares) / _slope(self._by_shift(model.unchanged), 0.0)

    def _rows_at(self, setting: Setting) -> float:
        """Return about how many of the table's rows tell the average at a setting."""
        first = self.columns[0]
        share = 1.0
        if setting.value is not None:
            share = float(self._shares @ (self.model.rows.x[:, first] == setting.value))
            if self.model.variables[first].levels is None:
                share = max(share, NEARBY_SHARE)
        rows = self.model.table_rows / len(self._shares) / float(self._shares @ self._shares)
        return max(share * rows, 1.0)

    @cached_property
    def _shares(self) -> Vector:
        shares = self.model.shares * self.among
        return np.asarray(shares / shares.sum())

    @cached_property
    def _terms(self) -> list[int]:
        return self.model.terms_with(self.columns)

    @cached_property
    def _other_terms(self) -> Matrix:
        """The rows' linear predictors, without the terms of these columns."""
        return self.model.unchanged - self.model.part(self._terms, self.model.rows.x)

    @cached_property
    def _at(self) -> Callable[[Setting], Matrix]:
        """`_predictors`, which keeps its last results: one setting starts many comparisons."""
        return lru_cache(2)(self._predictors)

    def _predictors(self, setting: Setting) -> Matrix:
        """Return every row's linear predictors at a setting."""
        if setting == AS_IT_IS or not self._terms:
            return self.model.unchanged
        return self._other_terms + self.model.part(self._terms, self.cells(setting))

    def cells(self, setting: Setting) -> Matrix:
        """Return the model's rows with the columns at a setting."""
        x = self.model.rows.x.copy()
        first, *others = self.columns
        if setting.value is None:
            x[:, first] += setting.step
        else:
            if others:
                nearest = np.argmin(np.nan_to_num(np.abs(x[:, first] - setting.value), nan=np.inf))
                x[:, others] = setting.others or x[nearest, others]
            x[:, first] = setting.value
        return x

    @property
    def _typical(self) -> Setting:
        """The values of the row with the first column's median or, of a category, its mode."""
        x = self.model.rows.x
        first, *others = self.columns
        values = x[:, first]
        if self.model.variables[first].levels is not None:
            row = np.argmax(values == np.bincount(values.astype(np.int64)).argmax())
        else:
            row = np.argsort(values, kind="stable")[np.count_nonzero(~np.isnan(values)) // 2]
        return Setting(values[row], others=tuple(x[row, others]))


def _slope(average: Callable[[float], float], shift: float) -> float:
    """Return how fast an average prediction rises with the shift."""
    return max((average(shift + NUDGE) - average(shift)) / NUDGE, 1e-12)


def _further(estimate: float, end: float, margin: float) -> float:
    """Return an interval's end, moved out by a further `margin`, which has the sign of that side.

    The margin is doubt in how large a change is, and not in its sign. So it never passes zero.
    """
    added = math.hypot(end - estimate, margin) - abs(end - estimate)
    if end * margin < 0:
        return end * math.exp(-added / abs(end))
    return end + math.copysign(added, margin)
