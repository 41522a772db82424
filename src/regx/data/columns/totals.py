"""Detect a row of totals, which a model would take for an observation.

Arithmetic decides, not the label: "Total" may be a level, and a total may be unlabelled.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regx.data.columns.cells import text_bytes, to_mask
from regx.data.table import Cells, Floats, Mask, Origin
from regx.errors import RegxError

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
    values: Floats

    def error(self) -> RegxError:
        return RegxError(
            f'{self.place}: "{self.label}" marks a row that sums up other rows.',
            f"delete the row, or a model would take it for an observation. {_IF_DATA}",
        )


class _LastRow(NamedTuple):
    place: str
    names: list[str]
    values: Floats


@dataclass
class TotalRowDetector:
    """Compares the rows that could be totals with the sums of all the other rows.

    The candidates are the first and last rows with a label such as "Total", and the last row.
    """

    sums: Floats
    counts: Floats
    maxima: Floats
    minima: Floats
    suspects: list[_LabelledRow]
    labelled: int
    last_line: int
    # The last row, unless it is labelled.
    last: _LastRow | None

    @classmethod
    def of(
        cls, origin: Origin, cells: Cells, numbers: Mapping[str, Floats | None]
    ) -> "TotalRowDetector":
        """Summarise one part; subtotals, which it shows by itself, raise at once."""
        labels = _find_labels(cells)
        rows = np.flatnonzero(np.any(list(labels.values()), axis=0)) if labels else np.arange(0)

        def values_in(row: int) -> Floats:
            return np.array([np.nan if v is None else v[row] for v in numbers.values()])

        def suspect(row: int) -> _LabelledRow:
            name = next(name for name, mask in labels.items() if mask[row])
            line, label = int(cells.lines[row]), cells.columns[name][row].as_py().strip()
            return _LabelledRow(line, f'{origin.at(line)}, column "{name}"', label, values_in(row))

        end, last_line = max(len(cells.lines) - 1, 0), int(cells.lines.max(initial=0))
        plain_end = len(cells.lines) > 0 and end not in rows
        last = _LastRow(origin.at(last_line), list(numbers), values_in(end)) if plain_end else None
        summary = np.zeros((4, len(numbers)))
        for index, values in enumerate(numbers.values()):
            if values is None:
                continue
            with np.errstate(over="ignore", invalid="ignore"):
                if len(rows) > 1 and (row := _first_subtotal(values, rows)) is not None:
                    raise suspect(row).error()
                others = np.delete(values[:end], rows[rows < end]) if len(rows) else values[:end]
                if np.isnan(total := others.sum()):
                    others = others[~np.isnan(others)]
                    total = others.sum()
            summary[:, index] = total, len(others), others.max(initial=0), others.min(initial=0)
        suspects = [suspect(int(row)) for row in (*rows[:1], *rows[-1:])]
        sums, counts, maxima, minima = summary
        return cls(sums, counts, maxima, minima, suspects, len(rows), last_line, last)

    def add(self, later: "TotalRowDetector") -> None:
        if later.last_line:
            self._count_last()
            self.last = later.last
        self._count(later.sums, later.counts, later.maxima, later.minima)
        both = self.suspects + later.suspects
        self.suspects = both[:1] + both[-1:]
        self.labelled += later.labelled
        self.last_line = max(self.last_line, later.last_line)

    def check(self) -> None:
        if self.last is not None and (summed := self._sums_in(self.last.values)).any():
            raise RegxError(
                f'{self.last.place}, column "{self.last.names[summed.argmax()]}": this last row '
                "holds the sum of the rows above.",
                f"delete the row if it is a total. {_IF_DATA}",
            )
        self._count_last()
        for row in self.suspects:
            compared = ~np.isnan(row.values) & (row.values != 0) & (self.counts > 1)
            values, sums, maxima = row.values[compared], self.sums[compared], self.maxima[compared]
            alone_at_end = self.labelled == 1 and row.line == self.last_line
            if row.label.lower().strip(" :*") in _AVERAGES:
                agree = alone_at_end & np.isclose(values, sums / self.counts[compared], rtol=1e-2)
            else:
                agree = np.isclose(values, sums, rtol=1e-3, atol=0) & (values != maxima)
                # A total goes stale when rows are deleted, but still dwarfs those that remain.
                agree |= alone_at_end & (values / 3 > maxima) & (values >= sums) & (sums > maxima)
            if agree.any() and 4 * agree.sum() >= len(values):
                raise row.error()

    def _sums_in(self, values: Floats) -> Mask:
        """The columns in which a row with no label is a total, and not by chance.

        Small counts match by chance, and in a doubling series each value is the sum before it.
        """
        numeric, size = self.counts > 1, np.maximum(self.maxima, -self.minima)
        filled = numeric & ~np.isnan(values)
        sums = filled & (values != 0) & np.isclose(values, self.sums, rtol=1e-3, atol=0)
        summaries = np.array([self.sums, self.sums / np.maximum(self.counts, 1)])
        if not np.isclose(values, summaries, rtol=1e-2, atol=0)[:, filled].any(axis=0).all():
            return np.asarray(sums & (np.abs(values) / 10 > size))
        mostly_blank = 2 * filled.sum() < numeric.sum()
        return np.asarray(sums & (mostly_blank | (np.abs(values) / 2.5 > size)))

    def _count_last(self) -> None:
        if self.last is not None:
            values, self.last = self.last.values, None
            filled = np.where(np.isnan(values), 0.0, values)
            self._count(filled, 1.0 - np.isnan(values), filled, filled)

    def _count(self, sums: Floats, counts: Floats, maxima: Floats, minima: Floats) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums = self.sums + sums
        self.counts = self.counts + counts
        self.maxima, self.minima = np.maximum(self.maxima, maxima), np.minimum(self.minima, minima)


def _find_labels(cells: Cells) -> dict[str, Mask]:
    texts = {}
    for name, array in cells.columns.items():
        if not pa.types.is_string(array.type) or text_bytes(array)[0].max(initial=0) < ord("A"):
            continue
        texts[name] = array
    if not texts:
        return {}
    # Arrow compiles the pattern on every call, so all the distinct texts are searched at once.
    distinct = pa.concat_arrays([pc.unique(array) for array in texts.values()])
    labels = distinct.filter(pc.match_substring_regex(distinct, _LABEL))
    masks = {name: to_mask(pc.is_in(a, labels)) for name, a in texts.items()} if len(labels) else {}
    return {name: mask for name, mask in masks.items() if mask.any()}


def _first_subtotal(values: Floats, rows: NDArray[np.intp]) -> int | None:
    """The first labelled row that sums the run above it, if most of them do."""
    runs = np.nan_to_num(values)
    runs[rows] = 0
    runs = runs[: rows[-1] + 1]
    starts = np.append(0, rows[:-1] + 1)
    several = np.add.reduceat(runs != 0, starts, dtype=np.int64) > 1
    agree = several & np.isclose(values[rows], np.add.reduceat(runs, starts), rtol=1e-6, atol=0)
    enough = agree.sum() >= max(2, 0.8 * several.sum())
    return int(rows[agree.argmax()]) if enough else None
