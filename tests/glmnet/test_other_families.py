"""The other families against stored values: glmnet's from the R scripts, and glum's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from regx import PenalizedClassifierCV, PenalizedRegressorCV

from support import coefficients, run_on

X, Y = load_diabetes(return_X_y=True, scaled=False)
NUMBER = np.arange(1, len(Y) + 1)


def stored(name):
    return pd.read_csv(Path(__file__).with_name(name)).to_numpy().tolist()


@pytest.mark.parametrize("row", stored("families.csv"), ids=lambda row: str(row[:4]))
def test_logistic_and_poisson_coefficients_are_glmnets(row):
    family, mix, weighted, alpha, *expected = row
    weights, given = 1 + weighted * (NUMBER % 5) / 2, ("elastic_net", [alpha], mix)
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


@pytest.mark.parametrize("row", stored("multinomial.csv"), ids=lambda row: str(row[:3]))
def test_multinomial_coefficients_are_glmnets_grouped_ones(row):
    mix, weighted, alpha, *expected = row
    fit = PenalizedClassifierCV("elastic_net", [alpha], mix, cv=2)
    fit.fit(X, np.digitize(Y, [100, 200]), 1 + weighted * (NUMBER % 5) / 2)
    assert_allclose(np.column_stack([fit.intercept_, fit.coef_]).ravel(), expected, atol=1e-5)


def on_tied_times(command, weighted, **settings):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=Y // 10, ended=NUMBER % 3 > 0)
    frame["weight"] = 1 + weighted * (NUMBER % 5) / 2
    roles = {"data__event": "ended", "data__weights": "weight", "cv__folds": 2}
    return run_on(command, frame, **roles, **settings)


@pytest.mark.parametrize("row", stored("cox.csv"), ids=lambda row: str(row[:3]))
def test_cox_coefficients_are_glmnets_with_efrons_ties(row):
    mix, weighted, alpha, *expected = row
    models = {"elastic_net": {"alphas": [alpha], "l1_ratio": [mix]}}
    assert_allclose(coefficients(on_tied_times("cv", weighted, models=models)), expected, atol=1e-5)


def test_cox_effects_are_coxphs_with_about_its_robust_errors():
    estimates, errors = np.transpose(stored("coxph.csv"))
    effects = pd.DataFrame(on_tied_times("effects", False, models="lasso").summary["effects"])
    effects = effects.set_index("feature").loc[[f"x{j}" for j in range(10)]]
    assert_allclose(effects.estimate, estimates, atol=1e-6)
    # They are widened for the coefficients that were fitted, and by Student's t.
    ratios = (effects.high - effects.low) / (2 * 1.96 * errors)
    assert ratios.between(0.98, 1.1).all(), ratios
