"""What L-BFGS holds for each point, and the compiled `survey` that brings it up to date.

An entry is smooth if it is clear of zero and of its bounds. The compiled loops first treat every
entry as ungrouped, which vectorises, and then correct the few that are in groups.
"""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.regulariser import Regulariser


class Entries(NamedTuple):
    """The penalty l1 sum_b |multiplier u|_b + l2 sum(l2_factor u^2) / 2, within bounds."""

    # Zero where there is no L1 term.
    multiplier: Vector
    l2_factor: Vector
    low: Vector
    high: Vector
    # Each entry's block. A block's entries follow one another.
    blocks: Index
    # The first entry, and the one past the last, of each penalised block that has several.
    firsts: Array
    lasts: Array
    # `multiplier`, but zero in groups.
    alone: Vector
    # What an entry's violation is measured by.
    weights: Vector

    @staticmethod
    def of(regulariser: Regulariser, *, has_l1: bool) -> "Entries":
        """Lay out a regulariser by entry. Its features must be live, and in block order."""
        blocks = regulariser.entry_blocks
        # The intercept is one more block, with no penalty.
        sizes = np.append(blocks.sizes, regulariser.contrasts)
        penalised = np.append(blocks.penalised, False)
        unit = np.append(blocks.multiplier, np.ones(regulariser.contrasts))
        multiplier = unit * penalised.repeat(sizes)
        is_group = (sizes > 1) & penalised & has_l1
        # An unsigned index needs no check for wrapping round.
        starts = np.append(0, sizes.cumsum()).astype(np.uint64)
        return Entries(
            multiplier=multiplier,
            l2_factor=regulariser.entry_l2_factor,
            low=regulariser.on_entries(regulariser.low, -np.inf),
            high=regulariser.on_entries(regulariser.high, np.inf),
            blocks=np.arange(len(sizes)).repeat(sizes),
            firsts=starts[:-1][is_group],
            lasts=starts[1:][is_group],
            alone=multiplier * ~is_group.repeat(sizes),
            weights=1 / unit if has_l1 else np.ones(len(unit)),
        )


class State(NamedTuple):
    """The working arrays of L-BFGS, each with a row for each point."""

    points: Matrix
    gradients: Matrix
    # The direction in which the whole objective, with its penalty, falls fastest.
    steepest: Matrix
    # 1 for an entry that takes the quasi-Newton step.
    smooth: Array
    # A group's penalty has the Hessian diag(bends) - radials radials'.
    bends: Matrix
    radials: Matrix
    # The latest steps and the falls of the gradient along them, in a ring; and how many there were.
    past_steps: Array
    falls: Array
    counts: Index
    # The inverse of the coupled block of the Hessian, on its smooth entries.
    inverses: Array
    # The share of its next step that a point takes.
    lengths: Vector

    @staticmethod
    def at(points: Matrix, pairs: int, coupled: int) -> "State":
        """Return the state at these points, with room to remember so many `pairs` of steps."""
        count, width = points.shape
        return State(
            points=points.copy(),
            gradients=np.zeros(points.shape),
            steepest=np.zeros(points.shape),
            smooth=np.zeros(points.shape, np.float32),
            bends=np.zeros(points.shape),
            radials=np.zeros(points.shape),
            past_steps=np.zeros((count, pairs, width), np.float32),
            falls=np.zeros((count, pairs, width), np.float32),
            counts=np.zeros(count, np.int64),
            inverses=np.zeros((count, coupled, coupled)),
            lengths=np.ones(count),
        )


@kernel(None)
def survey(
    state: State, entries: Entries, l1: Vector, l2: Vector, diagonal: Matrix, moving: Index
) -> tuple[Vector, Vector]:
    """Write each point's `steepest` direction, its smooth entries and its groups' curvature.

    Return each point's largest violation, and the sum of its violations, which falls more steadily.
    """
    worst = np.zeros(len(moving))
    totals = np.zeros(len(moving))
    weights = entries.weights
    alone = entries.alone
    l2_factor = entries.l2_factor
    low = entries.low
    high = entries.high
    for i, k in enumerate(moving):
        u = state.points[k]
        g = state.gradients[k]
        steepest = state.steepest[k]
        smooth = state.smooth[k]
        curvature = diagonal[k]
        l1_weight = l1[k]
        l2_weight = l2[k]
        for j in range(len(u)):
            pull = g[j] - l2_weight * l2_factor[j] * u[j]
            threshold = l1_weight * alone[j]
            up = pull - (threshold if u[j] >= 0 else -threshold)
            down = pull + (threshold if u[j] <= 0 else -threshold)
            rising = (up > 0) & (u[j] < high[j])
            falling = (down < 0) & (u[j] > low[j])
            steepest[j] = (up if rising else 0.0) + (down if falling else 0.0)
            # An entry is not smooth if a step of its own would take it to zero or to a bound.
            next_u = u[j] + steepest[j] / curvature[j]
            inside = (low[j] < min(u[j], next_u)) & (max(u[j], next_u) < high[j])
            inside &= curvature[j] < np.inf
            smooth[j] = inside & ((threshold == 0) | (np.sign(u[j]) * next_u > 0))
        _survey_groups(state, entries, k, l1_weight, l2_weight, curvature)
        largest = np.int64(0)
        total = 0.0
        for j in range(len(u)):
            size = abs(steepest[j]) * weights[j]
            # Sizes compare as their bits do, and a maximum of whole numbers vectorises.
            largest = np.maximum(largest, np.float64(size).view(np.int64))
            total = total + size
        worst[i] = np.int64(largest).view(np.float64)
        totals[i] = total
    return worst, totals


@kernel(None, inner=True)
def _survey_groups(
    state: State, entries: Entries, k: int, l1: float, l2: float, curvature: Vector
) -> None:
    """Put right what `survey` wrote for point k's entries that are in groups."""
    u = state.points[k]
    g = state.gradients[k]
    steepest = state.steepest[k]
    smooth = state.smooth[k]
    m = entries.multiplier
    l2_factor = entries.l2_factor
    bends = state.bends[k]
    radials = state.radials[k]
    for first, last in zip(entries.firsts, entries.lasts):  # noqa: B905
        size = pull = room = 0.0
        for j in range(first, last):
            steepest[j] = g[j] - l2 * l2_factor[j] * u[j]
            size = size + (m[j] * u[j]) ** 2
            pull = pull + (steepest[j] / m[j]) ** 2
        inverse = 1 / np.sqrt(size) if size else 0.0
        # At zero, the penalty takes its share of the pull, whichever way that points.
        kept = 1.0 if size or not pull else max(1 - l1 / np.sqrt(pull), 0.0)
        radial = np.sqrt(l1 * inverse) * inverse
        for j in range(first, last):
            bends[j] = l1 * inverse * m[j] ** 2
            radials[j] = radial * m[j] ** 2 * u[j]
            steepest[j] = kept * steepest[j] - bends[j] * u[j]
            room += curvature[j] * u[j] ** 2 - steepest[j] ** 2 / curvature[j]
        # It is smooth if a step of its own would be shorter than it is.
        for j in range(first, last):
            smooth[j] = room > 0
