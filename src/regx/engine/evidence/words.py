"""Adding a text to a model: whether its words tell anything, and the penalty that suits them."""

from typing import cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.evidence.model import Model
from regx.engine.families.family import RowDerivatives
from regx.engine.parts.part import Part
from regx.engine.terms.corpus import WordGrid

# Words must explain the residuals better than they do so many with random signs, by this many
# standard deviations.
SIGN_FLIPS = 24
LEAST_Z = 3.5
# The first ridge weight, over a row's mean curvature. From a stronger one, the updates can stall.
FIRST_RIDGE = 5.0
MOST_UPDATES = 15
# The updates end once neither a ridge weight nor the deviance changes by more than this share.
SETTLED = 0.1


def add_words(model: Model, parts: list[Part], groups: Index | None) -> None:
    """Add those of the texts' parts that the residuals ask for, and learn their penalties.

    Words move the fit far, so the Hessian is taken anew for each update.
    """
    parts = [part for part in parts if _z_score(model, part, groups) > LEAST_Z]
    if not parts:
        return
    sums = model.fit.sums
    curvature = sums.curvature / sums.weight / model.rows.family.outputs
    model.add(parts, [FIRST_RIDGE * curvature] * len(parts))
    is_new = np.array([part in parts for part in model.parts])

    def state() -> Vector:
        return np.asarray(np.log([*model.ridges[is_new], model.fit.sums.deviance + 1e-300]))

    for _ in range(MOST_UPDATES):
        before = state()
        model.tune(1)
        model.fit.advance()
        if np.abs(state() - before).max() < SETTLED:
            break
    model.prune(model.tune(0))


def _z_score(model: Model, part: Part, groups: Index | None) -> float:
    """Return how far the n-grams' score statistic lies above what chance gives.

    N-grams go together, so no formula for independent features holds. Chance is measured by giving
    each row's residual, or each group's, a random sign.
    """
    rows = model.rows
    grid = cast(WordGrid, rows.grid(part.axes))
    scores = cast(RowDerivatives, model.fit.sums.by_row).scores * rows.weights
    # A common n-gram counts for little more than one in a hundredth of the rows.
    means = rows.shares(part.axes)
    importance = 1 / (means + np.quantile(means[means > 0], 0.9))

    def statistic(residuals: Matrix) -> float:
        centred = grid.totals(residuals) - residuals.sum(axis=1, keepdims=True) * means
        return float(np.sum(centred**2 @ importance))

    units = np.arange(len(rows.weights)) if groups is None else groups
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (SIGN_FLIPS, int(units.max()) + 1))
    by_chance = [statistic(scores * of_units[units]) for of_units in signs]
    return float((statistic(scores) - np.mean(by_chance)) / (np.std(by_chance) + 1e-300))
