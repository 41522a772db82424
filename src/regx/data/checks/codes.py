"""Whole numbers that name things, such as shops. A straight line through them means nothing."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from regx.data import name_hints
from regx.data.evidence.repeats import constant_within, distinct, panel_label
from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Vector
from regx.phrases import flag, listing
from regx.result import Finding

# Levels must explain this share of what the features leave, and be this unlikely to by chance.
GAIN, CHANCE = 0.2, 1e-6
ROWS_PER_LEVEL = 4


def check(sample: TableSample) -> Iterator[Finding]:
    dataset, config = sample.dataset, sample.config
    bounded = {name.strip().casefold() for name in config.features.bounds}
    free = [
        name
        for name in dataset.named("number")
        if name not in dataset.declared.numeric and name.casefold() not in bounded
    ]
    reasons = {
        name: "declared so in the file" for name in free if dataset.columns[name].declared_category
    }
    repeated = [
        name
        for name in free
        if name not in reasons
        and dataset.columns[name].whole
        and distinct(sample.values(name)) >= 3
        and dataset.columns[name].distinct_share <= (0.9 if name_hints.identifier(name) else 0.5)
    ]
    for name in repeated:
        if name_hints.code(name, dataset.survey.ends.values[1, sample.position[name]]):
            reasons[name] = "named like codes"
    if config.cv.time is not None:
        units = (name for name in repeated if name not in reasons and _labels_a_panel(sample, name))
        reasons |= dict.fromkeys(units, "each has one row at each time")
    # Powers were asked for to follow whatever shape the numbers have.
    if max(config.features.polynomial) == 1:
        others = [name for name in repeated if name not in reasons]
        jumping = _with_jumps(sample, others, list(reasons))
        reasons |= dict.fromkeys(jumping, "the target jumps between values")
    if names := [name for name in free if name in reasons]:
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


def _labels_a_panel(sample: TableSample, name: str) -> bool:
    """Whether it numbers units that recur over time, and that some other column describes."""
    times = sample.dataset.validation.splitter.units
    if times is None or not panel_label(
        times[sample.rows].astype(float), [(name, sample.values(name))]
    ):
        return False
    return bool(constant_within(sample, name))


def _with_jumps(sample: TableSample, names: list[str], known_codes: list[str]) -> list[str]:
    """The columns whose values each have an effect of their own, on the training rows."""
    if not names:
        return []
    train, governing = sample.training, sample.dataset.validation.column
    residuals = sample.residuals(codes=known_codes, rows=train)[train]
    if governing is not None:
        # What describes a whole group or time would pick up that one's error, and seem to jump.
        _, own, sizes = np.unique(
            sample.values(governing)[train], return_inverse=True, return_counts=True
        )
        residuals -= np.where(sizes > 1, np.bincount(own, residuals) / sizes, 0.0)[own]
    columns = ((name, sample.values(name)[train]) for name in names)
    return [n for n, own in columns if _jumps(own, residuals) and not _rises(own, sample.y[train])]


def _rises(values: Vector, y: Vector) -> bool:
    """Whether the target's means mostly lie along a line, up or down, as with a measurement."""
    known = ~np.isnan(values)
    own, sizes = np.unique(values[known], return_inverse=True, return_counts=True)[1:]
    means = (np.bincount(own, y[known]) / sizes)[own]
    return len(sizes) >= 10 and bool(np.corrcoef(own, means / np.ptp(means))[0, 1] ** 2 > 0.5)


def _jumps(values: Vector, residuals: Vector) -> bool:
    known = ~np.isnan(values)
    levels, own, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    if not 3 <= len(levels) <= known.sum() / ROWS_PER_LEVEL:
        return False
    # Codes are dealt out with few gaps, or all have one length, as postcodes do. Other scattered
    # values are more often an age or a price.
    one_length = levels[0] >= 1000 and len(f"{levels[0]:.0f}") == len(f"{levels[-1]:.0f}")
    if np.ptp(levels) > 1.5 * len(levels) and not (one_length and len(levels) >= 10):
        return False
    # A few extreme rows that share a value must not decide.
    left = np.clip(residuals[known], *np.quantile(residuals[known], [0.01, 0.99]))
    left /= np.abs(left).max() or 1.0
    means = np.bincount(own, left) / sizes
    within, spare = float(np.sum((left - means[own]) ** 2)), len(left) - len(levels)
    # A measurement's effect may bend; a code's has no shape at all.
    degree, place = min(len(levels) - 2, 2), np.linspace(-1, 1, len(levels))
    rough = means - np.polyval(np.polyfit(place, means, degree, w=np.sqrt(sizes)), place)
    between, freedom = float(sizes @ rough**2), len(levels) - degree - 1
    noise = max(within / spare, 1e-24)
    material = between - freedom * noise > GAIN * (between + within)
    weighted = rough * np.sqrt(sizes)
    smooth = weighted[1:] @ weighted[:-1] > 0.4 * between
    return bool(
        material and not smooth and fdtrc(freedom, spare, between / freedom / noise) < CHANCE
    )
