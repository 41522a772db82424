"""A search's scores in each of the target's metrics."""

from regx.engine.arrays import Vector
from regx.engine.selection.scores import Rule, Scores
from regx.engine.selection.search import ScoredPath
from regx.experiments.cv.outcome import Candidate, Estimate, Estimates, estimate_columns
from regx.experiments.overview import settings_of
from regx.result import ResultTable, table
from regx.targets.target import Target


def estimates(target: Target, scores: Scores, point: int) -> Estimates:
    """Return each metric's cross-validated estimate at one point of the path."""
    return {
        name: Estimate(value[point], error[point], None if deviation is None else deviation[point])
        for name, (value, error, deviation) in _along_path(target, scores).items()
    }


def candidate(target: Target, curve: ScoredPath, rule: Rule) -> Candidate:
    """The model at the point of its path that the rule picks."""
    point = curve.scores.point(rule)
    path = curve.path
    return Candidate(
        settings_of(path.penalty, target),
        float(path.alphas[point]),
        estimates(target, curve.scores, point),
        int(path.nonzero[point]),
    )


def curve_table(target: Target, curve: ScoredPath) -> ResultTable:
    """One path's rows of curves.csv."""
    path = curve.path
    return table(
        **settings_of(path.penalty, target).columns(),
        alpha=path.alphas,
        **estimate_columns(_along_path(target, curve.scores)),
        nonzero=path.nonzero,
    )


def _along_path(target: Target, scores: Scores) -> dict[str, tuple[Vector, Vector, Vector | None]]:
    """Each metric's value, standard error and deviation, at every alpha."""
    return {
        metric.name: (
            scores.value(metric),
            scores.standard_error(metric),
            scores.average.deviation(scores.losses(metric)) if metric.with_deviation else None,
        )
        for metric in target.cv_metrics
    }
