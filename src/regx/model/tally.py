"""What is counted as a new table is scored, for its summary, its findings and its drift."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from regx.engine.arrays import Mask, Vector
from regx.recipe.columns import CategoryColumn, EncodedColumn, NumberColumn, SavedColumn

# The rows that carry each flag, by the flag and its column.
Flags = dict[tuple[str, str], Mask]


@dataclass
class Tally:
    """Counts and sums over some rows. Those of a table's parts add up."""

    rows: int = 0
    flagged: int = 0
    unscored: int = 0
    offsets_outside: int = 0
    # Rows that lie further ahead than forecasts were tested.
    untested: int = 0
    # Rows whose target is present but invalid, such as an unknown class.
    impossible_targets: int = 0
    # Rows, by flag and column.
    flags: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Rows, by column and cell: see `EncodedColumn.novel_cells`.
    novel_cells: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Rows, by category and level of training.
    levels: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Rows at or below each training quantile, by column and quantile.
    up_to: Counter[tuple[str, float]] = field(default_factory=Counter)
    # By numeric column: its gaps, the rows that lie far outside its range, and its sum.
    gaps: Counter[str] = field(default_factory=Counter)
    far: Counter[str] = field(default_factory=Counter)
    sums: Counter[str] = field(default_factory=Counter)
    # Sums over the rows whose target is known, by name: see `errors.error_sums`.
    errors: Counter[str] = field(default_factory=Counter)
    # The same under the model's weights, over those of the rows that have one.
    weighted_errors: Counter[str] = field(default_factory=Counter)

    def add(self, later: "Tally") -> None:
        for name, total in vars(self).items():
            if isinstance(total, Counter):
                # Unlike `+=`, this keeps zeros and negative sums.
                total.update(getattr(later, name))
            else:
                setattr(self, name, total + getattr(later, name))

    def count_column(self, column: SavedColumn, encoded: EncodedColumn, *, for_drift: bool) -> None:
        """Count a column's odd cells and, if asked, all that tells whether it has drifted."""
        name = column.name
        values = encoded.values
        for cell, rows in encoded.novel_cells.items():
            self.novel_cells[name, cell] += rows
        if isinstance(column, NumberColumn):
            if np.count_nonzero(encoded.flags["outside range"]):
                self.far[name] += int(np.count_nonzero(column.is_far(values)))
            if for_drift:
                self._count_quantiles(column, values)
        elif isinstance(column, CategoryColumn) and for_drift:
            levels = list(column.shares)
            counts = np.bincount(values.astype(np.int64))[: len(levels)]
            for code in np.flatnonzero(counts).tolist():
                self.levels[name, levels[code]] += int(counts[code])

    def _count_quantiles(self, column: NumberColumn, values: Vector) -> None:
        self.gaps[column.name] += int(np.count_nonzero(np.isnan(values)))
        self.sums.update({column.name: float(np.nansum(values))})
        for quantile, _ in column.quantiles:
            self.up_to[column.name, quantile] += int(np.count_nonzero(values <= quantile))

    def novel_in(self, name: str) -> dict[str, int]:
        """Return one column's unseen levels or placeholders, sorted, each with its row count."""
        cells = {cell: rows for (column, cell), rows in self.novel_cells.items() if column == name}
        return dict(sorted(cells.items()))
