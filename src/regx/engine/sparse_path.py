"""Paths with an L1 term or bounds: directly if the Gram matrix is small, else on candidates."""

from dataclasses import replace

import numpy as np

from regx.engine.active_set import ENTRY, active_set_path
from regx.engine.arrays import EPS, Index, Matrix, Vector
from regx.engine.certificate import violations
from regx.engine.dual import dual_path, suits_dual
from regx.engine.problem import Problem, Solution, chain

# Up to this many columns, one Gram matrix is cheaper than choosing candidates.
DIRECT_WIDTH = 300
# How many penalties are solved between checks of all the columns.
STRIDE = 10


def sparse_path(problem: Problem, l1: Vector, l2: Vector, most: int | None = None) -> Solution:
    """Solve for falling penalties, up to the first with more than `most` non-zero coefficients."""
    most = problem.width if most is None else most
    start = np.clip(0.0, problem.low, problem.high)
    if problem.wide and problem.width > DIRECT_WIDTH:
        return _on_candidates(problem, l1, l2, start, most)
    u = active_set_path(problem, l1, l2, start, most)
    kkt = violations(problem, u, l1[: len(u)], l2[: len(u)])
    return Solution(np.arange(problem.width), u, kkt)


def largest_l1(problem: Problem) -> float:
    """The L1 weight from which upwards every penalised coefficient stays as near zero as it may."""
    u = np.clip(0.0, problem.low, problem.high)
    gradient = problem.xty
    if len(held := _always_in(problem)):
        part, none = problem.take(held), np.zeros(1)
        free = part.factor == 0
        pinned = replace(
            part, low=np.where(free, part.low, u[held]), high=np.where(free, part.high, u[held])
        )
        u[held] = active_set_path(pinned, none, none, u[held], len(held))[0]
        gradient = problem.gradient(u[None])[0]
    return float(_pull(problem, gradient, gradient, u).max(initial=0.0))


def _always_in(problem: Problem) -> Index:
    return np.flatnonzero(
        problem.live & ((problem.factor == 0) | (problem.low > 0) | (problem.high < 0))
    )


def _pull(problem: Problem, highest: Vector, lowest: Vector, u: Vector | float = 0.0) -> Vector:
    """How hard gradients within the given range pull each coefficient away from zero, per f1."""
    if problem.bounded:
        highest = np.where((problem.high > u) & (problem.high > 0), highest, 0.0)
        lowest = np.where((problem.low < u) & (problem.low < 0), lowest, 0.0)
    pull: Vector = np.maximum(highest, -lowest) * problem.per_f1
    return pull


def _on_candidates(problem: Problem, l1: Vector, l2: Vector, u: Vector, most: int) -> Solution:
    """Solve a stretch of the path on likely columns, then check all columns in one product.

    Points before the first violation are kept. The same product shows which columns are near to
    entering, and those are the next candidates.
    """
    x, y = problem.rows
    held = _always_in(problem)
    pull = _pull(problem, problem.xty, problem.xty)
    failed = np.zeros(0, dtype=np.int64)
    solved: list[Solution] = []
    done = 0
    while done < len(l1):
        nonzero = np.flatnonzero(u)
        extra = min(max(2 * min(len(x), most), len(nonzero) // 2, 64), problem.width - 1)
        pull[nonzero] = 0.0
        likely = np.argpartition(-pull, extra)[:extra]
        # Twins tie in their pull, and the cut must not fall between them.
        likely = np.flatnonzero(pull > pull[likely].min() * (1 - ENTRY))
        columns = np.unique(np.concatenate([held, nonzero, failed, likely]))
        part, points = problem.take(columns), slice(done, done + STRIDE)
        if len(nonzero) > max(2 * len(x), DIRECT_WIDTH) and suits_dual(part, l2[points]):
            found = dual_path(part, l1[points], l2[points], u[columns])
        else:
            found = active_set_path(part, l1[points], l2[points], u[columns], most)
        points = slice(done, done + len(found))
        gradient = (y - found @ part.rows[0].T) @ x
        gradient[:, columns] = 0.0
        floor = 16 * EPS * (problem.y_norm + np.abs(found).sum(axis=1).max())
        good, violators, excess = _check_outsiders(problem, gradient, l1[points], floor)
        if good:
            kkt = violations(part, found[:good], l1[points][:good], l2[points][:good])
            solved.append(Solution(columns, found[:good], np.maximum(kkt, excess)).trimmed())
            if np.count_nonzero(found[good - 1]) > most:
                break
        pull = _pull(problem, gradient[-1], gradient[-1])
        pull[columns] = _pull(part, *[part.gradient(found[-1:])[0]] * 2)
        violators = violators[: 2 * extra]
        # Without progress the candidates only grow, so the loop ends.
        failed = violators if good else np.union1d(columns, violators)
        u[columns] = found[good - 1] if good else found[0]
        done += good
    return chain(solved)


def _check_outsiders(
    problem: Problem, gradient: Matrix, l1: Vector, floor: float
) -> tuple[int, Index, Vector]:
    """How many leading points no other column would join, those that would, and the violations."""
    reach = np.maximum(l1, 1e-300)[:, None]
    highest, lowest = gradient.max(axis=0), gradient.min(axis=0)
    near = np.flatnonzero(_pull(problem, highest, lowest) > l1.min())
    close = gradient[:, near]
    pulls = np.maximum(close * (problem.high[near] > 0), -close * (problem.low[near] < 0))
    kinks = reach * problem.f1[near]
    excess = (pulls - kinks) / (kinks + floor / ENTRY)
    wrong = excess > ENTRY
    good = int(np.argmax(np.append(wrong.any(axis=1), True)))
    urgency = excess[good : good + 1].max(axis=0, initial=-np.inf)
    order = np.argsort(-urgency, kind="stable")
    violators = near[order[wrong.any(axis=0)[order]]]
    return good, violators, excess[:good].max(axis=1, initial=0.0)
