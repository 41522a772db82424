"""The additive model's path: a lasso on its learned tables."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.objective import Objective
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.group_lasso import GroupLasso
from regx.engine.penalties.penalty import Penalty

# An automatic grid halves down to 1, from where no term is left or from this power of two.
HIGHEST_POWER = 30


@dataclass(frozen=True, kw_only=True)
class Additive(Penalty):
    """Minimises the loss + alpha sum_t w_t |c_t|, where c_t multiplies term t's learned table.

    w_t is the ridge penalty that the table paid, over the rows' weight. That is the slope of the
    ridge penalty in c_t, so at an alpha of 1 every c_t is 1. Larger alphas drop the weakest terms.
    """

    name = label = "additive"
    tie_rank = 7
    own_basis = True
    has_complete_grid = True

    # Whether it has terms in several columns.
    pairs: bool = False

    @classmethod
    def variants(cls, options: Mapping[str, Any], degree: int, objective: Objective) -> list[Self]:
        return [cls(pairs=options.get("pairs", False))]

    def grid(self, objective: Objective, relative: RelativeGrid | None) -> Vector:
        top = max(self.alpha_max(objective), 2.0)
        if relative is not None:
            return np.geomspace(top, top * relative.ratio, relative.count)
        highest = min(math.ceil(math.log2(top)), HIGHEST_POWER)
        return np.exp2(np.arange(highest, -1, -1, dtype=np.float64))


@dataclass(frozen=True, kw_only=True)
class UntunedAdditive(GroupLasso):
    """The group lasso on curves that know nothing of the target, which can be resampled."""

    name = label = Additive.name
    own_basis = True
    negligible_gain = 2e-3

    def grid(self, objective: Objective, relative: RelativeGrid | None) -> Vector:
        return super().grid(objective, relative or RelativeGrid(count=16, ratio=1e-3))
