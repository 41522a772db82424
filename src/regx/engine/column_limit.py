"""Keeping a path to a number of columns, by stopping it before one too many enters.

Each fit finds where to stop from its own rows. So a fold's model keeps to the limit too, and its
error is that of a model that could have been saved.
"""

from dataclasses import dataclass

import numpy as np

from regx.engine.arrays import Mask, Vector
from regx.engine.objective import Objective
from regx.engine.penalties.penalty import Penalty
from regx.engine.solvers.solution import Solution, chain
from regx.engine.terms.constraints import columns_used
from regx.engine.terms.term import source_columns
from regx.errors import FitError

# A path is scanned for so many decades below alpha_max. Each is cut into STEPS, and so is the step
# in which the limit is passed, again and again, to part columns that enter at nearly one alpha.
DECADES = 8
REFINEMENTS = 3
STEPS = 10


@dataclass(frozen=True)
class PathEnd:
    """The last point of a path before it has more than the penalty's `max_columns`."""

    penalty: Penalty
    objective: Objective
    alpha: float
    point: Solution

    @staticmethod
    def find(penalty: Penalty, objective: Objective) -> "PathEnd":
        # At alpha_max itself, rounding may let a column in.
        alpha = 1.01 * (penalty.alpha_max(objective) or 1.0)
        point = penalty.solve(objective, np.array([alpha]))
        end = PathEnd(penalty, objective, alpha, point)
        if not end._is_within(point).all():
            raise FitError(f"the {penalty.label} cannot keep to {penalty.max_columns} columns.")
        for _ in range(DECADES):
            end, is_passed = end._advanced(1.0)
            if is_passed:
                break
        for depth in range(1, REFINEMENTS + 1):
            end, _ = end._advanced(STEPS**-depth)
        return end

    def held(self, alphas: Vector, solution: Solution | None) -> tuple[Vector, Solution]:
        """Return the alphas and their points, with this end in place of any past the limit.

        `solution` has the points of the alphas above this one, if there are any.
        """
        points = [self.point] * len(alphas)
        held = np.full(len(alphas), self.alpha)
        if solution is not None:
            # A column may enter and leave again between two steps of the scan.
            for k in np.flatnonzero(self._is_within(solution)).tolist():
                points[k] = solution.pick(slice(k, k + 1))
                held[k] = alphas[k]
        return held, chain(points)

    def _advanced(self, decades: float) -> tuple["PathEnd", bool]:
        """Return the end up to so many decades further on, and whether the limit stopped it."""
        alphas = self.alpha * np.logspace(0, -decades, STEPS + 1)[1:]
        solution = self.penalty.solve(self.objective, alphas)
        steps = int(np.logical_and.accumulate(self._is_within(solution)).sum())
        if not steps:
            return self, True
        point = solution.pick(slice(steps - 1, steps))
        return PathEnd(self.penalty, self.objective, float(alphas[steps - 1]), point), steps < STEPS

    def _is_within(self, solution: Solution) -> Mask:
        preparation = self.objective.preparation
        ids = preparation.ids[solution.support]
        basis = preparation.basis
        used = (columns_used(basis, ids[row]) for row in solution.in_use)
        counts = [len(source_columns(basis.variables, positions)) for positions in used]
        return np.array(counts) <= (self.penalty.max_columns or np.inf)
