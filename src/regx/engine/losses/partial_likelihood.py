"""Cox's loss for Newton's method. All its rows are one tile, since risk sets span them."""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.losses.likelihood import Derivatives, Likelihood, WeightedRows
from regx.engine.losses.risk_sets import RiskSets

# A Hessian is summed over pieces of about this many cells, and of at least this many rows.
PIECE_CELLS = 1 << 19
FEWEST_PIECE_ROWS = 1024


@dataclass(frozen=True, kw_only=True)
class PartialLikelihood(Likelihood):
    """Cox's loss. It overrides the parts of `Likelihood` whose Hessian needs independent rows."""

    distribution: RiskSets

    def predictors(self, points: Matrix) -> Matrix:
        return self.one_tile().predictors(self.slopes(points))

    def derivatives(self, points: Matrix, anchors: Matrix | None = None) -> Derivatives:
        """Return the negative gradients at the points, and the Hessians at the `anchors`."""
        hessians = [] if anchors is None else list(map(self._hessian, self.predictors(anchors)))
        return Derivatives(super().derivatives(points).gradients, hessians)

    def newton_rows(self, point: Vector) -> WeightedRows:
        """Return the least-squares problem whose solution is the Newton step from this point."""
        sets = self.distribution
        (eta,) = self.predictors(point[None])
        features = self.features()
        centre = features @ sets.shares
        curved = sets.curved(eta)
        x = curved.of(np.ascontiguousarray(features), slice(None), np.zeros(len(features))).T
        x = np.vstack([x, curved.ties.T @ x])
        y = x @ point[:-1]
        y[: self.row_count] += curved.target(sets.weights * (sets.events - sets.expected(eta)))
        return WeightedRows(x / self.weight**0.5, y / self.weight**0.5, centre, sets.event_share)

    def _hessian(self, eta: Vector) -> Matrix:
        """Return the cross-product of the `CurvedRows`, plus the term that fixes the intercept."""
        sets = self.distribution
        columns = self.coordinates.columns
        tile = self.one_tile().single_precision if self.dtype is np.float32 else self.one_tile()
        (means,) = tile.sums(sets.shares[None].astype(tile.y.dtype), columns)
        hessian = self.weight * sets.event_share * np.outer(means, means)
        curved = sets.curved(eta)
        running_means = np.zeros(len(columns))
        ties = np.zeros((curved.ties.shape[1], len(columns)))
        step = max(PIECE_CELLS // len(columns), FEWEST_PIECE_ROWS)
        for start in range(0, self.row_count, step):
            rows = slice(start, start + step)
            x = curved.of(np.ascontiguousarray(tile.dense(columns, rows)), rows, running_means)
            hessian += x @ x.T
            if len(ties):
                ties += curved.ties[rows].T @ x.T
        return self.mean_grams(hessian + ties.T @ ties)


@dataclass(frozen=True, kw_only=True)
class RaggedLikelihood(PartialLikelihood):
    """The same loss with late entry or strata, whose Hessian is no sum over rows in their order."""

    def newton_rows(self, point: Vector) -> WeightedRows:
        sets = self.distribution
        (eta,) = self.predictors(point[None])
        features = self.features()
        x = sets.hessian_root(eta, features).T
        gradient = features @ (sets.weights * (sets.events - sets.expected(eta)))
        y = x @ point[:-1] + np.linalg.lstsq(x.T, gradient, rcond=1e-9)[0]
        centre = features @ sets.shares
        return WeightedRows(x / self.weight**0.5, y / self.weight**0.5, centre, sets.event_share)

    def _hessian(self, eta: Vector) -> Matrix:
        sets = self.distribution
        x = self.one_tile().dense(self.coordinates.columns)
        means = x @ sets.shares
        of_intercept = self.weight * sets.event_share * np.outer(means, means)
        return self.mean_grams(sets.hessian(eta, x) + of_intercept)
