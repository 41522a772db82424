"""A target that is a time, beside a column that says whether the time ran to its end."""

from collections.abc import Iterator

import numpy as np

from regx.config.table import AUTO
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import distinct, largest_first
from regx.engine.arrays import Vector
from regx.phrases import flag
from regx.result import Finding
from regx.table import name_hints
from regx.table.table import Column
from regx.targets.classes import class_of

# A study's end shows as a heap on the longest time, of at least this many rows and this share.
HEAP_ROWS = 20
HEAP_SHARE = 0.05


def check(sample: TableSample) -> Iterator[Finding]:
    """Suggest a model of the time to an event, if the config names no kind of target."""
    times = sample.raw_y
    if sample.config.data.family != AUTO or times.min() < 0 or distinct(times) < 10:
        return
    target = sample.target
    is_time = name_hints.duration(target.name) or target.has_clock_times
    for name in sample.labels:
        values = sample.values(name)
        if name in sample.asked_for or distinct(values) != 2:
            continue
        column = sample.dataset.columns[name]
        is_named = is_time and name_hints.event(name) and _are_outcomes(column)
        if is_named or _marks_the_longest(values, times):
            message = (
                f"{target.name} looks like a time, and {name} like whether it ended in an "
                "event. If so, the other times were cut short, and predictions of them are too low."
            )
            fix = flag("event", name)
            action = "model the time to the event"
            yield Finding("likely_event", [name], message, fix, "serious", action=action)
            return


def _are_outcomes(column: Column) -> bool:
    """Whether the values could mark an event: numbers, yes and no, or words such as `dead`."""
    if not column.levels:
        return True
    return any(class_of(level) == "true" or name_hints.event(level) for level in column.levels)


def _marks_the_longest(values: Vector, times: Vector) -> bool:
    """Whether a two-valued column flags censoring: one value marks just the longest time's rows."""
    at_end = times == times.max()
    if at_end.sum() < max(HEAP_ROWS, HEAP_SHARE * len(times)) or distinct(values[at_end]) != 1:
        return False
    # Just short of the end, a column that merely drives the target would still have that value.
    next_longest = largest_first(times)[at_end.sum() :][:HEAP_ROWS]
    return bool(np.mean(values[next_longest] == np.nanmax(values[at_end])) < 0.5)
