"""How the training table was read, and how that bears on reading a new one."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from regx.recipe.entry import Entry
from regx.table.columns.scanning import coerced_columns
from regx.table.table import Column, Mark, ReadOptions, Table


class TrainingFormat(Entry):
    """The reading keys of the training table."""

    # These hold for every new table.
    missing_values: tuple[str, ...] = ()
    coerce: tuple[str, ...] = ()
    detect_totals: bool = True
    # Set for a model of format 1: see `ReadOptions`.
    times_as_stored: bool = False
    # These hold where a new table does not settle the matter itself.
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Mark | None = None
    date_format: str | None = None
    # Where none was given: the format of the dates whose cells settled their day and month.
    settled_date_format: str | None = None
    # The decimal mark says nothing about a file that differs in this.
    comma_separated: bool = False

    @staticmethod
    def learn(table: Table, columns: Collection[Column]) -> "TrainingFormat":
        """Record a table's keys, with the decimal mark and date format that its columns showed."""
        options = table.options
        marks = {column.decimal for column in columns if column.decimal}
        formats = {
            column.date_order: column.date_format for column in columns if column.date_format
        }
        return TrainingFormat(
            missing_values=options.missing_values,
            coerce=tuple(coerced_columns(table)),
            detect_totals=options.detect_totals,
            encoding=options.encoding,
            delimiter=options.delimiter,
            decimal=options.decimal or (marks.pop() if len(marks) == 1 else None),
            date_format=options.date_format,
            settled_date_format=formats.popitem()[1] if len(formats) == 1 else None,
            comma_separated=table.comma_separated,
        )

    def options(self, keys: Mapping[str, Any], expected_names: Iterable[str]) -> ReadOptions:
        """Return the options for reading a new table: the user's `keys`, on top of training's."""
        options = replace(ReadOptions(detect_totals=self.detect_totals), **keys)
        return replace(
            options,
            missing_values=(*self.missing_values, *options.missing_values),
            expected_names=tuple(expected_names),
            keep_blank_rows=True,
            times_as_stored=self.times_as_stored,
        )

    def fallbacks(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """Return training's settings to try on an ambiguous new table, except any in `keys`."""
        saved = {"encoding": self.encoding, "delimiter": self.delimiter, "decimal": self.decimal}
        saved["date_format"] = self.date_format or self.settled_date_format
        return {key: value for key, value in saved.items() if value and key not in keys}
