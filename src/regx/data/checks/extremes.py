"""Values beyond the middle 99% of their column by more than three times its width."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import largest_first
from regx.engine.arrays import Matrix, Vector
from regx.phrases import count, short
from regx.result import Finding

FAR_WIDTHS = 3
FEWEST_VALUES = 10
MOST_NAMED = 3
ADVICE = "If that is a slip, correct the cell: one such value can decide a fit."


class _Extreme(NamedTuple):
    column: int
    # 0 for the column's lowest value, and 1 for its highest.
    side: int
    # The ends of the middle 99%.
    usual: Vector


def check_target(sample: TableSample) -> Iterator[Finding]:
    """Warn of a target that is extreme on the scale that is fitted."""
    name = sample.target.name
    transform = sample.target.transform
    ends = transform.forward(sample.dataset.survey.ends.values[:, -1:])
    for _, side, usual in _find_extremes(sample.y[:, None], ends):
        clause = _describe(sample, name, _Extreme(-1, side, transform.backward(usual)))
        yield Finding("extreme_values", [name], f"{clause}. {ADVICE}")


def check_features(sample: TableSample) -> Iterator[Finding]:
    extremes = _find_extremes(sample.x, sample.dataset.survey.ends.values[:, :-1])
    extremes = [extreme for extreme in extremes if not sample.is_category[extreme.column]]
    if not extremes:
        return
    names = [sample.dataset.variables[extreme.column].name for extreme in extremes]
    clauses = [_describe(sample, names[k], extremes[k]) for k in range(len(names))[:MOST_NAMED]]
    if len(names) > MOST_NAMED:
        clauses.append(f"and so in {count(len(names) - MOST_NAMED, 'more column')}")
    yield Finding("extreme_values", names, f"{'; '.join(clauses)}. {ADVICE}")


def _find_extremes(x: Matrix, ends: Matrix) -> list[_Extreme]:
    """Find the columns whose `ends` in the whole table are extreme, the most extreme first."""
    known = np.count_nonzero(~np.isnan(x), axis=0)
    trimmed = np.clip(known // 200, 1, len(x) - 1)
    # Gaps sort last.
    usual = np.take_along_axis(np.sort(x, axis=0), np.array([trimmed, known - 1 - trimmed]), axis=0)
    low, high = usual
    width = np.where((known >= FEWEST_VALUES) & (high > low), high - low, np.nan)
    widths_beyond = np.array([low - ends[0], ends[1] - high]) / width
    distance = widths_beyond.max(axis=0)
    return [
        _Extreme(j, int(widths_beyond[:, j].argmax()), usual[:, j])
        for j in largest_first(distance).tolist()
        if distance[j] > FAR_WIDTHS
    ]


def _describe(sample: TableSample, name: str, extreme: _Extreme) -> str:
    """Write a clause such as `age is 412 on line 17 (usually 18 to 90)`."""
    survey = sample.dataset.survey
    value = survey.ends.values[extreme.side, extreme.column]
    place = survey.where(int(survey.ends.rows[extreme.side, extreme.column]))
    place = place.removeprefix(f"{sample.dataset.source.table.origin.name}, ")
    low, high = map(short, extreme.usual)
    return f"{name} is {short(value)} on {place} (usually {low} to {high})"
