"""The rows that follow a model's training table: the next times, for each unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from regx.engine.arrays import Array, Vector
from regx.errors import RegxError
from regx.model.schema import Forecast, SavedModel
from regx.phrases import count, flag, listing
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
    # The cells of each time, in the columns that training told it by.
    times: ResultTable
    ahead: int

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
        return cls(model, forecast, _next_times(model, forecast, ahead), ahead)

    @property
    def units(self) -> int:
        return len(self.forecast.units) or 1

    @property
    def lacking(self) -> list[str]:
        """The columns that the model needs, beside the time and the unit."""
        models = [self.model, *([self.model.known_units.model] if self.model.known_units else [])]
        needed = [name for model in models for name in model.recipe.sources]
        needed += [column.name for column in self.model.offsets.values()]
        known = {*self.times, *self.forecast.unit_columns}
        return [name for name in dict.fromkeys(needed) if name not in known]

    def template(self) -> ResultTable:
        """Return a row for each unit and time, with blanks in the `lacking` columns."""
        table = {name: np.tile(cells, self.units) for name, cells in self.times.items()}
        labels = np.array(self.forecast.units, dtype=object).T
        for name, cells in zip(self.forecast.unit_columns, labels, strict=False):
            table[name] = np.repeat(cells, self.ahead)
        return table | {name: np.full(self.units * self.ahead, np.nan) for name in self.lacking}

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
        if not self.forecast.step.is_regular:
            message = "Training's times were not evenly spaced, so the step is their median gap."
            yield Finding("irregular_times", list(self.times), message, None, "note")
        if not self.forecast.is_series:
            message = (
                "Training had several rows at a time, so each prediction is for one such row, "
                "and is not their total."
            )
            yield Finding("rows_at_a_time", list(self.times), message, None, "note")

    def summary(self) -> dict[str, Any]:
        first, last = ("-".join(str(cells[k]) for cells in self.times.values()) for k in (0, -1))
        return {"times": self.ahead, "units": self.units, "first": first, "last": last}


def _next_times(model: SavedModel, forecast: Forecast, ahead: int) -> ResultTable:
    """Return the next times as cells of the table: dates in ISO form, or numbers."""
    if len(forecast.columns) > 1:
        raise RegxError(
            f"--ahead cannot tell which {listing(forecast.columns)} come next.",
            "give a table with those rows.",
        )
    if forecast.step.is_date and not _START_OF_DATES <= forecast.last < _END_OF_DATES:
        raise RegxError("the model is damaged: forecast.last is no date.", "run regx cv again.")
    times = forecast.step.after(forecast.last, ahead)
    if not forecast.step.is_date:
        return {forecast.columns[0]: _as_numbers(times)}
    if not times[-1] < _END_OF_DATES:
        possible = int(np.count_nonzero(times < _END_OF_DATES))
        raise RegxError(
            f"--ahead {ahead} goes past the year 9999.",
            f"ask for {count(possible, 'step')} at most.",
        )
    return {forecast.columns[0]: forecast.step.written(times)}


def _as_numbers(times: Vector) -> Array:
    """Return whole numbers as integers, and others without the rounding of the steps' sums."""
    if np.all(times % 1 == 0) and np.abs(times).max() < 2**63:
        return times.astype(np.int64)
    return np.char.mod("%.12g", times).astype(float)
