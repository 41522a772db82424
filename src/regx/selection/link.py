"""Choosing a number's link, by the error that an additive model is expected to have under each."""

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

    A link must be clearly better with main effects alone, and again with the interactions, which
    make up for some of what a wrong link misses.
    """
    settings = trainer.settings
    targets = trainer.target.with_other_links(trainer.training.values)
    if not targets or not settings.may_change_link or settings.metric:
        return trainer, None
    weights = trainer.training.sample.weights_or_ones
    try:
        plain = _squared_errors(trainer.learner.whole.model)
        rivals = [trainer.with_target(target) for target in targets]
        gains = [
            _gain(_squared_errors(rival.learner.whole.model), plain, weights) for rival in rivals
        ]
        if max(gains) <= LEAST_GAIN:
            return trainer, None
        rival = rivals[int(np.argmax(gains))]
        plain = _squared_errors(trainer.learner.whole.finished().model)
        gain = _gain(_squared_errors(rival.learner.whole.finished().model), plain, weights)
    except (FitError, ConstantTarget):
        return trainer, None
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
        model.fit.freedom.sum() * curvatures / curvatures.sum(), HIGHEST_LEVERAGE
    )
    residuals = rows.block.y - rows.family.distribution.expected(eta)
    return np.asarray((residuals / (1 - leverages)) ** 2)


def _gain(errors: Vector, before: Vector, weights: Vector) -> float:
    """Return the share by which the RMSE falls; 0 if that is within a paired standard error."""
    shares = weights / weights.sum()
    savings = (before - errors) / (shares @ before or 1.0)
    saving = float(shares @ savings)
    standard_error = np.linalg.norm(shares * (savings - saving))
    return 1 - (1 - saving) ** 0.5 if saving > standard_error else 0.0
