"""Cross-validation: every model on the same folds, and the rules that pick one."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.grids import ModelSpec, next_decade
from regx.engine.paths import CoefficientPath, Fitter, Model, Penalty
from regx.engine.pool import Pool
from regx.engine.prepare import Design, Preparation
from regx.engine.splits import Fold
from regx.errors import FitError

TIE = 1e-10
GROWTH_DECADES = 3
# Between models that tie, the earlier here wins.
PREFERENCE = ("lasso", "relaxed_lasso", "adaptive_lasso", "elastic_net", "ridge", "ols")

Grids = dict[Penalty, Vector]


@dataclass(frozen=True)
class FoldAverage:
    """How folds combine: each has a share of the mean, and together they are some `repeats`."""

    shares: Vector
    repeats: int = 1

    @staticmethod
    def of(rows: Vector, weights: Vector, repeats: int) -> "FoldAverage":
        """Folds weigh as their rows do, as in glmnet.

        Where they differ only because the rows do not divide evenly, they count equally, as in
        scikit-learn.
        """
        even = np.ptp(rows) <= 1 and np.allclose(weights / rows, weights[0] / rows[0], 1e-12, 0)
        weights = np.ones(len(rows)) if even else weights
        return FoldAverage(weights / weights.sum(), repeats)

    @property
    def one_repeat(self) -> "FoldAverage":
        """The first repeat alone."""
        return self.split()[0]

    def split(self) -> list["FoldAverage"]:
        return [FoldAverage(own / own.sum()) for own in np.split(self.shares, self.repeats)]

    def mean(self, values: Matrix) -> Vector:
        """Of each row of values, which has a column for each fold."""
        return np.asarray((values * self.shares).sum(axis=1))

    def standard_error(self, values: Matrix) -> Vector:
        """Of each row's mean. Repeats add no rows, so only one repeat's folds divide the spread."""
        deviations = values - self.mean(values)[:, None]
        # Errors are squares already, and squaring them again must not overflow or vanish.
        size = np.maximum(np.abs(deviations).max(axis=1), np.finfo(float).tiny)
        variance = self.mean((deviations / size[:, None]) ** 2)
        return np.asarray(size * np.sqrt(variance / max(len(self.shares) // self.repeats - 1, 1)))


@dataclass(frozen=True)
class Scores:
    """Validation errors, alphas by folds. A loss is an error over its fold's `divisor`.

    For R2 the divisor is the fold's own variance, so that a loss is 1 - R2.
    """

    mse: Matrix
    divisor: Vector
    average: FoldAverage

    @cached_property
    def rmse(self) -> Vector:
        return np.sqrt(self.average.mean(self.mse))

    @cached_property
    def loss(self) -> Vector:
        return self.average.mean(self.mse / self.divisor)

    @cached_property
    def standard_error(self) -> Vector:
        return self.average.standard_error(self.mse / self.divisor)

    @cached_property
    def best(self) -> int:
        """Alphas fall, so the first of the tied points has the largest."""
        return int(np.argmax(self.loss <= self.loss.min() * (1 + TIE)))

    @property
    def within_noise(self) -> float:
        """The highest loss that is within one standard error of the best."""
        return float(self.loss[self.best] * (1 + TIE) + self.standard_error[self.best])

    @property
    def one_se(self) -> int:
        return int(np.argmax(self.loss <= self.within_noise))


@dataclass(frozen=True)
class Curve:
    """One penalty's scores, and its path on all the training rows."""

    scores: Scores
    path: CoefficientPath

    @property
    def lowest(self) -> float:
        return float(self.scores.loss[self.scores.best])

    def point(self, rule: Literal["min", "1se"]) -> int:
        return self.scores.best if rule == "min" else self.scores.one_se


@dataclass(frozen=True)
class Search:
    curves: list[Curve]
    # The training mean as a model.
    mean: Scores
    # What R2 divides each fold's error by: its target's variance or, if any fold's is zero (as in
    # a fold of one row), that of all the rows. `pooled` says which.
    variances: Vector
    pooled: bool
    max_kkt: float

    def best(self, *models: Model) -> Curve:
        return best_curve([c for c in self.curves if c.path.penalty.model in models])


def best_curve(curves: Sequence[Curve]) -> Curve:
    """The lowest mean loss. A tie goes to the plainer model, lower degree, then larger alpha."""
    lowest = min(curve.lowest for curve in curves)

    def rank(curve: Curve) -> tuple[int, int, float]:
        model, degree, *_ = curve.path.penalty
        return PREFERENCE.index(model), degree, -curve.path.alphas[curve.scores.best]

    return min((curve for curve in curves if curve.lowest <= lowest * (1 + TIE)), key=rank)


def search(
    fitter: Fitter,
    folds: Sequence[Fold],
    specs: Sequence[ModelSpec],
    pool: Pool,
    *,
    degrees: Sequence[int] = (1,),
    metric: Literal["mse", "r2"] = "mse",
    strict: bool = True,
    repeats: int = 1,
) -> Search:
    """Score each spec's grid on the folds. `fitter` holds all their rows, and gives the grids."""
    pool = fitter.sample.pool_for_fits(pool)
    borrowed = None if strict else {degree: fitter.prepared(degree)[0] for degree in degrees}
    grids = {p: alphas for spec in specs for p, alphas in spec.grids(fitter, degrees).items()}
    paths, scored = _round(fitter, folds, borrowed, grids, grids, pool)
    max_kkt = max(fold.kkt for fold in scored)
    variances = np.array([fold.variance for fold in scored])
    if pooled := not np.all(variances > 0):
        variances[:] = fitter.prepared(degrees[0])[1].y_norm ** 2 or 1.0
    divisor = variances if metric == "r2" else np.ones(len(folds))
    rows, weights = np.array([(fold.rows, fold.weight) for fold in scored]).T
    average = FoldAverage.of(rows, weights, repeats)
    mean = Scores(np.array([[fold.mean_error for fold in scored]]), divisor, average)
    curves = {p: Curve(Scores(_errors(scored, p), divisor, average), paths[p]) for p in grids}

    for _ in range(GROWTH_DECADES):
        if not (extra := _growth(specs, curves)):
            break
        grown = {p: np.sort(np.append(curves[p].path.alphas, a))[::-1] for p, a in extra.items()}
        paths, scored = _round(fitter, folds, borrowed, grown, extra, pool)
        max_kkt = max(max_kkt, *(fold.kkt for fold in scored))
        for penalty, alphas in extra.items():
            old = curves[penalty]
            order = np.argsort(-np.append(old.path.alphas, alphas))
            mse = np.vstack([old.scores.mse, _errors(scored, penalty)])[order]
            curves[penalty] = Curve(replace(old.scores, mse=mse), paths[penalty])
    max_kkt = max(max_kkt, *(float(curve.path.kkt.max()) for curve in curves.values()))
    return Search(list(curves.values()), mean, variances, pooled, max_kkt)


def refit_folds(
    fitter: Fitter,
    folds: Sequence[Fold],
    penalty: Penalty,
    alpha: float,
    pool: Pool,
    *,
    strict: bool,
) -> list[CoefficientPath]:
    """Each fold's fit at one alpha, as the search made it."""
    borrowed = None if strict else {penalty.degree: fitter.prepared(penalty.degree)[0]}
    fitters = (Fitter(fitter.design, fold.train, borrowed) for fold in folds)
    task = operator.methodcaller("fit", penalty, [alpha])
    return list(fitter.sample.pool_for_fits(pool).map(task, fitters, "Refitting", len(folds)))


class _Scored(NamedTuple):
    errors: dict[Penalty, Vector]
    mean_error: float
    variance: float
    rows: int
    weight: float
    kkt: float


def _round(
    fitter: Fitter,
    folds: Sequence[Fold],
    borrowed: dict[int, Preparation] | None,
    whole: Grids,
    in_folds: Grids,
    pool: Pool,
) -> tuple[dict[Penalty, CoefficientPath], list[_Scored]]:
    """Fit `whole` on all the rows, and score `in_folds` on each fold, side by side."""
    tasks: list[Callable[[], Any]] = [
        partial(_fit_all, fitter, whole),
        *(partial(_score, fitter.design, fold, borrowed, in_folds) for fold in folds),
    ]
    paths, *scored = pool.map(operator.call, tasks, "Cross-validating", len(tasks))
    return paths, scored


def _fit_all(fitter: Fitter, grids: Grids) -> dict[Penalty, CoefficientPath]:
    return {penalty: fitter.fit(penalty, alphas) for penalty, alphas in grids.items()}


def _score(
    design: Design, fold: Fold, borrowed: dict[int, Preparation] | None, grids: Grids
) -> _Scored:
    fitter = Fitter(design, fold.train, borrowed)
    errors, kkt = {}, 0.0
    for penalty, alphas in grids.items():
        path = fitter.fit(penalty, alphas)
        errors[penalty], kkt = path.errors(fold.valid), max(kkt, float(path.kkt.max()))
    valid, flat = fold.valid.moments(), (np.zeros(0, dtype=np.int64), np.zeros((1, 0)))
    mean_error = float(valid.errors(*flat, path.preparation.centre)[0][0])
    return _Scored(errors, mean_error, valid.target_variance, valid.rows, valid.weight, kkt)


def _errors(scored: list[_Scored], penalty: Penalty) -> Matrix:
    errors = np.column_stack([fold.errors[penalty] for fold in scored])
    if not np.all(np.isfinite(errors)):
        raise FitError(
            "a validation error is too large for double precision.",
            "look for an extreme value in the data.",
        )
    return errors


def _growth(specs: Sequence[ModelSpec], curves: dict[Penalty, Curve]) -> Grids:
    """A further decade for each automatic grid whose best point is at an edge, and not flat."""
    extra: Grids = {}
    for spec in specs:
        if spec.alphas is not None or spec.model == "ols":
            continue
        own = [curve for penalty, curve in curves.items() if penalty.model == spec.model]
        scores = best_curve(own).scores
        upwards = scores.best == 0 and scores.loss[1] > scores.loss[0] * (1 + TIE)
        if upwards or scores.best == len(scores.loss) - 1:
            extra |= {c.path.penalty: next_decade(c.path.alphas, upwards) for c in own}
    return extra
