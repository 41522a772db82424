"""Automatic grids of alphas."""

from dataclasses import dataclass

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Vector
from regx.engine.objective import Objective

COUNT = 100
RATIO = 1e-3
# On huge sparse tables the smallest alphas cost most, so a grid ends soon after the likely best: at
# this share of the L1 weight where noise enters, or of the L2 weight that is likely to be best.
SHORT_COUNT = 64
SHORT_NOISE_SHARE = 0.3
SHORT_RIDGE_SHARE = 0.03


@dataclass(frozen=True)
class RelativeGrid:
    """`count` alphas, from the smallest that keeps no feature down to `ratio` times that."""

    count: int = COUNT
    ratio: float = RATIO


def sparse_grid(
    objective: Objective, reweighted: Objective, l1_share: float, relative: RelativeGrid | None
) -> Vector:
    """Return the falling alphas of a penalty with an L1 term, from `reweighted`'s alpha_max."""
    top = reweighted.largest_l1()
    deviation = objective.scale.deviation
    if top <= 1e-14 * deviation * reweighted.regulariser.inverse_l1_factor.max(initial=0.0):
        # No feature is correlated with the target, so any grid will do.
        top = deviation or 1.0
    if relative is None and _has_short_grid(objective):
        relative = _down_to_the_noise(reweighted, top)
    grid = relative or RelativeGrid()
    alphas = np.geomspace(1.0, grid.ratio, grid.count) * (top / l1_share)
    if relative is None:
        for _ in range(_further_decades(objective)):
            alphas = np.append(alphas, next_decade(alphas, upwards=False))
    return alphas


def l2_grid(objective: Objective) -> Vector:
    """Return L2 weights from well above the features' total variance to well below the least."""
    if _has_short_grid(objective):
        return np.geomspace(*_short_l2_range(objective), SHORT_COUNT)
    regulariser = objective.regulariser
    counted = regulariser.live & (regulariser.l2_factor > 0)
    scale = regulariser.penalty_scale
    if regulariser.standardised:
        # A level of very few rows counts as one of 1%, since it needs no smaller alpha.
        scale = np.minimum(scale, 10.0)
    variances = 1 / (regulariser.factor * scale**2)[counted] if counted.any() else np.ones(1)
    variances = variances * objective.scale.curvature
    return np.geomspace(100 * float(variances.sum()), 1e-4 * float(variances.min()), COUNT)


def quick_grid(
    alphas: Vector, objective: Objective, l1_share: float, family: plan.FamilyTraits
) -> Vector:
    """Return the alphas that an automatic run starts from. Its search extends them if need be."""
    loss = objective.problem.loss
    lowest = 0.0
    if plan.ends_grid_early(objective.preparation.basis, family, loss.size):
        if l1_share:
            lowest = _down_to_the_noise(objective, alphas[0] * l1_share).ratio * alphas[0]
        elif not family.is_least_squares:
            # Ridge's alpha is its L2 weight times the rows' total weight.
            lowest = _short_l2_range(objective)[1] * loss.weight
    return alphas[alphas >= lowest * (1 - 1e-9)][:: plan.grid_stride(family)]


def next_decade(alphas: Vector, upwards: bool) -> Vector:
    """Return the falling alphas that carry an even geometric grid on for a factor of ten."""
    step = np.log10(alphas[0] / alphas[1])
    powers = step * np.arange(1, np.ceil(1 / step - 1e-9) + 1)
    return np.asarray(alphas[0] * 10 ** powers[::-1] if upwards else alphas[-1] / 10**powers)


def _has_short_grid(objective: Objective) -> bool:
    return plan.has_short_grid(objective.preparation.basis, objective.problem.loss.size)


def _short_l2_range(objective: Objective) -> tuple[float, float]:
    """Return L2 weights from above the features' total variance to soon after the likely best."""
    regulariser = objective.regulariser
    factors = regulariser.l2_factor[regulariser.live & (regulariser.l2_factor > 0)]
    total = float((objective.scale.curvature / factors).sum()) or 1.0
    # If the columns explain half of the variance, the best is their total over the rows.
    return 10 * total, SHORT_RIDGE_SHARE * total / objective.problem.loss.size


def _down_to_the_noise(objective: Objective, top: float) -> RelativeGrid:
    """Return a grid that ends soon after noise features enter, at about sd(y) / sqrt(rows)."""
    inverses = objective.regulariser.inverse_l1_factor
    typical = np.median(inverses[inverses > 0]) if inverses.any() else 1.0
    noise = objective.scale.deviation / objective.problem.loss.size**0.5 * typical
    return RelativeGrid(SHORT_COUNT, min(float(SHORT_NOISE_SHARE * noise / top), 0.1))


def _further_decades(objective: Objective) -> int:
    """Return how many decades to add to a grid, so that the most penalised column can enter.

    Unscaled columns and penalty factors can put alpha_max far above that column's entry.
    """
    regulariser = objective.regulariser
    top = regulariser.entry_l1(objective.null_gradient).max(initial=0.0)
    if top == 0:
        return 0
    counted = regulariser.inverse_l1_factor > 0
    steepest = regulariser.feature_lengths(objective.null_gradient)[counted].max()
    excess = top * regulariser.l1_factor[counted].max() / steepest / 30
    return int(np.clip(np.round(np.log10(excess)), 0, 12))
