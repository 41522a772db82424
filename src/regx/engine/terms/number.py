"""A number column as a straight line, with a flag for its gaps and for each special value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.gaps import gap_tags
from regx.engine.terms.product import Product
from regx.engine.terms.term import Feature, Term, TrainingRows, Variable, find_column


class Number(Product):
    """A number's linear effect: its imputed value, and flags for missing or special values."""

    kinds = ("number",)

    @classmethod
    def propose(cls, variables: Sequence[Variable], degree: int) -> Iterable[Term]:
        # Each number has its own line already.
        return ()

    @property
    def variable(self) -> Variable:
        return self.variables[self.columns[0]]

    @property
    def width(self) -> int:
        return 1 + len(self.variable.gap_names)

    def feature_names(self) -> list[str]:
        return [self.name, *(f"{self.name} ({gap})" for gap in self.variable.gap_names)]

    @property
    def feature_count(self) -> int:
        return self.width

    def is_indicator(self, position: int) -> bool:
        return position > 0

    def takes_bounds(self, position: int) -> bool:
        # Bounds are in the number's own units, which its flags do not share.
        return position == 0

    def entries(self, x: Matrix) -> Iterator[tuple[int, Vector]]:
        """Yield the filled values, a flag for gaps of any kind, and one for each special value."""
        yield from super().entries(x)
        for tag in range(1, self.width - 1):
            yield 1 + tag, 1.0 * (gap_tags(x[:, self.columns[0]]) == tag)

    def gap_shares(self, means: Vector) -> Vector:
        return np.asarray(self._flags @ means)

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        tags = np.flatnonzero(self.gap_shares(means) > 1e-12).tolist()
        flags = [Feature(1 + tag, self._flags[tag], scale=1.0) for tag in tags]
        return super().learn(training, means) + flags

    def average(self, coefficients: Vector, means: Sequence[Vector]) -> float:
        return float(coefficients @ means[self.columns[0]][: len(coefficients)])

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        entries = super().save(slopes, training, means) if slopes[0] else []
        for value, slope in zip((None, *self.variable.special), slopes[1:], strict=False):
            if slope:
                special = {} if value is None else {"special": value}
                entries.append({"missing": self.name, **special, "coefficient": slope})
        return entries

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        if "missing" not in entry:
            return super().load(entry, variables)
        term = cls(variables, [find_column(variables, entry["missing"], category=False)])
        tag = (None, *term.variable.special).index(entry.get("special"))
        return term, float(entry["coefficient"]) * term._flags[tag]

    @property
    def _flags(self) -> Matrix:
        """A row of basis weights for each flag. "Missing" is any gap minus the special values."""
        flags = np.eye(self.width)[1:]
        flags[:1, 2:] = -1.0
        return flags
