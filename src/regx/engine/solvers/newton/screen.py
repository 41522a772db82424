"""The check, after a batch on some candidate columns, that no other column should have entered.

The gradients of all the columns are taken only at a few of the batch's points, called anchors. A
bound on the points between them then clears nearly every column, and the few that are left are
checked at every point.
"""

from typing import NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.losses.tiled_loss import TiledLoss, added
from regx.engine.solvers.follower import PathSolver, Solved, with_most_pressing
from regx.engine.solvers.newton.damped import Tiled
from regx.engine.solvers.newton.models import shares_at
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights
from regx.engine.tiles.tile import Tile

ANCHORS = 4
# A column is a candidate if it is heading for this share of the last L1 weight of the batch.
NEARLY_IN = 0.85


class Trend(NamedTuple):
    """Every column's gradient at one L1 weight, and its recent slope against that weight."""

    l1: float
    gradient: Vector
    slope: Vector

    def at(self, l1: float) -> Vector:
        return self.gradient + (l1 - self.l1) * self.slope


class AnchorScreened(PathSolver[Tiled]):
    """A solver whose candidates follow the gradients' trend, and are checked by `screen`."""

    # Past this share of the columns, leaving the rest out saves less than screening them costs.
    most_candidates = 0.6

    def __init__(self, problem: Problem[Tiled], start: Vector) -> None:
        super().__init__(problem, start)
        (gradient,) = problem.loss.negative_gradients(start[None])
        self.start_l1 = float(problem.regulariser.entry_l1(gradient).max(initial=0.0))
        self._trend = Trend(0.0, gradient, np.zeros_like(gradient))
        # The last batch's candidates, and the columns that failed its screen.
        self._features: Index = np.zeros(0, dtype=np.int64)
        self._missed: Index = np.zeros(0, dtype=np.int64)

    def candidates(self, needed: Mask, batch: Weights) -> Mask:
        regulariser = self.problem.regulariser
        if batch.l1[-1] == 0 or self._has_every_feature:
            return regulariser.live
        missed = np.zeros(regulariser.width)
        missed[self._missed] = 1e-300 + regulariser.entry_l1(self._trend.gradient)[self._missed]
        chosen = with_most_pressing(needed, missed, self._room(needed))
        is_near = regulariser.entry_l1(self._trend.at(batch.l1[-1])) >= NEARLY_IN * batch.l1[-1]
        halfway = regulariser.entry_l1(self._trend.at(batch.l1[len(batch) // 2]))
        chosen = with_most_pressing(chosen, is_near * (1e-300 + halfway), self._room(chosen))
        if np.count_nonzero(chosen) > self.most_candidates * regulariser.width:
            return regulariser.live
        return chosen

    def screen(self, solved: Solved, batch: Weights) -> int:
        self._features = solved.features
        if self._has_every_feature:
            return len(batch)
        valid, self._missed, self._trend = screen(
            self.problem, solved.features, solved.points, batch.l1
        )
        return valid

    @property
    def _has_every_feature(self) -> bool:
        return len(self._features) == np.count_nonzero(self.problem.regulariser.live)

    def _room(self, chosen: Mask) -> int:
        """Return how many columns may join the candidates: fewer if the table has few rows."""
        count = int(np.count_nonzero(chosen))
        return min(max(100, 2 * count), max(32, self.problem.loss.row_count // 8, count // 3))


def screen(
    problem: Problem[TiledLoss], columns: Index, points: Matrix, l1: Vector
) -> tuple[int, Index, Trend]:
    """Screen points that were solved on `columns` alone.

    Return how many of the leading ones need no other column, the columns that the rest need, and
    where the gradients are heading.
    """
    regulariser = problem.regulariser
    anchors = np.unique(np.linspace(0, len(l1) - 1, ANCHORS).round().astype(int))
    ratios, margin = _ratios_at_anchors(problem.loss, columns, points, l1, anchors)
    margins = regulariser.on_entries(margin / regulariser.contrasts**0.5, 0.0)
    leeway = np.maximum(regulariser.entry_l1(margins), regulariser.entry_l1(-margins))
    is_clear = regulariser.entry_l1(ratios).max(axis=0) + leeway <= 1
    is_clear[columns] = True
    doubtful = np.flatnonzero(~is_clear)
    enters = _entry_l1(problem, doubtful, columns, points) > l1[:, None]
    failed_points = np.flatnonzero(enters.any(axis=1))
    valid = int(failed_points[0]) if len(failed_points) else len(l1)
    gradients = np.nan_to_num(ratios, posinf=0.0, neginf=0.0) * l1[anchors, None]
    earlier = max(len(anchors) - 2, 0)
    slope = (gradients[earlier] - gradients[-1]) / (l1[anchors[earlier]] - l1[-1] or np.inf)
    return valid, doubtful[enters.any(axis=0)], Trend(l1[-1], gradients[-1], slope)


def _entry_l1(problem: Problem[TiledLoss], others: Index, columns: Index, points: Matrix) -> Matrix:
    """Return, for each point on `columns`, the L1 weight below which each of `others` enters."""
    if not len(others):
        return np.zeros((len(points), 0))
    zeros = np.zeros((len(points), len(others) * problem.regulariser.contrasts))
    on_both = problem.loss.take(np.append(others, columns))
    gradients = on_both.negative_gradients(np.hstack([zeros, points]))
    return problem.regulariser.take(others).entry_l1(gradients[:, : zeros.shape[1]])


def _ratios_at_anchors(
    loss: TiledLoss, columns: Index, points: Matrix, l1: Vector, anchors: Index
) -> tuple[Matrix, Vector]:
    """Return gradient / l1 at the anchors, and how far from a mean of those it can be at any point.

    A point's residuals / l1 are a weighted mean of the anchors' plus a remainder. A feature has
    length 1, so the remainder adds at most its own length to a gradient. The products may be in
    single precision: one of n terms is within (n + 2) eps of the truth, times its vectors' lengths.
    """
    among_anchors = np.interp(1 / l1, 1 / l1[anchors], np.arange(len(anchors)))
    shares = shares_at(among_anchors, len(anchors))
    slopes = loss.take(columns).slopes(points)
    coordinates = loss.coordinates
    is_large = plan.screens_in_single(loss.row_count * coordinates.width)

    def sums(tile: Tile) -> list[Array]:
        eta = tile.predictors(slopes).reshape(len(points), loss.contrasts, -1)
        # These are times the rows' weights.
        residuals = loss.row_loss(tile).negative_gradients(eta) / l1[:, None, None]
        at_anchors = residuals[anchors]
        residuals -= np.tensordot(shares, at_anchors, 1)
        rough = tile.single_precision if is_large and coordinates.mapping is None else tile
        pulls = at_anchors.reshape(-1, len(tile.y)).astype(rough.y.dtype)
        rounding = (len(tile.y) + 2) * np.finfo(pulls.dtype).eps
        roots = np.sqrt(np.maximum(tile.weights, 1e-300))
        return [
            rough.sums(pulls, coordinates.columns),
            np.square(residuals / roots).sum(axis=(1, 2)),
            np.square(at_anchors / roots).sum(axis=(1, 2)) * rounding**2,
        ]

    products, *squares = loss.tiles.reduce(sums, added)
    remainder, rounding = (np.sqrt(square.max() / loss.weight) for square in squares)
    # A tile's column is a feature plus its shift.
    margin = remainder + rounding * (1 + 2 * np.abs(coordinates.shift))
    return loss.mean_gradients(products), margin
