"""Cross-validation: every model's grid scored on the same folds."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.family import Family
from regx.engine.families.metrics import DEVIANCE, Metric
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.grids import next_decade
from regx.engine.penalties.penalty import Penalty
from regx.engine.rows.lockstep import side_by_side
from regx.engine.rows.samples import Sample
from regx.engine.selection.folds import Folds
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.scores import TIE, FoldAverage, Scores
from regx.errors import FitError

# How many decades an automatic grid may grow by, while its best point is at an edge.
GROWTH_DECADES = 3

Grids = dict[Penalty, Vector]


@dataclass(frozen=True)
class ScoredPath:
    """One penalty's scores, and its path on all the training rows."""

    scores: Scores
    path: CoefficientPath
    folds: Folds

    def fit(self, rule: Literal["min", "1se"]) -> CoefficientPath:
        """The one point of the path that the rule picks."""
        return self.path.at(self.scores.point(rule))

    @property
    def edge(self) -> Literal["top", "bottom"] | None:
        """The end of the grid that the best alpha is at, if any. One alpha is no grid."""
        last = len(self.path.alphas) - 1
        return (
            None
            if not last or 0 < self.scores.best < last
            else "bottom"
            if self.scores.best
            else "top"
        )


@dataclass(frozen=True)
class Search:
    curves: list[ScoredPath]
    # The scores of a fit with no features.
    null: Scores
    # Whether some fold's target does not vary, as in a fold of one row. Every fold's variance is
    # then that of all the rows.
    pooled: bool
    max_kkt: float
    # Why each optional model that has no curve could not be fitted, by its name.
    left_out: dict[str, FitError]

    def fitted(self, names: Sequence[str]) -> list[str]:
        """Those of the models that were not left out."""
        return [name for name in names if name not in self.left_out]

    def best(self, *names: str) -> ScoredPath:
        """The best curve of these models. If all were left out, the first one's error is raised."""
        if not self.fitted(names):
            raise self.left_out[names[0]]
        return best_curve([curve for curve in self.curves if curve.path.penalty.name in names])


def best_curve(curves: Sequence[ScoredPath]) -> ScoredPath:
    """The lowest mean loss. A tie goes to the plainer model, lower degree, then larger alpha."""
    lowest = min(curve.scores.lowest for curve in curves)

    def rank(curve: ScoredPath) -> tuple[int, int, float]:
        penalty = curve.path.penalty
        return penalty.tie_rank, penalty.degree, -curve.path.alphas[curve.scores.best]

    return min((curve for curve in curves if curve.scores.lowest <= lowest * (1 + TIE)), key=rank)


def search(
    folds: Folds,
    specs: Sequence[ModelSpec],
    degrees: Sequence[int] = (1,),
    metric: Metric = DEVIANCE,
) -> Search:
    """Score each spec's grid on the folds, and fit it to all their rows."""
    family = folds.fitter.design.family
    grids: Grids = {}
    for spec in specs:
        grids |= spec.grids(folds.fitter, degrees)
    optional = frozenset(spec.penalty.name for spec in specs if spec.optional)
    paths, scored, left_out = _fit_and_score(folds, grids, grids, optional)
    null, pooled = _null_scores(folds, scored, metric)
    # Every curve shares the null fit's folds and metric, and differs only in its deviance.
    curves = {p: ScoredPath(null.with_errors(_errors(scored, p)), paths[p], folds) for p in paths}
    kkts = [fold.kkt for fold in scored]

    for _ in range(GROWTH_DECADES):
        if not (extra := _further_alphas(specs, curves, family)):
            break
        grown = {p: np.sort(np.append(curves[p].path.alphas, a))[::-1] for p, a in extra.items()}
        # The folds are scored at the new alphas alone, and those scores join the old ones.
        paths, scored, failed = _fit_and_score(folds, grown, extra, optional)
        kkts += [fold.kkt for fold in scored]
        left_out |= failed
        curves = {p: curve for p, curve in curves.items() if p.name not in failed}
        for penalty in paths:
            old = curves[penalty]
            order = np.argsort(-np.append(old.path.alphas, extra[penalty]))
            errors = np.hstack(
                [[old.scores.deviance, old.scores.squared], _errors(scored, penalty)]
            )
            curves[penalty] = ScoredPath(null.with_errors(errors[:, order]), paths[penalty], folds)
    kkts += [curve.path.max_kkt for curve in curves.values()]
    return Search(list(curves.values()), null, pooled, max(kkts), left_out)


class _Fitted(NamedTuple):
    paths: dict[Penalty, CoefficientPath]
    failed: dict[str, FitError]


class _ScoredFold(NamedTuple):
    # As `Family.errors` and `Family.null_errors` give them.
    errors: dict[Penalty, Matrix]
    null_errors: Vector
    rows: int
    weight: float
    variance: float
    kkt: float
    # Its paths are kept only if the folds are to remember them.
    fitted: _Fitted


def _fit_and_score(
    folds: Folds, whole: Grids, in_folds: Grids, optional: frozenset[str]
) -> tuple[dict[Penalty, CoefficientPath], list[_ScoredFold], dict[str, FitError]]:
    """Fit `whole` on all the rows, and score `in_folds` on each fold, side by side."""
    fitted, scored = folds.fit_each(
        partial(_fit_all, whole, optional),
        partial(_score, in_folds, optional, folds.refits_are_costly),
        {penalty.degree for penalty in in_folds},
    )
    paths, failed = fitted
    for number, fold in enumerate(scored):
        failed = fold.fitted.failed | failed
        folds.remember(number, fold.fitted.paths.values())
        for penalty, errors in fold.errors.items():
            if not np.all(np.isfinite(errors[0])):
                overflow = FitError(
                    "a validation error is too large for double precision.",
                    "look for an extreme value in the data.",
                )
                if penalty.name not in optional:
                    raise overflow
                failed.setdefault(penalty.name, overflow)
    return {p: path for p, path in paths.items() if p.name not in failed}, scored, failed


def _fit_all(grids: Grids, optional: frozenset[str], fitter: Fitter) -> _Fitted:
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
    grids: Grids, optional: frozenset[str], keep_paths: bool, fitter: Fitter, sample: Sample
) -> _ScoredFold:
    """Fit each grid to one fold's training rows, and score it on the fold's validation rows."""
    family, (paths, failed) = fitter.design.family, _fit_all(grids, optional, fitter)
    measures: list[Callable[[], Any]] = [
        partial(family.null_errors, fitter.objective(next(iter(grids)).degree), sample),
        *(partial(family.errors, path, sample) for path in paths.values()),
    ]
    null, *errors = side_by_side(operator.call, measures)
    valid = sample.moments()
    return _ScoredFold(
        dict(zip(paths, errors, strict=True)),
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
    deviance, squared = np.column_stack([fold.null_errors for fold in scored])
    return Scores(deviance[None], squared[None], deviance, variance, metric, average), pooled


def _errors(scored: list[_ScoredFold], penalty: Penalty) -> Matrix:
    return np.stack([fold.errors[penalty] for fold in scored], axis=-1)


def _further_alphas(
    specs: Sequence[ModelSpec], curves: dict[Penalty, ScoredPath], family: Family
) -> Grids:
    """A further decade for each automatic grid whose best point is at an edge, and not flat."""
    extra: Grids = {}
    # Separated classes gain from every smaller alpha, though nothing is left to explain.
    separated = family.can_separate and any(c.scores.nearly_exact for c in curves.values())
    for spec in specs:
        variants = [curve for penalty, curve in curves.items() if type(penalty) is spec.penalty]
        if not (variants and spec.penalty.has_alpha and (spec.alphas is None or spec.grows)):
            continue
        scores = best_curve(variants).scores
        upwards = scores.best == 0 and scores.loss[1] > scores.loss[0] * (1 + TIE)
        negligible = max(family.negligible_gain, spec.penalty.negligible_gain, spec.negligible_gain)
        gains = scores.loss[-2] - scores.loss[-1] > negligible * scores.loss[-1]
        # Curves that are all but exact would chase their own rounding, and slowly.
        gains &= not (separated or (spec.penalty.own_basis and scores.nearly_exact))
        if upwards or (scores.best == len(scores.loss) - 1 and gains):
            extra |= {c.path.penalty: next_decade(c.path.alphas, upwards) for c in variants}
    return extra
