"""The group lasso, which keeps or drops a whole category, or a named group of columns."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.objective import Objective
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.penalty import Penalty
from regx.engine.solvers.block_path import largest_block_l1
from regx.engine.solvers.blocks import Blocks
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.errors import RegxError


@dataclass(frozen=True, kw_only=True)
class GroupLasso(Penalty):
    """Minimises RSS / 2n + alpha sum_g s_g |w_g|, where s_g^2 is group g's total variance."""

    name, label = "group_lasso", "group lasso"
    tie_rank = 6

    def alpha_max(self, problem: Problem) -> float:
        return largest_block_l1(Blocks.of(problem))

    def grid(self, problem: Problem, relative: RelativeGrid | None) -> Vector:
        grid = relative or RelativeGrid()
        top = self.alpha_max(problem) or problem.loss.y_norm or 1.0
        return np.geomspace(top, top * grid.ratio, grid.count)

    def solve(
        self,
        objective: Objective,
        alphas: Vector,
        max_groups: int | None = None,
        start: Vector | None = None,
    ) -> Solution:
        if objective.problem.bounded:
            raise RegxError(
                f"the {self.label} takes no bounds, since a group's coefficients move together.",
                "remove the bounds, or use another model.",
            )
        return objective.minimise_by_blocks(alphas, max_groups)
