"""From rows and a penalty to certified coefficients: prepare, minimise, and check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.column_limit import PathEnd
from regx.engine.families.family import Family
from regx.engine.families.gaussian import Gaussian
from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.penalties.penalty import Penalty
from regx.engine.pool import Pool
from regx.engine.rows.samples import Sample
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.solution import Solution
from regx.engine.terms.basis import Basis
from regx.engine.terms.constraints import Constraints
from regx.engine.terms.preparation import Preparation, learn_preparation
from regx.errors import FitError


class KnownFit(NamedTuple):
    """A multinomial fit at one alpha that was certified elsewhere, and need not be solved again."""

    alpha: float
    # Features by classes, in the columns' units.
    slopes: Matrix
    intercepts: Vector
    kkt: float

    def solution(self, preparation: Preparation) -> Solution:
        u = self.slopes * preparation.deviation[:, None]
        at_mean = self.intercepts + preparation.mean @ self.slopes
        support = np.arange(len(u))
        return Solution(support, u[None], np.array([self.kkt]), at_mean=at_mean[None]).trimmed()


@dataclass(frozen=True)
class Design:
    """Everything about a fit but its rows and its penalty."""

    family: Family
    basis: Basis
    standardise: bool
    constraints: Constraints
    known: KnownFit | None = None

    @staticmethod
    def of(basis: Basis, standardise: bool = True) -> "Design":
        """Return the design of least squares, with no constraints yet."""
        return Design(Gaussian(), basis, standardise, Constraints.none(basis))


class Fitter:
    """Fits any number of paths to one sample, which it prepares once for each degree.

    `leaked` is for `cv.strict_pipeline: false`. It has a preparation for each degree, learned from
    all the training rows, to use in place of the sample's own.
    """

    def __init__(
        self, design: Design, sample: Sample, leaked: Mapping[int, Preparation] | None = None
    ) -> None:
        self.design = design
        self.sample = sample
        self._leaked = leaked or {}
        self._objectives: dict[int, Objective] = {}
        self._ends: dict[Penalty, PathEnd] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitter, (self.design, self.sample, self._leaked)

    def objective(self, degree: int = 1) -> Objective:
        """Return the family's loss on the sample, with the features prepared at this degree."""
        if degree not in self._objectives:
            design = self.design
            sample = self.sample
            moments = sample.moments_to_fit()
            preparation, features = learn_preparation(
                design.basis, moments, degree, design.standardise, self._leaked.get(degree)
            )
            self._objectives[degree] = design.family.objective(
                sample, preparation, features, design.constraints
            )
        return self._objectives[degree]

    def path_end(self, penalty: Penalty) -> PathEnd:
        """Return the last point at which a penalty keeps to its `max_columns`."""
        if penalty not in self._ends:
            self._ends[penalty] = PathEnd.find(penalty, self.objective(penalty.degree))
        return self._ends[penalty]

    def fit(
        self,
        penalty: Penalty,
        alphas: Sequence[float] | Vector,
        max_groups: int | None = None,
        order: Index | None = None,
    ) -> CoefficientPath:
        """Fit the penalty at each of the falling alphas, and certify every point.

        Stability selection gives `max_groups`, to stop after the first point that holds more groups
        of features. `order` permutes the features for the solver, which decides only ties.
        An alpha that is too small for the penalty's `max_columns` is raised to that of `path_end`.
        """
        objective = self.objective(penalty.degree)
        grid = np.array(alphas, dtype=np.float64)

        def solve(alphas: Vector) -> Solution:
            if order is None:
                return penalty.solve(objective, alphas, max_groups)
            return penalty.solve(objective.take(order), alphas, max_groups).renumbered(order)

        known = self.design.known
        if known and grid.tolist() == [known.alpha]:
            solution = known.solution(objective.preparation)
        elif penalty.max_columns is None:
            solution = solve(grid)
        else:
            end = self.path_end(penalty)
            above = grid[grid > end.alpha]
            grid, solution = end.held(grid, solve(above) if len(above) else None)
        certified = solution.kkt <= TOLERANCE
        if not certified.all():
            point = int(np.argmin(certified))
            raise FitError(
                f"the {penalty.name} fit at alpha {grid[point]:.6g} cannot be certified: its "
                f"optimality violation is {solution.kkt[point]:.2g}, and the limit is {TOLERANCE}.",
                "use larger alphas, or remove columns that are nearly copies of others.",
            )
        return self._path(penalty, grid[: len(solution.u)], objective, solution)

    def deviance(self, path: CoefficientPath, sample: Sample | None = None) -> Vector:
        """Return the mean deviance at each alpha, on other rows or on the fitter's own."""
        return np.asarray(self.design.family.errors(path, sample or self.sample)[0])

    def null_fit(self, penalty: Penalty) -> CoefficientPath:
        """Return the fit with no features, as a point of this penalty."""
        objective = self.objective(penalty.degree)
        none = np.zeros(0, dtype=np.int64)
        at_mean = np.array([objective.null_intercept])
        solution = Solution(
            none, np.zeros((1, 0, *at_mean.shape[1:])), np.zeros(1), at_mean=at_mean
        )
        return self._path(penalty, np.array([np.inf]), objective, solution)

    def pool_for_fits(self, pool: Pool) -> Pool:
        return self.design.family.pool_for_fits(self.sample, pool)

    def _path(
        self, penalty: Penalty, alphas: Vector, objective: Objective, solution: Solution
    ) -> CoefficientPath:
        overall, of_classes = objective.split_by_class(solution)
        by_class = [self._one_path(penalty, alphas, objective, part) for part in of_classes]
        path = self._one_path(penalty, alphas, objective, overall)
        return replace(path, by_class=tuple(by_class))

    def _one_path(
        self, penalty: Penalty, alphas: Vector, objective: Objective, solution: Solution
    ) -> CoefficientPath:
        return CoefficientPath(
            penalty,
            alphas,
            objective.preparation,
            solution.support,
            self._unstandardised(objective, solution),
            solution.at_mean,
            solution.kkt,
            solution.unique,
            training_rows=objective.training_rows,
        )

    def _unstandardised(self, objective: Objective, solution: Solution) -> Matrix:
        """Return the solution's slopes in the columns' units."""
        support = solution.support
        deviation = objective.preparation.deviation[support]
        slopes = solution.u / np.where(deviation > 0, deviation, 1.0)
        regulariser = objective.regulariser
        if regulariser.bounded:
            # A coefficient at a bound is that bound, not the bound rescaled there and back.
            constraints = self.design.constraints
            ids = objective.preparation.ids[support]
            bounds = (regulariser.low, constraints.low), (regulariser.high, constraints.high)
            for scaled, bound in bounds:
                is_at_bound = (solution.u == scaled[support]) & (solution.u != 0)
                slopes = np.where(is_at_bound, bound[ids], slopes)
        return slopes
