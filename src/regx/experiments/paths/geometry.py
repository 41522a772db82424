"""The textbook picture of two coefficients: the loss's contours meeting each penalty's ball."""

import numpy as np

from regx.engine.penalties.lasso import Lasso
from regx.engine.penalties.ridge import OLS, Ridge
from regx.errors import RegxError
from regx.experiments.overview import settings_of
from regx.experiments.paths.outcome import Geometry, GeometryFit
from regx.experiments.study import Study
from regx.table.names import Names


def geometry(study: Study, pair: tuple[str, str]) -> tuple[Geometry, float]:
    """Fit two features alone by OLS, lasso and ridge. Also return the worst certificate."""
    objective = study.fitter.objective(max(study.config.features.polynomial))
    where = study.config.where("paths.geometry")
    if "paths.geometry" not in study.target.accepts:
        raise RegxError(
            f"{where}: the contours are drawn for least squares, whose loss is a quadratic, and "
            f"this is a {study.target.wording.model}.",
            "leave out --geometry.",
        )
    all_names = objective.preparation.names
    names = [Names(all_names, "the model", "feature").find(name, where) for name in pair]
    features = np.array([all_names.index(name) for name in names])
    alone = objective.take(features).without_constraints()
    loss = alone.least_squares
    if np.linalg.det(loss.gram) < 1e-9 or not loss.xty.any():
        raise RegxError(
            f"{where}: the loss of {names[0]} and {names[1]} has no closed contours to draw.",
            "name two features that vary, and are not copies of each other.",
        )
    # Each penalty shrinks by about half.
    alphas = {OLS(): 0.0, Lasso(): Lasso().alpha_max(alone) / 2, Ridge(): loss.weight}
    fits = []
    max_kkt = 0.0
    for penalty, alpha in alphas.items():
        solution = penalty.solve(alone, np.array([alpha]))
        fits.append(GeometryFit(settings_of(penalty, study.target), alpha, solution.u[0]))
        max_kkt = max(max_kkt, float(solution.kkt[0]))
    return Geometry(names, float(loss.gram[0, 1]), *fits), max_kkt
