"""Columns that only label or number the rows. A new row's number says nothing about it."""

import shlex
from collections.abc import Iterator

import numpy as np

from regx.data import name_hints
from regx.data.evidence import order
from regx.data.evidence.repeats import distinct, is_counter
from regx.data.evidence.sample import TableSample
from regx.phrases import flag, listing, yaml_list
from regx.result import Finding

# How much neighbours' errors must correlate for a counter with a neutral name to be a time.
TREND = 0.2


def check(sample: TableSample) -> Iterator[Finding]:
    dataset = sample.dataset
    if sample.config.data.ids is not None:
        return
    labels = dataset.named("id")
    counters = [
        name
        for name in sample.whole_numbers
        if name not in sample.asked_for and is_counter(sample.values(name))
    ]
    # Several numberings, each in an order of its own, are ranks, which measure something.
    ranks = [
        name
        for name in counters
        if not (name_hints.row_counter(name) or order.in_order(sample.values(name)))
        and not _ranks_the_target(sample, name)
    ]
    ranks = ranks if len(ranks) > 1 else []
    counters = [name for name in counters if name not in ranks and not _carries_time(sample, name)]
    counters += (
        name
        for name in sample.whole_numbers
        if name not in (*counters, *sample.asked_for)
        and (_tied_or_restarting_rank(sample, name) or _restarting_index(sample, name))
    )
    if len(counters) == len(dataset.variables):
        counters = counters[1:]
    treatment = {"data.ids": [name for name in dataset.roles if name in (*labels, *counters)]}
    if labels:
        message = f"Set aside as identifiers, which only label rows: {listing(labels)}."
        undo = f"--set {shlex.quote(f'data.ids={yaml_list(counters)}')}"
        yield Finding("identifier", labels, message, undo, "note", treatment)
    if counters:
        message = f"Set aside as counters, which only number the rows: {listing(counters)}."
        undo = flag("numeric", *sample.config.data.numeric, *counters)
        yield Finding("counter", counters, message, undo, "note", treatment)


def _ranks_the_target(sample: TableSample, name: str) -> bool:
    y = sample.y[np.argsort(sample.values(name))]
    return order.never_turns(y) or order.steps_one_way(y)


def _tied_or_restarting_rank(sample: TableSample, name: str) -> bool:
    """Whether it is named like a rank, and orders the target, overall or within some category."""
    values = sample.values(name)
    if not name_hints.rank(name) or distinct(values) < 10:
        return False
    within = [np.zeros(len(values)), *map(sample.values, sample.dataset.named("category"))]
    return any(order.orders(values, sample.y, labels) for labels in within)


def _restarting_index(sample: TableSample, name: str) -> bool:
    """Whether it is the row number of several tables that were stacked."""
    if name in sample.dataset.source.table.unnamed:
        lowest = sample.dataset.survey.ends.values[0, sample.position[name]]
        return bool(lowest in (0, 1)) or order.steps_one_way(sample.values(name))
    return name_hints.row_number(name) and order.steps_one_way(sample.values(name))


def _carries_time(sample: TableSample, name: str) -> bool:
    values = sample.values(name)
    if name_hints.time(name) or (order.like_years(values) and not name_hints.row_counter(name)):
        return True
    along = np.argsort(values)
    dates = [*sample.dataset.named("date"), *sample.dataset.named("time")]
    if any(order.in_order(sample.values(date)[along]) for date in dates):
        return True
    # Rows that were sorted and then numbered show a trend too, which new rows will not follow.
    others = np.delete(sample.x, sample.position[name], axis=1)[along]
    ranked = _ranks_the_target(sample, name) or any(map(order.never_turns, others.T))
    if ranked or name_hints.row_counter(name):
        return False
    return order.neighbours_correlate(values, sample.residuals(without=[name]), TREND)
