"""The compiled part of L-BFGS that takes or refuses a step, and remembers it."""

import math

from regx.engine.arrays import Array, Index, Matrix, Vector
from regx.engine.jit import kernel
from regx.engine.solvers.quasi_newton.state import Entries, State

# A step is not remembered if it is over this many times as long as the best one along its line.
OVERSHOOT = 20.0
# A point whose step is refused even at this share of its length forgets its past steps.
SHORTEST = 1e-10


@kernel(None)
def judge(
    state: State,
    entries: Entries,
    l1: Vector,
    l2: Vector,
    moving: Index,
    trials: Matrix,
    gradients: Array,
    end_share: float,
) -> None:
    """Move each point to its trial if the objective falls there, or else shorten its next step.

    The step also joins the point's history. The loss's change is taken from its gradients at the
    two ends, which keeps digits that its values would lose. The trial's gradient counts for
    `end_share`: 1/2 is exact for a quadratic, and 1 gives an upper bound for any convex loss.
    """
    alone = entries.alone
    l2_factor = entries.l2_factor
    m = entries.multiplier
    for i, k in enumerate(moving):
        u = state.points[k]
        g = state.gradients[k]
        trial = trials[i]
        new = gradients[i]
        l1_weight = l1[k]
        l2_weight = l2[k]
        slope = curved = size = 0.0
        for j in range(len(u)):
            step = trial[j] - u[j]
            ridge = l2_weight * l2_factor[j]
            lasso = l1_weight * alone[j] * (abs(trial[j]) - abs(u[j]))
            slope += step * (ridge * u[j] - g[j]) + lasso
            curved = curved + step * (g[j] - new[j] + ridge * step)
            size = size + abs(step)
        for first, last in zip(entries.firsts, entries.lasts):  # noqa: B905
            growth = 0.0
            for j in range(first, last):
                growth += m[j] ** 2 * (trial[j] - u[j]) * (trial[j] + u[j])
            if growth:
                sizes = _size(m, u, first, last) + _size(m, trial, first, last)
                slope += l1_weight * growth / sizes
        # A step that went far too far says nothing of the curvature here.
        if curved < -OVERSHOOT * slope:
            _remember(state, entries, k, l1_weight, l2_weight, trial, new, 1 / size)
        if slope + end_share * curved < 0:
            state.lengths[k] = 1.0
            for j in range(len(u)):
                u[j] = trial[j]
                g[j] = new[j]
        elif state.lengths[k] > SHORTEST:
            # Go to the minimum of the parabola along the step, but keep 0.1 to 0.5 of its length.
            state.lengths[k] *= min(-slope / curved, 0.5) if -slope > 0.1 * curved > 0 else 0.1
        else:
            state.lengths[k] = 1.0
            state.counts[k] = 0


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
    """Add the step to `trial`, and the fall of the gradient along it, to point k's history."""
    u = state.points[k]
    g = state.gradients[k]
    m = entries.multiplier
    l2_factor = entries.l2_factor
    slot = state.counts[k] % state.past_steps.shape[1]
    past_step = state.past_steps[k, slot]
    fall = state.falls[k, slot]
    for j in range(len(u)):
        step = trial[j] - u[j]
        past_step[j] = step * unit
        fall[j] = (g[j] - new[j] + l2 * l2_factor[j] * step) * unit
    for first, last in zip(entries.firsts, entries.lasts):  # noqa: B905
        before = _size(m, u, first, last)
        after = _size(m, trial, first, last)
        if not (before and after):
            continue
        for j in range(first, last):
            fall[j] += l1 * m[j] ** 2 * (trial[j] / after - u[j] / before) * unit
    state.counts[k] += 1


@kernel(None, inner=True)
def _size(multiplier: Vector, u: Vector, first: int, last: int) -> float:
    """Return the length of one group of multiplier * u."""
    total = 0.0
    for j in range(first, last):
        total += (multiplier[j] * u[j]) ** 2
    return math.sqrt(total)
