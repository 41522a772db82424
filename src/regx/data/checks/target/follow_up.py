"""Columns that give away how long a row was followed, such as the same time in other units."""

from collections.abc import Iterator

import numpy as np

from regx.data.checks.target.leaks import Leak, stop_unless_allowed
from regx.data.evidence.dates import date_numbers, table_columns
from regx.data.evidence.sample import TableSample
from regx.data.evidence.subsets import best_subsets, logs_of
from regx.data.evidence.values import centred_ranks
from regx.engine.arrays import Matrix, Vector
from regx.phrases import listing
from regx.result import Finding

# From these rank correlations with the time, a column is a copy of it, or a suspected leak.
COPY = 0.99
SUSPECT = 0.9
# The best of many products and ratios of columns must correlate more than one column.
SUSPECT_PRODUCT = 0.98
FEWEST_ROWS = 30


def check(sample: TableSample) -> Iterator[Finding]:
    """Stop the run if columns rank the rows as their times do, and warn if they nearly do."""
    # A column that changes with time may well follow the time at which a row ends.
    times = sample.measurements - sample.entries
    names = sample.dataset.named("number")
    dates = date_numbers(sample)
    numbers = {name: sample.values(name) for name in names}
    numbers |= {name: date.values for name, date in dates.items()}
    correlations = {name: _rank_correlation(values, times) for name, values in numbers.items()}
    strongest = max(correlations.values(), default=0.0)
    will_stop = strongest >= COPY and not sample.config.data.allow_exact_fit
    columns = [name for name in numbers if correlations[name] >= (COPY if will_stop else SUSPECT)]
    subject = f"{listing(columns, 4)} {'gives' if len(columns) == 1 else 'give'}"
    if names and strongest < COPY:
        factors, of_product = _best_product(sample.numbers, times)
        if of_product >= max(SUSPECT_PRODUCT, _half_way_to_one(strongest)):
            columns = [names[j] for j in factors]
            strongest = of_product
            subject = f"{listing(columns)} together give"
    if not columns:
        return
    columns = table_columns(columns, dates)
    text = f"{subject} away {sample.target.asked_for} (a rank correlation of {strongest:.3f})"
    if strongest >= COPY:
        which = "any column that is not known when a row's time starts"
        stop_unless_allowed(sample, columns, f"{text}.", which)
    yield Leak(columns, text).finding(sample)


def _best_product(x: Matrix, times: Vector) -> tuple[list[int], float]:
    """Return the two or three columns whose product of powers best ranks times, and how well."""
    with np.errstate(all="ignore"):
        logs = logs_of(x)
        log_times = logs_of(times)
        subsets = [subset for subset in best_subsets(logs, log_times, 3) if len(subset) > 1]
    best: list[int] = []
    strongest = 0.0
    for subset in subsets:
        design = np.column_stack([logs[:, subset], np.ones(len(x))])
        known = np.isfinite(design).all(axis=1) & np.isfinite(log_times)
        powers = np.linalg.lstsq(design[known], log_times[known])[0]
        correlation = _rank_correlation(design @ powers, times)
        if correlation > (strongest if len(subset) == len(best) else _half_way_to_one(strongest)):
            best = subset
            strongest = correlation
    return best, strongest


def _half_way_to_one(correlation: float) -> float:
    """Return the correlation that a further column must bring, to be worth naming."""
    return (1 + correlation) / 2


def _rank_correlation(values: Vector, times: Vector) -> float:
    """Return the size of Spearman's correlation on the rows that have a value; 0 if few do."""
    known = ~np.isnan(values)
    if known.sum() < max(FEWEST_ROWS, len(known) / 2):
        return 0.0
    value_ranks = centred_ranks(values[known])
    time_ranks = centred_ranks(times[known])
    lengths = np.sqrt((value_ranks @ value_ranks) * (time_ranks @ time_ranks))
    return float(abs(value_ranks @ time_ranks) / (lengths or 1.0))
