"""What several charts share: the words for their axes, the alpha axis, and bundles of lines."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from regx.outcome import Outcome
from regx.output.charts.axes import (
    LARGEST_LOG,
    Axis,
    Values,
    named_axis,
    round_numbers,
    round_ratios,
    span,
    whole_numbers,
)
from regx.output.charts.calendar import calendar_axis, levels_axis
from regx.output.charts.colours import GREY
from regx.output.charts.marks import SMALL_DOT, THIN, Mark, curve, dots, line
from regx.phrases import short, with_unit
from regx.result import ResultTable

if TYPE_CHECKING:
    from regx.engine.families.metrics import Metric
    from regx.experiments.cv.shapes import ShapeAxis

MOST_BARS = 20
MOST_GREY_LINES = 240


def fitted_scale(outcome: Outcome) -> str:
    """Name the coefficients' unit: `orders`, `log price` or `log odds of churn = yes`."""
    target = outcome.overview.target
    return target.wording.link_scale.format(target.transform.describe(target.outcome))


def curve_axis(outcome: Outcome, ends: tuple[float, float] | None = None) -> tuple[Axis, str]:
    """Return an axis for effects, in percentages if they multiply, and what they are effects on."""
    target = outcome.overview.target
    if target.has_percentages:
        return Axis("", _percent_label, round_ratios, ends), target.name
    return Axis(ends=ends), fitted_scale(outcome)


def _percent_label(log: float) -> str:
    percent = round(100 * math.expm1(min(log, LARGEST_LOG)), 6)
    return f"{'+' if percent > 0 else ''}{short(percent, 3)}%"


def standardized_axis(outcome: Outcome, *, has_terms: bool = False) -> Axis:
    if has_terms:
        return Axis(f"standard deviation of the effect ({fitted_scale(outcome)})")
    return Axis(f"coefficient ({fitted_scale(outcome)} per standard deviation)")


def metric_title(outcome: Outcome, metric: Metric) -> str:
    """A metric's label for an axis, with its unit in brackets if it has the target's unit."""
    return f"{metric.label} ({outcome.overview.target.fitted})" if metric.root else metric.label


def first_of(title: str, shown: int, total: int, which: str = "first") -> str:
    """Add `: the first 20 of 85` to a title, if not everything is shown."""
    return f"{title}: the {which} {shown} of {total:,}" if shown < total else title


def where(table: ResultTable, **values: Any) -> ResultTable:
    """Keep the rows whose columns equal these values. A value of None matches every row."""
    keep = np.ones(len(next(iter(table.values()))), dtype=bool)
    for key, value in values.items():
        if value is not None:
            keep &= table[key] == value
    return {key: column[keep] for key, column in table.items()}


def column_label(value: float, values: Values, digits: int = 8) -> str:
    """Write one of an axis's values. If all of them could be years, none has a comma."""
    are_years = bool(np.all((values % 1 == 0) & (values >= 1500) & (values <= 2200)))
    text = short(value, digits)
    return text.replace(",", "") if are_years else text


def column_axis(title: str, values: Values, calendar: str = "", unit: str = "") -> Axis:
    """Return an axis that spans a column's values, as a calendar's if it is derived from a date."""
    if calendar:
        return calendar_axis(title, calendar, values)
    label = partial(with_unit, unit=unit, form=partial(column_label, values=values))
    return Axis(title, label, round_numbers if np.any(values % 1) else whole_numbers, span(values))


def along(axis: ShapeAxis, indices: Sequence[int]) -> tuple[Axis, Values]:
    """Return an x axis for these knots or levels of a term, and the coordinate of each."""
    if len(axis.knots):
        x = axis.knots[list(indices)]
        return column_axis(axis.column, x, axis.calendar), x
    levels = [axis.levels[k] for k in indices]
    return levels_axis(axis.column, levels), np.arange(len(levels), dtype=np.float64)


def log_label(log: float) -> str:
    """Format exp(log) compactly, as a tick label for a log axis: a million is `1e6`."""
    value = math.exp(log)
    text = short(value) if value < 999_999 else f"{value:.3g}"
    return re.sub(r"e\+?(-?)0*", r"e\1", text)


def alpha_axis(alphas: Values, *, learned: bool = False) -> tuple[Axis, Values]:
    """Return a log axis with alpha falling to the right, and each alpha's coordinate on it.

    An alpha of zero is drawn at a tenth of the smallest positive alpha. `learned` says that the
    path is an additive model's.
    """
    positive = alphas[alphas > 0]
    if not len(positive):
        return named_axis("alpha", {0.0: "0"}), alphas
    logs = np.log(np.where(alphas > 0, alphas, positive.min() / 10))
    low, high = span(logs) if np.ptp(logs) else span(logs - 1, logs + 1)
    zero = "; the last point is 0" if len(positive) < len(alphas) else ""
    one = "; 1 is the learned fit" if learned else ""
    title = f"alpha (log scale; weaker to the right{one}{zero})"
    return Axis(title, log_label, round_ratios, (high, low)), logs


def named_lines(
    x: Values, lines: Values, names: Sequence[str], colours: Mapping[str, str]
) -> list[Mark]:
    """A line for each column of `lines`: named if it has a colour, and otherwise thin and grey."""
    named = [names.index(name) for name in colours if name in names]
    grey = np.setdiff1d(np.flatnonzero(lines.any(axis=0)), named)
    grey = grey[np.argsort(-np.abs(lines[:, grey]).max(axis=0), kind="stable")]
    # Draw the largest grey lines and an even sample of the rest, so that no region looks empty.
    half = MOST_GREY_LINES // 2
    grey = np.append(grey[:half], grey[half :: len(grey) // half + 1])
    if len(x) == 1:
        marks = [dots(x, lines[0, grey], GREY, pen=SMALL_DOT)]
    else:
        marks = [line(x, lines[:, j], GREY, pen=THIN) for j in grey]
    for j in named:
        marks += curve(x, lines[:, j], colours[names[j]], names[j])
    return marks
