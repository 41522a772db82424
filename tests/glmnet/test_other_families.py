"""The other families against stored values: glmnet's from the R scripts, and glum's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from regx import PenalizedClassifierCV, PenalizedRegressorCV

from support import coefficients, run_on

X, Y = load_diabetes(return_X_y=True, scaled=False)
NUMBER = np.arange(1, len(Y) + 1)


def row_weights(count, weighted):
    """Return the weights that the R scripts give the rows."""
    return 1 + np.arange(1, count + 1) % 5 / 2 if weighted else np.ones(count)


def stored(name):
    return pd.read_csv(Path(__file__).with_name(name)).to_numpy().tolist()


@pytest.mark.parametrize("row", stored("families.csv"), ids=lambda row: str(row[:4]))
def test_logistic_and_poisson_coefficients_are_glmnets(row):
    family, mix, weighted, alpha, *expected = row
    weights = row_weights(len(Y), weighted)
    penalty = "elastic_net", [alpha], mix
    if family == "binomial":
        fit = PenalizedClassifierCV(*penalty, cv=2).fit(X, Y > 140, weights)
    else:
        fit = PenalizedRegressorCV(*penalty, cv=2, family=family).fit(X, Y // 50, weights)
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
    fit.fit(X, np.digitize(Y, [100, 200]), row_weights(len(Y), weighted))
    assert_allclose(np.column_stack([fit.intercept_, fit.coef_]).ravel(), expected, atol=1e-5)


def on_tied_times(command, weighted, **settings):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=Y // 10, ended=NUMBER % 3 > 0)
    frame["weight"] = row_weights(len(Y), weighted)
    roles = {"data__event": "ended", "data__weights": "weight", "cv__folds": 2}
    return run_on(command, frame, **roles, **settings)


@pytest.mark.parametrize("row", stored("cox.csv"), ids=lambda row: str(row[:3]))
def test_cox_coefficients_are_glmnets_with_efrons_ties(row):
    mix, weighted, alpha, *expected = row
    models = {"elastic_net": {"alphas": [alpha], "l1_ratio": [mix]}}
    assert_allclose(coefficients(on_tied_times("cv", weighted, models=models)), expected, atol=1e-5)


def test_cox_effects_are_coxphs_with_about_its_robust_errors():
    estimates, errors = np.transpose(stored("coxph.csv"))
    effects = pd.DataFrame(
        on_tied_times("effects", weighted=False, models="lasso").summary["effects"]
    )
    effects = effects.set_index("feature").loc[[f"x{j}" for j in range(10)]]
    assert_allclose(effects.estimate, estimates, atol=1e-6)
    # They are widened for the coefficients that were fitted, and by Student's t.
    ratios = (effects.high - effects.low) / (2 * 1.96 * errors)
    assert ratios.between(0.98, 1.1).all(), ratios


def follow_up(tied, weighted):
    """Return the table of tied_times.R. If tied, its 20,000 rows have six distinct times."""
    number = np.arange(1, 20_001)
    uniform = number**2 * np.sqrt([[2], [3], [5], [7], [11]]) % 1
    a = ndtri(uniform[0])
    b = 0.6 * a + ndtri(uniform[1])
    flag = 1 * (uniform[2] < 0.3)
    ends = -np.log(uniform[3]) / np.exp(0.9 * a - 0.5 * b + 0.6 * flag)
    seen = 3 * uniform[4]
    time = np.minimum(ends, seen)
    frame = pd.DataFrame({"a": a, "b": b, "flag": flag, "ended": ends <= seen})
    return frame.assign(
        y=np.ceil(2 * time) if tied else time, weight=row_weights(len(number), weighted)
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("tied", [False, True])
def test_cox_errors_and_tests_of_proportional_hazards_are_survivals(tied, weighted):
    expected = pd.read_csv(Path(__file__).with_name("tied_times.csv"), index_col="column")
    expected = expected[(expected.tied == tied) & (expected.weighted == weighted)]
    frame = follow_up(tied, weighted)
    keys = {"data__event": "ended", "data__weights": "weight", "cv__folds": 2, "models": "ols"}

    effects = pd.DataFrame(run_on("effects", frame, **keys).summary["effects"])
    effects = effects.set_index("feature").loc[expected.index]
    assert_allclose(effects.estimate, expected.estimate, atol=1e-6)
    assert_allclose((effects.high - effects.low) / (2 * 1.96), expected.error, rtol=2e-3)

    tests = pd.DataFrame(run_on("cv", frame, **keys).tables["proportional_hazards"])
    p_values = tests.set_index("column").p_value[expected.index]
    # regx squares each event's weight, where the script can only rescale them all.
    assert_allclose(ndtri(p_values / 2), ndtri(expected.p / 2), rtol=0.01 if weighted else 1e-4)
