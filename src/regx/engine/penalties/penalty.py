"""What every penalty provides: its settings, its grid of alphas, and its solver."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

from regx.engine.arrays import Vector
from regx.engine.objective import Objective
from regx.engine.penalties.grids import RelativeGrid, l2_grid, sparse_grid
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.weights import Weights
from regx.errors import RegxError


class Option(NamedTuple):
    """A setting under `models.NAME` in a config. The penalty has a field of the same name."""

    name: str
    description: str
    default: Any
    # A searched option is a list of fractions, each giving a path of its own. A default of None
    # means automatic values, for which the penalty overrides `variants` and `variant_count`.
    # Any other option is one positive number, up to `highest`.
    searched: bool = True
    highest: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Penalty:
    """Everything about a model but alpha: one path, and one cross-validation curve.

    Unless a subclass says otherwise, the penalty is alpha (l1_share |w|_1 + l2_share |w|^2 / 2).
    """

    # `name` is for configs and results, and `label` for sentences.
    name: ClassVar[str]
    label: ClassVar[str]
    # Between models that tie, the lowest wins.
    tie_rank: ClassVar[int]
    # An automatic run prefers the lowest, unless another is clearly better.
    complexity: ClassVar[int] = 3
    options: ClassVar[tuple[Option, ...]] = ()
    # Whether it is fitted when a config lists no models.
    by_default: ClassVar[bool] = False
    has_alpha: ClassVar[bool] = True
    # Whether it can set coefficients to exactly zero.
    selects: ClassVar[bool] = True
    # Whether it is fitted on terms of its own, in place of the design's straight lines.
    own_basis: ClassVar[bool] = False
    # Whether its automatic grid already runs from no terms to the weakest penalty that suits it.
    has_complete_grid: ClassVar[bool] = False
    # As `Family.negligible_gain`; the larger of the two counts.
    negligible_gain: ClassVar[float] = 0.0

    degree: int = 1
    # The most columns of the table that a fit may use: see `column_limit`.
    max_columns: int | None = None

    @classmethod
    def variants(cls, options: Mapping[str, Any], degree: int, objective: Objective) -> list[Self]:
        """Return a penalty for each combination of the searched options' values, largest first."""
        fixed = {option.name: options[option.name] for option in cls.options if not option.searched}
        names = [option.name for option in cls.options if option.searched]
        combinations = product(*(sorted(set(options[name]), reverse=True) for name in names))
        return [
            cls(degree=degree, **fixed, **dict(zip(names, values, strict=True)))
            for values in combinations
        ]

    @classmethod
    def variant_count(cls, options: Mapping[str, Any]) -> int:
        """Return how many `variants` there will be, before any rows are read."""
        return math.prod(len(options[option.name]) for option in cls.options if option.searched)

    @property
    def l1_share(self) -> float:
        return 1.0

    @property
    def l2_share(self) -> float:
        return 0.0

    def weights(self, alphas: Vector, total_weight: float) -> tuple[Vector, Vector]:
        """Return the L1 and L2 weights at each alpha, in a fit to rows of this total weight."""
        return alphas * self.l1_share, alphas * self.l2_share

    def reweighted(self, objective: Objective) -> Objective:
        """Return the objective with any penalty factors or groups that the model adds."""
        return objective

    def alpha_max(self, objective: Objective) -> float:
        """Return the smallest alpha at which no penalised feature is in."""
        return self.reweighted(objective).largest_l1() / self.l1_share

    def grid(self, objective: Objective, relative: RelativeGrid | None) -> Vector:
        """Return falling alphas: some way down from alpha_max, or as far as the problem needs."""
        if self.l1_share > 0:
            return sparse_grid(objective, self.reweighted(objective), self.l1_share, relative)
        if relative is not None:
            raise RegxError(
                "with no L1 term there is no alpha_max for a grid to descend from.",
                "give the alphas themselves, or leave them out.",
            )
        return l2_grid(objective)

    def solve(
        self, objective: Objective, alphas: Vector, max_groups: int | None = None
    ) -> Solution:
        """Return the minimum at each alpha, up to the first with over `max_groups` groups."""
        l1, l2 = self.weights(alphas, objective.problem.loss.weight)
        return self.reweighted(objective).minimise(Weights(l1, l2), max_groups)

    def in_scikit_learn(self, alpha: float) -> tuple[str, dict[str, float]] | None:
        """Return the class in `sklearn.linear_model` that fits the same, and its arguments."""
        return None
