"""The minimum of one quadratic model of the multinomial loss, under each of a few penalties."""

import numpy as np
import scipy.linalg

from regx.engine.arrays import Matrix, Vector
from regx.engine.solvers.blocks import BlockModel, Blocks

# A step is solved until it would leave this share of the violation.
STEP_ACCURACY = 0.05
# With no penalty, a direction of less curvature than this share of the most is left alone.
FLAT = 1e-13


class Steps:
    def __init__(self, blocks: Blocks, l2_factor: Vector, hessian: Matrix) -> None:
        self._blocks, self._l2_factor = blocks, l2_factor[blocks.columns]
        self._hessian = hessian[np.ix_(blocks.columns, blocks.columns)]
        self._models: dict[float, BlockModel] = {}
        self._factors: dict[float, Matrix] = {}

    def minima(
        self, points: Matrix, gradients: Matrix, l1: Vector, l2: Vector, kkt: Vector, least: float
    ) -> Matrix:
        """`kkt` is each point's violation, and `least` the smallest that is of interest."""
        own, moved = self._blocks.columns, points.copy()
        for k, point in enumerate(moved):
            u = point[own]
            descent = gradients[k, own] - l2[k] * self._l2_factor * u
            if l1[k] > 0:
                accuracy = max(STEP_ACCURACY * min(kkt[k], 0.1), least / 3)
                point[own] = self._model(l2[k]).minimum(u, descent, l1[k], l1[k], accuracy)
            else:
                point[own] += self._smooth_step(descent, l2[k])
        return moved

    def _model(self, l2: float) -> BlockModel:
        if l2 not in self._models:
            self._models[l2] = BlockModel(
                self._blocks, self._hessian + np.diag(l2 * self._l2_factor)
            )
        return self._models[l2]

    def _smooth_step(self, descent: Vector, l2: float) -> Vector:
        if not l2:
            return np.asarray(
                scipy.linalg.lstsq(self._hessian, descent, FLAT, lapack_driver="gelsy")[0]
            )
        if l2 not in self._factors:
            ridge = l2 * self._l2_factor + FLAT * self._hessian.diagonal().max()
            self._factors[l2] = scipy.linalg.cholesky(self._hessian + np.diag(ridge))
        return np.asarray(scipy.linalg.cho_solve((self._factors[l2], False), descent))
