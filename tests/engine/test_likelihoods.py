"""Logistic, Poisson, Gamma and Tweedie fits, judged from the raw rows and by other programs."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import linear_model, metrics
from sklearn.preprocessing import StandardScaler

from regx.engine.families.multinomial import Multinomial
from regx.engine.fitter import Fitter
from regx.engine.penalties.relaxed_lasso import RelaxedLasso
from regx.engine.solvers.newton import damped, models, shared
from regx.engine.solvers.newton.screen import screen
from regx.engine.solvers.weights import Weights
from regx.errors import FitError, Separated

from raw_rows import FAMILIES, L1_RATIO, worst_violation
from support import LASSO, OLS, RIDGE, awkward_data, correlated_data, fitter_for, net, real_table

LIKELIHOODS = ["binomial", "poisson", "gamma", "tweedie"]


def target(name, signal, seed=0):
    rng = np.random.default_rng(seed)
    eta = (signal - signal.mean()) / signal.std()
    if name == "binomial":
        return (rng.random(len(eta)) < expit(2 * eta)).astype(float)
    counts = rng.poisson(np.exp(eta)).astype(float)
    amounts = rng.gamma(2, 50 * np.exp(eta))
    return {"poisson": counts, "gamma": amounts, "tweedie": rng.gamma(counts, 100)}[name]


def fitter(name, x, y, **constraints):
    plain = fitter_for(x, y, **constraints)
    return Fitter(replace(plain.design, family=FAMILIES[name]), plain.sample)


def paths(fitted, count=25):
    for penalty in (LASSO, net(L1_RATIO), RIDGE):
        grid = penalty.grid(fitted.objective(), None)
        yield fitted.fit(penalty, np.geomspace(grid[0], grid[0] / 1e3, count))


@pytest.mark.parametrize("shape", ["tall", "wide", "square", "duplicated", "collinear"])
@pytest.mark.parametrize("name", LIKELIHOODS)
def test_every_fit_is_optimal_on_the_raw_rows(name, shape):
    x, signal = awkward_data(shape, 0)
    y = target(name, signal)
    for path in paths(fitter(name, x, y)):
        assert worst_violation(name, x, y, path) <= 1e-6


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("name", LIKELIHOODS)
def test_fits_with_weights_factors_and_bounds_are_optimal_on_the_raw_rows(name, shape):
    x, signal = awkward_data(shape, 1)
    y = target(name, signal)
    rng = np.random.default_rng(1)
    unit = 1 / x.std(axis=0)
    constraints = {"weights": rng.uniform(0.1, 3, len(y)), "factor": rng.uniform(0.2, 3, len(unit))}
    constraints["factor"][7] = 0
    bounds = {"low": rng.choice([-np.inf, 0, -0.2], len(unit)) * unit}
    bounds["high"] = rng.choice([np.inf, np.inf, 0.3], len(unit)) * unit
    bounds["low"][0] = 0.1 * unit[0]
    for options in (constraints, constraints | bounds):
        for path in paths(fitter(name, x, y, **options), 8):
            assert worst_violation(name, x, y, path, **options) <= 1e-6


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_the_grid_starts_where_the_first_penalised_feature_enters(name):
    x, signal = correlated_data(200, 6, seed=0)
    fitted = fitter(name, x, target(name, signal), factor=[0, 1, 1, 1, 1, 1])
    top = LASSO.alpha_max(fitted.objective())
    assert fitted.fit(LASSO, [1.0001 * top, 0.999 * top]).nonzero.tolist() == [1, 2]


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_ridge_and_its_deviance_are_scikit_learns(name):
    x, signal = correlated_data(200, 6, seed=0)
    x = StandardScaler().fit_transform(x)
    y = target(name, signal)
    fitted = fitter(name, x, y)
    tight = {"solver": "newton-cholesky", "tol": 1e-12}
    ours = fitted.fit(RIDGE, [5.0])
    if name == "binomial":
        theirs = linear_model.LogisticRegression(C=1 / 5, **tight).fit(x, y)
        deviance = 2 * metrics.log_loss(y, theirs.predict_proba(x))
    else:
        power = FAMILIES[name].power
        theirs = linear_model.TweedieRegressor(power=power, alpha=5 / 200, **tight).fit(x, y)
        deviance = metrics.mean_tweedie_deviance(y, theirs.predict(x), power=power)
    assert_allclose(ours.coefficients[0], theirs.coef_.ravel(), atol=1e-6)
    assert fitted.deviance(ours)[0] == pytest.approx(deviance, rel=1e-6)


def test_the_published_heart_disease_fits():
    table = pd.read_csv(real_table("saheart.csv"))
    x = table[["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]]
    x = x.assign(famhist=x.famhist == "Present").to_numpy(float)
    y = table.chd.to_numpy(float)
    plain = fitter("binomial", x, y).fit(OLS, [0])
    expected = [-4.1296, 0.005761, 0.079526, 0.184779, 0.939185, -0.034543, 0.000607, 0.042541]
    assert_allclose([*plain.intercepts, *plain.coefficients[0]], expected, atol=1e-6)
    lasso = fitter("binomial", np.delete(x, 3, axis=1), y).fit(LASSO, [0.03])
    expected = [-3.179314, 0, 0.053196, 0.123955, 0, 0, 0.038805]
    assert_allclose([*lasso.intercepts, *lasso.coefficients[0]], expected, atol=1e-5)


def test_the_published_claim_rates():
    table = pd.read_csv(real_table("car_claims.csv"))
    x = table[["veh_value", "veh_age", "agecat"]].assign(male=table.gender == "M").to_numpy(float)
    rate = (table.numclaims / table.exposure).to_numpy()
    exposure = table.exposure.to_numpy()
    fit = fitter("poisson", x, rate, weights=exposure).fit(OLS, [0])
    expected = [-1.496504, 0.031550, -0.040821, -0.088423, -0.029880]
    assert_allclose([*fit.intercepts, *fit.coefficients[0]], expected, atol=1e-6)


def test_separated_classes_have_penalised_fits_and_no_unpenalised_one():
    x, _ = correlated_data(80, 4, seed=0)
    y = (x[:, 0] > x[:, 1]).astype(float)
    fitted = fitter("binomial", x, y)
    for path in paths(fitted):
        assert worst_violation("binomial", x, y, path) <= 1e-6
    with pytest.raises(Separated):
        fitted.fit(OLS, [0])
    relaxed, lasso = (fitted.fit(p, [0.01]) for p in (RelaxedLasso(gamma=0.0), LASSO))
    assert_allclose(relaxed.coefficients, lasso.coefficients)


def test_a_flag_whose_rows_all_count_zero_has_no_unpenalised_fit():
    x, signal = correlated_data(200, 3, seed=0)
    flag = np.arange(200) < 10
    with pytest.raises(Separated):
        fitter("poisson", np.column_stack([x, flag]), target("poisson", signal) * ~flag).fit(
            OLS, [0]
        )


def test_the_relaxed_lasso_blends_towards_the_unpenalised_fit_on_its_features():
    x, signal = correlated_data(300, 8, seed=0)
    y = target("poisson", signal)
    fitted = fitter("poisson", x, y)
    lasso, relaxed = (fitted.fit(p, [0.3]) for p in (LASSO, RelaxedLasso(gamma=0.25)))
    kept = np.flatnonzero(lasso.coefficients[0])
    assert 0 < len(kept) < 8
    refit = fitter("poisson", x[:, kept], y).fit(OLS, [0])
    expected = 0.25 * lasso.coefficients[0, kept] + 0.75 * refit.coefficients[0]
    assert_allclose(relaxed.coefficients[0, kept], expected, rtol=1e-8)
    assert_allclose(relaxed.intercepts, 0.25 * lasso.intercepts + 0.75 * refit.intercepts)


@pytest.mark.parametrize("times", [1e-6, 1e6])
def test_huge_counts_and_far_columns_give_the_same_slopes(times):
    x, signal = correlated_data(300, 5, seed=0)
    x = x.round(3)
    y = target("poisson", signal)
    near = fitter("poisson", x, y)
    far = fitter("poisson", x + 1e9 * np.eye(5)[0], y * times)
    for penalty, alpha in ((OLS, 0.0), (LASSO, 0.05), (RIDGE, 20.0)):
        expected = near.fit(penalty, [alpha]).coefficients
        assert_allclose(far.fit(penalty, [alpha * times]).coefficients, expected, atol=1e-6)


@pytest.mark.parametrize("penalty", [LASSO, RIDGE, OLS, RelaxedLasso(gamma=0.0)])
def test_a_zero_cost_with_a_wild_cell_is_fitted(penalty):
    x, signal = correlated_data(200, 5, seed=0)
    y = target("tweedie", signal)
    column = np.argmax(np.abs(x.T @ (signal - signal.mean())))
    x[np.argmin(y), column] = -9999 * np.sign(x[:, column] @ (signal - signal.mean()))
    fitted = fitter("tweedie", x, y)
    path = fitted.fit(penalty, [1e-4 * penalty.has_alpha])
    rest = fitter("tweedie", np.delete(x, np.argmin(y), 0), np.delete(y, np.argmin(y)))
    assert path.max_kkt <= 1e-6
    if not penalty.has_alpha:
        # The row is predicted at zero, so it drops out.
        assert_allclose(path.coefficients, rest.fit(OLS, [0]).coefficients, rtol=1e-6)


def test_a_fit_that_stops_early_is_never_returned(monkeypatch):
    monkeypatch.setattr(shared, "MOST_SHARED_STEPS", 1)
    monkeypatch.setattr(damped, "MOST_STEPS", 1)
    x, signal = correlated_data(100, 5, seed=0)
    with pytest.raises(FitError, match="cannot be certified"):
        fitter("binomial", x, target("binomial", signal)).fit(LASSO, [0.001])


def test_a_path_stops_after_the_first_point_with_too_many_groups():
    x, signal = correlated_data(200, 30, seed=0, informative=10)
    fitted = fitter("binomial", x, target("binomial", signal))
    alphas = LASSO.grid(fitted.objective(), None)
    whole = fitted.fit(LASSO, alphas)
    cut = fitted.fit(LASSO, alphas, max_groups=12)
    assert len(cut.alphas) == np.argmax(whole.nonzero > 12) + 1


@pytest.mark.parametrize("shape", [(2500, 150), (120, 2000)])
@pytest.mark.parametrize("name", LIKELIHOODS)
def test_long_paths_with_many_active_features_are_optimal_on_the_raw_rows(name, shape):
    x, signal = correlated_data(*shape, seed=0, informative=30)
    y = target(name, signal)
    rng = np.random.default_rng(0)
    constraints = {"weights": rng.uniform(0.1, 3, len(y)), "factor": rng.uniform(0.5, 2, shape[1])}
    for options in ({}, constraints | {"high": 0.1 / x.std(axis=0)}):
        fitted = fitter(name, x, y, **options)
        top = LASSO.alpha_max(fitted.objective())
        path = fitted.fit(LASSO, np.geomspace(top, top / 300, 60))
        assert path.nonzero.max() > models.SMALLEST_CORE
        assert worst_violation(name, x, y, path, **options) <= 1e-6


@pytest.mark.parametrize("cells", [0, 10**6])
@pytest.mark.parametrize("name", LIKELIHOODS)
def test_the_screen_finds_columns_that_enter_only_between_its_anchors(name, cells, monkeypatch):
    monkeypatch.setattr("regx.engine.plan.SINGLE_PRECISION_CELLS", cells)
    x, signal = correlated_data(60, 400, seed=0)
    rng = np.random.default_rng(0)
    objective = fitter(name, x, target(name, signal), weights=rng.uniform(0.1, 3, 60)).objective()
    problem = objective.problem
    columns = np.arange(5)
    points = np.tile(objective.null, (10, 1))
    points[4, columns] = -np.sign(objective.null_gradient[columns])
    entry = problem.regulariser.entry_l1(problem.loss.negative_gradients(points))
    entry[:, columns] = 0
    l1 = entry[0].max() * np.linspace(1.1, 1.01, 10)
    valid, missed, _ = screen(problem, columns, points[:, [*columns, -1]], l1)
    assert valid == 4
    assert missed.tolist() == np.flatnonzero(entry[4] > l1[4]).tolist()


@pytest.mark.parametrize("group", [1, 4])
def test_the_screen_finds_classes_and_groups_that_enter_only_between_its_anchors(group):
    x, signal = correlated_data(60, 400, seed=0)
    classes = np.digitize(signal, np.quantile(signal, [0.3, 0.6])).astype(float)
    plain = fitter_for(x, classes, weights=np.random.default_rng(0).uniform(0.1, 3, 60))
    objective = Fitter(replace(plain.design, family=Multinomial(3)), plain.sample).objective()
    regulariser = replace(objective.problem.regulariser, blocks=np.arange(400) // group)
    problem = replace(objective.problem, regulariser=regulariser)
    columns = np.arange(4)
    entries = regulariser.entries(columns)
    points = np.tile(objective.null, (10, 1))
    points[4, entries[:-2]] = -np.sign(objective.null_gradient[entries[:-2]])
    entry = regulariser.entry_l1(problem.loss.negative_gradients(points))
    entry[:, columns] = 0
    l1 = entry[0].max() * np.linspace(1.1, 1.01, 10)
    valid, missed, _ = screen(problem, columns, points[:, entries], l1)
    assert valid == 4
    assert missed.tolist() == np.flatnonzero(entry[4] > l1[4]).tolist()


def test_kept_near_copies_do_not_move_the_top_of_a_multinomial_grid():
    x, signal = correlated_data(200, 6, seed=0)
    x[:, 1] = x[:, 0] + 1e-6 * x[:, 0].std() * np.random.default_rng(0).normal(size=200)
    classes = np.digitize(target("gamma", signal), [50, 150]).astype(float)
    plain = fitter_for(x, classes, factor=[0, 0, 1, 1, 1, 1])
    fitted = Fitter(replace(plain.design, family=Multinomial(3)), plain.sample)
    top = LASSO.alpha_max(fitted.objective())
    assert fitted.fit(LASSO, [1.01 * top, 0.99 * top]).nonzero.tolist() == [2, 3]


def test_a_fit_that_ran_away_is_not_excused_by_its_size():
    problem = fitter_for(*correlated_data(50, 3, 0)).objective().problem
    point = np.array([[1e15, 1e15, 1e15, 0.0]])
    gradient = np.array([[0.3, 0.3, 0.3, 0.0]])
    assert problem.violations(point, gradient, Weights.of_one_point(0.01))[0] > 1e-4


def test_a_fit_with_no_penalty_on_collinear_columns_is_the_shortest_after_one_svd(monkeypatch):
    x, signal = correlated_data(400, 5, seed=0)
    y = target("binomial", signal)
    expected = fitter("binomial", x, y).fit(OLS, [0.0]).coefficients[0]
    svd = Mock(wraps=np.linalg.svd)
    monkeypatch.setattr(np.linalg, "svd", svd)
    path = fitter("binomial", np.column_stack([x, x[:, -1]]), y).fit(OLS, [0.0])
    halves = np.append(expected[:-1], [expected[-1] / 2] * 2)
    assert_allclose(path.coefficients[0], halves, rtol=1e-6)
    assert not path.unique
    assert svd.call_count == 1
