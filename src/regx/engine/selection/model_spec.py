"""One model of a search: its kind of penalty, and the settings and alphas to try it at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.families.family import Family
from regx.engine.fitter import Fitter
from regx.engine.parts.rules import TermRules
from regx.engine.penalties.grids import RelativeGrid, quick_grid
from regx.engine.penalties.penalty import Penalty
from regx.errors import RegxError

MAX_CANDIDATES = 200_000
# A likelihood can gain a little from every smaller alpha. This much for a step of a quick grid is
# about 1% for a decade: the least that would change an automatic run's choice of model.
QUICK_GAIN = 1e-3


@dataclass(frozen=True)
class ModelSpec:
    penalty: type[Penalty]
    # None is an automatic grid, which may grow.
    alphas: Sequence[float] | RelativeGrid | None = None
    # The penalty's options, where they are not the defaults.
    options: Mapping[str, Any] = field(default_factory=dict)
    # Whether to try only the middle one of the searched values.
    middle_only: bool = False
    # Whether an automatic grid leaves out alphas that cost much and add little.
    has_quick_grid: bool = False
    # Whether the search may go on without it, if it cannot be fitted.
    optional: bool = False
    # The most columns of the table that a fit may use. The penalty must be one that selects.
    max_columns: int | None = None

    def under(self, rules: TermRules) -> "ModelSpec":
        """Return the spec with any limit on columns. An additive model's search has kept to it."""
        return self if self.penalty.own_basis else replace(self, max_columns=rules.max_columns)

    @property
    def all_options(self) -> dict[str, Any]:
        defaults = {option.name: option.default for option in self.penalty.options}
        return defaults | dict(self.options)

    @property
    def candidate_count(self) -> int:
        """The number of fits at one degree, before any automatic grid grows."""
        if not self.penalty.has_alpha:
            return 1
        alphas = self.alphas or RelativeGrid()
        count = alphas.count if isinstance(alphas, RelativeGrid) else len(alphas)
        return count * self.penalty.variant_count(self.all_options)

    def negligible_gain(self, family: Family) -> float:
        """Return the share of the loss that a step must gain, for an automatic grid to grow."""
        is_quick = self.has_quick_grid and not family.is_least_squares
        return max(family.negligible_gain, self.penalty.negligible_gain, is_quick * QUICK_GAIN)

    def penalties(self, fitter: Fitter, degree: int) -> list[Penalty]:
        """Return a penalty for each value of the searched options that is to be tried."""
        variants = self.penalty.variants(self.all_options, degree, fitter.objective(degree))
        variants = [replace(penalty, max_columns=self.max_columns) for penalty in variants]
        return [variants[len(variants) // 2]] if self.middle_only else variants

    def grids(self, fitter: Fitter, degrees: Sequence[int]) -> dict[Penalty, Vector]:
        """Return the falling alphas of each of the model's penalties, at each degree."""
        return {
            penalty: self._within_limit(fitter, penalty, self._alphas(fitter, penalty))
            for degree in degrees
            for penalty in self.penalties(fitter, degree)
        }

    @property
    def can_drop_columns(self) -> bool:
        """Whether a large enough alpha takes any column out, at every one of its settings."""
        return self.penalty.selects and 0 not in (self.all_options.get("l1_ratio") or ())

    def _within_limit(self, fitter: Fitter, penalty: Penalty, alphas: Vector) -> Vector:
        """Return the alphas that keep to `max_columns`. An automatic grid ends at the limit."""
        if self.max_columns is None:
            return alphas
        end = fitter.path_end(penalty).alpha
        within = alphas[alphas > end]
        if self.alphas is None:
            return np.append(within, end)
        if not len(within):
            raise RegxError(
                f"the {penalty.label} passes max_columns, {self.max_columns}, at every alpha.",
                f"give an alpha above {end:.3g}, or leave the alphas out.",
            )
        return within

    def _alphas(self, fitter: Fitter, penalty: Penalty) -> Vector:
        alphas = self.alphas if penalty.has_alpha else None
        if alphas is None or isinstance(alphas, RelativeGrid):
            objective = fitter.objective(penalty.degree)
            grid = penalty.grid(objective, alphas)
            if alphas is None and self.has_quick_grid:
                return quick_grid(grid, objective, penalty.l1_share, fitter.design.family)
            return grid
        return np.unique(np.asarray(alphas, dtype=np.float64))[::-1]
