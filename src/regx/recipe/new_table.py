"""Opening a table to be scored: finding a recipe's columns, and reading them as in training."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

from regx.engine.arrays import Index, Mask, Matrix
from regx.engine.pool import Pool
from regx.engine.terms.corpus import Corpus
from regx.errors import RegxError
from regx.phrases import listing
from regx.recipe.categories import CategoryEncoder
from regx.recipe.columns import EncodedColumn, NumberColumn, ReadAs, TextColumn
from regx.recipe.meanings import all_booleans
from regx.recipe.numbers import NumberEncoder
from regx.recipe.saved import SavedRecipe
from regx.recipe.steps.step import Step, Values, derived_columns, derived_values, take_rows
from regx.recipe.text.encoder import TextEncoder
from regx.recipe.training import as_matrix
from regx.result import Finding
from regx.table.columns.decoding import decode
from regx.table.columns.scanning import scan
from regx.table.formats.reading_keys import ReadingKeyNeeded
from regx.table.names import Names
from regx.table.table import Column, DecodedPart, Origin, Part, ReadOptions, Scan, Table, Text, Want

# An empty column is refused if so many missing cells in a row are less likely than this. They come
# in runs, so each is given a chance of at least a half: up to nine rows always pass.
MIN_CHANCE_OF_EMPTY = 1e-3

Encoder = NumberEncoder | CategoryEncoder | TextEncoder


class EncodedRows(NamedTuple):
    """One part of a new table. Columns go by their names in training."""

    lines: Index
    # A column for each of the recipe's `columns`; `features` has the same, with their flags.
    x: Matrix
    features: dict[str, EncodedColumn]
    # The decoded cells of every column that was read.
    cells: Values
    # The text of the columns that label the rows, by their names in this table.
    labels: dict[str, Text]

    @property
    def corpora(self) -> dict[str, Corpus]:
        """The n-grams of each text."""
        return {name: column.corpus for name, column in self.features.items() if column.corpus}

    def take(self, rows: Mask) -> "EncodedRows":
        """Return some of the rows. Their `novel_cells` stay those of all of them."""
        features = {
            name: feature._replace(
                values=feature.values[rows],
                flags={flag: marked[rows] for flag, marked in feature.flags.items()},
            )
            for name, feature in self.features.items()
        }
        cells = {name: take_rows(column, rows) for name, column in self.cells.items()}
        labels = {name: Text(text.codes[rows], text.levels) for name, text in self.labels.items()}
        return EncodedRows(self.lines[rows], self.x[rows], features, cells, labels)


@dataclass(frozen=True)
class NewTable:
    """A table that has been checked against a recipe. Columns go by their names in training."""

    table: Table
    part_rows: tuple[int, ...]
    # How to decode each column that is read.
    columns: dict[str, Column]
    encoders: dict[str, Encoder]
    steps: tuple[Step, ...]
    findings: list[Finding]
    # Those of `columns` that label the rows.
    labels: Sequence[str] = ()

    def encode(self, part: Part | DecodedPart) -> EncodedRows:
        """Read one part of the table, and make the recipe's features from its cells."""
        if isinstance(part, DecodedPart):
            decoded = part
            origin = self.table.origin
        else:
            decoded = decode(part, list(self.columns.values()))
            origin = part.origin
        cells = {name: decoded.values[column.name] for name, column in self.columns.items()}
        features = self._encode_features(cells, origin, decoded.lines)
        # Steps take numbers as training had them, with gaps for placeholders.
        numbers = {
            name: feature.values
            for name, feature in features.items()
            if isinstance(self.encoders[name], NumberEncoder)
        }
        derived = derived_values(self.steps, cells | numbers)
        features |= self._encode_features(derived, origin, decoded.lines)
        x = as_matrix([features[name].values for name in self.encoders], len(decoded.lines))
        return EncodedRows(
            decoded.lines, x, features, cells, self._label_texts(part, decoded.values)
        )

    def _label_texts(self, part: Part | DecodedPart, values: Values) -> dict[str, Text]:
        """Return the labels' cells. Any that `values` has as dates or numbers are read again."""
        columns = [self.columns[name] for name in self.labels]
        as_written = [
            Column(column.name, "text", column.missing, spelling="verbatim")
            for column in columns
            if column.kind != "text"
        ]
        if as_written and isinstance(part, Part):
            values = values | decode(part, as_written).values
        return {column.name: cast(Text, values[column.name]) for column in columns}

    def _encode_features(
        self, values: Values, origin: Origin, lines: Index
    ) -> dict[str, EncodedColumn]:
        """Encode those of the recipe's features that are among these columns."""
        return {
            name: encoder.encode(values[name], origin, lines)
            for name, encoder in self.encoders.items()
            if name in values
        }


def read_new_table(
    recipe: SavedRecipe,
    open_table: Callable[[ReadOptions], Table],
    pool: Pool,
    *,
    keys: Mapping[str, Any] = {},
    required: Mapping[str, ReadAs] = {},
    optional: Mapping[str, ReadAs] = {},
    labels: Sequence[str] = (),
) -> NewTable:
    """Open a table to be scored, and check it against the recipe.

    `keys` are the reading keys that the user set. Beside the recipe's sources, it reads the
    `required` columns, and those of the `optional` and the `labels` that the table has.

    The table is first read without training's encoding, delimiter and decimal mark. If the reader
    needs one of them, it is read again with that value.
    """
    required = {**recipe.sources, **required}
    optional = {**dict.fromkeys(labels, "text"), **optional}
    options = recipe.reading.options(keys, expected_names=required)
    fallbacks = recipe.reading.fallbacks(keys)
    notes: list[str] = []
    while True:
        try:
            table = open_table(options)
            is_delimited = table.unit == "line" and len(table.names) > 1
            if is_delimited and table.comma_separated != recipe.reading.comma_separated:
                fallbacks.pop("decimal", None)
            elif fallbacks.get("decimal") == ",":
                # The reader would otherwise take commas between cells as a sign of decimal points.
                table = replace(table, comma_separated=False)
            table = replace(table, notes=(*notes, *table.notes))
            new = _match_to_recipe(recipe, table, required, optional, pool)
            return replace(new, labels=[name for name in labels if name in new.columns])
        except ReadingKeyNeeded as needed:
            if needed.key not in fallbacks:
                raise
            value = fallbacks.pop(needed.key)
            options = replace(options, **{needed.key: value})
            notes.append(
                f'The table does not settle data.{needed.key}, so it is "{value}", as in training.'
            )


def _match_to_recipe(
    recipe: SavedRecipe,
    table: Table,
    required: Mapping[str, ReadAs],
    optional: Mapping[str, ReadAs],
    pool: Pool,
) -> NewTable:
    """Find and scan the columns, and compare each feature with what it was in training."""
    names_in_table = _find_columns(table, required, optional)
    coerced = [names_in_table[name] for name in recipe.reading.coerce if name in names_in_table]
    table = replace(table, options=replace(table.options, coerce=(*coerced, *table.options.coerce)))
    read_as = {**optional, **required}
    scanned = _scan(table, {new: read_as[name] for name, new in names_in_table.items()}, pool)
    columns = {
        name: replace(scanned.columns[new], placeholders=recipe.placeholders.get(name, ()))
        for name, new in names_in_table.items()
    }

    findings = [Finding("reading", [], note, None, "note") for note in table.notes]
    derived = derived_columns(recipe.steps)
    encoders: dict[str, Encoder] = {}
    for trained in recipe.columns:
        is_derived = trained.name in derived
        new = derived[trained.name] if is_derived else columns[trained.name]
        encoder: Encoder
        if isinstance(trained, NumberColumn):
            detect = recipe.detect_placeholders and not is_derived
            encoder = NumberEncoder(trained, new, table, detect_placeholders=detect)
        elif isinstance(trained, TextColumn):
            encoder = TextEncoder(trained, new)
        else:
            encoder = CategoryEncoder(trained, new, table, recipe.reading)
        if new.kind == "empty":
            where = f'{table.origin.name}, column "{new.name}"'
            _check_empty_by_chance(trained.missing_share, sum(scanned.part_rows), where)
            message = f"{where} is empty, so it gets {encoder.gap_treatment}."
            findings.append(Finding("empty_column", [trained.name], message))
        findings += encoder.findings
        encoders[trained.name] = encoder
        if not is_derived:
            columns[trained.name] = encoder.column
    for name, column in columns.items():
        if column.kind == "empty" and name in recipe.sources and name not in encoders:
            where = f'{table.origin.name}, column "{column.name}"'
            _check_empty_by_chance(_derived_missing_share(recipe, name), column.missing, where)
        if read_as[name] == "text":
            # Labels are decoded as text even if every one is blank.
            columns[name] = replace(column, kind="text", in_utc=name in encoders)
    return NewTable(table, scanned.part_rows, columns, encoders, recipe.steps, findings)


def _find_columns(
    table: Table, required: Mapping[str, ReadAs], optional: Mapping[str, ReadAs]
) -> dict[str, str]:
    """Return the table's name for each required column, and for each optional one that it has."""
    names = Names(table.names, "the table")
    absent = [name for name in required if not names.matches(name)]
    is_unsplit = table.unit == "line" and len(table.names) == 1
    if len(absent) > 1 or (is_unsplit and any(name in table.names[0] for name in absent)):
        quoted = listing([f'"{name}"' for name in absent], 10)
        message = f"{table.origin.name} lacks columns that the model needs: {quoted}."
        if not is_unsplit:
            raise RegxError(message)
        hint = f'its one column is "{table.names[0]}"; if that is several, set data.delimiter.'
        raise ReadingKeyNeeded(message, hint, key="delimiter")
    present = [name for name in optional if len(names.matches(name)) == 1]
    where = f"{table.origin.name}, for the model"
    return {name: names.find(name, where) for name in (*present, *required)}


def _scan(table: Table, read_as: dict[str, ReadAs], pool: Pool) -> Scan:
    """Scan the columns. A binary one is read as numbers unless all its cells are booleans."""
    mapper = partial(pool.map, label="Reading")
    wanted: dict[str, Want] = {
        name: "code" if want == "binary" else want for name, want in read_as.items()
    }
    unreadable = _coerced_without_numbers(table, wanted, pool)
    wanted |= dict.fromkeys(unreadable, "text")
    scanned = scan(table, wanted, mapper)
    binary = [scanned.columns[name] for name, want in read_as.items() if want == "binary"]
    numeric = [column.name for column in binary if not all_booleans(column.levels or ())]
    if numeric:
        scanned = scan(table, wanted | dict.fromkeys(numeric, "number"), mapper)
    empty = {name: Column(name, "empty", sum(scanned.part_rows)) for name in unreadable}
    return replace(scanned, columns=scanned.columns | empty)


def _coerced_without_numbers(table: Table, wanted: dict[str, Want], pool: Pool) -> list[str]:
    """Name the numeric columns under `data.coerce` that hold only words, and so count as empty."""
    names = [name for name in table.options.coerce if wanted.get(name) in ("number", "duration")]
    if not names:
        return []
    # Totals are judged later, by all the columns together.
    table = replace(table, options=replace(table.options, detect_totals=False))
    columns = scan(table, dict.fromkeys(names, "auto"), pool.map).columns.values()
    return [column.name for column in columns if column.kind == "text" and not column.zero_padded]


def _derived_missing_share(recipe: SavedRecipe, name: str) -> float:
    """Return the share of training's rows with a gap in what is derived from this column."""
    derived = derived_columns(step for step in recipe.steps if name in step.sources)
    return max((c.missing_share for c in recipe.columns if c.name in derived), default=0.0)


def _check_empty_by_chance(missing_share: float, rows: int, where: str) -> None:
    """Refuse an empty column that has too many rows to be empty by chance."""
    if max(missing_share, 0.5) ** rows < MIN_CHANCE_OF_EMPTY:
        raise RegxError(
            f"{where}: every cell is empty, and the model needs this column.",
            "fill it, or train a model without it (--drop).",
        )
