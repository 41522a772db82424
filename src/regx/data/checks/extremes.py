"""Values beyond the middle 99% of their column by more than three times its width."""

from collections.abc import Iterator

import numpy as np

from regx.data.evidence.sample import TableSample
from regx.phrases import count, short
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
    names = [*(v.name for v in dataset.variables), dataset.target.name]

    def detail(j: int) -> str:
        side = int(beyond[:, j].argmax())
        shown = np.array([ends[side, j], low[j], high[j]])
        value, *usual = map(short, transform.backward(shown) if j == len(names) - 1 else shown)
        place = dataset.survey.where(int(rows[side, j])).removeprefix(
            f"{dataset.source.table.origin.name}, "
        )
        return f"{names[j]} is {value} on {place} (usually {' to '.join(usual)})"

    advice = "If that is a slip, correct the cell: one such value can decide a fit."
    if len(names) - 1 in worst and "extreme_target" in dataset.target.checks:
        yield Finding(
            "extreme_values", [dataset.target.name], f"{detail(len(names) - 1)}. {advice}"
        )
    if features := [j for j in worst.tolist() if j != len(names) - 1]:
        details, columns = list(map(detail, features[:3])), [names[j] for j in features]
        details += [f"and so in {count(len(features) - 3, 'more column')}"] * (len(features) > 3)
        yield Finding("extreme_values", columns, f"{'; '.join(details)}. {advice}")
