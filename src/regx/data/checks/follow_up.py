"""A column that gives away how long a row was followed, such as the same time in other units."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.engine.arrays import Vector
from regx.errors import RegxError
from regx.phrases import flag, listing
from regx.result import Finding

# Rank correlations with the time: that of a copy, and one that a forecast seldom reaches.
COPY, SUSPECT = 0.99, 0.9
FEWEST_ROWS = 30


def check(sample: TableSample) -> Iterator[Finding]:
    if sample.duration is None:
        return
    dataset, data = sample.dataset, sample.config.data
    sizes = {n: _agreement(sample.values(n), sample.duration) for n in dataset.named("number")}
    copies = [] if data.allow_exact_fit else [name for name in sizes if sizes[name] >= COPY]
    if not (columns := copies or [name for name in sizes if sizes[name] >= SUSPECT]):
        return
    (time,), drop = dataset.named("duration"), flag("drop", *data.drop, *columns)
    text = f"{listing(columns, 4)} give{'s' * (len(columns) == 1)} away {time}"
    text += f" (a rank correlation of {max(sizes.values()):.2f})"
    if copies:
        raise RegxError(
            f"{text}.",
            f"leave out any column that is not known when a row's time starts ({drop}); "
            "to fit them all the same, use --set data.allow_exact_fit=true.",
        )
    message = f"{text}. If that is known only afterwards, the model will not work on new rows."
    yield Finding("nearly_exact_fit", columns, message, drop, "serious", action="leave that out")


def _agreement(values: Vector, times: Vector) -> float:
    """The size of Spearman's correlation, on the rows that have a value."""
    known = ~np.isnan(values)
    if known.sum() < max(FEWEST_ROWS, len(known) / 2):
        return 0.0
    first, second = _centred_ranks(values[known]), _centred_ranks(times[known])
    return float(abs(first @ second) / (np.sqrt(first @ first * (second @ second)) or 1.0))


def _centred_ranks(values: Vector) -> Vector:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[places] - len(values) / 2)
