"""A text's length as a column, which its words do not tell: they count by their shares of it."""

from collections.abc import Iterator, Mapping
from typing import Self, cast

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.terms.term import Variable
from regx.recipe.steps.step import Step, TrainingTable
from regx.recipe.text.splitting import MOST_CHARACTERS
from regx.table.table import Text, Want


class Length(Step):
    """Derives the number of characters that are read of a text. A blank has none."""

    kind = "length"
    column: str

    @classmethod
    def learn(cls, training: TrainingTable) -> Iterator[Self]:
        return (cls(column=name) for name in training.texts)

    @property
    def sources(self) -> dict[str, Want]:
        return {self.column: "text"}

    @property
    def variables(self) -> list[Variable]:
        return [Variable(f"{self.column} (length)")]

    def apply(self, values: Mapping[str, Vector | Text]) -> list[Vector | Text]:
        text = cast(Text, values[self.column])
        lengths = np.array([*map(len, text.levels), 0], dtype=np.float64)
        return [np.minimum(lengths, MOST_CHARACTERS)[text.codes]]
