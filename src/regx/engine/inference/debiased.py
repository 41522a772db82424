"""Effects where the rows are too few to fit every feature: the debiased lasso.

The lasso's estimate is corrected along the residual of the effect's column on the other features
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
from regx.engine.inference.fitted_rows import RowModel, used_rows
from regx.engine.inference.sandwich import Influence, Units, spread
from regx.engine.path import CoefficientPath
from regx.engine.pool import Pool
from regx.engine.rows.blocks import Block, Rows
from regx.engine.solvers.solve import lasso_solver

# A column is regressed on this many of its most correlated features, and on the lasso's support.
NEIGHBOURS = 100
# That regression's penalty, as a share of the largest correlation that chance would give.
CHANCE_SHARE = 0.4
# How often that lasso is solved, each time with a penalty scaled to the last one's residuals.
SCALE_STEPS = 3
CONTRASTS_PER_TASK = 128


def debiased(
    features: Features, rows: Rows, units: Sequence[Units], lasso: CoefficientPath, contrasts: Any
) -> Estimates:
    """Estimate each row of `contrasts`, a sparse matrix on the preparation's features."""
    point = np.append(lasso.coefficients[0, features.kept] * features.scale, lasso.at_mean)
    model = features.at(point)
    contrasts = features.on_points(contrasts)
    block = Block.joined([used for _, used in rows.map(used_rows, units[0].labels)])
    x, curvatures = _weighted_features(features, model, block)
    support = np.flatnonzero(point[:-1])
    directions = _directions(x, curvatures, support, contrasts[:, :-1], rows.pool.local())
    influence = Influence(model, directions @ features.onto.T)
    correction, variance, freedom, expected = spread(influence, rows, units)
    return Estimates(
        value=contrasts @ point + correction,
        error=np.sqrt(features.at_least_expected(variance, expected)),
        freedom=freedom,
        unbounded=np.zeros(len(correction), dtype=bool),
        kkt=lasso.max_kkt,
    )


def _weighted_features(features: Features, model: RowModel, block: Block) -> tuple[Matrix, Vector]:
    """Return the weighted features by rows x, with x x' the Hessian, and the rows' curvatures."""
    columns = []
    curvatures = []
    for chunk in model.chunks(block):
        columns.append(chunk.along(features.onto.T).root_shares)
        curvatures.append(chunk.curvatures)
    return np.hstack(columns), np.hstack(curvatures)


def _directions(x: Matrix, curvatures: Vector, support: Index, contrasts: Any, pool: Pool) -> Any:
    """Return a sparse approximation to H^-1 c for each contrast c, where H is the Hessian.

    `x` is from `_weighted_features`, and `support` has the features that the lasso kept.
    """
    intercept = x[-1]
    means = x[:-1] @ intercept / (intercept @ intercept)
    x = x[:-1] - np.outer(means, intercept)
    lengths = np.maximum(np.linalg.norm(x, axis=1), 1e-150)
    x /= lengths[:, None]
    width, count = x.shape
    leverages = np.sum(scipy.linalg.orth(np.vstack([x[support], intercept]).T) ** 2, axis=1)
    residual_share = max(1 - np.average(leverages, weights=curvatures), 1 / count)
    penalty = CHANCE_SHARE * math.sqrt(2 * math.log(width + 1) / count)
    if count > width:
        # Only the features' cross-products matter, and their triangular factor is smaller.
        x = np.ascontiguousarray(np.transpose(np.linalg.qr(x.T, mode="r")))

    unscale = scipy.sparse.diags_array(1 / lengths)
    contrasts = scipy.sparse.csr_array(contrasts @ unscale)
    starts = range(0, contrasts.shape[0], CONTRASTS_PER_TASK)
    batches = [contrasts[start : start + CONTRASTS_PER_TASK] for start in starts]
    task = partial(_residual_directions, x, support, penalty)
    directions = scipy.sparse.vstack(list(pool.map(task, batches, "Debiasing", len(batches))))
    directions = directions @ unscale / residual_share
    return scipy.sparse.hstack([directions, -(directions @ means)[:, None]], format="csr")


def _residual_directions(x: Matrix, support: Index, penalty: float, contrasts: Any) -> Any:
    """Return each contrast's debiasing direction, from a nodewise lasso regression.

    `x` has a row of length 1 for each feature. The contrast's "leader" is the feature that it
    weighs most. The others are reparametrised so that the leader's coefficient is the contrast, and
    the direction is the combination of features that gives the leader's residual on them.
    """
    directions = scipy.sparse.lil_array(contrasts.shape)
    leaders = np.asarray(abs(contrasts).argmax(axis=1)).ravel()
    likeness = np.abs(x[leaders] @ x.T)
    neighbours = min(NEIGHBOURS, len(x) - 1)
    for k, (leader, contrast) in enumerate(zip(leaders, contrasts.toarray(), strict=True)):
        if not contrast[leader]:
            continue
        nearest = np.argpartition(-likeness[k], neighbours)[: neighbours + 1]
        others = np.setdiff1d(np.concatenate([nearest, support, np.flatnonzero(contrast)]), leader)
        shifts = contrast[others] / contrast[leader]
        slopes = _scaled_lasso(x[others] - np.outer(shifts, x[leader]), x[leader], penalty)
        columns = np.append(others[slopes != 0], leader)
        direction = np.append(-slopes[slopes != 0], 1 + slopes @ shifts)
        with_leader = max(direction @ x[columns] @ x[leader], 1e-12)
        directions[k, columns] = direction * contrast[leader] / with_leader
    return directions.tocsr()


def _scaled_lasso(x: Matrix, y: Vector, penalty: float) -> Vector:
    """Return the lasso's slopes of y on the rows of x, at `penalty` times its residual's length."""
    if not len(x):
        return np.zeros(0)
    lengths = np.linalg.norm(x, axis=1)
    live = lengths > 1e-9
    multiplier = live / np.maximum(lengths, 1e-9)
    z = np.ascontiguousarray(x.T * multiplier)
    lasso = lasso_solver(z, y, live)
    u = np.zeros(len(x))
    for _ in range(SCALE_STEPS):
        u = lasso(penalty * float(np.linalg.norm(y - z @ u)), u)
    return np.asarray(u * multiplier)
