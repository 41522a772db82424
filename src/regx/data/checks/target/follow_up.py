"""Columns that give away how long a row was followed, such as the same time in other units."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.order import centred_ranks
from regx.data.evidence.sample import TableSample
from regx.data.evidence.subsets import best_subsets, logs_of
from regx.engine.arrays import Matrix, Vector
from regx.errors import RegxError
from regx.phrases import flag, listing
from regx.result import Finding

# Rank correlations with the time: that of a copy, and one that a forecast seldom reaches.
COPY = 0.99
SUSPECT = 0.9
# The same for the best of many products and ratios of columns.
SUSPECT_PRODUCT = 0.98
FEWEST_ROWS = 30


def check(sample: TableSample) -> Iterator[Finding]:
    assert sample.duration is not None
    dataset, data = sample.dataset, sample.config.data
    names = dataset.named("number")
    sizes = {name: _agreement(sample.values(name), sample.duration) for name in names}
    size = max(sizes.values(), default=0.0)
    least = COPY if size >= COPY and not data.allow_exact_fit else SUSPECT
    columns = [name for name in names if sizes[name] >= least]
    together = ""
    if size < COPY:
        factors, product_size = _best_product(sample.x[:, ~sample.is_category], sample.duration)
        if product_size >= max(SUSPECT_PRODUCT, (1 + size) / 2):
            columns = [names[j] for j in factors]
            size = product_size
            together = " together"
    if not columns:
        return
    (time,) = dataset.named("duration")
    drop = flag("drop", *data.drop, *columns)
    verb = "gives" if len(columns) == 1 else "give"
    text = f"{listing(columns, 4)}{together} {verb} away {time} (a rank correlation of {size:.3f})"
    if size >= COPY and not data.allow_exact_fit:
        raise RegxError(
            f"{text}.",
            f"leave out any column that is not known when a row's time starts ({drop}); "
            "to fit them all the same, use --set data.allow_exact_fit=true.",
        )
    message = f"{text}. If that is known only afterwards, the model will not work on new rows."
    yield Finding("nearly_exact_fit", columns, message, drop, "serious", action="leave that out")


def _best_product(x: Matrix, times: Vector) -> tuple[list[int], float]:
    """The two or three columns whose product of powers follows the time best, and how well."""
    with np.errstate(all="ignore"):
        logs, log_times = logs_of(x), logs_of(times)
        subsets = [subset for subset in best_subsets(logs, log_times, 3) if len(subset) > 1]
    best: tuple[list[int], float] = [], 0.0
    for subset in subsets:
        factors = np.column_stack([logs[:, subset], np.ones(len(x))])
        known = np.isfinite(factors).all(axis=1) & np.isfinite(log_times)
        powers = np.linalg.lstsq(factors[known], log_times[known])[0]
        size = _agreement(factors @ powers, times)
        # A further column must halve what is left.
        if size > (best[1] if len(subset) == len(best[0]) else (1 + best[1]) / 2):
            best = subset, size
    return best


def _agreement(values: Vector, times: Vector) -> float:
    """The size of Spearman's correlation, on the rows that have a value."""
    known = ~np.isnan(values)
    if known.sum() < max(FEWEST_ROWS, len(known) / 2):
        return 0.0
    first, second = centred_ranks(values[known]), centred_ranks(times[known])
    return float(abs(first @ second) / (np.sqrt(first @ first * (second @ second)) or 1.0))
