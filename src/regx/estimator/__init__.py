"""The engine as scikit-learn estimators."""

from regx.estimator.classifier import PenalizedClassifierCV
from regx.estimator.regressor import PenalizedRegressorCV

__all__ = ["PenalizedClassifierCV", "PenalizedRegressorCV"]
