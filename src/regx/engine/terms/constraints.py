"""What the user asks of each feature: how hard it is penalised, and its bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.engine.terms.basis import Basis
from regx.errors import RegxError

# The sign of a monotone column's slope, by the word for it.
DIRECTIONS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class Constraints:
    """Penalty factors, bounds and groupings, with an entry for each feature ID of the basis."""

    basis: Basis
    factor: Vector
    low: Vector
    high: Vector
    # Each feature's group in stability selection, or -1 if it is not counted: see `Grouping`.
    groups: Index
    # Features with the same number here are one block for the group lasso; -1 leaves one alone.
    blocks: Index

    @staticmethod
    def none(basis: Basis) -> "Constraints":
        """Return the constraints of a basis on which the user asks for nothing."""
        count = len(basis.term_of_id)
        return Constraints(
            basis,
            factor=np.ones(count),
            low=np.full(count, -np.inf),
            high=np.full(count, np.inf),
            groups=np.arange(count),
            blocks=np.full(count, -1),
        )

    def set_factor(self, term: int, factor: float) -> None:
        self.factor[self.basis.ids_of(term)] = factor

    def join(self, terms: Sequence[int]) -> None:
        """Make these terms one block, which the group lasso keeps or drops as a whole."""
        number = int(self.blocks.max()) + 1
        for term in terms:
            self.blocks[self.basis.ids_of(term)] = number

    def joined_terms(self) -> list[list[int]]:
        """Return the terms of each block that `join` made."""
        of_term = self.blocks[self.basis.first_ids[:-1]]
        return [np.flatnonzero(of_term == k).tolist() for k in range(self.blocks.max() + 1)]

    def set_bounds(self, term: int, low: float, high: float) -> None:
        """Set the bounds of a term's coefficients, except those that `takes_bounds` exempts."""
        first = self.basis.first_ids[term]
        effect = self.basis.terms[term]
        bounded = [first + k for k in range(effect.feature_count) if effect.takes_bounds(k)]
        self.low[bounded] = low
        self.high[bounded] = high

    def with_directions(self, monotone: Mapping[int, int], setting: str) -> "Constraints":
        """Return the constraints with each monotone column's slope bounded to its sign.

        Raise if that would not make the prediction monotone. The error starts with `setting`.
        """
        directed = replace(self, low=self.low.copy(), high=self.high.copy())
        for column, sign in monotone.items():
            self._check_direction(column, sign, setting)
            _, low, high = self.of_term(column)
            if sign > 0:
                directed.set_bounds(column, max(low, 0.0), high)
            else:
                directed.set_bounds(column, low, min(high, 0.0))
        return directed

    def _check_direction(self, column: int, sign: int, setting: str) -> None:
        variables = self.basis.variables
        subject = f'{setting}: "{variables[column].name}"'
        if variables[column].levels is not None:
            raise RegxError(
                f"{subject} is a category, and its levels have no order.",
                "give it as a number, or remove it here.",
            )
        _, low, high = self.of_term(column)
        against, along = sorted((sign * low, sign * high))
        if against < 0 and along <= 0:
            raise RegxError(
                f"{subject} has the bounds [{low:g}, {high:g}], which point the other way.",
                "remove its bounds or its direction.",
            )
        further_terms = [] if self.basis.plain else self.basis.terms[len(variables) :]
        for term in further_terms:
            if column in term.columns:
                raise RegxError(
                    f"{subject} is also in {term.name}, which could reverse its direction.",
                    "remove its powers and products. The additive model has monotone curves "
                    "and interactions.",
                )

    def forced_columns(self) -> Index:
        """Return the columns that no penalty can take out: those kept, or bounded away from 0."""
        is_forced = (self.factor == 0) | (self.low > 0) | (self.high < 0)
        return columns_used(self.basis, np.flatnonzero(is_forced))

    def of_term(self, term: int) -> tuple[float, float, float]:
        """Return a term's penalty factor, and its low and high bound."""
        first = self.basis.first_ids[term]
        return float(self.factor[first]), float(self.low[first]), float(self.high[first])


def columns_used(basis: Basis, ids: Index) -> Index:
    """Return the positions of the variables that the features with these IDs are made from."""
    terms = np.unique(basis.term_of_id[ids])
    if basis.plain:
        return terms
    columns = [j for term in terms.tolist() for j in basis.terms[term].columns]
    return np.unique(np.array(columns, dtype=np.int64))
