"""Detect a row of totals, which a model would take for an observation.

Arithmetic decides, not the label: "Total" may be a level, and a total may be unlabelled.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regx.engine.arrays import Index, Mask, Vector
from regx.errors import RegxError
from regx.table.columns.cells import text_bytes, to_mask
from regx.table.table import Cells, Origin

_IF_DATA = "If it is data, run again with --set data.detect_totals=false."
_AVERAGES = ("average", "mean", "avg")
_LABEL = (
    r"(?i)^[\s*]*((grand |sub[- ]?|overall )?total(s|e|es|t)?\b.{0,30}|.{1,30} total"
    rf"|sum|summe|gesamt|gesamtergebnis|totaal|all|overall|合计|合計|{'|'.join(_AVERAGES)})[\s:*]*$"
)


class _LabelledRow(NamedTuple):
    line: int
    place: str
    label: str
    values: Vector

    def error(self) -> RegxError:
        return RegxError(
            f'{self.place}: "{self.label}" marks a row that sums up other rows.',
            f"delete the row, or a model would take it for an observation. {_IF_DATA}",
        )


class _LastRow(NamedTuple):
    place: str
    names: list[str]
    values: Vector


class _Summary(NamedTuple):
    """Some rows' statistics, with an entry for each column. The extremes count 0 as a value."""

    sums: Vector
    counts: Vector
    maxima: Vector
    minima: Vector

    @classmethod
    def of(cls, columns: Iterable[Vector]) -> "_Summary":
        statistics = []
        for values in columns:
            with np.errstate(over="ignore", invalid="ignore"):
                total = values.sum()
                if np.isnan(total):
                    values = values[~np.isnan(values)]
                    total = values.sum()
            statistics.append((total, len(values), values.max(initial=0), values.min(initial=0)))
        return cls(*np.reshape(statistics, (-1, 4)).T)

    def merge(self, later: "_Summary") -> "_Summary":
        with np.errstate(over="ignore", invalid="ignore"):
            sums = self.sums + later.sums
        maxima = np.maximum(self.maxima, later.maxima)
        minima = np.minimum(self.minima, later.minima)
        return _Summary(sums, self.counts + later.counts, maxima, minima)


@dataclass
class TotalRowDetector:
    """Compares the rows that could be totals with the sums of all the other rows.

    The candidates are the first and last rows with a label such as "Total", and the last row.
    """

    other_rows: _Summary
    suspects: list[_LabelledRow]
    labelled_rows: int
    last_line: int
    last_row: _LastRow | None  # None if it is labelled

    @classmethod
    def of(cls, origin: Origin, cells: Cells, numbers: Mapping[str, Vector]) -> "TotalRowDetector":
        """Summarise one part. Subtotals, which one part is enough to show, are refused at once."""
        labels = _find_labels(cells)
        labelled = np.flatnonzero(np.any(list(labels.values()), axis=0))
        final = max(len(cells.lines) - 1, 0)

        def values_in(row: int) -> Vector:
            return np.array([values[row] for values in numbers.values()])

        def suspect(row: int) -> _LabelledRow:
            name = next(name for name, mask in labels.items() if mask[row])
            line = int(cells.lines[row])
            label = cells.columns[name][row].as_py().strip()
            return _LabelledRow(line, f'{origin.at(line)}, column "{name}"', label, values_in(row))

        for values in numbers.values():
            subtotal = _first_subtotal(values, labelled)
            if subtotal is not None:
                raise suspect(subtotal).error()
        last_line = int(cells.lines.max(initial=0))
        last_row = None
        if len(cells.lines) and final not in labelled:
            last_row = _LastRow(origin.at(last_line), list(numbers), values_in(final))
        others: Index | slice = slice(final)
        if labels:
            others = np.delete(np.arange(final), labelled[labelled < final])
        other_rows = _Summary.of(values[others] for values in numbers.values())
        suspects = [suspect(int(row)) for row in (*labelled[:1], *labelled[-1:])]
        return cls(other_rows, suspects, len(labelled), last_line, last_row)

    def add(self, later: "TotalRowDetector") -> None:
        """Add a later part."""
        if later.last_line:
            self._count_last_row()
            self.last_row = later.last_row
        self.other_rows = self.other_rows.merge(later.other_rows)
        suspects = self.suspects + later.suspects
        self.suspects = suspects[:1] + suspects[-1:]
        self.labelled_rows += later.labelled_rows
        self.last_line = max(self.last_line, later.last_line)

    def check(self) -> None:
        """Raise an error if a candidate is a total, once every part has been added."""
        if self.last_row is not None:
            summed = self._columns_summed_by(self.last_row.values)
            if summed.any():
                name = self.last_row.names[summed.argmax()]
                raise RegxError(
                    f'{self.last_row.place}, column "{name}": this last row holds the sum of the '
                    "rows above.",
                    f"delete the row if it is a total. {_IF_DATA}",
                )
        self._count_last_row()
        for row in self.suspects:
            if self._sums_up_others(row):
                raise row.error()

    def _sums_up_others(self, row: _LabelledRow) -> bool:
        """Whether a labelled row has the sum, or the mean, in a quarter or more of its columns."""
        compared = ~np.isnan(row.values) & (row.values != 0) & (self.other_rows.counts > 1)
        values = row.values[compared]
        sums = self.other_rows.sums[compared]
        maxima = self.other_rows.maxima[compared]
        alone_at_end = self.labelled_rows == 1 and row.line == self.last_line
        if row.label.lower().strip(" :*") in _AVERAGES:
            means = sums / self.other_rows.counts[compared]
            agree = alone_at_end & np.isclose(values, means, rtol=1e-2)
        else:
            agree = np.isclose(values, sums, rtol=1e-3, atol=0) & (values != maxima)
            # A total goes stale when rows are deleted, but still dwarfs those that remain.
            dwarfs_the_rest = (values / 3 > maxima) & (values >= sums) & (sums > maxima)
            agree |= alone_at_end & dwarfs_the_rest
        return bool(agree.any() and 4 * agree.sum() >= len(values))

    def _columns_summed_by(self, values: Vector) -> Mask:
        """Mark the columns in which a row with no label is a total, and not by chance.

        Small counts match by chance, and in a doubling series each value is the sum before it. So
        a total must also dwarf the other rows, unless the rest of its row is like a summary too.
        """
        sums, counts, maxima, minima = self.other_rows
        largest = np.maximum(maxima, -minima)
        numeric = counts > 1
        filled = numeric & ~np.isnan(values)
        is_sum = filled & (values != 0) & np.isclose(values, sums, rtol=1e-3, atol=0)
        means = sums / np.maximum(counts, 1)
        is_sum_or_mean = np.isclose(values, np.array([sums, means]), rtol=1e-2, atol=0)
        if not is_sum_or_mean[:, filled].any(axis=0).all():
            return np.asarray(is_sum & (np.abs(values) / 10 > largest))
        mostly_blank = 2 * filled.sum() < numeric.sum()
        return np.asarray(is_sum & (mostly_blank | (np.abs(values) / 2.5 > largest)))

    def _count_last_row(self) -> None:
        """Count the last row among the others, as it has proved to be no total."""
        if self.last_row is not None:
            values = self.last_row.values
            filled = np.where(np.isnan(values), 0.0, values)
            row = _Summary(filled, counts=1.0 - np.isnan(values), maxima=filled, minima=filled)
            self.other_rows = self.other_rows.merge(row)
            self.last_row = None


def _find_labels(cells: Cells) -> dict[str, Mask]:
    """Mark the cells such as "Total", in each column that has any."""
    with_letters = {
        name: array
        for name, array in cells.columns.items()
        if pa.types.is_string(array.type) and text_bytes(array)[0].max(initial=0) >= ord("A")
    }
    if not with_letters:
        return {}
    # Arrow compiles the pattern on every call, so all the distinct texts are searched at once.
    distinct = pa.concat_arrays([pc.unique(array) for array in with_letters.values()])
    labels = distinct.filter(pc.match_substring_regex(distinct, _LABEL))
    if not len(labels):
        return {}
    masks = {name: to_mask(pc.is_in(array, labels)) for name, array in with_letters.items()}
    return {name: mask for name, mask in masks.items() if mask.any()}


def _first_subtotal(values: Vector, labelled: Index) -> int | None:
    """Return the first labelled row that sums the run above it, if most of them do."""
    if len(labelled) < 2:
        return None
    runs = np.nan_to_num(values[: labelled[-1] + 1])
    runs[labelled] = 0
    starts = np.append(0, labelled[:-1] + 1)
    has_several = np.add.reduceat(runs != 0, starts, dtype=np.int64) > 1
    with np.errstate(over="ignore", invalid="ignore"):
        run_sums = np.add.reduceat(runs, starts)
        agree = has_several & np.isclose(values[labelled], run_sums, rtol=1e-6, atol=0)
    enough = agree.sum() >= max(2, 0.8 * has_several.sum())
    return int(labelled[agree.argmax()]) if enough else None
