"""Ridge and least squares without bounds: one decomposition serves every penalty."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.linalg

from regx.engine.arrays import EPS, Matrix, Vector
from regx.engine.solvers.certificate import TOLERANCE, violations
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quadratic import Quadratic
from regx.engine.solvers.solution import Solution

# Past this condition number a Gram matrix leaves under nine digits, so the rows' factor is used.
GRAM_CONDITION = 1e7
# Unpenalised coefficients can differ hugely in size, and the small ones need digits to spare.
OLS_CONDITION = 1e4


def ridge_path(problem: Problem, l2: Vector) -> Solution:
    """Solve (X'X + l2 diag(l2_factor)) u = X'y for each l2 > 0."""
    live = np.flatnonzero(problem.loss.live)
    problem = problem.take(live)
    penalised, restore = partial_out(problem)
    no_l1 = np.zeros(len(l2))
    u = restore(_by_eigenvalues(penalised, l2))
    kkt = violations(problem, u, no_l1, l2)
    if np.any(kkt > TOLERANCE):
        redo = kkt > TOLERANCE
        solved, slack = _by_singular_values(penalised, l2[redo])
        u[redo] = restore(solved)
        kkt[redo] = violations(problem, u[redo], no_l1[redo], l2[redo], slack)
    return Solution(live, u, kkt)


def least_squares(problem: Problem) -> Solution:
    """The least-squares fit or, if there are many, the one of least norm."""
    live = np.flatnonzero(problem.loss.live)
    problem = problem.take(live)
    factor = None if problem.loss.wide else cholesky(problem.loss, OLS_CONDITION)
    unique, slack = True, 0.0
    if factor is not None:
        u = scipy.linalg.cho_solve((factor, False), problem.loss.xty)
    else:
        left, values, right, slack = _truncated_svd(problem)
        unique = len(values) == problem.width
        position = problem.loss.rows[1] @ left / values
        if unique or np.ptp(problem.penalty_scale) == 0:
            u = position @ right
        else:
            # The shortest penalty_scale * u with right u = position. Householder QR is accurate on
            # rows of very different sizes if the largest come first.
            order = np.argsort(problem.penalty_scale, kind="stable")
            q, r = np.linalg.qr((right / problem.penalty_scale).T[order])
            u = np.empty(problem.width)
            u[order] = q @ scipy.linalg.solve_triangular(r, position, trans="T")
            u /= problem.penalty_scale
    kkt = violations(problem, u[None], np.zeros(1), np.zeros(1), slack)
    return Solution(live, u[None], kkt, unique)


def partial_out(problem: Problem) -> tuple[Problem, Callable[[Matrix], Matrix]]:
    """Project the free columns out; the function adds their coefficients back."""
    free = np.flatnonzero(problem.free)
    if not len(free):
        return problem, lambda u: u
    rest = np.flatnonzero(~problem.free)
    x, y = problem.loss.rows
    # The free columns must be those of this same factor.
    factored = replace(problem, loss=replace(problem.loss, x=x, y=y))
    left, values, right, _ = _truncated_svd(factored.take(free))
    x = x[:, rest]
    x_along, y_along = left.T @ x, left.T @ y
    x, y = x - left @ x_along, y - left @ y_along

    def restore(u: Matrix) -> Matrix:
        whole = np.empty((len(u), problem.width))
        whole[:, rest] = u
        whole[:, free] = (y_along - u @ x_along.T) / values @ right
        return whole

    penalised = problem.take(rest)
    loss = replace(penalised.loss, cross=None, x=x, y=y, xty=y @ x)
    return replace(penalised, loss=loss), restore


def cholesky(loss: Quadratic, condition: float) -> Matrix | None:
    """The Gram matrix's factor, unless its condition number is over the one given."""
    if loss.width == 0:
        return np.zeros((0, 0))
    factor, failed = scipy.linalg.lapack.dpotrf(loss.gram)
    norm = np.linalg.norm(loss.gram, 1)
    if failed or scipy.linalg.lapack.dpocon(factor, norm)[0] * condition < 1:
        return None
    return np.asarray(factor)


def _by_eigenvalues(problem: Problem, l2: Vector) -> Matrix:
    """With Z = X / sqrt(l2_factor), diagonalise Z'Z, or ZZ' if that is smaller.

    Penalties too small for that to be accurate get NaN, which no certificate accepts.
    """
    if problem.width == 0:
        return np.zeros((len(l2), 0))
    shrink = 1 / np.sqrt(problem.l2_factor)
    if problem.loss.wide:
        x, y = problem.loss.rows
        z = x if np.all(shrink == 1) else x * shrink
        d, v = np.linalg.eigh(z @ z.T)
        projected = y @ v
    else:
        d, v = np.linalg.eigh(problem.loss.gram * shrink * shrink[:, None])
        projected = (problem.loss.xty * shrink) @ v
    # Duplicate columns make the matrix singular, and rounding can push d below zero.
    d = np.maximum(d, 0.0)
    u: Matrix = (projected / (d + l2[:, None])) @ v.T
    if problem.loss.wide:
        u = u @ z
    u *= shrink
    u[(d[0] + l2) * GRAM_CONDITION < d[-1]] = np.nan
    return u


def _by_singular_values(problem: Problem, l2: Vector) -> tuple[Matrix, float]:
    left, values, right, slack = _truncated_svd(problem)
    y = problem.loss.rows[1] @ left
    shrink = 1 / np.sqrt(problem.l2_factor)
    # Rank was judged on unit columns. QR iteration keeps the small singular values of the rescaled
    # ones accurate, if the largest columns come first.
    order = np.argsort(-shrink, kind="stable")
    z = (values[:, None] * right * shrink)[:, order]
    q, r = np.linalg.qr(z.T)
    v, s, left_t = scipy.linalg.svd(r, lapack_driver="gesvd")
    u = np.empty((len(l2), problem.width))
    u[:, order] = (s * (left_t @ y) / (s * s + l2[:, None])) @ (q @ v).T
    return u * shrink, slack


def _truncated_svd(problem: Problem) -> tuple[Matrix, Vector, Matrix, float]:
    """The SVD of X without the directions that are only rounding, and the gradient they leave."""
    left, values, right = np.linalg.svd(problem.loss.rows[0], full_matrices=False)
    arithmetic = 100 * np.sqrt(problem.width) * values.max(initial=1.0)
    real = values > EPS * (arithmetic + 2 * np.abs(right) @ problem.loss.offset_ratio)
    slack = 2 * float(values[~real].max(initial=0.0)) * problem.loss.y_norm
    return left[:, real], values[real], right[real], slack
