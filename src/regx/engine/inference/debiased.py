"""Effects where the rows are too few to fit every feature: the debiased lasso.

The lasso's estimate is corrected along what the other features leave of the effect's own column
(Zhang and Zhang 2014; van de Geer et al. 2014). Its residuals are first enlarged for the features
that it kept, so the errors also count what the lasso missed.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.inference.estimates import Estimates
from regx.engine.inference.features import Features
from regx.engine.inference.sandwich import Influence, Units, spread
from regx.engine.path import CoefficientPath
from regx.engine.rows.blocks import Block, Rows
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quadratic import Quadratic
from regx.engine.solvers.solve import solve

# A column is explained by so many of those most like it, and by those that the lasso kept.
NEIGHBOURS = 100
# What is left of it may correlate with them by this share of the most that chance would give.
CHANCE_SHARE = 0.4
SCALE_STEPS, BATCH = 3, 128


def debiased(
    features: Features, rows: Rows, units: Sequence[Units], lasso: CoefficientPath, contrasts: Any
) -> Estimates:
    """`contrasts` is sparse, with a row for each, on the preparation's features."""
    point = np.append(lasso.coefficients[0, features.kept] * features.scale, lasso.at_mean)
    model, on_points = features.at(point), features.on_points(contrasts)
    block = Block.joined([own for _, own in rows.map(_used_rows, units[0].labels)])
    chunks = [(own.along(features.onto.T)[1], own.curvatures) for own in model.chunks(block)]
    x, weights = map(np.hstack, zip(*chunks, strict=True))
    # The last is the intercept's, which every feature is centred against.
    ones, support = x[-1], np.flatnonzero(point[:-1])
    means = x[:-1] @ ones / (ones @ ones)
    x = x[:-1] - np.outer(means, ones)
    x /= (lengths := np.maximum(np.linalg.norm(x, axis=1), 1e-150))[:, None]
    leverages = np.sum(scipy.linalg.orth(np.vstack([x[support], ones]).T) ** 2, axis=1)
    left = max(1 - np.average(leverages, weights=weights), 1 / len(weights))
    penalty = CHANCE_SHARE * math.sqrt(2 * math.log(len(x) + 1) / len(weights))
    if x.shape[1] > len(x):
        x = np.ascontiguousarray(np.transpose(np.linalg.qr(x.T, mode="r")))
    unscale = scipy.sparse.diags_array(1 / lengths)
    wanted = scipy.sparse.csr_array(on_points[:, :-1] @ unscale)
    batches = [wanted[start : start + BATCH] for start in range(0, wanted.shape[0], BATCH)]
    task = partial(_directions, x, support, penalty)
    found = rows.pool.local().map(task, batches, "Debiasing", len(batches))
    directions = scipy.sparse.vstack(list(found)) @ unscale / left
    directions = scipy.sparse.hstack([directions, -(directions @ means)[:, None]], format="csr")
    influence = Influence(model, directions @ features.onto.T)
    step, variance, freedom, expected = spread(influence, rows, units)
    variance = features.at_least_expected(variance, expected)
    unbounded = np.zeros(len(step), dtype=bool)
    value = on_points @ point + step
    return Estimates(value, np.sqrt(variance), freedom, unbounded, kkt=lasso.max_kkt)


def _used_rows(block: Block, labels: Index) -> Block:
    return block.take(np.flatnonzero(labels >= 0))


def _directions(x: Matrix, support: Index, penalty: float, contrasts: Any) -> Any:
    """A sparse row for each contrast. `x` has a row of length 1 for each feature."""
    found = scipy.sparse.lil_array(contrasts.shape)
    leaders = np.asarray(abs(contrasts).argmax(axis=1)).ravel()
    likeness, most = np.abs(x[leaders] @ x.T), min(NEIGHBOURS, len(x) - 1)
    for k, (leader, contrast) in enumerate(zip(leaders, contrasts.toarray(), strict=True)):
        if not contrast[leader]:
            continue
        nearest = np.argpartition(-likeness[k], most)[: most + 1]
        others = np.setdiff1d(np.concatenate([nearest, support, np.flatnonzero(contrast)]), leader)
        # In these columns the contrast is the leader's coefficient.
        shifts = contrast[others] / contrast[leader]
        slopes = _scaled_lasso(x[others] - np.outer(shifts, x[leader]), x[leader], penalty)
        columns = np.append(others[slopes != 0], leader)
        direction = np.append(-slopes[slopes != 0], 1 + slopes @ shifts)
        overlap = max(direction @ x[columns] @ x[leader], 1e-12)
        found[k, columns] = direction * contrast[leader] / overlap
    return found.tocsr()


def _scaled_lasso(x: Matrix, y: Vector, penalty: float) -> Vector:
    """Slopes for the rows of x, at a penalty in proportion to what they leave of y."""
    lengths, count = np.linalg.norm(x, axis=1), len(x)
    if not count:
        return np.zeros(0)
    live, ones = lengths > 1e-9, np.ones(count)
    multiplier = live / np.maximum(lengths, 1e-9)
    z = np.ascontiguousarray(x.T * multiplier)
    loss = Quadratic(y @ z, 1.0, 1.0, len(y), live, 0 * ones, z.T @ z, None, None, lambda: (z, y))
    numbers = np.arange(count)
    problem = Problem(loss, True, ones, ones, -np.inf * ones, np.inf * ones, numbers, numbers)
    u = np.zeros(count)
    for _ in range(SCALE_STEPS):
        l1 = np.array([penalty * np.linalg.norm(y - z @ u)])
        u = solve(problem, l1, np.zeros(1), start=u).on(numbers)[0]
    return np.asarray(u * multiplier)
