"""Columns that only say again what the governing date says, such as its year or a count of days.

They would compete with the date's level and cycles, and a forecast would need them to be given.
"""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence import order
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import centred_ranks, codes_of, distinct
from regx.engine.arrays import Vector
from regx.phrases import flag, listing
from regx.recipe.steps.written_time import calendar_fields
from regx.result import Finding
from regx.table import name_hints

# A number counts the times if it correlates this much with them, or with their ranks.
IN_STEP = 0.9999
FEWEST_TIMES = 10


def check(sample: TableSample) -> Iterator[Finding]:
    """Drop the features that restate the governing date, unless the config asks for them."""
    dataset = sample.dataset
    time = dataset.written_time
    candidates = [
        name
        for name in sample.position
        if name not in sample.asked_for and name != dataset.declared.time_within
        if name in sample.whole_numbers or name_hints.calendar_part(name) or name_hints.time(name)
    ]
    if time is None or not candidates or dataset.times is None:
        return
    seconds = dataset.times[sample.rows]
    names = [name for name in candidates if _restates(sample, name, seconds)]
    if not names:
        return
    data = sample.config.data
    as_categories = [name for name in names if dataset.roles[name] == "category"]
    as_numbers = [name for name in names if name not in as_categories]
    undo = [flag("numeric", *data.numeric, *as_numbers)] if as_numbers else []
    if as_categories:
        undo.append(flag("categorical", *data.categorical, *as_categories))
    message = f"Set aside, since {time.column} says the same: {listing(names)}."
    treatment = {"data.drop": [*data.drop, *names]}
    yield Finding("restated_time", names, message, " ".join(undo), "note", treatment)


def _restates(sample: TableSample, name: str, seconds: Vector) -> bool:
    """Whether a column counts the times or, being named so, their years, months or the like."""
    values = sample.values(name)
    known = ~np.isnan(values) & ~np.isnan(seconds)
    values = values[known]
    seconds = seconds[known]
    if distinct(values) < 2 or distinct(seconds) < FEWEST_TIMES:
        return False
    is_number = sample.dataset.roles[name] == "number"
    counts = (seconds, codes_of(seconds), centred_ranks(seconds))
    if is_number and max(abs(np.corrcoef(values, count)[0, 1]) for count in counts) >= IN_STEP:
        return True
    if not (name_hints.calendar_part(name) or name_hints.time(name)):
        return False
    # Within one time the values fall, so they only rise if each time has just one.
    counts_periods = name_hints.time(name) and is_number
    if counts_periods and order.never_turns(values[np.lexsort((-values, seconds))]):
        return True
    return any(_match(values, np.floor(field)) for field in calendar_fields(seconds).values())


def _match(first: Vector, second: Vector) -> bool:
    """Whether two columns divide the rows alike, with only other labels."""
    pairs = codes_of(first) * float(len(first)) + codes_of(second)
    return distinct(first) == distinct(second) == distinct(pairs)
