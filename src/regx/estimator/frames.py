"""A data frame with text or gaps, as the engine's variables. Columns are typed as a table's are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.data.columns.decoding import decode
from regx.data.formats.memory import table_in_memory
from regx.data.reading import as_matrix, level_codes
from regx.data.scanner import Scanner
from regx.data.table import Column, ReadOptions, Table, Text, Want
from regx.engine.arrays import Matrix, Vector
from regx.engine.pool import Pool
from regx.engine.terms.term import Variable
from regx.errors import RegxError


def is_plain(X: Any) -> bool:
    """Whether it is anything but a frame with text or gaps, and so goes straight to the engine."""
    if hasattr(X, "iloc") and hasattr(X, "columns"):  # pandas
        return all(dtype.kind in "biuf" for dtype in X.dtypes) and not X.isna().any(axis=None)
    if hasattr(X, "get_columns"):  # polars
        numbers = all(dtype.is_numeric() or str(dtype) == "Boolean" for dtype in X.dtypes)
        return numbers and not np.isnan(X.to_numpy().astype(np.float64, copy=False)).any()
    return True


@dataclass(frozen=True)
class FrameReader:
    """How the columns of the training frame become numbers: a category's are its levels' codes."""

    columns: list[Column]
    variables: list[Variable]
    codes: list[dict[str, int]]

    @staticmethod
    def learn(X: Any) -> tuple["FrameReader", Matrix]:
        table = _table(X)
        declared = table.declared_categories
        columns = _scan(
            table, {name: "code" if name in declared else "auto" for name in table.names}
        )
        for column in columns:
            if column.kind == "date" or (column.kind == "text" and column.levels is None):
                what = "dates" if column.kind == "date" else "too many different texts"
                hint = "drop it, or turn it into numbers or categories."
                raise RegxError(f'X: the column "{column.name}" holds {what}.', hint)
        variables, codes = [], []
        for column in columns:
            levels, own = level_codes(column, None, True) if column.kind == "text" else ((), {})
            # The last level is for those that only a later frame has.
            variables.append(Variable(column.name, (*levels, None) if levels else None))
            codes.append(own)
        x = FrameReader(columns, variables, codes)._decode(table)
        for j in np.flatnonzero(np.isnan(x).any(axis=0)):
            seen = x[~np.isnan(x[:, j]), j]
            variables[j] = Variable(
                columns[j].name, None, float(np.median(seen)) if len(seen) else 0.0
            )
        return FrameReader(columns, variables, codes), x

    @staticmethod
    def of_numbers(variables: list[Variable]) -> "FrameReader":
        columns = [Column(own.name, "number", 0) for own in variables]
        return FrameReader(columns, variables, [{} for _ in variables])

    def read(self, X: Any) -> Matrix:
        """A frame with the training frame's columns, in their order."""
        table = _table(X, [column.name for column in self.columns])
        numbers: dict[str, Want] = {c.name: "number" for c in self.columns if c.kind == "number"}
        # Scanning names the cell that is no number.
        found = {column.name: column for column in _scan(table, numbers)}
        columns = [found.get(column.name, column) for column in self.columns]
        return FrameReader(columns, self.variables, self.codes)._decode(table)

    def _decode(self, table: Table) -> Matrix:
        blocks = []
        for part in table.parts():
            decoded = decode(part, self.columns)
            values = [self._numbers(j, decoded.values[c.name]) for j, c in enumerate(self.columns)]
            blocks.append(as_matrix(values, len(decoded.lines)))
        return np.vstack(blocks)

    def _numbers(self, j: int, values: Vector | Text) -> Vector:
        if not isinstance(values, Text):
            return values
        unseen = len(self.variables[j].levels or ()) - 1
        codes = [self.codes[j].get(level, unseen) for level in (*values.levels, "")]
        return np.array(codes, dtype=np.float64)[values.codes]


def _table(X: Any, names: list[str] | None = None) -> Table:
    """Every row is kept, and a pandas index is no column."""
    if not len(X):
        raise RegxError("X has no rows.")
    frame = X.reset_index(drop=True) if hasattr(X, "iloc") else X
    if names is not None and hasattr(X, "iloc"):
        frame = frame.set_axis(names, axis="columns")
    return table_in_memory("X", frame, ReadOptions(detect_totals=False, keep_blank_rows=True))


def _scan(table: Table, wanted: dict[str, Want]) -> list[Column]:
    try:
        return list(Scanner(table, Pool()).columns(wanted).values())
    except RegxError as error:
        # Its own hint names flags.
        hint = 'correct the cells or, if they are labels, give the column the dtype "category".'
        raise RegxError(error.message, hint) from None
