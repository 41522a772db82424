"""The recipe as it is learned from the training table, and applied to that table's rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.terms.term import Variable
from regx.errors import RegxError
from regx.recipe.levels import LevelCodes
from regx.recipe.steps import STEP_KINDS
from regx.recipe.steps.step import Step, TrainingTable, Values, derived_columns, derived_values
from regx.table.table import Column, Text


@dataclass(frozen=True)
class Recipe:
    """Turns the training table's rows into a matrix: a column for each feature, then each text."""

    # The table's numbers and categories, and then the columns that `steps` derive.
    features: tuple[Column, ...] = ()
    # The table's columns that those are made from, by name.
    sources: dict[str, Column] = field(default_factory=dict)
    # For each category among the features.
    level_codes: dict[str, LevelCodes] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    # The columns of free text. A row's cell for one is its line, by which a `Corpus` has its words.
    texts: tuple[Column, ...] = ()

    @staticmethod
    def learn(
        features: Sequence[Column], max_levels: int | None = None, *, merge_spellings: bool = True
    ) -> "Recipe":
        """Return the recipe that takes these numbers as they are, and codes these categories."""
        level_codes = {
            column.name: LevelCodes.learn(column, max_levels, merge_spellings=merge_spellings)
            for column in features
            if column.kind == "text"
        }
        return Recipe(tuple(features), {column.name: column for column in features}, level_codes)

    def with_steps(
        self, steps: Sequence[Step], columns: dict[str, Column], without: Collection[str] = ()
    ) -> "Recipe":
        """Return the recipe with the features that the steps derive from the table's `columns`."""
        derived = derived_columns(steps)
        derived = {name: column for name, column in derived.items() if name not in without}
        level_codes = {
            name: LevelCodes.of([*column.levels, ""])
            for name, column in derived.items()
            if column.levels is not None
        }
        return Recipe(
            (*self.features, *derived.values()),
            self.sources | {name: columns[name] for step in steps for name in step.sources},
            self.level_codes | level_codes,
            tuple(steps),
            self.texts,
        )

    def features_from(self, name: str) -> list[str]:
        """Name the features that the steps derive from one of the table's columns, in order."""
        derived = derived_columns(step for step in self.steps if next(iter(step.sources)) == name)
        return [column.name for column in self.features if column.name in derived]

    def knows_all_levels(self, values: Values) -> bool:
        """Whether these rows have only levels that the table had when it was learned from."""
        return all(
            level in self.level_codes[name].codes
            for name, text in values.items()
            if name in self.level_codes and isinstance(text, Text)
            for level in text.levels
        )

    def encode(self, values: Values, lines: Index) -> Matrix:
        """Return the matrix for some rows of the `sources`. A gap is NaN, with any tag it has."""
        values = values | derived_values(self.steps, values)
        columns = []
        for feature in self.features:
            column = values[feature.name]
            if isinstance(column, Text):
                column = self.level_codes[feature.name].encode(column)
            columns.append(column)
        columns += [lines.astype(np.float64)] * len(self.texts)
        return as_matrix(columns, len(lines))

    def variables(
        self, sample: Matrix, lowest: Vector, gaps: Index, time: str | None = None
    ) -> tuple[Variable, ...]:
        """Describe the features to the engine.

        `sample` is some encoded rows. `lowest` and `gaps` have each feature's lowest value, and its
        number of missing ones, over all the rows. `time` is the column that governs validation.
        """
        derived = {
            variable.name: variable._replace(derived_from=tuple(step.sources))
            for step in self.steps
            for variable in step.variables
        }
        variables = []
        for j, column in enumerate(self.features):
            variable = derived.get(column.name, Variable(column.name, is_time=column.name == time))
            if column.name in self.level_codes:
                variable = variable._replace(levels=self.level_codes[column.name].levels)
            elif gaps[j]:
                filler = _typical_value(sample[:, j], lowest[j])
                special = column.placeholders if column.special else ()
                variable = variable._replace(filler=filler, special=special)
            variables.append(variable)
        return tuple(variables)


def learn_steps(training: TrainingTable, table_names: Collection[str]) -> list[Step]:
    """Return the steps of every kind that the training rows call for."""
    steps = [step for kind in STEP_KINDS.values() for step in kind.learn(training)]
    for name in derived_columns(steps):
        if name in table_names:
            raise RegxError(f'regx derives a column "{name}", and the table has one.', "rename it.")
    return steps


def as_matrix(columns: Sequence[Vector], rows: int) -> Matrix:
    """Stack columns into a C-ordered matrix, a few thousand rows at a time to stay in the cache."""
    x = np.empty((rows, len(columns)))
    if columns:
        for start in range(0, rows, 4096):
            run = slice(start, start + 4096)
            x[run] = np.array([column[run] for column in columns]).T
    return x


def _typical_value(sample: Vector, lowest: float) -> float:
    """Return the sample's lower median or, if it has only gaps, any value that the column has."""
    present = np.sort(sample[~np.isnan(sample)])
    if len(present):
        return float(present[(len(present) - 1) // 2])
    return float(lowest) if lowest < np.inf else 0.0
