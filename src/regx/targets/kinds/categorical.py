"""What every target that is a class shares."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.engine.arrays import Mask, Vector
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block
from regx.phrases import percentage
from regx.targets.classes import Classes
from regx.targets.target import Target, Wording

ODDS_WORDING = Wording(
    model="",
    baseline="the base rate",
    loss="log loss",
    link_scale="log odds of {}",
    ratio="odds ratio",
)


@dataclass(frozen=True, kw_only=True)
class Categorical(Target):
    """A target of two or more classes, whose `y` is the class's index."""

    link = "logit"
    read_as = "code"
    checks = frozenset({"give_aways"})
    saved_parts = frozenset({"classes"})

    classes: Classes

    @property
    def possible_values(self) -> str:
        return " or ".join(f'"{name}"' for name in self.classes.names)

    def allows(self, y: Vector) -> Mask:
        return np.isin(y, range(len(self.classes.names)))

    def unlikeness(self, first_ranks: Vector, second_ranks: Vector) -> Vector:
        return np.asarray(first_ranks != second_ranks, dtype=float)

    def saved(self, fit: CoefficientPath) -> dict[str, Any]:
        return super().saved(fit) | {"classes": self.classes.names}

    def average_text(self, average: float) -> str:
        return percentage(average)

    def shares(self, rows: Block) -> Vector:
        """Each class's share of the rows' weight."""
        weights = rows.weights_or_ones
        totals = np.bincount(rows.y.astype(np.int64), weights, len(self.classes.names))
        return np.asarray(totals / weights.sum())
