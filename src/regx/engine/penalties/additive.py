"""The additive model: a group lasso over lines, curves, categories and pairs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from regx.engine.arrays import Vector
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.group_lasso import GroupLasso
from regx.engine.solvers.problem import Problem

ALPHAS_IN_A_DECADE = 5
# A term of pure noise enters at about sd(y) / sqrt(rows). The grid falls to this share of that.
NOISE_SHARE = 0.03


@dataclass(frozen=True, kw_only=True)
class Additive(GroupLasso):
    """It is fitted on a basis of its own: see `selection.additive`."""

    name = label = "additive"
    tie_rank = 7
    own_basis = True
    negligible_gain = 2e-3

    # Whether its basis has pairs.
    pairs: bool = False

    @classmethod
    def variants(cls, options: Mapping[str, Any], degree: int, problem: Problem) -> list[Self]:
        return [cls(pairs=options.get("pairs", False))]

    def grid(self, problem: Problem, relative: RelativeGrid | None) -> Vector:
        if relative is None:
            top = self.alpha_max(problem) or problem.loss.y_norm or 1.0
            low = NOISE_SHARE * problem.loss.y_norm / math.sqrt(problem.loss.size) or top
            steps = max(math.ceil(ALPHAS_IN_A_DECADE * math.log10(top / low)), ALPHAS_IN_A_DECADE)
            relative = RelativeGrid(steps + 1, 10 ** (-steps / ALPHAS_IN_A_DECADE))
        return super().grid(problem, relative)
