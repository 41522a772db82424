"""The estimator for a number."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.metrics import MSE
from regx.engine.rows.blocks import Block
from regx.errors import RegxError
from regx.estimator.arguments import checked_weights
from regx.estimator.base import PenalizedCV
from regx.targets import NUMERIC_KINDS
from regx.targets.kinds.number import Number
from regx.targets.kinds.quantile import Quantile
from regx.targets.target import Target


@dataclass(repr=False, eq=False, kw_only=True)
class PenalizedRegressorCV(RegressorMixin, PenalizedCV):  # type: ignore[misc]
    """A penalised linear or additive model, tuned by cross-validation with no leak.

    X is numbers, or a pandas or polars frame, which may have text and gaps. Those are prepared in
    each fold too.

    Parameters
    ----------
    model : a model's name, as in a config; the lasso by default. "additive" has curves and
        interactions.
    alphas : the alphas to try, in scikit-learn's meaning, on standardised columns. An integer is a
        count of them from alpha_max down to a thousandth of it; None is an automatic grid.
    l1_ratio : the elastic net's mix, or mixes to try; None is five that suit the target's units.
    cv : a number of unshuffled folds, a splitter, or an iterable of (train, test) rows.
    rule : "min" for the best alpha, or "1se" for the largest within one standard error of it.
    n_jobs : threads; None is one and -1 is all. Results do not depend on it.
    scale : whether the penalty sees standardised columns.
    penalty_factors : one for each column, or a mapping or Series by label; 0 is no penalty.
    bounds : (low, high) in the columns' own units, likewise or one for all; None is open.
    monotone : "increasing" or "decreasing" (or 1, -1, and 0 for free), given as the factors are.
    max_columns : the most columns of X that the model may use.
    order : the most columns in one term of the additive model, from 1 to 4.
    text : the columns of a frame that hold free text, to be used as words; None tells them by
        their values.
    family : "gaussian" for least squares, or "poisson", "gamma" or "tweedie", with a log link.
    tweedie_power : the Tweedie variance's power of the mean, between 1 and 2.
    quantile : a level between 0 and 1, to predict that quantile and no mean. It implies the family
        "quantile", which alone gives the median.

    Attributes
    ----------
    alpha_, l1_ratio_, gamma_ : the chosen penalty; `gamma_` is the relaxed lasso's blend.
    coef_, intercept_ : the fit on all rows, in the columns' own units, on the link's scale.
    coef_names_ : what each coefficient is for: a column, a level, a word, or a flag of gaps.
    terms_ : the additive model's tables, as model.json has them. They add to `intercept_`, and take
        the place of `coef_` and `coef_names_`.
    alphas_, deviance_path_ : the chosen path's falling alphas, and its mean deviances as alphas by
        folds. For least squares those are also `mse_path_`.
    max_kkt_ : the largest optimality violation of any fit, relative to its penalty.
    """

    family: str = "gaussian"
    tweedie_power: float = 1.5
    quantile: float | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Tune and fit the model. Weights count as repeated rows, and `groups` go to `cv`."""
        target = self._target()
        training, values = self._read(X, y, y_numeric=True)
        values = np.asarray(values, dtype=np.float64)
        is_allowed = target.allows(values)
        if not is_allowed.all():
            row = is_allowed.argmin()
            raise RegxError(
                f"y is {values[row]:g} in row {row}; "
                f"for the {self.family} family it must be {target.possible_values}."
            )
        block = Block(training.x, values, checked_weights(sample_weight, len(values)))
        self._search(training, block, target, groups)
        self._fitted_target = target
        return self

    def predict(self, X: ArrayLike) -> Vector:
        """Return each row's expected value of the target, or its quantile."""
        eta = self._linear_predictors(X)
        return self._fitted_target.family.distribution.expected(eta)

    @property
    def mse_path_(self) -> Matrix:
        if self._fitted_target.loss.name != MSE.name:
            raise AttributeError("only least squares has mse_path_; see deviance_path_.")
        return self.deviance_path_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if kind := NUMERIC_KINDS.get(str(self.family)):
            tags.target_tags.positive_only = not kind("y").allows(np.array([-1.0])).all()
        return tags

    def _target(self) -> Target:
        """Return the target that the parameters describe, once those are checked."""
        power = self.tweedie_power
        if not isinstance(power, Real) or not 1 < float(power) < 2:
            raise RegxError(f"tweedie_power must lie between 1 and 2, not {power!r}.")
        kind = NUMERIC_KINDS.get(str(self.family))
        if kind is None:
            raise RegxError(
                f"family must be one of {tuple(NUMERIC_KINDS)}, not {self.family!r}.",
                "for classes, use PenalizedClassifierCV.",
            )
        level = self.quantile
        if level is None:
            return kind("y", tweedie_power=float(power))
        if not isinstance(level, Real) or not 0 < float(level) < 1:
            raise RegxError(f"quantile must lie between 0 and 1, not {level!r}.")
        if kind not in (Number, Quantile):
            raise RegxError(f"quantile does not apply to the {self.family} family.")
        return Quantile("y", quantile=float(level))
