"""The other families against stored values: glmnet's from families.R, and glum's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from regx import PenalizedClassifierCV, PenalizedRegressorCV

X, Y = load_diabetes(return_X_y=True, scaled=False)


def stored(name):
    return pd.read_csv(Path(__file__).with_name(name)).to_numpy().tolist()


@pytest.mark.parametrize("row", stored("families.csv"), ids=lambda row: str(row[:4]))
def test_logistic_and_poisson_coefficients_are_glmnets(row):
    family, mix, weighted, alpha, *expected = row
    weights, given = (
        1 + weighted * (np.arange(1, len(Y) + 1) % 5) / 2,
        ("elastic_net", [alpha], mix),
    )
    if family == "binomial":
        fit = PenalizedClassifierCV(*given, cv=2).fit(X, Y > 140, weights)
    else:
        fit = PenalizedRegressorCV(*given, cv=2, family=family).fit(X, Y // 50, weights)
    assert_allclose(np.append(fit.intercept_, fit.coef_), expected, atol=1e-5)


@pytest.mark.parametrize("row", stored("glum.csv"), ids=lambda row: str(row[:3]))
def test_gamma_and_tweedie_coefficients_are_glums(row):
    power, mix, alpha, *expected = row
    family, y = ("gamma", Y) if power == 2 else ("tweedie", Y * (Y > 80))
    fit = PenalizedRegressorCV("elastic_net", [alpha], mix, cv=2, family=family).fit(scale(X), y)
    assert_allclose(np.append(fit.intercept_, fit.coef_), expected, atol=1e-5)
