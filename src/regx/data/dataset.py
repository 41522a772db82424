"""A table made ready for the engine: its features, its rows, and how they are split."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np

from regx.caching import cached_property
from regx.config import Config
from regx.data.reading import Reading, changed
from regx.data.roles import Roles
from regx.data.source import Source
from regx.data.survey import Survey
from regx.data.validation import Validation, plan_validation
from regx.engine.arrays import Index, Vector
from regx.engine.rows.blocks import Block, Rows
from regx.engine.sets import first_of_joined
from regx.engine.terms.term import Variable
from regx.outcome import RowCounts
from regx.recipe.steps.written_time import WrittenTime
from regx.recipe.text.documents import Documents
from regx.table.names import Names
from regx.table.scanner import Scanner
from regx.table.table import Column, Part, Text
from regx.targets.target import Target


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
    # The dates that are features, by their first column.
    written_times: dict[str, WrittenTime]
    target: Target
    reading: Reading
    variables: tuple[Variable, ...]
    rows: Rows
    survey: Survey
    # The columns of free text, with all of the table's rows.
    documents: dict[str, Documents]
    # Those as variables, once the split is settled. They follow `variables` in a block's `x`.
    texts: tuple[Variable, ...]

    @cached_property
    def validation(self) -> Validation:
        alike = self.near_equal_texts if self.config.cv.group_texts else None
        return plan_validation(self.config, self.declared, self.target, self.survey, alike)

    @cached_property
    def lines(self) -> Index:
        """Each row's line in the table."""
        return self.survey.lines(np.arange(self.survey.count))

    @cached_property
    def near_equal_texts(self) -> Index:
        """For each row, the first one that has nearly the same text in some column, or itself."""
        sets = (text.originals[text.rows_at(self.lines)] for text in self.documents.values())
        return first_of_joined([np.arange(self.survey.count), *sets])

    @property
    def written_time(self) -> WrittenTime | None:
        """The governing time, if it is a date from which features are derived."""
        return self.written_times.get(self.declared.special.get("time", ""))

    @cached_property
    def times(self) -> Vector | None:
        """Each row's governing time: a number, or seconds. A date that is a feature is local."""
        name = self.declared.special.get("time")
        if name is None:
            return None
        if self.written_time is None:
            return self.survey.keys[name].numbers()
        columns = [self.columns[name] for name in self.written_time.columns]
        task = partial(_times_in_part, self.reading.without_features(), columns, self.written_time)
        return np.concatenate(list(self.rows.pool.map(task, self.source.table.parts())))

    def has_seconds(self, name: str) -> bool:
        """Whether a column's key in the survey holds seconds since 1970."""
        return name in self.written_times or self.columns[name].kind == "date"

    def feature_called(self, typed: str) -> str:
        """Return the name that a setting means: a date's own name stands for its level or year."""
        for name in Names(self.written_times, "the table").matches(typed):
            return next(iter(self.reading.recipe.features_from(name)), typed)
        return typed

    def named(self, role: str) -> list[str]:
        """Name the columns that have this role."""
        return [name for name in self.roles if self.roles[name] == role]

    def row_counts(self) -> RowCounts:
        no_target = sum(piece.no_target for piece in self.survey.pieces)
        no_weight = sum(piece.no_weight for piece in self.survey.pieces)
        out_of_range = sum(piece.out_of_range for piece in self.survey.pieces)
        train = len(self.validation.train)
        unused = len(self.validation.unused)
        return RowCounts(
            read=self.rows.count + no_target + no_weight + out_of_range,
            train=train,
            test=self.rows.count - train - unused,
            unused=unused,
            missing_target=no_target,
            zero_weight=no_weight,
            out_of_range=out_of_range,
        )

    def training_sample(self) -> Block:
        """Return the training rows among the survey's sample."""
        rows, sample = self.survey.sample()
        return sample.take(np.flatnonzero(self.validation.train_labels()[rows] == 0))

    def level_codes(self, columns: list[int], rows: Index | slice = slice(None)) -> Index:
        """Return the level codes or whole numbers of some features, on rows given in rising order.

        That takes a pass over the table, unless the survey's sample is all of it.
        """
        if self.survey.is_whole:
            return self.survey.sample().block.x[:, columns][rows].astype(np.int64)
        labels = np.full(self.rows.count, -1, np.int8)
        labels[rows] = 0
        by_block = self.rows.map(partial(_codes_in_block, columns), labels)
        return np.vstack([codes for _, codes in by_block])

    def identifiers(self, rows: Index) -> dict[str, list[str]]:
        """Return the ID columns' cells, as written, for rising row numbers."""
        names = self.named("id")
        ids = [replace(self.columns[name], kind="text", spelling="verbatim") for name in names]
        return self._cells(ids, rows)

    def cells(self, names: Iterable[str], rows: Index) -> dict[str, list[str]]:
        """Return some columns' cells as plain numbers, ISO dates or levels, for rising rows."""
        sources = self.columns | self.reading.recipe.sources
        return self._cells([replace(sources[name], placeholders=()) for name in names], rows)

    def _cells(self, columns: list[Column], rows: Index) -> dict[str, list[str]]:
        if not columns:
            return {}
        names = [column.name for column in columns]
        positions = dict(self.survey.locate(rows))
        parts = enumerate(self.source.table.parts())
        work = ((part, positions[k]) for k, part in parts if k in positions)
        task = partial(_cells_in_part, self.reading.without_features(), columns)
        by_part = list(self.rows.pool.map(task, work))
        return {name: [cell for part in by_part for cell in part[name]] for name in names}

    def check_unchanged(self) -> None:
        """Raise if the file has changed, since all passes over it must have seen the same data."""
        if self.scanner.table_changed():
            raise changed(self.source.table.origin.name)


def _codes_in_block(columns: list[int], block: Block, labels: Index) -> Index:
    return block.x[np.ix_(labels == 0, columns)].astype(np.int64)


def _times_in_part(
    reading: Reading, columns: list[Column], time: WrittenTime, part: Part
) -> Vector:
    return time.seconds(reading.read(part, columns).extra)


def _cells_in_part(
    reading: Reading, columns: list[Column], work: tuple[Part, Index]
) -> dict[str, list[str]]:
    """Read columns at some row positions in a part of the table."""
    part, positions = work
    values = reading.read(part, columns).extra
    return {column.name: _written(column, values[column.name], positions) for column in columns}


def _written(column: Column, values: Vector | Text, positions: Index) -> list[str]:
    """Write some of a column's decoded values as text. A missing one is empty."""
    if isinstance(values, Text):
        return [values.levels[code] if code >= 0 else "" for code in values.codes[positions]]
    write = _iso_date if column.kind == "date" else "{:.14g}".format
    return ["" if np.isnan(value) else write(value) for value in values[positions]]


def _iso_date(seconds: float) -> str:
    time = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    return time.isoformat(" ").removesuffix(" 00:00:00")
