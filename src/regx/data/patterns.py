"""Patterns in the values that only the user can judge: groups, codes, repeats and extremes."""

import re
from collections.abc import Iterator

import numpy as np

from regx.config import Config
from regx.data.dataset import Dataset
from regx.data.roles import named_like_an_id
from regx.engine.arrays import Vector
from regx.engine.rows import Block
from regx.phrases import count, listing, short, yaml_list, yaml_text
from regx.result import Finding

_WORD = r"(?i)(^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z])))({})([\W_]|$)"
_CODE_NAME = re.compile(
    _WORD.format(
        "code|type|class|category|region|state|county|zip|zipcode|postcode|season|month|mnth|"
        "weekday|dow|hour|hr|status"
    )
)
_GROUP_NAME = re.compile(
    _WORD.format("subject|patient|participant|person|user|customer|household|school|site|batch")
)
_PERIOD_NAME = re.compile(r"(?i)^(fiscal.?)?(year|yr|quarter|month|week|day|date|period|time)$")
_PLACEHOLDERS = (-99_999, -9999, -999, -99, -1, 999, 9999, 99_999)


def likely_group(dataset: Dataset, sample: Block) -> Iterator[Finding]:
    """A column of labels that is named like a unit, or whose equal values lie in unbroken runs."""
    if dataset.validation.column is not None:
        return
    changes = sum(piece.changes for piece in dataset.survey.pieces)
    for j, column in enumerate(dataset.reading.features):
        if column.kind == "number" and not column.whole:
            continue
        distinct = len(np.unique(sample.x[:, j]))
        in_runs = distinct >= 10 and np.asarray(changes)[j] < 1.1 * distinct
        named = distinct >= 5 and (named_like_an_id(column.name) or _GROUP_NAME.search(column.name))
        if 3 <= distinct > np.asarray(changes)[j] and _PERIOD_NAME.search(column.name):
            yield Finding(
                "likely_time",
                [column.name],
                f"The rows are in the order of {column.name}, and the folds mix past and future. "
                "If the model is to predict later rows, these scores are too good.",
                f"cv: {{time: {yaml_text(column.name)}}}" if column.kind == "number" else None,
            )
        elif (in_runs or named) and distinct <= len(sample.y) / 2:
            yield Finding(
                "likely_group",
                [column.name],
                f"{column.name} looks like a group: {distinct:,} values, each on several rows. "
                "If new rows will come from new groups, these scores are too good.",
                f"cv: {{group: {yaml_text(column.name)}}}",
                "serious" if in_runs and named else "caution",
            )


def repeated_rows(dataset: Dataset) -> Iterator[Finding]:
    hashes = np.concatenate([piece.hashes for piece in dataset.survey.pieces])
    step = dataset.survey.hash_step
    again = np.delete(np.arange(len(hashes)), np.unique(hashes, return_index=True)[1])
    if repeats := len(again) * step:
        share = repeats / dataset.rows.count
        first = f", first in {dataset.survey.where(int(again[0]))}" if step == 1 else ""
        yield Finding(
            "repeated_rows",
            [],
            f"{'About ' if step > 1 else ''}{count(repeats, 'row')} ({share:.1%}) repeat"
            f"{'s' if repeats == 1 else ''} an earlier row's features and target{first}. "
            "If they are copies, not separate cases, remove them: a copy in another fold flatters "
            "the scores.",
            None,
            "caution" if share >= 0.01 else "note",
        )


def codes(dataset: Dataset, config: Config, train: Block) -> Iterator[Finding]:
    """Whole numbers that are named like codes, or few and with an effect far from a line."""
    names = []
    for j, column in enumerate(dataset.reading.features):
        if column.kind != "number" or not column.whole:
            continue
        seen = ~np.isnan(train.x[:, j])
        values, level, sizes = np.unique(train.x[seen, j], return_inverse=True, return_counts=True)
        if not 3 <= len(values) <= seen.sum() / 4:
            continue
        y, x = (v - v.mean() for v in (train.y[seen], train.x[seen, j]))
        by_level = float(np.sum(np.bincount(level, y) ** 2 / sizes))
        gain, noise = by_level - (x @ y) ** 2 / (x @ x), (y @ y - by_level) / (len(y) - len(values))
        bent = (
            values[0] in (0, 1)
            and values[-1] <= 31
            and gain > max(0.1 * (y @ y), 5 * len(values) * noise)
        )
        if (bent and max(config.features.polynomial) == 1) or _CODE_NAME.search(column.name):
            names.append(column.name)
    if names:
        yield Finding(
            "looks_like_codes",
            names,
            f"Fitted as straight lines, though their whole numbers may be codes: {listing(names)}.",
            f"data: {{categorical: {yaml_list([*config.data.categorical, *names])}}}",
        )


def extremes(dataset: Dataset, sample: Block) -> Iterator[Finding]:
    """Values beyond the middle 99% by more than three times its width."""
    ends, rows = dataset.survey.ends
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
        logged = dataset.reading.log and j == len(names) - 1
        value, *usual = (
            short(np.exp(v) if logged else v) for v in (ends[side, j], low[j], high[j])
        )
        place = dataset.survey.where(int(rows[side, j])).removeprefix(
            f"{dataset.source.table.origin.name}, "
        )
        details.append(f"{names[j]} is {value} on {place} (usually {' to '.join(usual)})")
    if details:
        more = f"; and so in {count(len(worst) - 3, 'more column')}" if len(worst) > 3 else ""
        message = f"Extreme values can decide a fit on their own: {'; '.join(details)}{more}."
        columns = [names[j] for j in worst]
        dropped = [*dataset.named("dropped"), *(n for n in columns[:3] if n != dataset.target)]
        fix = f"data: {{drop: {yaml_list(dropped)}}}  # if the cells cannot be checked or corrected"
        yield Finding("extreme_values", columns, message, None if columns == names[-1:] else fix)


def placeholders(dataset: Dataset, config: Config, sample: Block) -> Iterator[Finding]:
    """A value such as -999 that lies farther from all the others than they span."""
    ends, found = dataset.survey.ends[0], {}
    for side, j in np.argwhere(np.isin(ends, _PLACEHOLDERS)):
        values = sample.x[:, j] if j < len(dataset.variables) else sample.y
        rest = np.unique(values[~np.isnan(values) & (values != ends[side, j])])
        if len(rest) >= 10 and np.abs(rest - ends[side, j]).min() > np.ptp(rest):
            found[[*(v.name for v in dataset.variables), dataset.target][j]] = f"{ends[side, j]:g}"
    if found:
        values_found = [*config.data.missing_values, *dict.fromkeys(found.values())]
        yield Finding(
            "placeholder",
            list(found),
            f"{listing([f'{value} in {name}' for name, value in found.items()])}: this looks like "
            "a stand-in for a missing value, and is being fitted as a real one.",
            f"data: {{missing_values: {yaml_list(values_found)}}}",
            "serious",
        )


def skew(dataset: Dataset, y: Vector) -> Iterator[Finding]:
    def skewness(values: Vector) -> float:
        return float(np.mean(((values - values.mean()) / values.std()) ** 3))

    if dataset.reading.log or len(y) < 20 or np.ptp(y) == 0 or dataset.survey.ends[0][0, -1] <= 0:
        return
    if skewness(y) > max(1.0, abs(skewness(np.log(y)))):
        yield Finding(
            "skewed_target",
            [dataset.target],
            f"{dataset.target} is skewed ({skewness(y):.1f}), so its largest values dominate the "
            "fit. On the log scale, errors and effects would be percentages.",
            "data: {transform: log}",
            "note",
        )
