"""Coordinate descent on the rows of a wide multinomial lasso, which starts Newton's method off.

With few rows a sweep costs far less than a Hessian of every feature and class. It has no safeguard,
so a point that it does not settle is left where it was.
"""

from typing import cast

import numpy as np

from regx.engine.arrays import Array, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.losses.class_likelihood import ClassLikelihood
from regx.engine.losses.tiled_loss import TiledLoss
from regx.engine.solvers.anderson import DAMPING, shares_in_kernel
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.weights import Weights

MOST_SWEEPS = 300
# It stops once a sweep meets no violation over this share of the tolerance.
MARGIN = 0.5
ANDERSON_MEMORY = 8


def swept(problem: Problem[TiledLoss], points: Matrix, batch: Weights, tolerance: float) -> Matrix:
    """Return starting points for Newton's method, by coordinate descent at each weight."""
    loss = cast(ClassLikelihood, problem.loss)
    regulariser = problem.regulariser
    tile = loss.one_tile()
    z = np.ascontiguousarray(np.vstack([loss.features(), np.ones(loss.row_count)]))
    observed = 1.0 * (tile.y == np.arange(len(loss.coding))[:, None])
    shares = tile.weights / loss.weight
    l1_factor = np.append(regulariser.l1_factor, 0.0)
    l2_factor = np.append(regulariser.l2_factor, 0.0)
    u = loss.by_feature(points)
    u[1:] = u[0]
    for k, (l1, l2) in enumerate(zip(batch.l1, batch.l2, strict=True)):
        guess = 2 * u[k] - u[max(k - 2, 0)]
        guess *= np.sum(guess * u[k], axis=1, keepdims=True) > 0
        limit = MARGIN * tolerance * l1 * regulariser.smallest_l1_factor
        if not _settle(z, observed, shares, l1 * l1_factor, l2 * l2_factor, limit, guess):
            break
        u[k:] = guess
    return np.asarray(u @ loss.coding).reshape(len(points), -1)


@kernel(None)
def _settle(
    z: Matrix, observed: Matrix, shares: Vector, l1: Vector, l2: Vector, limit: float, u: Matrix
) -> bool:
    """Run coordinate descent on u in place; return whether every violation fell within `limit`.

    `z` is features by rows, `observed` classes by rows, and `u` features by classes.
    """
    classes, rows = observed.shape
    # Each sweep starts from exact residuals, so single precision is enough within it.
    z32 = z.astype(np.float32)
    mean = np.zeros(rows, np.float32)
    spread = np.empty(0)
    ends = np.empty((ANDERSON_MEMORY, len(z), classes))
    moves = np.empty((ANDERSON_MEMORY, len(z), classes))
    cross = np.empty((ANDERSON_MEMORY, ANDERSON_MEMORY))
    worst = 0.0
    for sweep in range(MOST_SWEEPS):
        chances = u.T @ z
        for i in range(rows):
            largest = chances[:, i].max()
            total = 0.0
            for a in range(classes):
                chances[a, i] = np.exp(chances[a, i] - largest)
                total += chances[a, i]
            for a in range(classes):
                chances[a, i] /= total
        if sweep == 0:
            spread = (z * z) @ (np.sum(chances * (1 - chances), axis=0) * shares) / (classes - 1)
        residuals = ((observed - chances) * shares).astype(np.float32)
        weighted = (chances * shares).astype(np.float32)
        chances32 = chances.astype(np.float32)
        # A feature at zero seldom enters late, so it is tried now and then, and at the end.
        tries_all = sweep % 4 == 0 or worst <= 3 * limit
        worst = 0.0
        slot = sweep % ANDERSON_MEMORY
        moves[slot] = 0.0
        for j in range(len(z)):
            if not (tries_all or u[j, 0]):
                continue
            column = z32[j]
            move = moves[slot, j]
            curvature = spread[j] + 1e-12
            size = 0.0
            for a in range(classes):
                pull = np.float32(0)
                for i in range(rows):
                    pull += column[i] * residuals[a, i]
                move[a] = pull + curvature * u[j, a]
                size += move[a] ** 2
            kept = max(1 - l1[j] / np.sqrt(size + 1e-300), 0.0) / (curvature + l2[j])
            change = 0.0
            for a in range(classes):
                new = kept * move[a]
                move[a] = new - u[j, a]
                u[j, a] = new
                change += move[a] ** 2
            if change == 0:
                continue
            if not change < np.inf:
                return False
            worst = max(worst, np.sqrt(change) * (curvature + l2[j]))
            # To first order, a class's chance moves with its own predictor less their mean.
            for a in range(classes):
                shift = np.float32(move[a])
                earlier = np.float32(a > 0)
                for i in range(rows):
                    mean[i] = earlier * mean[i] + chances32[a, i] * shift
            for a in range(classes):
                shift = np.float32(move[a])
                for i in range(rows):
                    residuals[a, i] -= column[i] * weighted[a, i] * (shift - mean[i])
        if tries_all and worst <= limit:
            return True
        _extrapolate(u, ends, moves, cross, sweep)
    return False


@kernel(None, inner=True)
def _extrapolate(u: Matrix, ends: Array, moves: Array, cross: Matrix, sweep: int) -> None:
    """Note where a sweep ended, and take Anderson's step in the features that it does not flip."""
    slot = sweep % ANDERSON_MEMORY
    count = min(sweep + 1, ANDERSON_MEMORY)
    steps = moves.reshape(ANDERSON_MEMORY, -1)
    for other in range(count):
        cross[slot, other] = cross[other, slot] = steps[slot] @ steps[other]
    ends[slot] = u
    shares = shares_in_kernel(cross, count, DAMPING)
    mixed = (shares @ ends[:count].reshape(count, -1)).reshape(u.shape)
    for j in range(len(u)):
        agreement = 0.0
        for a in range(u.shape[1]):
            agreement += mixed[j, a] * u[j, a]
        for a in range(u.shape[1] if agreement > 0 else 0):
            u[j, a] = mixed[j, a]
