"""From a model and its alphas to certified coefficients in the columns' own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.cells import Sample
from regx.engine.certificate import TOLERANCE
from regx.engine.prepare import Design, Preparation, prepare
from regx.engine.problem import Problem, Solution, chain
from regx.engine.ridge import least_squares, ridge_path
from regx.engine.sparse_path import sparse_path
from regx.errors import FitError

Model = Literal["ols", "ridge", "lasso", "elastic_net", "relaxed_lasso", "adaptive_lasso"]


class Penalty(NamedTuple):
    """Everything about a model but alpha: one path, and one cross-validation curve."""

    model: Model
    degree: int = 1
    # Both shares are kept, since 1 - l1_share has no digits left when the target is in billions.
    l1_share: float = 1.0
    l2_share: float = 0.0
    # The relaxed lasso is gamma * lasso + (1 - gamma) * least squares on the lasso's features.
    gamma: float = 1.0
    # The adaptive lasso's factors are its first stage's coefficients to the power -power.
    power: float = 1.0

    def terms(self, alphas: Vector, weight: float) -> tuple[Vector, Vector]:
        """The L1 and L2 weights of the alphas, in a fit to rows of this total weight."""
        if self.model == "ridge":
            return np.zeros(len(alphas)), alphas / weight
        return alphas * self.l1_share, alphas * self.l2_share


@dataclass(frozen=True)
class CoefficientPath:
    """A row of `slopes` for each alpha, on the features in `support`; all others are zero."""

    penalty: Penalty
    alphas: Vector
    preparation: Preparation
    support: Index
    slopes: Matrix
    kkt: Vector
    unique: bool = True

    @property
    def coefficients(self) -> Matrix:
        dense = np.zeros((len(self.alphas), len(self.preparation.slots)))
        # Adding zero turns -0.0 into 0.0.
        dense[:, self.support] = self.slopes + 0.0
        return dense

    @property
    def intercepts(self) -> Vector:
        mean = self.preparation.mean[self.support]
        return np.asarray(self.preparation.centre.mean[-1] - self.slopes @ mean)

    @property
    def nonzero(self) -> Index:
        return np.asarray(np.count_nonzero(self.slopes, axis=1))

    def at(self, point: int) -> "CoefficientPath":
        points = [point]
        return replace(
            self, alphas=self.alphas[points], slopes=self.slopes[points], kkt=self.kkt[points]
        )

    def errors(self, sample: Sample) -> Vector:
        """The mean squared error on other rows, at each alpha."""
        plane = *self.preparation.on_basis(self.support, self.slopes), self.preparation.centre
        errors, accurate = sample.moments().errors(*plane)
        return errors if accurate else sample.factored().moments().errors(*plane)[0]


class Fitter:
    """Fits any number of paths to one sample, preparing it once for each degree.

    `order` is the order in which the solver meets the features, which decides only ties.
    """

    def __init__(
        self,
        design: Design,
        sample: Sample,
        borrowed: dict[int, Preparation] | None = None,
        order: Index | None = None,
    ) -> None:
        self.design = design
        self.sample = sample
        self._borrowed = borrowed or {}
        self._order = order
        self._prepared: dict[int, tuple[Preparation, Problem]] = {}
        self._relaxed: dict[tuple[int, bytes, int | None], tuple[Solution, Solution]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitter, (self.design, self.sample, self._borrowed, self._order)

    def prepared(self, degree: int = 1) -> tuple[Preparation, Problem]:
        if degree not in self._prepared:
            borrowed = self._borrowed.get(degree)
            self._prepared[degree] = prepare(self.design, self.sample, degree, borrowed)
        return self._prepared[degree]

    def problem(self, penalty: Penalty) -> Problem:
        preparation, problem = self.prepared(penalty.degree)
        if penalty.model == "adaptive_lasso":
            return _reweighted(problem, preparation.centre.size, penalty.power)
        return problem

    def fit(
        self, penalty: Penalty, alphas: Sequence[float] | Vector, most: int | None = None
    ) -> CoefficientPath:
        """The path at falling alphas, up to the first with more than `most` groups."""
        preparation, problem = self.prepared(penalty.degree)[0], self.problem(penalty)
        alphas = np.array(alphas, dtype=np.float64)
        l1, l2 = penalty.terms(alphas, preparation.centre.weight)
        ordered = problem if self._order is None else problem.take(self._order)
        if penalty.model == "relaxed_lasso":
            solution, unique = self._relax(ordered, penalty, l1, most), True
        else:
            solution, unique = solve(ordered, l1, l2, most)
        if not (certified := solution.kkt <= TOLERANCE).all():
            point = int(np.argmin(certified))
            raise FitError(
                f"the {penalty.model} fit at alpha {alphas[point]:.6g} cannot be certified: its "
                f"optimality violation is {solution.kkt[point]:.2g}, and the limit is {TOLERANCE}.",
                "use larger alphas, or remove columns that are nearly copies of others.",
            )
        support, u, kkt = solution
        if self._order is not None:
            support, u = np.sort(self._order[support]), u[:, np.argsort(self._order[support])]
        deviation = preparation.deviation[support]
        slopes = u / np.where(deviation > 0, deviation, 1.0)
        if problem.bounded:
            # A coefficient at a bound is that bound, not the bound rescaled there and back.
            slots = preparation.slots[support]
            for scaled, bound in ((problem.low, self.design.low), (problem.high, self.design.high)):
                slopes = np.where((u == scaled[support]) & (u != 0), bound[slots], slopes)
        return CoefficientPath(penalty, alphas[: len(u)], preparation, support, slopes, kkt, unique)

    def _relax(self, problem: Problem, penalty: Penalty, l1: Vector, most: int | None) -> Solution:
        key = penalty.degree, l1.tobytes(), most
        if key not in self._relaxed:
            lasso = solve(problem, l1, np.zeros(len(l1)), most)[0]
            if not len(lasso.u):
                return lasso
            refits: dict[bytes, Solution] = {}
            supports = [lasso.support[row != 0] for row in lasso.u]
            for kept in supports:
                if kept.tobytes() not in refits:
                    refit = solve(problem.take(kept), np.zeros(1), np.zeros(1))[0]
                    refits[kept.tobytes()] = refit._replace(support=kept[refit.support])
            self._relaxed[key] = lasso, chain([refits[kept.tobytes()] for kept in supports])
        lasso, refit = self._relaxed[key]
        u = penalty.gamma * lasso.u + (1 - penalty.gamma) * refit.on(lasso.support)
        u = np.clip(u, problem.low[lasso.support], problem.high[lasso.support])
        return Solution(lasso.support, u, np.maximum(lasso.kkt, refit.kkt))


def solve(
    problem: Problem, l1: Vector, l2: Vector, most: int | None = None
) -> tuple[Solution, bool]:
    """Send falling penalties to the solver that suits; the flag is false for non-unique OLS."""
    count = int(np.count_nonzero((l1 > 0) | (l2 > 0)))
    parts, unique = [], True
    if count and (l1[0] > 0 or problem.bounded):
        parts.append(sparse_path(problem, l1[:count], l2[:count], most))
    elif count:
        parts.append(ridge_path(problem, l2[:count]))
    if count < len(l1):
        fit, unique = least_squares(problem)
        if np.any((fit.u < problem.low[fit.support]) | (fit.u > problem.high[fit.support])):
            fit = sparse_path(problem, np.zeros(1), np.zeros(1))
        parts += [fit] * (len(l1) - count)
    return chain(parts), unique


def _reweighted(problem: Problem, rows: float, power: float) -> Problem:
    """The adaptive lasso's problem: factors (sd(y) / |b|)^power, from a ridge fit b.

    The ridge's alpha is the number of features, which is best if they explain half the variance
    between them, and which fades as rows are added.
    """
    l2 = np.array([max(int(problem.live.sum()), 1) / rows])
    first = solve(problem, np.zeros(1), l2)[0]
    if first.kkt[0] > TOLERANCE:
        raise FitError("the adaptive lasso's first stage cannot be certified.")
    size = np.abs(first.on(np.arange(problem.width))[0]) * problem.stretch
    share = np.maximum(size / (problem.y_norm or 1.0), 1e-100 ** (1 / max(power, 1.0)))
    return replace(problem, factor=problem.factor * share**-power)
