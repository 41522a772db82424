"""Opening a table to be scored: finding the model's columns, and reading them as in training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from regx.data.columns.scanning import scan
from regx.data.formats.memory import table_in_memory
from regx.data.formats.opening import open_table
from regx.data.formats.reading_keys import ReadingKeyNeeded
from regx.data.names import Names
from regx.data.table import Column, ReadOptions, Scan, Table, Want
from regx.engine.pool import Pool
from regx.errors import RegxError
from regx.model.levels import all_booleans, respell
from regx.model.schema import CategoryColumn, NumberColumn, OffsetColumn, SavedModel
from regx.model.units import compare_units
from regx.phrases import listing
from regx.result import Finding

# An empty column is refused if so many missing cells in a row are less likely than this. They come
# in runs, so each is given a chance of at least a half: up to nine rows always pass.
MIN_CHANCE_OF_EMPTY = 1e-3
# Training's values of these keys are tried when the reader asks for them.
_FALLBACK_KEYS = ("encoding", "delimiter", "decimal")
_WantOrBinary = Want | Literal["binary"]


@dataclass(frozen=True)
class NewTable:
    """A table that has been checked against a model, and is ready to be scored."""

    table: Table
    part_rows: tuple[int, ...]
    # By the model's names. Any offsets are among them, and the target if the table has it.
    columns: dict[str, Column]
    ids: tuple[Column, ...]
    # For each category: the new levels that stand for differently spelt ones.
    respelt: dict[str, dict[str, str]]
    findings: list[Finding]


def read_new_table(
    model: SavedModel, source: Any, given: Mapping[str, Any], pool: Pool
) -> NewTable:
    """Open a table to be scored, and check it against the model.

    `source` is a path or columns in memory, and `given` has the reading keys that were set. The
    table is first read without training's encoding, delimiter and decimal mark. If the reader
    needs one of them, it is read again with that value.
    """
    options, with_target = _options(model, given), model.target in model.modelled.columns_for_errors
    findings: list[Finding] = []
    fallbacks = {
        k: v for k in _FALLBACK_KEYS if (v := getattr(model.reading, k)) and k not in given
    }
    while True:
        table = None
        try:
            table = _open(source, options)
            if _comma_separation_differs(model, table):
                fallbacks.pop("decimal", None)
            elif fallbacks.get("decimal") == ",":
                # The reader would otherwise take commas between cells as a sign of decimal points.
                table = replace(table, comma_separated=False)
            new = _match_to_model(model, table, with_target, pool)
            return replace(new, findings=[*findings, *new.findings])
        except RegxError as error:
            if isinstance(error, ReadingKeyNeeded) and (key := error.key) in fallbacks:
                options = replace(options, **{key: fallbacks[key]})
                message = f'The table does not settle data.{key}, so it is "{fallbacks.pop(key)}"'
                findings.append(_note("reading", [], f"{message}, as in training."))
            elif with_target and table and Names(table.names, "").matches(model.target):
                # Words in the target's column are no reason not to predict it.
                with_target, message = False, f"The errors could not be measured: {error.message}"
                findings.append(Finding("unreadable_target", [model.target], message))
            else:
                raise


def _options(model: SavedModel, given: Mapping[str, Any]) -> ReadOptions:
    """The reading options: those given win over the saved, but missing values add to them."""
    saved = model.reading
    options = replace(ReadOptions(detect_totals=saved.detect_totals), **given)
    return replace(
        options,
        missing_values=(*saved.missing_values, *options.missing_values),
        expected_names=model.needed_columns,
        keep_blank_rows=True,
        times_as_stored=saved.times_as_stored,
    )


def _open(source: Any, options: ReadOptions) -> Table:
    if isinstance(source, str | Path):
        return open_table(Path(source).absolute(), options)
    return table_in_memory("the table", source, options)


def _comma_separation_differs(model: SavedModel, table: Table) -> bool:
    """Whether commas separate the cells in only one of this text file and that of training."""
    separated = table.unit == "line" and len(table.names) > 1
    return separated and table.comma_separated != model.reading.comma_separated


def _match_to_model(model: SavedModel, table: Table, with_target: bool, pool: Pool) -> NewTable:
    """Find and scan the model's columns, and compare each with what it was in training."""
    names = Names(table.names, "the table")
    found = _find_columns(model, table, names)
    ids = [match[0] for name in model.ids if len(match := names.matches(name)) == 1]
    findings = [_note("reading", [], note) for note in table.notes]
    if lacking := [name for name in model.ids if len(names.matches(name)) != 1]:
        message = f"The table has no {listing(lacking)} to label its rows with."
        findings.append(_note("no_identifier", lacking, message))
    if with_target and (match := names.matches(model.target)):
        found[model.target] = match[0]
    coerced = [found[name] for name in model.reading.coerce if name in found]
    table = replace(table, options=replace(table.options, coerce=(*coerced, *table.options.coerce)))
    scanned = _scan(table, _wants(model, found, ids), pool)
    columns = {
        name: replace(scanned.columns[own], placeholders=model.placeholders.get(name, ()))
        for name, own in found.items()
    }
    respelt = {}
    for trained in model.columns:
        name, new = trained.name, columns[trained.name]
        where = f'{table.origin.name}, column "{new.name}"'
        if new.kind == "empty":
            findings.append(_empty_column(trained, sum(scanned.part_rows), where))
        if isinstance(trained, NumberColumn):
            columns[name] = replace(new, special=bool(trained.special))
        if isinstance(trained, CategoryColumn):
            columns[name], respelt[name] = _as_category(model, table.options, trained, new, where)
            findings += _respelling_notes(trained, respelt[name], where)
        elif assumed := compare_units(trained, new, where):
            findings.append(_note("unit_assumed", [name], assumed))
    for offset in model.offsets.values():
        _check_offset_unit(offset, columns[offset.name], table)
    labels = tuple(replace(scanned.columns[name], kind="text") for name in ids)
    return NewTable(table, scanned.part_rows, columns, labels, respelt, findings)


def _check_offset_unit(trained: OffsetColumn, new: Column, table: Table) -> None:
    if new.unit and new.unit != trained.unit:
        raise RegxError(
            f'{table.origin.name}, column "{new.name}": its values are in {new.unit}, and the '
            f"model was trained on {trained.unit or 'plain numbers'}.",
            "write them as in training.",
        )


def _as_category(
    model: SavedModel, options: ReadOptions, trained: CategoryColumn, new: Column, where: str
) -> tuple[Column, dict[str, str]]:
    """The new column, set to decode as in training, and the training level for each respelt one."""
    decimal = new.decimal or options.decimal or model.reading.decimal
    formats = options.date_format, model.reading.date_format
    respelt = respell(trained, new.levels or (), where, *formats)
    return replace(new, kind="text", spelling=trained.spelling, decimal=decimal), respelt


def _respelling_notes(
    trained: CategoryColumn, respelt: dict[str, str], where: str
) -> list[Finding]:
    pairs = [f'"{new}" as "{known}"' for new, known in respelt.items() if known in trained.shares]
    if not pairs:
        return []
    return [_note("levels_matched", [trained.name], f"{where}: read {listing(pairs, 3)}.")]


def _find_columns(model: SavedModel, table: Table, names: Names) -> dict[str, str]:
    """The table's own name for each column that the model needs."""
    where, absent = table.origin.name, [n for n in model.needed_columns if not names.matches(n)]
    unsplit = table.unit == "line" and len(table.names) == 1
    if len(absent) > 1 or (unsplit and any(name in table.names[0] for name in absent)):
        needs = listing([f'"{name}"' for name in absent], 10)
        message = f"{where} lacks columns that the model needs: {needs}."
        if not unsplit:
            raise RegxError(message)
        hint = f'its one column is "{table.names[0]}"; if that is several, set data.delimiter.'
        raise ReadingKeyNeeded(message, hint, key="delimiter")
    return {name: names.find(name, f"{where}, for the model") for name in model.needed_columns}


def _wants(model: SavedModel, found: dict[str, str], ids: list[str]) -> dict[str, _WantOrBinary]:
    """How to read each column, by the table's own names."""
    wants: dict[str, _WantOrBinary] = dict.fromkeys(ids, "text")
    wants |= dict.fromkeys(found.values(), "number")
    for column in model.columns:
        if isinstance(column, CategoryColumn):
            wants[found[column.name]] = "code" if column.spelling == "numbers" else "text"
        elif column.binary or column.duration:
            wants[found[column.name]] = "binary" if column.binary else "duration"
    wants |= {found[own.name]: "duration" for own in model.offsets.values() if own.duration}
    if model.target in found:
        wants[found[model.target]] = model.modelled.read_as
    return wants


def _scan(table: Table, wants: dict[str, _WantOrBinary], pool: Pool) -> Scan:
    """Scan the columns. A binary one is read as levels, such as yes and no, if it has no others."""
    read = partial(scan, mapper=partial(pool.map, label="Reading"))
    wanted: dict[str, Want] = {n: "code" if want == "binary" else want for n, want in wants.items()}
    unreadable = _without_numbers(table, wanted, pool)
    wanted |= dict.fromkeys(unreadable, "text")
    scanned = read(table, wanted)
    binary = (scanned.columns[name] for name, want in wants.items() if want == "binary")
    if numbers := [c.name for c in binary if not all_booleans(c.levels or ())]:
        scanned = read(table, wanted | dict.fromkeys(numbers, "number"))
    empty = {name: Column(name, "empty", sum(scanned.part_rows)) for name in unreadable}
    return replace(scanned, columns=scanned.columns | empty)


def _without_numbers(table: Table, wanted: dict[str, Want], pool: Pool) -> list[str]:
    """Number columns under `data.coerce` in which no cell is a number, as in a file of one row."""
    names = [name for name in table.options.coerce if wanted.get(name) in ("number", "duration")]
    if not names:
        return []
    # Totals are judged later, by all the columns together.
    table = replace(table, options=replace(table.options, detect_totals=False))
    columns = scan(table, dict.fromkeys(names, "auto"), pool.map).columns.values()
    return [column.name for column in columns if column.kind == "text" and not column.zero_padded]


def _empty_column(trained: NumberColumn | CategoryColumn, rows: int, where: str) -> Finding:
    """Warn of an empty column, or refuse it if it has too many rows to be empty by chance."""
    number = isinstance(trained, NumberColumn)
    share = trained.missing_share if isinstance(trained, NumberColumn) else trained.shares.get("")
    if max(share or 0.0, 0.5) ** rows < MIN_CHANCE_OF_EMPTY:
        raise RegxError(
            f"{where}: every cell is empty, and the model needs this column.",
            "fill it, or train a model without it (--drop).",
        )
    treatment = "the training mean" if number else "the blank level"
    return Finding("empty_column", [trained.name], f"{where} is empty, so it gets {treatment}.")


def _note(kind: str, columns: list[str], message: str) -> Finding:
    return Finding(kind, columns, message, None, "note")
