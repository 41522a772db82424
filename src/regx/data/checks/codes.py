"""Whole numbers that name things, such as shops. A straight line through them means nothing."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from regx.data.evidence.panel import unit_columns
from regx.data.evidence.repeats import constant_within, panel_label
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import codes_of, distinct, means_by_code
from regx.engine.arrays import Index, Vector
from regx.phrases import flag, listing
from regx.result import Finding
from regx.table import name_hints

# Levels must explain this share of what the features leave, and be this unlikely to by chance.
LEAST_GAIN = 0.2
P_VALUE = 1e-6
ROWS_PER_LEVEL = 4
# Effects are smooth if neighbouring values' effects correlate more than this.
SMOOTH = 0.4


def check(sample: TableSample) -> Iterator[Finding]:
    """Take the numbers that are codes as categories, unless the config treats them as numbers."""
    config = sample.config
    bounded = {name.strip().casefold() for name in config.features.bounds}
    candidates = [
        name
        for name in sample.dataset.named("number")
        if name not in sample.dataset.declared.numbers and name.casefold() not in bounded
    ]
    reasons = _find_codes(sample, candidates)
    if not reasons:
        return
    names = [name for name in candidates if name in reasons]
    shown = "; ".join(
        f"{listing([name for name in names if reasons[name] == reason], 8)} ({reason})"
        for reason in dict.fromkeys(reasons.values())
    )
    yield Finding(
        "looks_like_codes",
        names,
        f"Numbers taken as categories: {shown}.",
        flag("numeric", *config.data.numeric, *names),
        "note",
        {"data.categorical": [*config.data.categorical, *names]},
    )


def _find_codes(sample: TableSample, candidates: list[str]) -> dict[str, str]:
    """Return the candidates that are codes, each with the first reason to think so."""
    reasons = {
        name: "declared so in the file"
        for name in candidates
        if sample.dataset.columns[name].declared_category
    }
    repeating = [name for name in candidates if name not in reasons and _repeats(sample, name)]
    for name in repeating:
        if name_hints.code(name, sample.highest(name)):
            reasons[name] = "named like codes"
    units = _unit_columns(sample) if candidates else ()
    for name in candidates:
        if name not in reasons and name in units:
            reasons[name] = "they label a panel's units"
        elif name not in reasons and name in repeating and _labels_a_panel(sample, name):
            reasons[name] = "each has one row at each time"
    undecided = [name for name in repeating if name not in reasons]
    # If powers were asked for, that was to follow whatever shape the numbers have.
    if undecided and max(sample.config.features.polynomial) == 1:
        residuals = _training_residuals(sample, known_codes=list(reasons))
        y = sample.y[sample.is_training]
        for name in undecided:
            values = sample.values(name)[sample.is_training]
            known = ~np.isnan(values)
            if not _look_like_codes(values[known]):
                continue
            codes = codes_of(values[known])
            if _jumps(codes, residuals[known]) and not _is_linear_trend(codes, y[known]):
                reasons[name] = "the target jumps between values"
    return reasons


def _repeats(sample: TableSample, name: str) -> bool:
    """Whether the column has three or more whole numbers, which recur as often as codes do."""
    column = sample.dataset.columns[name]
    largest_share = 0.9 if name_hints.identifier(name) else 0.5
    recurs = column.whole and column.distinct_share <= largest_share
    return recurs and distinct(sample.values(name)) >= 3


def _unit_columns(sample: TableSample) -> tuple[str, ...]:
    """Name the columns that label a panel's units, if each is to have a level of its own."""
    times = sample.dataset.validation.splitter.units
    if not sample.dataset.declared.time_is_feature or times is None:
        return ()
    names = unit_columns(sample, times[sample.rows].astype(float))
    if len(names) == 1:
        return names
    # One side of a grid may be a measurement, such as the age in a table by age and sex.
    y = sample.y[sample.is_training]
    codes = {name: codes_of(sample.values(name)[sample.is_training]) for name in names}
    return tuple(name for name in names if not _is_linear_trend(codes[name], y))


def _labels_a_panel(sample: TableSample, name: str) -> bool:
    """Whether it is a panel's unit ID: once at each time, with a column constant within it."""
    times = sample.dataset.validation.splitter.units
    if sample.config.cv.time is None or times is None:
        return False
    once_at_each_time = panel_label(times[sample.rows].astype(float), [(name, sample.values(name))])
    return bool(once_at_each_time and constant_within(sample, name))


def _training_residuals(sample: TableSample, known_codes: list[str]) -> Vector:
    """Return a rough fit's residuals on the training rows, less each group's or time's mean.

    A column that describes a whole group or time would pick up that mean, and seem to jump.
    """
    training = sample.is_training
    residuals = sample.residuals(codes=known_codes, rows=training)[training]
    governing = sample.dataset.validation.column
    if governing is not None:
        units = codes_of(sample.values(governing)[training])
        residuals -= np.where(np.bincount(units) > 1, means_by_code(units, residuals), 0.0)[units]
    return residuals


def _look_like_codes(values: Vector) -> bool:
    """Whether the values recur, and are nearly consecutive or of one length, like postcodes.

    Other scattered values are more often an age or a price.
    """
    levels = np.unique(values)
    if not 3 <= len(levels) <= len(values) / ROWS_PER_LEVEL:
        return False
    have_one_length = levels[0] >= 1000 and len(f"{levels[0]:.0f}") == len(f"{levels[-1]:.0f}")
    return bool(np.ptp(levels) <= 1.5 * len(levels) or (have_one_length and len(levels) >= 10))


def _jumps(codes: Index, residuals: Vector) -> bool:
    """Whether the residuals' means differ from value to value, in no smooth pattern.

    This is an F test of the means' scatter about a parabola, since a measurement's effect may bend.
    """
    sizes = np.bincount(codes)
    # A few extreme rows that share a value must not decide.
    clipped = np.clip(residuals, *np.quantile(residuals, [0.01, 0.99]))
    clipped /= np.abs(clipped).max() or 1.0
    means = means_by_code(codes, clipped)
    within = float(np.sum((clipped - means[codes]) ** 2))
    within_freedom = len(codes) - len(sizes)
    noise = max(within / within_freedom, 1e-24)

    degree = min(len(sizes) - 2, 2)
    places = np.linspace(-1, 1, len(sizes))
    curve = np.polyval(np.polyfit(places, means, degree, w=np.sqrt(sizes)), places)
    jumps = (means - curve) * np.sqrt(sizes)
    between = float(jumps @ jumps)
    between_freedom = len(sizes) - degree - 1

    is_large = between - between_freedom * noise > LEAST_GAIN * (between + within)
    is_smooth = jumps[1:] @ jumps[:-1] > SMOOTH * between
    p_value = fdtrc(between_freedom, within_freedom, between / between_freedom / noise)
    return bool(is_large and not is_smooth and p_value < P_VALUE)


def _is_linear_trend(codes: Index, y: Vector) -> bool:
    """Whether the target's means mostly lie along a line, up or down, as with a measurement."""
    if len(np.unique(codes)) < 10:
        return False
    means = means_by_code(codes, y)[codes]
    return bool(np.corrcoef(codes, means / np.ptp(means))[0, 1] ** 2 > 0.5)
