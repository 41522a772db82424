"""The rows that the checks look at, with every column as numbers."""

from collections.abc import Collection

import numpy as np

from regx.caching import cached_property
from regx.data.dataset import Dataset
from regx.data.evidence.rough_fit import rough_fit
from regx.data.evidence.values import first_rows
from regx.data.validation import holdout_size
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.table.table import Text


class TableSample:
    """The survey's sample, in the table's order, and with one row for each set of known copies."""

    def __init__(self, dataset: Dataset) -> None:
        rows, block = dataset.survey.sample()
        if (originals := dataset.survey.originals) is not None:
            kept = first_rows(originals[rows])
            rows = rows[kept]
            block = block.take(kept)
        self.dataset = dataset
        self.config = dataset.config
        self.target = dataset.target
        # The rows' numbers in the table.
        self.rows: Index = rows
        self.x = block.x[:, : len(dataset.variables)]
        # The target as it was read: a number before any transform, or a class's number.
        self.raw_y = block.y
        self.offset = block.offset
        self.entries = 0.0 if block.entry is None else block.entry
        self.circumstances = block.circumstances
        # The values of the column that `data.target` names.
        self.measurements = dataset.target.measurements(block)
        # Each feature's column in `x`.
        self.position = {variable.name: j for j, variable in enumerate(dataset.variables)}
        self.is_category: Mask = np.array([v.levels is not None for v in dataset.variables], bool)

    @cached_property
    def y(self) -> Vector:
        """The target as one number for each row, on the scale that is fitted."""
        return self.target.as_number(self.raw_y)

    @property
    def numbers(self) -> Matrix:
        """The columns of `x` that are not categories."""
        return self.x[:, ~self.is_category]

    @cached_property
    def is_training(self) -> Mask:
        return np.asarray(self.dataset.validation.train_labels()[self.rows] == 0)

    @cached_property
    def whole_numbers(self) -> list[str]:
        """The features that are whole numbers, and so may be codes, counters or labels."""
        return [name for name in self.dataset.named("number") if self.dataset.columns[name].whole]

    @cached_property
    def labels(self) -> list[str]:
        """The columns whose values could name something that several rows share."""
        return [*self.dataset.named("category"), *self.dataset.named("varied"), *self.whole_numbers]

    @property
    def dates(self) -> list[str]:
        """The date columns, and any column that the config names as the time."""
        return [*self.dataset.named("date"), *self.dataset.named("time")]

    @cached_property
    def asked_for(self) -> set[str]:
        """The columns that the config names as features, which no check may set aside."""
        declared = self.dataset.declared
        return {*declared.mentioned, *declared.categorical, *declared.numbers}

    def values(self, name: str) -> Vector:
        """Return a column: a number as it is, a level or a date as its rank, and a gap as NaN."""
        if name not in self.position:
            codes = self.dataset.survey.keys[name].codes[self.rows]
            return np.where(codes < 0, np.nan, codes)
        values = self.x[:, self.position[name]]
        blank = self.dataset.reading.blank_code(name)
        return values if blank is None else np.where(values == blank, np.nan, values)

    def cells(self, name: str) -> Vector | Text:
        """Return a column as it was decoded: a date in seconds, and a category as text."""
        if name not in self.position:
            return self.dataset.survey.keys[name].numbers(self.rows)
        values = self.x[:, self.position[name]]
        levels = self.dataset.variables[self.position[name]].levels
        return (
            Text(values.astype(np.int32), [level or "" for level in levels]) if levels else values
        )

    def lowest(self, name: str) -> float:
        """Return a feature's lowest value in the whole table."""
        return float(self.dataset.survey.ends.lowest[self.position[name]])

    def highest(self, name: str) -> float:
        """Return a feature's highest value in the whole table."""
        return float(self.dataset.survey.ends.highest[self.position[name]])

    @property
    def holdout_share(self) -> float:
        return holdout_size(self.config, self.dataset.rows.count)

    def left_for_training(self, count: int) -> int:
        """Return how many of `count` groups or times would remain once some were held out."""
        return int(count * (1 - self.holdout_share) + 1e-9)

    def residuals(
        self, without: Collection[str] = (), codes: Collection[str] = (), rows: Mask | None = None
    ) -> Vector:
        """Return every row's residual from a rough fit to `rows`, or to all of them.

        The fit leaves out the features in `without`, and takes those in `codes` as categories.
        """
        used = np.array([name not in without for name in self.position], bool)
        is_category = self.is_category | np.array([name in codes for name in self.position], bool)
        return self.y - rough_fit(self.x[:, used], is_category[used], self.y, rows)
