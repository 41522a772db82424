"""What a model can read from a table's dates, as numbers for the checks that look for leaks."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Vector
from regx.recipe.steps.calendar import in_years
from regx.recipe.steps.written_time import DAY

# Spans are taken between this many dates at most.
MOST_PAIRED = 10


class DateNumber(NamedTuple):
    # The table's column to leave out, if the number gives the target away.
    column: str
    values: Vector


def date_numbers(sample: TableSample, *, rounded: bool = False) -> dict[str, DateNumber]:
    """Return, by name, each date that does not govern in years, and the days between any two.

    The governing date is known in advance, so a trend in it is no leak. With `rounded`, a span
    also comes in whole days and in midnights passed, if those differ.
    """
    dataset = sample.dataset
    governing = dataset.declared.special.get("time")
    keys = dataset.survey.keys
    seconds = {name: keys[name].numbers(sample.rows) for name in dataset.written_times}
    numbers = {
        name: DateNumber(name, in_years(seconds[name])) for name in seconds if name != governing
    }
    for start, end in combinations(list(seconds)[:MOST_PAIRED], 2):
        if np.nansum(np.sign(seconds[end] - seconds[start])) < 0:
            start, end = end, start
        days = (seconds[end] - seconds[start]) / DAY
        spans = {"days": days}
        if rounded and np.any(days % 1 > 0):
            spans["whole days"] = np.floor(days)
            spans["nights"] = seconds[end] // DAY - seconds[start] // DAY
        column = start if end == governing else end
        for unit, values in spans.items():
            numbers[f"({unit} from {start} to {end})"] = DateNumber(column, values)
    return numbers


def table_columns(names: list[str], dates: dict[str, DateNumber]) -> list[str]:
    """Return the table's columns that these features and date numbers come from."""
    return list(dict.fromkeys(dates[name].column if name in dates else name for name in names))
