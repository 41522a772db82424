"""Choosing a number's link, by the error that an additive model is expected to have under each."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np

from regx.engine.arrays import Vector
from regx.engine.evidence.model import Model
from regx.engine.selection.parsimony import LEAST_GAIN
from regx.errors import ConstantTarget, FitError
from regx.selection.trainer import Trainer

# No row is taken to decide more than this share of its own prediction.
HIGHEST_LEVERAGE = 0.9


def with_best_link(trainer: Trainer) -> tuple[Trainer, float | None]:
    """Return the trainer to go on with and, if its link is new, the share of the RMSE it saves.

    Interactions make up for some of what a wrong link misses. So the link that does best with main
    effects alone must stay clearly ahead after each round of the search.
    """
    settings = trainer.settings
    targets = trainer.target.with_other_links(trainer.training.values)
    if not targets or not settings.may_change_link or settings.metric:
        return trainer, None
    try:
        plain = trainer.learner.whole
        rivals = [trainer.with_target(target) for target in targets]
        gains = [_gain(rival.learner.whole.model, plain.model) for rival in rivals]
        rival = rivals[int(np.argmax(gains))]
        gain = max(gains)
        rounds = zip_longest(plain.rounds, rival.learner.whole.rounds)
        while gain > LEAST_GAIN and next(rounds, None):
            gain = _gain(rival.learner.whole.model, plain.model)
    except (FitError, ConstantTarget):
        # A search that failed part of the way is not gone on with.
        return replace(trainer), None
    return (rival, gain) if gain > LEAST_GAIN else (trainer, None)


def _squared_errors(model: Model) -> Vector:
    """Return an estimate of each row's squared error, had it been left out of the fit.

    That is (residual / (1 - leverage))^2. As in generalised cross-validation, the model's degrees
    of freedom are shared among the rows, here in proportion to their curvatures.
    """
    rows = model.rows
    (eta,) = predictors = model.predictors
    (curvatures,) = rows.derivatives(predictors).curvatures * rows.weights
    leverages = np.minimum(
        (1 + model.freedom.sum()) * curvatures / curvatures.sum(), HIGHEST_LEVERAGE
    )
    residuals = rows.block.y - rows.family.distribution.expected(eta)
    return np.asarray((residuals / (1 - leverages)) ** 2)


def _gain(model: Model, plain: Model) -> float:
    """Return the share by which the RMSE falls; 0 if that is within a paired standard error."""
    errors = _squared_errors(model)
    before = _squared_errors(plain)
    shares = model.rows.weights / model.rows.weights.sum()
    savings = (before - errors) / (shares @ before or 1.0)
    saving = float(shares @ savings)
    standard_error = np.linalg.norm(shares * (savings - saving))
    return 1 - (1 - saving) ** 0.5 if saving > standard_error else 0.0
