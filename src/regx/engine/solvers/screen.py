"""The check, after a stretch on some candidate columns, that no other column should have entered.

The gradients of all the columns are taken only at a few anchors. That clears nearly every column
by a margin that covers the points between them; the few that are left are checked at every point.
"""

import operator
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.rows.tiles import Tile
from regx.engine.solvers.likelihood import Likelihood
from regx.engine.solvers.models import shares_at
from regx.engine.solvers.problem import Problem

ANCHORS = 4


class Trend(NamedTuple):
    """Every column's gradient at one L1 weight, and its recent slope against that weight."""

    l1: float
    gradient: Vector
    slope: Vector

    def at(self, l1: float) -> Vector:
        return self.gradient + (l1 - self.l1) * self.slope


def screen(
    likelihood: Likelihood, problem: Problem, columns: Index, points: Matrix, l1: Vector
) -> tuple[int, Index, Trend]:
    """Count the leading points that need only `columns`, and list the columns that others need."""
    anchors = np.unique(np.linspace(0, len(l1) - 1, ANCHORS).round().astype(int))
    whole = np.zeros((len(anchors), problem.width + 1))
    whole[:, np.append(columns, -1)] = points[anchors]
    gradients = likelihood.derivatives(whole).gradients[:, :-1]
    ratios, (rising, falling) = gradients / l1[anchors, None], problem.directed_inverses
    margin = _margin(likelihood.take(columns), points, l1, anchors)
    clear = (ratios.max(axis=0) + margin) * rising <= 1
    clear &= (margin - ratios.min(axis=0)) * falling <= 1
    clear[columns] = True
    doubtful = np.flatnonzero(~clear)
    exact = np.zeros((len(l1), len(doubtful)))
    if len(doubtful):
        both = likelihood.take(np.append(doubtful, columns))
        exact = both.derivatives(np.hstack([exact, points])).gradients[:, : len(doubtful)]
    enters = np.maximum(exact * rising[doubtful], -exact * falling[doubtful]) > l1[:, None]
    valid = int(np.append(enters.any(axis=1), True).argmax())
    earlier = max(len(anchors) - 2, 0)
    slope = (gradients[earlier] - gradients[-1]) / (l1[anchors[earlier]] - l1[-1] or np.inf)
    return valid, doubtful[enters.any(axis=0)], Trend(l1[-1], gradients[-1], slope)


def _margin(likelihood: Likelihood, points: Matrix, l1: Vector, anchors: Index) -> float:
    """How far any gradient, over its L1 weight, can be outside the range of the anchors' own.

    A point's residuals, over its L1 weight, are a weighted mean of the anchors' plus a remainder.
    A feature has length 1, so the remainder adds at most its own length to a gradient.
    """
    shares = shares_at(np.interp(1 / l1, 1 / l1[anchors], np.arange(len(anchors))), len(anchors))
    slopes = likelihood.slopes(points)

    def squared_remainders(tile: Tile) -> Vector:
        residuals = likelihood.distribution.descent(tile.y, slopes.predictors(tile)[: len(l1)])
        residuals /= l1[:, None]
        residuals -= shares @ residuals[anchors]
        weights = tile.loss_weights * (tile.loss_weights / np.maximum(tile.weights, 1e-300))
        return np.asarray(np.square(residuals) @ weights)

    squares = likelihood.tiles.reduce(squared_remainders, operator.add)
    return float(np.sqrt(squares.max() / likelihood.weight))
