"""The path follower, which every solver but the Gram fast path works under.

It takes a path's falling weights a batch at a time. Each batch is solved on a few candidate
features, from the point before it, and the other features are then screened. Points are kept up to
the first at which one of those should have entered, and the next batch starts there.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Array, Index, Mask, Matrix, Vector
from regx.engine.solvers.certificate import TARGET
from regx.engine.solvers.problem import LossType, Problem
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.solution import Solution, chain
from regx.engine.solvers.weights import Weights

# The tolerance of the points that only lead the way to a distant weight.
LOOSE = 0.1


class Solved(NamedTuple):
    """Consecutive points of a path, each with entries for the sorted `features` and intercept."""

    features: Index
    points: Matrix
    kkt: Vector
    # False if an unpenalised point is one of many solutions.
    unique: bool = True

    def pick(self, points: Index | slice) -> "Solved":
        return self._replace(points=self.points[points], kkt=self.kkt[points])


class PathSolver(ABC, Generic[LossType]):
    """A solver as the follower drives it. For each batch, its methods are called in this order."""

    # The largest ratio of one L1 weight to the next that it copes with well.
    longest_step = 3.0

    def __init__(self, problem: Problem[LossType], start: Vector) -> None:
        """`start` is a point that is optimal at a larger penalty than the path's, or nearly."""
        self.problem = problem
        self.start = start
        # The L1 weight at which the start is optimal, if the way from there needs short steps.
        self.start_l1 = 0.0

    @abstractmethod
    def batch_length(self, ahead: Weights) -> int:
        """Return how many of the remaining points to solve together."""

    @abstractmethod
    def candidates(self, needed: Mask, batch: Weights) -> Mask:
        """Return the `needed` features, any that failed the screen, and others likely to enter."""

    @abstractmethod
    def solve(self, features: Index, start: Vector, batch: Weights, tolerance: float) -> Solved:
        """Minimise at each weight of the batch, on these features alone, from a point on them."""

    @abstractmethod
    def screen(self, solved: Solved, batch: Weights) -> int:
        """Return how many of the leading points are optimal on the other features too."""


def follow(
    solver: PathSolver[Any], weights: Weights, tolerance: float = TARGET
) -> Iterator[Solved]:
    """Yield the minima at the falling weights, a few at a time."""
    regulariser = solver.problem.regulariser
    weights, is_wanted = weights.in_short_steps(solver.start_l1, solver.longest_step)
    point = solver.start
    needed = regulariser.in_use(np.arange(regulariser.width), point[None])
    done = 0
    while done < len(weights):
        cut = slice(done, done + solver.batch_length(weights[done:]))
        batch = weights[cut]
        chosen = solver.candidates(needed, batch)
        features = np.flatnonzero(chosen & regulariser.live)
        start = point[regulariser.entries(features)]
        solved = solver.solve(features, start, batch, tolerance if is_wanted[cut].any() else LOOSE)
        valid = solver.screen(solved, batch)
        if not valid:
            # Without progress the candidates only grow, so the loop ends.
            needed = chosen
            continue
        (wanted,) = is_wanted[done : done + valid].nonzero()
        if len(wanted):
            yield solved.pick(wanted)
        (point,) = regulariser.embedded(features, solved.points[valid - 1 : valid])
        needed = regulariser.in_use(features, solved.points[valid - 1 :])
        done += valid


def with_most_pressing(chosen: Mask, priority: Vector, room: int) -> Mask:
    """Return the chosen features, and about `room` others with the highest priorities above 0."""
    priority = np.where(chosen, 0.0, priority)
    count = np.count_nonzero(priority)
    lowest = 0.0
    if room < count:
        # A partition is slow where most of the values tie.
        ranked = priority if 2 * count > len(priority) else priority[priority != 0]
        # Identical columns tie, as a block's features do, and the cut must not fall between them.
        lowest = max(np.partition(ranked, -room)[-room] * (1 - 1e-4), 0.0)
    return np.asarray(chosen | (priority > lowest))


def collect(
    parts: Iterable[Solved],
    regulariser: Regulariser,
    max_groups: int | None,
    by_feature: Callable[[Matrix], Array] = np.asarray,
) -> Solution:
    """Return the parts as one solution, up to the first point with over `max_groups` groups."""
    solutions = []
    # The parts are solved as they are drawn. An overflow makes a step fail, and be shortened.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for part in parts:
            points = by_feature(part.points)
            solution = Solution(part.features, points[:, :-1], part.kkt, part.unique, points[:, -1])
            solutions.append(solution.trimmed())
            last = _first_with_too_many(solutions[-1], regulariser.groups, max_groups)
            if last is not None:
                solutions[-1] = solutions[-1].pick(slice(last + 1))
                break
    return chain(solutions)


def _first_with_too_many(solution: Solution, groups: Index, max_groups: int | None) -> int | None:
    if max_groups is None or len(solution.support) <= max_groups:
        return None
    for point, used in enumerate(solution.in_use):
        if len(set(groups[solution.support[used]].tolist()) - {-1}) > max_groups:
            return point
    return None


class ExactlyScreened(PathSolver[LossType]):
    """A solver whose screen is the gradient on every feature at every point."""

    # A batch has up to so many points, with weights within this ratio of each other.
    longest_batch = 8
    batch_ratio = 1.5
    # A feature is a candidate if its gradient would bring it in at this share of an L1 weight.
    nearly_in = 0.9
    # Whether one quadratic model can serve many batches, while the candidates stay the same.
    reuses_its_model = False

    def __init__(self, problem: Problem[LossType], start: Vector) -> None:
        super().__init__(problem, start)
        # Whole points for the next batch to start from: one for all, or after a failed screen one
        # for each. With them go their gradients, and the L1 weight at which each feature enters.
        self._points = start[None]
        self._gradients = problem.loss.negative_gradients(self._points)
        self._entry_l1 = problem.regulariser.entry_l1(self._gradients)
        self.start_l1 = float(self._entry_l1.max(initial=0.0))
        self._features: Index | None = None

    def _prepare(self, features: Index) -> None:
        """Get ready for candidates that differ from the last batch's."""

    @abstractmethod
    def _minimise(
        self, features: Index, points: Matrix, gradients: Matrix, batch: Weights, tolerance: float
    ) -> tuple[Matrix, Matrix | None]:
        """Return the minima on these features, and their gradients on them if those are known."""

    def _room(self, chosen: int) -> int:
        """Return how many features may join the candidates at once, given how many there are."""
        return plan.most_new_candidates(chosen, self.problem.width, wide=self.problem.loss.wide)

    def batch_length(self, ahead: Weights) -> int:
        return int(next(ahead.batches(self.longest_batch, self.batch_ratio)).stop)

    def candidates(self, needed: Mask, batch: Weights) -> Mask:
        takes_all = self.reuses_its_model and plan.keeps_one_model(wide=self.problem.loss.wide)
        if batch.l1[-1] == 0 or takes_all:
            return self.problem.regulariser.live
        pressure = self._pressure(batch).max(axis=0)
        priority = pressure * (pressure > self.nearly_in)
        return with_most_pressing(needed, priority, self._room(int(np.count_nonzero(needed))))

    def solve(self, features: Index, start: Vector, batch: Weights, tolerance: float) -> Solved:
        """Minimise on the features, and take the gradient on all the others for `screen`."""
        if self._features is None or not np.array_equal(features, self._features):
            self._features = features
            self._prepare(features)
        regulariser = self.problem.regulariser
        entries = regulariser.entries(features)
        shape = len(batch), len(entries)
        points = np.broadcast_to(self._points.take(entries, axis=1), shape).copy()
        starting = np.broadcast_to(self._gradients.take(entries, axis=1), shape).copy()
        points, gradients = self._minimise(features, points, starting, batch, tolerance)
        self._points = regulariser.embedded(features, points)
        if gradients is not None and len(features) == np.count_nonzero(regulariser.live):
            self._gradients = regulariser.embedded(features, gradients)
        else:
            self._gradients = self.problem.loss.negative_gradients(self._points)
        self._entry_l1 = regulariser.entry_l1(self._gradients)
        pressure = self._pressure(batch)
        pressure[:, features] = 0.0
        self._failed = pressure.max(axis=1, initial=0.0) > 1 + tolerance
        kkt = self.problem.violations(self._points, self._gradients, batch)
        return Solved(features, points, kkt)

    def screen(self, solved: Solved, batch: Weights) -> int:
        failures = np.flatnonzero(self._failed)
        valid = int(failures[0]) if len(failures) else len(self._failed)
        starts = slice(min(valid, len(batch) - 1), None)
        self._points = self._points[starts]
        self._gradients = self._gradients[starts]
        self._entry_l1 = self._entry_l1[starts]
        return valid

    def _pressure(self, batch: Weights) -> Matrix:
        """Return entry weight / L1 weight, as points by features. Above 1, a feature enters."""
        return np.asarray(self._entry_l1 / np.maximum(batch.l1, 1e-300)[:, None])
