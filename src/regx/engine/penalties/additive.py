"""The additive model: a group lasso over lines, curves, categories and pairs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from regx.engine.arrays import Vector
from regx.engine.objective import Objective
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.group_lasso import GroupLasso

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
    def variants(cls, options: Mapping[str, Any], degree: int, objective: Objective) -> list[Self]:
        return [cls(pairs=options.get("pairs", False))]

    def grid(self, objective: Objective, relative: RelativeGrid | None) -> Vector:
        if relative is None:
            deviation = objective.scale.deviation
            top = self.alpha_max(objective) or deviation or 1.0
            noise = NOISE_SHARE * deviation / math.sqrt(objective.problem.loss.size)
            low = noise or top
            steps = max(math.ceil(ALPHAS_IN_A_DECADE * math.log10(top / low)), ALPHAS_IN_A_DECADE)
            relative = RelativeGrid(steps + 1, 10 ** (-steps / ALPHAS_IN_A_DECADE))
        return super().grid(objective, relative)
