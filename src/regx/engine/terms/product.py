"""Powers and products of numbers."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.terms.term import (
    Feature,
    Term,
    TrainingRows,
    Variable,
    check_feature_limit,
    find_column,
)

MAX_POWER = 1000

# The most products that a polynomial may expand to. Each is a dense term of its own.
MAX_PRODUCTS = 200_000


class Product(Term):
    """The product of its columns; one that is listed twice is squared.

    A number with gaps is two factors on the basis: its value, with the filler in the gaps, and its
    missing flag. Their products span whatever mean a fit's training rows may impute.
    """

    kinds = ("product",)

    @classmethod
    def propose(cls, variables: Sequence[Variable], degree: int) -> Iterable[Term]:
        if degree == 1:
            return
        numbers = [j for j, variable in enumerate(variables) if variable.levels is None]
        check_feature_limit(MAX_PRODUCTS, math.comb(len(numbers) + degree, degree) - 1)
        for order in range(2, degree + 1):
            for columns in combinations_with_replacement(numbers, order):
                yield Product(variables, columns, order)

    @property
    def powers(self) -> dict[int, int]:
        """The power of each of its variables, by position."""
        return Counter(self.columns)

    @property
    def name(self) -> str:
        powers = self.powers_by_name().items()
        return "*".join(f"{name}^{power}" if power > 1 else name for name, power in powers)

    @property
    def width(self) -> int:
        with_gaps = sum(self.variables[j].filler is not None for j in set(self.columns))
        return int(2**with_gaps)

    @property
    def feature_count(self) -> int:
        return 1

    def entries(self, x: Matrix) -> Iterator[tuple[int, Vector]]:
        factors = []
        for j, power in self.powers.items():
            values = x[:, j]
            filler = self.variables[j].filler
            if filler is None:
                factors.append([values**power])
            else:
                gaps = np.isnan(values)
                factors.append([np.where(gaps, filler, values) ** power, gaps])
        for k, choice in enumerate(product(*factors)):
            yield k, reduce(np.multiply, choice, np.ones(len(x)))

    def imputation(self, training: TrainingRows) -> Vector:
        """Return the basis columns' weights that give the product with missing values imputed.

        For one number: imputed^k = filled^k + (mean^k - filler^k) * flag.
        """
        factors = []
        for j, power in self.powers.items():
            filler = self.variables[j].filler
            if filler is None:
                factors.append([1.0])
            else:
                factors.append([1.0, training.mean(j) ** power - filler**power])
        return np.array([math.prod(choice) for choice in product(*factors)])

    def learn(self, training: TrainingRows, means: Vector) -> list[Feature]:
        return [Feature(0, self.imputation(training))]

    def average(self, coefficients: Vector, means: Sequence[Vector]) -> float:
        return float(coefficients @ self.typical(means)[: len(coefficients)])

    def typical(self, means: Sequence[Vector]) -> Vector:
        """Return the term's basis columns with each number at its mean: see `Term.average`."""
        factors = ([means[j][0] ** power, means[j][1]] for j, power in self.powers.items())
        return np.array([math.prod(choice) for choice in product(*factors)])

    def powers_by_name(self) -> dict[str, int]:
        return {self.variables[j].name: power for j, power in self.powers.items()}

    def save(self, slopes: Vector, training: TrainingRows, means: Vector) -> list[dict[str, Any]]:
        return [{"numbers": self.powers_by_name(), "coefficient": slopes[0]}]

    @staticmethod
    def saved_columns(entry: Mapping[str, Any], variables: Sequence[Variable]) -> list[int]:
        """Return the positions of an entry's `numbers`, each as many times as its power."""
        powers = dict(entry.get("numbers", {}))
        if not all(1 <= power <= MAX_POWER for power in powers.values()):
            raise ValueError(powers)
        columns = {find_column(variables, name, category=False): k for name, k in powers.items()}
        return [j for j, power in columns.items() for _ in range(power)]

    @classmethod
    def load(cls, entry: Mapping[str, Any], variables: Sequence[Variable]) -> tuple[Term, Vector]:
        columns = cls.saved_columns(entry, variables)
        if not columns:
            raise LookupError("numbers")
        # The filler is the mean, so the first basis column is the imputed product itself.
        return cls(variables, columns), np.array([entry["coefficient"], 0.0], dtype=float)
