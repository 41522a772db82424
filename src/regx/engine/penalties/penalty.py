"""What every penalty provides: its settings, its grid of alphas, and its solver."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

from regx.engine.arrays import Vector
from regx.engine.objective import Objective
from regx.engine.penalties.grids import RelativeGrid, l2_grid, sparse_grid
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.sparse_path import largest_l1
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
    # As `Family.negligible_gain`; the larger of the two counts.
    negligible_gain: ClassVar[float] = 0.0

    degree: int = 1

    @classmethod
    def variants(cls, options: Mapping[str, Any], degree: int, problem: Problem) -> list[Self]:
        """A penalty for each combination of the searched options' values, largest first."""
        fixed = {o.name: options[o.name] for o in cls.options if not o.searched}
        names = [o.name for o in cls.options if o.searched]
        combinations = product(*(sorted(set(options[name]), reverse=True) for name in names))
        return [
            cls(degree=degree, **fixed, **dict(zip(names, values, strict=True)))
            for values in combinations
        ]

    @classmethod
    def variant_count(cls, options: Mapping[str, Any]) -> int:
        return math.prod(len(options[option.name]) for option in cls.options if option.searched)

    @property
    def l1_share(self) -> float:
        return 1.0

    @property
    def l2_share(self) -> float:
        return 0.0

    def weights(self, alphas: Vector, total_weight: float) -> tuple[Vector, Vector]:
        """The L1 and L2 weights at each alpha, in a fit to rows of this total weight."""
        return alphas * self.l1_share, alphas * self.l2_share

    def reweighted(self, problem: Problem) -> Problem:
        """The problem with any penalty factors of the model's own."""
        return problem

    def alpha_max(self, problem: Problem) -> float:
        """The smallest alpha at which no penalised feature is in."""
        return largest_l1(self.reweighted(problem)) / self.l1_share

    def grid(self, problem: Problem, relative: RelativeGrid | None) -> Vector:
        """Falling alphas: some way down from alpha_max, or as far as the problem needs."""
        if self.l1_share > 0:
            return sparse_grid(problem, self.reweighted(problem), self.l1_share, relative)
        if relative is not None:
            raise RegxError(
                "with no L1 term there is no alpha_max for a grid to descend from.",
                "give the alphas themselves, or leave them out.",
            )
        return l2_grid(problem)

    def solve(
        self,
        objective: Objective,
        alphas: Vector,
        max_groups: int | None = None,
        start: Vector | None = None,
    ) -> Solution:
        """The certified minimum at each alpha, up to the first with over `max_groups` groups."""
        problem = self.reweighted(objective.problem)
        l1, l2 = self.weights(alphas, problem.loss.weight)
        return replace(objective, problem=problem).minimise(l1, l2, max_groups, start)

    def in_scikit_learn(self, alpha: float) -> tuple[str, dict[str, float]] | None:
        """The class in `sklearn.linear_model` that fits the same, and its arguments, if any."""
        return None
