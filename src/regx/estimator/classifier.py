"""The estimator for classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from regx.engine.arrays import Matrix
from regx.engine.rows.blocks import Block
from regx.errors import RegxError
from regx.estimator.arguments import checked_weights
from regx.estimator.base import PenalizedCV
from regx.phrases import count
from regx.targets.classes import Classes
from regx.targets.kinds.several_classes import SeveralClasses
from regx.targets.kinds.yes_or_no import YesOrNo


class PenalizedClassifierCV(ClassifierMixin, PenalizedCV):  # type: ignore[misc]
    """Penalised logistic or multinomial regression, tuned by cross-validated deviance.

    The parameters and attributes are those of `PenalizedRegressorCV`, without `family`. A number of
    folds is stratified. As in scikit-learn, `coef_` has a row for each class or, if there are
    two, one for the log odds of `classes_[1]`.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Weights count as repeated rows, in scaling and scoring too. `groups` go to `cv`."""
        x, labels = self._read(X, y, y_numeric=False)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if (found := len(self.classes_)) < 2:
            raise RegxError("y has only 1 class, so there is nothing to predict.")
        block = Block(x, codes.astype(np.float64), checked_weights(sample_weight, len(labels)))
        counted = codes if block.weights is None else codes[block.weights > 0]
        if (sizes := np.bincount(counted, minlength=found)).min() < 2:
            raise RegxError(
                f'the class "{self.classes_[sizes.argmin()]}" has {count(sizes.min(), "row")}, '
                "too few to cross-validate."
            )
        kind = YesOrNo if found == 2 else SeveralClasses
        target = kind("y", classes=Classes(tuple(map(str, self.classes_))))
        fit = self._search(X, block, target, groups)
        self.coef_ = np.vstack([own.coefficients for own in fit.outputs])
        self.intercept_ = np.concatenate([own.intercepts for own in fit.outputs])
        return self

    def decision_function(self, X: ArrayLike) -> Matrix:
        """The log odds of `classes_[1]` or, for more than two classes, a column for each."""
        eta = self._features(X) @ self.coef_.T + self.intercept_
        return np.asarray(eta if len(self.classes_) > 2 else eta[:, 0])

    def predict_proba(self, X: ArrayLike) -> Matrix:
        return np.asarray(softmax(self._logits(X), axis=1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest class."""
        likeliest = self._logits(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _logits(self, X: ArrayLike) -> Matrix:
        eta = self.decision_function(X)
        return eta if eta.ndim == 2 else np.outer(eta, [0, 1])
