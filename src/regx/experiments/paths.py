"""`regx paths`: how the coefficients move as the penalty falls, on the training rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from regx.data.names import Names
from regx.engine.cells import Sample
from regx.engine.paths import CoefficientPath, Penalty, solve
from regx.engine.sparse_path import largest_l1
from regx.errors import RegxError
from regx.experiments.notices import arbitrary_choice, not_unique
from regx.experiments.study import Study, settings_of
from regx.result import Finding, Result, Table, from_records, stack, table

MAX_TABLE_ROWS = 50_000_000


def run_paths(study: Study) -> Result:
    config, fitter = study.config, study.fitter
    # One default mix is enough to show how the elastic net behaves.
    specs = [replace(spec, mixes=(0.5,)) for spec in study.specs]
    grids = [g for spec in specs for g in spec.grids(fitter, config.features.polynomial).items()]
    _check_size(sum(len(alphas) for _, alphas in grids) * study.design.basis.width)
    pool = fitter.sample.pool_for_fits(study.pool).local()
    paths = list(pool.map(lambda grid: fitter.fit(*grid), grids, "Fitting paths", len(grids)))
    shown = {
        name: _headline([p for p in paths if p.penalty.model == name]) for name in config.models
    }
    test = _held_out(study) if config.paths.test_scores else None
    events = [event for path in shown.values() for event in _events(study, path)]
    tables = {
        "coefficients": stack(_coefficients(study, path) for path in paths),
        "points": stack(_points(study, path, test) for path in paths),
        "events": from_records(events, ("model", "alpha", "event", "feature")),
    }
    body: dict[str, Any] = {
        "models": {
            name: settings_of(path.penalty) | {"alphas": path.alphas, "nonzero": path.nonzero}
            for name, path in shown.items()
        }
    }
    findings = [*arbitrary_choice(study, paths), *not_unique(paths)]
    kkts = [float(path.kkt.max()) for path in paths]
    if test is not None:
        message = (
            "The held-out rows were scored at every alpha. A model chosen with those scores has no "
            "honest test left."
        )
        findings.append(Finding("test_rows_spent", [], message, "--set paths.test_scores=false"))
    if (alpha := config.paths.sweep_alpha) is not None:
        ratios, degree = sorted(set(config.paths.sweep_ratios)), max(config.features.polynomial)
        _check_size(len(ratios) * study.design.basis.width)
        sweep = [fitter.fit(Penalty("elastic_net", degree, r, 1 - r), [alpha]) for r in ratios]
        tables["sweep"] = stack(_coefficients(study, fit) for fit in sweep)
        body["sweep"] = {
            "alpha": alpha,
            "l1_ratios": ratios,
            "nonzero": [f.nonzero[0] for f in sweep],
        }
        kkts += [float(fit.kkt[0]) for fit in sweep]
    if config.paths.geometry is not None:
        body["geometry"], kkt = _geometry(study, config.paths.geometry)
        kkts.append(kkt)
    return study.result("paths", body, tables, findings, max(kkts))


def _check_size(rows: int) -> None:
    if rows > MAX_TABLE_ROWS:
        raise RegxError(
            f"the coefficient table would have {rows:,} rows, and the limit is {MAX_TABLE_ROWS:,}.",
            "use fewer alphas, mixes or models.",
        )


def _headline(paths: list[CoefficientPath]) -> CoefficientPath:
    """The path that stands for its model: the highest degree, and the most central blend."""

    def rank(path: CoefficientPath) -> tuple[int, float]:
        penalty = path.penalty
        return -penalty.degree, round(abs(penalty.l1_share - 0.5) + abs(penalty.gamma - 0.5), 9)

    return min(reversed(paths), key=rank)


def _held_out(study: Study) -> Sample:
    if not study.dataset.row_counts()["test"]:
        where = study.config.where("paths.test_scores")
        raise RegxError(f"{where}: no rows are held out to score.", "set holdout.size above 0.")
    return study.gather(study.dataset.validation.test_labels()).sample()


def _coefficients(study: Study, path: CoefficientPath) -> Table:
    names, coefficients = np.array(study.names(path.preparation), dtype=object), path.coefficients
    settings = settings_of(path.penalty)
    return table(
        model=settings["model"],
        l1_ratio=settings["l1_ratio"],
        alpha=np.repeat(path.alphas, len(names)),
        feature=np.tile(names, len(path.alphas)),
        coefficient=coefficients.ravel(),
        standardized=(coefficients * path.preparation.deviation).ravel(),
        degree=settings["degree"],
        gamma=settings["gamma"],
    )


def _points(study: Study, path: CoefficientPath, test: Sample | None) -> Table:
    scores: dict[str, Any] = {}
    for name, sample in (("train", study.fitter.sample), ("test", test)):
        if sample is not None:
            errors, variance = path.errors(sample), sample.moments().target_variance
            scores |= {f"{name}_mse": errors, f"{name}_r2": 1 - errors / (variance or np.nan)}
    return table(
        **settings_of(path.penalty),
        alpha=path.alphas,
        nonzero=path.nonzero,
        zeros=len(path.preparation.slots) - path.nonzero,
        intercept=path.intercepts,
        **scores,
        kkt=path.kkt,
    )


def _events(study: Study, path: CoefficientPath) -> list[dict[str, Any]]:
    """The first alpha of the grid at which a feature is in, or out again; larger ones first."""
    if path.penalty.model in ("ols", "ridge") or path.penalty.l1_share == 0:
        return []
    names = study.names(path.preparation)
    size = np.abs(path.slopes) * path.preparation.deviation[path.support]
    points, columns = np.nonzero(np.diff(size > 0, axis=0, prepend=False))
    order = np.lexsort((-size[points, columns], points))
    return [
        {
            "model": path.penalty.model,
            "alpha": float(path.alphas[point]),
            "event": "enters" if size[point, column] > 0 else "leaves",
            "feature": names[path.support[column]],
        }
        for point, column in zip(points[order], columns[order], strict=True)
    ]


def _geometry(study: Study, pair: tuple[str, str]) -> tuple[dict[str, Any], float]:
    """The two features fitted alone and standardised: OLS, a lasso and a ridge."""
    preparation, problem = study.fitter.prepared(max(study.config.features.polynomial))
    names, where = study.names(preparation), study.config.where("paths.geometry")
    found = [Names(names, "the model", "feature").find(name, where) for name in pair]
    ones, free = np.ones(2), np.full(2, np.inf)
    two = problem.take(np.array([names.index(name) for name in found]))
    two = replace(two, stretch=ones, factor=ones, low=-free, high=free)
    if np.linalg.det(two.gram) < 1e-9 or not two.xty.any():
        raise RegxError(
            f"{where}: the loss of {found[0]} and {found[1]} has no closed contours to draw.",
            "name two features that vary, and are not copies of each other.",
        )
    penalties = {"ols": (0.0, 0.0), "lasso": (largest_l1(two) / 2, 0.0), "ridge": (0.0, 1.0)}
    fits = {name: solve(two, *np.array(p)[:, None])[0] for name, p in penalties.items()}
    geometry = {"features": found, "correlation": two.gram[0, 1]}
    geometry |= {name: fit.u[0] for name, fit in fits.items()}
    geometry |= {"lasso_alpha": penalties["lasso"][0], "ridge_alpha": preparation.centre.weight}
    return geometry, max(float(fit.kkt[0]) for fit in fits.values())
