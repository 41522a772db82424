"""The data check: what would spoil a result without breaking the fit."""

import shlex
from collections.abc import Iterator

import numpy as np

from regx.config import Config
from regx.data import patterns
from regx.data.dataset import Dataset
from regx.data.exact_fit import find_formula
from regx.data.spellings import alike, one_word
from regx.engine.prepare import POOL_ROWS, POOL_SHARE
from regx.engine.rows import Block
from regx.errors import RegxError
from regx.phrases import count, listing, yaml_list, yaml_text
from regx.result import Finding


def check_data(dataset: Dataset, config: Config) -> list[Finding]:
    """Findings about the table. An exact fit that the config does not allow is an error.

    Patterns are sought in the survey's sample; counts and extremes cover every row.
    """
    sample, train = dataset.survey.sample()[1], dataset.training_sample()
    return [
        *_formula(dataset, config, sample),
        *dataset.validation.findings,
        *_set_aside(dataset, config),
        *_left_out(dataset),
        *_spellings(dataset, config),
        *patterns.likely_group(dataset, sample),
        *patterns.repeated_rows(dataset),
        *patterns.codes(dataset, config, train),
        *patterns.extremes(dataset, sample),
        *patterns.placeholders(dataset, config, sample),
        *patterns.skew(dataset, train.y),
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
            f"leave out any that is not known before the target is ({flags}); "
            "to fit them all the same, use --set data.allow_exact_fit=true.",
        )
    how = "exactly" if found.exact else f"almost exactly (R2 {min(1 - found.left**2, 0.9999):.4f})"
    how = how if found.share == 1 else f"exactly on {found.share:.0%} of the rows"
    yield Finding(
        "exact_fit" if found.exact else "nearly_exact_fit",
        found.columns,
        f"The target is given {how} by {found.text}. If that is bookkeeping, and not known before "
        "the target is, the model will not work on new rows.",
        f"data: {{drop: {yaml_list([*config.data.drop, *found.columns])}}}"
        + "  # or only those not known in advance" * (len(found.columns) > 1),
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
        if dataset.validation.column is None and not dataset.validation.findings:
            message += " If the model is to predict later rows, validate forward in time."
            yield Finding("date", dates, message, f"cv: {{time: {yaml_text(dates[0])}}}")
        else:
            yield Finding("date", dates, message, None, "note")
    for role, why in (("empty", "empty"), ("text", "text with over 100,000 different values")):
        if names := dataset.named(role):
            yield Finding(f"{role}_column", names, f"Set aside as {why}: {listing(names)}.")
    fewest = min(POOL_ROWS, POOL_SHARE * dataset.rows.count)
    if rare := [
        n
        for n in dataset.named("category")
        if max((dataset.columns[n].levels or {"": 0}).values()) < fewest
    ]:
        yield Finding(
            "rare_levels", rare, f"Unused, as every level has too few rows: {listing(rare)}."
        )
    ends, rows = dataset.survey.ends[0], dataset.rows.count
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
