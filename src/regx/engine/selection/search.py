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
from regx.engine.selection.scores import TIE, FoldAverage, Rule, Scores
from regx.errors import FitError

# How many decades an automatic grid may grow by, while its best point is at an edge.
GROWTH_DECADES = 3

Grids = dict[Penalty, Vector]


@dataclass(frozen=True)
class ScoredPath:
    """One penalty's scores on the folds, and its path on all the training rows."""

    scores: Scores
    path: CoefficientPath
    folds: Folds

    def fit(self, rule: Rule) -> CoefficientPath:
        """Return the one point of the path that the rule picks."""
        return self.path.at(self.scores.point(rule))

    @property
    def edge(self) -> Literal["top", "bottom"] | None:
        """The end of the grid that the best alpha is at; None if inside, or the only one.

        A grid that a limit on columns ends has no bottom to go beyond.
        """
        last = len(self.path.alphas) - 1
        if last == 0 or 0 < self.scores.best < last:
            return None
        if self.scores.best == 0:
            return "top"
        return None if self.path.penalty.max_columns else "bottom"


@dataclass(frozen=True)
class Search:
    """The outcome of cross-validating some models on the same folds."""

    scored_paths: list[ScoredPath]
    # The scores of a fit with no features.
    null: Scores
    # Whether some fold's target does not vary, as in a fold of one row. Every fold's variance is
    # then that of all the rows.
    pooled: bool
    max_kkt: float
    # Why each optional model that has no path could not be fitted, by its name.
    left_out: dict[str, FitError]

    def fitted(self, names: Sequence[str]) -> list[str]:
        """Return those of the named models that were not left out."""
        return [name for name in names if name not in self.left_out]

    def of_models(self, *names: str) -> list[ScoredPath]:
        """Return the named models' paths. If all were left out, raise the first one's error."""
        if not self.fitted(names):
            raise self.left_out[names[0]]
        return [scored for scored in self.scored_paths if scored.path.penalty.name in names]

    def best(self, *names: str) -> ScoredPath:
        """Return the path of lowest loss among the named models'."""
        return lowest_loss(self.of_models(*names))


def lowest_loss(scored_paths: Sequence[ScoredPath]) -> ScoredPath:
    """Return the best path. A tie goes to the plainer model, lower degree, then larger alpha."""
    lowest = min(scored.scores.lowest for scored in scored_paths)
    tied = [scored for scored in scored_paths if scored.scores.lowest <= lowest * (1 + TIE)]

    def rank(scored: ScoredPath) -> tuple[int, int, float]:
        penalty = scored.path.penalty
        return penalty.tie_rank, penalty.degree, -scored.path.alphas[scored.scores.best]

    return min(tied, key=rank)


def search(
    folds: Folds,
    specs: Sequence[ModelSpec],
    degrees: Sequence[int] = (1,),
    metric: Metric = DEVIANCE,
) -> Search:
    """Score each spec's grid on the folds, and fit it to all their rows.

    An automatic grid then grows, a decade at a time, while its best point is at an edge.
    """
    grids: Grids = {}
    for spec in specs:
        grids |= spec.grids(folds.fitter, degrees)
    optional = frozenset(spec.penalty.name for spec in specs if spec.optional)
    first = _fit_and_score(folds, grids, grids, optional)
    null, pooled = _null_scores(folds, first.folds, metric)
    # Every path shares the null fit's folds and metric, and differs only in its errors.
    scored = {
        penalty: ScoredPath(null.with_errors(first.errors(penalty)), path, folds)
        for penalty, path in first.paths.items()
    }
    left_out = first.failed
    kkts = [fold.kkt for fold in first.folds]

    for _ in range(GROWTH_DECADES):
        further = _further_alphas(specs, list(scored.values()), folds.fitter.design.family)
        if not further:
            break
        joined = {
            penalty: np.append(scored[penalty].path.alphas, alphas)
            for penalty, alphas in further.items()
        }
        grown = {penalty: np.sort(alphas)[::-1] for penalty, alphas in joined.items()}
        # The folds are scored at the new alphas alone, and those scores join the old ones.
        latest = _fit_and_score(folds, grown, further, optional)
        for penalty, path in latest.paths.items():
            errors = np.hstack([scored[penalty].scores.errors, latest.errors(penalty)])
            falling = np.argsort(-joined[penalty])
            scored[penalty] = ScoredPath(null.with_errors(errors[:, falling]), path, folds)
        left_out |= latest.failed
        scored = {penalty: scored[penalty] for penalty in scored if penalty.name not in left_out}
        kkts += [fold.kkt for fold in latest.folds]
    kkts += [scored_path.path.max_kkt for scored_path in scored.values()]
    return Search(list(scored.values()), null, pooled, max(kkts), left_out)


class _ScoredFold(NamedTuple):
    # As `Family.errors` and `Family.null_errors` give them.
    errors: dict[Penalty, Matrix]
    null_errors: Vector
    # The number of validation rows, their total weight and their target's variance.
    rows: int
    weight: float
    variance: float
    kkt: float
    # Empty, unless the folds are to remember their paths.
    paths: list[CoefficientPath]
    failed: dict[str, FitError]


class _Round(NamedTuple):
    """One round of fits: the paths on all the rows, and each fold's scores."""

    paths: dict[Penalty, CoefficientPath]
    folds: list[_ScoredFold]
    # The optional models that failed anywhere, which have no paths.
    failed: dict[str, FitError]

    def errors(self, penalty: Penalty) -> Matrix:
        return np.stack([fold.errors[penalty] for fold in self.folds], axis=-1)


def _fit_and_score(folds: Folds, whole: Grids, in_folds: Grids, optional: frozenset[str]) -> _Round:
    """Fit `whole` on all the rows, and score `in_folds` on each fold, side by side."""
    of_whole, scored_folds = folds.fit_each(
        partial(_fit_all, whole, optional),
        partial(_score_fold, in_folds, optional, keep_paths=folds.refits_are_costly),
        {penalty.degree for penalty in in_folds},
    )
    paths, failed = of_whole
    for number, fold in enumerate(scored_folds):
        failed = fold.failed | failed
        folds.remembered[number] += fold.paths
        for penalty, (deviance, _) in fold.errors.items():
            if not np.all(np.isfinite(deviance)):
                overflow = FitError(
                    "a validation error is too large for double precision.",
                    "look for an extreme value in the data.",
                )
                if penalty.name not in optional:
                    raise overflow
                failed.setdefault(penalty.name, overflow)
    kept = {path.penalty: path for path in paths if path.penalty.name not in failed}
    return _Round(kept, scored_folds, failed)


def _fit_all(
    grids: Grids, optional: frozenset[str], fitter: Fitter
) -> tuple[list[CoefficientPath], dict[str, FitError]]:
    """Return a path for each grid, and the error of each optional model that failed instead."""
    failed: dict[str, FitError] = {}

    def fit(penalty: Penalty) -> CoefficientPath | None:
        try:
            return fitter.fit(penalty, grids[penalty])
        except FitError as error:
            if penalty.name not in optional:
                raise
            failed[penalty.name] = error
            return None

    # The rows are prepared first, or else fits that run side by side would each prepare them.
    for degree in {penalty.degree for penalty in grids}:
        fitter.objective(degree)
    return [path for path in side_by_side(fit, grids) if path], failed


def _score_fold(
    grids: Grids, optional: frozenset[str], fitter: Fitter, valid: Sample, *, keep_paths: bool
) -> _ScoredFold:
    """Fit each grid to one fold's training rows, and score it on the fold's validation rows."""
    family = fitter.design.family
    paths, failed = _fit_all(grids, optional, fitter)
    any_degree = next(iter(grids)).degree
    measures: list[Callable[[], Any]] = [
        partial(family.null_errors, fitter.objective(any_degree), valid),
        *(partial(family.errors, path, valid) for path in paths),
    ]
    null_errors, *errors = side_by_side(operator.call, measures)
    moments = valid.moments()
    return _ScoredFold(
        errors=dict(zip((path.penalty for path in paths), errors, strict=True)),
        null_errors=null_errors,
        rows=moments.rows,
        weight=moments.weight,
        variance=moments.target_variance,
        kkt=max((path.max_kkt for path in paths), default=0.0),
        paths=paths if keep_paths else [],
        failed=failed,
    )


def _null_scores(folds: Folds, scored: list[_ScoredFold], metric: Metric) -> tuple[Scores, bool]:
    """Return the scores of a fit with no features, and whether the folds' variances are pooled."""
    variance = np.array([fold.variance for fold in scored])
    pooled = not np.all(variance > 0)
    if pooled:
        variance[:] = folds.fitter.sample.moments().target_variance or 1.0
    rows = np.array([fold.rows for fold in scored])
    weights = np.array([fold.weight for fold in scored])
    average = FoldAverage.of(rows, weights, folds.repeats)
    deviance, squared = np.column_stack([fold.null_errors for fold in scored])
    return Scores(deviance[None], squared[None], deviance, variance, metric, average), pooled


def _further_alphas(
    specs: Sequence[ModelSpec], scored_paths: list[ScoredPath], family: Family
) -> Grids:
    """Return a further decade for each automatic grid that still improves at one of its edges."""
    further: Grids = {}
    # Separated classes gain from every smaller alpha, though nothing is left to explain.
    separated = family.can_separate and any(scored.scores.nearly_exact for scored in scored_paths)
    for spec in specs:
        variants = [scored for scored in scored_paths if type(scored.path.penalty) is spec.penalty]
        may_grow = spec.penalty.has_alpha and spec.alphas is None
        # Under a limit on columns, a grid runs from none of them to that limit already.
        if not (variants and may_grow) or spec.max_columns or spec.penalty.has_complete_grid:
            continue
        scores = lowest_loss(variants).scores
        loss = scores.loss
        negligible = spec.negligible_gain(family)
        upwards = scores.best == 0 and loss[1] > loss[0] * (1 + TIE)
        downwards = scores.best == len(loss) - 1 and loss[-2] - loss[-1] > negligible * loss[-1]
        # Curves that are all but exact would chase their own rounding, and slowly.
        is_exhausted = separated or (spec.penalty.own_basis and scores.nearly_exact)
        if upwards or (downwards and not is_exhausted):
            for scored in variants:
                further[scored.path.penalty] = next_decade(scored.path.alphas, upwards)
    return further
