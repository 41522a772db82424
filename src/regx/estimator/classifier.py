"""The estimator for two classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from regx.engine.arrays import Matrix, Vector
from regx.engine.families.binomial import Binomial
from regx.engine.rows.blocks import Block
from regx.errors import RegxError
from regx.estimator.arguments import checked_weights
from regx.estimator.base import PenalizedCV
from regx.phrases import count


class PenalizedClassifierCV(ClassifierMixin, PenalizedCV):  # type: ignore[misc]
    """Penalised logistic regression, tuned by cross-validated deviance.

    The parameters and attributes are those of `PenalizedRegressorCV`, without `family`. A number of
    folds is stratified. As in scikit-learn, `coef_` has one row, for the log odds of `classes_[1]`.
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
        if (found := len(self.classes_)) != 2:
            # scikit-learn's checks expect these words.
            classes = "1 class" if found == 1 else f"{found} classes"
            raise RegxError(f"Only binary classification is supported, and y has {classes}.")
        block = Block(x, codes.astype(np.float64), checked_weights(sample_weight, len(x)))
        counted = codes if block.weights is None else codes[block.weights > 0]
        if (sizes := np.bincount(counted, minlength=2)).min() < 2:
            raise RegxError(
                f'the class "{self.classes_[sizes.argmin()]}" has {count(sizes.min(), "row")}, '
                "too few to cross-validate."
            )
        fit = self._search(X, block, Binomial(), groups)
        self.coef_, self.intercept_ = fit.coefficients, fit.intercepts
        return self

    def decision_function(self, X: ArrayLike) -> Vector:
        """The log odds of `classes_[1]`."""
        return np.asarray(self._features(X) @ self.coef_[0] + self.intercept_[0])

    def predict_proba(self, X: ArrayLike) -> Matrix:
        return Binomial().expected(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likelier class."""
        second = self.decision_function(X) > 0
        return np.asarray(self.classes_[second.astype(np.int64)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
