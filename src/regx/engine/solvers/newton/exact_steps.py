"""Newton steps for one point, each from its own Hessian, by the exact least-squares solvers."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from regx.engine import plan
from regx.engine.arrays import Matrix, Vector
from regx.engine.losses.likelihood import Likelihood
from regx.engine.losses.quadratic import GramQuadratic, Quadratic, RowQuadratic
from regx.engine.solvers.least_squares.exact import exact_path
from regx.engine.solvers.newton.damped import Minima, Steps
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights
from regx.errors import Separated

# A step that moves a predictor this far has found no curvature, as on the way to infinity. It takes
# a pass to tell, which is made only if some coefficient moves by more than `HUGE_STEP`.
FLAT_REACH = 1e12
HUGE_STEP = 1e6
# The ridge on a rough step, as a share of the mean curvature.
ROUGH_RIDGE = 1e-8


class _Model(NamedTuple):
    """A quadratic model, on the features less `centre` and divided by `scale`.

    The solvers expect centred columns of length 1, and these are so under the rows' curvatures.
    """

    loss: Quadratic
    centre: Vector
    intercept_curvature: float
    scale: Vector


class ExactSteps(Steps[Likelihood]):
    def __init__(self, problem: Problem[Likelihood]) -> None:
        super().__init__(problem)
        # At the last point whose gradient was taken. None if the rows are the smaller model.
        self._hessian: Matrix | None = None
        # Whether the last model had only one minimum.
        self.unique = True
        # The violation before the last step, for as long as all steps have been rough.
        self._rough_kkt: float | None = None

    def negative_gradients(self, points: Matrix) -> Matrix:
        loss = self.problem.loss
        if not plan.steps_from_hessian(wide=loss.wide):
            return loss.negative_gradients(points)
        gradients, (self._hessian,) = loss.derivatives(points, anchors=points)
        return gradients

    def renew(self, point: Vector, gradient: Vector, weights: Weights) -> None:
        """Do nothing, as every step has a new model."""

    def minima(self, current: Minima, weights: Weights, tolerance: float) -> Matrix:
        """Return the exact minimum of the one point's model, with the intercept at its best."""
        (point,) = current.points
        (gradient,) = current.gradients
        regulariser = self.problem.regulariser
        rough_step = None if weights.penalised[0] else self._rough_step(current)
        if rough_step is not None:
            return current.points + rough_step
        model = self._model_from_hessian(point, gradient) or self._model_from_rows(point)
        rescaled = Problem(model.loss, regulariser.rescaled(model.scale))
        solution = exact_path(rescaled, weights, start=point[:-1] * model.scale)
        self.unique = solution.unique
        (scaled,) = solution.on(np.arange(regulariser.width))
        u = scaled / model.scale
        if regulariser.bounded:
            # A coefficient at a bound is that bound, not the bound rescaled there and back.
            for bound in (regulariser.low, regulariser.high):
                u = np.where(scaled == bound * model.scale, bound, u)
        shift = gradient[-1] / model.intercept_curvature - model.centre @ (u - point[:-1])
        moved = np.append(u, point[-1] + shift)[None]
        may_diverge = not (weights.penalised[0] or self.problem.loss.has_finite_minimum)
        may_be_flat = may_diverge and np.abs(moved - point).max() > HUGE_STEP
        if may_be_flat and self.problem.loss.reach(moved - point)[0] > FLAT_REACH:
            raise Separated
        return moved

    def _rough_step(self, current: Minima) -> Vector | None:
        """Return an unpenalised fit's step by a Cholesky factor, while such steps gain well.

        An exact step on collinear columns takes an SVD of the rows. A slight ridge on the step
        avoids that and, from slopes of zero, leads to the shortest solution too. The check for
        separation takes an exact step at the end, which tells whether there are other solutions.
        """
        regulariser = self.problem.regulariser
        (kkt,) = current.kkt
        last_kkt = self._rough_kkt if current.points[0, :-1].any() else np.inf
        self._rough_kkt = None
        is_gaining = last_kkt is not None and 0 < kkt < self.slow * last_kkt
        is_checked = not self.problem.loss.has_finite_minimum
        if self._hessian is None or regulariser.bounded or not (is_gaining and is_checked):
            return None
        metric = (regulariser.penalty_scale / regulariser.penalty_scale.min(initial=np.inf)) ** 2
        ridge = ROUGH_RIDGE * self._hessian[-1, -1] * np.append(metric, 0.0)
        _, step, failed = lapack.dposv(self._hessian + np.diag(ridge), current.gradients[0])
        if failed:
            return None
        self._rough_kkt = kkt
        return np.asarray(step)

    def _model_from_rows(self, point: Vector) -> _Model:
        rows = self.problem.loss.newton_rows(point)
        lengths = np.sqrt(np.einsum("ij,ij->j", rows.x, rows.x))
        scale = np.where(lengths > 0, lengths, 1.0)
        x = np.ascontiguousarray(rows.x / scale)
        loss = RowQuadratic(
            x,
            rows.y,
            xty=rows.y @ x,
            y_norm=float(np.linalg.norm(rows.y)),
            live=self.problem.regulariser.live,
            offset_ratio=self.problem.loss.coordinates.offset_ratio,
        )
        return _Model(loss, rows.centre, rows.total_weight, scale)

    def _model_from_hessian(self, point: Vector, gradient: Vector) -> _Model | None:
        """Return the quadratic model; None with no Hessian, or if centring it loses digits."""
        likelihood = self.problem.loss
        hessian = self._hessian
        if hessian is None:
            return None
        total = float(hessian[-1, -1])
        centre = hessian[-1, :-1] / total
        gram = hessian[:-1, :-1] - total * np.outer(centre, centre)
        if np.any(np.diag(gram) < 1e-6 * np.diag(hessian)[:-1]):
            return None
        scale = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1.0))
        gram = np.ascontiguousarray(gram / scale / scale[:, None])
        start = point[:-1] * scale
        centred_gradient = (gradient[:-1] - centre * gradient[-1]) / scale

        def factorise() -> tuple[Matrix, Vector]:
            rows = likelihood.newton_rows(point)
            return rows.x / scale, rows.y

        loss = GramQuadratic(
            gram,
            factorise,
            xty=centred_gradient + gram @ start,
            y_norm=float(
                np.sqrt(abs(start @ gram @ start) + likelihood.scale.deviation**2 / total)
            ),
            live=self.problem.regulariser.live,
            offset_ratio=likelihood.coordinates.offset_ratio,
        )
        return _Model(loss, centre, total, scale)
