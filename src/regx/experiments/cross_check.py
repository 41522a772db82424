"""The selected model fitted again by scikit-learn, as a user's own script would fit it."""

import warnings
from typing import Any

import numpy as np

from regx.engine.arrays import Index
from regx.engine.certificate import violations
from regx.engine.paths import CoefficientPath
from regx.engine.rows import Block
from regx.errors import RegxError
from regx.experiments.study import Study

MAX_CELLS = 100_000_000


def obstacle(study: Study, fit: CoefficientPath) -> str | None:
    """Why the check cannot be made, if it cannot."""
    problem = study.fitter.problem(fit.penalty)
    if fit.penalty.model in ("relaxed_lasso", "adaptive_lasso"):
        return f"scikit-learn has no {fit.penalty.model.replace('_', ' ')}"
    if problem.bounded or np.any(problem.factor != 1):
        return "scikit-learn has no penalty factors, kept features or bounds"
    if len(study.dataset.validation.train) * study.design.basis.width > MAX_CELLS:
        return f"scikit-learn would have to hold more than {MAX_CELLS:,} cells"
    return None


def cross_check(study: Study, fit: CoefficientPath) -> list[dict[str, Any]]:
    """For the dedicated class and for SGD, at their default tolerances: the distance from ours."""
    from sklearn import linear_model, pipeline, preprocessing

    dataset, preparation, penalty = study.dataset, fit.preparation, fit.penalty
    labels = dataset.validation.splitter.only(dataset.validation.train)
    x, y, weights = Block.joined([block for _, block in dataset.rows.map(_training, labels)])
    x = preparation.features(study.design.basis.expand(x))
    problem, alpha = study.fitter.problem(penalty), float(fit.alphas[0])
    (l1,), (l2,) = penalty.terms(fit.alphas, preparation.centre.weight)
    dedicated = {
        "ols": linear_model.LinearRegression(),
        "ridge": linear_model.Ridge(alpha),
        "lasso": linear_model.Lasso(alpha),
        "elastic_net": linear_model.ElasticNet(alpha, l1_ratio=penalty.l1_share),
    }[penalty.model if alpha else "ols"]
    # SGD averages over rows, not over their weight.
    strength = (l1 + l2) * preparation.centre.weight / len(y)
    sgd = linear_model.SGDRegressor(
        penalty="elasticnet", alpha=strength, l1_ratio=l1 / (l1 + l2 or 1.0), random_state=0
    )
    rows = []
    for model in (dedicated, sgd):
        # Levels, and everything under `scale: false`, are not standardised.
        standard = bool(np.all(problem.stretch == 1))
        scaler = preprocessing.StandardScaler(with_std=standard)
        steps = pipeline.Pipeline([("scale", scaler), ("model", model)])
        given = {"scale__sample_weight": weights, "model__sample_weight": weights}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                steps.fit(x if standard else x / preparation.scale, y, **given)
            except ValueError as error:
                raise RegxError(f"{type(model).__name__} could not fit: {error}") from error
        theirs = model.coef_ / (scaler.scale_ if standard else preparation.scale)
        u, ours = theirs * preparation.deviation, fit.coefficients[0] * preparation.deviation
        rows.append(
            {
                "estimator": type(model).__name__,
                "largest_difference": np.abs(u - ours).max(),
                "nonzero": np.count_nonzero(u),
                "kkt": violations(problem, u[None], np.array([l1]), np.array([l2]))[0],
                "warning": str(caught[0].message).split(". ")[0] if caught else None,
            }
        )
    return rows


def _training(block: Block, labels: Index) -> Block:
    return block.take(np.flatnonzero(labels == 0))
