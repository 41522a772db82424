"""The line through a model's linear predictors that fits some rows best. Its slope should be 1."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.rows.predicted import Predicted

MOST_STEPS = 30
# As shares of the predictors' size: the step of a finite difference, and one that ends the fit.
DIFFERENCE = 1e-6
SETTLED = 1e-8
# The width of a smoothed loss, as a share of the noise.
SMOOTHING = 0.2


class Line(NamedTuple):
    # One for each linear predictor.
    intercepts: Vector
    # NaN if the predictors are constant, or set the rows wholly apart.
    slope: float
    # Each row's influence on the slope.
    influences: Vector
    # Rows by linear predictors: the line's, with any offset.
    predictors: Matrix


def recalibrate(family: Family, rows: Predicted, *, with_slope: bool = True) -> Line:
    """Minimise the deviance of offset + intercept + slope * (predictor - offset).

    Without a slope, that is the best constant for the rows.
    """
    block = rows.as_block()
    family = family.smoothed(block, rows.eta, SMOOTHING)
    derivatives = family.derivatives_on(block)
    shares = rows.weights / rows.weights.sum()
    x = rows.predictors.T - rows.offset
    means = x @ shares
    size = max(math.sqrt(np.mean(x**2 @ shares)), 1.0)
    x = x - means[:, None]
    spread = math.sqrt(np.mean(x**2 @ shares))
    with_slope = with_slope and spread > SETTLED * size
    z = x / spread if with_slope else 0 * x

    def predictors(point: Vector) -> Matrix:
        return np.asarray(rows.offset + point[:-1, None] + point[-1] * z)

    def scores(point: Vector) -> Matrix:
        """Return each row's part of the gradient, for each intercept and then for the slope."""
        by_predictor = derivatives(predictors(point)).scores * shares
        return np.vstack([by_predictor, (by_predictor * z).sum(axis=0)])

    def deviance(point: Vector) -> float:
        return float(derivatives(predictors(point)).deviances @ shares)

    start = np.append(means, spread)
    with np.errstate(over="ignore", invalid="ignore"):
        point, inverse = _newton(deviance, lambda point: scores(point).sum(axis=1), start, size)
    if inverse is None or not with_slope:
        return Line(point[:-1], math.nan, np.full(len(shares), np.nan), predictors(point).T)
    by_row = scores(point)
    if risk_sets := family.risk_sets(block):
        # A row also moves the scores of those that it was at risk with.
        order, sets = risk_sets
        residuals = sets.score_residuals(predictors(point)[0, order], z[:, order])
        by_row[-1, order] = residuals[0] / sets.weights.sum()
    slope = float(point[-1] / spread)
    influences = inverse[-1] @ by_row / spread
    return Line(point[:-1] - slope * means, slope, influences, predictors(point).T)


def _newton(
    loss: Callable[[Vector], float], score: Callable[[Vector], Vector], point: Vector, size: float
) -> tuple[Vector, Matrix | None]:
    """Return the minimum, and the inverse of its Hessian, which is None if none was reached."""
    moves = DIFFERENCE * size * np.eye(len(point))
    for _ in range(MOST_STEPS):
        at_point = score(point)
        hessian = np.array([at_point - score(point + move) for move in moves]) / moves[0, 0]
        if not np.isfinite(hessian).all():
            break
        # Some directions change nothing, such as a Cox model's intercept.
        inverse = np.linalg.pinv(hessian, rcond=1e-5)
        step = inverse @ at_point
        current = loss(point)
        while np.abs(step).max() > SETTLED * size and not loss(point + step) <= current:
            step /= 2
        point = point + step
        if np.abs(step).max() <= SETTLED * size:
            return point, inverse
    return point, None
