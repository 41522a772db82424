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
from regx.targets import kind_of_classes
from regx.targets.classes import Classes


class PenalizedClassifierCV(ClassifierMixin, PenalizedCV):  # type: ignore[misc]
    """Penalised logistic or multinomial regression, tuned by cross-validated deviance.

    The parameters and attributes are those of `PenalizedRegressorCV`, without `family`. A number of
    folds is stratified. As in scikit-learn, `coef_` has a row for each class or, if there are
    two, one for the log odds of `classes_[1]`. Likewise `terms_` has a list for each.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Tune and fit the model. Weights count as repeated rows, and `groups` go to `cv`."""
        training, labels = self._read(X, y, y_numeric=False)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        class_count = len(self.classes_)
        if class_count < 2:
            raise RegxError("y has only 1 class, so there is nothing to predict.")
        weights = checked_weights(sample_weight, len(labels))
        counted = codes if weights is None else codes[weights > 0]
        sizes = np.bincount(counted, minlength=class_count)
        if sizes.min() < 2:
            raise RegxError(
                f'the class "{self.classes_[sizes.argmin()]}" has {count(sizes.min(), "row")}, '
                "too few to cross-validate."
            )
        target = kind_of_classes(class_count)("y", classes=Classes(tuple(map(str, self.classes_))))
        block = Block(training.x, codes.astype(np.float64), weights)
        self._search(training, block, target, groups)
        return self

    def decision_function(self, X: ArrayLike) -> Matrix:
        """Return the log odds of `classes_[1]` or, for more than two classes, a column for each."""
        eta = self._linear_predictors(X)
        return eta[:, 0] if eta.shape[1] == 1 else eta

    def predict_proba(self, X: ArrayLike) -> Matrix:
        return np.asarray(softmax(self._logits(X), axis=1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's likeliest class."""
        likeliest = self._logits(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _logits(self, X: ArrayLike) -> Matrix:
        """Return each class's linear predictor. Of two classes, the first one's is 0."""
        eta = self._linear_predictors(X)
        return np.pad(eta, [(0, 0), (len(self.classes_) - eta.shape[1], 0)])
