"""What the model does not use as the table has it: titles, dates, empty columns, some rows."""

from collections.abc import Iterator

from regx.data.evidence.sample import TableSample
from regx.phrases import count, flag, listing
from regx.result import Finding
from regx.table import name_hints
from regx.table.columns.levels import MAX_LEVELS

HOW_TO_USE_DATES = "To fit a date's trend and seasons, list no model, or only additive."


def check_cells(sample: TableSample) -> Iterator[Finding]:
    dataset = sample.dataset
    for note in dataset.source.table.notes:
        yield Finding("reading", [], note, None, "note")
    if coerced := [column for column in dataset.columns.values() if column.coerced]:
        shown = listing([f"{count(column.coerced, 'cell')} in {column.name}" for column in coerced])
        names = [column.name for column in coerced]
        yield Finding("coerced", names, f"Unreadable, and so missing: {shown}.", None, "note")
    if dates := dataset.named("date"):
        message = f"Dates are not used as features: {listing(dates)}. {HOW_TO_USE_DATES}"
        if time := dataset.written_time:
            message = f"Dates that are features, as days from {time.column}: {listing(dates)}."
        elif dataset.written_times:
            message = f"Dates that are features, and do not order the rows: {listing(dates)}."
        fix = None
        may_govern = [name for name in dates if not name_hints.origin(name)]
        if may_govern and sample.config.cv.time is None and sample.config.cv.fold_column is None:
            message += " If the model is to predict later rows, validate forward in time."
            fix = flag("time", may_govern[0])
        yield Finding("date", dates, message, fix, "note", action="validate forward")
    if empty := dataset.named("empty"):
        yield Finding("empty_column", empty, f"Set aside as empty: {listing(empty)}.")
    if text := dataset.named("varied"):
        message = f"Set aside as text with over {MAX_LEVELS:,} different values: {listing(text)}."
        yield Finding("text_column", text, message)


def check_rows(sample: TableSample) -> Iterator[Finding]:
    dataset = sample.dataset
    rows = dataset.row_counts()
    target = sample.target.name
    no_target = " or no ".join([*dataset.named("duration"), target])
    between_splits = "that are earlier rows of new groups, or later rows of old ones"
    for amount, kind, columns, why in (
        (rows.missing_target, "missing_target", [target], f"with no {no_target}"),
        (rows.out_of_range, "out_of_range", [target], "outside data.target_range"),
        (rows.zero_weight, "zero_weight", dataset.named("weights"), "with a weight of zero"),
        (rows.unused, "unused_rows", [], between_splits),
    ):
        if amount:
            yield Finding(kind, columns, f"Left out: {count(amount, 'row')} {why}.", None, "note")
