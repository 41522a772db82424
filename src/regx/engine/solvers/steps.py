"""Newton steps: each minimises the penalty plus a quadratic model of the loss."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.active_set import PenaltyArrays, gram_path
from regx.engine.solvers.likelihood import Likelihood, WeightedRows
from regx.engine.solvers.models import Models
from regx.engine.solvers.on_tiles import Measured
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quadratic import Quadratic
from regx.engine.solvers.solve import solve


def with_intercept(problem: Problem, has_l1: bool) -> PenaltyArrays:
    """The penalty and bounds on a whole point."""
    return PenaltyArrays(
        # With no L1 term, a coefficient need not stop as it crosses zero.
        l1_factor=np.append(problem.l1_factor * has_l1, 0.0),
        l2_factor=np.append(problem.l2_factor, 0.0),
        low=np.append(problem.low, -np.inf),
        high=np.append(problem.high, np.inf),
        groups=np.append(problem.groups, -1),
        y_norm=problem.loss.y_norm / problem.curvature,
        smallest_l1_factor=problem.smallest_l1_factor,
    )


def predicted_path(
    penalty: PenaltyArrays, point: Vector, gradient: Vector, hessian: Matrix, l1: Vector, l2: Vector
) -> Matrix:
    """The minima under one point's quadratic model. `penalty` is from `with_intercept`."""
    # The solver expects a Gram matrix with a diagonal of about 1.
    unit = hessian[-1, -1]
    gram = np.ascontiguousarray(hessian / unit)
    xty = gradient / unit + gram @ point
    return gram_path(penalty, gram, xty, l1 / unit, l2 / unit, point, len(point))


def lengthened(problem: Problem, path: Matrix, hessian: Matrix, shortfall: float) -> Matrix:
    """A predicted path with its `shortfall_of` made up, as far as signs and bounds allow."""
    steps = path - path[0]
    longer = path + shortfall * steps_length(steps, hessian)[:, None] * steps
    longer[:, :-1] = longer[:, :-1].clip(problem.low, problem.high)
    return np.where(longer * path > 0, longer, path)


def shortfall_of(predicted: Vector, actual: Vector, hessian: Matrix) -> float:
    """The share by which a predicted step fell short, for each unit of its length.

    The curvature changes steadily along a path, so this is much the same for the next stretch.
    """
    along = hessian @ predicted
    share = along @ actual / (along @ predicted) - 1
    return float(np.clip(np.nan_to_num(share / steps_length(predicted[None], hessian)[0]), -1, 1))


def steps_length(steps: Matrix, hessian: Matrix) -> Vector:
    """How far each step moves a typical row's linear predictor."""
    squares = np.einsum("ij,ij->i", steps @ hessian, steps) / hessian[-1, -1]
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def usable(hessian: Matrix) -> bool:
    return bool(hessian[-1, -1] > 0 and np.isfinite(hessian).all())


class SharedSteps:
    """Moves the `points` of a stretch, with Hessians interpolated between a few anchors."""

    def __init__(
        self,
        problem: Problem,
        guesses: Matrix,
        anchors: Index,
        known: list[Matrix],
        l1: Vector,
        l2: Vector,
        keep_solvers: bool,
    ) -> None:
        """See `Newton.together`, and `ActiveSets` for `keep_solvers`."""
        self.points, self.l1, self.l2 = guesses[len(known) :], l1, l2
        # None until `use` has been given Hessians that are usable.
        self.last_hessian: Matrix | None = None
        self._penalty, self._keep = with_intercept(problem, bool(l1.any())), keep_solvers
        self._path, self._anchors, self._known = guesses, anchors, known

    @property
    def anchor_points(self) -> Matrix:
        """Those whose Hessians are not known."""
        return self._path[self._anchors[len(self._known) :]]

    def anchors_moved(self) -> float:
        """How far, since their Hessians were taken."""
        if self.last_hessian is None:
            return np.inf
        return float(steps_length(self.anchor_points - self._taken_at, self.last_hessian).max())

    def use(self, hessians: list[Matrix]) -> None:
        """Go on with these Hessians, which were taken at `anchor_points`."""
        hessians, self._taken_at = self._known + hessians, self.anchor_points
        self.last_hessian = last = hessians[-1] if all(map(usable, hessians)) else None
        if last is not None:
            # Each point's place among the anchors, by the distance along the path.
            along = np.cumsum([0.0, *steps_length(np.diff(self._path, axis=0), last) + 1e-9])
            places = np.interp(along, along[self._anchors], np.arange(len(hessians)))
            places = np.nan_to_num(places[len(self._known) :])
            self._models = Models(self._penalty, hessians, places, self._keep)
            # An L2 term would give each point's core a factor of its own.
            self._models.choose_core(self.points, self._keep and not self.l2.any())

    def take(self, which: Index, gradients: Matrix) -> None:
        """One step for each of the given points, which have these gradients."""
        if len(which):
            points, l1, l2 = self.points[which], self.l1[which], self.l2[which]
            self.points[which] = self._models.step(which, points, gradients, l1, l2)


def exact_step(
    likelihood: Likelihood, problem: Problem, point: Vector, at: Measured, l1: float, l2: float
) -> tuple[Vector, bool]:
    """Newton's step by the least-squares solvers, and whether it is the only minimum.

    They expect centred columns of length 1, so the columns are centred and rescaled under the rows'
    curvatures. The penalty and the bounds are rescaled to match, and so stay what they were.
    """
    if at.hessian is None:
        loss, centre, total, scale = _model_from_rows(problem.loss, likelihood.newton_rows(point))
    else:
        loss, centre, total, scale = _model_from_hessian(
            problem.loss, likelihood, point, at.gradient, at.hessian
        )
    rescaled = replace(
        problem,
        loss=loss,
        penalty_scale=problem.penalty_scale / scale,
        low=problem.low * scale,
        high=problem.high * scale,
        curvature=1.0,
        whole=None,
    )
    found = solve(rescaled, np.array([l1]), np.array([l2]), start=point[:-1] * scale)
    scaled = found.on(np.arange(problem.width))[0]
    u = scaled / scale
    if problem.bounded:
        # A coefficient at a bound is that bound, not the bound rescaled there and back.
        for bound in (problem.low, problem.high):
            u = np.where(scaled == bound * scale, bound, u)
    shift = at.gradient[-1] / total - centre @ (u - point[:-1])
    return np.append(u, point[-1] + shift), found.unique


class _Model(NamedTuple):
    """A quadratic model, on the features less `centre` and divided by `scale`."""

    loss: Quadratic
    centre: Vector
    # The intercept's curvature.
    total: float
    scale: Vector


def _model_from_rows(like: Quadratic, rows: WeightedRows) -> _Model:
    lengths = np.sqrt(np.einsum("ij,ij->j", rows.x, rows.x))
    scale = np.where(lengths > 0, lengths, 1.0)
    x, y = np.ascontiguousarray(rows.x / scale), rows.y
    loss = replace(like, xty=y @ x, y_norm=float(np.linalg.norm(y)), cross=None, x=x, y=y)
    return _Model(loss, rows.centre, rows.total_weight, scale)


def _model_from_hessian(
    like: Quadratic, likelihood: Likelihood, point: Vector, gradient: Vector, hessian: Matrix
) -> _Model:
    total = float(hessian[-1, -1])
    centre = hessian[-1, :-1] / total
    gram = hessian[:-1, :-1] - total * np.outer(centre, centre)
    if np.any(np.diag(gram) < 1e-6 * np.diag(hessian)[:-1]):
        # Centring has cost too many digits.
        return _model_from_rows(like, likelihood.newton_rows(point))
    scale = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1.0))
    gram = np.ascontiguousarray(gram / scale / scale[:, None])
    start, descent = point[:-1] * scale, (gradient[:-1] - centre * gradient[-1]) / scale

    def factorise() -> tuple[Matrix, Vector]:
        rows = likelihood.newton_rows(point)
        return rows.x / scale, rows.y

    y_norm = float(np.sqrt(abs(start @ gram @ start) + like.y_norm**2 / total))
    loss = replace(like, xty=descent + gram @ start, y_norm=y_norm, factorise=factorise)
    return _Model(replace(loss, cross=gram, x=None, y=None, height=None), centre, total, scale)
