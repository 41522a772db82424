"""What the table holds and the model does not use: titles, dates, empty columns, some rows."""

from collections.abc import Iterator

from regx.data.columns.levels import MAX_LEVELS
from regx.data.evidence.sample import TableSample
from regx.phrases import count, flag, listing
from regx.result import Finding


def check(sample: TableSample) -> Iterator[Finding]:
    dataset = sample.dataset
    for note in dataset.source.table.notes:
        yield Finding("reading", [], note, None, "note")
    if coerced := {name: c.coerced for name, c in dataset.columns.items() if c.coerced}:
        shown = listing([f"{count(cells, 'cell')} in {name}" for name, cells in coerced.items()])
        yield Finding(
            "coerced", list(coerced), f"Unreadable, and so missing: {shown}.", None, "note"
        )
    if dates := dataset.named("date"):
        message, fix = f"Dates are not used as features: {listing(dates)}.", None
        if sample.config.cv.time is None and sample.config.cv.fold_column is None:
            message += " If the model is to predict later rows, validate forward in time."
            fix = flag("time", dates[0])
        yield Finding("date", dates, message, fix, "note", action="validate forward")
    for role, why in (
        ("empty", "empty"),
        ("text", f"text with over {MAX_LEVELS:,} different values"),
    ):
        if names := dataset.named(role):
            yield Finding(f"{role}_column", names, f"Set aside as {why}: {listing(names)}.")
    rows = dataset.row_counts()
    for amount, kind, columns, why in (
        (
            rows.missing_target,
            "missing_target",
            [dataset.target.name],
            f"with no {' or no '.join([*dataset.named('duration'), dataset.target.name])}",
        ),
        (rows.out_of_range, "out_of_range", [dataset.target.name], "outside data.target_range"),
        (rows.zero_weight, "zero_weight", dataset.named("weights"), "with a weight of zero"),
        (
            rows.unused,
            "unused_rows",
            [],
            "that are earlier rows of new groups, or later rows of old ones",
        ),
    ):
        if amount:
            yield Finding(kind, columns, f"Left out: {count(amount, 'row')} {why}.", None, "note")
