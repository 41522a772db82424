"""The rows that the checks look at, with every column as numbers."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from regx.data.dataset import Dataset
from regx.data.evidence.rough_fit import rough_fit
from regx.data.names import Names
from regx.engine.arrays import Index, Mask, Vector


class TableSample:
    """The survey's sample, in the table's order, and with one row for each set of known copies."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.config = dataset, dataset.config
        rows, block = dataset.survey.sample()
        if (originals := dataset.survey.originals) is not None:
            first = np.sort(np.unique(originals[rows], return_index=True)[1])
            rows, block = rows[first], block.take(first)
        self.rows: Index = rows
        self.x, self.target, self.offset = block.x, block.y, block.offset
        self.duration = block.duration
        # The values of the column to predict, unless it is a class.
        self.measurements = dataset.target.measurements(block)
        self.position = {variable.name: j for j, variable in enumerate(dataset.variables)}
        self.is_category: Mask = np.array([v.levels is not None for v in dataset.variables])

    @cached_property
    def y(self) -> Vector:
        """The target as one number for each row, on the scale that is fitted."""
        return self.dataset.target.as_number(self.target)

    @cached_property
    def training(self) -> Mask:
        return np.asarray(self.dataset.validation.train_labels()[self.rows] == 0)

    @cached_property
    def whole_numbers(self) -> list[str]:
        """The features that are whole numbers, and so may be codes, counters or labels."""
        return [name for name in self.dataset.named("number") if self.dataset.columns[name].whole]

    @cached_property
    def labels(self) -> list[str]:
        """The columns whose values could name something that several rows share."""
        return [*self.dataset.named("category"), *self.dataset.named("text"), *self.whole_numbers]

    @cached_property
    def asked_for(self) -> set[str]:
        """The columns that the config treats as features, which no check may take away."""
        config, declared = self.config, self.dataset.declared
        given = [
            *config.features.keep,
            *config.features.penalty_factors,
            *config.features.bounds,
            *(name for pair in config.features.interactions for name in pair),
            *(name for group in config.features.groups.values() for name in group),
            *(config.paths.geometry or ()),
            *filter(None, [config.duplicates.inject]),
        ]
        names = Names(self.position, "the model")
        matched = (name for entry in given for name in names.matches(entry))
        return {*matched, *declared.categorical, *declared.numeric}

    def values(self, name: str) -> Vector:
        """A number as it is; a level or a date as its rank. Missing is NaN."""
        if name not in self.position:
            codes = self.dataset.survey.keys[name].codes[self.rows]
            return np.where(codes < 0, np.nan, codes)
        values = self.x[:, self.position[name]]
        blank = self.dataset.reading.blank_code(name)
        return values if blank is None else np.where(values == blank, np.nan, values)

    def residuals(
        self, without: Collection[str] = (), codes: Collection[str] = (), rows: Mask | None = None
    ) -> Vector:
        """What a rough fit to some `rows` leaves of every row's target.

        It is made `without` some features, and takes the numbers among `codes` as categories.
        """
        used = np.array([name not in without for name in self.position])
        is_category = self.is_category | [name in codes for name in self.position]
        return self.y - rough_fit(self.x[:, used], is_category[used], self.y, rows)
