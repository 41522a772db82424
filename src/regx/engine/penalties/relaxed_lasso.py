"""The relaxed lasso, which selects as the lasso does, and shrinks less."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.penalties.penalty import Option, Penalty
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution, chain
from regx.engine.solvers.solve import solve


@dataclass(frozen=True, kw_only=True)
class RelaxedLasso(Penalty):
    """gamma times the lasso, plus (1 - gamma) times least squares on the lasso's features."""

    name, label = "relaxed_lasso", "relaxed lasso"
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
        self,
        problem: Problem,
        alphas: Vector,
        max_groups: int | None = None,
        start: Vector | None = None,
    ) -> Solution:
        # Every gamma blends the same two paths.
        if (key := (self.name, alphas.tobytes(), max_groups)) not in problem.solved:
            lasso = super().solve(problem, alphas, max_groups, start)
            problem.solved[key] = lasso, _refitted(problem, lasso)
        lasso, refit = problem.solved[key]
        u = self.gamma * lasso.u + (1 - self.gamma) * refit.on(lasso.support)
        u = np.clip(u, problem.low[lasso.support], problem.high[lasso.support])
        return Solution(lasso.support, u, np.maximum(lasso.kkt, refit.kkt))


def _refitted(problem: Problem, lasso: Solution) -> Solution:
    """Least squares on each point's features."""
    refits: dict[bytes, Solution] = {}
    supports = [lasso.support[row != 0] for row in lasso.u]
    for kept in supports:
        if kept.tobytes() not in refits:
            refit = solve(problem.take(kept), np.zeros(1), np.zeros(1))
            refits[kept.tobytes()] = refit.renumbered(kept)
    return chain([refits[kept.tobytes()] for kept in supports]) if supports else lasso
