"""Columns that only label or number the rows. A new row's number says nothing about it."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence import order
from regx.data.evidence.repeats import counters_in
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import distinct
from regx.phrases import flag, listing, yaml_list
from regx.result import Finding
from regx.table import name_hints

# How much neighbours' errors must correlate for a counter with a neutral name to be a time.
TREND = 0.2


def check(sample: TableSample) -> Iterator[Finding]:
    """Set identifiers and row numbers aside, unless the config lists them itself."""
    data = sample.config.data
    if data.ids is not None:
        return
    identifiers = sample.dataset.named("id")
    counters = _row_numbers(sample)
    set_aside = {*identifiers, *counters}
    treatment = {"data.ids": [name for name in sample.dataset.roles if name in set_aside]}
    if identifiers:
        message = f"Set aside as identifiers, which only label rows: {listing(identifiers)}."
        undo = flag("set", f"data.ids={yaml_list(counters)}")
        yield Finding("identifier", identifiers, message, undo, "note", treatment)
    if counters:
        message = f"Set aside as counters, which only number the rows: {listing(counters)}."
        undo = flag("numeric", *data.numeric, *counters)
        yield Finding("counter", counters, message, undo, "note", treatment)


def _row_numbers(sample: TableSample) -> list[str]:
    """Name the features that only number or rank the rows. One feature is always left."""
    counters = counters_in(sample)
    # Several numberings, each in an order of its own, are ranks, which measure something.
    ranks = [name for name in counters if _has_its_own_order(sample, name)]
    if len(ranks) > 1:
        counters = [name for name in counters if name not in ranks]
    counters = [name for name in counters if not _carries_time(sample, name)]
    for name in sample.whole_numbers:
        if name in counters or name in sample.asked_for:
            continue
        if _is_tied_or_restarting_rank(sample, name) or _is_restarting_index(sample, name):
            counters.append(name)
    return counters[1:] if len(counters) == len(sample.position) else counters


def _has_its_own_order(sample: TableSample, name: str) -> bool:
    """Whether a counter may rank something other than the file's rows or the target."""
    return not (
        name_hints.row_counter(name)
        or order.in_order(sample.values(name))
        or _ranks_the_target(sample, name)
    )


def _ranks_the_target(sample: TableSample, name: str) -> bool:
    y = sample.y[np.argsort(sample.values(name))]
    return order.never_turns(y) or order.steps_one_way(y)


def _is_tied_or_restarting_rank(sample: TableSample, name: str) -> bool:
    """Whether a column named like a rank orders the target, overall or within some category."""
    values = sample.values(name)
    if not name_hints.rank(name) or distinct(values) < 10:
        return False
    groupings = [np.zeros(len(values)), *map(sample.values, sample.dataset.named("category"))]
    return any(order.ranks_within(values, sample.y, labels) for labels in groupings)


def _is_restarting_index(sample: TableSample, name: str) -> bool:
    """Whether the column holds the row numbers of several tables that were stacked."""
    if name in sample.dataset.source.table.unnamed:
        return sample.lowest(name) in (0, 1) or order.steps_one_way(sample.values(name))
    return name_hints.row_number(name) and order.steps_one_way(sample.values(name))


def _carries_time(sample: TableSample, name: str) -> bool:
    """Whether a counter tells the time: by its name, by a date, or by a trend in the errors."""
    values = sample.values(name)
    if name_hints.time(name) or (order.like_years(values) and not name_hints.row_counter(name)):
        return True
    by_counter = np.argsort(values)
    if any(order.in_order(sample.values(date)[by_counter]) for date in sample.dates):
        return True
    # Rows that were sorted and then numbered show a trend too, which new rows will not follow.
    other_columns = np.delete(sample.x, sample.position[name], axis=1)[by_counter].T
    was_sorted = _ranks_the_target(sample, name) or any(map(order.never_turns, other_columns))
    if was_sorted or name_hints.row_counter(name):
        return False
    return order.neighbours_correlate(values, sample.residuals(without=[name]), TREND)
