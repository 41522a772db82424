"""The group lasso, which keeps or drops a whole category, or a named group of columns."""

from dataclasses import dataclass, replace

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.objective import Objective
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.penalty import Penalty
from regx.engine.solvers.solution import Solution
from regx.errors import RegxError


@dataclass(frozen=True, kw_only=True)
class GroupLasso(Penalty):
    """Minimises RSS / 2n + alpha sum_g s_g |w_g|, where s_g^2 is group g's total variance."""

    name = "group_lasso"
    label = "group lasso"
    tie_rank = 6

    def reweighted(self, objective: Objective) -> Objective:
        return objective.with_regulariser(replace(objective.regulariser, grouped=True))

    def grid(self, objective: Objective, relative: RelativeGrid | None) -> Vector:
        grid = relative or RelativeGrid()
        top = self.alpha_max(objective) or objective.scale.deviation or 1.0
        return np.geomspace(top, top * grid.ratio, grid.count)

    def solve(
        self, objective: Objective, alphas: Vector, max_groups: int | None = None
    ) -> Solution:
        if objective.regulariser.bounded:
            raise RegxError(
                f"the {self.label} takes no bounds, since a group's coefficients move together.",
                "remove the bounds and any monotone columns, or use another model.",
            )
        return super().solve(objective, alphas, max_groups)
