"""The compiled parts of `quasi_newton`: survey a point, propose a step, and judge it.

Each first treats every entry as a block by itself, in loops that vectorise, and then puts right
the few that are in groups. A gradient is the direction in which the loss falls.
"""

import math
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.block_penalty import BlockPenalty

OVERSHOOT = 20.0
# A point whose step is refused even at this share of its length forgets its past steps.
SHORTEST = 1e-10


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
        smooth, curvature, one, two = state.smooth[k], diagonal[k], l1[k], l2[k]
        for j in range(len(u)):
            pull, threshold = g[j] - two * l2_factor[j] * u[j], one * alone[j]
            up = pull - (threshold if u[j] >= 0 else -threshold)
            down = pull + (threshold if u[j] <= 0 else -threshold)
            rising, falling = (up > 0) & (u[j] < high[j]), (down < 0) & (u[j] > low[j])
            descent[j] = (up if rising else 0.0) + (down if falling else 0.0)
            # An entry is not smooth if a step of its own would take it to zero or to a bound.
            next_u = u[j] + descent[j] / curvature[j]
            inside = (low[j] < min(u[j], next_u)) & (max(u[j], next_u) < high[j])
            inside &= curvature[j] < np.inf
            smooth[j] = inside & ((threshold == 0) | (np.sign(u[j]) * next_u > 0))
        _survey_groups(state, entries, k, one, two, curvature)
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


@kernel(None, inner=True)
def _first_guess(
    state: State, entries: Entries, k: int, curvature: Vector, coupled: Index, q: Array, out: Array
) -> None:
    """out = q over the first guess at the Hessian, on the smooth entries."""
    bends, radials, smooth = state.bends[k], state.radials[k], state.smooth[k]
    for j in range(len(q)):
        out[j] = smooth[j] * q[j] / np.float32(curvature[j])
    for first, last in zip(entries.firsts, entries.lasts):  # noqa: B905
        if not (smooth[first] and bends[first]):
            continue
        # Sherman and Morrison's formula, with its divisor as a sum that does not cancel.
        along = left = 0.0
        for j in range(first, last):
            inverse = 1 / (curvature[j] + bends[j])
            along += radials[j] * q[j] * inverse
            left += radials[j] ** 2 / bends[j] * curvature[j] * inverse
        for j in range(first, last):
            out[j] = (q[j] + radials[j] * along / left) / (curvature[j] + bends[j])
    gathered = np.empty(len(coupled))
    for a in range(len(coupled)):
        gathered[a] = q[coupled[a]]
    for a in range(len(coupled)):
        row, total = state.inverses[k, a], 0.0
        for b in range(len(coupled)):
            total += row[b] * gathered[b]
        out[coupled[a]] = total


@kernel(None, inner=True)
def _direction(
    state: State, entries: Entries, k: int, curvature: Vector, coupled: Index, q: Array
) -> tuple[Array, float]:
    """L-BFGS's two loops, which overwrite q. Also the scale that they gave the first guess."""
    smooth, room = state.smooth[k], state.moves.shape[1]
    pairs, z, scale = min(state.counts[k], room), np.empty_like(q), 0.0
    shares, products = np.zeros(pairs), np.zeros(pairs)
    for age in range(pairs):
        slot = (state.counts[k] - 1 - age) % room
        move, fall = state.moves[k, slot], state.falls[k, slot]
        along = product = whole = np.float32(0)
        for j in range(len(q)):
            along, whole = along + move[j] * q[j], whole + move[j] * fall[j]
            product += move[j] * fall[j] * smooth[j]
        # A step that was mostly on other entries says little of these.
        if not product > 0.1 * whole > 0:
            continue
        products[age], shares[age] = product, along / product
        share = np.float32(shares[age])
        for j in range(len(q)):
            q[j] -= share * fall[j] * smooth[j]
        if not scale:
            _first_guess(state, entries, k, curvature, coupled, fall, z)
            along = np.float32(0)
            for j in range(len(q)):
                along += z[j] * fall[j]
            scale = float(product / along) if along > 0 else 1.0
    scale = scale or 0.5
    _first_guess(state, entries, k, curvature, coupled, q, z)
    z *= np.float32(scale)
    for age in range(pairs - 1, -1, -1):
        if products[age]:
            slot = (state.counts[k] - 1 - age) % room
            move, fall, along = state.moves[k, slot], state.falls[k, slot], np.float32(0)
            for j in range(len(q)):
                along += fall[j] * z[j]
            share = np.float32(shares[age] - along / products[age])
            for j in range(len(q)):
                z[j] += share * move[j] * smooth[j]
    return z, scale


@kernel(None)
def propose(
    state: State,
    entries: Entries,
    l1: Vector,
    l2: Vector,
    diagonal: Matrix,
    coupled: Index,
    limits: Vector,
    moving: Index,
) -> Matrix:
    """The next point to try, for each that is moving."""
    trials = np.empty((len(moving), state.points.shape[1]))
    alone, low, high, q = entries.alone, entries.low, entries.high, np.empty_like(state.smooth[0])
    for place, k in enumerate(moving):
        u, descent, smooth, trial = (
            state.points[k],
            state.descents[k],
            state.smooth[k],
            trials[place],
        )
        curvature, size, length, one = diagonal[k], 0.0, state.lengths[k], l1[k]
        for j in range(len(u)):
            size += abs(descent[j])
        # Single precision has too short a range for the target's own units.
        inverse = 1 / size if size else 0.0
        for j in range(len(u)):
            q[j] = descent[j] * inverse * smooth[j]
        z, scale = _direction(state, entries, k, curvature, coupled, q)
        whole = length * size
        for j in range(len(u)):
            step = whole * z[j] if smooth[j] else length * descent[j] / curvature[j]
            # Entries that leave zero together overshoot as the others would.
            new = u[j] + (step if u[j] else step * min(scale, 1.0))
            new = 0.0 if (one * alone[j] > 0) & (np.sign(u[j]) * new < 0) else new
            trial[j] = min(max(new, low[j]), high[j])
        _propose_groups(state, entries, k, one, curvature, trial, length * min(scale, 1.0))
        _propose_coupled(state, entries, k, one, coupled, whole * z[coupled], trial)
        for j in range(len(u)):
            trial[j] = min(max(trial[j], u[j] - limits[j]), u[j] + limits[j])
    return trials


@kernel(None, inner=True)
def _propose_coupled(
    state: State, entries: Entries, k: int, l1: float, coupled: Index, step: Array, trial: Vector
) -> None:
    """Hold each entry where it first reaches zero or a bound, and let the others make up for that.

    Between columns that are nearly copies, one's step is of no use without the other's.
    """
    u, count = state.points[k][coupled], len(coupled)
    low, high, held = entries.low[coupled], entries.high[coupled], np.zeros(count, np.int64)
    for a in range(count):
        if l1 * entries.alone[coupled[a]] > 0 and u[a]:
            low[a], high[a] = (
                (max(low[a], 0.0), high[a]) if u[a] > 0 else (low[a], min(high[a], 0.0))
            )
    smooth, new = state.smooth[k][coupled] > 0, u + step
    free, responses = smooth.copy(), np.empty((count, count))
    done = 0
    while True:
        first, least, end = -1, 1.0, 0.0
        for a in range(count):
            limit = min(max(new[a], low[a]), high[a])
            reached = (limit - u[a]) / (new[a] - u[a])
            if free[a] and limit != new[a] and reached < least:
                first, least, end = a, reached, limit
        if first < 0:
            break
        response = responses[done]
        response[:] = state.inverses[k, first]
        for earlier in range(done):
            own, share = responses[earlier], response[held[earlier]]
            for a in range(count):
                response[a] -= own[a] * share / own[held[earlier]]
        share = (end - new[first]) / response[first]
        for a in range(count):
            new[a] += free[a] * share * response[a]
        new[first], free[first], held[done] = end, False, first
        done += 1
    for a in range(count if done else 0):
        if smooth[a] and not state.bends[k, coupled[a]]:
            trial[coupled[a]] = min(max(new[a], low[a]), high[a])


@kernel(None, inner=True)
def _propose_groups(
    state: State,
    entries: Entries,
    k: int,
    l1: float,
    curvature: Vector,
    trial: Vector,
    length: float,
) -> None:
    """A smooth group stops at zero if it would turn back. The others take a proximal step."""
    u, descent, smooth, m = state.points[k], state.descents[k], state.smooth[k], entries.multiplier
    bends = state.bends[k]
    for first, last in zip(entries.firsts, entries.lasts):  # noqa: B905
        agreement = gain = cost = size = 0.0
        if smooth[first]:
            for j in range(first, last):
                agreement += m[j] ** 2 * u[j] * trial[j]
            for j in range(first, last):
                trial[j] *= agreement > 0
            continue
        for j in range(first, last):
            along = descent[j] / m[j] ** 2
            gain, cost = gain + descent[j] * along, cost + curvature[j] * along**2
        reach = length * gain / cost if cost else 0.0
        for j in range(first, last):
            trial[j] = u[j] + reach * (descent[j] + bends[j] * u[j]) / m[j] ** 2
            size += (m[j] * trial[j]) ** 2
        # At zero, the descent is less the penalty already.
        kept = max(1 - reach * l1 / np.sqrt(size), 0.0) if bends[first] and size else 1.0
        for j in range(first, last):
            trial[j] *= kept


@kernel(None)
def judge(
    state: State,
    entries: Entries,
    l1: Vector,
    l2: Vector,
    moving: Index,
    trials: Matrix,
    gradients: Array,
) -> None:
    """Remember each step, and take it if the objective falls; or else shorten the next.

    The loss's change is taken from its gradients at the two ends, which keeps digits that its
    own values would lose.
    """
    alone, l2_factor, m = entries.alone, entries.l2_factor, entries.multiplier
    for place, k in enumerate(moving):
        u, g, trial, new = state.points[k], state.gradients[k], trials[place], gradients[place]
        one, two = l1[k], l2[k]
        slope = curved = size = 0.0
        for j in range(len(u)):
            step, ridge = trial[j] - u[j], two * l2_factor[j]
            slope += step * (ridge * u[j] - g[j]) + one * alone[j] * (abs(trial[j]) - abs(u[j]))
            curved, size = curved + step * (g[j] - new[j] + ridge * step), size + abs(step)
        for first, last in zip(entries.firsts, entries.lasts):  # noqa: B905
            growth = 0.0
            for j in range(first, last):
                growth += m[j] ** 2 * (trial[j] - u[j]) * (trial[j] + u[j])
            if growth:
                slope += one * growth / (_size(m, u, first, last) + _size(m, trial, first, last))
        # A step that went far too far says nothing of the curvature here.
        if curved < -OVERSHOOT * slope:
            _remember(state, entries, k, one, two, trial, new, 1 / size)
        if slope + curved / 2 < 0:
            state.lengths[k] = 1.0
            for j in range(len(u)):
                u[j], g[j] = trial[j], new[j]
        elif state.lengths[k] > SHORTEST:
            state.lengths[k] *= min(-slope / curved, 0.5) if -slope > 0.1 * curved > 0 else 0.1
        else:
            state.lengths[k], state.counts[k] = 1.0, 0


@kernel(None, inner=True)
def _remember(
    state: State,
    entries: Entries,
    k: int,
    l1: float,
    l2: float,
    trial: Vector,
    new: Vector,
    unit: float,
) -> None:
    u, g, m, l2_factor = state.points[k], state.gradients[k], entries.multiplier, entries.l2_factor
    slot = state.counts[k] % state.moves.shape[1]
    move, fall = state.moves[k, slot], state.falls[k, slot]
    for j in range(len(u)):
        step = trial[j] - u[j]
        move[j], fall[j] = step * unit, (g[j] - new[j] + l2 * l2_factor[j] * step) * unit
    for first, last in zip(entries.firsts, entries.lasts):  # noqa: B905
        before, after = _size(m, u, first, last), _size(m, trial, first, last)
        for j in range(first, last if before and after else first):
            fall[j] += l1 * m[j] ** 2 * (trial[j] / after - u[j] / before) * unit
    state.counts[k] += 1


@kernel(None, inner=True)
def _size(multiplier: Vector, u: Vector, first: int, last: int) -> float:
    total = 0.0
    for j in range(first, last):
        total += (multiplier[j] * u[j]) ** 2
    return math.sqrt(total)
