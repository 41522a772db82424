"""Inputs on which regression tools are known to go wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit

from regx import PenalizedRegressorCV

from support import (
    LASSO,
    OLS,
    RIDGE,
    coefficients,
    correlated_data,
    fitter_for,
    kinds,
    kkt_from_rows,
    net,
    real_table,
    run_on,
    write_arrays,
)

MODELS = ["ridge", "lasso", "elastic_net", "relaxed_lasso", "adaptive_lasso"]


def test_a_tiny_alpha_recovers_a_sparse_truth_from_wide_data():
    x = np.random.default_rng(0).standard_normal((50, 100))
    fit = fitter_for(x, x[:, :5].sum(axis=1)).fit(LASSO, [1e-6])
    assert_allclose(fit.coefficients[0], np.arange(100) < 5, atol=1e-4)


@pytest.mark.parametrize("penalty", [OLS, RIDGE, LASSO, net(0.5)])
def test_a_constant_gets_exactly_zero_and_a_tiny_column_is_kept(penalty):
    x, y = correlated_data(90, 3, seed=1)
    alpha = [0.0 if penalty is OLS else 0.01]
    plain = fitter_for(x, y).fit(penalty, alpha).coefficients[0]
    awkward = np.column_stack([np.full(90, 0.1), x * [1e-12, 1, 1]])
    fit = fitter_for(awkward, y).fit(penalty, alpha).coefficients[0]
    assert fit[0] == 0
    assert_allclose(fit[1:] * [1e-12, 1, 1], plain, rtol=1e-10)


def test_a_column_that_is_constant_in_one_training_fold_is_unused_there():
    x, y = correlated_data(100, 3, seed=1)
    extra = np.where(np.arange(100) < 20, np.arange(100.0), 0.1)
    with_it = PenalizedRegressorCV("ridge", [1.0]).fit(np.column_stack([x, extra]), y)
    without = PenalizedRegressorCV("ridge", [1.0]).fit(x, y)
    assert with_it.mse_path_[0, 0] == pytest.approx(without.mse_path_[0, 0], rel=1e-12)
    assert with_it.coef_[-1] != 0


@pytest.mark.parametrize("model", MODELS)
def test_an_offset_or_single_precision_changes_no_slope_or_error(model):
    x, y = correlated_data(200, 6, seed=2)
    x = np.round(x * 1024) / 1024
    plain = PenalizedRegressorCV(model).fit(x, y)
    for changed in (x + np.eye(6)[0] * 1e9, x.astype(np.float32)):
        other = PenalizedRegressorCV(model).fit(changed, y)
        assert_allclose(other.coef_, plain.coef_, rtol=1e-9)
        assert_allclose(other.mse_path_, plain.mse_path_, rtol=1e-9)


def test_one_feature_is_fitted():
    x, y = correlated_data(60, 1, seed=0)
    fit = PenalizedRegressorCV(alphas=[0.1]).fit(x, y)
    slope = np.cov(x[:, 0], y, ddof=0)[0, 1] / x.std()
    assert fit.coef_[0] * x.std() == pytest.approx(slope - 0.1 * np.sign(slope))


@pytest.mark.parametrize("model", [*MODELS, "ols"])
def test_a_target_that_is_constant_in_one_training_fold_is_fitted(model):
    x = np.random.default_rng(0).standard_normal((20, 3))
    y = np.append(np.arange(4.0), np.full(16, 7.0))
    fit = PenalizedRegressorCV(model).fit(x, y)
    assert_allclose(fit.mse_path_[:, 0], np.mean((y[:4] - 7) ** 2))


def test_r2_is_never_averaged_over_one_row_folds(tmp_path):
    x, y = correlated_data(30, 3, seed=0)
    table = write_arrays(
        tmp_path / "t.csv", x, y, fold=np.minimum(np.arange(30), 1 + np.arange(30) % 2)
    )
    for folds in ({"cv__folds": "loo", "data__drop": "fold"}, {"cv__fold_column": "fold"}):
        result = run_on("cv", table, cv__metric="r2", **folds)
        selected = result.summary["selected"]
        assert selected["cv_r2"] == pytest.approx(1 - selected["cv_mse"] / y.var())
        assert "pooled_r2" in kinds(result)


def test_the_order_of_the_grid_does_not_matter(tmp_path):
    table = write_arrays(tmp_path / "t.csv", *correlated_data(80, 10, seed=4))
    grid = np.geomspace(1e-3, 10, 25)
    summaries = [
        run_on("cv", table, models={name: {"alphas": alphas.tolist()} for name in MODELS}).summary
        for alphas in (grid, grid[::-1], np.random.default_rng(0).permutation(grid))
    ]
    assert summaries[0] == summaries[1] == summaries[2]
    assert all(model["alpha_1se"] >= model["alpha"] for model in summaries[0]["models"].values())


def test_any_alpha_is_solved_at_that_value():
    x, y = correlated_data(100, 8, seed=5)
    fitter = fitter_for(x, y)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    path = fitter.fit(LASSO, [1e12, 1e-8, 0.0])
    assert not path.coefficients[0].any()
    assert kkt_from_rows(x, y, path.coefficients[1], path.intercepts[1], 1e-8, 0) < 1e-6
    ols = np.linalg.lstsq(np.column_stack([x, np.ones(100)]), y)[0]
    assert_allclose(path.coefficients[2], ols[:8], rtol=1e-10)
    no_l1 = fitter.fit(net(0.0), [0.3]).coefficients[0] * x.std(axis=0)
    assert_allclose(no_l1, Ridge(alpha=30).fit(z, y).coef_, rtol=1e-10)


def test_on_pure_noise_the_mean_is_as_good_as_any_model(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((50, 200))
    y = rng.standard_normal(50)
    table = write_arrays(tmp_path / "noise.csv", x, y)
    for folds in (5, "loo"):
        result = run_on("cv", table, cv__folds=folds, models=["ridge", "lasso"])
        assert "mean is as good as any model" in kinds(result)["no_signal"]["message"]
        assert 0.8 < result.summary["selected"]["cv_mse"] / y.var() < 1.2


def test_a_gain_in_every_fold_is_signal_however_much_the_folds_differ(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000, 1))
    fold = np.arange(1000) % 5
    y = x[:, 0] + rng.standard_normal(1000) * np.where(fold == 0, 3, 0.3)
    result = run_on("cv", write_arrays(tmp_path / "t.csv", x, y, fold=fold), cv__fold_column="fold")
    assert result.summary["selected"]["cv_mse_se"] > 1
    assert "no_signal" not in kinds(result)


@pytest.mark.parametrize(
    ("alphas", "words"), [([0.5, 1, 2], "no penalty needed"), ([1e-6, 1e-5], "stronger penalty")]
)
def test_the_best_alpha_at_the_edge_of_a_given_grid_is_a_finding(tmp_path, alphas, words):
    table = write_arrays(tmp_path / "t.csv", *correlated_data(80, 20, seed=0))
    result = run_on("cv", table, models={"lasso": {"alphas": alphas}})
    assert words in kinds(result)["grid_edge"]["message"]
    assert "grid_edge" not in kinds(run_on("cv", table, models=["lasso"]))


def test_an_automatic_grid_grows_at_its_edge_and_a_counted_one_does_not():
    x, y = correlated_data(300, 5, seed=0, informative=5, noise=1e-9)
    grown = PenalizedRegressorCV().fit(x, y)
    assert grown.alphas_[-1] / grown.alphas_[0] == pytest.approx(1e-6)
    again = PenalizedRegressorCV(alphas=grown.alphas_).fit(x, y)
    assert_allclose(grown.mse_path_, again.mse_path_, rtol=1e-7)
    assert len(PenalizedRegressorCV(alphas=100).fit(x, y).alphas_) == 100


@pytest.mark.parametrize("factor", [1e3, 1e12, 1e-6])
@pytest.mark.parametrize("model", MODELS)
def test_automatic_grids_do_not_depend_on_the_targets_units(model, factor):
    x, y = correlated_data(100, 30, seed=6, rho=0.9)
    plain, scaled = (PenalizedRegressorCV(model).fit(x, y * k) for k in (1, factor))
    assert_allclose(scaled.predict(x), factor * plain.predict(x), rtol=1e-8)
    assert_array_equal(scaled.coef_ != 0, plain.coef_ != 0)


@pytest.mark.parametrize(("rows", "columns"), [(200, 8), (40, 600)])
def test_the_lasso_gives_a_copy_nothing_and_the_elastic_net_gives_it_half(rows, columns):
    x, y = correlated_data(rows, columns, seed=0)
    alphas = np.geomspace(1, 1e-3, 30)
    single = fitter_for(x, y).fit(LASSO, alphas).coefficients
    twins = fitter_for(np.column_stack([x, x]), y)
    lasso, mixed = (twins.fit(penalty, alphas).coefficients for penalty in (LASSO, net(0.5)))
    assert_allclose(lasso[:, :columns], single, atol=1e-9)
    assert not lasso[:, columns:].any()
    assert_allclose(mixed[:, :columns], mixed[:, columns:], atol=1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_integer_weights_are_repeated_rows(model):
    x, y = correlated_data(60, 8, seed=7)
    weights = np.random.default_rng(0).integers(0, 4, 60)
    folds = np.arange(60) % 4
    weighted = PenalizedRegressorCV(model, cv=PredefinedSplit(folds)).fit(x, y, weights)
    x, y, folds = (np.repeat(values, weights, axis=0) for values in (x, y, folds))
    repeated = PenalizedRegressorCV(model, cv=PredefinedSplit(folds)).fit(x, y)
    for name in ("alphas_", "mse_path_", "coef_", "intercept_"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "degree"), [("Filip", 10), ("Pontius", 2), ("Wampler1", 5), ("Wampler4", 5)]
)
def test_ols_has_seven_digits_on_the_nist_polynomials(name, degree):
    certified = pd.read_csv(real_table("nist/certified.csv")).query("dataset == @name").estimate
    table = real_table(f"nist/{name.lower()}.csv")
    result = run_on("cv", table, models=["ols"], features__polynomial=degree)
    ours = [result.summary["selected"]["intercept"], *coefficients(result)]
    assert_allclose(ours, certified, rtol=1e-7)


def years_and_noise():
    """Powers of a year, whose last direction is 1e-9 long: far less than a Gram matrix can see."""
    rng = np.random.default_rng(0)
    year = rng.integers(2000, 2021, 300).astype(float)
    other = rng.standard_normal(300)
    t = (year - 2010) / 10
    y = 5 * t**4 - 4 * t**2 + t**3 - other + 0.3 * rng.standard_normal(300)
    return np.column_stack([year[:, None] ** np.arange(1, 5), other]), t[:, None] ** np.arange(5), y


@pytest.mark.parametrize("penalty", [RIDGE, LASSO, net(0.5)])
@pytest.mark.parametrize("bound", [np.inf, 1e30])
def test_kept_columns_that_are_nearly_dependent_are_fitted_in_full(penalty, bound):
    x, tame, y = years_and_noise()
    fitter = fitter_for(x, y, factor=[0, 0, 0, 0, 1], low=[-bound] * 4 + [-100], high=[bound] * 5)
    best = np.linalg.lstsq(np.column_stack([tame, x[:, 4]]), y)[1][0] / 300
    assert fitter.deviance(fitter.fit(penalty, [1e-4]))[0] == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize(("penalty", "alpha"), [(OLS, 0), (RIDGE, 1e-25), (LASSO, 1e-18)])
def test_a_bound_on_nearly_dependent_columns_costs_no_direction(penalty, alpha):
    x, tame, y = years_and_noise()
    fitter = fitter_for(x, y, low=[-np.inf] * 4 + [0])
    fit = fitter.fit(penalty, [alpha])
    assert fit.coefficients[0, 4] == 0
    assert fitter.deviance(fit)[0] == pytest.approx(np.linalg.lstsq(tame, y)[1][0] / 300, rel=1e-6)


@pytest.mark.parametrize("settings", [{"scale": False}, {"penalty_factors": {0: 1e-6}}])
def test_an_automatic_grid_reaches_columns_of_every_size(settings):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 3))
    y = x.sum(axis=1) + 0.1 * rng.standard_normal(200)
    fit = PenalizedRegressorCV(**settings).fit(x * [1e6, 1, 1], y)
    assert_allclose(fit.coef_[1:], 1, atol=0.05)
