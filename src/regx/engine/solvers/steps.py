"""Newton steps: each minimises the penalty plus a quadratic model of the loss."""

from dataclasses import replace

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.active_set import ActiveSet, PenaltyArrays
from regx.engine.solvers.likelihood import Likelihood, Measured
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solve import solve


def with_intercept(problem: Problem, has_l1: bool) -> PenaltyArrays:
    """The penalty and bounds on a whole point."""
    # With no L1 term, a coefficient need not stop as it crosses zero.
    by_column = problem.l1_factor * has_l1, problem.l2_factor, problem.low, problem.high
    return PenaltyArrays(
        *map(np.append, by_column, (0.0, 0.0, -np.inf, np.inf)),  # type: ignore[call-arg]
        groups=np.append(problem.groups, -1),  # type: ignore[misc]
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
    solver = ActiveSet(penalty, gram, gradient / unit + gram @ point, point)
    return solver.path(l1 / unit, l2 / unit, len(point))


def steps_length(steps: Matrix, hessian: Matrix) -> Vector:
    """How far each step moves a typical row's linear predictor."""
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", steps @ hessian, steps), 0) / hessian[-1, -1])


class SharedSteps:
    """Steps for many points of a path, whose Hessians are interpolated between a few anchors.

    A point's solver is kept from one step to the next if asked, so that it need not factor again.
    """

    def __init__(
        self,
        penalty: PenaltyArrays,
        points: Matrix,
        anchors: Index,
        hessians: list[Matrix],
        keep: bool,
    ) -> None:
        self._penalty, self._keep, self._unit = penalty, keep, hessians[-1][-1, -1]
        self._grams = [np.ascontiguousarray(hessian / self._unit) for hessian in hessians]
        # Each point's place among the anchors, by the distance along the path.
        along = np.cumsum([0.0, *steps_length(np.diff(points, axis=0), hessians[-1]) + 1e-9])
        self._places = np.interp(along, along[anchors], np.arange(len(anchors))).tolist()
        self._solvers: dict[int, ActiveSet] = {}

    def step(
        self, which: Index, points: Matrix, gradients: Matrix, l1: Vector, l2: Vector
    ) -> Matrix:
        """Move the given points; `which` has their numbers along the path."""
        moved, gradients = np.empty_like(points), gradients / self._unit
        l1, l2 = l1 / self._unit, l2 / self._unit
        for i, k in enumerate(which.tolist()):
            if (solver := self._solvers.get(k)) is None:
                gram = self._gram(self._places[k])
                solver = ActiveSet(self._penalty, gram, gradients[i] + gram @ points[i], points[i])
            else:
                solver.correct(gradients[i])
            moved[i] = solver.path(l1[i : i + 1], l2[i : i + 1], points.shape[1])[0]
            if self._keep:
                self._solvers[k] = solver
        return moved

    def _gram(self, place: float) -> Matrix:
        before, share = int(place), place % 1
        if share == 0:
            return self._grams[before]
        gram = self._grams[before + 1] - self._grams[before]
        gram *= share
        gram += self._grams[before]
        return gram


def exact_step(
    likelihood: Likelihood, problem: Problem, point: Vector, at: Measured, l1: float, l2: float
) -> tuple[Vector, bool]:
    """Newton's step by the least-squares solvers, and whether it is the only minimum.

    They expect centred columns of length 1, so the columns are centred and rescaled under the rows'
    curvatures. The penalty and the bounds are rescaled to match, and so stay what they were.
    """
    total, gradient = at.hessian[-1, -1], at.gradient
    centre = at.hessian[-1, :-1] / total
    gram = at.hessian[:-1, :-1] - total * np.outer(centre, centre)
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-14 * np.diag(at.hessian)[:-1]))
    scale = np.where(scale > 0, scale, 1.0)
    gram = np.ascontiguousarray(gram / scale / scale[:, None])
    start, descent = point[:-1] * scale, (gradient[:-1] - centre * gradient[-1]) / scale

    def factorise() -> tuple[Matrix, Vector]:
        x, y = likelihood.newton_rows(point)
        return x / scale, y

    y_norm = float(np.sqrt(max(start @ gram @ start, 0.0) + problem.loss.y_norm**2 / total))
    loss = replace(problem.loss, xty=descent + gram @ start, y_norm=y_norm, factorise=factorise)
    rescaled = replace(
        problem,
        loss=replace(loss, cross=gram, x=None, y=None, height=None),
        penalty_scale=problem.penalty_scale / scale,
        low=problem.low * scale,
        high=problem.high * scale,
        curvature=1.0,
        whole=None,
    )
    found = solve(rescaled, np.array([l1]), np.array([l2]), start=start)
    scaled = found.on(np.arange(problem.width))[0]
    u = scaled / scale
    if problem.bounded:
        # A coefficient at a bound is that bound, not the bound rescaled there and back.
        for bound in (problem.low, problem.high):
            u = np.where(scaled == bound * scale, bound, u)
    shift = gradient[-1] / total - centre @ (u - point[:-1])
    return np.append(u, point[-1] + shift), found.unique
