"""The rows that follow a model's training table: the next times, for each unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from regx.engine.arrays import Array, Vector
from regx.errors import RegxError
from regx.model.schema import Forecast, SavedModel
from regx.phrases import flag, listing
from regx.recipe.steps.written_time import WrittenTime
from regx.result import Finding, ResultTable

MAX_AHEAD = 100_000
MAX_ROWS = 10_000_000
# The starts of the years 1000 and 10000, in seconds since 1970. A year is written in four digits.
_START_OF_DATES = -30_610_224_000
_END_OF_DATES = 253_402_300_800


@dataclass(frozen=True)
class Future:
    """The next times of a model's series."""

    model: SavedModel
    forecast: Forecast
    times: Vector

    @classmethod
    def of(cls, model: SavedModel, ahead: Any) -> Self:
        """Return the next `ahead` times. Raises if the model has no time, or they are too many."""
        forecast = model.forecast
        if forecast is None:
            raise RegxError(
                "--ahead needs a model that was validated forward in time, and this one was not.",
                "give a table of rows to score, or train again with --time COLUMN.",
            )
        is_whole = isinstance(ahead, Integral) and not isinstance(ahead, bool)
        if not is_whole or not 1 <= ahead <= MAX_AHEAD:
            raise RegxError(
                f"--ahead must be a whole number from 1 to {MAX_AHEAD:,}, but is {ahead!r}."
            )
        ahead = int(ahead)
        if ahead * len(forecast.units) > MAX_ROWS:
            raise RegxError(
                f"--ahead {ahead} for {len(forecast.units):,} units is over {MAX_ROWS:,} rows.",
                f"ask for {MAX_ROWS // len(forecast.units):,} or fewer.",
            )
        return cls(model, forecast, _next_times(forecast, ahead))

    @property
    def units(self) -> int:
        return len(self.forecast.units) or 1

    @property
    def rows(self) -> int:
        return self.units * len(self.times)

    @property
    def lacking(self) -> list[str]:
        """The columns that the model needs, beside the time and the unit."""
        models = [self.model, *([self.model.known_units.model] if self.model.known_units else [])]
        needed = [name for model in models for name in model.recipe.sources]
        needed += [column.name for column in self.model.offsets.values()]
        known = {*self.forecast.columns, *self.forecast.unit_columns}
        return [name for name in dict.fromkeys(needed) if name not in known]

    def template(self) -> ResultTable:
        """Return a row for each unit and time, with blanks in the `lacking` columns."""
        times = _as_cells(self.forecast, self.times)
        table = {name: np.tile(cells, self.units) for name, cells in times.items()}
        labels = np.array(self.forecast.units, dtype=object).T
        for name, cells in zip(self.forecast.unit_columns, labels, strict=False):
            table[name] = np.repeat(cells, len(self.times))
        return table | {name: np.full(self.rows, np.nan) for name in self.lacking}

    def table(self) -> ResultTable:
        """Return the rows to score. Raises if the model needs more than the time and the unit."""
        if lacking := self.lacking:
            them = "it" if len(lacking) == 1 else "them"
            hint = f"add --template to write those rows, fill {them} in, and predict that table."
            if not self.model.offsets:
                hint += f" Or train a model without {them}: {flag('drop', *lacking)}."
            raise RegxError(
                f"the model also needs {listing(lacking, 20)} for the times ahead.", hint
            )
        return self.template()

    def findings(self) -> Iterator[Finding]:
        columns = list(self.forecast.columns)
        if self.forecast.beats_naive is False:
            message = "When it was tested, this model did not clearly beat the naive forecast."
            yield Finding("naive_is_as_good", [], message)
        if not self.forecast.step.is_regular:
            message = "Training's times were not evenly spaced, so the step is their median gap."
            yield Finding("irregular_times", columns, message, None, "note")
        if not self.forecast.is_series:
            message = (
                "Training had several rows at a time, so each prediction is for one such row, "
                "and is not their total."
            )
            yield Finding("rows_at_a_time", columns, message, None, "note")

    def summary(self) -> dict[str, Any]:
        ends = self.times[[0, -1]]
        cells, *parts = _as_cells(self.forecast, ends).values()
        first, last = map(str, self.forecast.step.written(ends) if parts else cells)
        return {"times": len(self.times), "units": self.units, "first": first, "last": last}


def _next_times(forecast: Forecast, ahead: int) -> Vector:
    """Return the next times, as seconds since 1970 or as the table's own numbers."""
    if len(forecast.columns) > 1 and forecast.written is None:
        raise RegxError(
            f"--ahead cannot tell which {listing(forecast.columns)} come next.",
            "give a table with those rows.",
        )
    is_date = forecast.step.is_date
    if is_date and not _START_OF_DATES <= forecast.last < _END_OF_DATES:
        raise RegxError("the model is damaged: forecast.last is no date.", "run regx cv again.")
    times = forecast.step.after(forecast.last, ahead)
    if is_date and times[-1] >= _END_OF_DATES:
        possible = np.count_nonzero(times < _END_OF_DATES)
        raise RegxError(
            f"--ahead {ahead} goes past the year 9999.", f"ask for {possible:,} or fewer."
        )
    return times


def _as_cells(forecast: Forecast, times: Vector) -> ResultTable:
    """Return the times in the columns that training had: dates in ISO form, numbers or words."""
    columns = {forecast.columns[0]: times}
    if forecast.step.is_date:
        columns = (forecast.written or WrittenTime(column=forecast.columns[0])).cells(times)
    for name, cells in columns.items():
        if cells.dtype.kind == "M":
            columns[name] = forecast.step.written(cells.astype(np.int64) / 1000)
        else:
            columns[name] = _tidied(cells) if cells.dtype.kind == "f" else cells.astype(object)
    return columns


def _tidied(numbers: Vector) -> Array:
    """Return whole numbers as integers, and others without the rounding error of their sums."""
    if np.all(numbers % 1 == 0) and np.abs(numbers).max() < 2**63:
        return numbers.astype(np.int64)
    return np.char.mod("%.13g", numbers).astype(float)
