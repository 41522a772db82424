"""Automatic grids of alphas."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.sparse_path import largest_l1

COUNT = 100
RATIO = 1e-3
# On huge sparse tables the smallest alphas cost most, so a grid ends soon after the likely best: at
# this share of the L1 weight where noise enters, or of the L2 weight that is likely to be best.
HUGE_COUNT, HUGE_NOISE_SHARE, HUGE_RIDGE_SHARE = 64, 0.3, 0.03


@dataclass(frozen=True)
class RelativeGrid:
    """`count` alphas, from the smallest that keeps no feature down to `ratio` times that."""

    count: int = COUNT
    ratio: float = RATIO


def sparse_grid(
    problem: Problem, reweighted: Problem, l1_share: float, relative: RelativeGrid | None
) -> Vector:
    """Down from alpha_max of the `reweighted` problem, which has a model's own factors."""
    top, y_norm = largest_l1(reweighted), problem.loss.y_norm
    if top <= 1e-14 * y_norm * reweighted.inverse_l1_factor.max(initial=0.0):
        # No feature is correlated with the target, so any grid will do.
        top = y_norm or 1.0
    if relative is None and problem.loss.is_huge:
        relative = _down_to_the_noise(reweighted, top)
    grid = relative or RelativeGrid()
    alphas = np.geomspace(1.0, grid.ratio, grid.count) * (top / l1_share)
    for _ in range(0 if relative else _further_decades(problem)):
        alphas = np.append(alphas, next_decade(alphas, upwards=False))
    return alphas


def l2_grid(problem: Problem) -> Vector:
    """L2 weights from well above the penalised columns' total variance to well below the least."""
    scale, counted = problem.penalty_scale, problem.loss.live & (problem.l2_factor > 0)
    # A level of very few rows counts as one of 1%, since it needs no smaller alpha.
    scale = np.minimum(scale, 10.0) if problem.standardised else scale
    variances = 1 / (problem.factor * scale**2)[counted] if counted.any() else np.ones(1)
    variances = variances * problem.curvature
    if problem.loss.is_huge:
        # If the columns explain half of the variance, the best is their total over the rows.
        total = float((problem.curvature / problem.l2_factor[counted]).sum()) or 1.0
        return np.geomspace(10 * total, HUGE_RIDGE_SHARE * total / problem.loss.size, HUGE_COUNT)
    return np.geomspace(100 * float(variances.sum()), 1e-4 * float(variances.min()), COUNT)


def next_decade(alphas: Vector, upwards: bool) -> Vector:
    """The falling alphas that carry an even geometric grid on for a factor of ten."""
    step = np.log10(alphas[0] / alphas[1])
    powers = step * np.arange(1, np.ceil(1 / step - 1e-9) + 1)
    return np.asarray(alphas[0] * 10 ** powers[::-1] if upwards else alphas[-1] / 10**powers)


def _down_to_the_noise(problem: Problem, top: float) -> RelativeGrid:
    """A feature of pure noise enters at about sd(y) / sqrt(rows), over its factor."""
    inverses = problem.inverse_l1_factor[problem.inverse_l1_factor > 0]
    noise = (
        problem.loss.y_norm / problem.loss.size**0.5 * np.median(inverses if len(inverses) else 1)
    )
    return RelativeGrid(HUGE_COUNT, min(float(HUGE_NOISE_SHARE * noise / top), 0.1))


def _further_decades(problem: Problem) -> int:
    """How much further a grid must fall for the most heavily penalised column to come into play.

    Unscaled columns and penalty factors can put alpha_max far above it. Levels alone do not.
    """
    counted, top = problem.inverse_l1_factor > 0, problem.first_entry_l1.max(initial=0.0)
    if top == 0:
        return 0
    excess = top * problem.l1_factor[counted].max() / np.abs(problem.loss.xty[counted]).max() / 30
    return int(np.clip(np.round(np.log10(excess)), 0, 12))
