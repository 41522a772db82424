"""The same resampling on shuffled targets, which shows how stable pure noise can look."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regx.engine.arrays import Vector
from regx.engine.families.gaussian import Gaussian
from regx.engine.fitter import Fitter
from regx.engine.selection.predictions import predictions
from regx.engine.selection.resample import Resampled, half_samples
from regx.experiments.stability.plan import Plan
from regx.experiments.study import Study

# With many levels each shuffle has only so many pairs of halves, which errs towards a higher line.
COSTLY_PAIRS = 5


def resample_noise(study: Study, plan: Plan, alphas: Vector) -> Iterator[Resampled]:
    settings, validation = study.config.stability, study.dataset.validation
    if not settings.shuffles:
        return
    values, random = _noise(study, plan), np.random.default_rng([settings.seed, 3])
    # Near a fit with no features, any family selects as least squares does on its residuals.
    design = replace(study.design, family=Gaussian())
    pairs = min(settings.pairs, COSTLY_PAIRS) if design.basis.compressed else settings.pairs
    for k in range(1, settings.shuffles + 1):
        validation.splitter.shuffle_values(values, validation.train, random)
        buckets = study.trainer.buckets(settings.seed, study.dataset.rows.with_target(values))
        fitter = Fitter(design, buckets.sample())
        grid = plan.alphas(fitter) if plan.alpha is None else alphas[-1:]
        halves = half_samples(buckets, 2 * pairs, settings.seed)
        yield plan.resample(study, design, halves, grid, f"Shuffled target {k}")
        del buckets, fitter, halves


def _noise(study: Study, plan: Plan) -> NDArray[Any]:
    """The residuals to shuffle: of a fit with no features or, at a fixed alpha, out of fold.

    A fixed alpha was chosen for noise of the residuals' size, and the whole target would swamp it.
    """
    dataset, objective = study.dataset, study.objective
    if plan.alpha is None:
        fits, labels = [study.fitter.null_fit(plan.penalty)], dataset.validation.train_labels()
    else:
        by_fold = study.folds.refit(plan.penalty, plan.alpha)
        fits = [by_fold[k] for k in study.folds.labels.fold_of_subsets()]
        labels = study.folds.labels.subsets
    # Single precision is enough for noise, and halves the memory, if it can hold the numbers.
    usual = 1e-20 < objective.problem.loss.y_norm < 1e20
    values = np.zeros(dataset.rows.count, dtype=np.float32 if usual else np.float64)
    for block, _ in predictions(dataset.rows, study.family, labels, fits):
        with np.errstate(over="ignore"):
            values[block.rows] = (
                study.family.distribution.descent(block.y, block.eta) * block.precision
            )
    return values
