"""Values beyond the middle 99% of their column by more than three times its width."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.phrases import count, flag, short
from regx.result import Finding


def check(sample: TableSample) -> Iterator[Finding]:
    dataset = sample.dataset
    ends, rows = dataset.survey.ends
    transform = dataset.reading.transform
    ends = np.column_stack([ends[:, :-1], transform.forward(ends[:, -1])])
    values = np.sort(np.column_stack([sample.x, sample.y]), axis=0)
    seen = np.count_nonzero(~np.isnan(values), axis=0)
    trim = np.clip(seen // 200, 1, len(values) - 1)
    low, high = np.take_along_axis(values, np.array([trim, seen - 1 - trim]), axis=0)
    usable = (seen >= 10) & (high > low) & [*(v.levels is None for v in dataset.variables), True]
    beyond = np.array([low - ends[0], ends[1] - high]) / np.where(usable, high - low, np.nan)
    distance = np.where(usable, beyond.max(axis=0), 0.0)
    worst = np.argsort(-distance, kind="stable")[: np.count_nonzero(distance > 3)]
    names, details = [*(v.name for v in dataset.variables), dataset.target], []
    for j in worst[:3]:
        side = int(beyond[:, j].argmax())
        shown = np.array([ends[side, j], low[j], high[j]])
        value, *usual = map(short, transform.backward(shown) if j == len(names) - 1 else shown)
        place = dataset.survey.where(int(rows[side, j])).removeprefix(
            f"{dataset.source.table.origin.name}, "
        )
        details.append(f"{names[j]} is {value} on {place} (usually {' to '.join(usual)})")
    if details:
        more = f"; and so in {count(len(worst) - 3, 'more column')}" if len(worst) > 3 else ""
        message = f"Extreme values can decide a fit on their own: {'; '.join(details)}{more}."
        message += " Check those cells first."
        columns = [names[j] for j in worst]
        features = [name for name in columns[:3] if name != dataset.target]
        fix = flag("drop", *dataset.named("dropped"), *features) if features else None
        yield Finding("extreme_values", columns, message, fix)
