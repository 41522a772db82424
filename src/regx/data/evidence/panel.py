"""Finding the columns that name a panel's units, such as the store and the item."""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from regx.data.evidence.repeats import FEWEST_BY_CHANCE, chance_equal, equal_pairs
from regx.data.evidence.sample import TableSample
from regx.data.evidence.values import codes_of
from regx.engine.arrays import Vector

# A unit's label has at most this many columns. Several are sought among the first few candidates.
MOST_COLUMNS = 3
MOST_COMBINED = 8
# Numbers label units only if those have rows at this share of the times. A measurement whose size
# differs from unit to unit seldom repeats at one time either, but has far more values.
LEAST_DENSITY = 0.2


def unit_columns(
    sample: TableSample, times: Vector, apart_from: Collection[str] = ()
) -> tuple[str, ...]:
    """Name the fewest columns whose levels seldom have two rows at one time, unlike by chance.

    `times` are those of the sample's rows.
    """
    ticks = codes_of(times)
    time_count = int(ticks.max()) + 1
    chance_of_same_time = chance_equal(ticks)
    fewest = min(FEWEST_BY_CHANCE, len(ticks) / 5)
    most_numbered = sample.dataset.rows.count / time_count / LEAST_DENSITY
    labels = {name: codes_of(sample.values(name)) for name in _possible_labels(sample, apart_from)}
    for size in range(1, MOST_COLUMNS + 1):
        for names in combinations(list(labels)[: MOST_COMBINED if size > 1 else None], size):
            codes = [labels[name] for name in names]
            units = codes_of(np.ravel_multi_index(codes, [len(ticks)] * size))
            if units.max() >= most_numbered and not set(names).isdisjoint(sample.whole_numbers):
                continue
            by_chance = equal_pairs(units) * chance_of_same_time
            if by_chance >= fewest and equal_pairs(units * time_count + ticks) <= by_chance / 10:
                return names
    return ()


def _possible_labels(sample: TableSample, apart_from: Collection[str]) -> list[str]:
    """Name the columns that could label a unit, the likeliest first."""
    dataset = sample.dataset
    keys = [
        name for name in dataset.survey.keys if dataset.roles[name] in ("group", "id", "varied")
    ]
    gapless = [
        name
        for name in sample.whole_numbers
        if dataset.variables[sample.position[name]].filler is None
    ]
    # Serial numbers lie closer together than a measurement that describes each unit.
    numbers = sorted(gapless, key=lambda name: sample.highest(name) - sample.lowest(name))
    excluded = {*apart_from, dataset.declared.special.get("time")}
    return [name for name in (*dataset.named("category"), *keys, *numbers) if name not in excluded]
