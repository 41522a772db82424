"""A loss that is not a quadratic, on rows held in memory, and its quadratic model at a point.

A point is the standardised coefficients u, followed by the intercept.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy.linalg

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.active_set import active_set_path
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solve import solve

# Rows go through a gradient in pieces of this many, which stay in the processor's cache.
PIECE_ROWS = 2048


class Distribution(Protocol):
    """Each row's deviance, and the derivatives of half of it, at the linear predictor `eta`."""

    def unit_deviance(self, y: Vector, eta: Matrix) -> Matrix: ...

    def descent(self, y: Vector, eta: Matrix) -> Matrix:
        """Minus the first derivative."""

    def curvature(self, y: Vector, eta: Vector) -> Vector:
        """The second derivative."""


@dataclass(frozen=True)
class Likelihood:
    """Half the weighted mean deviance."""

    distribution: Distribution
    # Features by rows, centred, and with deviation 1.
    z: Matrix
    y: Vector
    # The rows' weights, which sum to 1.
    shares: Vector

    def take(self, columns: Index) -> "Likelihood":
        if np.array_equal(columns, np.arange(len(self.z))):
            return self
        return replace(self, z=self.z[columns])

    def predictor(self, point: Vector) -> Vector:
        return np.asarray(point[:-1] @ self.z + point[-1])

    def value(self, eta: Vector) -> float:
        return float(self.distribution.unit_deviance(self.y, eta) @ self.shares / 2)

    def gradient(self, points: Matrix) -> Matrix:
        """The direction in which the loss falls, at each point, in one pass over the rows."""
        total, u = np.zeros_like(points), np.ascontiguousarray(points[:, :-1])
        # Of a wide table, few columns are in use.
        used = np.flatnonzero(u.any(axis=0))
        if 4 * len(used) < len(self.z):
            u, used_z = u[:, used], self.z[used]
        else:
            used_z = self.z
        for start in range(0, len(self.y), PIECE_ROWS):
            rows = slice(start, start + PIECE_ROWS)
            eta = u @ used_z[:, rows]
            eta += points[:, -1:]
            descent = self.distribution.descent(self.y[rows], eta)
            descent *= self.shares[rows]
            total[:, :-1] += descent @ self.z[:, rows].T
            total[:, -1] += descent.sum(axis=1)
        return total


class QuadraticModel:
    """The second-order model of a likelihood at one point, as a problem for the solvers.

    They expect centred columns of length 1, so the columns are centred and rescaled under the rows'
    curvatures. The penalty and the bounds are rescaled to match, and so stay what they were.
    """

    def __init__(self, likelihood: Likelihood, problem: Problem, point: Vector) -> None:
        eta, y = likelihood.predictor(point), likelihood.y
        descent = likelihood.distribution.descent(y, eta)
        # A row that is badly fitted has next to no curvature, and would call for a huge step.
        curvature = np.maximum(likelihood.distribution.curvature(y, eta), 1e-8 * np.abs(descent))
        weights = np.maximum(curvature, 1e-200) * likelihood.shares
        self._original, self._point, self._total = problem, point, float(weights.sum())
        self._centre = likelihood.z @ weights / self._total
        self._x = likelihood.z - self._centre[:, None]
        self._x *= (roots := np.sqrt(weights))
        self._residual = descent * likelihood.shares / roots
        lengths = np.sqrt(np.einsum("ij,ij->i", self._x, self._x))
        self._scale = np.where(lengths > 0, lengths, 1.0)
        self._factors: dict[float, Any] = {}

    def exact_step(self, gradient: Vector, l1: float, l2: float) -> tuple[Vector, bool]:
        """Newton's step from the model's own point, and whether it is the only minimum."""
        x, start = np.ascontiguousarray(self._x.T / self._scale), self._point[:-1] * self._scale
        y = x @ start + self._residual
        problem = self._problem(y @ x, float(np.linalg.norm(y)), None, x, y)
        found = solve(problem, np.array([l1]), np.array([l2]), start=start)
        return self._moved(
            self._point, gradient, found.on(np.arange(problem.width))[0]
        ), found.unique

    def step(self, point: Vector, gradient: Vector, l1: float, l2: float) -> Vector:
        """A step from any nearby point, with the gradient there and the curvature here."""
        problem, start = self._on_gram, point[:-1] * self._scale
        xty = (
            gradient[:-1] - self._centre * gradient[-1]
        ) / self._scale + problem.loss.gram @ start
        if l1 == 0 and not problem.bounded:
            if l2 not in self._factors:
                matrix = problem.loss.gram + np.diag(l2 * problem.l2_factor + ~problem.loss.live)
                self._factors[l2] = scipy.linalg.lapack.dpotrf(matrix)[0]
            return self._moved(
                point, gradient, scipy.linalg.lapack.dpotrs(self._factors[l2], xty)[0]
            )
        problem = replace(problem, loss=replace(problem.loss, xty=xty))
        found = active_set_path(problem, np.array([l1]), np.array([l2]), start, problem.width)
        return self._moved(point, gradient, found[0])

    @cached_property
    def _on_gram(self) -> Problem:
        gram = self._x @ self._x.T / self._scale / self._scale[:, None]
        size = float(np.linalg.norm(self._residual))
        return self._problem(np.zeros(len(gram)), size, gram, None, None)

    def _problem(
        self, xty: Vector, y_norm: float, cross: Matrix | None, x: Matrix | None, y: Vector | None
    ) -> Problem:
        original, scale = self._original, self._scale
        return replace(
            original,
            loss=replace(original.loss, xty=xty, y_norm=y_norm, cross=cross, x=x, y=y),
            penalty_scale=original.penalty_scale / scale,
            low=original.low * scale,
            high=original.high * scale,
            curvature=1.0,
            whole=None,
        )

    def _moved(self, point: Vector, gradient: Vector, scaled: Vector) -> Vector:
        """The point with these rescaled coefficients, and the intercept that goes with them."""
        problem, u = self._original, scaled / self._scale
        if problem.bounded:
            # A coefficient at a bound is that bound, not the bound rescaled there and back.
            for bound in (problem.low, problem.high):
                u = np.where(scaled == bound * self._scale, bound, u)
        shift = gradient[-1] / self._total - self._centre @ (u - point[:-1])
        return np.append(u, point[-1] + shift)
