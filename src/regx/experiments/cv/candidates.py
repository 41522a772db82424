"""A search's scores in each of the family's metrics."""

from regx.engine.arrays import Vector
from regx.engine.families.family import Family
from regx.engine.selection.scores import Scores
from regx.engine.selection.search import ScoredPath
from regx.experiments.cv.outcome import Candidate, Estimate, Estimates, estimate_columns
from regx.experiments.overview import settings_of
from regx.result import ResultTable, table


def estimates(family: Family, scores: Scores, point: int) -> Estimates:
    return {
        name: Estimate(value[point], error[point], None if deviation is None else deviation[point])
        for name, (value, error, deviation) in _along_path(family, scores).items()
    }


def candidate(family: Family, curve: ScoredPath, point: int) -> Candidate:
    path = curve.path
    return Candidate(
        settings_of(path.penalty, family),
        float(path.alphas[point]),
        estimates(family, curve.scores, point),
        int(path.nonzero[point]),
    )


def curve_table(family: Family, curve: ScoredPath) -> ResultTable:
    path, scores = curve.path, estimate_columns(_along_path(family, curve.scores))
    return table(
        **settings_of(path.penalty, family).columns(),
        alpha=path.alphas,
        **scores,
        nonzero=path.nonzero,
    )


def _along_path(family: Family, scores: Scores) -> dict[str, tuple[Vector, Vector, Vector | None]]:
    """Each metric's value, standard error and deviation, at every alpha."""
    return {
        metric.name: (
            scores.value(metric),
            scores.standard_error(metric),
            scores.average.deviation(scores.losses(metric)) if metric.with_deviation else None,
        )
        for metric in family.cv_metrics
    }
