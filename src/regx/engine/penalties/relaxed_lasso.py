"""The relaxed lasso, which selects as the lasso does, and shrinks less."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.objective import Objective
from regx.engine.penalties.penalty import Option, Penalty
from regx.engine.rows.lockstep import side_by_side
from regx.engine.solvers.solution import Solution, chain
from regx.engine.solvers.weights import Weights
from regx.errors import Separated


@dataclass(frozen=True, kw_only=True)
class RelaxedLasso(Penalty):
    """gamma times the lasso, plus (1 - gamma) times the unpenalised fit on the lasso's features."""

    name = "relaxed_lasso"
    label = "relaxed lasso"
    tie_rank = 1
    options = (
        Option(
            "gamma",
            "Relaxed lasso: blends from OLS on the support (0) to the lasso (1).",
            (0.0, 0.25, 0.5, 0.75, 1.0),
        ),
    )

    gamma: float

    def solve(
        self, objective: Objective, alphas: Vector, max_groups: int | None = None
    ) -> Solution:
        # Every gamma blends the same two paths.
        key = self.name, alphas.tobytes(), max_groups
        if key not in objective.shared_paths:
            lasso = super().solve(objective, alphas, max_groups)
            objective.shared_paths[key] = lasso, _refitted(objective, lasso)
        lasso, refit = objective.shared_paths[key]
        u = self.gamma * lasso.u + (1 - self.gamma) * refit.on(lasso.support)
        regulariser = objective.regulariser
        if regulariser.bounded:
            u = np.clip(u, regulariser.low[lasso.support], regulariser.high[lasso.support])
        at_mean = lasso.at_mean + (1 - self.gamma) * (refit.at_mean - lasso.at_mean)
        return Solution(lasso.support, u, np.maximum(lasso.kkt, refit.kkt), at_mean=at_mean)


def _refitted(objective: Objective, lasso: Solution) -> Solution:
    """Return the unpenalised refit on each point's features; the lasso's if they separate y."""
    supports = [tuple(lasso.support[row].tolist()) for row in lasso.in_use]
    distinct = dict.fromkeys(supports)
    refits = dict(zip(distinct, side_by_side(partial(_refit, objective), distinct), strict=True))
    points = [refits[kept] or lasso.pick(slice(k, k + 1)) for k, kept in enumerate(supports)]
    return chain(points) if points else lasso


def _refit(objective: Objective, features: tuple[int, ...]) -> Solution | None:
    kept = np.array(features, dtype=np.int64)
    try:
        return objective.take(kept).minimise(Weights.of_one_point()).renumbered(kept)
    except Separated:
        return None
