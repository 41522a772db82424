"""A category, two categories crossed, or a number within each level of a category."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np

from regx.caching import cached_property
from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.terms.product import Product
from regx.engine.terms.term import Learned, Term, TrainingRows, Variable, find_column

# A category with more levels is large. Some analyses skip it if no Gram matrix would fit.
MANY_LEVELS = 100


def in_large_category(category: Index) -> Mask:
    """Mark the features of categories with many levels, given each feature's category or -1."""
    return np.asarray((category >= 0) & (np.bincount(category + 1)[category + 1] > MANY_LEVELS))


class _Coding(NamedTuple):
    """Which of a term's cells get a feature in one fit."""

    # The cells that have training rows, and are not pooled.
    present: Mask
    # Whether any training row is in a pooled cell. Those, and absent cells, then share a feature.
    pooled: bool
    # Where there are just two cells, one 0 or 1 feature is enough: the first cell gets none.
    reference: int | None = None
    # That feature's value for a cell that training never saw: its training mean, if none is pooled.
    unseen_value: float = 0.0


class Levels(Term):
    """A feature for each cell (a level, or a pair of levels), and one for the pooled cells."""

    kinds = ("levels",)
    has_levels = True

    def __init__(self, variables: Sequence[Variable], columns: Sequence[int]) -> None:
        super().__init__(variables, columns)
        self.categories = [j for j in columns if variables[j].levels is not None]
        # With no number in the term, this is the empty product: a column of ones.
        self.numbers = Product(variables, [j for j in columns if variables[j].levels is None])
        self.levels = [variables[j].levels or () for j in self.categories]
        self.cell_count = math.prod(map(len, self.levels))

    @property
    def name(self) -> str:
        return self._joined(self.variables[j].name for j in self.categories)

    @property
    def width(self) -> int:
        return self.numbers.width * self.cell_count

    @property
    def feature_count(self) -> int:
        return self.cell_count + 1

    def feature_names(self) -> list[str]:
        named = [
            [f"{self.variables[j].name}={level or '(missing)'}" for level in levels]
            for j, levels in zip(self.categories, self.levels, strict=True)
        ]
        return [*map(self._joined, product(*named)), f"{self.name}=(other)"]

    def is_indicator(self, position: int) -> bool:
        return not self.numbers.columns

    def entries(self, x: Matrix) -> Iterator[tuple[Index, Vector]]:
        cell = np.zeros(len(x), dtype=np.int64)
        for j, levels in zip(self.categories, self.levels, strict=True):
            cell = cell * len(levels) + x[:, j].astype(np.int64)
        for k, values in self.numbers.entries(x):
            yield k * self.cell_count + cell, values

    def learn(self, training: TrainingRows, means: Vector) -> Learned:
        """Return a feature for each cell that the training rows have, and one for any pool."""
        coding = self._coding(training, means)
        positions = np.flatnonzero(coding.present)
        positions = positions[positions != coding.reference]
        absent = np.flatnonzero(~coding.present)
        # Each feature is a sum of `sizes` cells. These are the cells and their shares, end to end.
        sizes = np.ones(len(positions), np.int64)
        cells = positions
        shares = np.ones(len(positions))
        if coding.pooled:
            positions = np.append(positions, self.cell_count)
            sizes = np.append(sizes, 0)
        # The last feature takes in the absent cells, if it is the pool's or the only one.
        absent_value = 1.0 if coding.pooled else coding.unseen_value
        if absent_value:
            sizes[-1] += len(absent)
            cells = np.append(cells, absent)
            shares = np.append(shares, np.full(len(absent), absent_value))
        # A cell has a basis column for each of those of the numbers.
        imputation = self.numbers.imputation(training)
        return Learned(
            positions=positions,
            scales=np.full(len(sizes), self._scale(training)),
            parts=np.zeros(len(sizes), np.int64),
            sizes=sizes * len(imputation),
            columns=np.add.outer(cells, self.cell_count * np.arange(len(imputation))).ravel(),
            weights=np.outer(shares, imputation).ravel(),
        )

    def _scale(self, training: TrainingRows) -> float:
        """Return the features' scale: the root mean square of the term's number, or else 1.

        Levels are not standardised, which would make rare ones cheap for the penalty to keep.
        """
        square = training.mean_square(self.numbers.columns[0]) if self.numbers.columns else 1.0
        return math.sqrt(square) if square > 0 else 1.0

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        coding = self._coding(training, means)
        # The last slope is the pooled cells' feature, and has no cell of its own.
        cells = zip(product(*self.levels), slopes[:-1], strict=True)
        entry: dict[str, Any] = {
            "categories": [self.variables[j].name for j in self.categories],
            "effects": [
                {"levels": levels, "coefficient": slope}
                for levels, slope in compress(cells, coding.present)
            ],
            # For every cell that is not listed.
            "coefficient": slopes[-1] + coding.unseen_value * slopes.sum(),
        }
        if self.numbers.columns:
            entry = {"numbers": self.numbers.powers_by_name()} | entry
        return [entry]

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        categories = [find_column(variables, name, category=True) for name in entry["categories"]]
        term = cls(variables, [*Product.saved_columns(entry, variables), *categories])
        codes = [{level: k for k, level in enumerate(levels)} for levels in term.levels]
        by_cell = np.full([len(levels) for levels in term.levels], entry["coefficient"], float)
        for effect in entry.get("effects", ()):
            levels = zip(codes, effect["levels"], strict=True)
            cell = tuple(code_of[level] for code_of, level in levels)
            by_cell[cell] = effect["coefficient"]
        return term, by_cell.ravel()

    def average(self, coefficients: Vector, means: Sequence[Vector]) -> float:
        shares = [math.prod(cell) for cell in product(*(means[j] for j in self.categories))]
        return float(self.numbers.typical(means)[0] * coefficients @ shares)

    def _joined(self, categories: Iterable[str]) -> str:
        """Return a name such as `x*town`: the term's numbers, and then these categories."""
        numbers = [self.numbers.name] if self.numbers.columns else []
        return "*".join([*numbers, *categories])

    @cached_property
    def _is_pooled(self) -> Mask:
        """For each cell, whether any of its levels is a pool."""
        return np.array([None in cell for cell in product(*self.levels)])

    def _coding(self, training: TrainingRows, means: Vector) -> _Coding:
        """Return which cells get a feature, given the cells that the training rows have."""
        shares = training.shares(self.categories[0]) if self.numbers.columns else means
        present = (shares > 0) & ~self._is_pooled
        pooled = bool(np.any(shares[self._is_pooled] > 0))
        if present.sum() + pooled != 2:
            return _Coding(present, pooled)
        first, last = np.flatnonzero(present)[[0, -1]].tolist()
        # Otherwise a level never seen would count as whichever of the two sorts first.
        unseen_value = 0.0 if pooled else float(shares[last])
        return _Coding(present, pooled, reference=first, unseen_value=unseen_value)
