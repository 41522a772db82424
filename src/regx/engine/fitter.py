"""From rows and a penalty to certified coefficients: prepare, minimise, and check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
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


@dataclass(frozen=True)
class Design:
    """Everything about a fit but its rows and its penalty."""

    family: Family
    basis: Basis
    standardise: bool
    constraints: Constraints

    @staticmethod
    def of(basis: Basis, standardise: bool = True) -> "Design":
        """Least squares, with no constraints yet."""
        return Design(Gaussian(), basis, standardise, Constraints.none(basis))


class Fitter:
    """Fits any number of paths to one sample, which it prepares once for each degree.

    `leaked` is for `cv.strict_pipeline: false`. It has a preparation for each degree, learned from
    all the training rows, to use in place of the sample's own.
    """

    def __init__(
        self, design: Design, sample: Sample, leaked: Mapping[int, Preparation] | None = None
    ) -> None:
        self.design, self.sample, self._leaked = design, sample, leaked or {}
        self._objectives: dict[int, Objective] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitter, (self.design, self.sample, self._leaked)

    def objective(self, degree: int = 1) -> Objective:
        if degree not in self._objectives:
            design, sample = self.design, self.sample
            moments = sample.moments() if sample.partition.exact else sample.moments().squared()
            preparation, features = learn_preparation(
                design.basis, moments, degree, design.standardise, self._leaked.get(degree)
            )
            self._objectives[degree] = design.family.objective(
                sample, preparation, features, design.constraints
            )
        return self._objectives[degree]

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
        """
        objective = self.objective(penalty.degree)
        grid = np.array(alphas, dtype=np.float64)
        if order is None:
            solution = penalty.solve(objective, grid, max_groups)
        else:
            solution = penalty.solve(objective.take(order), grid, max_groups).renumbered(order)
        if not (certified := solution.kkt <= TOLERANCE).all():
            point = int(np.argmin(certified))
            raise FitError(
                f"the {penalty.name} fit at alpha {grid[point]:.6g} cannot be certified: its "
                f"optimality violation is {solution.kkt[point]:.2g}, and the limit is {TOLERANCE}.",
                "use larger alphas, or remove columns that are nearly copies of others.",
            )
        return self._path(penalty, grid[: len(solution.u)], objective, solution)

    def deviance(self, path: CoefficientPath, sample: Sample | None = None) -> Vector:
        """The mean deviance at each alpha, on other rows or on the fitter's own."""
        return np.asarray(self.design.family.errors(path, sample or self.sample)[0])

    def null_fit(self, penalty: Penalty) -> CoefficientPath:
        """The fit with no features, as a point of this penalty."""
        objective, none = self.objective(penalty.degree), np.zeros(0, dtype=np.int64)
        at_mean = np.array([objective.null_intercept])
        solution = Solution(none, np.zeros((1, 0, *at_mean.shape[1:])), np.zeros(1), True, at_mean)
        return self._path(penalty, np.array([np.inf]), objective, solution)

    def pool_for_fits(self, pool: Pool) -> Pool:
        return self.design.family.pool_for_fits(self.sample, pool)

    def _path(
        self, penalty: Penalty, alphas: Vector, objective: Objective, solution: Solution
    ) -> CoefficientPath:
        by_class: tuple[CoefficientPath, ...] = ()
        if solution.u.ndim == 3:
            parts = zip(np.moveaxis(solution.u, 2, 0), solution.at_mean.T, strict=True)
            each = (solution._replace(u=u, at_mean=at_mean) for u, at_mean in parts)
            by_class = tuple(self._path(penalty, alphas, objective, own) for own in each)
            lengths = np.sqrt(np.einsum("ijk,ijk->ij", solution.u, solution.u))
            solution = solution._replace(u=lengths, at_mean=np.zeros(len(lengths)))
        return CoefficientPath(
            penalty,
            alphas,
            objective.preparation,
            solution.support,
            self._in_own_units(objective, solution),
            solution.at_mean,
            solution.kkt,
            solution.unique,
            by_class,
            objective.training_rows,
        )

    def _in_own_units(self, objective: Objective, solution: Solution) -> Matrix:
        preparation, problem = objective.preparation, objective.problem
        support, u, limits = solution.support, solution.u, self.design.constraints
        deviation = preparation.deviation[support]
        slopes = u / np.where(deviation > 0, deviation, 1.0)
        if problem.bounded:
            # A coefficient at a bound is that bound, not the bound rescaled there and back.
            ids = preparation.ids[support]
            for scaled, bound in ((problem.low, limits.low), (problem.high, limits.high)):
                slopes = np.where((u == scaled[support]) & (u != 0), bound[ids], slopes)
        return slopes
