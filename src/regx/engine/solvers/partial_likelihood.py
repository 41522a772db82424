"""Cox's loss for Newton's method. All its rows are one tile, since risk sets span them."""

from dataclasses import replace
from typing import cast

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.rows.tiles import HeldTiles, Tile
from regx.engine.solvers import on_tiles
from regx.engine.solvers.likelihood import Derivatives, Likelihood, WeightedRows
from regx.engine.solvers.on_tiles import Measured
from regx.engine.solvers.risk_sets import RiskSets

# A Hessian is summed over pieces of about this many cells.
PIECE_CELLS = 1 << 19


class PartialLikelihood(Likelihood):
    """It differs from a sum over independent rows only in its Hessian."""

    @property
    def risk_sets(self) -> RiskSets:
        return cast(RiskSets, self.distribution)

    @property
    def tile(self) -> Tile:
        return cast(HeldTiles, self.tiles).tiles[0]

    def predictors(self, points: Matrix) -> Matrix:
        return self.slopes(points).predictors(self.tile)[: len(points)]

    def derivatives(self, points: Matrix, anchors: Matrix | None = None) -> Derivatives:
        hessians = [] if anchors is None else list(map(self._hessian, self.predictors(anchors)))
        return Derivatives(super().derivatives(points).gradients, hessians)

    def measure(self, point: Vector, before: Vector) -> Measured:
        both = self.predictors(np.array([point, before]))
        return Measured(
            float(self.risk_sets.unit_deviance(self.tile.y, both[0]) @ self.risk_sets.shares / 2),
            replace(self, rough=False).derivatives(point[None]).gradients[0],
            None if self.wide else self._hessian(both[0]),
            float(np.abs(both[0] - both[1]).max()),
        )

    def newton_rows(self, point: Vector) -> WeightedRows:
        sets, (eta,), features = self.risk_sets, self.predictors(point[None]), self.features()
        centre, curved = features @ sets.shares, sets.curved(eta)
        x = curved.of(np.ascontiguousarray(features), slice(None), np.zeros(len(features))).T
        x = np.vstack([x, curved.ties.T @ x])
        y = x @ point[:-1]
        y[: self.rows] += curved.target(sets.weights * (sets.events - sets.expected(eta)))
        return WeightedRows(x / self.weight**0.5, y / self.weight**0.5, centre, sets.event_share)

    def _hessian(self, eta: Vector) -> Matrix:
        sets, columns = self.risk_sets, self.coordinates.columns
        tile = self.tile.single_precision if self.rough else self.tile
        means = on_tiles.sums(sets.shares[None].astype(tile.y.dtype), self.columns, tile)[0]
        hessian = self.weight * sets.event_share * np.outer(*[means[: len(columns)]] * 2)
        curved, running = sets.curved(eta), np.zeros(len(columns))
        ties = np.zeros((curved.ties.shape[1], len(columns)))
        step = max(PIECE_CELLS // len(columns), 1024)
        for rows in (slice(start, start + step) for start in range(0, self.rows, step)):
            x = curved.of(np.ascontiguousarray(tile.dense(columns, rows)), rows, running)
            hessian += x @ x.T
            if len(ties):
                ties += curved.ties[rows].T @ x.T
        return self.on_features(hessian + ties.T @ ties)
