"""Finding the few n-grams whose effects stand far out, which one ridge for all would flatten."""

import math
from typing import cast

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.evidence.hessian import free_outputs
from regx.engine.evidence.model import Model
from regx.engine.families.family import RowDerivatives
from regx.engine.parts.part import Part, Role
from regx.engine.terms.corpus import WordGrid

MOST_KEYWORDS = 40
# So many n-grams that stand out by themselves are compared with each other.
SHORTLIST = 200
FEWEST_ROWS = 8


def keywords_of(model: Model, words: Part, margin: float) -> Part | None:
    """Return a part with a feature for each n-gram that stands out in the model's residuals.

    Its chi-square must pass the largest that chance gives among all the n-grams, by the `margin`.
    """
    rows = model.rows
    grid = cast(WordGrid, rows.grid(words.axes))
    by_row = cast(RowDerivatives, model.fit.sums.by_row)
    scores = by_row.scores * rows.weights
    curvatures = by_row.curvatures.mean(axis=0) * rows.weights
    products = grid.totals(scores)
    (counts,) = grid.totals(np.ones((1, len(curvatures))), power=0)
    information, squares = grid.totals(np.array([curvatures, np.mean(scores**2, axis=0)]), power=2)
    # An n-gram counts for less where its rows' residuals differ by more than usual.
    spread = squares - np.mean(products**2, axis=0) / np.maximum(counts, 1)
    noise = np.maximum(spread / (information + 1e-300), model.dispersion)
    chi_squares = np.sum(products**2, axis=0) / (noise * information + 1e-300)
    bar = 2 * math.log(words.width) + margin + 2 * (free_outputs(len(scores)) - 1)
    ranked = np.argsort(-chi_squares * (counts >= FEWEST_ROWS), kind="stable")[:SHORTLIST]
    ranked = ranked[(chi_squares[ranked] > bar) & (counts[ranked] >= FEWEST_ROWS)]
    if not len(ranked):
        return None
    features = grid.as_matrix()[:, ranked]
    totals = curvatures @ features
    gram = (features.T @ (features * curvatures[:, None])).toarray()
    gram -= np.outer(totals, totals) / curvatures.sum()
    chosen = ranked[_one_at_a_time(products[:, ranked], gram, noise[ranked] * bar)]
    tables = np.zeros((len(chosen), words.width))
    tables[np.arange(len(chosen)), chosen] = 1.0
    return Part(Role.KEYWORDS, words.axes, tables, bar=0.0) if len(chosen) else None


def _one_at_a_time(products: Matrix, gram: Matrix, bars: Vector) -> Index:
    """Return the features that pass their bars in forward selection, which skips near-copies."""
    floors = 1e-6 * gram.diagonal() + 1e-300
    chosen: list[int] = []
    while len(chosen) < MOST_KEYWORDS:
        merits = np.sum(products**2, axis=0) / (np.maximum(gram.diagonal(), floors) * bars)
        best = int(merits.round(9).argmax())
        if merits[best] <= 1:
            break
        chosen.append(best)
        regression = gram[best] / max(gram[best, best], floors[best])
        products = products - np.outer(products[:, best], regression)
        gram = gram - np.outer(gram[best], regression)
    return np.array(chosen, dtype=np.int64)
