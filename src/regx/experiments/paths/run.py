"""One run of `regx paths`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.rows.samples import Sample
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.search import Grids
from regx.errors import RegxError
from regx.experiments.coefficients import reported
from regx.experiments.notices import arbitrary_choice, not_unique
from regx.experiments.overview import overview, settings_of
from regx.experiments.paths.geometry import geometry
from regx.experiments.paths.outcome import PathsOutcome, ShownPath, Sweep
from regx.experiments.paths.tables import (
    FittedPath,
    check_table_size,
    coefficients_table,
    events_table,
    is_cut_down,
    points_table,
)
from regx.experiments.study import Study
from regx.result import Finding, stack


def run_paths(study: Study) -> PathsOutcome:
    settings = study.config.paths
    fitted = _fit_lines(study)
    if Additive.name in study.config.contenders:
        fitted.append(_fit_additive(study))
    shown = {name: _representative(study, fitted, name) for name in study.config.contenders}
    held_out = _held_out(study) if settings.test_scores else None
    tables = {
        "coefficients": coefficients_table(study, fitted),
        "points": stack(points_table(study, path, fitter, held_out) for path, fitter in fitted),
        "events": events_table(shown.values()),
    }
    paths = [path for path, _ in fitted]
    kkts = [path.max_kkt for path in paths]
    sweep = None
    if settings.sweep_alpha is not None:
        mixes = _fit_mixes(study, settings.sweep_alpha)
        sweep = _sweep(settings.sweep_alpha, mixes)
        tables["sweep"] = coefficients_table(study, mixes)
        kkts += [path.max_kkt for path, _ in mixes]
    contours = None
    if settings.geometry is not None:
        contours, geometry_kkt = geometry(study, settings.geometry)
        kkts.append(geometry_kkt)
    return PathsOutcome(
        overview=overview(study, _findings(study, paths), max(kkts)),
        tables=tables,
        models={name: shown_path(study, path, fitter) for name, (path, fitter) in shown.items()},
        sweep=sweep,
        geometry=contours,
    )


def shown_path(study: Study, path: CoefficientPath, fitter: Fitter) -> ShownPath:
    """Return what a chart needs of a path: its standardised coefficients, by name."""
    entries = reported(path, fitter)
    model = settings_of(path.penalty, study.target)
    return ShownPath(model, path.alphas, path.nonzero, entries.names, entries.standardized)


def _fit_lines(study: Study) -> list[FittedPath]:
    """Fit each straight-line model's paths to all the training rows."""
    fitter = study.fitter
    settings = study.trainer.settings
    grids: Grids = {}
    for spec in map(settings.spec, settings.line_models):
        # Of automatic values, such as the default mixes, one is enough to show how a model behaves.
        has_automatic_values = None in spec.all_options.values()
        grids |= replace(spec, middle_only=has_automatic_values).grids(fitter, settings.degrees)
    check_table_size(sum(map(len, grids.values())) * study.design.basis.width)
    pool = fitter.pool_for_fits(study.trainer.pool.local())
    paths = pool.map(lambda grid: fitter.fit(*grid), grids.items(), "Fitting paths", len(grids))
    return [FittedPath(path, fitter) for path in paths]


def _fit_additive(study: Study) -> FittedPath:
    """Return the additive model's path on all the training rows."""
    additive = study.contest.search.best(Additive.name)
    fitter = additive.folds.fitter
    spec = study.trainer.settings.spec(Additive.name)
    if len(additive.path.alphas) > 1 or spec.alphas is not None:
        return FittedPath(additive.path, fitter)
    # A large model of several classes is cross-validated at its learned fit alone.
    (alphas,) = spec.grids(fitter, [1]).values()
    return FittedPath(fitter.fit(additive.path.penalty, alphas), fitter)


def _fit_mixes(study: Study, alpha: float) -> list[FittedPath]:
    """Fit the elastic net at one alpha, for each mix of the sweep."""
    spec = ModelSpec(ElasticNet, options={"l1_ratio": study.config.paths.sweep_ratios})
    penalties = spec.penalties(study.fitter, max(study.config.features.polynomial))
    check_table_size(len(penalties) * study.design.basis.width)
    return [FittedPath(study.fitter.fit(penalty, [alpha]), study.fitter) for penalty in penalties]


def _sweep(alpha: float, mixes: list[FittedPath]) -> Sweep:
    coefficients = [reported(path, fitter) for path, fitter in mixes]
    return Sweep(
        alpha,
        l1_ratios=[path.penalty.l1_share for path, _ in mixes],
        nonzero=[int(path.nonzero[0]) for path, _ in mixes],
        features=coefficients[0].names,
        standardized=np.vstack([of_mix.standardized for of_mix in coefficients]),
    )


def _representative(study: Study, fitted: list[FittedPath], model: str) -> FittedPath:
    """Return the path to show for a model: its highest degree, with the mix nearest to 0.5."""

    def rank(candidate: FittedPath) -> tuple[int, float]:
        penalty = candidate.path.penalty
        blend = settings_of(penalty, study.target).searched_value or 0.0
        return -penalty.degree, round(abs(blend - 0.5), 9)

    candidates = [candidate for candidate in fitted if candidate.path.penalty.name == model]
    return min(reversed(candidates), key=rank)


def _held_out(study: Study) -> Sample:
    if not study.dataset.row_counts().test:
        where = study.config.where("paths.test_scores")
        raise RegxError(f"{where}: no rows are held out to score.", "set holdout.size above 0.")
    return study.trainer.sample(study.dataset.validation.test_labels())


def _findings(study: Study, paths: list[CoefficientPath]) -> Iterator[Finding]:
    yield from arbitrary_choice(study, paths)
    yield from not_unique(study, paths)
    if any(is_cut_down(study, path) for path in paths):
        message = (
            "The paths have too many coefficients to list, so coefficients.csv leaves out the "
            "zeros and, where that is not enough, keeps evenly spaced alphas."
        )
        fix = "--set paths.full_table=true"
        yield Finding("short_table", [], message, fix, "note", action="list them all")
    if study.config.paths.test_scores:
        message = (
            "The held-out rows were scored at every alpha. A model chosen with those scores has no "
            "honest test left."
        )
        fix = "--set paths.test_scores=false"
        yield Finding("test_rows_spent", [], message, fix, action="keep them unseen")
