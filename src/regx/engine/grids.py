"""Which penalties and alphas a model is tried at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.paths import Fitter, Model, Penalty
from regx.engine.problem import Problem
from regx.engine.sparse_path import largest_l1
from regx.errors import RegxError

COUNT = 100
RATIO = 1e-3
# The elastic net's default mixes, as they would be on a target of deviation 1.
MIXES = (0.1, 0.3, 0.5, 0.7, 0.9)
GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Descent:
    """`count` alphas, from the smallest that keeps no feature down to `ratio` times that."""

    count: int = COUNT
    ratio: float = RATIO


@dataclass(frozen=True)
class ModelSpec:
    """A model and its settings. Without `alphas` the grid is automatic, and may grow."""

    model: Model
    alphas: Sequence[float] | Descent | None = None
    l1_ratios: Sequence[float] | None = None
    gammas: Sequence[float] = GAMMAS
    power: float = 1.0
    mixes: Sequence[float] = MIXES

    def grids(self, fitter: Fitter, degrees: Sequence[int]) -> dict[Penalty, Vector]:
        """Falling alphas for each of the model's penalties."""
        penalties = [p for degree in degrees for p in self.penalties(fitter, degree)]
        return {penalty: self._alphas(fitter, penalty) for penalty in penalties}

    def penalties(self, fitter: Fitter, degree: int) -> list[Penalty]:
        if self.model == "relaxed_lasso":
            gammas = sorted(set(self.gammas), reverse=True)
            return [Penalty(self.model, degree, gamma=gamma) for gamma in gammas]
        if self.model != "elastic_net":
            return [Penalty(self.model, degree, power=self.power)]
        if self.l1_ratios is not None:
            return [Penalty(self.model, degree, r, 1 - r) for r in sorted(set(self.l1_ratios))]
        deviation = fitter.prepared(degree)[1].y_norm or 1.0
        weights = [(mix, (1 - mix) / deviation) for mix in self.mixes]
        return [Penalty(self.model, degree, l1 / (l1 + l2), l2 / (l1 + l2)) for l1, l2 in weights]

    def _alphas(self, fitter: Fitter, penalty: Penalty) -> Vector:
        if self.model == "ols":
            return np.zeros(1)
        if self.alphas is not None and not isinstance(self.alphas, Descent):
            return np.unique(np.asarray(self.alphas, dtype=np.float64))[::-1]
        problem = fitter.problem(penalty)
        if self.model == "ridge" or penalty.l1_share == 0:
            if self.alphas is not None:
                raise RegxError(
                    "with no L1 term there is no alpha_max for a grid to descend from.",
                    "give the alphas themselves, or leave them out.",
                )
            # The variances of the penalised columns bound the eigenvalues that alpha is added to.
            # A level of very few rows counts as one of 1%, since it needs no smaller alpha.
            stretch = np.minimum(problem.stretch, 10.0) if fitter.design.scale else problem.stretch
            variances = 1 / (problem.factor * stretch**2)[problem.live & (problem.f2 > 0)]
            ends = (
                (100 * variances.sum(), 1e-4 * variances.min()) if len(variances) else (1e2, 1e-4)
            )
            weight = fitter.prepared(penalty.degree)[0].centre.weight
            return np.geomspace(float(ends[0]), float(ends[1]), COUNT) * (
                weight if self.model == "ridge" else 1.0
            )
        descent = self.alphas or Descent()
        top = largest_l1(problem)
        if top <= 1e-14 * problem.y_norm * problem.per_f1.max(initial=0.0):
            top = problem.y_norm or 1.0
        alphas = np.geomspace(1.0, descent.ratio, descent.count) * (top / penalty.l1_share)
        for _ in range(0 if self.alphas else _spread(fitter.prepared(penalty.degree)[1])):
            alphas = np.append(alphas, next_decade(alphas, upwards=False))
        return alphas


def _spread(problem: Problem) -> int:
    """The further decades that the most heavily penalised column needs to come into play.

    Unscaled columns and penalty factors can put alpha_max far above it. Levels alone do not.
    """
    counted = problem.per_f1 > 0
    top = problem.first_pull.max(initial=0.0)
    if top == 0:
        return 0
    excess = top * problem.f1[counted].max() / np.abs(problem.xty[counted]).max() / 30
    return int(np.clip(np.round(np.log10(excess)), 0, 12))


def next_decade(alphas: Vector, upwards: bool) -> Vector:
    """The falling alphas that carry an even geometric grid on for a factor of ten."""
    step = np.log10(alphas[0] / alphas[1])
    powers = step * np.arange(1, np.ceil(1 / step - 1e-9) + 1)
    return np.asarray(alphas[0] * 10 ** powers[::-1] if upwards else alphas[-1] / 10**powers)
