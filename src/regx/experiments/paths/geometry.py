"""The textbook picture of two coefficients: the loss's contours meeting each penalty's ball."""

from dataclasses import replace

import numpy as np

from regx.data.names import Names
from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.ridge import OLS, Ridge
from regx.errors import RegxError
from regx.experiments.overview import settings_of
from regx.experiments.paths.outcome import Geometry, GeometryFit
from regx.experiments.study import Study


def geometry(study: Study, pair: tuple[str, str]) -> tuple[Geometry, float]:
    """The two features fitted alone and standardised, and the fits' worst certificate."""
    objective = study.fitter.objective(max(study.config.features.polynomial))
    names, where = objective.preparation.names, study.config.where("paths.geometry")
    if "paths.geometry" not in study.target.accepts:
        raise RegxError(
            f"{where}: the contours are drawn for least squares, whose loss is a quadratic, and "
            f"this is a {study.target.wording.model}.",
            "leave out --geometry.",
        )
    found = [Names(names, "the model", "feature").find(name, where) for name in pair]
    ones, free = np.ones(2), np.full(2, np.inf)
    alone = objective.take(np.array([names.index(name) for name in found]))
    two = replace(alone.problem, penalty_scale=ones, factor=ones, low=-free, high=free, whole=None)
    if np.linalg.det(two.loss.gram) < 1e-9 or not two.loss.xty.any():
        raise RegxError(
            f"{where}: the loss of {found[0]} and {found[1]} has no closed contours to draw.",
            "name two features that vary, and are not copies of each other.",
        )
    # Each penalty shrinks by about half.
    alphas = {OLS(): 0.0, Lasso(): Lasso().alpha_max(two) / 2, Ridge(): two.loss.weight}
    alone = replace(alone, problem=two)
    solved = {penalty: penalty.solve(alone, np.array([alpha])) for penalty, alpha in alphas.items()}
    fits = [
        GeometryFit(settings_of(p, study.target), alphas[p], own.u[0]) for p, own in solved.items()
    ]
    max_kkt = max(float(solution.kkt[0]) for solution in solved.values())
    return Geometry(found, float(two.loss.gram[0, 1]), *fits), max_kkt
