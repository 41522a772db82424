"""The compiled part of L-BFGS that proposes the next point to try."""

import numpy as np

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.quasi_newton.state import Entries, State


@kernel(None, inner=True)
def _first_guess(
    state: State, entries: Entries, k: int, curvature: Vector, coupled: Index, q: Array, out: Array
) -> None:
    """Write H^-1 q on the smooth entries to `out`, where H is the first guess at the Hessian."""
    bends = state.bends[k]
    radials = state.radials[k]
    smooth = state.smooth[k]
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
        row = state.inverses[k, a]
        total = 0.0
        for b in range(len(coupled)):
            total += row[b] * gathered[b]
        out[coupled[a]] = total


@kernel(None, inner=True)
def _direction(
    state: State, entries: Entries, k: int, curvature: Vector, coupled: Index, q: Array
) -> tuple[Array, float]:
    """Return the step for the gradient q, and the scale given to the first guess at the Hessian.

    These are L-BFGS's two loops, which overwrite q.
    """
    smooth = state.smooth[k]
    room = state.past_steps.shape[1]
    pairs = min(state.counts[k], room)
    z = np.empty_like(q)
    scale = 0.0
    shares = np.zeros(pairs)
    products = np.zeros(pairs)
    for age in range(pairs):
        slot = (state.counts[k] - 1 - age) % room
        past_step = state.past_steps[k, slot]
        fall = state.falls[k, slot]
        along = product = whole = np.float32(0)
        for j in range(len(q)):
            along = along + past_step[j] * q[j]
            whole = whole + past_step[j] * fall[j]
            product += past_step[j] * fall[j] * smooth[j]
        # A step that was mostly on other entries says little of these.
        if not product > 0.1 * whole > 0:
            continue
        products[age] = product
        shares[age] = along / product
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
            past_step = state.past_steps[k, slot]
            fall = state.falls[k, slot]
            along = np.float32(0)
            for j in range(len(q)):
                along += fall[j] * z[j]
            share = np.float32(shares[age] - along / products[age])
            for j in range(len(q)):
                z[j] += share * past_step[j] * smooth[j]
    return z, scale


@kernel(None)
def propose(
    state: State,
    entries: Entries,
    l1: Vector,
    diagonal: Matrix,
    coupled: Index,
    limits: Vector,
    moving: Index,
) -> Matrix:
    """Return the next point to try, for each that is moving."""
    trials = np.empty((len(moving), state.points.shape[1]))
    alone = entries.alone
    low = entries.low
    high = entries.high
    q = np.empty_like(state.smooth[0])
    for i, k in enumerate(moving):
        u = state.points[k]
        steepest = state.steepest[k]
        smooth = state.smooth[k]
        trial = trials[i]
        curvature = diagonal[k]
        size = 0.0
        length = state.lengths[k]
        l1_weight = l1[k]
        for j in range(len(u)):
            size += abs(steepest[j])
        # Single precision has too short a range for the target's own units.
        inverse = 1 / size if size else 0.0
        for j in range(len(u)):
            q[j] = steepest[j] * inverse * smooth[j]
        z, scale = _direction(state, entries, k, curvature, coupled, q)
        whole = length * size
        for j in range(len(u)):
            step = whole * z[j] if smooth[j] else length * steepest[j] / curvature[j]
            # Entries that leave zero together overshoot as the others would.
            new = u[j] + (step if u[j] else step * min(scale, 1.0))
            new = 0.0 if (l1_weight * alone[j] > 0) & (np.sign(u[j]) * new < 0) else new
            trial[j] = min(max(new, low[j]), high[j])
        _propose_groups(state, entries, k, l1_weight, curvature, trial, length * min(scale, 1.0))
        _propose_coupled(state, entries, k, l1_weight, coupled, whole * z[coupled], trial)
        for j in range(len(u)):
            trial[j] = min(max(trial[j], u[j] - limits[j]), u[j] + limits[j])
    return trials


@kernel(None, inner=True)
def _propose_coupled(
    state: State, entries: Entries, k: int, l1: float, coupled: Index, step: Array, trial: Vector
) -> None:
    """Correct `trial`: a coupled entry stops at zero or a bound, and the others compensate.

    Where two columns are nearly copies, stopping one alone would spoil the other's step.
    """
    u = state.points[k][coupled]
    count = len(coupled)
    low = entries.low[coupled]
    high = entries.high[coupled]
    held = np.zeros(count, np.int64)
    for a in range(count):
        if l1 * entries.alone[coupled[a]] > 0 and u[a]:
            if u[a] > 0:
                low[a] = max(low[a], 0.0)
            else:
                high[a] = min(high[a], 0.0)
    smooth = state.smooth[k][coupled] > 0
    new = u + step
    free = smooth.copy()
    responses = np.empty((count, count))
    done = 0
    while True:
        first = -1
        least = 1.0
        end = 0.0
        for a in range(count):
            limit = min(max(new[a], low[a]), high[a])
            reached = (limit - u[a]) / (new[a] - u[a])
            if free[a] and limit != new[a] and reached < least:
                first = a
                least = reached
                end = limit
        if first < 0:
            break
        response = responses[done]
        response[:] = state.inverses[k, first]
        for earlier in range(done):
            held_response = responses[earlier]
            share = response[held[earlier]]
            for a in range(count):
                response[a] -= held_response[a] * share / held_response[held[earlier]]
        share = (end - new[first]) / response[first]
        for a in range(count):
            new[a] += free[a] * share * response[a]
        new[first] = end
        free[first] = False
        held[done] = first
        done += 1
    if not done:
        return
    for a in range(count):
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
    """Correct `trial`: a smooth group stops at zero, and any other takes a proximal step."""
    u = state.points[k]
    steepest = state.steepest[k]
    smooth = state.smooth[k]
    m = entries.multiplier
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
            along = steepest[j] / m[j] ** 2
            gain = gain + steepest[j] * along
            cost = cost + curvature[j] * along**2
        reach = length * gain / cost if cost else 0.0
        for j in range(first, last):
            trial[j] = u[j] + reach * (steepest[j] + bends[j] * u[j]) / m[j] ** 2
            size += (m[j] * trial[j]) ** 2
        # At zero, the steepest direction is less the penalty already.
        kept = max(1 - reach * l1 / np.sqrt(size), 0.0) if bends[first] and size else 1.0
        for j in range(first, last):
            trial[j] *= kept
