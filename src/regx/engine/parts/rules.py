"""What the user asks of an additive model's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from regx.engine.terms.constraints import Constraints

# The most columns in one term.
HIGHEST_ORDER = 4

# The most interactions to look for, or the pairs themselves.
Pairs = int | Sequence[tuple[int, int]]


@dataclass(frozen=True, kw_only=True)
class TermRules:
    """Limits on the terms. Columns are positions among the variables."""

    order: int = HIGHEST_ORDER
    # None looks for as many as the rows support.
    pairs: Pairs | None = None
    max_columns: int | None = None
    # 1 for a number that may only raise the prediction as it rises, and -1 for the reverse.
    monotone: Mapping[int, int] = field(default_factory=dict)
    # The bounds on a number's slope, or on a category's levels. Such a column has no other terms.
    bounds: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    # Multiplies the learned penalties of a column's terms. 0 takes that of its line or levels away.
    factors: Mapping[int, float] = field(default_factory=dict)
    # Whether a row of weight w is as much evidence as w rows, as in scikit-learn. If not, the rows
    # count as (sum w)^2 / sum w^2 in all, whatever unit the weights are in.
    weights_are_counts: bool = False

    def with_constraints(self, constraints: Constraints) -> "TermRules":
        """Return the rules with the factors and bounds that straight lines have on the columns.

        Those must not yet have the bounds of `Constraints.with_directions`, which would keep each
        monotone column straight.
        """
        firsts = constraints.basis.first_ids[: len(constraints.basis.variables)]
        factors = constraints.factor[firsts]
        bounds = np.column_stack([constraints.low[firsts], constraints.high[firsts]])
        return replace(
            self,
            factors={j: float(factors[j]) for j in np.flatnonzero(factors != 1).tolist()},
            bounds={
                j: tuple(bounds[j])
                for j in np.flatnonzero(np.isfinite(bounds).any(axis=1)).tolist()
            },
        )

    def is_kept(self, column: int) -> bool:
        return self.factors.get(column) == 0

    @property
    def named_pairs(self) -> Sequence[tuple[int, int]]:
        return () if self.pairs is None or isinstance(self.pairs, int) else self.pairs

    @property
    def most_interactions(self) -> float:
        """How many terms of several columns may be found by searching."""
        if self.order == 1 or not isinstance(self.pairs, int | None):
            return 0
        return float("inf") if self.pairs is None else self.pairs
