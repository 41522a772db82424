"""Ridge and least squares without bounds: one decomposition serves every penalty."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.linalg

from regx.engine.arrays import EPS, Index, Matrix, Vector
from regx.engine.losses.quadratic import Quadratic, RowQuadratic
from regx.engine.solvers.certificate import TOLERANCE, least_squares_violations
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution
from regx.engine.solvers.weights import Weights

# Past this condition number a Gram matrix leaves under nine digits, so the rows' factor is used.
GRAM_CONDITION = 1e7
# Unpenalised coefficients can differ hugely in size, and the small ones need digits to spare.
OLS_CONDITION = 1e4


def ridge_path(problem: Problem[Quadratic], l2: Vector) -> Solution:
    """Solve (X'X + l2 diag(l2_factor)) u = X'y for each l2 > 0."""
    live = np.flatnonzero(problem.regulariser.live)
    problem = problem.take(live)
    penalised, restore = partial_out(problem)
    weights = Weights(np.zeros(len(l2)), l2)
    u = restore(_from_squares(penalised, l2))
    kkt = least_squares_violations(problem.loss, problem.regulariser, u, weights)
    failed = kkt > TOLERANCE
    if failed.any():
        solved, slack = _by_singular_values(penalised, l2[failed])
        u[failed] = restore(solved)
        kkt[failed] = least_squares_violations(
            problem.loss, problem.regulariser, u[failed], weights[failed], slack
        )
    return Solution(live, u, kkt)


def least_squares(problem: Problem[Quadratic]) -> Solution:
    """Return the least-squares fit or, if there are many, the one of least norm."""
    live = np.flatnonzero(problem.regulariser.live)
    problem = problem.take(live)
    factor = cholesky(problem.loss, OLS_CONDITION)
    unique = True
    slack = 0.0
    if factor is not None:
        u = scipy.linalg.cho_solve((factor, False), problem.loss.xty)
    else:
        left, values, right, slack = _truncated_svd(problem.loss)
        unique = len(values) == problem.width
        position = problem.loss.rows[1] @ left / values
        scale = problem.regulariser.penalty_scale
        if unique or np.ptp(scale) == 0:
            u = position @ right
        else:
            u = _shortest(right / scale, position, np.argsort(scale, kind="stable")) / scale
    no_penalty = Weights.of_one_point()
    kkt = least_squares_violations(problem.loss, problem.regulariser, u[None], no_penalty, slack)
    return Solution(live, u[None], kkt, unique)


def _shortest(rows: Matrix, values: Vector, order: Index) -> Vector:
    """Return the shortest w with rows @ w = values. `order` puts the largest columns first.

    Householder QR is then accurate, however much their sizes differ.
    """
    q, r = np.linalg.qr(rows.T[order])
    w = np.empty(len(order))
    w[order] = q @ scipy.linalg.solve_triangular(r, values, trans="T")
    return w


def partial_out(
    problem: Problem[Quadratic],
) -> tuple[Problem[Quadratic], Callable[[Matrix], Matrix]]:
    """Return the problem with its free columns projected out, and a function that restores them."""
    free = np.flatnonzero(problem.regulariser.free)
    if not len(free):
        return problem, lambda u: u
    rest = np.flatnonzero(~problem.regulariser.free)
    x, y = problem.loss.rows
    left, values, right, _ = _truncated_svd(problem.loss, free)
    x = x[:, rest]
    x_along = left.T @ x
    y_along = left.T @ y
    x = x - left @ x_along
    y = y - left @ y_along

    def restore(u: Matrix) -> Matrix:
        whole = np.empty((len(u), problem.width))
        whole[:, rest] = u
        whole[:, free] = (y_along - u @ x_along.T) / values @ right
        return whole

    loss = replace(RowQuadratic(x, y, **problem.loss.shared_fields(rest)), xty=y @ x)
    return Problem(loss, problem.regulariser.take(rest)), restore


def cholesky(loss: Quadratic, condition: float) -> Matrix | None:
    """Return the Gram matrix's factor, or None if its condition number exceeds `condition`."""
    if loss.wide:  # It is singular then, and too large to form.
        return None
    if loss.width == 0:
        return np.zeros((0, 0))
    factor, failed = scipy.linalg.lapack.dpotrf(loss.gram)
    norm = np.linalg.norm(loss.gram, 1)
    if failed or scipy.linalg.lapack.dpocon(factor, norm)[0] * condition < 1:
        return None
    return np.asarray(factor)


def _from_squares(problem: Problem[Quadratic], l2: Vector) -> Matrix:
    """Return the ridge path from the smaller of Z'Z and ZZ', where Z = X / sqrt(l2_factor)."""
    if problem.width == 0:
        return np.zeros((len(l2), 0))
    shrink = 1 / np.sqrt(problem.regulariser.l2_factor)
    if problem.loss.wide:
        x, y = problem.loss.rows
        z = x if np.all(shrink == 1) else x * shrink
        return _solve_shifted(z @ z.T, y, l2) @ z * shrink
    gram = problem.loss.gram * shrink * shrink[:, None]
    return _solve_shifted(gram, problem.loss.xty * shrink, l2) * shrink


def _solve_shifted(matrix: Matrix, right_side: Vector, l2: Vector) -> Matrix:
    """Solve (matrix + l2 I) u = right_side for each l2. For just one, a factor is quicker.

    Penalties too small for that to be accurate get NaN, which no certificate accepts.
    """
    if len(l2) == 1 and np.linalg.norm(matrix, 1) < GRAM_CONDITION * l2[0]:
        factor = scipy.linalg.cho_factor(matrix + l2[0] * np.eye(len(matrix)), check_finite=False)
        return np.asarray(scipy.linalg.cho_solve(factor, right_side, check_finite=False))[None]
    d, v = np.linalg.eigh(matrix)
    # Duplicate columns make the matrix singular, and rounding can push d below zero.
    d = np.maximum(d, 0.0)
    u: Matrix = (right_side @ v / (d + l2[:, None])) @ v.T
    u[(d[0] + l2) * GRAM_CONDITION < d[-1]] = np.nan
    return u


def _by_singular_values(problem: Problem[Quadratic], l2: Vector) -> tuple[Matrix, float]:
    """Return the ridge path from an SVD of the rows, and the slack that its certificate needs."""
    left, values, right, slack = _truncated_svd(problem.loss)
    y = problem.loss.rows[1] @ left
    shrink = 1 / np.sqrt(problem.regulariser.l2_factor)
    # Rank was judged on unit columns. QR iteration keeps the small singular values of the rescaled
    # ones accurate, if the largest columns come first.
    order = np.argsort(-shrink, kind="stable")
    z = (values[:, None] * right * shrink)[:, order]
    q, r = np.linalg.qr(z.T)
    v, s, left_t = scipy.linalg.svd(r, lapack_driver="gesvd")
    u = np.empty((len(l2), problem.width))
    u[:, order] = (s * (left_t @ y) / (s * s + l2[:, None])) @ (q @ v).T
    return u * shrink, slack


def _truncated_svd(
    loss: Quadratic, columns: Index | slice = slice(None)
) -> tuple[Matrix, Vector, Matrix, float]:
    """Return X's SVD at its numerical rank, and a bound on the gradient in the dropped part."""
    x = loss.rows[0][:, columns]
    left, values, right = np.linalg.svd(x, full_matrices=False)
    arithmetic = 100 * np.sqrt(x.shape[1]) * values.max(initial=1.0)
    real = values > EPS * (arithmetic + 2 * np.abs(right) @ loss.offset_ratio[columns])
    slack = 2 * float(values[~real].max(initial=0.0)) * loss.y_norm
    return left[:, real], values[real], right[real], slack
