"""How often values repeat, alone and together, against how often they would by chance."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regx.data.evidence.order import never_turns, successive_rows
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import codes_of, distinct, value_counts, without_gaps
from regx.engine.arrays import Vector

# An absence of repeats or differences is evidence only if chance would give this many of them.
FEWEST_BY_CHANCE = 15
# A column "never varies" if it does so this many times less often than by chance: typing errors.
NEVER = 50
# This many pairs of rows show as well as all of them whether a column varies.
MOST_PAIRS = 2000


def equal_pairs(values: NDArray[Any]) -> float:
    """Count the pairs of rows that have the same value."""
    sizes = value_counts(values)
    return float(sizes @ (sizes - 1)) / 2


def chance_equal(values: NDArray[Any]) -> float:
    """Return the chance that two different rows have the same value."""
    return equal_pairs(values) / max(math.comb(len(values), 2), 1)


def panel_label(times: Vector, labels: Iterable[tuple[str, Vector]]) -> str | None:
    """Name the first label whose levels seldom have two rows at one time, unlike by chance."""
    has_time = ~np.isnan(times)
    # Labels are whole numbers and these are under 1, so their sum stands for the pair.
    fractions = codes_of(times[has_time]) / len(times)
    chance_of_same_time = chance_equal(fractions)
    for name, values in labels:
        codes = values[has_time]
        known = ~np.isnan(codes)
        by_chance = equal_pairs(codes[known]) * chance_of_same_time
        if by_chance < FEWEST_BY_CHANCE:
            continue
        if equal_pairs(codes[known] + fractions[known]) <= by_chance / 10:
            return name
    return None


def constant_within(sample: TableSample, name: str) -> list[str]:
    """Name the features, and the target, that vary between a column's values and never within one.

    Where the column is a number, those that are only derived from it are left out.
    """
    labels = sample.values(name)
    earlier, later = successive_rows(labels)
    step = len(earlier) // MOST_PAIRS + 1
    first, second = (
        np.column_stack([sample.x[rows], sample.raw_y[rows]])
        for rows in (earlier[::step], later[::step])
    )
    differences = np.count_nonzero(np.abs(first - second) > 0, axis=0)
    strangers = second[np.random.default_rng(0).permutation(len(second))]
    by_chance = np.count_nonzero(np.abs(first - strangers) > 0, axis=0)
    is_constant = (by_chance >= FEWEST_BY_CHANCE) & (NEVER * differences <= by_chance)

    names = [*sample.position, sample.target.name]
    constant = [j for j in np.flatnonzero(is_constant) if names[j] != name]
    if constant and sample.dataset.roles[name] == "number":
        columns = [*sample.x.T, sample.raw_y]
        constant = [j for j in constant if not _is_derived_from(columns[j], labels)]
    return [names[j] for j in constant]


def _is_derived_from(values: Vector, number: Vector) -> bool:
    """Whether the values are a rising or falling function of the number, or bands of it."""
    # Gaps sort last.
    order = np.argsort(number, kind="stable")[: len(without_gaps(number))]
    values = without_gaps(values[order])
    runs = np.count_nonzero(np.diff(values)) + 1
    are_bands = runs == distinct(values) and runs <= distinct(number) / 2
    return never_turns(values) or bool(are_bands)


def is_counter(values: Vector) -> bool:
    """Whether whole numbers look like serial numbers, which repeat less than measurements."""
    values = without_gaps(values)
    if len(values) < 7:
        return False
    span = np.ptp(values) + 1
    repeats = equal_pairs(values)
    by_chance = math.comb(len(values), 2) / span
    fills_its_span = repeats == 0 and span < 1.1 * len(values)
    seldom_repeats = by_chance >= 10 and repeats <= by_chance / 10
    return bool(fills_its_span or seldom_repeats)


def counters_in(sample: TableSample) -> list[str]:
    """Name the features that number the rows, apart from those that the config asks for."""
    free = (name for name in sample.whole_numbers if name not in sample.asked_for)
    return [name for name in free if is_counter(sample.values(name))]
