"""A path as stretches of a few weights, which share their passes over the rows."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, starmap

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.solvers.problem import Problem
from regx.engine.solvers.solution import Solution, chain

# Falling L1 and L2 weights.
Weights = tuple[Vector, Vector]
# Some points on some rising features, and their violations.
Stretch = tuple[Index, Matrix, Vector]


def stretches(weights: Weights, longest: int, ratio: float) -> Iterator[slice]:
    """Each has up to `longest` weights, within a `ratio` of each other.

    The last ones cost most, so it is the first that may be short.
    """
    sizes, ends = weights[0] + weights[1], [len(weights[0])]
    while last := ends[-1]:
        near = int(np.count_nonzero(sizes[:last] <= ratio * sizes[last - 1]))
        ends.append(last - min(near, longest))
    return starmap(slice, pairwise(reversed(ends)))


def as_solution(stretch: Stretch) -> Solution:
    features, points, kkt = stretch
    return Solution(features, points[:, :-1], kkt, True, points[:, -1]).trimmed()


def joined(problem: Problem, parts: Iterable[Solution], max_groups: int | None) -> Solution:
    """The parts as one, up to the first point with over `max_groups` groups."""
    kept = []
    # The parts are solved as they are drawn. An overflow makes a step fail, and be shortened.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for part in parts:
            kept.append(part)
            if max_groups is None:
                continue
            for k, used in enumerate(part.in_use):
                if len(set(problem.groups[part.support[used]].tolist()) - {-1}) > max_groups:
                    return chain([*kept[:-1], part.pick(slice(k + 1))])
    return chain(kept)
