"""Newton steps under a penalty on blocks, for several points, from a Hessian that they share."""

from typing import NamedTuple, cast

import numpy as np
import scipy.linalg

from regx.engine import plan
from regx.engine.arrays import Matrix, Vector
from regx.engine.losses.likelihood import Likelihood
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.solvers.anderson import mixing_shares
from regx.engine.solvers.block_model import BlockModel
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
# The rounding of a Hessian in single precision, as a share of the mean curvature.
SINGLE_HESSIAN_ROUNDING = 1e-6
ANDERSON_MEMORY = 6


class _Updates(NamedTuple):
    """Newton's updates of some points, which are told apart by their weights' falling sizes."""

    sizes: Vector
    points: Matrix
    steps: Matrix


class BlockSteps(Steps[TiledLoss]):
    """Newton steps that reuse one Hessian until a step is slow or has to be shortened."""

    slow = 0.7
    farthest = 1e3

    def __init__(self, problem: Problem[TiledLoss]) -> None:
        super().__init__(problem)
        self._model: _Model | None = None
        self._anchor: tuple[Vector, Vector, Weights] | None = None
        self._recent: list[_Updates] = []
        # Each point's lowest violation so far, by the size of its weights.
        self._lowest: dict[float, float] = {}

    def renew(self, point: Vector, gradient: Vector, weights: Weights) -> None:
        self._model = None
        self._anchor = point, gradient, weights
        self._recent = []

    def minima(self, current: Minima, weights: Weights, tolerance: float) -> Matrix:
        if self._model is None:
            middle = len(weights) // 2
            in_middle = current.points[middle], current.gradients[middle], weights.at(middle)
            self._model = _Model(self.problem, *(self._anchor or in_middle))
        problem = self.problem
        divisors = block_divisors(problem.regulariser, problem.loss.scale, current.points, weights)
        accuracies = np.maximum(self._accuracies(current.kkt), tolerance / 3)
        moved = self._model.minima(current, weights, divisors * accuracies)
        sizes = weights.l1 + weights.l2
        mixed = self._extrapolated(_Updates(sizes, moved, moved - current.points))
        # Extrapolation can go round in a circle, so only a point that is gaining well takes it.
        lowest = np.array([self._lowest.get(size, np.inf) for size in sizes])
        self._lowest.update(zip(sizes, np.minimum(lowest, current.kkt), strict=True))
        return np.where((current.kkt < self.slow * lowest)[:, None], mixed, moved)

    def _extrapolated(self, latest: _Updates) -> Matrix:
        """Return for each point the mix of its recent updates whose steps cancel best.

        This is Anderson's extrapolation. It makes up for a Hessian that was taken elsewhere.
        """
        earlier = [old for old in self._recent if set(latest.sizes) <= set(old.sizes)]
        self._recent = [*earlier, latest][-ANDERSON_MEMORY:]
        if not earlier:
            return latest.points
        rows = [(old, np.searchsorted(-old.sizes, -latest.sizes)) for old in self._recent]
        points = np.stack([old.points[i] for old, i in rows], axis=1)
        steps = np.stack([old.steps[i] for old, i in rows], axis=1)
        mixed = mixing_shares(steps @ steps.swapaxes(1, 2))[:, None] @ points
        return np.where(latest.points == 0, 0.0, mixed[:, 0])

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
        self._blocks = regulariser.entry_blocks
        self._intercept = slice(-regulariser.contrasts, None)
        entries = self._blocks.entries
        self._l2_factor = regulariser.entry_l2_factor[entries]
        loss = problem.loss
        is_lasso = weights.has_l1 and not weights.has_l2
        self._on_rows = is_lasso and loss.wide and isinstance(loss, Likelihood)
        # `_centre` has the features' means under the rows' curvatures.
        if self._on_rows:
            rows = cast(Likelihood, loss).newton_rows(anchor)
            self._intercept_inverse = np.array([[1 / rows.total_weight]])
            self._centre = rows.centre[None, entries]
            self._matrix = _finite(rows.x.T[entries])
        else:
            hessian = _finite(_damped_hessian(problem, anchor, gradient, weights))
            of_intercept = hessian[self._intercept]
            self._intercept_inverse = np.linalg.pinv(
                of_intercept[:, self._intercept], hermitian=True
            )
            self._centre = self._intercept_inverse @ of_intercept[:, entries]
            self._matrix = hessian[entries].take(entries, axis=1)
            self._matrix -= of_intercept[:, entries].T @ self._centre
        self._block_model: BlockModel | None = None
        # By L2 weight.
        self._factors: dict[float, Matrix] = {}

    def minima(self, current: Minima, weights: Weights, limits: Vector) -> Matrix:
        """Return each point's Newton update, from its gradient and the shared Hessian."""
        entries = self._blocks.entries
        u = current.points.take(entries, axis=1)
        of_intercept = current.gradients[:, self._intercept]
        centred = current.gradients.take(entries, axis=1) - of_intercept @ self._centre
        ridges = weights.l2[:, None] * self._l2_factor
        centred -= ridges * u
        new = np.empty_like(u)
        # The weights fall, so the points with an L1 term come first.
        sparse = slice(np.count_nonzero(weights.l1))
        if weights.has_l1:
            if self._block_model is None:
                self._block_model = BlockModel(self._blocks, self._matrix, on_rows=self._on_rows)
            new[sparse] = self._block_model.minima(
                u[sparse],
                centred[sparse],
                weights.l1[sparse],
                limits[sparse],
                ridges if weights.has_l2 else None,
            )
        for k in range(sparse.stop, len(u)):
            new[k] = u[k] + self._smooth_step(centred[k], weights.l2[k])
        moved = current.points.copy()
        moved[:, entries] = new
        moved[:, self._intercept] += of_intercept @ self._intercept_inverse
        moved[:, self._intercept] -= (new - u) @ self._centre.T
        return moved

    def _smooth_step(self, gradient: Vector, l2: float) -> Vector:
        """Return the Newton step where there is no L1 term, which is one linear solve."""
        if not len(gradient):
            return gradient
        gram = self._matrix @ self._matrix.T if self._on_rows else self._matrix
        if not l2:
            return np.asarray(scipy.linalg.lstsq(gram, gradient, FLAT, lapack_driver="gelsy")[0])
        if l2 not in self._factors:
            ridge = l2 * self._l2_factor + FLAT * gram.diagonal().max()
            self._factors[l2] = scipy.linalg.cholesky(gram + np.diag(ridge), check_finite=False)
        return np.asarray(scipy.linalg.lapack.dpotrs(self._factors[l2], gradient)[0])


def _damped_hessian(
    problem: Problem[TiledLoss], anchor: Vector, gradient: Vector, weights: Weights
) -> Matrix:
    """Return the Hessian, in single precision if the damping that it gets hides that rounding."""
    loss = problem.loss
    if not weights.has_l1:
        return loss.hessian(anchor)
    kkt = problem.violations(anchor[None], gradient[None], weights)
    divisor = block_divisors(problem.regulariser, loss.scale, anchor[None], weights)
    damping = kkt * divisor / LONGEST_MOVE
    is_rough = damping > SINGLE_HESSIAN_ROUNDING * loss.scale.curvature
    if is_rough and plan.starts_in_single_precision(loss.row_count):
        loss = loss.in_single_precision()
    hessian = loss.hessian(anchor)
    hessian[np.diag_indices(len(hessian))] += damping
    return hessian


def _finite(matrix: Matrix) -> Matrix:
    if not np.isfinite(matrix).all():
        raise FitError("a fit has left the range of double precision.")
    return matrix
