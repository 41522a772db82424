"""How often values repeat, alone and together, against how often they would by chance."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regx.data.evidence.order import never_turns
from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Vector

# A column "never varies" if it does so this many times less often than by chance: typing errors.
NEVER = 50


def equal_pairs(values: NDArray[Any]) -> float:
    """The number of pairs of rows that have the same value."""
    sizes = np.unique(values, return_counts=True)[1]
    return float(sizes @ (sizes - 1)) / 2


def chance_equal(values: NDArray[Any]) -> float:
    """The chance that two different rows have the same value."""
    return equal_pairs(values) / max(len(values) * (len(values) - 1) / 2, 1)


def distinct(values: Vector) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def panel_label(times: Vector, labels: Iterable[tuple[str, Vector]]) -> str | None:
    """The first label that has each time just once, where chance would often give it twice."""
    known = ~np.isnan(times)
    ranks = np.unique(times[known], return_inverse=True)[1] / len(times)
    chance = chance_equal(ranks)
    for name, values in labels:
        # Labels are whole numbers and the ranks are under 1, so their sum stands for the pair.
        seen = ~np.isnan(values[known])
        own = values[known][seen]
        expected = equal_pairs(own) * chance
        if expected >= 15 and equal_pairs(own + ranks[seen]) <= expected / 10:
            return name
    return None


def constant_within(sample: TableSample, name: str) -> list[str]:
    """The features, and the target, that vary between the column's values and never within one.

    Where the column is a number, those that are only worked out from it are left out: a band, or a
    rising or falling function.
    """
    labels = sample.values(name)
    known = np.flatnonzero(~np.isnan(labels))
    order = known[np.argsort(labels[known], kind="stable")]
    (pairs,) = np.nonzero(np.diff(labels[order]) == 0)
    # A few thousand pairs of rows show it as well as all of them.
    pairs = pairs[:: len(pairs) // 2000 + 1]
    first, second = (
        np.column_stack([sample.x[rows], sample.target[rows]])
        for rows in (order[pairs], order[pairs + 1])
    )
    differ = np.count_nonzero(np.abs(first - second) > 0, axis=0)
    strangers = np.random.default_rng(0).permutation(len(pairs))
    by_chance = np.count_nonzero(np.abs(first - second[strangers]) > 0, axis=0)
    names, found = [*sample.position, sample.dataset.target.name], []
    is_number = sample.dataset.roles[name] == "number"
    for j in np.flatnonzero((by_chance >= 15) & (NEVER * differ <= by_chance)):
        values = (sample.x[:, j] if j < len(sample.position) else sample.target)[order]
        if names[j] != name and not (is_number and _worked_out(values, distinct(labels))):
            found.append(names[j])
    return found


def _worked_out(values: Vector, labels: int) -> bool:
    """`values` are in the order of a number that has this many different `labels`."""
    values = values[~np.isnan(values)]
    runs = np.count_nonzero(np.diff(values)) + 1
    return never_turns(values) or runs == distinct(values) <= labels / 2


def is_counter(values: Vector) -> bool:
    """Whether whole numbers were dealt out, one to a row. Measured ones would sometimes repeat."""
    values = values[~np.isnan(values)]
    if len(values) < 7:
        return False
    span, pairs = np.ptp(values) + 1, equal_pairs(values)
    by_chance = len(values) * (len(values) - 1) / 2 / span
    return bool(
        (pairs == 0 and span < 1.1 * len(values)) or (by_chance >= 10 and pairs <= by_chance / 10)
    )
