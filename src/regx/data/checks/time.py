"""Detect a time series: a date, year or period that orders the rows, so validation goes forward."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from regx.data.checks.unused import HOW_TO_USE_DATES
from regx.data.evidence import order
from regx.data.evidence.panel import unit_columns
from regx.data.evidence.repeats import constant_within, counters_in, is_counter, panel_label
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import codes_of, distinct
from regx.data.loading import governing_time
from regx.engine.arrays import Vector
from regx.errors import RegxError
from regx.phrases import flag, listing
from regx.recipe.steps.written_time import WrittenTime
from regx.result import Finding
from regx.table import name_hints
from regx.table.hashing import cell_hashes
from regx.table.names import Names

# How much neighbours' errors must correlate to matter, and for a plain number to be a time.
CORRELATED = 0.1
WANDERING = 0.3
# A file is often sorted by a number with few values. Five folds forward take six times.
FEWEST_SORTED_TIMES = 6
# A number that is only named like a time, and has no more values than this, may be a cycle.
LONGEST_CYCLE = 31
FEWEST_TRAINING_TIMES = 3
LEAST_TRAINING_SHARE = 0.1

# How a column might tell the time. A "counter" numbers the rows in the file's order; "steps" are
# any other evenly spaced numbers, such as the seconds since a recording began.
Clock = Literal["date", "year", "period", "counter", "steps"]


def check(sample: TableSample) -> Iterator[Finding]:
    """Validate forward if the rows form a time series, and have the saved model refitted."""
    cv = sample.config.cv
    validates_forward = cv.time is not None
    if cv.detect_time and not validates_forward:
        for name, clock in _time_candidates(sample):
            if reason := _why_it_governs(sample, name, clock):
                finding = _validate_forward(sample, name, reason)
                validates_forward = bool(finding.treatment)
                yield finding
                break
    for name in () if sample.config.uses_dates else sample.dataset.named("time"):
        if sample.dataset.has_seconds(name):
            message = f"{name} orders the rows, and is not a feature. {HOW_TO_USE_DATES}"
            yield Finding("unused_time", [name], message, None, "note")
    # The error that is stated is that of predicting the times right after the training rows.
    if validates_forward and cv.refit is None and sample.holdout_share:
        message = "The saved model is refitted on all rows, since a forecast needs the latest ones."
        yield Finding("refit", [], message, "--set cv.refit=false", "note", {"cv.refit": True})


def _time_candidates(sample: TableSample) -> Iterator[tuple[str, Clock]]:
    """Yield the columns that could tell when a row was observed, the likeliest first."""
    dates = [name for name in sample.dataset.named("date") if not name_hints.origin(name)]
    # Of several dates, one that the rows follow is the likeliest.
    for name in sorted(dates, key=lambda name: not order.in_order(sample.values(name))):
        yield name, "date"
    numbers = sample.dataset.named("number")
    for name in numbers:
        is_named = name_hints.calendar_part(name) or name_hints.time(name)
        if is_named and not name_hints.origin(name) and _written_time(sample, name):
            yield name, "date"
    for name in numbers:
        in_range = sample.lowest(name) >= order.FIRST_YEAR
        if in_range and order.like_years(sample.values(name)) and not name_hints.origin(name):
            yield name, "year"
    for name in filter(name_hints.time, numbers):
        if order.like_periods(sample.values(name)):
            yield name, "year" if name_hints.year(name) else "period"
    if len(sample.position) == 1:
        return
    # Counters that the check of identifiers has left carry time, are ranks, or stand alone.
    counters = counters_in(sample)
    for name in counters:
        if order.in_order(sample.values(name)):
            yield name, "counter"
        elif len(counters) == 1:
            yield name, "steps"
    for name in numbers:
        values = sample.values(name)
        is_steady = name not in sample.asked_for and order.never_turns(values)
        if is_steady and distinct(values) > 0.9 * len(values) and order.like_periods(values):
            yield name, "steps"


def _written_time(sample: TableSample, name: str) -> WrittenTime | None:
    """Describe the date whose level and cycles would be features if this column governed."""
    dataset = sample.dataset
    if not sample.config.uses_dates:
        return None
    return governing_time(dataset.scanner, dataset.declared, dataset.columns, dataset.roles, name)


def _whole_times(sample: TableSample, name: str) -> tuple[Vector, list[str]]:
    """Return each row's time by this column and any that are part of its date, and those names."""
    time = _written_time(sample, name)
    if time is None:
        return sample.values(name), [name]
    if name in sample.dates:
        # The survey has turned a numbered date into seconds.
        time = time.model_copy(update={"form": "date"})
    return time.seconds({name: sample.cells(name) for name in time.columns}), list(time.columns)


def _why_it_governs(sample: TableSample, name: str, clock: Clock) -> str | None:
    """Return the reason to validate forward in this column, as a clause; None if there is none."""
    times, columns = (
        _whole_times(sample, name) if clock == "date" else (sample.values(name), [name])
    )
    time_count = distinct(times)
    if time_count < 2 or np.isnan(times).mean() > 0.5:
        return None
    similar_errors = f"Rows that are close in {name} have similar errors"
    if clock == "counter":
        is_time = _errors_correlate(sample, name, times) and not _is_curved_driver(sample, name)
        return similar_errors if is_time else None
    if clock == "steps":
        is_time = order.residuals_wander(times, sample.residuals(), WANDERING)
        return similar_errors if is_time else None
    may_cycle = clock == "period" and time_count <= LONGEST_CYCLE
    labels = [(label, values) for label, values in _labels(sample) if label not in columns]
    rows_follow = order.in_order(times) or (not may_cycle and _steps_one_way(times, labels))
    if len(columns) > 1 and not _steps_one_way(times, labels):
        # Rows that are sorted by the year alone are roughly in order of its months too.
        order_is_telling = _is_telling_order(sample, columns[0])
    else:
        order_is_telling = clock == "date" or _is_telling_order(sample, name)
    if rows_follow and (order_is_telling or _errors_correlate(sample, name, times)):
        return f"The rows follow {name}"
    if may_cycle:
        return None
    label = panel_label(times, labels)
    if sample.config.uses_dates:
        is_alone = {*sample.position, *sample.dates} <= set(columns)
        if is_alone and (clock == "date" or time_count == len(times)):
            return f"The only predictor is {name}"
        label = label or ", ".join(unit_columns(sample, times, apart_from=columns))
    if label:
        return f"There is one row for each {label} and {name}"
    if clock == "date":
        return similar_errors if _errors_correlate(sample, name, times) else None
    constant = constant_within(sample, name)
    return f"{listing(constant, 3)} never vary within one {name}" if len(constant) >= 2 else None


def _is_telling_order(sample: TableSample, name: str) -> bool:
    """Whether rows in order of this column are a history, and not just sorted by a few values."""
    has_many_values = distinct(sample.values(name)) >= FEWEST_SORTED_TIMES
    return has_many_values or _finer_time(sample, name) is not None


def _finer_time(sample: TableSample, name: str) -> str | None:
    """Name a column that subdivides a time with few values, as month does year, if there is one."""
    times = sample.values(name)
    if distinct(times) >= FEWEST_SORTED_TIMES or not order.in_order(times):
        return None
    longest = max(np.unique(times), key=lambda time: np.count_nonzero(times == time))
    for finer in sample.position:
        if finer != name and (name_hints.time(finer) or name_hints.cycle(finer)):
            values = sample.values(finer)
            # The second test rules out one that starts again for each subject.
            if order.steps_one_way(values, times) and order.in_order(values[times == longest]):
                return finer
    return None


def _steps_one_way(times: Vector, labels: list[tuple[str, Vector]]) -> bool:
    """Whether the time mostly steps one way, in the whole table or in each value of some label."""
    return order.steps_one_way(times) or any(
        order.steps_one_way(times, values) for _, values in labels
    )


def _labels(sample: TableSample) -> Iterator[tuple[str, Vector]]:
    """Yield each column that may label a series, and then all categories combined, with values."""
    yield from ((name, sample.values(name)) for name in sample.labels)
    categories = sample.dataset.named("category")
    if len(categories) > 1:
        combinations = cell_hashes(sample.x[:, sample.is_category]).sum(axis=1)
        yield ", ".join(categories), codes_of(combinations).astype(float)


def _errors_correlate(sample: TableSample, name: str, times: Vector) -> bool:
    """Whether rows that are close in a column's times have correlated residuals."""
    residuals = _residuals_keeping_time_effect(sample, name)
    return order.neighbours_correlate(times, residuals, CORRELATED)


def _is_curved_driver(sample: TableSample, name: str) -> bool:
    """Whether a counter's autocorrelated errors come from a smooth nonlinear effect, not time.

    Validating forward would hide the curve's later part from the fit; a straight trend is safe.
    """
    times = sample.values(name)
    if not order.neighbours_correlate(times, sample.residuals(), CORRELATED):
        return False
    residuals = _residuals_keeping_time_effect(sample, name)
    return not order.residuals_wander(times, residuals, CORRELATED)


def _residuals_keeping_time_effect(sample: TableSample, time: str) -> Vector:
    """Return residuals of a quick fit that omits the columns which could absorb time's effect.

    Those are measurements constant at each time, such as interest rates, and the time if a counter.
    """
    constant = (sample.dataset.columns[name] for name in constant_within(sample, time))
    left_out = [column.name for column in constant if column.kind == "number" and not column.whole]
    if is_counter(sample.values(time)):
        left_out.append(time)
    return sample.residuals(without=left_out)


def _validate_forward(sample: TableSample, name: str, reason: str) -> Finding:
    """Return the finding that has the rows validated forward in a column, or says why not."""
    cv = sample.config.cv
    times, columns = _whole_times(sample, name)
    is_written = _written_time(sample, name) is not None
    finer = None if is_written else _finer_time(sample, name)
    if len(columns) > 1:
        reason += f", with {listing(columns[1:])}"
    if cv.time_within is not None:
        names = Names([*sample.position, *sample.dataset.survey.keys], "the table")
        finer = names.find(cv.time_within, sample.config.where("cv.time_within"))
    if finer is not None:
        pairs = np.nan_to_num(np.column_stack([times, sample.values(finer)]))
        times = np.unique(pairs, axis=0, return_inverse=True)[1].astype(float)
        reason += f" and {finer}"
    training_times = sample.left_for_training(distinct(times))

    too_good = "so later rows help to predict earlier ones. A forecast's error may be larger."
    if training_times < FEWEST_TRAINING_TIMES:
        message = f"{reason}, but it has too few values to validate forward, {too_good}"
        return Finding("time_mixed", [name], message)
    if cv.group or cv.fold_column:
        message = f"{reason}, but the folds follow {cv.group or cv.fold_column}, {too_good}"
        fix = flag("time", name) if cv.group else None
        return Finding("time_mixed", [name], message, fix, action="validate forward too")
    if cv.repeats > 1:
        raise RegxError(
            f'the rows are validated forward in "{name}", so every repeat would have the same '
            "folds.",
            "pass --set cv.repeats=1, or --set cv.detect_time=false.",
        )
    training_share = np.mean(times <= np.unique(times)[training_times - 1])
    if training_share < LEAST_TRAINING_SHARE:
        raise RegxError(
            f'the rows follow "{name}", but its last few values hold so many of them that '
            f"validating forward would leave {training_share:.1%} to train on.",
            f"to validate forward all the same, pass {flag('time', name)}; "
            "to shuffle the rows, --set cv.detect_time=false.",
        )
    message = f"{reason}, so each row is predicted only from earlier ones."
    treatment = _treatment(sample, columns, finer, training_times)
    if np.isnan(times).any():
        treatment["cv.allow_gaps"] = True
    if is_written:
        message += " Its trend and any seasons are features."
    elif name in sample.position:
        treatment["data.numeric"] = [*sample.config.data.numeric, name]
    elif not sample.config.uses_dates:
        message += f" {name} itself is not a feature. {HOW_TO_USE_DATES}"
    return Finding("time_order", [name], message, "--set cv.detect_time=false", "note", treatment)


def _treatment(
    sample: TableSample, columns: list[str], finer: str | None, training_times: int
) -> dict[str, Any]:
    """Return the config keys that validate forward in the time that these columns hold."""
    folds = sample.config.cv.folds
    treatment: dict[str, Any] = {"cv.time": columns[0]}
    if finer is not None:
        treatment["cv.time_within"] = finer
    if folds != "loo" and folds >= training_times:
        treatment["cv.folds"] = training_times - 1
    described = (sample.dataset.columns[name] for name in columns)
    if any(column.missing or column.placeholders for column in described):
        treatment["cv.allow_gaps"] = True
    return treatment
