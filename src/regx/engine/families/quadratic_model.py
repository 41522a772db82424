"""From the moments of prepared rows to the problem that the solvers take."""

from dataclasses import replace

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.jit import MATRIX, MATRIX_IN, VECTOR, VECTOR_IN, VOID, kernel
from regx.engine.rows.moments import Moments
from regx.engine.rows.samples import Sample
from regx.engine.rows.scatter import SparseMoments
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quadratic import Quadratic
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation


def quadratic_problem(
    preparation: Preparation, features: Moments, sample: Sample, constraints: Constraints
) -> Problem:
    """Least squares on the features, each divided by the deviation that the preparation learned."""
    problem = scaled_problem(preparation, features, sample, constraints)
    multiplier, x, y = _multiplier(preparation), None, None
    if isinstance(features, SparseMoments):
        xty = features.scatter.times(np.eye(1, len(multiplier), problem.width))[0, :-1]
        xty *= multiplier[:-1] * multiplier[-1]
    elif features.gram is None:
        x, y, xty = _scaled_rows(features, multiplier)
    else:
        xty = features.gram[-1, :-1] * multiplier[:-1] * multiplier[-1]
    loss = replace(
        problem.loss,
        xty=xty,
        y_norm=float(np.sqrt(max(features.squares[-1], 0.0) / features.weight)),
        x=x,
        y=y,
    )
    return replace(problem, loss=loss)


def scaled_problem(
    preparation: Preparation, features: Moments, sample: Sample, constraints: Constraints
) -> Problem:
    """The same with a target of zero, for a family to put its own in."""
    live, multiplier = preparation.deviation > 0, _multiplier(preparation)
    unit = np.where(live, preparation.deviation, 1.0)
    cross = scatter = None
    if isinstance(features, SparseMoments):
        scatter = features.scatter.take(np.arange(len(live)), multiplier[:-1])
    elif features.gram is not None:
        cross = features.gram[:-1, :-1] * multiplier[:-1]
        cross *= multiplier[:-1, None]

    def factorise() -> tuple[Matrix, Vector]:
        exact = features if cross is None else preparation.apply(sample.factored().moments())
        return _scaled_rows(exact, multiplier)[:2]

    loss = Quadratic(
        xty=np.zeros(len(live)),
        y_norm=0.0,
        weight=features.weight,
        size=features.size,
        live=live,
        offset_ratio=np.abs(preparation.mean) / unit * live,
        cross=cross,
        x=None,
        y=None,
        factorise=None if preparation.basis.compressed else factorise,
        height=features.rows if cross is None and scatter is None else None,
        scatter=scatter,
    )
    ids = slice(None) if preparation.mapping is None else preparation.ids
    return Problem(
        loss,
        standardised=preparation.standardised,
        penalty_scale=np.where(live, preparation.scale / unit, 1.0),
        factor=constraints.factor[ids],
        low=np.where(live, constraints.low[ids] * unit, 0.0),
        high=np.where(live, constraints.high[ids] * unit, 0.0),
        groups=constraints.groups[ids],
        blocks=np.where(
            constraints.blocks[ids] < 0, preparation.blocks, -1 - constraints.blocks[ids]
        ),
    )


def _multiplier(preparation: Preparation) -> Vector:
    """What gives each feature a length of 1. The target, which is last, keeps its units."""
    live = preparation.deviation > 0
    unit = np.append(np.where(live, preparation.deviation, 1.0), 1.0)
    return np.asarray(1 / np.sqrt(preparation.centre.weight) / unit * np.append(live, True))


def _scaled_rows(moments: Moments, multiplier: Vector) -> tuple[Matrix, Vector, Vector]:
    """The pieces, scaled and stacked, as x and y; and x'y."""
    height, width = sum(len(piece) for piece in moments.pieces), len(multiplier) - 1
    x, y, xty, start = np.empty((height, width)), np.empty(height), np.zeros(width), 0
    for piece in moments.pieces:
        _scale(np.ascontiguousarray(piece), multiplier, x[start:], y[start:], xty)
        start += len(piece)
    return x, y, xty


@kernel(VOID(MATRIX_IN, VECTOR_IN, MATRIX, VECTOR, VECTOR))
def _scale(piece: Matrix, multiplier: Vector, x: Matrix, y: Vector, xty: Vector) -> None:
    for i in range(len(piece)):
        source, row = piece[i], x[i]
        y[i] = target = source[-1] * multiplier[-1]
        for j in range(len(row)):
            row[j] = scaled = source[j] * multiplier[j]
            xty[j] += target * scaled
