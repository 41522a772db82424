"""The adaptive lasso, which penalises a feature less the stronger it is in a first fit."""

from dataclasses import dataclass

import numpy as np

from regx.engine.objective import Objective
from regx.engine.penalties.penalty import Option, Penalty
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solve import solve
from regx.engine.solvers.weights import Weights
from regx.errors import FitError


@dataclass(frozen=True, kw_only=True)
class AdaptiveLasso(Penalty):
    """The lasso with the factors (sd(y) / |b|)^power, where b is a ridge fit to the same rows."""

    name = "adaptive_lasso"
    label = "adaptive lasso"
    tie_rank = 2
    options = (
        Option(
            "power", "Adaptive lasso: the exponent of its weights.", 1.0, searched=False, highest=10
        ),
    )

    power: float = 1.0

    def reweighted(self, objective: Objective) -> Objective:
        loss = objective.linearised()
        regulariser = objective.regulariser
        # The ridge's alpha is the number of features. That is best if they explain half the
        # variance between them, and it fades as rows are added.
        l2 = max(int(loss.live.sum()), 1) / loss.size
        ridge = solve(Problem(loss, regulariser), Weights.of_one_point(l2=l2))
        if ridge.kkt[0] > TOLERANCE:
            raise FitError(f"the {self.label}'s first stage cannot be certified.")
        size = np.abs(ridge.on(np.arange(loss.width))[0]) * regulariser.penalty_scale
        share = np.maximum(size / (loss.y_norm or 1.0), 1e-100 ** (1 / max(self.power, 1.0)))
        factor = regulariser.factor * share**-self.power
        return objective.with_regulariser(regulariser.with_factors(factor))
