"""The fit behind a tall table's effects: every feature, with only bends and pairs shrunk.

It minimises deviance + sum_j ridge_j u_j^2, where u are the coefficients of `Features`. Each smooth
part of a curve or a pair has one ridge weight, set by marginal likelihood; all else has none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.linalg
import scipy.sparse

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.inference.absorbing import AbsorbedHessian
from regx.engine.inference.features import Features
from regx.engine.inference.fitted_rows import FittedRows, RowModel, used_rows
from regx.engine.rows.blocks import Block, Rows
from regx.engine.sets import sets_of
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.damping import damp
from regx.errors import FitError

Evaluation = TypeVar("Evaluation")

MOST_STEPS = 60
# The ridge weights are tuned before each of the first few steps, with so many updates each time.
TUNING_STEPS = 5
UPDATES = 3
# A feature depends on others if they leave less than this share of its variance.
DEPENDENT = 1e-10
# The fit ends one step after a step of this squared length, in the null fit's standard errors.
SETTLED = 1e-7
# A faint bend may still confound, or make up for a shrunken pair. So for slopes, and in a pair's
# columns, a bend's prior variance is at least BEND_ROWS / n times the noise's variance.
BEND_ROWS = 30
# No coefficient moves further in one step than the larger of this and the largest coefficient.
LONGEST_STEP = 3.0


class Sums(NamedTuple):
    """What one pass over the rows gives at a point. Derivatives are of half the deviance."""

    deviance: float
    squared_scores: float
    negative_gradient: Vector
    hessian: AbsorbedHessian
    # The sum of the rows' curvatures: the Hessian's entry for the intercept.
    curvature: float


class NewtonFit:
    """Fits by Newton's method, from the null fit, to the rows whose label is not negative.

    A point's entries are the absorbed `levels` and the `others`. Of those others, the `free` ones
    are fitted; the rest depend on them, and stay at zero.
    """

    def __init__(
        self,
        features: Features,
        rows: Rows,
        labels: Index,
        null_intercept: float,
        *,
        for_slopes: bool,
    ) -> None:
        """`for_slopes` says that each curve's effect will be reported as one slope."""
        self._features = features
        self._rows = rows
        self._labels = labels
        self._for_slopes = for_slopes
        self._is_quadratic = features.family.is_least_squares
        self.row_count = int(np.count_nonzero(labels >= 0))
        self.point = np.append(np.zeros(len(features.kept)), null_intercept)
        self.null_sums = self.sums = self._sums_at(self.point)

        self.levels = np.flatnonzero(features.absorbed)
        self._others = np.flatnonzero(~features.absorbed)
        part_of_entry = np.append(features.smooth_part, -1)
        is_shrunk = part_of_entry[self._others] >= 0
        self._free_among_others, null_basis = _independent(self.sums, is_shrunk)
        self.free = self._others[self._free_among_others]
        # An orthonormal basis, in columns, of the changes to a point that alter no prediction.
        self.null_space = np.linalg.qr(self._with_levels(null_basis.T).T).Q

        # The next three are on the free entries.
        part = part_of_entry[self.free]
        self._smooth_parts = [members for members in sets_of(part, 1) if part[members[0]] >= 0]
        # At first each smooth part is expected to have a tenth of the noise's variance.
        self.ridge = np.where(part >= 0, 10 * self.null_sums.curvature / self.row_count, 0.0)
        self.inverse = self._inverse_hessian()
        self._minimise()

    @property
    def negative_gradient(self) -> Vector:
        """Minus the gradient of half the objective; zero at the entries that are not fitted."""
        of_deviance = self.sums.negative_gradient
        of_objective = of_deviance * self._features.absorbed
        of_objective[self.free] = of_deviance[self.free] - self.ridge * self.point[self.free]
        return of_objective

    @property
    def kkt(self) -> float:
        """The optimality violation: the largest gradient, relative to a bound on the null fit's."""
        largest = np.sqrt(self.null_sums.squared_scores * self.row_count)
        return float(np.abs(self.negative_gradient).max() / largest)

    @property
    def parameters(self) -> float:
        """The effective number of coefficients, where one that is shrunk counts for less."""
        return float(len(self.free) + len(self.levels) - self.ridge @ np.diag(self.inverse))

    @property
    def dispersion(self) -> float:
        """The ratio of the residual variance to the family's, corrected for degrees of freedom."""
        residual_share = max(1 - self.parameters / self.row_count, 0.05)
        return float(self.sums.squared_scores / self.sums.curvature / residual_share)

    def solve(self, right_sides: Any) -> tuple[Matrix, Mask]:
        """Solve Hx = b with the objective's Hessian, for each row b of a sparse matrix.

        Return the solutions, and which rows have none.
        """
        hessian = self.sums.hessian
        of_levels = right_sides[:, self.levels]
        of_free = right_sides[:, self.free]
        if len(self.levels):
            of_free = of_free - of_levels @ hessian.on_levels[self._free_among_others].T
        others = np.zeros((right_sides.shape[0], len(self._others)))
        others[:, self._free_among_others] = of_free @ self.inverse
        solutions = self._with_levels(others)
        among_levels, unsolved = hessian.solve(of_levels.toarray())
        solutions[:, self.levels] += among_levels
        return solutions, unsolved

    def _minimise(self) -> None:
        noise_variance = self.null_sums.squared_scores / self.null_sums.curvature
        last_length = np.inf
        for step_number in range(MOST_STEPS):
            is_tuning = bool(self._smooth_parts) and step_number < TUNING_STEPS
            if is_tuning:
                self._tune_ridge()
            steps = self._trial_steps()
            if not is_tuning:
                length = float(steps[0] @ self.negative_gradient / noise_variance)
                # Newton's method squares a short step's length, so either test says the same.
                has_settled = last_length < SETTLED or length < SETTLED**2
                if has_settled and self.kkt <= TOLERANCE:
                    return
                last_length = length
            rounding = 1e-10 * self.null_sums.deviance
            limit = self._objective(self.point, self.sums) + rounding
            self.point, self.sums = lowest_end(self.point, steps, self._evaluate, limit)
            self.inverse = self._inverse_hessian()
        raise FitError(
            f"the fit behind the effects cannot be certified: its violation is {self.kkt:.2g}.",
            "remove columns that are nearly copies of others.",
        )

    def _trial_steps(self) -> list[Vector]:
        """Return the steps to try from the current point: Newton's, or shortened forms of it."""
        negative_gradient = self.negative_gradient
        (step,), _ = self.solve(scipy.sparse.csr_array(negative_gradient[None]))
        if self._is_quadratic:
            return [step]
        return trusted_steps(self.point, step, negative_gradient)

    def _evaluate(self, point: Vector) -> tuple[float, Sums]:
        sums = self._sums_at(point, self.null_sums if self._is_quadratic else None)
        return self._objective(point, sums), sums

    def _objective(self, point: Vector, sums: Sums) -> float:
        return float(sums.deviance + self.ridge @ point[self.free] ** 2)

    def _tune_ridge(self) -> None:
        """Update each smooth part's ridge weight by MacKay's rule, on the quadratic model here.

        The weight becomes dispersion * (the part's degrees of freedom) / |its coefficients|^2.
        """
        curvature = self.null_sums.curvature
        weakest = 1e-4 * (curvature / self.row_count)
        for _ in range(UPDATES):
            u = (self.point + self._trial_steps()[0])[self.free]
            freedom = 1 - self.ridge * np.diag(self.inverse)
            dispersion = self.dispersion
            for part, stays in zip(self._smooth_parts, self._bends_that_stay(), strict=True):
                ridge = dispersion * freedom[part].sum() / max(u[part] @ u[part], 1e-300)
                strongest = curvature / (BEND_ROWS if stays else 1e-4)
                self.ridge[part] = np.clip(ridge, weakest, strongest)
            self.inverse = self._inverse_hessian()

    def _bends_that_stay(self) -> list[bool]:
        """Return, for each smooth part, whether it is a bend that may not be shrunk to nothing."""
        firsts = [part[0] for part in self._smooth_parts]
        terms = self._features.preparation.basis.terms
        columns_of_parts = [terms[k].columns for k in self._features.terms[self.free[firsts]]]
        matters = self.ridge[firsts] < self.null_sums.curvature / BEND_ROWS
        pairs = [columns for columns in compress(columns_of_parts, matters) if len(columns) > 1]
        paired = set().union(*pairs)
        return [
            len(columns) == 1 and (self._for_slopes or columns[0] in paired)
            for columns in columns_of_parts
        ]

    def _sums_at(self, point: Vector, same_hessian: Sums | None = None) -> Sums:
        """Return the sums at a point, from one pass. The Hessian of `same_hessian` is reused."""
        onto = self._features.onto
        is_level = self._features.absorbed
        hessian_of = None
        if same_hessian is None:
            hessian_of = methodcaller("sparse_hessian" if is_level.any() else "hessian")
        task = partial(_block_totals, self._features.at(point), hessian_of)
        totals = _Totals()
        for _, of_block in self._rows.map(task, self._labels, "Fitting effects"):
            totals.add(of_block)
        if same_hessian is None:
            on_features = onto.T @ (onto.T @ totals.hessian).T
            hessian = AbsorbedHessian(on_features, is_level)
            curvature = on_features[-1, -1]
        else:
            hessian = same_hessian.hessian
            curvature = same_hessian.curvature
        negative_gradient = totals.negative_gradient @ onto
        return Sums(totals.deviance, totals.squared_scores, negative_gradient, hessian, curvature)

    def _with_levels(self, steps: Matrix) -> Matrix:
        """Extend steps in the unabsorbed entries with the levels' steps that best offset them."""
        whole = np.empty((len(steps), len(self.point)))
        whole[:, self._others] = steps
        whole[:, self.levels] = -steps @ self.sums.hessian.on_levels
        return whole

    def _inverse_hessian(self) -> Matrix:
        """Return the inverse of the objective's Hessian on the free entries."""
        free = self._free_among_others
        hessian = self.sums.hessian.complement[np.ix_(free, free)]
        if not len(hessian):
            return np.zeros((0, 0))
        # The small addition keeps it positive where separated rows have lost all curvature.
        hessian[np.diag_indices(len(hessian))] += self.ridge + 1e-14 * self.null_sums.curvature
        lower, _ = scipy.linalg.lapack.dpotri(scipy.linalg.cholesky(hessian, lower=True), lower=1)
        return np.asarray(lower + np.tril(lower, -1).T)


def trusted_steps(point: Vector, step: Vector, negative_gradient: Vector) -> list[Vector]:
    """Return Newton's step or, if it is too long to trust, the shorter ones to try in its place.

    Scaling it down keeps its direction. Clipping it lets no one small level hold the rest back, but
    may turn it uphill. Either alone stalls on some tables whose small levels set rows apart.
    """
    reach = max(LONGEST_STEP, np.abs(point).max())
    length = np.abs(step).max()
    if length <= reach:
        return [step]
    scaled = step * (reach / length)
    clipped = np.clip(step, -reach, reach)
    return [scaled, clipped] if clipped @ negative_gradient > 0 else [scaled]


def lowest_end(
    point: Vector,
    steps: list[Vector],
    evaluate: Callable[[Vector], tuple[float, Evaluation]],
    limit: float,
) -> tuple[Vector, Evaluation]:
    """Return the best point that any of the steps reaches, once damped to within the limit.

    `evaluate` gives a point's objective, which `limit` bounds, and a value to return with it.
    """

    def at_share(step: Vector, shares: Vector) -> tuple[Vector, tuple[float, Vector, Evaluation]]:
        end = point + shares[0] * step
        objective, evaluation = evaluate(end)
        return np.array([objective]), (objective, end, evaluation)

    ends = (damp(partial(at_share, step), np.array([limit]))[1] for step in steps)
    _, end, evaluation = min(ends, key=itemgetter(0))
    return end, evaluation


@dataclass
class _Totals:
    """The fields of `Sums` on the columns of `FittedRows.rows`, as they are added up."""

    deviance: float = 0.0
    squared_scores: float = 0.0
    negative_gradient: Any = 0.0
    hessian: Any = 0.0

    def add(self, more: "_Totals") -> None:
        self.deviance += more.deviance
        self.squared_scores += more.squared_scores
        self.negative_gradient += more.negative_gradient
        self.hessian += more.hessian


def _block_totals(
    model: RowModel, hessian_of: Callable[[FittedRows], Any] | None, block: Block, labels: Index
) -> _Totals:
    """Return one block's deviance, squared scores, negative gradient and any Hessian."""
    totals = _Totals()
    for chunk in model.chunks(used_rows(block, labels)):
        scores = chunk.scores
        (negative_gradient,) = chunk.rows.sums(scores[None])
        hessian = 0.0 if hessian_of is None else hessian_of(chunk)
        totals.add(
            _Totals(chunk.deviances.sum(), float(scores @ scores), negative_gradient, hessian)
        )
    return totals


def _independent(sums: Sums, is_shrunk: Mask) -> tuple[Index, Matrix]:
    """Return which unabsorbed entries to fit, and a basis of the null space of the design.

    A pivoted Cholesky factor finds the unshrunk features that depend on the rest. Those that are
    shrunk are always fitted, since their penalty gives them one best value.
    """
    unshrunk = np.flatnonzero(~is_shrunk)
    gram = sums.hessian.complement[np.ix_(unshrunk, unshrunk)] / sums.curvature
    factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=DEPENDENT)
    if gram.diagonal().max() <= DEPENDENT:
        # LAPACK takes its first pivot however small that is.
        rank = 0
    kept, dependent = np.split(unshrunk[pivots - 1], [rank])
    null_basis = np.zeros((len(is_shrunk), len(dependent)))
    null_basis[kept] = -scipy.linalg.solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    null_basis[dependent] = np.eye(len(dependent))
    return np.union1d(kept, np.flatnonzero(is_shrunk)), null_basis
