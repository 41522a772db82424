"""One run of `regx paths`."""

from dataclasses import replace
from typing import Any

import numpy as np

from regx.engine.path import CoefficientPath
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.rows.samples import Sample
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.scores import path_scores
from regx.errors import RegxError
from regx.experiments.notices import arbitrary_choice, not_unique
from regx.experiments.overview import overview, settings_of
from regx.experiments.paths.geometry import geometry
from regx.experiments.paths.outcome import PathsOutcome, ShownPath, Sweep
from regx.experiments.settings import specs_for
from regx.experiments.study import Study
from regx.result import Finding, ResultTable, from_records, stack, table

MAX_TABLE_ROWS = 50_000_000


def run_paths(study: Study) -> PathsOutcome:
    config = study.config
    paths = _fit_paths(study)
    shown = [
        _representative(study, [p for p in paths if p.penalty.name == name])
        for name in config.models
    ]
    findings = [*arbitrary_choice(study, paths), *not_unique(study, paths)]
    samples = {"train": study.fitter.sample}
    if config.paths.test_scores:
        samples["test"] = _held_out(study)
        message = (
            "The held-out rows were scored at every alpha. A model chosen with those scores has no "
            "honest test left."
        )
        findings.append(Finding("test_rows_spent", [], message, "--set paths.test_scores=false"))
    events = [event for path in shown for event in _events(path)]
    tables = {
        "coefficients": stack(_coefficients(study, path) for path in paths),
        "points": stack(_points(study, path, samples) for path in paths),
        "events": from_records(events, ("model", "alpha", "event", "feature")),
    }
    sweep, drawn, kkts = None, None, [path.max_kkt for path in paths]
    if (alpha := config.paths.sweep_alpha) is not None:
        fits = _fit_sweep(study, alpha)
        sweep = Sweep(alpha, [f.penalty.l1_share for f in fits], [int(f.nonzero[0]) for f in fits])
        tables["sweep"] = stack(_coefficients(study, fit) for fit in fits)
        kkts += [fit.max_kkt for fit in fits]
    if config.paths.geometry is not None:
        drawn, kkt = geometry(study, config.paths.geometry)
        kkts.append(kkt)
    return PathsOutcome(
        overview=overview(study, findings, max(kkts)),
        tables=tables,
        models={
            p.penalty.name: ShownPath(settings_of(p.penalty, study.family), p.alphas, p.nonzero)
            for p in shown
        },
        sweep=sweep,
        geometry=drawn,
    )


def _fit_paths(study: Study) -> list[CoefficientPath]:
    fitter, grids = study.fitter, []
    for spec in specs_for(study.config):
        # Of automatic values, such as the default mixes, one is enough to show how a model behaves.
        automatic = None in spec.all_options.values()
        fitted = replace(spec, middle_only=automatic)
        grids += list(fitted.grids(fitter, study.config.features.polynomial).items())
    _check_size(sum(len(alphas) for _, alphas in grids) * study.design.basis.width)
    pool = fitter.pool_for_fits(study.pool.local())
    return list(pool.map(lambda grid: fitter.fit(*grid), grids, "Fitting paths", len(grids)))


def _fit_sweep(study: Study, alpha: float) -> list[CoefficientPath]:
    spec = ModelSpec(ElasticNet, options={"l1_ratio": study.config.paths.sweep_ratios})
    penalties = spec.penalties(study.fitter, max(study.config.features.polynomial))
    _check_size(len(penalties) * study.design.basis.width)
    return [study.fitter.fit(penalty, [alpha]) for penalty in penalties]


def _check_size(rows: int) -> None:
    if rows > MAX_TABLE_ROWS:
        raise RegxError(
            f"the coefficient table would have {rows:,} rows, and the limit is {MAX_TABLE_ROWS:,}.",
            "use fewer alphas, mixes or models.",
        )


def _representative(study: Study, paths: list[CoefficientPath]) -> CoefficientPath:
    """The path that stands for its model: the highest degree, and the most central blend."""

    def rank(path: CoefficientPath) -> tuple[int, float]:
        blend = settings_of(path.penalty, study.family).searched_value
        return -path.penalty.degree, round(abs((blend or 0.0) - 0.5), 9)

    return min(reversed(paths), key=rank)


def _held_out(study: Study) -> Sample:
    if not study.dataset.row_counts().test:
        where = study.config.where("paths.test_scores")
        raise RegxError(f"{where}: no rows are held out to score.", "set holdout.size above 0.")
    return study.sample(study.dataset.validation.test_labels())


def _coefficients(study: Study, path: CoefficientPath) -> ResultTable:
    names = np.array(path.preparation.names, dtype=object)
    settings = settings_of(path.penalty, study.family).columns()
    return table(
        model=settings.pop("model"),
        l1_ratio=settings.pop("l1_ratio"),
        alpha=np.repeat(path.alphas, len(names)),
        feature=np.tile(names, len(path.alphas)),
        coefficient=path.coefficients.ravel(),
        standardized=path.standardized.ravel(),
        **settings,
    )


def _points(study: Study, path: CoefficientPath, samples: dict[str, Sample]) -> ResultTable:
    scores = {
        f"{rows}_{metric}": values
        for rows, sample in samples.items()
        for metric, values in path_scores(study.fitter, path, sample).items()
    }
    return table(
        **settings_of(path.penalty, study.family).columns(),
        alpha=path.alphas,
        nonzero=path.nonzero,
        zeros=len(path.preparation.ids) - path.nonzero,
        intercept=path.intercepts,
        **scores,
        kkt=path.kkt,
    )


def _events(path: CoefficientPath) -> list[dict[str, Any]]:
    """The first alpha of the grid at which a feature is in, or out again; larger ones first."""
    if path.penalty.l1_share == 0:
        return []
    names = path.preparation.names
    size = np.abs(path.slopes) * path.preparation.deviation[path.support]
    points, columns = np.nonzero(np.diff(size > 0, axis=0, prepend=False))
    order = np.lexsort((-size[points, columns], points))
    return [
        {
            "model": path.penalty.name,
            "alpha": float(path.alphas[point]),
            "event": "enters" if size[point, column] > 0 else "leaves",
            "feature": names[path.support[column]],
        }
        for point, column in zip(points[order], columns[order], strict=True)
    ]
