"""What `quasi_newton` holds for each point, and the compiled survey that brings it up to date.

A gradient is the direction in which the loss falls. Like the other compiled parts, the survey first
treats every entry as a block by itself, in loops that vectorise, and then puts right the few that
are in groups.
"""

from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.block_penalty import BlockPenalty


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
    def of(penalty: BlockPenalty, has_l1: bool) -> "Entries":
        """Its blocks must be in order."""
        blocks = penalty.on_points
        multiplier = blocks.multiplier * blocks.penalised.repeat(blocks.sizes)
        grouped = (blocks.sizes > 1) & blocks.penalised & has_l1
        # An unsigned index needs no check for wrapping round.
        starts = blocks.starts.astype(np.uint64)
        return Entries(
            multiplier,
            penalty.l2_factor,
            *penalty.bounds,
            np.arange(len(blocks.sizes)).repeat(blocks.sizes),
            starts[:-1][grouped],
            starts[1:][grouped],
            multiplier * ~grouped.repeat(blocks.sizes),
            1 / blocks.multiplier if has_l1 else np.ones(len(multiplier)),
        )


class State(NamedTuple):
    """Each array has a row for each point."""

    points: Matrix
    gradients: Matrix
    # The steepest descent of the whole objective.
    descents: Matrix
    # 1 for an entry that takes the quasi-Newton step.
    smooth: Array
    # A group's penalty has the Hessian diag(bends) - radials radials'.
    bends: Matrix
    radials: Matrix
    # The latest steps and the falls of the gradient along them, in a ring; and how many there were.
    moves: Array
    falls: Array
    counts: Index
    inverses: Array
    # The share of its next step that a point takes.
    lengths: Vector

    @staticmethod
    def at(points: Matrix, pairs: int, coupled: int) -> "State":
        count, width = points.shape
        by_entry = np.zeros((4, count, width))
        history = np.zeros((2, count, pairs, width), np.float32)
        smooth, inverses = np.zeros(points.shape, np.float32), np.zeros((count, coupled, coupled))
        given = points.copy(), *by_entry[:2], smooth, *by_entry[2:], *history
        return State(*given, np.zeros(count, np.int64), inverses, np.ones(count))  # type: ignore


@kernel(None)
def survey(
    state: State, entries: Entries, l1: Vector, l2: Vector, diagonal: Matrix, moving: Index
) -> tuple[Vector, Vector]:
    """Write each point's descent, smooth entries and groups' curvature.

    Return their largest violations, and the sums of them all, which fall more steadily.
    """
    worst, totals, weights = np.zeros(len(moving)), np.zeros(len(moving)), entries.weights
    alone, l2_factor, low, high = entries.alone, entries.l2_factor, entries.low, entries.high
    for place, k in enumerate(moving):
        u, g, descent = state.points[k], state.gradients[k], state.descents[k]
        smooth, curvature, l1_weight, l2_weight = state.smooth[k], diagonal[k], l1[k], l2[k]
        for j in range(len(u)):
            pull, threshold = g[j] - l2_weight * l2_factor[j] * u[j], l1_weight * alone[j]
            up = pull - (threshold if u[j] >= 0 else -threshold)
            down = pull + (threshold if u[j] <= 0 else -threshold)
            rising, falling = (up > 0) & (u[j] < high[j]), (down < 0) & (u[j] > low[j])
            descent[j] = (up if rising else 0.0) + (down if falling else 0.0)
            # An entry is not smooth if a step of its own would take it to zero or to a bound.
            next_u = u[j] + descent[j] / curvature[j]
            inside = (low[j] < min(u[j], next_u)) & (max(u[j], next_u) < high[j])
            inside &= curvature[j] < np.inf
            smooth[j] = inside & ((threshold == 0) | (np.sign(u[j]) * next_u > 0))
        _survey_groups(state, entries, k, l1_weight, l2_weight, curvature)
        largest, total = np.int64(0), 0.0
        for j in range(len(u)):
            size = abs(descent[j]) * weights[j]
            # Sizes compare as their bits do, and a maximum of whole numbers vectorises.
            largest, total = np.maximum(largest, np.float64(size).view(np.int64)), total + size
        worst[place], totals[place] = np.int64(largest).view(np.float64), total
    return worst, totals


@kernel(None, inner=True)
def _survey_groups(
    state: State, entries: Entries, k: int, l1: float, l2: float, curvature: Vector
) -> None:
    u, g, descent, smooth = state.points[k], state.gradients[k], state.descents[k], state.smooth[k]
    m, l2_factor, bends, radials = (
        entries.multiplier,
        entries.l2_factor,
        state.bends[k],
        state.radials[k],
    )
    for first, last in zip(entries.firsts, entries.lasts):  # noqa: B905
        size = pull = room = 0.0
        for j in range(first, last):
            descent[j] = g[j] - l2 * l2_factor[j] * u[j]
            size, pull = size + (m[j] * u[j]) ** 2, pull + (descent[j] / m[j]) ** 2
        inverse = 1 / np.sqrt(size) if size else 0.0
        # At zero, the penalty takes its share of the pull, whichever way that points.
        kept = 1.0 if size or not pull else max(1 - l1 / np.sqrt(pull), 0.0)
        radial = np.sqrt(l1 * inverse) * inverse
        for j in range(first, last):
            bends[j], radials[j] = l1 * inverse * m[j] ** 2, radial * m[j] ** 2 * u[j]
            descent[j] = kept * descent[j] - bends[j] * u[j]
            room += curvature[j] * u[j] ** 2 - descent[j] ** 2 / curvature[j]
        # It is smooth if a step of its own would be shorter than it is.
        for j in range(first, last):
            smooth[j] = room > 0
