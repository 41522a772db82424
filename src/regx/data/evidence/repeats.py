"""How often values repeat, alone and together, against how often they would by chance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from regx.data.evidence.order import never_turns
from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Vector

# A column "never varies" if it does so this many times less often than by chance: typing errors.
NEVER = 50


def equal_pairs(*columns: NDArray[Any]) -> float:
    """The number of pairs of rows that agree in all the columns."""
    cells = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        values, own = np.unique(column, return_inverse=True)
        cells = cells * len(values) + own
    sizes = np.unique(cells, return_counts=True)[1]
    return float(sizes @ (sizes - 1)) / 2


def chance_equal(values: NDArray[Any]) -> float:
    """The chance that two different rows have the same value."""
    return equal_pairs(values) / max(len(values) * (len(values) - 1) / 2, 1)


def distinct(values: Vector) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def forms_panel(times: Vector, labels: Vector) -> bool:
    """Whether each label has each time just once, where chance would often give it twice."""
    known = ~np.isnan(times) & ~np.isnan(labels)
    times, labels = times[known], labels[known]
    expected = equal_pairs(labels) * chance_equal(times)
    return expected >= 15 and equal_pairs(labels, times) <= expected / 10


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
    names, found = [*sample.position, sample.dataset.target], []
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
