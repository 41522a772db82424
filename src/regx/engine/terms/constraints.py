"""What the user asks of each feature: how hard it is penalised, and its bounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Index, Vector
from regx.engine.terms.basis import Basis


@dataclass(frozen=True)
class Constraints:
    """The arrays have an entry for each feature ID of the basis."""

    basis: Basis
    factor: Vector
    low: Vector
    high: Vector
    # Each feature's group in stability selection, or -1 if it is not counted: see `Grouping`.
    groups: Index
    # Features with the same number here are one block for the group lasso; -1 leaves each its own.
    blocks: Index

    @staticmethod
    def none(basis: Basis) -> "Constraints":
        count = len(basis.term_of_id)
        unbounded = np.full(count, np.inf)
        return Constraints(
            basis, np.ones(count), -unbounded, unbounded, np.arange(count), np.full(count, -1)
        )

    def set_factor(self, term: int, factor: float) -> None:
        self.factor[self.basis.ids_of(term)] = factor

    def join(self, terms: Sequence[int]) -> None:
        number = int(self.blocks.max()) + 1
        for term in terms:
            self.blocks[self.basis.ids_of(term)] = number

    def joined_terms(self) -> list[list[int]]:
        """What each call of `join` was given."""
        of_term = self.blocks[self.basis.first_ids[:-1]]
        return [np.flatnonzero(of_term == k).tolist() for k in range(self.blocks.max() + 1)]

    def set_bounds(self, term: int, low: float, high: float) -> None:
        ids, own = self.basis.ids_of(term), self.basis.terms[term]
        bounded = [ids.start + k for k in range(own.feature_count) if own.takes_bounds(k)]
        self.low[bounded], self.high[bounded] = low, high

    def of_term(self, term: int) -> tuple[float, float, float]:
        """A term's factor, and its low and high bound."""
        first = self.basis.first_ids[term]
        return float(self.factor[first]), float(self.low[first]), float(self.high[first])
