"""A number column as a straight line, with a flag for its gaps."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.terms.product import Product
from regx.engine.terms.term import Feature, Term, TrainingRows, Variable, find_column


class Number(Product):
    kind = "number"

    @classmethod
    def propose(cls, variables: Sequence[Variable], degree: int) -> Iterable[Term]:
        # Each number has its own line already.
        return ()

    def feature_names(self) -> list[str]:
        return [self.name, f"{self.name} (missing)"][: self.feature_count]

    @property
    def feature_count(self) -> int:
        return self.width

    def is_indicator(self, position: int) -> bool:
        return position == 1

    def takes_bounds(self, position: int) -> bool:
        # Bounds are in the number's own units, which its flag does not share.
        return position == 0

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        flag = [Feature(1, [(1, 1.0)], 1.0)] if training.missing_share(self.columns[0]) > 0 else []
        return super().learn(training, means) + flag

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        line = super().save(slopes, training, means) if slopes[0] else []
        return line + [{"missing": self.name, "coefficient": s} for s in slopes[1:] if s]

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        if "missing" not in entry:
            return super().load(entry, variables)
        column = find_column(variables, entry["missing"], category=False)
        return cls(variables, [column]), np.array([0.0, entry["coefficient"]], dtype=float)
