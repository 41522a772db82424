"""Cross-validation: every model's grid scored on the same folds."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.metrics import MSE, Errors, Metric
from regx.engine.fitter import Design, Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.grids import next_decade
from regx.engine.penalties.penalty import Penalty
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
    # Whether some fold's target does not vary, as in a fold of one row. Every fold's null deviance
    # is then that of all the rows.
    pooled: bool
    max_kkt: float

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
    folds: Folds, specs: Sequence[ModelSpec], degrees: Sequence[int] = (1,), metric: Metric = MSE
) -> Search:
    """Score each spec's grid on the folds, and fit it to all their rows."""
    grids: Grids = {}
    for spec in specs:
        grids |= spec.grids(folds.fitter, degrees)
    paths, scored = _fit_and_score(folds, grids, grids)
    null, pooled = _null_scores(folds, scored, degrees[0], metric)
    # Every curve shares the null fit's folds and metric, and differs only in its deviance.
    curves = {p: Curve(replace(null, deviance=_deviance(scored, p)), paths[p]) for p in grids}
    kkts = [fold.kkt for fold in scored]

    for _ in range(GROWTH_DECADES):
        if not (extra := _further_alphas(specs, curves)):
            break
        grown = {p: np.sort(np.append(curves[p].path.alphas, a))[::-1] for p, a in extra.items()}
        # The folds are scored at the new alphas alone, and those scores join the old ones.
        paths, scored = _fit_and_score(folds, grown, extra)
        kkts += [fold.kkt for fold in scored]
        for penalty, alphas in extra.items():
            old = curves[penalty]
            order = np.argsort(-np.append(old.path.alphas, alphas))
            deviance = np.vstack([old.scores.deviance, _deviance(scored, penalty)])[order]
            curves[penalty] = Curve(replace(null, deviance=deviance), paths[penalty])
    kkts += [curve.path.max_kkt for curve in curves.values()]
    return Search(list(curves.values()), null, pooled, max(kkts))


class _ScoredFold(NamedTuple):
    deviance: dict[Penalty, Vector]
    null: Errors
    rows: int
    weight: float
    kkt: float


def _fit_and_score(
    folds: Folds, whole: Grids, in_folds: Grids
) -> tuple[dict[Penalty, CoefficientPath], list[_ScoredFold]]:
    """Fit `whole` on all the rows, and score `in_folds` on each fold, side by side."""
    fitter, leaked = folds.fitter, folds.leaked({penalty.degree for penalty in in_folds})
    tasks: list[Callable[[], Any]] = [
        partial(_fit_all, fitter, whole),
        *(partial(_score, fitter.design, fold, leaked, in_folds) for fold in folds.folds),
    ]
    pool = fitter.pool_for_fits(folds.pool)
    paths, *scored = pool.map(operator.call, tasks, "Cross-validating", len(tasks))
    return paths, scored


def _fit_all(fitter: Fitter, grids: Grids) -> dict[Penalty, CoefficientPath]:
    return {penalty: fitter.fit(penalty, alphas) for penalty, alphas in grids.items()}


def _score(
    design: Design, fold: Fold, leaked: dict[int, Preparation] | None, grids: Grids
) -> _ScoredFold:
    """Fit each grid to one fold's training rows, and score it on the fold's validation rows."""
    fitter = Fitter(design, fold.train, leaked)
    deviance, kkt = {}, 0.0
    for penalty, alphas in grids.items():
        path = fitter.fit(penalty, alphas)
        deviance[penalty] = fitter.deviance(path, fold.valid)
        kkt = max(kkt, path.max_kkt)
    # Any path's preparation will do: the null fit takes only the training mean from it.
    null = fitter.null_errors(path.penalty.degree, fold.valid)
    valid = fold.valid.moments()
    return _ScoredFold(deviance, null, valid.rows, valid.weight, kkt)


def _null_scores(
    folds: Folds, scored: list[_ScoredFold], degree: int, metric: Metric
) -> tuple[Scores, bool]:
    """`Search.null` and `Search.pooled`."""
    null_deviance = np.array([fold.null.null_deviance for fold in scored])
    pooled = not np.all(null_deviance > 0)
    if pooled:
        null_deviance[:] = folds.fitter.null_errors(degree).null_deviance or 1.0
    rows, weights = np.array([(fold.rows, fold.weight) for fold in scored]).T
    average = FoldAverage.of(rows, weights, folds.repeats)
    deviance = np.array([[fold.null.deviance for fold in scored]])
    return Scores(deviance, null_deviance, metric, average), pooled


def _deviance(scored: list[_ScoredFold], penalty: Penalty) -> Matrix:
    deviance = np.column_stack([fold.deviance[penalty] for fold in scored])
    if not np.all(np.isfinite(deviance)):
        raise FitError(
            "a validation error is too large for double precision.",
            "look for an extreme value in the data.",
        )
    return deviance


def _further_alphas(specs: Sequence[ModelSpec], curves: dict[Penalty, Curve]) -> Grids:
    """A further decade for each automatic grid whose best point is at an edge, and not flat."""
    extra: Grids = {}
    for spec in specs:
        if spec.alphas is not None or not spec.penalty.has_alpha:
            continue
        variants = [curve for penalty, curve in curves.items() if type(penalty) is spec.penalty]
        scores = best_curve(variants).scores
        upwards = scores.best == 0 and scores.loss[1] > scores.loss[0] * (1 + TIE)
        if upwards or scores.best == len(scores.loss) - 1:
            extra |= {c.path.penalty: next_decade(c.path.alphas, upwards) for c in variants}
    return extra
