"""The selected model fitted again by scikit-learn, as a user's own script would fit it."""

import warnings
from typing import Any

import numpy as np

from regx.engine.objective import Objective
from regx.engine.path import CoefficientPath
from regx.engine.penalties.ridge import OLS
from regx.engine.rows.blocks import Block
from regx.errors import RegxError
from regx.experiments.cv.outcome import CrossCheck
from regx.experiments.study import Study
from regx.result import Finding

MAX_CELLS = 100_000_000


def cross_check(study: Study, fit: CoefficientPath) -> tuple[list[CrossCheck], list[Finding]]:
    """Refit with scikit-learn's matching class and with its SGD, or say why that is impossible."""
    if not study.config.cv.cross_check:
        return [], []
    objective = study.fitter.objective(fit.penalty.degree)
    equivalent = fit.penalty.in_scikit_learn(fit.alphas[0])
    if "cv.cross_check" not in study.target.accepts:
        reason = f"it is for least squares, and this is a {study.target.wording.model}"
    elif equivalent is None:
        reason = f"scikit-learn has no {fit.penalty.label} model"
    elif objective.regulariser.bounded or np.any(objective.regulariser.factor != 1):
        reason = "scikit-learn has no penalty factors, kept features or bounds"
    elif len(study.dataset.validation.train) * study.design.basis.width > MAX_CELLS:
        reason = f"scikit-learn would have to hold more than {MAX_CELLS:,} cells"
    else:
        if fit.alphas[0] == 0:
            equivalent = OLS().in_scikit_learn(0.0)
        rows = Block.joined(list(study.fitter.sample.map(_unchanged)))
        estimators = _estimators(fit, *equivalent)
        return [_compared(estimator, fit, objective, rows) for estimator in estimators], []
    return [], [Finding("no_cross_check", [], f"No cross-check was made: {reason}.")]


def _unchanged(block: Block) -> Block:
    return block


def _estimators(fit: CoefficientPath, name: str, arguments: dict[str, float]) -> list[Any]:
    """Return scikit-learn's estimator of this name, and an SGDRegressor with the same penalty."""
    from sklearn import linear_model

    centre = fit.preparation.centre
    (l1,), (l2,) = fit.penalty.weights(fit.alphas, centre.weight)
    # SGD averages over rows, not over their weight.
    strength = (l1 + l2) * centre.weight / centre.rows
    sgd = linear_model.SGDRegressor(
        penalty="elasticnet", alpha=strength, l1_ratio=l1 / (l1 + l2 or 1.0), random_state=0
    )
    return [getattr(linear_model, name)(**arguments), sgd]


def _compared(
    estimator: Any, fit: CoefficientPath, objective: Objective, rows: Block
) -> CrossCheck:
    """Fit the estimator behind a scaler, and measure how far it is from regx's fit."""
    from sklearn import pipeline, preprocessing

    preparation = fit.preparation
    name = type(estimator).__name__
    x = preparation.transform(rows.x)
    y = rows.y - rows.offset_or_zeros
    # Levels, and everything under `scale: false`, are not standardised.
    standard = bool(np.all(objective.regulariser.penalty_scale == 1))
    scaler = preprocessing.StandardScaler(with_std=standard)
    steps = pipeline.Pipeline([("scale", scaler), ("model", estimator)])
    weights = {"scale__sample_weight": rows.weights, "model__sample_weight": rows.weights}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            steps.fit(x if standard else x / preparation.scale, y, **weights)
        except ValueError as error:
            raise RegxError(f"{name} could not fit: {error}") from error
    slopes = estimator.coef_ / (scaler.scale_ if standard else preparation.scale)
    theirs = slopes * preparation.deviation
    l1, l2 = fit.penalty.weights(fit.alphas, preparation.centre.weight)
    return CrossCheck(
        estimator=name,
        largest_difference=float(np.abs(theirs - fit.standardized[0]).max()),
        nonzero=int(np.count_nonzero(theirs)),
        kkt=float(objective.violations(theirs[None], l1, l2)[0]),
        warning=str(caught[0].message).split(". ")[0] if caught else None,
    )
