"""Undamped Newton steps for a batch of points, and the predicted path that they start from."""

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.losses.likelihood import Likelihood
from regx.engine.solvers.least_squares.active_set import PenaltyArrays, gram_path
from regx.engine.solvers.newton.models import Models
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.weights import Weights


def predicted_path(
    problem: Problem[Likelihood], point: Vector, gradient: Vector, hessian: Matrix, batch: Weights
) -> Matrix:
    """Return `point`, then a first guess at each weight: the quadratic model's minimum.

    Where there is no penalty, or the Hessian is unusable, the guess is `point` itself.
    """
    path = np.tile(point, (len(batch) + 1, 1))
    penalised = batch[batch.penalised]
    if len(penalised) and _is_usable(hessian):
        # The solver expects a Gram matrix with a diagonal of about 1.
        unit = hessian[-1, -1]
        gram = np.ascontiguousarray(hessian / unit)
        xty = gradient / unit + gram @ point
        weights = Weights(penalised.l1 / unit, penalised.l2 / unit)
        penalty = _on_whole_points(problem, batch)
        path[1 : len(penalised) + 1] = gram_path(penalty, gram, xty, weights, point)
    return path


def lengthening_of(predicted: Vector, actual: Vector, hessian: Matrix) -> float:
    """Return the correction for `lengthened`: (actual / predicted - 1) / the predicted length.

    The curvature changes steadily along a path, so the next batch needs much the same correction.
    """
    along = hessian @ predicted
    share = along @ actual / (along @ predicted) - 1
    (length,) = step_lengths(predicted[None], hessian)
    return float(np.clip(np.nan_to_num(share / length), -1, 1))


def lengthened(
    regulariser: Regulariser, path: Matrix, hessian: Matrix, lengthening: float
) -> Matrix:
    """Return a predicted path with its steps lengthened, as far as signs and bounds allow."""
    steps = path - path[0]
    longer = path + lengthening * step_lengths(steps, hessian)[:, None] * steps
    longer[:, :-1] = longer[:, :-1].clip(regulariser.low, regulariser.high)
    return np.where(longer * path > 0, longer, path)


def step_lengths(steps: Matrix, hessian: Matrix) -> Vector:
    """Return how far each step moves a typical row's linear predictor."""
    squares = np.einsum("ij,ij->i", steps @ hessian, steps) / hessian[-1, -1]
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


class SharedSteps:
    """Takes Newton steps from all the `points` of a batch, with few Hessians.

    Hessians are computed only at some points, the anchors, and interpolated for the points between.
    """

    def __init__(
        self,
        problem: Problem[Likelihood],
        path: Matrix,
        anchors: Index,
        known: list[Matrix],
        weights: Weights,
    ) -> None:
        """`path` has any solved points, whose Hessians are `known`, then a guess for each weight.

        `anchors` are indices into `path`, and begin with the solved points.
        """
        self.points = path[len(known) :]
        self.weights = weights
        # None until `use` has been given Hessians that are usable.
        self.last_hessian: Matrix | None = None
        self._penalty = _on_whole_points(problem, weights)
        # A whole path that is solved at once has too many points to keep a factor for each.
        self._keeps_factors = not plan.passes_are_costly(problem.loss.tiles.storage)
        self._path = path
        self._anchors = anchors
        self._known = known

    @property
    def anchor_points(self) -> Matrix:
        """The anchors at which the caller must compute Hessians for `use`."""
        return self._path[self._anchors[len(self._known) :]]

    def anchors_moved(self) -> float:
        """Return how far the anchors have moved since their Hessians were taken."""
        if self.last_hessian is None:
            return np.inf
        return float(step_lengths(self.anchor_points - self._taken_at, self.last_hessian).max())

    def use(self, hessians: list[Matrix]) -> None:
        """Rebuild each point's quadratic model from these Hessians, taken at `anchor_points`."""
        hessians = self._known + hessians
        self._taken_at = self.anchor_points
        if not all(map(_is_usable, hessians)):
            self.last_hessian = None
            return
        self.last_hessian = hessians[-1]
        # Each point's position among the anchors, by the distance along the path.
        along = np.cumsum([0.0, *step_lengths(np.diff(self._path, axis=0), hessians[-1]) + 1e-9])
        positions = np.interp(along, along[self._anchors], np.arange(len(hessians)))
        positions = np.nan_to_num(positions[len(self._known) :])
        self._models = Models(self._penalty, hessians, positions, keeps_factors=self._keeps_factors)
        # An L2 term would give each point's core a factor of its own.
        may_have_core = self._keeps_factors and not self.weights.has_l2
        self._models.choose_core(self.points, is_allowed=may_have_core)

    def take(self, which: Index, gradients: Matrix) -> None:
        """Take one Newton step from each point in `which`, given its negative gradient."""
        if len(which):
            weights = self.weights[which]
            self.points[which] = self._models.step(
                which, self.points[which], gradients, weights.l1, weights.l2
            )


def _on_whole_points(problem: Problem[Likelihood], weights: Weights) -> PenaltyArrays:
    """Return the penalty and bounds for the active set, with the intercept as one more column."""
    regulariser = problem.regulariser
    scale = problem.loss.scale
    # With no L1 term, a coefficient need not stop as it crosses zero.
    l1_factor = regulariser.l1_factor if weights.has_l1 else np.zeros(regulariser.width)
    return PenaltyArrays(
        l1_factor=np.append(l1_factor, 0.0),
        l2_factor=regulariser.entry_l2_factor,
        low=np.append(regulariser.low, -np.inf),
        high=np.append(regulariser.high, np.inf),
        groups=np.append(regulariser.groups, -1),
        y_norm=scale.deviation / scale.curvature,
        smallest_l1_factor=regulariser.smallest_l1_factor,
    )


def _is_usable(hessian: Matrix) -> bool:
    return bool(hessian[-1, -1] > 0 and np.isfinite(hessian).all())
