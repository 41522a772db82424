"""A table made ready for the engine: its features, its rows, and how they are split."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from regx.config import Config
from regx.data.reading import Reading, changed
from regx.data.roles import Roles
from regx.data.scanner import Scanner
from regx.data.source import Source
from regx.data.survey import Survey
from regx.data.table import Column, Part, Text
from regx.data.validation import Validation, plan
from regx.engine.arrays import Index
from regx.engine.rows.blocks import Block, Rows
from regx.engine.terms.term import Variable
from regx.outcome import RowCounts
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
    target: Target
    reading: Reading
    variables: tuple[Variable, ...]
    rows: Rows
    survey: Survey

    @cached_property
    def validation(self) -> Validation:
        special, keys = self.declared.special, dict(self.survey.keys)
        if "group" in special and self.config.data.merge_spellings:
            keys[special["group"]] = self.survey.respelt_key(self.columns[special["group"]])
        return plan(self.config, self.declared, keys, self.survey)

    def named(self, role: str) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]

    def row_counts(self) -> RowCounts:
        no_target = sum(piece.no_target for piece in self.survey.pieces)
        no_weight = sum(piece.no_weight for piece in self.survey.pieces)
        out_of_range = sum(piece.out_of_range for piece in self.survey.pieces)
        train, unused = len(self.validation.train), len(self.validation.unused)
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
        """The training rows among the survey's sample."""
        rows, sample = self.survey.sample()
        return sample.take(np.flatnonzero(self.validation.train_labels()[rows] == 0))

    def identifiers(self, rows: Index) -> dict[str, list[str]]:
        """The ID columns' cells, as written, for rising row numbers."""
        ids = [replace(self.columns[n], kind="text", spelling="verbatim") for n in self.named("id")]
        found: dict[str, list[str]] = {column.name: [] for column in ids}
        if ids:
            places = dict(self.survey.locate(rows))
            parts = ((p, places[k]) for k, p in enumerate(self.source.table.parts()) if k in places)
            task = partial(_cells, self.reading.without_features(), ids)
            for cells in self.rows.pool.map(task, parts):
                for name, texts in cells.items():
                    found[name] += texts
        return found

    def check_unchanged(self) -> None:
        """A streamed table is read several times, and all its passes must see the same data."""
        if self.scanner.table_changed():
            raise changed(self.source.table.origin.name)


def _cells(reading: Reading, ids: list[Column], work: tuple[Part, Index]) -> dict[str, list[str]]:
    part, places = work
    found = {}
    for name, values in reading.read(part, ids).extra.items():
        assert isinstance(values, Text)
        found[name] = [values.levels[code] if code >= 0 else "" for code in values.codes[places]]
    return found
