"""What the user asks of each feature: how hard it is penalised, and its bounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.engine.terms.basis import Basis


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

    def of_term(self, term: int) -> tuple[float, float, float]:
        """Return a term's penalty factor, and its low and high bound."""
        first = self.basis.first_ids[term]
        return float(self.factor[first]), float(self.low[first]), float(self.high[first])
