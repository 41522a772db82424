"""What a step that derives columns provides, and what it may learn from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple, Self

from regx.engine.arrays import Index, Mask, Vector
from regx.engine.terms.term import Variable
from regx.recipe.entry import Entry
from regx.recipe.steps.written_time import WrittenTime
from regx.table.table import Column, Text, Want

# Some rows of several columns, by name. A missing number is NaN, and a date is in seconds.
Values = dict[str, Vector | Text]


class TrainingTable(NamedTuple):
    """The columns that may explain the target, on the training rows alone."""

    columns: dict[str, Column]
    # Given some of their names, it yields the values of those, a part of the table at a time.
    read: Callable[[Sequence[str]], Iterator[Values]]
    # The times that are to be features, and the one among them in which validation goes forward.
    times: Collection[WrittenTime] = ()
    governing: WrittenTime | None = None
    # The columns of free text.
    texts: Collection[str] = ()


class Step(Entry, ABC):
    """A rule that derives columns from a row's cells, such as the weekday of a date.

    Its fields are all that it has learned, and are its entry under `steps` in model.json. What it
    derives is then imputed, flagged and watched for drift like any other number or category.
    """

    # Its name in model.json.
    kind: ClassVar[str]

    @classmethod
    @abstractmethod
    def learn(cls, training: TrainingTable) -> Iterable[Self]:
        """Return the steps of this kind that the table calls for."""

    @property
    @abstractmethod
    def sources(self) -> dict[str, Want]:
        """The table's columns that it reads, its own first, and how their cells are to be taken."""

    @property
    @abstractmethod
    def variables(self) -> list[Variable]:
        """The name of each column that it derives and, for a category, all its possible levels."""

    @abstractmethod
    def apply(self, values: Mapping[str, Vector | Text]) -> Sequence[Vector | Text]:
        """Return a column for each of `variables`, given some rows of the `sources`."""


def derived_values(steps: Iterable[Step], values: Values) -> Values:
    """Return the columns that the steps derive from these rows, by name."""
    return {
        variable.name: column
        for step in steps
        for variable, column in zip(step.variables, step.apply(values), strict=True)
    }


def take_rows(cells: Vector | Text, rows: slice | Index | Mask) -> Vector | Text:
    return Text(cells.codes[rows], cells.levels) if isinstance(cells, Text) else cells[rows]


def derived_columns(steps: Iterable[Step]) -> dict[str, Column]:
    """Describe the columns that the steps derive as a scan would, but with no rows counted."""
    return {variable.name: _as_column(variable) for step in steps for variable in step.variables}


def _as_column(variable: Variable) -> Column:
    if variable.levels is None:
        return Column(variable.name, "number", missing=0)
    counts = {level: 0 for level in variable.levels if level}
    return Column(variable.name, "text", missing=0, levels=counts)
