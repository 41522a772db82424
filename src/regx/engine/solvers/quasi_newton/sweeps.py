"""Coordinate descent on sparse columns, for a lasso or an elastic net with no bounds.

With Anderson's extrapolation it takes about half as many sweeps as L-BFGS takes gradients. A
batch's points share each sweep, and one curvature for each row. It works in single precision, on
the moves from points whose gradients are exact. It has no safeguard, so L-BFGS finishes what it
does not.
"""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Matrix
from regx.engine.jit import kernel
from regx.engine.losses.sparse_loss import ColumnModel, SparseLoss, fitted_by
from regx.engine.rows.sparse_products import BATCH_SIZE, gather, interleaved, scatter, separated
from regx.engine.solvers.anderson import mixing_shares
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.quasi_newton.rounds import (
    COUPLED_SHARE,
    FIRST_ROUND_STEPS,
    MOST_COUPLED,
    PATIENCE,
)
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.weights import Weights

ANDERSON_MEMORY = 4
# Of the commonest columns' correlations.
LEAST_EIGENVALUE = 0.2
# A sweep meets violations of over this many times those that it leaves.
MET_PER_LEFT = 1.5
# Single precision can lower a violation to this share of itself.
SMALLEST_SHARE = 3e-6


class _Coordinates(NamedTuple):
    """What sets each entry's best move. All but `diagonal` are interleaved over the points."""

    diagonal: Array
    # The objective's curvature, and its negative gradient at the start as if the entry were above
    # zero, or below it.
    curvatures: Array
    above: Array
    below: Array
    # The move that brings the entry to zero.
    to_zero: Array


def suits_sweeps(problem: Problem[SparseLoss]) -> bool:
    """Return whether the penalty is plain, and the commonest columns are far from collinear.

    Sweeps crawl where they are not, and L-BFGS, which couples those columns, does not.
    """
    loss = problem.loss
    regulariser = problem.regulariser
    is_plain = regulariser.separable and not (regulariser.bounded or len(regulariser.always_in))
    if not (is_plain and loss.has_columns):
        return False
    counts = loss.counts * regulariser.live
    commonest = np.argsort(-counts, kind="stable")[:MOST_COUPLED]
    common = commonest[counts[commonest] >= COUPLED_SHARE * loss.size]
    return not len(common) or np.linalg.eigvalsh(loss.correlations(common))[0] > LEAST_EIGENVALUE


@np.errstate(over="ignore", divide="ignore", invalid="ignore")
def swept(
    model: ColumnModel,
    regulariser: Regulariser,
    starts: Matrix,
    gradients: Matrix,
    guesses: Matrix,
    batch: Weights,
    tolerance: float,
) -> Matrix:
    """Return points nearer the minima than the guesses. The exact gradients are at `starts`."""
    count, width = starts.shape
    x = model.columns
    weighted = x.data * model.weights.take(x.indices)
    diagonal = np.add.reduceat(np.append(x.data * weighted, np.float32(0)), x.indptr[:-1])
    diagonal[diagonal <= 0] = 1.0
    thresholds = np.outer(batch.l1, regulariser.on_entries(regulariser.l1_factor, 0.0))
    ridges = np.outer(batch.l2, regulariser.entry_l2_factor)
    pulls = gradients + gradients[:, -1:] * np.append(model.shift, 0.0) - ridges * starts
    by_point = diagonal + ridges, pulls - thresholds, pulls + thresholds, -starts
    coordinates = _Coordinates(
        diagonal, *(interleaved(values.astype(np.float32)) for values in by_point)
    )
    # A step times this is the violation that it removed. The intercept's is mostly rounding.
    to_violation = np.where(thresholds > 0, (diagonal + ridges) / thresholds, 0).astype(np.float32)
    # Each point's move from its start, and then the moves of the rows' predictors.
    states = np.zeros((count, sum(x.shape)), np.float32)
    states[:, :width] = guesses - starts
    states[:, width - 1] -= (guesses - starts)[:, :-1] @ model.shift
    states[:, width:] = fitted_by(x, states[:, :width])
    history = _Anderson(states.shape, width)
    lengths = []
    for sweep in range(FIRST_ROUND_STEPS):
        before = model.residuals(states[:, width:].copy())
        residuals = interleaved(before)
        moved = interleaved(states[:, :width])
        _sweep(x.indptr, x.indices, x.data, weighted, coordinates, residuals, moved)
        moves = separated(moved, count)
        steps = (moves - states[:, :width]) * to_violation
        worst = np.abs(steps).max(axis=1)
        lengths.append(np.sqrt(np.vecdot(steps, steps)))
        if sweep == 0:
            goals = np.maximum(MET_PER_LEFT * tolerance, SMALLEST_SHARE * worst)
        has_arrived = worst <= goals
        is_gaining = sweep < PATIENCE or lengths[-1] < lengths[-1 - PATIENCE] / 2
        if np.all(has_arrived) or not np.all(has_arrived | is_gaining):
            break
        states[:, :width] = moves
        before -= separated(residuals, count)
        before /= model.weights
        states[:, width:] += before
        history.extrapolate(states, steps)
    points = np.where(moves == -starts.astype(np.float32), 0.0, starts + moves)
    points[:, -1] += (points - starts)[:, :-1] @ model.shift
    is_better = (lengths[-1] <= lengths[0]) & np.isfinite(points).all(axis=1)
    return np.where(is_better[:, None], points, guesses)


class _Anderson:
    """Anderson's extrapolation of several points, from their last few states and steps."""

    def __init__(self, shape: tuple[int, ...], width: int) -> None:
        count, length = shape
        self._count = 0
        self._states = np.empty((count, ANDERSON_MEMORY, length), np.float32)
        self._steps = np.empty((count, ANDERSON_MEMORY, width), np.float32)
        self._cross = np.empty((count, ANDERSON_MEMORY, ANDERSON_MEMORY))

    def extrapolate(self, states: Array, steps: Array) -> None:
        """Note a sweep, and replace each state by the recent mix whose steps cancel best."""
        slot = self._count % ANDERSON_MEMORY
        self._count += 1
        held = min(self._count, ANDERSON_MEMORY)
        self._states[:, slot] = states
        self._steps[:, slot] = steps
        products = np.vecdot(self._steps[:, :held], steps[:, None])
        self._cross[:, slot, :held] = self._cross[:, :held, slot] = products
        shares = mixing_shares(self._cross[:, :held, :held]).astype(np.float32)
        np.matmul(shares[:, None], self._states[:, :held], out=states[:, None])


@kernel(None)
def _sweep(
    starts: Array,
    rows: Array,
    values: Array,
    weighted: Array,
    coordinates: _Coordinates,
    residuals: Array,
    moves: Array,
) -> None:
    """Give each entry in turn its best move, and keep the rows' `residuals` in step."""
    diagonal, curvatures, above, below, to_zero = coordinates
    pulls = np.zeros(BATCH_SIZE, np.float32)
    falls = np.zeros(BATCH_SIZE, np.float32)
    for j in range(len(diagonal)):
        gather(rows, values, residuals, pulls, starts[j], starts[j + 1])
        has_moved = False
        for k in range(moves.shape[1]):
            pull = pulls[k] + diagonal[j] * moves[j, k]
            least = (pull + above[j, k]) / curvatures[j, k]
            most = (pull + below[j, k]) / curvatures[j, k]
            move = min(max(to_zero[j, k], least), most)
            falls[k] = moves[j, k] - move
            moves[j, k] = move
            has_moved |= falls[k] != 0
        if has_moved:
            scatter(rows, weighted, residuals, falls, starts[j], starts[j + 1])
