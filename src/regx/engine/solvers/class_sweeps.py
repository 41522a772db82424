"""Coordinate descent on the rows of a wide multinomial lasso, which starts Newton's method off.

With few rows a sweep costs far less than a Hessian of every feature and class. It has no safeguard,
so a point that it does not settle is left where it was.
"""

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.block_penalty import BlockPenalty
from regx.engine.solvers.class_likelihood import ClassLikelihood
from regx.engine.solvers.stretches import Weights

MOST_SWEEPS = 300
# It stops once a sweep meets no violation over this share of the tolerance.
MARGIN = 0.5
# A sweep starts this share further on in the direction of the last.
MOMENTUM = 0.3


def swept(
    likelihood: ClassLikelihood,
    penalty: BlockPenalty,
    points: Matrix,
    weights: Weights,
    tolerance: float,
) -> Matrix:
    """From the first point. Each of the others starts straight on from the two before it."""
    rows, contrasts, problem = likelihood.rows, likelihood.contrasts, penalty.blocks.problem
    tile = rows.one_tile
    z = np.ascontiguousarray(np.vstack([rows.features(), np.ones(rows.rows)]))
    observed = 1.0 * (tile.y == np.arange(likelihood.classes)[:, None])
    factors = np.append(problem.l1_factor, 0.0), np.append(problem.l2_factor, 0.0)
    u = points.reshape(len(points), len(z), -1) @ contrasts.T
    u[1:] = u[0]
    for k, (l1, l2) in enumerate(zip(*weights, strict=True)):
        guess = 2 * u[k] - u[max(k - 2, 0)]
        guess *= np.sum(guess * u[k], axis=1, keepdims=True) > 0
        limit = MARGIN * tolerance * l1 * problem.smallest_l1_factor
        given = z, observed, tile.weights / rows.weight, l1 * factors[0], l2 * factors[1]
        if not _settle(*given, limit, guess):
            break
        u[k:] = guess
    return np.asarray(u @ contrasts).reshape(len(points), -1)


@kernel(None)
def _settle(
    z: Matrix, observed: Matrix, shares: Vector, l1: Vector, l2: Vector, limit: float, u: Matrix
) -> bool:
    """`z` is features by rows, `observed` classes by rows, and `u` features by classes."""
    classes, rows = observed.shape
    # Each sweep starts from exact residuals, so single precision is enough within it.
    single, move, mean = z.astype(np.float32), np.empty(classes), np.zeros(rows, np.float32)
    spread, before, worst = np.empty(0), u.copy(), 0.0
    for sweep in range(MOST_SWEEPS):
        chances = u.T @ z
        for i in range(rows):
            largest, total = chances[:, i].max(), 0.0
            for a in range(classes):
                chances[a, i] = np.exp(chances[a, i] - largest)
                total += chances[a, i]
            for a in range(classes):
                chances[a, i] /= total
        if sweep == 0:
            spread = (z * z) @ (np.sum(chances * (1 - chances), axis=0) * shares) / (classes - 1)
        residuals = ((observed - chances) * shares).astype(np.float32)
        weighted, rough = (chances * shares).astype(np.float32), chances.astype(np.float32)
        # A feature at zero seldom enters late, so it is tried now and then, and at the end.
        whole, worst = sweep % 4 == 0 or worst <= 3 * limit, 0.0
        for j in range(len(z)):
            if not (whole or u[j, 0]):
                continue
            column, curvature, size = single[j], spread[j] + 1e-12, 0.0
            for a in range(classes):
                pull = np.float32(0)
                for i in range(rows):
                    pull += column[i] * residuals[a, i]
                move[a] = pull + curvature * u[j, a]
                size += move[a] ** 2
            kept, change = max(1 - l1[j] / np.sqrt(size + 1e-300), 0.0) / (curvature + l2[j]), 0.0
            for a in range(classes):
                move[a], u[j, a] = kept * move[a] - u[j, a], kept * move[a]
                change += move[a] ** 2
            if change == 0:
                continue
            if not change < np.inf:
                return False
            worst = max(worst, np.sqrt(change) * (curvature + l2[j]))
            # To first order, a class's chance moves with its own predictor less their mean.
            for a in range(classes):
                own, earlier = np.float32(move[a]), np.float32(a > 0)
                for i in range(rows):
                    mean[i] = earlier * mean[i] + rough[a, i] * own
            for a in range(classes):
                own = np.float32(move[a])
                for i in range(rows):
                    residuals[a, i] -= column[i] * weighted[a, i] * (own - mean[i])
        if whole and worst <= limit:
            return True
        for j in range(len(z)):
            agreement = 0.0
            for a in range(classes):
                agreement += u[j, a] * (u[j, a] + MOMENTUM * (u[j, a] - before[j, a]))
            share = MOMENTUM if agreement > 0 and sweep else 0.0
            for a in range(classes):
                u[j, a], before[j, a] = u[j, a] + share * (u[j, a] - before[j, a]), u[j, a]
    return False
