"""Numbers such as -999 that stand for a missing value: repeated, alone, and far from the rest."""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from regx.data.evidence.rough_fit import rough_fit
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import without_gaps
from regx.engine.arrays import Mask, Matrix, Vector
from regx.errors import RegxError
from regx.phrases import flag, listing
from regx.recipe.placeholders import FAR_WIDTHS, as_typed, is_customary
from regx.result import Finding
from regx.table import name_hints
from regx.table.table import Column

# How many different placeholders a column may have at each end, and how often each must occur.
MOST_AT_AN_END = 4
REPEATS = 3
# A far value is compared with this many of the column's nearest values.
NEAREST = 4

# Each column's placeholders.
Placeholders = dict[str, list[float]]


def check(sample: TableSample) -> Iterator[Finding]:
    """Have placeholders read as missing or as special values, unless the config lists them."""
    if sample.config.data.placeholders is not None:
        return
    placeholders, cleaned_x = _feature_placeholders(sample)
    columns = sample.dataset.columns
    special = [name for name in placeholders if _may_mean_more(columns[name], placeholders[name])]
    if in_target := _target_placeholders(sample, cleaned_x, placeholders):
        placeholders[sample.target.name] = list(map(as_typed, in_target))
    if not placeholders:
        return
    treatment: dict[str, Any] = {"data.placeholders": placeholders}
    if special:
        treatment["data.special_values"] = special
    sentences = []
    for opening, names in (
        ("Read as missing", [name for name in placeholders if name not in special]),
        ("Taken as special, with effects of their own", special),
    ):
        if shown := [f"{_written(placeholders[name])} in {name}" for name in names]:
            sentences.append(f"{opening}, being far from every other value: {listing(shown, 8)}.")
    undo = _setting({})
    yield Finding("placeholder", list(placeholders), " ".join(sentences), undo, "note", treatment)


def _may_mean_more(column: Column, placeholders: list[float]) -> bool:
    """Whether a column's placeholders may be special values, and not just mean "missing".

    They may if it has blanks too, or several placeholders, or one that is not customary.
    """
    return bool(column.missing) or len(placeholders) > 1 or not is_customary(placeholders[0])


def _feature_placeholders(sample: TableSample) -> tuple[Placeholders, Matrix]:
    """Return the features' placeholders, and a copy of `x` that has gaps in their place."""
    placeholders = {}
    cleaned_x = sample.x.copy()
    ends = sample.dataset.survey.ends.values
    for j in np.flatnonzero(~sample.is_category & _have_a_suspect_end(sample.x, ends[:, :-1])):
        name = sample.dataset.variables[j].name
        is_declared_code = sample.dataset.columns[name].declared_category
        if is_declared_code or name_hints.code(name, sample.highest(name)):
            continue
        values = sample.x[:, j]
        far = _far_values(values, ends[:, j])
        if unreal := [
            value for value in far if not _target_follows_trend(value, values, far, sample.raw_y)
        ]:
            placeholders[name] = list(map(as_typed, unreal))
            cleaned_x[np.isin(values, unreal), j] = np.nan
    return placeholders, cleaned_x


def _have_a_suspect_end(x: Matrix, ends: Matrix) -> Mask:
    """Mark the columns worth searching: their minimum or maximum repeats, or is large and round."""
    lowest_in_sample = np.fmin.reduce(x)
    repeats = [np.count_nonzero(x == end, axis=0) >= 2 for end in (*ends, lowest_in_sample)]
    is_round = (np.abs(ends) >= 96) & (ends == np.round(ends, 2))
    return np.asarray(np.any(repeats, axis=0) | is_round.any(axis=0))


def _far_values(cells: Vector, ends: Vector) -> list[float]:
    """Return candidate placeholders: the most extreme values that all lie far from the others."""
    # The sample of a long table may lack a rare placeholder.
    unsampled = [end for end in ends if is_customary(end) and end not in cells]
    cells = np.append(without_gaps(cells), unsampled)
    values, sizes = np.unique(cells, return_counts=True)
    far: list[float] = []
    for low_count, high_count in product(range(MOST_AT_AN_END + 1), repeat=2):
        if not len(far) < low_count + high_count <= len(values) - 2:
            continue
        outer = [*range(low_count), *range(len(values) - high_count, len(values))]
        if not all(_may_be_placeholder(values[k], sizes[k]) for k in outer):
            continue
        inner = values[low_count : len(values) - high_count]
        inner_cells = cells[(inner[0] <= cells) & (cells <= inner[-1])]
        # Beside -9 or -8, a -1 is one more code, however near it lies.
        has_negative_codes = low_count > 1 and inner[0] >= 0
        judged = [k for k in outer if not (has_negative_codes and values[k] == -1)]
        if all(_stands_apart(values[k], sizes[k], inner, inner_cells) for k in judged):
            far = values[outer].tolist()
    return far


def _may_be_placeholder(value: float, repeats: int) -> bool:
    return value != 0 and (repeats >= REPEATS or is_customary(value))


def _stands_apart(value: float, repeats: int, inner: Vector, inner_cells: Vector) -> bool:
    """Whether a value lies too far from the column's other cells to be a real measurement.

    `inner_cells` are those other cells, and `inner` their distinct values, rising.
    """
    width = float(np.ptp(np.quantile(inner_cells, [0.01, 0.99])) or np.ptp(inner))
    nearest = inner[:NEAREST] if value < inner[0] else inner[::-1][:NEAREST]
    distance = abs(value - nearest[0])
    is_only_negative = value < 0 <= inner[0]
    if is_only_negative and repeats >= REPEATS and len(inner) >= 3 and value == round(value):
        # Such a number needs less distance to be out of place.
        steps = 2 if value == -1 else 3
        is_detached = distance >= steps * np.median(np.diff(inner))
        usual_repeats = int((inner_cells[:, None] == nearest).sum(axis=0).max())
        heap_size = max(10, usual_repeats if is_detached else 5 * usual_repeats)
        is_heap = repeats >= heap_size and len(inner) >= 20
        return bool((is_detached and distance >= width / 5) or is_customary(value) or is_heap)
    if _is_next_multiple(value, nearest):
        return False
    if is_customary(value):
        return bool(distance >= width * (1 if repeats >= REPEATS else FAR_WIDTHS))
    if len(inner) < NEAREST:
        return False
    if value < 0:
        return bool(distance >= 2 * width)
    # A large positive number is often real, as a few big cities are.
    return bool(distance >= 10 * width and repeats <= len(inner_cells) / 3)


def _is_next_multiple(value: float, nearest: Vector) -> bool:
    """Whether a far value only continues a geometric series, such as doses of 1, 10 and 100."""
    same_sign = nearest[nearest * value > 0]
    if abs(value) <= abs(nearest[0]) or len(same_sign) < 2:
        return False
    largest_ratio = (same_sign[:-1] / same_sign[1:]).max()
    return bool(value / same_sign[0] < largest_ratio**2)


def _target_follows_trend(value: float, cells: Vector, far: list[float], y: Vector) -> bool:
    """Whether a far value looks real: its rows' targets lie near the other rows' fitted line."""
    its_targets = y[cells == value]
    # One target on all those rows may be a placeholder too.
    if not len(its_targets) or (len(its_targets) > 1 and np.ptp(its_targets) == 0):
        return False
    usual = ~np.isnan(cells) & ~np.isin(cells, far)
    centred_x = cells[usual] - cells[usual].mean()
    centred_y = y[usual] - y[usual].mean()
    slope = (centred_x @ centred_y) / (centred_x @ centred_x)
    expected = slope * (value - cells[usual].mean())
    shift = np.median(its_targets) - y[usual].mean()
    return bool(abs(shift) > 2 * centred_y.std() and abs(shift - expected) < abs(expected) / 2)


def _target_placeholders(sample: TableSample, x: Matrix, in_features: Placeholders) -> list[float]:
    """Return the target's placeholders. Raise if one is in doubt, as its rows would be dropped."""
    y = sample.raw_y
    name = sample.target.name
    if sample.dataset.columns[name].kind != "number":
        return []
    far = _far_values(y, sample.dataset.survey.ends.values[:, -1])
    if not far:
        return []
    usual = ~np.isin(y, far)
    fitted = rough_fit(x, sample.is_category, y, usual)
    placeholders = []
    for value in far:
        its_rows = y == value
        outwards = np.sign(value - y[usual].mean()) * (fitted[its_rows] - fitted[usual].mean())
        # If the features lead to these rows, as they do to a top code, the value is real.
        if its_rows.any():
            by_chance = fitted[usual].std() * (0.5 + 3 / np.sqrt(its_rows.sum()))
            if outwards.mean() > by_chance:
                continue
        # Among prices of up to 39, a 99 is only another price.
        if value > 0 and not (is_customary(value) and value >= 5 * y[usual].max()):
            raise RegxError(
                f'"{name}" is {_written([value])} on {its_rows.mean():.1%} of the rows, far from '
                "every other value, and the table does not show whether that is real or stands "
                "for missing.",
                f"if it is missing, pass {_setting(in_features | {name: far})}; "
                f"if it is real, {_setting(in_features)}.",
            )
        placeholders.append(value)
    return placeholders


def _written(values: list[float]) -> str:
    return listing([f"{value:.12g}" for value in values])


def _setting(placeholders: Placeholders) -> str:
    """Write the flag that declares just these placeholders."""
    return flag("set", f"data.placeholders={json.dumps(placeholders, ensure_ascii=False)}")
