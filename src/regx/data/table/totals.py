"""Tell a row of totals from a level that happens to be called "Total", by its arithmetic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regx.data.table.cells import text_bytes, to_mask
from regx.data.table.model import Cells, Floats, Mask, Origin
from regx.errors import RegxError

_AVERAGES = ("average", "mean", "avg")
_LABEL = (
    r"(?i)^[\s*]*((grand |sub[- ]?|overall )?total(s|e|es|t)?\b.{0,30}|.{1,30} total"
    rf"|sum|summe|gesamt|gesamtergebnis|totaal|all|overall|合计|合計|{'|'.join(_AVERAGES)})[\s:*]*$"
)


class _Labelled(NamedTuple):
    line: int
    place: str
    label: str
    values: Floats

    def error(self) -> RegxError:
        return RegxError(
            f'{self.place}: "{self.label}" marks a row that sums up other rows.',
            "delete the row: a model would take it for one more observation.",
        )


@dataclass
class Totals:
    """The first and last rows with a label such as "Total", and each column's other rows."""

    sums: Floats
    counts: Floats
    peaks: Floats
    suspects: list[_Labelled]
    labelled: int
    last_line: int

    @classmethod
    def of(cls, origin: Origin, cells: Cells, numbers: Mapping[str, Floats | None]) -> "Totals":
        """Summarise one part; subtotals, which it shows by itself, raise at once."""
        labels = _find_labels(cells)
        rows = np.flatnonzero(np.any(list(labels.values()), axis=0)) if labels else np.arange(0)

        def suspect(row: int) -> _Labelled:
            name = next(name for name, mask in labels.items() if mask[row])
            line, label = int(cells.lines[row]), cells.columns[name][row].as_py().strip()
            values = np.array([np.nan if v is None else v[row] for v in numbers.values()])
            return _Labelled(line, f'{origin.at(line)}, column "{name}"', label, values)

        summary = np.zeros((3, len(numbers)))
        for index, values in enumerate(numbers.values()):
            if values is None:
                continue
            with np.errstate(over="ignore", invalid="ignore"):
                if len(rows) > 1 and (row := _first_subtotal(values, rows)) is not None:
                    raise suspect(row).error()
                others = np.delete(values, rows) if len(rows) else values
                if np.isnan(total := others.sum()):
                    others = others[~np.isnan(others)]
                    total = others.sum()
            summary[:, index] = total, len(others), others.max(initial=0)
        suspects = [suspect(int(row)) for row in (*rows[:1], *rows[-1:])]
        sums, counts, peaks = summary
        return cls(sums, counts, peaks, suspects, len(rows), int(cells.lines.max(initial=0)))

    def add(self, later: "Totals") -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums = self.sums + later.sums
        self.counts = self.counts + later.counts
        self.peaks = np.maximum(self.peaks, later.peaks)
        both = self.suspects + later.suspects
        self.suspects = both[:1] + both[-1:]
        self.labelled += later.labelled
        self.last_line = max(self.last_line, later.last_line)

    def check(self) -> None:
        for row in self.suspects:
            compared = ~np.isnan(row.values) & (row.values != 0) & (self.counts > 1)
            values, sums, peaks = row.values[compared], self.sums[compared], self.peaks[compared]
            alone_at_end = self.labelled == 1 and row.line == self.last_line
            if row.label.lower().strip(" :*") in _AVERAGES:
                agree = alone_at_end & np.isclose(values, sums / self.counts[compared], rtol=1e-2)
            else:
                agree = np.isclose(values, sums, rtol=1e-3, atol=0) & (values != peaks)
                # A total goes stale when rows are deleted, but still dwarfs those that remain.
                agree |= alone_at_end & (values / 3 > peaks) & (values >= sums) & (sums > peaks)
            if agree.any() and 4 * agree.sum() >= len(values):
                raise row.error()


def _find_labels(cells: Cells) -> dict[str, Mask]:
    labels = {}
    for name, array in cells.columns.items():
        if not pa.types.is_string(array.type) or text_bytes(array)[0].max(initial=0) < ord("A"):
            continue
        if (mask := to_mask(pc.match_substring_regex(array, _LABEL))).any():
            labels[name] = mask
    return labels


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
