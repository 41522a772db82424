"""A date, a year or a count of periods that governs the rows, so that validation goes forward."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from regx.data import name_hints
from regx.data.evidence import order
from regx.data.evidence.repeats import constant_within, distinct, is_counter, panel_label
from regx.data.evidence.sample import TableSample
from regx.data.hashing import cell_hashes
from regx.data.names import Names
from regx.data.validation import holdout_size
from regx.engine.arrays import Vector
from regx.errors import RegxError
from regx.phrases import flag, listing
from regx.result import Finding

# How much neighbours' errors must correlate to matter, and for a plain number to be a time.
CORRELATED = 0.1
WANDERING = 0.3
# A file is often sorted by a number with few values. Five folds forward take six times.
FEWEST_SORTED_TIMES = 6
# A number that is only named like a time, and has no more values than this, may be a cycle.
LONGEST_CYCLE = 31
FEWEST_TRAINING_TIMES = 3
LEAST_TRAINING_SHARE = 0.1

Clock = Literal["date", "year", "period", "counter", "steps"]


def check(sample: TableSample) -> Iterator[Finding]:
    cv = sample.config.cv
    forward = cv.time is not None
    for name, clock in _clocks(sample) if cv.detect_time and not forward else ():
        if reason := _reason(sample, name, clock):
            yield (finding := _treated(sample, name, reason))
            forward = bool(finding.treatment)
            break
    # The error that is stated is that of predicting the times right after the training rows.
    if forward and cv.refit is None and holdout_size(sample.config, sample.dataset.rows.count):
        message = "The saved model is refitted on all rows, since a forecast needs the latest ones."
        yield Finding("refit", [], message, "--set cv.refit=false", "note", {"cv.refit": True})


def _clocks(sample: TableSample) -> Iterator[tuple[str, Clock]]:
    """The columns that could tell when a row was observed, the likeliest first."""
    dataset, ends = sample.dataset, sample.dataset.survey.ends.values
    dates = [name for name in dataset.named("date") if not name_hints.origin(name)]
    # Of several dates, one that the rows follow is the likeliest.
    for name in sorted(dates, key=lambda name: not order.in_order(sample.values(name))):
        yield name, "date"
    numbers = dataset.named("number")
    for name in numbers:
        in_range = ends[0, sample.position[name]] >= order.FIRST_YEAR
        if in_range and order.like_years(sample.values(name)) and not name_hints.origin(name):
            yield name, "year"
    for name in filter(name_hints.time, numbers):
        if order.unbroken(sample.values(name)):
            yield name, "year" if name_hints.year(name) else "period"
    # Counters that the check of identifiers has left carry time, are ranks, or stand alone.
    free = (name for name in sample.whole_numbers if name not in sample.asked_for)
    counters = [name for name in free if is_counter(sample.values(name))]
    for name in counters if len(dataset.variables) > 1 else ():
        if len(counters) == 1 or order.in_order(sample.values(name)):
            yield name, "counter" if order.in_order(sample.values(name)) else "steps"
    # Seconds since 1970, or since a recording began.
    for name in numbers if len(dataset.variables) > 1 else ():
        values = sample.values(name)
        steady = name not in sample.asked_for and order.never_turns(values)
        if steady and distinct(values) > 0.9 * len(values) and order.unbroken(values):
            yield name, "steps"


def _reason(sample: TableSample, name: str, clock: Clock) -> str | None:
    """Why the column governs the rows, if it does."""
    times = sample.values(name)
    count = distinct(times)
    if count < 2 or 2 * np.count_nonzero(np.isnan(times)) > len(times):
        return None
    correlated = f"Rows that are close in {name} have similar errors"
    if clock == "counter":
        is_time = _errors_correlate(sample, name) and not _is_curved_driver(sample, name)
        return correlated if is_time else None
    if clock == "steps":
        return correlated if order.wander(times, sample.residuals(), WANDERING) else None
    may_cycle = clock == "period" and count <= LONGEST_CYCLE
    follows = order.in_order(times) or (not may_cycle and _follows_within_a_label(sample, name))
    telling = clock == "date" or count >= FEWEST_SORTED_TIMES or _finer_time(sample, name)
    if follows and (telling or _errors_correlate(sample, name)):
        return f"The rows follow {name}"
    if may_cycle:
        return None
    if label := panel_label(times, _labels(sample, name)):
        return f"There is one row for each {label} and {name}"
    if clock == "date":
        return correlated if _errors_correlate(sample, name) else None
    if len(constant := constant_within(sample, name)) >= 2:
        return f"{listing(constant, 3)} never vary within one {name}"
    return None


def _finer_time(sample: TableSample, name: str) -> str | None:
    """For a time with few values, a column such as month that rises within each of them."""
    times = sample.values(name)
    if distinct(times) >= FEWEST_SORTED_TIMES or not order.in_order(times):
        return None
    for other in sample.position:
        named = other != name and (name_hints.time(other) or name_hints.cycle(other))
        if named and order.steps_one_way(values := sample.values(other), times):
            # Not one that starts again for each subject.
            longest = max(np.unique(times), key=lambda time: np.count_nonzero(times == time))
            if order.in_order(values[times == longest]):
                return other
    return None


def _follows_within_a_label(sample: TableSample, name: str) -> bool:
    times = sample.values(name)
    labels = (values for _, values in _labels(sample, name))
    return order.steps_one_way(times) or any(order.steps_one_way(times, own) for own in labels)


def _labels(sample: TableSample, time: str) -> Iterator[tuple[str, Vector]]:
    """Each label by itself, and then all the categories together."""
    yield from ((name, sample.values(name)) for name in sample.labels if name != time)
    if len(categories := sample.dataset.named("category")) > 1:
        combined = cell_hashes(sample.x[:, sample.is_category]).sum(axis=1)
        yield ", ".join(categories), np.unique(combined, return_inverse=True)[1].astype(float)


def _errors_correlate(sample: TableSample, name: str) -> bool:
    return order.neighbours_correlate(sample.values(name), _residuals(sample, name), CORRELATED)


def _is_curved_driver(sample: TableSample, name: str) -> bool:
    """Whether a smooth curve in a counter explains the order of the errors, and a line does not.

    Validating forward would keep such a curve's later part from the fit. A line it would not harm.
    """
    times = sample.values(name)
    bends = order.neighbours_correlate(times, sample.residuals(), CORRELATED)
    return bends and not order.wander(times, _residuals(sample, name), CORRELATED)


def _residuals(sample: TableSample, name: str) -> Vector:
    """What a rough fit leaves of the target, with the trace of this time still in it."""
    # Measurements that only vary with time, such as interest rates, could hide its trace.
    columns = sample.dataset.columns
    series = [
        other
        for other in constant_within(sample, name)
        if columns[other].kind == "number" and not columns[other].whole
    ]
    hidden = [name] if is_counter(sample.values(name)) else []
    return sample.residuals(without=[*series, *hidden])


def _treated(sample: TableSample, name: str, reason: str) -> Finding:
    config, dataset, cv = sample.config, sample.dataset, sample.config.cv
    held_out = holdout_size(config, dataset.rows.count)
    times = sample.values(name)
    finer = _finer_time(sample, name)
    if cv.time_within is not None:
        columns = Names([*sample.position, *dataset.survey.keys], "the table")
        finer = columns.find(cv.time_within, config.where("cv.time_within"))
    if finer is not None:
        pairs = np.nan_to_num(np.column_stack([times, sample.values(finer)]))
        times = np.unique(pairs, axis=0, return_inverse=True)[1].astype(float)
        reason += f" and {finer}"
    training_times = int(distinct(times) * (1 - held_out) + 1e-9)
    too_good = "so later rows help to predict earlier ones. A forecast's error may be larger."
    if training_times < FEWEST_TRAINING_TIMES:
        message = f"{reason}, but it has too few values to validate forward, {too_good}"
        return Finding("time_mixed", [name], message)
    if chosen := cv.group or cv.fold_column:
        message = f"{reason}, but the folds follow {chosen}, {too_good}"
        return Finding(
            "time_mixed",
            [name],
            message,
            flag("time", name) if cv.group else None,
            action="validate forward too",
        )
    if cv.repeats > 1:
        raise RegxError(
            f'the rows are validated forward in "{name}", so every repeat would have the same '
            "folds.",
            "pass --set cv.repeats=1, or --set cv.detect_time=false.",
        )
    if (share := np.mean(times <= np.unique(times)[training_times - 1])) < LEAST_TRAINING_SHARE:
        raise RegxError(
            f'the rows follow "{name}", but its last few values hold so many of them that '
            f"validating forward would leave {share:.1%} to train on.",
            f"to validate forward all the same, pass {flag('time', name)}; "
            "to shuffle the rows, --set cv.detect_time=false.",
        )
    treatment: dict[str, Any] = {"cv.time": name}
    if finer is not None:
        treatment["cv.time_within"] = finer
    if cv.folds != "loo" and cv.folds >= training_times:
        treatment["cv.folds"] = training_times - 1
    if dataset.columns[name].missing or dataset.columns[name].placeholders:
        treatment["cv.allow_gaps"] = True
    if name in sample.position:
        treatment["data.numeric"] = [*config.data.numeric, name]
    message = f"{reason}, so each row is predicted only from earlier ones."
    message += "" if name in sample.position else f" {name} itself is not a feature."
    return Finding("time_order", [name], message, "--set cv.detect_time=false", "note", treatment)
