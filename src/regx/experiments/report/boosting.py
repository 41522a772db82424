"""What a black box would gain or lose: scikit-learn's histogram boosting, on the model's rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from regx.engine.arrays import Index, Matrix, Vector
from regx.engine.families.family import Distribution
from regx.engine.families.quantile import Pinball
from regx.engine.gaps import gap_tags
from regx.engine.rows.blocks import Block
from regx.engine.rows.predicted import Predicted
from regx.engine.term_sizes import largest_columns
from regx.engine.terms.term import Variable
from regx.experiments.cv.accuracy import Accuracy
from regx.experiments.cv.row_errors import RowErrors
from regx.experiments.study import Study
from regx.phrases import count, listing, number, percentage

# Past this many columns times linear predictors, the trees would take longer than the report.
MOST_COLUMNS = 500
# Its leaves have 20 rows, so with fewer than this it can hardly split them.
FEWEST_ROWS = 80
# scikit-learn takes 255 levels, of which one is the pool of the rarest.
MOST_LEVELS = 254
# Early stopping sets rows of each class aside, so each needs this many.
FEWEST_TO_STOP_EARLY = 20
# A mean is kept this share of its range away from a limit.
MARGIN = 1e-9


@dataclass(frozen=True)
class Boosting:
    # By metric, on the held-out rows.
    scores: dict[str, float]
    sentence: str


def boosting_baseline(study: Study, accuracy: Accuracy) -> Boosting | None:
    """Fit boosting to the training sample, and compare it with the model on the held-out rows.

    Return None if the run lists its models or holds no rows out, or boosting cannot be fair.
    """
    if not study.config.automatic or accuracy.split != "test" or not _is_fair(study):
        return None
    model = accuracy.scored
    inputs = _Inputs.learn(study.dataset.variables, study.training.sample.x)
    booster = _fit(study, inputs)
    labels = study.training.splitter.only(model.sample.rows)
    by_block = study.dataset.rows.map(booster.predictors_of_marked, labels)
    predictors = np.vstack([block for _, block in by_block if block is not None])
    scale = model.scale
    if scale.correction != 1:
        scale = replace(scale, correction=_log_correction(booster, study.training.sample))
    boosted = RowErrors(len(predictors), study.family, scale)
    boosted.add(study.family.row_by_row(model.sample._replace(predictors=predictors), []))

    black_box = "scikit-learn's histogram boosting"
    if (sampled := len(study.training.sampled)) < len(study.training.train):
        black_box += f", fitted to a sample of {count(sampled, 'training row')}"
    if inputs.pooled:
        black_box += f", with the rarest levels of {listing(inputs.pooled, 3)} pooled"
    if accuracy.widener:
        black_box += ", which cannot carry a trend forward"
    sentence = f"A black box ({black_box}) {_comparison(study, model, boosted)}."
    return Boosting(boosted.scores(study.target.test_metrics, accuracy.guessed), sentence)


def _is_fair(study: Study) -> bool:
    """Whether scikit-learn has a loss for the target and its offsets, and can use the table."""
    sample = study.training.sample
    family = study.family
    fit = study.contest.fit
    if any(fit.preparation.basis.variables[j].corpus for j in largest_columns(fit)):
        return False
    is_too_wide = sample.x.shape[1] * family.outputs > MOST_COLUMNS
    if family.has_risk_sets or is_too_wide or len(sample.y) < FEWEST_ROWS or not np.ptp(sample.y):
        return False
    if study.target.classes and len(np.unique(sample.y)) < max(family.outputs, 2):
        return False
    return sample.offset is None or _is_linear(family.distribution) or _is_log(family.distribution)


def _is_linear(distribution: Distribution) -> bool:
    return distribution.lowest == -np.inf


def _is_log(distribution: Distribution) -> bool:
    return not _is_linear(distribution) and distribution.link(1.0) == 0 == distribution.lowest


@dataclass(frozen=True)
class _Inputs:
    """Turns rows into the columns that the trees take."""

    variables: tuple[Variable, ...]
    # By column, each level's rank among the training rows, the commonest first.
    ranks: dict[int, Index]
    # The columns that are not wholly missing from the training rows.
    used: Index

    @staticmethod
    def learn(variables: tuple[Variable, ...], x: Matrix) -> "_Inputs":
        ranks = {}
        for j, variable in enumerate(variables):
            if variable.levels is not None:
                counts = np.bincount(x[:, j].astype(np.int64), minlength=len(variable.levels))
                ranks[j] = np.argsort(np.argsort(-counts, kind="stable"))
        is_empty = np.isnan(x[:, : len(variables)]).all(axis=0)
        return _Inputs(variables, ranks, np.flatnonzero(~is_empty))

    @property
    def pooled(self) -> list[str]:
        """The categories that have more levels than the trees take."""
        too_long = (j for j, ranks in self.ranks.items() if len(ranks) > MOST_LEVELS + 1)
        return [self.variables[j].name for j in too_long]

    def of(self, x: Matrix) -> Matrix:
        """Return the rows with their levels ranked, and their special values as written."""
        x = x.copy()
        for j, variable in enumerate(self.variables):
            if j in self.ranks:
                x[:, j] = np.minimum(self.ranks[j][x[:, j].astype(np.int64)], MOST_LEVELS)
            for tag, value in enumerate(variable.special, 1):
                x[gap_tags(x[:, j]) == tag, j] = value
        return x[:, self.used]


@dataclass(frozen=True)
class _Booster:
    inputs: _Inputs
    trees: Any
    distribution: Distribution
    # The trees predict the target in multiples of this.
    unit: float

    def predictors_of_marked(self, block: Block, labels: Index) -> Matrix | None:
        """Return the linear predictors of a block's rows whose label is 0, if it has any."""
        marked = np.flatnonzero(labels == 0)
        return self.predictors(block.take(marked)) if len(marked) else None

    def predictors(self, block: Block) -> Matrix:
        """Return the rows' linear predictors, on the model's own link and with any offset."""
        x = self.inputs.of(block.x)
        with threadpool_limits(1, "openmp"):
            if hasattr(self.trees, "decision_function"):
                return np.asarray(self.trees.decision_function(x).reshape(len(x), -1))
            means = self.unit * self.trees.predict(x)
        distribution = self.distribution
        if _is_linear(distribution):
            eta = means
        elif _is_log(distribution):
            # Trees that predict a quantile may go below zero.
            eta = np.log(np.maximum(means, 1e-300))
        else:
            margin = MARGIN * (distribution.highest - distribution.lowest)
            within = np.clip(means, distribution.lowest + margin, distribution.highest - margin)
            eta = np.array([distribution.link(mean) for mean in within])
        return np.asarray(eta + block.offset_or_zeros)[:, None]


def _fit(study: Study, inputs: _Inputs) -> _Booster:
    """Fit scikit-learn's default trees to the training sample, by the target's nearest loss."""
    # Imported here, since it takes a second.
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    sample = study.training.sample
    distribution = study.family.distribution
    y = sample.y
    weights = sample.weights
    settings = {
        "categorical_features": np.isin(inputs.used, list(inputs.ranks)),
        "random_state": study.config.cv.seed,
    }
    if study.target.classes:
        has_rare_class = np.bincount(y.astype(np.int64)).min() < FEWEST_TO_STOP_EARLY
        early_stopping = False if has_rare_class else "auto"
        trees = HistGradientBoostingClassifier(early_stopping=early_stopping, **settings)
    elif isinstance(distribution, Pinball):
        if _is_log(distribution):
            y = y / np.exp(sample.offset_or_zeros)
        else:
            y = y - sample.offset_or_zeros
        trees = HistGradientBoostingRegressor("quantile", quantile=distribution.level, **settings)
    elif _is_log(distribution):
        if sample.offset is not None:
            # Fitting y with an offset is fitting its rate, with weights that allow for its size.
            size = np.exp(sample.offset)
            y = y / size
            information = distribution.precision(sample) * size**2 / distribution.variance(size)
            weights = sample.weights_or_ones * information
        loss = "poisson" if distribution.allows(np.zeros(1)).all() else "gamma"
        trees = HistGradientBoostingRegressor(loss=loss, **settings)
    else:
        y = y - sample.offset_or_zeros
        trees = HistGradientBoostingRegressor(**settings)
    # The trees' gradients are in single precision, and a power of two changes no digit.
    unit = 1.0 if study.target.classes else float(np.ldexp(1.0, np.frexp(np.ptp(y))[1]))
    weights = None if weights is None else weights / weights.mean()
    # One thread, so that sums are added in one order.
    with threadpool_limits(1, "openmp"):
        trees.fit(inputs.of(sample.x), y / unit, weights)
    return _Booster(inputs, trees, distribution, unit)


def _log_correction(booster: _Booster, sample: Block) -> float:
    """Return the factor that makes a log target's predictions add up to the sample's total."""
    weights = sample.weights_or_ones
    return float(weights @ np.exp(sample.y) / (weights @ np.exp(booster.predictors(sample)[:, 0])))


def _comparison(study: Study, model: RowErrors, boosted: RowErrors) -> str:
    """Say how the two errors compare, judging by their difference row by row."""
    headline = study.target.headline
    rows = model.sample
    losses = np.array([errors.losses(headline, errors.sample) for errors in (model, boosted)])
    error, boosted_error = headline.value(np.average(losses, axis=1, weights=rows.weights))
    figures = (
        f"its {headline.label} on the same held-out rows is {number(boosted_error)}, against this "
        f"model's {number(error)}"
    )
    if not _is_clear(study, rows, losses[1] - losses[0]):
        return f"would make no clear difference: {figures}"
    if boosted_error < error:
        return f"would cut the error by {percentage(1 - boosted_error / error)}: {figures}"
    if boosted_error < 2 * error:
        return f"would add {percentage(boosted_error / error - 1)} to the error: {figures}"
    return f"would at least double the error: {figures}"


def _is_clear(study: Study, rows: Predicted, differences: Vector) -> bool:
    """Whether the mean difference passes a t-test at 5%, with units or stretches of time whole."""
    buckets = study.training.splitter.buckets(rows.rows, study.config.cv.seed)
    if buckets.count < 2:
        return False
    mean = np.average(differences, weights=rows.weights)
    shares = rows.weights / rows.weights.sum()
    sums = np.bincount(buckets.subsets[rows.rows], shares * (differences - mean))
    standard_error = np.hypot.reduce(sums) * np.sqrt(buckets.count / (buckets.count - 1))
    return bool(abs(mean) > stdtrit(buckets.count - 1, 0.975) * standard_error)
