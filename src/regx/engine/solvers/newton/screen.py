"""The check, after a batch on some candidate columns, that no other column should have entered.

The gradients of all the columns are taken only at a few of the batch's points, called anchors. A
bound on the points between them then clears nearly every column, and the few that are left are
checked at every point.
"""

from typing import NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.losses.likelihood import Likelihood
from regx.engine.losses.tiled_loss import added
from regx.engine.solvers.newton.models import shares_at
from regx.engine.solvers.problem import Problem
from regx.engine.tiles.tile import Tile

ANCHORS = 4


class Trend(NamedTuple):
    """Every column's gradient at one L1 weight, and its recent slope against that weight."""

    l1: float
    gradient: Vector
    slope: Vector

    def at(self, l1: float) -> Vector:
        return self.gradient + (l1 - self.l1) * self.slope


def screen(
    problem: Problem[Likelihood], columns: Index, points: Matrix, l1: Vector
) -> tuple[int, Index, Trend]:
    """Screen points that were solved on `columns` alone.

    Return how many of the leading ones need no other column, the columns that the rest need, and
    where the gradients are heading.
    """
    likelihood = problem.loss
    rising, falling = problem.regulariser.directed_inverses
    anchors = np.unique(np.linspace(0, len(l1) - 1, ANCHORS).round().astype(int))
    ratios, margin = _ratios_at_anchors(likelihood, columns, points, l1, anchors)
    is_clear = (ratios.max(axis=0) + margin) * rising <= 1
    is_clear &= (margin - ratios.min(axis=0)) * falling <= 1
    is_clear[columns] = True
    doubtful = np.flatnonzero(~is_clear)
    exact = np.zeros((len(l1), len(doubtful)))
    if len(doubtful):
        on_both = likelihood.take(np.append(doubtful, columns))
        exact = on_both.negative_gradients(np.hstack([exact, points]))[:, : len(doubtful)]
    enters = np.maximum(exact * rising[doubtful], -exact * falling[doubtful]) > l1[:, None]
    failed_points = np.flatnonzero(enters.any(axis=1))
    valid = int(failed_points[0]) if len(failed_points) else len(l1)
    gradients = np.nan_to_num(ratios, posinf=0.0, neginf=0.0) * l1[anchors, None]
    earlier = max(len(anchors) - 2, 0)
    fall = l1[anchors[earlier]] - l1[-1]
    slope = (gradients[earlier] - gradients[-1]) / fall if fall else np.zeros_like(gradients[-1])
    return valid, doubtful[enters.any(axis=0)], Trend(l1[-1], gradients[-1], slope)


def _ratios_at_anchors(
    likelihood: Likelihood, columns: Index, points: Matrix, l1: Vector, anchors: Index
) -> tuple[Matrix, Vector]:
    """Return gradient / l1 at the anchors, and how far outside their range it can be at any point.

    A point's residuals / l1 are a weighted mean of the anchors' plus a remainder. A feature has
    length 1, so the remainder adds at most its own length to a gradient. The products may be in
    single precision: one of n terms is within (n + 2) eps of the truth, times its vectors' lengths.
    """
    among_anchors = np.interp(1 / l1, 1 / l1[anchors], np.arange(len(anchors)))
    shares = shares_at(among_anchors, len(anchors))
    slopes = likelihood.take(columns).slopes(points)
    coordinates = likelihood.coordinates
    is_large = plan.screens_in_single(likelihood.row_count * coordinates.width)

    def sums(tile: Tile) -> list[Array]:
        residuals = likelihood.distribution.negative_gradient(tile.y, tile.predictors(slopes))
        residuals /= l1[:, None]
        at_anchors = residuals[anchors]
        residuals -= shares @ at_anchors
        weights = tile.loss_weights * (tile.loss_weights / np.maximum(tile.weights, 1e-300))
        rough = tile.single_precision if is_large and coordinates.mapping is None else tile
        pulls = (at_anchors * tile.loss_weights).astype(rough.y.dtype)
        rounding = (len(tile.y) + 2) * np.finfo(pulls.dtype).eps
        squares = np.square(residuals) @ weights, rounding**2 * np.square(at_anchors) @ weights
        return [rough.sums(pulls, coordinates.columns), *squares]

    products, *squares = likelihood.tiles.reduce(sums, added)
    remainder, rounding = (np.sqrt(square.max() / likelihood.weight) for square in squares)
    # A tile's column is a feature plus its shift.
    margin = remainder + rounding * (1 + 2 * np.abs(coordinates.shift))
    return likelihood.mean_gradients(products)[:, :-1], margin
