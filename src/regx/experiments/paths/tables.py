"""Fitted paths as tables: every coefficient, each point's scores, and when features enter."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from regx.engine.arrays import Mask, Matrix
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.rows.samples import Sample, on_another_basis
from regx.engine.selection.scores import path_scores
from regx.errors import RegxError
from regx.experiments.coefficients import reported
from regx.experiments.overview import settings_of
from regx.experiments.study import Study
from regx.experiments.tables import by_output, from_rows
from regx.result import ResultTable, stack, table

MAX_TABLE_ROWS = 50_000_000
# A path with more coefficients than this is cut to about half as many, by default.
LISTED_COEFFICIENTS = 50_000


class FittedPath(NamedTuple):
    path: CoefficientPath
    fitter: Fitter


def check_table_size(rows: int) -> None:
    """Refuse, before any fit, a table of coefficients that would have too many rows."""
    if rows > MAX_TABLE_ROWS:
        raise RegxError(
            f"the coefficient table would have {rows:,} rows, and the limit is {MAX_TABLE_ROWS:,}.",
            "use fewer alphas, mixes or models.",
        )


def is_cut_down(study: Study, path: CoefficientPath) -> bool:
    """Whether the table lists only some of a path's coefficients."""
    size = study.family.outputs * len(path.alphas) * len(np.unique(path.preparation.reported))
    return size > LISTED_COEFFICIENTS and not study.config.paths.full_table


def coefficients_table(study: Study, fitted: Iterable[FittedPath]) -> ResultTable:
    """Return a row for each path, linear predictor, alpha and feature."""
    tables = []
    for path, fitter in fitted:
        outputs = zip(study.target.output_names, path.outputs, strict=True)
        by_name = {name: _of_predictor(study, output, fitter) for name, output in outputs}
        tables.append(by_output(by_name))
    return stack(tables)


def _of_predictor(study: Study, path: CoefficientPath, fitter: Fitter) -> ResultTable:
    """Return the coefficients of one linear predictor's path."""
    entries = reported(path, fitter)
    settings = settings_of(path.penalty, study.target).columns()
    if is_cut_down(study, path):
        listed = _non_zeros_at_spaced_alphas(entries.standardized, study.family.outputs)
    else:
        listed = np.ones(entries.standardized.shape, dtype=bool)
    points, features = np.nonzero(listed)
    return table(
        model=settings.pop("model"),
        l1_ratio=settings.pop("l1_ratio"),
        alpha=path.alphas[points],
        feature=np.array(entries.names, dtype=object)[features],
        coefficient=entries.coefficients[listed],
        standardized=entries.standardized[listed],
        **settings,
    )


def _non_zeros_at_spaced_alphas(standardized: Matrix, outputs: int) -> Mask:
    """Mark the coefficients that a shortened table lists: non-zeros, at evenly spaced alphas."""
    non_zero = standardized != 0
    count = len(standardized)
    size = max(outputs * int(non_zero.sum()), 1)
    kept = max(count * LISTED_COEFFICIENTS // 2 // size, 2)
    points = np.linspace(0, count - 1, min(kept, count)).round()
    return np.asarray(non_zero & np.isin(np.arange(count), points)[:, None])


def points_table(
    study: Study, path: CoefficientPath, fitter: Fitter, held_out: Sample | None
) -> ResultTable:
    """Return a row for each alpha, with its scores on the training rows and any held-out ones."""
    samples = {"train": fitter.sample}
    if held_out is not None:
        if path.penalty.own_basis:
            (held_out,) = on_another_basis([held_out], path.preparation.basis)
        samples["test"] = held_out
    metrics = study.target.selecting_metrics
    scores = {
        f"{rows}_{metric}": values
        for rows, sample in samples.items()
        for metric, values in path_scores(fitter, path, sample, metrics).items()
    }
    return table(
        **settings_of(path.penalty, study.target).columns(),
        alpha=path.alphas,
        nonzero=path.nonzero,
        zeros=len(np.unique(path.preparation.counted)) - path.nonzero,
        intercept=study.target.blank_if_per_class(path.intercepts),
        **scores,
        kkt=path.kkt,
    )


def events_table(fitted: Iterable[FittedPath]) -> ResultTable:
    """Return a row for each alpha at which a feature enters or leaves, larger features first."""
    events = []
    for path, fitter in fitted:
        if path.penalty.l1_share == 0:
            continue
        entries = reported(path, fitter)
        used = np.flatnonzero(entries.standardized.any(axis=0))
        size = np.abs(entries.standardized[:, used])
        points, columns = np.nonzero(np.diff(size > 0, axis=0, prepend=False))
        order = np.lexsort((-size[points, columns], points))
        for point, column in zip(points[order], columns[order], strict=True):
            event = "enters" if size[point, column] > 0 else "leaves"
            feature = entries.names[used[column]]
            events.append((path.penalty.name, path.alphas[point], event, feature))
    return from_rows(("model", "alpha", "event", "feature"), events)
