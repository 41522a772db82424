"""Numbers such as -999 that stand for a missing value: repeated, alone, and far from the rest."""

import json
import shlex
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from regx.data import name_hints
from regx.data.customary import FAR_WIDTHS, as_typed, is_customary
from regx.data.evidence.rough_fit import rough_fit
from regx.data.evidence.sample import TableSample
from regx.data.table import Column
from regx.engine.arrays import Mask, Matrix, Vector
from regx.errors import RegxError
from regx.phrases import listing
from regx.result import Finding

# How many different placeholders a column may have at each end, and how often each must occur.
MOST_AT_AN_END = 4
REPEATS = 3
UNDO = "--set 'data.placeholders={}'"


def check(sample: TableSample) -> Iterator[Finding]:
    dataset = sample.dataset
    if sample.config.data.placeholders is not None:
        return
    placeholders: dict[str, list[float]] = {}
    cleaned, ends = sample.x.copy(), dataset.survey.ends.values
    for j in np.flatnonzero(~sample.is_category & _has_heap(sample.x, ends[:, :-1])):
        column, values = dataset.reading.features[j], sample.x[:, j]
        if column.declared_category or name_hints.code(column.name, ends[1, j]):
            continue
        far = _far_values(values, ends[:, j])
        if far := [value for value in far if not _on_the_line(value, values, far, sample.target)]:
            placeholders[column.name] = list(map(as_typed, far))
            cleaned[np.isin(values, far), j] = np.nan
    if dataset.reading.target.kind == "number" and (
        far := list(_in_target(sample, cleaned, placeholders))
    ):
        placeholders[dataset.target.name] = list(map(as_typed, far))
    if not placeholders:
        return
    treatment: dict[str, Any] = {"data.placeholders": placeholders}
    features = (name for name in placeholders if name != dataset.target.name)
    special = [
        name for name in features if _may_mean_more(dataset.columns[name], placeholders[name])
    ]
    if special:
        treatment["data.special_values"] = special
    sentences = []
    for what, names in (
        ("Read as missing", [name for name in placeholders if name not in special]),
        ("Taken as special, with effects of their own", special),
    ):
        shown = [f"{listing(list(map(_text, placeholders[name])))} in {name}" for name in names]
        if shown:
            sentences.append(f"{what}, being far from every other value: {listing(shown, 8)}.")
    yield Finding("placeholder", list(placeholders), " ".join(sentences), UNDO, "note", treatment)


def _may_mean_more(column: Column, placeholders: list[float]) -> bool:
    """False if the column has one way of saying "missing", and that is a customary one."""
    return bool(column.missing) or len(placeholders) > 1 or not is_customary(placeholders[0])


def _has_heap(x: Matrix, ends: Matrix) -> Mask:
    """Which columns have an end that repeats or is round. This spares a wide table the rest."""
    repeated = np.array([np.count_nonzero(x == end, axis=0) >= 2 for end in ends])
    repeated |= np.count_nonzero(x == np.fmin.reduce(x), axis=0) >= 2
    return np.asarray((repeated | (np.abs(ends) >= 96) & (ends == np.round(ends, 2))).any(axis=0))


def _far_values(values: Vector, ends: Vector) -> list[float]:
    """The most values at the two ends that all stand apart from the rest."""
    # The sample of a long table may lack a rare one.
    values = np.append(
        values[~np.isnan(values)], [e for e in ends if is_customary(e) and e not in values]
    )
    own, sizes = np.unique(values, return_counts=True)
    best: list[float] = []
    for low, high in product(range(MOST_AT_AN_END + 1), repeat=2):
        ends_of = np.r_[0:low, len(own) - high : len(own)]
        if not len(best) < low + high <= len(own) - 2:
            continue
        rest = own[low : len(own) - high]
        if all(own[k] != 0 and (sizes[k] >= REPEATS or is_customary(own[k])) for k in ends_of):
            others = values[(rest[0] <= values) & (values <= rest[-1])]
            # Beside -9 or -8, a -1 is one more code, however near it lies.
            judged = [k for k in ends_of if not (own[k] == -1 and low > 1 and rest[0] >= 0)]
            if all(_stands_apart(own[k], sizes[k], rest, others) for k in judged):
                best = own[ends_of].tolist()
    return best


def _stands_apart(value: float, repeats: int, rest: Vector, others: Vector) -> bool:
    """`others` are the column's other cells, and `rest` their different values, rising."""
    span = float(np.ptp(np.quantile(others, [0.01, 0.99])) or np.ptp(rest))
    nearest = rest[:4] if value < rest[0] else rest[::-1][:4]
    gap = abs(value - nearest[0])
    if value < 0 <= rest[0] and repeats >= REPEATS and len(rest) >= 3 and value == round(value):
        # The only negative number needs less distance to be out of place.
        steps = 2 if value == -1 else 3
        is_detached = gap >= steps * np.median(np.diff(rest))
        neighbours = int((others[:, None] == nearest).sum(axis=0).max())
        heaped = repeats >= max(10, (1 if is_detached else 5) * neighbours) and len(rest) >= 20
        return bool((is_detached and gap >= span / 5) or is_customary(value) or heaped)
    # In doses of 1, 10, 100 and 1,000, or in a long tail, a wide gap is only the next step.
    same_sign = nearest[nearest * value > 0]
    outwards = abs(value) > abs(nearest[0]) and len(same_sign) > 1
    if outwards and value / same_sign[0] < (same_sign[:-1] / same_sign[1:]).max() ** 2:
        return False
    if is_customary(value):
        return bool(gap >= span * (1 if repeats >= REPEATS else FAR_WIDTHS))
    # A large positive number is often real, as a few big cities are.
    far = gap >= 2 * span if value < 0 else gap >= 10 * span and repeats <= len(others) / 3
    return bool(far and len(rest) >= 4)


def _on_the_line(value: float, values: Vector, far: list[float], y: Vector) -> bool:
    """Whether the target is about as far out, on the value's rows, as a real value would put it."""
    rest, own = ~np.isnan(values) & ~np.isin(values, far), values == value
    if not own.any():
        return False
    # The target may have placeholders of its own on the same rows.
    if np.ptp(y[own]) == 0 and own.sum() > 1:
        return False
    x, centred = values[rest] - values[rest].mean(), y[rest] - y[rest].mean()
    expected = (x @ centred) / (x @ x) * (value - values[rest].mean())
    shift = np.median(y[own]) - y[rest].mean()
    return bool(abs(shift) > 2 * centred.std() and abs(shift - expected) < abs(expected) / 2)


def _in_target(sample: TableSample, x: Matrix, found: dict[str, list[float]]) -> Iterator[float]:
    """Its rows are lost with a target, so a value that could be real is not taken lightly."""
    y, name = sample.target, sample.dataset.target.name
    if not (far := _far_values(y, sample.dataset.survey.ends.values[:, -1])):
        return
    rest = ~np.isin(y, far)
    fitted = rough_fit(x, sample.is_category, y, rest)
    for value in far:
        own = y == value
        outwards = np.sign(value - y[rest].mean()) * (fitted[own] - fitted[rest].mean())
        if own.any() and outwards.mean() > fitted[rest].std() * (0.5 + 3 / np.sqrt(own.sum())):
            continue  # The features lead to these rows, as they do to a top code.
        # Among prices of up to 39, a 99 is only another price.
        if value > 0 and not (is_customary(value) and value >= 5 * y[rest].max()):
            as_missing = "data.placeholders=" + json.dumps(found | {name: far}, ensure_ascii=False)
            as_real = "data.placeholders=" + json.dumps(found, ensure_ascii=False)
            raise RegxError(
                f'"{name}" is {_text(value)} on {own.mean():.1%} of the rows, far from every other '
                "value, and the table does not show whether that is real or stands for missing.",
                f"if it is missing, pass --set {shlex.quote(as_missing)}; "
                f"if it is real, --set {shlex.quote(as_real)}.",
            )
        yield value


def _text(value: float) -> str:
    return f"{value:.12g}"
