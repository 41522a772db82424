"""Cross-validation: every model's grid scored on the same folds."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.metrics import Metric
from regx.engine.fitter import Design, Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.grids import next_decade
from regx.engine.penalties.penalty import Penalty
from regx.engine.rows.lockstep import side_by_side
from regx.engine.rows.splits import Fold
from regx.engine.selection.folds import Folds
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.scores import TIE, FoldAverage, Scores
from regx.engine.terms.preparation import Preparation
from regx.errors import FitError

# How many decades an automatic grid may grow by, while its best point is at an edge.
GROWTH_DECADES = 3

Grids = dict[Penalty, Vector]


@dataclass(frozen=True)
class Curve:
    """One penalty's scores, and its path on all the training rows."""

    scores: Scores
    path: CoefficientPath

    def fit(self, rule: Literal["min", "1se"]) -> CoefficientPath:
        """The one point of the path that the rule picks."""
        return self.path.at(self.scores.point(rule))


@dataclass(frozen=True)
class Search:
    curves: list[Curve]
    # The scores of a fit with no features.
    null: Scores
    # Whether some fold's target does not vary, as in a fold of one row. Every fold's variance is
    # then that of all the rows.
    pooled: bool
    max_kkt: float
    # Why each optional model that has no curve could not be fitted, by its name.
    left_out: dict[str, FitError]

    def best(self, *names: str) -> Curve:
        return best_curve([curve for curve in self.curves if curve.path.penalty.name in names])


def best_curve(curves: Sequence[Curve]) -> Curve:
    """The lowest mean loss. A tie goes to the plainer model, lower degree, then larger alpha."""
    lowest = min(curve.scores.lowest for curve in curves)

    def rank(curve: Curve) -> tuple[int, int, float]:
        penalty = curve.path.penalty
        return penalty.tie_rank, penalty.degree, -curve.path.alphas[curve.scores.best]

    return min((curve for curve in curves if curve.scores.lowest <= lowest * (1 + TIE)), key=rank)


def search(
    folds: Folds,
    specs: Sequence[ModelSpec],
    degrees: Sequence[int] = (1,),
    metric: Metric | None = None,
) -> Search:
    """Score each spec's grid on the folds, and fit it to all their rows."""
    family = folds.fitter.design.family
    grids: Grids = {}
    for spec in specs:
        grids |= spec.grids(folds.fitter, degrees)
    optional = frozenset(spec.penalty.name for spec in specs if spec.optional)
    paths, scored, left_out = _fit_and_score(folds, grids, grids, optional)
    null, pooled = _null_scores(folds, scored, metric or family.loss)
    # Every curve shares the null fit's folds and metric, and differs only in its deviance.
    curves = {p: Curve(replace(null, deviance=_deviance(scored, p)), paths[p]) for p in paths}
    kkts = [fold.kkt for fold in scored]

    for _ in range(GROWTH_DECADES):
        if not (extra := _further_alphas(specs, curves, family.negligible_gain)):
            break
        grown = {p: np.sort(np.append(curves[p].path.alphas, a))[::-1] for p, a in extra.items()}
        # The folds are scored at the new alphas alone, and those scores join the old ones.
        paths, scored, _ = _fit_and_score(folds, grown, extra)
        kkts += [fold.kkt for fold in scored]
        for penalty, alphas in extra.items():
            old = curves[penalty]
            order = np.argsort(-np.append(old.path.alphas, alphas))
            deviance = np.vstack([old.scores.deviance, _deviance(scored, penalty)])[order]
            curves[penalty] = Curve(replace(null, deviance=deviance), paths[penalty])
    kkts += [curve.path.max_kkt for curve in curves.values()]
    return Search(list(curves.values()), null, pooled, max(kkts), left_out)


class _Fitted(NamedTuple):
    paths: dict[Penalty, CoefficientPath]
    failed: dict[str, FitError]


class _ScoredFold(NamedTuple):
    deviance: dict[Penalty, Vector]
    null_deviance: float
    rows: int
    weight: float
    variance: float
    kkt: float
    # Its paths are kept only if the folds are to remember them.
    fitted: _Fitted


def _fit_and_score(
    folds: Folds, whole: Grids, in_folds: Grids, optional: frozenset[str] = frozenset()
) -> tuple[dict[Penalty, CoefficientPath], list[_ScoredFold], dict[str, FitError]]:
    """Fit `whole` on all the rows, and score `in_folds` on each fold, side by side."""
    fitter, leaked = folds.fitter, folds.leaked({penalty.degree for penalty in in_folds})
    score = partial(_score, fitter.design, leaked, in_folds, optional, folds.refits_are_costly)
    tasks: list[Callable[[], Any]] = [
        partial(_fit_all, fitter, whole, optional),
        *(partial(score, fold) for fold in folds.folds),
    ]
    pool = fitter.pool_for_fits(folds.pool)
    (paths, failed), *scored = pool.map(operator.call, tasks, "Cross-validating", len(tasks))
    for number, fold in enumerate(scored):
        failed = fold.fitted.failed | failed
        folds.remember(number, fold.fitted.paths.values())
    return {p: path for p, path in paths.items() if p.name not in failed}, scored, failed


def _fit_all(fitter: Fitter, grids: Grids, optional: frozenset[str]) -> _Fitted:
    failed: dict[str, FitError] = {}

    def fit(penalty: Penalty) -> CoefficientPath | None:
        try:
            return fitter.fit(penalty, grids[penalty])
        except FitError as error:
            if penalty.name not in optional:
                raise
            failed[penalty.name] = error
            return None

    for degree in {penalty.degree for penalty in grids}:
        fitter.objective(degree)
    return _Fitted({path.penalty: path for path in side_by_side(fit, grids) if path}, failed)


def _score(
    design: Design,
    leaked: dict[int, Preparation] | None,
    grids: Grids,
    optional: frozenset[str],
    keep_paths: bool,
    fold: Fold,
) -> _ScoredFold:
    """Fit each grid to one fold's training rows, and score it on the fold's validation rows."""
    fitter = Fitter(design, fold.train, leaked)
    paths, failed = _fit_all(fitter, grids, optional)
    measures: list[Callable[[], Any]] = [
        partial(fitter.null_deviance, next(iter(grids)).degree, fold.valid),
        *(partial(fitter.deviance, path, fold.valid) for path in paths.values()),
    ]
    null, *deviances = side_by_side(operator.call, measures)
    valid = fold.valid.moments()
    return _ScoredFold(
        dict(zip(paths, deviances, strict=True)),
        null,
        valid.rows,
        valid.weight,
        valid.target_variance,
        max((path.max_kkt for path in paths.values()), default=0.0),
        _Fitted(paths if keep_paths else {}, failed),
    )


def _null_scores(folds: Folds, scored: list[_ScoredFold], metric: Metric) -> tuple[Scores, bool]:
    """`Search.null` and `Search.pooled`."""
    variance = np.array([fold.variance for fold in scored])
    if pooled := not np.all(variance > 0):
        variance[:] = folds.fitter.sample.moments().target_variance or 1.0
    rows, weights = np.array([(fold.rows, fold.weight) for fold in scored]).T
    average = FoldAverage.of(rows, weights, folds.repeats)
    deviance = np.array([fold.null_deviance for fold in scored])
    return Scores(deviance[None], deviance, variance, metric, average), pooled


def _deviance(scored: list[_ScoredFold], penalty: Penalty) -> Matrix:
    deviance = np.column_stack([fold.deviance[penalty] for fold in scored])
    if not np.all(np.isfinite(deviance)):
        raise FitError(
            "a validation error is too large for double precision.",
            "look for an extreme value in the data.",
        )
    return deviance


def _further_alphas(
    specs: Sequence[ModelSpec], curves: dict[Penalty, Curve], negligible_gain: float
) -> Grids:
    """A further decade for each automatic grid whose best point is at an edge, and not flat."""
    extra: Grids = {}
    for spec in specs:
        if spec.alphas is not None or not spec.penalty.has_alpha:
            continue
        variants = [curve for penalty, curve in curves.items() if type(penalty) is spec.penalty]
        scores = best_curve(variants).scores
        upwards = scores.best == 0 and scores.loss[1] > scores.loss[0] * (1 + TIE)
        gains = scores.loss[-2] > scores.loss[-1] * (1 + negligible_gain)
        if upwards or (scores.best == len(scores.loss) - 1 and gains):
            extra |= {c.path.penalty: next_decade(c.path.alphas, upwards) for c in variants}
    return extra
