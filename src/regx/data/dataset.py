"""A table made ready for the engine: its features, its rows, and how they are split."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from regx.config import Config, with_settings
from regx.data.reading import Reading, changed, level_codes
from regx.data.roles import Roles, numbered_dates
from regx.data.scanner import Scanner
from regx.data.source import Source, open_source
from regx.data.survey import Request, Survey
from regx.data.table import Column, Part, Text
from regx.data.validation import Validation, plan
from regx.engine.arrays import Index, Vector
from regx.engine.basis import Variable
from regx.engine.pool import Pool
from regx.engine.rows import Block, Loader, Rows
from regx.errors import RegxError
from regx.phrases import count

# A tall table with more cells than this is read again for each pass, not held.
STREAM_CELLS = 1 << 24


@dataclass(frozen=True)
class Dataset:
    """Rows are numbered from 0 among the usable ones: those with a target and some weight."""

    config: Config
    source: Source
    scanner: Scanner
    declared: Roles
    columns: dict[str, Column]
    # Every column's role, in the table's order: see `Roles.of`; also "dropped".
    roles: dict[str, str]
    reading: Reading
    variables: tuple[Variable, ...]
    rows: Rows
    survey: Survey

    @cached_property
    def validation(self) -> Validation:
        special, keys = self.declared.special, dict(self.survey.keys)
        if "group" in special and self.config.data.merge_spellings:
            keys[special["group"]] = self.survey.respelt_key(self.columns[special["group"]])
        return plan(self.config, special, keys, self.survey)

    def with_settings(self, settings: Mapping[str, Any]) -> "Dataset":
        """The same table under a changed config. Only what the change affects is read again."""
        config = with_settings(self.config, settings)
        return _assemble(config, self.source, self.scanner, self.survey)

    @property
    def target(self) -> str:
        return self.reading.target.name

    def named(self, role: str) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]

    def row_counts(self) -> dict[str, int]:
        no_target = sum(piece.no_target for piece in self.survey.pieces)
        no_weight = sum(piece.no_weight for piece in self.survey.pieces)
        train, unused = len(self.validation.train), len(self.validation.unused)
        return {
            "read": self.rows.count + no_target + no_weight,
            "train": train,
            "test": self.rows.count - train - unused,
            "unused": unused,
            "missing_target": no_target,
            "zero_weight": no_weight,
        }

    def training_sample(self) -> Block:
        """The training rows among the survey's sample."""
        (rows, sample), validation = self.survey.sample(), self.validation
        return sample.take(np.flatnonzero(validation.splitter.only(validation.train)[rows] == 0))

    def identifiers(self, rows: Index) -> dict[str, list[str]]:
        """The ID columns' cells, as written, for rising row numbers."""
        ids = [replace(self.columns[n], kind="text", spelling="verbatim") for n in self.named("id")]
        found: dict[str, list[str]] = {column.name: [] for column in ids}
        if ids:
            places = dict(self.survey.locate(rows))
            parts = ((p, places[k]) for k, p in enumerate(self.source.table.parts()) if k in places)
            task = partial(_cells, replace(self.reading, features=()), ids)
            for cells in self.rows.pool.map(task, parts):
                for name, texts in cells.items():
                    found[name] += texts
        return found

    def check_unchanged(self) -> None:
        """A streamed table is read several times, and all its passes must see the same data."""
        if self.scanner.table_changed():
            raise changed(self.source.table.origin.name)


def load_dataset(config: Config, pool: Pool) -> Dataset:
    """The table as the config describes it, before the data check has treated it."""
    source = open_source(config.data)
    # Only the workers of a cluster can see a file; a built-in set is already here.
    scanner = Scanner(source.table, pool if source.table.files else pool.local())
    return _assemble(config, source, scanner, None)


def _assemble(config: Config, source: Source, scanner: Scanner, survey: Survey | None) -> Dataset:
    table, pool = source.table, scanner.pool
    declared = Roles.declared(config, table, source.target)
    columns, roles = _typed_columns(scanner, declared)
    special = declared.special
    features = tuple(columns[n] for n, role in roles.items() if role in ("number", "category"))
    if not features:
        raise RegxError(
            f"{table.origin.name} has no column left to predict {special['target']} from.",
            "dates, identifiers and empty columns are set aside; see data.ids and data.drop.",
        )
    coded = {
        column.name: level_codes(column, config.features.max_levels, config.data.merge_spellings)
        for column in features
        if column.kind == "text"
    }
    reading = Reading(
        features,
        columns[special["target"]],
        columns[special["weights"]] if "weights" in special else None,
        config.data.transform == "log",
        {name: level_numbers for name, (_, level_numbers) in coded.items()},
    )
    large = scanner.rows * len(features) > STREAM_CELLS or pool.cluster is not None
    streamed = large and scanner.rows > 2 * len(features) and bool(table.files)
    compared = [
        j for j, c in enumerate((*features, reading.target)) if c.name not in declared.batch
    ]
    request = Request(
        reading,
        _key_columns(columns, roles, special),
        tuple(compared) if config.cv.group_copies else None,
        hold_rows=not streamed,
    )
    if survey is None or not survey.request.covers(request):
        survey = Survey.take(table, scanner.part_rows, request, pool)
        _check_usable(survey, reading)
    sample, lowest = survey.sample()[1].x, survey.ends[0][0]
    gaps = np.sum([piece.gaps for piece in survey.pieces], axis=0)
    variables = tuple(
        Variable(c.name, coded[c.name][0])
        if c.name in coded
        else Variable(c.name, None, _typical(sample[:, j], lowest[j]) if gaps[j] else None)
        for j, c in enumerate(features)
    )
    rows = _rows(source, reading, survey, pool)
    return Dataset(
        config, source, scanner, declared, columns, roles, reading, variables, rows, survey
    )


def _typed_columns(scanner: Scanner, declared: Roles) -> tuple[dict[str, Column], dict[str, str]]:
    """What each column holds, and its role."""
    table, time = scanner.table, declared.special.get("time")
    columns = scanner.columns(declared.wanted(table))
    if time is not None and columns[time].kind == "text":
        columns |= scanner.columns({time: "number" if columns[time].zero_padded else "date"})
    for name in declared.placeholders.keys() & columns.keys():
        columns[name] = replace(columns[name], placeholders=declared.placeholders[name])
    roles = {
        name: declared.of(columns[name], table, scanner.rows) if name in columns else "dropped"
        for name in table.names
    }
    numbers = [n for n, role in roles.items() if role == "number" and n not in declared.numeric]
    return columns, roles | dict.fromkeys(
        numbered_dates(table, [columns[n] for n in numbers]), "date"
    )


def _key_columns(
    columns: dict[str, Column], roles: dict[str, str], special: dict[str, str]
) -> tuple[Column, ...]:
    """The columns that split the rows, and those that are no features but might come to."""
    splitting = {name for role, name in special.items() if role not in ("target", "weights")}
    return tuple(
        columns[n] for n, role in roles.items() if n in splitting or role in ("date", "text")
    )


def _rows(source: Source, reading: Reading, survey: Survey, pool: Pool) -> Rows:
    def held() -> Iterator[Loader]:
        blocks = (piece.block for piece in survey.pieces if piece.block and piece.size)
        return (partial(reading.transformed, block) for block in blocks)

    def streamed() -> Iterator[Loader]:
        parts = zip(source.table.parts(), survey.pieces, strict=False)
        return (partial(reading.load, part, piece.size) for part, piece in parts if piece.size)

    sizes = tuple(piece.size for piece in survey.pieces if piece.size)
    if survey.request.hold_rows:
        return Rows(held, sizes, pool.local())
    return Rows(streamed, sizes, pool)


def _typical(sample: Vector, lowest: float) -> float:
    seen = np.sort(sample[~np.isnan(sample)])
    return float(seen[(len(seen) - 1) // 2] if len(seen) else lowest if lowest < np.inf else 0.0)


def _check_usable(survey: Survey, reading: Reading) -> None:
    target, where = reading.target.name, survey.where
    if survey.count == 0 and reading.weights and any(p.no_weight for p in survey.pieces):
        first = survey.pieces[0].origin.name
        raise RegxError(
            f'{first}, column "{reading.weights.name}": the weight is zero on every row.',
            "give the rows that should count a weight above zero.",
        )
    if survey.count < 2:
        raise RegxError(f'only {count(survey.count, "row")} can be used: "{target}" needs values.')
    ends, rows = survey.ends
    if ends[0, -1] == ends[1, -1]:
        raise RegxError(f'"{target}" is the same in every row, so there is nothing to predict.')
    names = [*(column.name for column in reading.features), target]
    sizes = np.where(np.isfinite(ends), np.abs(ends), 0.0)
    largest = sizes.max(axis=0)
    for j in np.flatnonzero((largest > 1e140) | ((largest > 0) & (largest < 1e-140))):
        side = int(sizes[:, j].argmax())
        raise RegxError(
            f'{where(int(rows[side, j]))}, column "{names[j]}": its largest value, '
            f"{ends[side, j]:g}, cannot be squared in double precision.",
            "correct the cell, or give the column in other units.",
        )


def _cells(reading: Reading, ids: list[Column], work: tuple[Part, Index]) -> dict[str, list[str]]:
    part, places = work
    found = {}
    for name, values in reading.read(part, ids).extra.items():
        assert isinstance(values, Text)
        found[name] = [values.levels[code] if code >= 0 else "" for code in values.codes[places]]
    return found
