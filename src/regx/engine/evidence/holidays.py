"""Finding holidays: days on which the residuals stand out in the same way year after year.

A holiday is a date, such as 25 December, or a weekday of a month, such as November's fourth
Thursday. Either is seven cells in the table of days of the year by weekdays.
"""

import math
from collections.abc import Iterator

import numpy as np

from regx.engine.arrays import Index, Matrix
from regx.engine.evidence.model import Model
from regx.engine.parts.part import Part, Role
from regx.engine.terms.axis import Axis, Measure
from regx.phrases import DAYS_BEFORE_MONTH

DAYS = 366
WEEK = 7
# A holiday's effect must be so many standard errors, going by how its years differ.
LEAST_T = 4.0
# The years' spread is pooled with that of ordinary days, which counts as so many years.
PRIOR_YEARS = 3.0
MOST_HOLIDAYS = 40


def _cells() -> Index:
    """Return each possible holiday's cells: the dates first, and then the weekdays of months.

    Those are a month's first to fourth, its last, and the day after each of these.
    """
    week = np.arange(WEEK)
    dates = WEEK * np.arange(DAYS)[:, None] + week
    months = np.array(DAYS_BEFORE_MONTH)
    starts = np.append(months[:-1, None] + WEEK * np.arange(4), months[1:] - WEEK)
    days = (np.append(starts, starts + 1)[:, None] + week) % DAYS
    moving = WEEK * days[:, None, :] + week[:, None]
    return np.vstack([dates, moving.reshape(-1, WEEK)])


class Holidays:
    """Proposes a part for each day that stands out in a model's residuals."""

    def __init__(
        self, x: Matrix, time: Measure, day_of_year: Measure, weekdays: Axis, *, can_move: bool
    ) -> None:
        """A holiday that can move is an interaction of two columns."""
        self._axes = Axis(day_of_year, DAYS + 1, np.arange(1.0, DAYS + 1)), weekdays
        self._cells = _cells()[: None if can_move else DAYS]
        self._is_dated = ~np.isnan(day_of_year.of(x))
        dated = x[self._is_dated]
        day = day_of_year.of(dated).astype(np.int64) - 1
        year = np.round(time.of(dated) - day / DAYS).astype(np.int64)
        cell = WEEK * day + weekdays.measure.of(dated).astype(np.int64)
        days, self._day_of_row = np.unique(year * DAYS * WEEK + cell, return_inverse=True)
        self._cell_of_day = days % (DAYS * WEEK)
        self._is_taken = np.zeros(DAYS * WEEK, dtype=bool)
        self._room = MOST_HOLIDAYS

    def standing_out(self, model: Model) -> Iterator[Part]:
        """Yield new holidays, the clearest first. No day belongs to two."""
        residuals = self._residuals_of_days(model)
        powers = np.stack([np.ones_like(residuals), residuals, residuals**2])
        by_cell = np.zeros((DAYS * WEEK, *powers.shape[:2]))
        np.add.at(by_cell, self._cell_of_day, np.moveaxis(powers, -1, 0))
        years, totals, squares = np.moveaxis(by_cell[self._cells].sum(axis=1), 1, 0)
        explained = totals**2 / np.maximum(years, 1)
        spread = (squares - explained + PRIOR_YEARS) / (years - 1 + PRIOR_YEARS)
        t = np.sqrt(explained / spread * (years > 1)).max(axis=1)
        has_days = by_cell[:, 0, 0] > 0
        for k in np.argsort(-t, kind="stable")[: np.count_nonzero(t > LEAST_T)].tolist():
            cells = self._cells[k][has_days[self._cells[k]]]
            if self._room and self._is_taken[cells].mean() < 0.5:
                self._is_taken[cells] = True
                self._room -= 1
                yield self._part(k)

    def _residuals_of_days(self, model: Model) -> Matrix:
        """Return each day's residual in each predictor, in units of an ordinary day's."""
        by_row = model.fit.sums.by_row
        assert by_row is not None, "a model's rows are held"
        scores, curvatures = (
            np.array([np.bincount(self._day_of_row, row[self._is_dated]) for row in weighted])
            for weighted in (
                by_row.scores * model.rows.weights,
                by_row.curvatures * model.rows.weights,
            )
        )
        residuals = scores / np.sqrt(curvatures + 1e-300)
        # The mean absolute value of a normal is 0.8 of its deviation.
        return np.asarray(
            0.8 * residuals / (np.abs(residuals).mean(axis=1, keepdims=True) + 1e-300)
        )

    def _part(self, k: int) -> Part:
        days, weekdays = np.divmod(self._cells[k], WEEK)
        table = np.zeros([axis.size for axis in self._axes])
        table[days, weekdays] = 1.0
        bar = math.log(len(self._cells))
        if k < DAYS:
            return Part(Role.HOLIDAY, self._axes[:1], table[None, :, 0], band=k, bar=bar)
        return Part(Role.HOLIDAY, self._axes, table.reshape(1, -1), band=k, bar=bar)
