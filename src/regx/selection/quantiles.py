"""What an automatic run adds for a quantile: a pilot model of the mean, and a shifted intercept."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from regx.engine.arrays import Mask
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


def shifts_intercept(trainer: Trainer) -> bool:
    return isinstance(trainer.family, Pinball) and trainer.settings.automatic


def intercept_shift(
    trainer: Trainer,
    fit: CoefficientPath,
    fold_fits: Sequence[CoefficientPath],
    held_out: Mask | None,
) -> float:
    """Return what puts the intended share of the unseen rows at or below their predictions.

    Those are the out-of-fold rows, and any that are `held_out` from the fit.
    """
    family = cast(Pinball, trainer.family)
    labels = trainer.folds.labels
    fits = [*(fold_fits[k] for k in labels.fold_of_subsets()), fit]
    subsets = np.where(np.isin(labels.subsets, labels.validated), labels.subsets, -1)
    if held_out is not None:
        subsets = np.where(held_out, labels.count, subsets)
    blocks = predictions(trainer.training.rows, family, subsets, fits)
    *errors, origins = np.hstack([[of.y, of.eta, of.weights, of.labels] for of, _ in blocks])
    shifts = [family.shortfall(*errors)]
    if trainer.training.splitter.kind == "time" and family.level != 0.5:
        # A forecast's errors go together, so the earlier periods may all have been calm.
        is_latest = origins == origins.max()
        shifts.append(family.shortfall(*(column[is_latest] for column in errors)))
    return max(shifts) if family.level > 0.5 else min(shifts)
