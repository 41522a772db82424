"""Bounds on the expected number of false selections in stability selection.

With q of p groups admitted in each half-sample and a cutoff t on their frequency, each bound is
C q^2 / p. Meinshausen and Buhlmann (2010) have C = 1 / (2t - 1) if noise groups are exchangeable.
Shah and Samworth (2013) sharpen C for B complementary pairs if the frequencies of weak groups are
unimodal.
"""

import math
from dataclasses import dataclass
from typing import Literal

# The unimodal bound is proved for q / p up to this.
LARGEST_SHARE = 1 / math.sqrt(3)


@dataclass(frozen=True)
class ErrorBound:
    """The bound on false selections, for this many groups and complementary half-sample pairs."""

    groups: int
    pairs: int
    assumption: Literal["unimodal", "exchangeable"] = "unimodal"

    def at(self, q: int, cutoff: float) -> float:
        """Return the bound at q and a cutoff. It is infinite where the theorem does not reach."""
        if self.assumption == "exchangeable":
            return q * q / ((2 * cutoff - 1) * self.groups)
        share = q / self.groups
        step = 1 / (2 * self.pairs)
        if share > LARGEST_SHARE or cutoff <= 0.5 + min(share**2, step + 0.75 * share**2):
            return math.inf
        if cutoff > 0.75:
            return 4 * (1 - cutoff + step) / (1 + 2 * step) * q * share
        margin = 2 * (2 * cutoff - 1 - step)
        return q * share / margin if margin > 0 else math.inf

    def meets(self, q: int, cutoff: float, bound: float) -> bool:
        return self.at(q, cutoff) <= bound * (1 + 1e-12)

    def largest_q(self, cutoff: float, bound: float) -> int:
        """Return the most groups that a half-sample may admit; 0 if even one is too many."""
        q = 0
        while q < self.groups and self.meets(q + 1, cutoff, bound):
            q += 1
        return q

    def lowest_cutoff(self, q: int, bound: float) -> float | None:
        """Return the lowest attainable frequency that meets the bound, if any does."""
        cutoffs = (k / (2 * self.pairs) for k in range(self.pairs + 1, 2 * self.pairs + 1))
        return next((cutoff for cutoff in cutoffs if self.meets(q, cutoff, bound)), None)
