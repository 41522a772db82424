"""Effects on a tall table: every feature is fitted, and only curves' bends and pairs are shrunk.

Each of those has a ridge penalty of its own, set by marginal likelihood. Their errors include the
bias that this shrinking brings (Marra and Wood 2012).
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.linalg
import scipy.sparse

from regx.engine.arrays import Index, Mask, Matrix, Vector
from regx.engine.families.gaussian import Gaussian
from regx.engine.inference.absorbing import Absorbed
from regx.engine.inference.estimates import Estimates
from regx.engine.inference.features import Features, FittedRows, RowModel
from regx.engine.inference.sandwich import Influence, Units, spread
from regx.engine.rows.blocks import Block, Rows
from regx.engine.rows.compressed import CompressedRows
from regx.engine.sets import sets_of
from regx.engine.solvers.certificate import TOLERANCE
from regx.engine.solvers.on_tiles import added
from regx.errors import FitError

MOST_PASSES = 60
# The penalties are tuned in so many passes, with so many updates in each.
TUNING_PASSES, UPDATES = 5, 3
# A feature depends on others if they leave less than this share of its variance.
DEPENDENT = 1e-10
# The fit ends one step after a step of this squared length, in the null fit's standard errors.
SETTLED = 1e-7
# A bend that the rows can hardly show may still confound, or make up for a pair that is shrunk. So
# under slopes, and in a pair's columns, its prior variance is at least this over n of the noise's.
BEND_ROWS = 30
# No coefficient moves further in one step than this, or than the largest has come.
LONGEST_STEP = 3.0
# A level's effect that rests on fewer rows has an error of at least the usual size.
FEW_ROWS = 50
# The classes are wholly apart if the fit leaves less than this share of the deviance. The terms
# that part them have at least this share of the largest one's size.
SEPARATED = 1e-6
PARTING = 0.25


class _Sums(NamedTuple):
    deviance: float
    squared_scores: float
    gradient: Vector
    hessian: Absorbed
    # The intercept's own.
    curvature: float


def _block_sums(
    model: RowModel, hessian_of: Callable[[FittedRows], Any] | None, block: Block, labels: Index
) -> list[Any]:
    sums: list[Any] = [0.0] * 4
    for chunk in model.chunks(block.take(np.flatnonzero(labels >= 0))):
        gradient = chunk.rows.sums(chunk.scores[None])[0]
        hessian: Any = 0.0 if hessian_of is None else hessian_of(chunk)
        sums = added(sums, [chunk.deviances.sum(), chunk.scores @ chunk.scores, gradient, hessian])
    return sums


def _dense_hessian(chunk: FittedRows) -> Matrix:
    return chunk.hessian()


def _sparse_hessian(chunk: FittedRows) -> Any:
    return cast(CompressedRows, chunk.rows).sparse_gram(chunk.curvatures)


class Refit:
    """Newton's method from the null fit. Features that depend on others stay at zero."""

    def __init__(
        self, features: Features, rows: Rows, units: Sequence[Units], null: float, for_slopes: bool
    ) -> None:
        self._for_slopes = for_slopes
        self._features, self._rows, self._units = features, rows, units
        self._is_quadratic = features.family == Gaussian()
        self._count = int(np.count_nonzero(units[0].labels >= 0))
        self._point = np.append(np.zeros(len(features.kept)), null)
        self._null = self._here = self._sums(self._point)
        self._levels, self._others = map(np.flatnonzero, (features.absorbed, ~features.absorbed))
        smooth = np.append(features.smooth, -1)[self._others]
        # Places among the others.
        self._free, null_space = _independent(self._here, smooth >= 0)
        self._null_space = np.linalg.qr(self._with_levels(null_space.T).T)[0]
        self._parts = [
            own for own in sets_of(smooth[self._free], 1) if smooth[self._free[own[0]]] >= 0
        ]
        # At first each smooth part is expected to have a tenth of the noise's variance.
        self._ridge = 10 * self._null.curvature / self._count * (smooth[self._free] >= 0)
        self._inverse = self._inverted()
        self._fit()

    def estimates(self, contrasts: Any) -> Estimates:
        """`contrasts` is sparse, with a row for each, on the preparation's features."""
        features, free = self._features, self._others[self._free]
        on_points = features.on_points(contrasts)
        directions, unsolved = self._solved(on_points)
        on_rows = np.ascontiguousarray((features.onto @ directions.T).T)
        influence = Influence(
            features.at(self._point), on_rows, self._bread, self._dispersion, self._parameters
        )
        _, sampling, freedom, expected = spread(influence, self._rows, self._units)
        if len(self._levels):
            sampling = features.at_least_expected(sampling, expected)
        is_small = (freedom < FEW_ROWS) & (abs(on_points) @ features.indicators > 0)
        variance = sampling + self._dispersion * directions[:, free] ** 2 @ self._ridge
        # A curve's bias is no estimate from a few rows, so it adds to the degrees of freedom.
        is_curved = abs(on_points[:, free]) @ self._ridge > 0
        freedom *= np.minimum(variance / np.maximum(sampling, 1e-300), 1e3) ** (2 * is_curved)
        error, still_moving = np.sqrt(variance), np.abs(directions @ self._descent)
        # A finite estimate has settled to far less than its error, or than its own size.
        unbounded = still_moving > 0.01 * error + 1e-3 * np.abs(value := on_points @ self._point)
        unbounded &= still_moving > 1e-6 * np.abs(self._point[:-1]).max(initial=0.0)
        # A small level that happens to miss a long tail shows too little of the noise.
        error = np.sqrt(variance + is_small * np.maximum(self._dispersion * expected - sampling, 0))
        large = np.unique(features.preparation.terms[features.kept[self._levels]])
        tangled = dict.fromkeys(np.flatnonzero(unsolved).tolist(), large) | self._tangled(on_points)
        share = self._unbiased_share
        # What that correction leaves is about the square of what it takes.
        error = share * np.hypot(error, (1 - share) ** 2 * value)
        parting = self._parting_terms
        unbounded |= len(parting) > 0
        return Estimates(share * value, error, freedom, unbounded, tangled, self._kkt, parting)

    @property
    def _parting_terms(self) -> tuple[int, ...]:
        """The terms that set two classes wholly apart, if any do, the largest first."""
        features = self._features
        is_apart = self._here.deviance < SEPARATED * self._null.deviance
        if not (is_apart and features.family.distribution.highest == 1):
            return ()
        terms = features.preparation.terms[features.kept]
        sizes = np.sqrt(np.bincount(terms, self._point[:-1] ** 2))
        largest = np.argsort(-sizes, kind="stable")
        return tuple(largest[sizes[largest] >= PARTING * sizes.max()].tolist())

    def _fit(self) -> None:
        scale = self._null.squared_scores / self._null.curvature
        last: float = np.inf
        for done in range(MOST_PASSES):
            if tuning := bool(self._parts) and done < TUNING_PASSES:
                self._tune()
            steps = self._steps
            length = float(steps[0] @ self._descent / scale)
            if not tuning and min(last, length / SETTLED) < SETTLED and self._kkt <= TOLERANCE:
                return
            last = np.inf if tuning else length
            self._take(steps)
            self._inverse = self._inverted()
        raise FitError(
            f"the fit behind the effects cannot be certified: its violation is {self._kkt:.2g}.",
            "remove columns that are nearly copies of others.",
        )

    def _take(self, steps: list[Vector]) -> None:
        """Move by whichever of the steps that go downhill ends lowest."""
        downhill = [steps[0], *(step for step in steps[1:] if step @ self._descent > 0)]
        ends = map(self._halved, downhill)
        self._point, self._here = min(ends, key=lambda end: self._objective(*end))

    def _halved(self, step: Vector) -> tuple[Vector, _Sums]:
        """Where a step ends, halved until the objective does not rise by more than its rounding."""
        before = self._objective(self._point, self._here) + 1e-10 * self._null.deviance
        for share in 0.5 ** np.arange(MOST_PASSES):
            point = self._point + share * step
            there = self._sums(point, self._null if self._is_quadratic else None)
            if self._objective(point, there) <= before:
                return point, there
        return self._point, self._here

    def _tune(self) -> None:
        """MacKay's update, on the quadratic model here: a part's size per degree of freedom."""
        per_row = self._null.curvature / self._count
        for _ in range(UPDATES):
            point = (self._point + self._steps[0])[self._others[self._free]]
            used, dispersion = 1 - self._ridge * np.diag(self._inverse), self._dispersion
            bends = self._bends_that_stay()
            for k, part in enumerate(self._parts):
                ridge = dispersion * used[part].sum() / max(point[part] @ point[part], 1e-300)
                strongest = self._null.curvature / (BEND_ROWS if bends[k] else 1e-4)
                self._ridge[part] = np.clip(ridge, 1e-4 * per_row, strongest)
            self._inverse = self._inverted()

    def _bends_that_stay(self) -> list[bool]:
        """For each smooth part, whether it is a bend that may not be shrunk to nothing."""
        columns = list(map(self._columns_of, self._parts))
        is_alive = [self._ridge[part[0]] < self._null.curvature / BEND_ROWS for part in self._parts]
        paired = {j for pair in compress(columns, is_alive) if len(pair) > 1 for j in pair}
        return [not others and (self._for_slopes or j in paired) for j, *others in columns]

    def _columns_of(self, part: Index) -> tuple[int, ...]:
        preparation = self._features.preparation
        feature = self._features.kept[self._others[self._free[part[0]]]]
        basis = preparation.basis
        return basis.terms[int(basis.term_of_id[preparation.ids[feature]])].columns

    def _sums(self, point: Vector, same_hessian: _Sums | None = None) -> _Sums:
        """One pass over the rows. Given sums that have the `same_hessian`, it takes theirs."""
        onto, levels = self._features.onto, self._features.absorbed
        hessian_of = _sparse_hessian if levels.any() else _dense_hessian
        task = partial(_block_sums, self._features.at(point), None if same_hessian else hessian_of)
        sums: list[Any] = [0.0] * 4
        for _, found in self._rows.map(task, self._units[0].labels, "Fitting effects"):
            sums = added(sums, found)
        deviance, squares, gradient, hessian = sums
        if same_hessian:
            return same_hessian._replace(
                deviance=deviance, squared_scores=squares, gradient=gradient @ onto
            )
        hessian = onto.T @ (onto.T @ hessian).T
        hessian = hessian.tocsr() if levels.any() else hessian
        return _Sums(deviance, squares, gradient @ onto, Absorbed(hessian, levels), hessian[-1, -1])

    def _solved(self, wanted: Any) -> tuple[Matrix, Mask]:
        """Each row over the Hessian, and whether that has no solution."""
        hessian, of_levels = self._here.hessian, wanted[:, self._levels]
        left = wanted[:, self._others[self._free]]
        if len(self._levels):
            left = left - of_levels @ hessian.along[self._free].T
        others = np.zeros((wanted.shape[0], len(self._others)))
        others[:, self._free] = left @ self._inverse
        found, (own, unsolved) = self._with_levels(others), hessian.solve(of_levels.toarray())
        found[:, self._levels] += own
        return found, unsolved

    def _with_levels(self, moves: Matrix) -> Matrix:
        """Moves of the other features, with those of the levels that best make up for them."""
        whole = np.empty((len(moves), len(self._point)))
        whole[:, self._others], whole[:, self._levels] = moves, -moves @ self._here.hessian.along
        return whole

    def _objective(self, point: Vector, sums: _Sums) -> float:
        return float(sums.deviance + self._ridge @ point[self._others[self._free]] ** 2)

    def _inverted(self) -> Matrix:
        hessian = self._here.hessian.left[np.ix_(self._free, self._free)]
        if not len(hessian):
            return np.asarray(hessian)
        # The small addition keeps it positive where separated rows have lost all curvature.
        hessian[np.diag_indices(len(hessian))] += self._ridge + 1e-14 * self._null.curvature
        lower = scipy.linalg.lapack.dpotri(scipy.linalg.cholesky(hessian, lower=True), lower=1)[0]
        return np.asarray(lower + np.tril(lower, -1).T)

    @property
    def _descent(self) -> Vector:
        """On the whole point, and zero for the features that stay at zero."""
        descent, free = self._here.gradient * self._features.absorbed, self._others[self._free]
        descent[free] = self._here.gradient[free] - self._ridge * self._point[free]
        return descent

    @property
    def _steps(self) -> list[Vector]:
        """Newton's step or, where a link makes that too long to trust, two shorter ones.

        Scaling it down keeps its direction. Clipping it lets no one small level hold the rest back.
        """
        step: Vector = self._solved(scipy.sparse.csr_array(self._descent[None]))[0][0]
        reach, length = max(LONGEST_STEP, np.abs(self._point).max()), np.abs(step).max()
        if self._is_quadratic or length <= reach:
            return [step]
        return [step * (reach / length), np.clip(step, -reach, reach)]

    @property
    def _bread(self) -> Matrix:
        """See `Influence.bread`."""
        if len(self._levels):
            squares = self._features.onto[:-1, self._levels].power(2)
            return np.append(squares @ (1 / self._here.hessian.diagonal), 0.0)
        onto = self._features.onto[:, self._free]
        return np.asarray(onto @ (onto @ self._inverse).T)

    @property
    def _unbiased_share(self) -> float:
        """A free level for every T rows makes logistic effects T / (T - 1) times too large.

        Levels that have only one class do not count (Hahn and Newey 2004).
        """
        preparation, levels = self._features.preparation, self._features.kept[self._levels]
        if self._features.family.distribution.highest != 1:
            return 1.0
        mixed = levels[self._here.hessian.diagonal > 1e-5 * self._null.hessian.diagonal]
        terms, share = preparation.terms[mixed], 1.0
        for own in (mixed[places] for places in sets_of(terms)):
            if preparation.is_indicator(own[0]):
                share *= 1 - len(own) / (preparation.mean[own].sum() * self._count)
        return max(share, 0.5)

    @property
    def _kkt(self) -> float:
        """The gradient, as a share of the largest that the null fit's could be."""
        return float(np.abs(self._descent).max() / np.sqrt(self._null.squared_scores * self._count))

    @property
    def _parameters(self) -> float:
        return float(len(self._free) + len(self._levels) - self._ridge @ np.diag(self._inverse))

    @property
    def _dispersion(self) -> float:
        left = max(1 - self._parameters / self._count, 0.05)
        return float(self._here.squared_scores / self._here.curvature / left)

    def _tangled(self, on_points: Any) -> dict[int, Index]:
        """A contrast can be estimated if no change that leaves the fit alone moves it."""
        terms = self._features.preparation.terms[self._features.kept]
        along, sizes = on_points @ self._null_space, np.sqrt(on_points.power(2).sum(axis=1))
        tangled = {}
        for k in np.flatnonzero(np.linalg.norm(along, axis=1) > 1e-5 * sizes).tolist():
            moved = np.bincount(terms, (self._null_space[:-1] @ along[k]) ** 2)
            largest = np.argsort(-moved, kind="stable")
            tangled[k] = largest[moved[largest] > 1e-6 * moved.max()]
        return tangled


def _independent(sums: _Sums, shrunk: Mask) -> tuple[Index, Matrix]:
    """The columns to fit, and a basis of the changes that leave every row alone."""
    fixed, hessian = np.flatnonzero(~shrunk), sums.hessian.left
    gram = hessian[np.ix_(fixed, fixed)] / sums.curvature
    factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=DEPENDENT)
    # LAPACK takes its first pivot however small that is.
    rank *= gram.diagonal().max() > DEPENDENT
    kept, dependent = fixed[pivots[:rank] - 1], fixed[pivots[rank:] - 1]
    null = np.zeros((len(hessian), len(dependent)))
    null[kept] = -scipy.linalg.solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    null[dependent] = np.eye(len(dependent))
    return np.union1d(kept, np.flatnonzero(shrunk)), null
