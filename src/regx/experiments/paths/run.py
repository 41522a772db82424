"""One run of `regx paths`."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from regx.engine.arrays import Mask, Matrix
from regx.engine.fitter import Fitter
from regx.engine.path import CoefficientPath
from regx.engine.penalties.additive import Additive
from regx.engine.penalties.elastic_net import ElasticNet
from regx.engine.rows.samples import Sample, on_another_basis
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.selection.scores import path_scores
from regx.errors import RegxError
from regx.experiments.coefficients import by_output, reported
from regx.experiments.notices import arbitrary_choice, not_unique
from regx.experiments.overview import overview, settings_of
from regx.experiments.paths.geometry import geometry
from regx.experiments.paths.outcome import PathsOutcome, ShownPath, Sweep
from regx.experiments.study import Study
from regx.result import Finding, ResultTable, from_records, stack, table

MAX_TABLE_ROWS = 50_000_000
# A path with more coefficients than this is cut to about half as many, by default.
LISTED_COEFFICIENTS = 50_000


class _Fitted(NamedTuple):
    path: CoefficientPath
    fitter: Fitter


def run_paths(study: Study) -> PathsOutcome:
    config = study.config
    fitted = _fit_paths(study)
    paths = [own.path for own in fitted]
    by_model = ([own for own in fitted if own.path.penalty.name == n] for n in config.contenders)
    shown = [_representative(study, own) for own in by_model]
    findings = [*arbitrary_choice(study, paths), *not_unique(study, paths)]
    if any(_is_cut_down(study, path) for path in paths):
        message = (
            "The paths have too many coefficients to list, so coefficients.csv leaves out the "
            "zeros and, where that is not enough, keeps evenly spaced alphas."
        )
        findings.append(
            Finding(
                "short_table",
                [],
                message,
                "--set paths.full_table=true",
                "note",
                action="list them all",
            )
        )
    held_out = _held_out(study) if config.paths.test_scores else None
    if held_out:
        message = (
            "The held-out rows were scored at every alpha. A model chosen with those scores has no "
            "honest test left."
        )
        findings.append(
            Finding(
                "test_rows_spent",
                [],
                message,
                "--set paths.test_scores=false",
                action="keep them unseen",
            )
        )
    events = [event for own in shown for event in _events(own)]
    tables = {
        "coefficients": stack(_coefficients(study, own) for own in fitted),
        "points": stack(_points(study, own, held_out) for own in fitted),
        "events": from_records(events, ("model", "alpha", "event", "feature")),
    }
    sweep, drawn, kkts = None, None, [path.max_kkt for path in paths]
    if (alpha := config.paths.sweep_alpha) is not None:
        fits = _fit_sweep(study, alpha)
        points = [shown_path(study, fit, study.fitter) for fit in fits]
        sweep = Sweep(
            alpha,
            [fit.penalty.l1_share for fit in fits],
            [int(point.nonzero[0]) for point in points],
            points[0].features,
            np.vstack([point.standardized for point in points]),
        )
        tables["sweep"] = stack(_coefficients(study, _Fitted(fit, study.fitter)) for fit in fits)
        kkts += [fit.max_kkt for fit in fits]
    if config.paths.geometry is not None:
        drawn, kkt = geometry(study, config.paths.geometry)
        kkts.append(kkt)
    return PathsOutcome(
        overview=overview(study, findings, max(kkts)),
        tables=tables,
        models={own.path.penalty.name: shown_path(study, *own) for own in shown},
        sweep=sweep,
        geometry=drawn,
    )


def shown_path(study: Study, path: CoefficientPath, fitter: Fitter) -> ShownPath:
    found, model = reported(path, fitter), settings_of(path.penalty, study.target)
    return ShownPath(model, path.alphas, path.nonzero, found.names, found.standardized)


def _fit_paths(study: Study) -> list[_Fitted]:
    fitter, grids = study.fitter, []
    for name in study.trainer.settings.line_models:
        # Of automatic values, such as the default mixes, one is enough to show how a model behaves.
        spec = study.trainer.settings.spec(name)
        fitted = replace(spec, middle_only=None in spec.all_options.values())
        grids += list(fitted.grids(fitter, study.config.features.polynomial).items())
    _check_size(sum(len(alphas) for _, alphas in grids) * study.design.basis.width)
    pool = fitter.pool_for_fits(study.trainer.pool.local())
    paths = pool.map(lambda grid: fitter.fit(*grid), grids, "Fitting paths", len(grids))
    found = [_Fitted(path, fitter) for path in paths]
    return found + ([_additive_path(study)] if Additive.name in study.config.contenders else [])


def _additive_path(study: Study) -> _Fitted:
    """With the pairs that cross-validation keeps, if any."""
    chosen = study.contest.additive
    fitter, penalty = chosen.folds.fitter, chosen.path.penalty
    spec = replace(study.trainer.settings.spec(Additive.name), options=asdict(penalty))
    return _Fitted(fitter.fit(penalty, spec.grids(fitter, [1])[penalty]), fitter)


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


def _representative(study: Study, paths: list[_Fitted]) -> _Fitted:
    """The path that stands for its model: the highest degree, and the most central blend."""

    def rank(own: _Fitted) -> tuple[int, float]:
        blend = settings_of(own.path.penalty, study.target).searched_value
        return -own.path.penalty.degree, round(abs((blend or 0.0) - 0.5), 9)

    return min(reversed(paths), key=rank)


def _held_out(study: Study) -> Sample:
    if not study.dataset.row_counts().test:
        where = study.config.where("paths.test_scores")
        raise RegxError(f"{where}: no rows are held out to score.", "set holdout.size above 0.")
    return study.sample(study.dataset.validation.test_labels())


def _coefficients(study: Study, fitted: _Fitted) -> ResultTable:
    outputs = zip(study.target.output_names, fitted.path.outputs, strict=True)
    return by_output({name: _of_output(study, fitted._replace(path=own)) for name, own in outputs})


def _of_output(study: Study, fitted: _Fitted) -> ResultTable:
    path, found = fitted.path, reported(*fitted)
    names = np.array(found.names, dtype=object)
    settings = settings_of(path.penalty, study.target).columns()
    listed = np.ones(found.standardized.shape, dtype=bool)
    if _is_cut_down(study, path):
        listed = _non_zeros_at_spaced_alphas(found.standardized, study.family.outputs)
    points, features = np.nonzero(listed)
    return table(
        model=settings.pop("model"),
        l1_ratio=settings.pop("l1_ratio"),
        alpha=path.alphas[points],
        feature=names[features],
        coefficient=found.coefficients[listed],
        standardized=found.standardized[listed],
        **settings,
    )


def _is_cut_down(study: Study, path: CoefficientPath) -> bool:
    size = study.family.outputs * len(path.alphas) * len(np.unique(path.preparation.reported))
    return size > LISTED_COEFFICIENTS and not study.config.paths.full_table


def _non_zeros_at_spaced_alphas(standardized: Matrix, outputs: int) -> Mask:
    """The coefficients to list. Ridge has no zeros, so only fewer alphas can shorten its table."""
    listed, count = standardized != 0, len(standardized)
    kept = max(count * LISTED_COEFFICIENTS // 2 // max(outputs * int(listed.sum()), 1), 2)
    points = np.linspace(0, count - 1, min(kept, count)).round()
    return np.asarray(listed & np.isin(np.arange(count), points)[:, None])


def _points(study: Study, fitted: _Fitted, held_out: Sample | None) -> ResultTable:
    path, fitter = fitted
    samples = {"train": fitter.sample} | ({"test": held_out} if held_out else {})
    if held_out and path.penalty.own_basis:
        (samples["test"],) = on_another_basis([held_out], path.preparation.basis)
    scores = {
        f"{rows}_{metric}": values
        for rows, sample in samples.items()
        for metric, values in path_scores(
            fitter, path, sample, study.target.selecting_metrics
        ).items()
    }
    return table(
        **settings_of(path.penalty, study.target).columns(),
        alpha=path.alphas,
        nonzero=path.nonzero,
        zeros=len(set(path.preparation.counted.tolist())) - path.nonzero,
        intercept=np.nan if path.by_class else path.intercepts,
        **scores,
        kkt=path.kkt,
    )


def _events(fitted: _Fitted) -> list[dict[str, Any]]:
    """The first alpha of the grid at which a feature is in, or out again; larger ones first."""
    if (path := fitted.path).penalty.l1_share == 0:
        return []
    found = reported(*fitted)
    used = np.flatnonzero(found.standardized.any(axis=0))
    size = np.abs(found.standardized[:, used])
    points, columns = np.nonzero(np.diff(size > 0, axis=0, prepend=False))
    order = np.lexsort((-size[points, columns], points))
    return [
        {
            "model": path.penalty.name,
            "alpha": float(path.alphas[point]),
            "event": "enters" if size[point, column] > 0 else "leaves",
            "feature": found.names[used[column]],
        }
        for point, column in zip(points[order], columns[order], strict=True)
    ]
