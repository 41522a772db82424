"""The data check: what would spoil a result without breaking the fit."""

import re
import shlex
from collections.abc import Iterator

import numpy as np

from regx.config import Config
from regx.data.dataset import Dataset
from regx.data.exact_fit import find_formula
from regx.data.roles import named_like_an_id
from regx.data.spellings import alike, one_word
from regx.engine.arrays import Vector
from regx.engine.rows import Block
from regx.errors import RegxError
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


def check_data(dataset: Dataset, config: Config) -> list[Finding]:
    """Findings about the table. An exact fit that the config does not allow is an error.

    Patterns are sought in the survey's sample; counts and extremes cover every row.
    """
    numbers, sample = dataset.survey.sample()
    in_training = dataset.validation.splitter.only(dataset.validation.train)[numbers] == 0
    train = sample.take(np.flatnonzero(in_training))
    return [
        *_formula(dataset, config, sample),
        *dataset.validation.findings,
        *_set_aside(dataset, config),
        *_left_out(dataset),
        *_spellings(dataset, config),
        *_likely_group(dataset, sample),
        *_repeated_rows(dataset),
        *_codes(dataset, config, train),
        *_extremes(dataset, sample),
        *_skew(dataset, train.y),
    ]


def _formula(dataset: Dataset, config: Config, sample: Block) -> Iterator[Finding]:
    columns = [j for j, variable in enumerate(dataset.variables) if variable.levels is None]
    names = [dataset.variables[j].name for j in columns]
    rows = slice(None, None, -(-len(sample.y) // 10_000))
    y = np.exp(sample.y[rows]) if dataset.reading.log else sample.y[rows]
    if (found := find_formula(names, sample.x[rows, columns], dataset.target, y)) is None:
        return
    if found.exact and not config.data.allow_exact_fit:
        flags = " ".join(
            f"--drop {shlex.quote(name)}" for name in [*config.data.drop, *found.columns]
        )
        raise RegxError(
            f"the target is given exactly by other columns: {found.text}",
            f"if they are not known before the target is, leave them out ({flags}); "
            "to fit them all the same, use --set data.allow_exact_fit=true.",
        )
    how = "exactly" if found.exact else f"almost exactly (R2 {1 - found.left**2:.5f})"
    yield Finding(
        "exact_fit" if found.exact else "nearly_exact_fit",
        found.columns,
        f"The target is given {how} by {found.text}. If that is bookkeeping, and not known before "
        "the target is, the model will not work on new rows.",
        f"data: {{drop: {yaml_list([*config.data.drop, *found.columns])}}}",
        "serious",
    )


def _set_aside(dataset: Dataset, config: Config) -> Iterator[Finding]:
    for note in dataset.source.table.notes:
        yield Finding("reading", [], note, None, "note")
    if config.data.ids is None and (ids := dataset.named("id")):
        message = f"Set aside as identifiers, which only label rows: {listing(ids)}."
        yield Finding("identifier", ids, message, "data: {ids: []}  # to use them", "note")
    if dates := dataset.named("date"):
        message = f"Dates are not used as features: {listing(dates)}."
        if dataset.validation.column is None:
            message += " If the model is to predict later rows, validate forward in time."
            yield Finding("date", dates, message, f"cv: {{time: {yaml_text(dates[0])}}}")
        else:
            yield Finding("date", dates, message, None, "note")
    for role, why in (("empty", "empty"), ("text", "text with over 100,000 different values")):
        if names := dataset.named(role):
            yield Finding(f"{role}_column", names, f"Set aside as {why}: {listing(names)}.")
    ends, rows = dataset.survey.ends()[0], dataset.rows.count
    spans = zip(dataset.reading.features, ends[1] - ends[0], strict=False)
    counters = [
        column.name
        for column, span in spans
        if column.kind == "number" and column.distinct_share == 1 and 5 < span < 1.1 * rows
    ]
    if counters and config.data.ids is None:
        yield Finding(
            "counter",
            counters,
            f"Kept as a feature, though it may only number the rows: {listing(counters)}. "
            "A counter can also carry a real trend.",
            f"data: {{ids: {yaml_list([*dataset.named('id'), *counters])}}}",
        )


def _left_out(dataset: Dataset) -> Iterator[Finding]:
    rows = dataset.row_counts()
    for kind, columns, why in (
        ("missing_target", [dataset.target], f"with no {dataset.target}"),
        ("zero_weight", dataset.named("weights"), "with a weight of zero"),
    ):
        if rows[kind]:
            yield Finding(
                kind, columns, f"Left out: {count(rows[kind], 'row')} {why}.", None, "note"
            )


def _spellings(dataset: Dataset, config: Config) -> Iterator[Finding]:
    found: dict[bool, list[tuple[str, str]]] = {True: [], False: []}
    for name in (*dataset.named("category"), *dataset.named("group")):
        for same in (
            alike(dataset.columns[name].levels or {}) if config.data.merge_spellings else []
        ):
            found[one_word(same)].append((name, " / ".join(f'"{level}"' for level in same[:3])))
    for merged, entries in found.items():
        if entries:
            columns = list(dict.fromkeys(name for name, _ in entries))
            shown = listing([f"{levels} in {name}" for name, levels in entries], 4)
            if merged:
                message, fix = (
                    f"Taken as one level each: {shown}.",
                    "data: {merge_spellings: false}",
                )
                yield Finding("merged_spellings", columns, message, fix, "note")
            else:
                message = f"Kept apart, since case may matter in such codes: {shown}."
                yield Finding("similar_levels", columns, f"{message} If it does not, respell them.")


def _likely_group(dataset: Dataset, sample: Block) -> Iterator[Finding]:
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
        if (in_runs or named) and distinct <= len(sample.y) / 2:
            yield Finding(
                "likely_group",
                [column.name],
                f"{column.name} looks like a group: {distinct:,} values, each on several rows. "
                "If new rows will come from new groups, these scores are too good.",
                f"cv: {{group: {yaml_text(column.name)}}}",
                "serious" if in_runs and named else "caution",
            )


def _repeated_rows(dataset: Dataset) -> Iterator[Finding]:
    hashes = np.concatenate([piece.hashes for piece in dataset.survey.pieces])
    step = dataset.survey.hash_step
    if repeats := (len(hashes) - len(np.unique(hashes))) * step:
        share = repeats / dataset.rows.count
        yield Finding(
            "repeated_rows",
            [],
            f"{'About ' if step > 1 else ''}{count(repeats, 'row')} ({share:.1%}) repeat"
            f"{'s' if repeats == 1 else ''} an earlier row's features and target. If they are "
            "copies, not separate cases, remove them: a copy in another fold flatters the scores.",
            None,
            "caution" if share >= 0.01 else "note",
        )


def _codes(dataset: Dataset, config: Config, train: Block) -> Iterator[Finding]:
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


def _extremes(dataset: Dataset, sample: Block) -> Iterator[Finding]:
    """Values beyond the middle 99% by more than three times its width."""
    ends, rows = dataset.survey.ends()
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
        yield Finding("extreme_values", [names[j] for j in worst], message)


def _skew(dataset: Dataset, y: Vector) -> Iterator[Finding]:
    def skewness(values: Vector) -> float:
        return float(np.mean(((values - values.mean()) / values.std()) ** 3))

    if dataset.reading.log or len(y) < 20 or np.ptp(y) == 0 or dataset.survey.ends()[0][0, -1] <= 0:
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
