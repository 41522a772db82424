"""What an automatic run adds for a quantile: a pilot model of the mean, and a shifted intercept."""

from collections.abc import Callable, Sequence

import numpy as np

from regx.engine.families.quantile import Pinball
from regx.engine.path import CoefficientPath
from regx.engine.selection.predictions import predictions
from regx.engine.selection.smoothing import smoothed_for_curves
from regx.selection.link import with_best_link
from regx.selection.trainer import Trainer
from regx.targets.kinds.number import Number


def with_link_and_smoothing(trainer: Trainer) -> tuple[Trainer, float | None]:
    """Do as `with_best_link` does. A quantile takes both from a model of the mean."""
    target = trainer.target
    if not isinstance(target.family, Pinball):
        return with_best_link(trainer)
    plain = trainer.with_target(target.as_kind(Number).with_link(target.link))
    pilot, link_gain = with_best_link(plain)
    if pilot.target.link == "log" and trainer.training.values.low > 0:
        trainer = trainer.with_target(target.with_link("log"))
    else:
        pilot = plain
        link_gain = None
    family = smoothed_for_curves(trainer.learner, pilot.learner.whole.finished().model)
    return trainer.with_family(family), link_gain


def intercept_shift(trainer: Trainer, fold_fits: Callable[[], Sequence[CoefficientPath]]) -> float:
    """Return what puts the intended share of the out-of-fold rows at or below their predictions.

    That is zero for a mean, and for a listed model, which stays the plain minimum of its loss.
    """
    family = trainer.family
    if not (isinstance(family, Pinball) and trainer.settings.automatic):
        return 0.0
    labels = trainer.folds.labels
    by_fold = fold_fits()
    fits = [by_fold[k] for k in labels.fold_of_subsets()]
    subsets = np.where(np.isin(labels.subsets, labels.validated), labels.subsets, -1)
    blocks = predictions(trainer.training.rows, family, subsets, fits)
    return family.shortfall(*np.hstack([[rows.y, rows.eta, rows.weights] for rows, _ in blocks]))
