"""Ridge, and ordinary least squares, which is ridge at alpha 0."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.objective import Objective
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.penalty import Penalty


@dataclass(frozen=True, kw_only=True)
class Ridge(Penalty):
    """Minimises RSS + alpha |w|^2."""

    name = label = "ridge"
    tie_rank = 4
    complexity = 1
    by_default = True
    selects = False

    @property
    def l1_share(self) -> float:
        return 0.0

    @property
    def l2_share(self) -> float:
        return 1.0

    def weights(self, alphas: Vector, total_weight: float) -> tuple[Vector, Vector]:
        return np.zeros(len(alphas)), alphas / total_weight

    def grid(self, objective: Objective, relative: RelativeGrid | None) -> Vector:
        return super().grid(objective, relative) * objective.problem.loss.weight

    def in_scikit_learn(self, alpha: float) -> tuple[str, dict[str, float]]:
        return "Ridge", {"alpha": alpha}


@dataclass(frozen=True, kw_only=True)
class OLS(Ridge):
    """Minimises RSS. Of many solutions, it takes the one of least norm."""

    name = "ols"
    label = "OLS"
    tie_rank = 5
    by_default = False
    has_alpha = False

    def grid(self, objective: Objective, relative: RelativeGrid | None) -> Vector:
        return np.zeros(1)

    def in_scikit_learn(self, alpha: float) -> tuple[str, dict[str, float]]:
        return "LinearRegression", {}
