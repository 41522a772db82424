"""A table made ready for the engine: its features, its rows, and how they are split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regx.config import Config
from regx.data.reading import Reading, changed, level_codes
from regx.data.roles import Roles, numbered_dates
from regx.data.source import Source, open_source
from regx.data.survey import Survey
from regx.data.table import Column, Part, Text, Want, scan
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

    source: Source
    columns: dict[str, Column]
    # Every column's role, in the table's order: see `Roles.of`; also "dropped".
    roles: dict[str, str]
    reading: Reading
    variables: tuple[Variable, ...]
    rows: Rows
    survey: Survey
    validation: Validation
    stamp: list[tuple[int, int]]

    @property
    def target(self) -> str:
        return self.reading.target.name

    def named(self, role: str) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]

    def row_counts(self) -> dict[str, int]:
        no_target = sum(piece.no_target for piece in self.survey.pieces)
        no_weight = sum(piece.no_weight for piece in self.survey.pieces)
        return {
            "read": self.rows.count + no_target + no_weight,
            "train": len(self.validation.train),
            "test": self.rows.count - len(self.validation.train),
            "missing_target": no_target,
            "zero_weight": no_weight,
        }

    def training_sample(self) -> Block:
        """The training rows among the survey's evenly spaced ones."""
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
        if _stamp(self.source) != self.stamp:
            raise changed(self.source.table.origin.name)


def load_dataset(config: Config, pool: Pool) -> Dataset:
    source = open_source(config.data)
    table, stamp = source.table, _stamp(source)
    declared = Roles.declared(config, table, source.target)
    # Only the workers of a cluster can see a file; a built-in set is already here.
    pool = pool if table.files else pool.local()
    scanned = scan(table, declared.wanted(table), partial(pool.map, label="Reading"))
    columns, read, special = scanned.columns, sum(scanned.part_rows), declared.special
    roles = {
        name: declared.of(columns[name], table, read) if name in columns else "dropped"
        for name in table.names
    }
    roles |= dict.fromkeys(
        numbered_dates(table, [columns[n] for n, role in roles.items() if role == "number"]), "date"
    )
    if "time" in special and columns[special["time"]].kind == "text":
        wanted: Want = "number" if columns[special["time"]].zero_padded else "date"
        columns |= scan(table, {special["time"]: wanted}, pool.map).columns
    features = tuple(columns[n] for n, role in roles.items() if role in ("number", "category"))
    if not features:
        raise RegxError(
            f"{table.origin.name} has no column left to predict {special['target']} from.",
            "dates, identifiers and empty columns are set aside; see data.ids and data.drop.",
        )
    weights = columns[special["weights"]] if "weights" in special else None
    coded = {
        c.name: level_codes(c, read, weights is not None, config.data.merge_spellings)
        for c in features
        if c.kind == "text"
    }
    codes = {name: level_numbers for name, (_, level_numbers) in coded.items()}
    log = config.data.transform == "log"
    reading = Reading(features, columns[special["target"]], weights, log, codes)

    dates = [name for name, role in roles.items() if role == "date"]
    keys = [name for role, name in special.items() if role not in ("target", "weights")]
    keys += dates if config.cv.detect_time else []
    large = read * len(features) > STREAM_CELLS or pool.cluster is not None
    streamed = large and read > 2 * len(features) and bool(table.files)
    survey = Survey.take(
        table, scanned.part_rows, reading, [columns[name] for name in keys], not streamed, pool
    )
    _check_usable(survey, reading)
    if "group" in special and config.data.merge_spellings:
        survey.merge_spellings(columns[special["group"]])
    validation = plan(config, special, dates, survey)
    if validation.column is not None and roles[validation.column] == "date":
        roles[validation.column] = "time"

    def loaders() -> Iterator[Loader]:
        if not streamed:
            return (partial(Block, *p.block) for p in survey.pieces if p.block and p.size)
        parts = zip(table.parts(), survey.pieces, strict=False)
        return (partial(reading.load, part, piece.size) for part, piece in parts if piece.size)

    sizes = tuple(piece.size for piece in survey.pieces if piece.size)
    rows = Rows(loaders, sizes, pool if streamed else pool.local())
    sample, lowest = survey.sample()[1].x, survey.ends[0][0]
    variables = tuple(
        Variable(c.name, coded[c.name][0])
        if c.name in coded
        else Variable(c.name, None, _typical(sample[:, j], lowest[j]) if c.missing else None)
        for j, c in enumerate(features)
    )
    return Dataset(source, columns, roles, reading, variables, rows, survey, validation, stamp)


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


def _stamp(source: Source) -> list[tuple[int, int]]:
    return [(stat.st_size, stat.st_mtime_ns) for stat in (f.stat() for f in source.table.files)]
