"""A wide problem with no L1 term, on the span of its rows, where its minimum lies."""

from dataclasses import replace

import numpy as np

from regx.engine.arrays import Matrix
from regx.engine.losses.loss import as_points, by_contrast
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.regulariser import Regulariser


class RowSpace:
    """Recasts a wide ridge problem as a `narrow` one, with a penalised feature for each row.

    Unpenalised features are kept. With Z the others, each divided by the root of its L2 factor, and
    Z' = QR, the new features are R'.
    """

    def __init__(self, problem: Problem[TiledLoss]) -> None:
        regulariser = problem.regulariser
        features = problem.loss.features()
        self._width = regulariser.width
        self._contrasts = regulariser.contrasts
        self._free = np.flatnonzero(regulariser.live & regulariser.free)
        self._rest = np.flatnonzero(regulariser.live & ~regulariser.free)
        self._roots = np.sqrt(regulariser.l2_factor[self._rest])
        self._q, r = np.linalg.qr(features[self._rest] / self._roots[:, None])
        factor = np.append(np.zeros(len(self._free)), np.ones(len(r)))
        plain = Regulariser.plain(np.ones(len(factor), dtype=bool))
        self.narrow = Problem(
            problem.loss.with_features(np.vstack([features[self._free], r])),
            replace(plain, factor=factor, contrasts=self._contrasts),
        )

    def narrowed(self, points: Matrix) -> Matrix:
        """Return points of the wide problem as points of the narrow one."""
        rows = by_contrast(points, self._contrasts)
        turned = (rows[:, self._rest] * self._roots) @ self._q
        return as_points(np.hstack([rows[:, self._free], turned, rows[:, -1:]]), self._contrasts)

    def widened(self, points: Matrix) -> Matrix:
        """Return points of the narrow problem as points of the wide one."""
        rows = by_contrast(points, self._contrasts)
        wide = np.zeros((len(rows), self._width + 1))
        wide[:, self._free] = rows[:, : len(self._free)]
        wide[:, self._rest] = rows[:, len(self._free) : -1] @ self._q.T / self._roots
        wide[:, -1] = rows[:, -1]
        return as_points(wide, self._contrasts)
