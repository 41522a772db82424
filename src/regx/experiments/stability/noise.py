"""The same resampling on shuffled targets, which shows how stable pure noise can look."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regx.engine import plan
from regx.engine.arrays import Array, Index
from regx.engine.families.gaussian import Gaussian
from regx.engine.fitter import Fitter
from regx.engine.selection.predictions import predictions
from regx.engine.selection.resample import Resampled, half_samples
from regx.experiments.stability.scheme import Scheme
from regx.experiments.stability.under_time import time_columns
from regx.experiments.study import Study


def resample_noise(study: Study, scheme: Scheme) -> Iterator[Resampled]:
    """Yield what the half-samples select after each shuffle, when there is nothing to find."""
    settings = study.config.stability
    if not settings.shuffles:
        return
    training = study.training
    noise = _residuals(study, scheme)
    random = np.random.default_rng([settings.seed, 3])
    # Near a fit with no features, any family selects as least squares does on its residuals.
    design = replace(study.design, family=Gaussian())
    pairs = plan.noise_pairs(design.basis, scheme.pairs)

    def resample(label: str) -> Resampled:
        buckets = study.trainer.buckets(settings.seed, training.rows.with_target(noise))
        if scheme.alpha is None:
            alphas = scheme.alphas(Fitter(design, buckets.sample()))
        else:
            alphas = np.array([scheme.alpha])
        halves = half_samples(buckets, 2 * pairs, settings.seed)
        return scheme.selector(design, alphas).resample(halves, study.trainer.pool, label)

    for shuffle in range(1, settings.shuffles + 1):
        training.splitter.shuffle_values(noise, training.train, random)
        yield resample(f"Shuffled target {shuffle}")


def _residuals(study: Study, scheme: Scheme) -> Array:
    """Return the residuals to shuffle: of a fit to time at most or, at a fixed alpha, out of fold.

    A fixed alpha was chosen for noise of the residuals' size, and the whole target would swamp it.
    """
    if scheme.alpha is None:
        fits = [study.fitter.null_fit(scheme.penalty)]
        if time_columns(study):
            # At the top of the grid, only what has no penalty is fitted.
            fits = [study.fitter.fit(scheme.penalty, scheme.alphas(study.fitter)[:1])]
        labels = study.training.labels
    else:
        by_fold = study.folds.refit(scheme.penalty, scheme.alpha)
        fits = [by_fold[fold] for fold in study.folds.labels.fold_of_subsets()]
        labels = study.folds.labels.subsets
    # Single precision is enough for noise, and halves the memory, if it can hold the numbers.
    fits_float32 = 1e-20 < study.objective.scale.deviation < 1e20
    rows = study.training.rows
    residuals = np.zeros(rows.count, dtype=np.float32 if fits_float32 else np.float64)
    for predicted, _ in predictions(rows, study.family, labels, fits):
        with np.errstate(over="ignore"):
            gradient = study.family.distribution.negative_gradient(predicted.y, predicted.eta)
            residuals[predicted.rows] = gradient * predicted.precision
    if time_columns(study) and study.timeline:
        _centre_each_unit(residuals, study.timeline.units, study.training.train)
    return residuals


def _centre_each_unit(residuals: Array, units: Index, rows: Index) -> None:
    """Take each unit's mean from these rows' residuals. A shuffle of times would leave it there."""
    counts = np.maximum(np.bincount(units[rows]), 1)
    residuals[rows] -= (np.bincount(units[rows], residuals[rows]) / counts)[units[rows]]
