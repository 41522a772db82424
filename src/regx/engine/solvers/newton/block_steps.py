"""Newton steps under a penalty on blocks, for several points, from a Hessian that they share."""

import numpy as np
import scipy.linalg

from regx.engine.arrays import Matrix, Vector
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.solvers.block_descent import BlockModel
from regx.engine.solvers.certificate import block_divisors
from regx.engine.solvers.newton.damped import Minima, Steps
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights
from regx.errors import FitError

# Rows that are fitted all but exactly have no curvature, so a column that only they use can call
# for a step of any length. The Hessian is damped to keep that to about this, in standardised units.
LONGEST_MOVE = 100.0
# With no penalty, a direction of less curvature than this share of the most is left alone.
FLAT = 1e-13


class BlockSteps(Steps[TiledLoss]):
    """Newton steps that reuse one Hessian until a step is slow or has to be shortened."""

    slow = 0.4
    farthest = 1e3

    def __init__(self, problem: Problem[TiledLoss]) -> None:
        super().__init__(problem)
        self._model: _Model | None = None
        self._anchor: tuple[Vector, Vector, Weights] | None = None

    def renew(self, point: Vector, gradient: Vector, weights: Weights) -> None:
        self._model = None
        self._anchor = point, gradient, weights

    def minima(self, current: Minima, weights: Weights, tolerance: float) -> Matrix:
        if self._model is None:
            middle = len(weights) // 2
            in_middle = current.points[middle], current.gradients[middle], weights.at(middle)
            self._model = _Model(self.problem, *(self._anchor or in_middle))
        problem = self.problem
        divisors = block_divisors(problem.regulariser, problem.loss.scale, current.points, weights)
        accuracies = np.maximum(self._accuracies(current.kkt), tolerance / 3)
        return self._model.minima(current, weights, divisors, accuracies)

    def _accuracies(self, kkt: Vector) -> Vector:
        """Return the violation that each step may leave in its model."""
        return 0.1 * kkt


class ClassSteps(BlockSteps):
    """Steps for a multinomial model. Its passes cost more, so each is solved more tightly."""

    def _accuracies(self, kkt: Vector) -> Vector:
        return 0.05 * np.minimum(kkt, 0.1)


class _Model:
    """The loss's quadratic model, with the Hessian at `anchor` and the intercept eliminated."""

    def __init__(
        self, problem: Problem[TiledLoss], anchor: Vector, gradient: Vector, weights: Weights
    ) -> None:
        regulariser = problem.regulariser
        hessian = problem.loss.hessian(anchor)
        if weights.has_l1:
            kkt = problem.violations(anchor[None], gradient[None], weights)
            divisor = block_divisors(regulariser, problem.loss.scale, anchor[None], weights)
            hessian[np.diag_indices(len(hessian))] += kkt * divisor / LONGEST_MOVE
        if not np.isfinite(hessian).all():
            raise FitError("a fit has left the range of double precision.")
        self._blocks = regulariser.entry_blocks
        self._intercept = intercept = slice(-regulariser.contrasts, None)
        entries = self._blocks.entries
        self._l2_factor = regulariser.entry_l2_factor[entries]
        coupling = hessian[intercept, entries]
        self._intercept_inverse = np.linalg.pinv(hessian[intercept, intercept], hermitian=True)
        # The features' means under the rows' curvatures.
        self._centre = self._intercept_inverse @ coupling
        self._gram = hessian[entries].take(entries, axis=1)
        self._gram -= coupling.T @ self._centre
        # By L2 weight.
        self._block_models: dict[float, BlockModel] = {}
        self._factors: dict[float, Matrix] = {}

    def minima(
        self, current: Minima, weights: Weights, divisors: Vector, accuracies: Vector
    ) -> Matrix:
        """Return each point's Newton update, from its gradient and the shared Hessian."""
        entries = self._blocks.entries
        u = current.points.take(entries, axis=1)
        of_intercept = current.gradients[:, self._intercept]
        centred = current.gradients.take(entries, axis=1) - of_intercept @ self._centre
        centred -= weights.l2[:, None] * self._l2_factor * u
        new = np.empty_like(u)
        for k, (l1, l2) in enumerate(zip(weights.l1.tolist(), weights.l2.tolist(), strict=True)):
            if l1 > 0:
                model = self._block_model(l2)
                new[k] = model.minimum(u[k], centred[k], l1, divisors[k], accuracies[k])
            else:
                new[k] = u[k] + self._smooth_step(centred[k], l2)
        moved = current.points.copy()
        moved[:, entries] = new
        moved[:, self._intercept] += of_intercept @ self._intercept_inverse
        moved[:, self._intercept] -= (new - u) @ self._centre.T
        return moved

    def _with_diagonal(self, ridge: Vector) -> Matrix:
        gram = self._gram.copy()
        gram[np.diag_indices(len(gram))] += ridge
        return gram

    def _block_model(self, l2: float) -> BlockModel:
        if l2 not in self._block_models:
            gram = self._with_diagonal(l2 * self._l2_factor)
            self._block_models[l2] = BlockModel(self._blocks, gram)
        return self._block_models[l2]

    def _smooth_step(self, gradient: Vector, l2: float) -> Vector:
        """Return the Newton step where there is no L1 term, which is one linear solve."""
        if not len(gradient):
            return gradient
        if not l2:
            step = scipy.linalg.lstsq(self._gram, gradient, FLAT, lapack_driver="gelsy")[0]
            return np.asarray(step)
        if l2 not in self._factors:
            ridge = l2 * self._l2_factor + FLAT * self._gram.diagonal().max()
            self._factors[l2] = scipy.linalg.cholesky(self._with_diagonal(ridge))
        return np.asarray(scipy.linalg.cho_solve((self._factors[l2], False), gradient))
