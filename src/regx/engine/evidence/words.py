"""Adding a text to a model: whether its words tell anything, and the penalty that suits them."""

from dataclasses import replace
from typing import cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.evidence.keywords import keywords_of
from regx.engine.evidence.model import Model
from regx.engine.families.family import RowDerivatives
from regx.engine.parts.part import Part
from regx.engine.terms.corpus import WordGrid

# Words must explain the residuals better than they do so many with random signs, by this many
# standard deviations.
SIGN_FLIPS = 24
LEAST_Z = 3.5
LEAST_Z_BESIDE_KEYWORDS = 2.0
# Keywords stay if they leave the other words under a quarter of that figure, and under this.
MOST_Z_LEFT = 8.0
# A text's first keywords need a chi-square this far above what chance gives.
FIRST_MARGIN = 6.0
# The first ridge weight, over a row's mean curvature. From a stronger one, the updates can stall.
FIRST_RIDGE = 5.0
FIRST_RIDGE_OF_KEYWORDS = 0.2
MOST_UPDATES = 15
# The updates end once neither a ridge weight nor the deviance changes by more than this share.
SETTLED = 0.1


def add_words(model: Model, parts: list[Part], groups: Index | None) -> None:
    """Add each text's keywords if they tell most of what it does, and its part if more is left."""
    supported = []
    for part in parts:
        z = _z_score(model, part, groups)
        least = LEAST_Z
        if _add_keywords(model, part, groups, most_z_left=np.clip(z / 4, LEAST_Z, MOST_Z_LEFT)):
            z = _z_score(model, part, groups)
            least = LEAST_Z_BESIDE_KEYWORDS
        if z > least:
            supported.append(part)
    if supported:
        _add(model, supported, FIRST_RIDGE)


def _add_keywords(model: Model, part: Part, groups: Index | None, most_z_left: float) -> bool:
    """Add a text's keywords, unless they leave much to its other words. Return whether they stay.

    Where many words count, one ridge for all predicts better.
    """
    keywords = keywords_of(model, part, FIRST_MARGIN)
    if keywords is None:
        return False
    _add(model, [keywords], FIRST_RIDGE_OF_KEYWORDS)
    if _z_score(model, part, groups) > most_z_left:
        model.drop([keywords])
        return False
    # The first ones may have hidden weaker ones.
    if further := keywords_of(model, part, margin=0.0):
        _add(model, [replace(further, band=1)], FIRST_RIDGE_OF_KEYWORDS)
    return True


def _add(model: Model, parts: list[Part], first_ridge: float) -> None:
    """Add parts and learn their penalties. They move the fit far, so each update has a Hessian."""
    sums = model.fit.sums
    curvature = sums.curvature / sums.weight / model.rows.family.outputs
    model.add(parts, [first_ridge * curvature] * len(parts))
    is_new = np.array([part in parts for part in model.parts])

    def state() -> Vector:
        return np.asarray(np.log([*model.ridges[is_new], abs(model.fit.sums.deviance) + 1e-300]))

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
