"""Seeded properties of the solvers, judged from the raw rows and by scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regx import PenalizedRegressorCV
from regx.engine.losses.loss import Scale
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.adaptive_lasso import AdaptiveLasso
from regx.engine.penalties.grids import RelativeGrid
from regx.engine.penalties.relaxed_lasso import RelaxedLasso
from regx.engine.selection.model_spec import ModelSpec
from regx.engine.solvers.certificate import violations
from regx.engine.solvers.least_squares import lasso
from regx.engine.solvers.regulariser import Regulariser
from regx.engine.solvers.weights import Weights
from regx.errors import FitError

from support import LASSO, OLS, RIDGE, awkward_data, correlated_data, fitter_for, kkt_from_rows, net

SHAPES = ["tall", "wide", "square", "duplicated", "collinear"]
SPECS = [
    ModelSpec(PENALTIES["lasso"], RelativeGrid(20, 1e-4)),
    ModelSpec(PENALTIES["elastic_net"], RelativeGrid(20, 1e-4), {"l1_ratio": [0.02, 0.5]}),
    ModelSpec(PENALTIES["ridge"], np.geomspace(1e-2, 1e5, 8)),
]


def assert_optimal(fitter, x, y, **constraints):
    rows = len(y) if constraints.get("weights") is None else constraints["weights"].sum()
    for spec in SPECS:
        for penalty, alphas in spec.grids(fitter, [1]).items():
            path = fitter.fit(penalty, alphas)
            for alpha, coef, intercept in zip(
                alphas, path.coefficients, path.intercepts, strict=True
            ):
                l1 = alpha * penalty.l1_share
                l2 = alpha * penalty.l2_share
                l1, l2 = (0.0, alpha / rows) if penalty.name == "ridge" else (l1, l2)
                assert kkt_from_rows(x, y, coef, intercept, l1, l2, **constraints) <= 1e-6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
def test_every_fit_is_optimal_on_the_raw_rows(shape, seed):
    x, y = awkward_data(shape, seed)
    assert_optimal(fitter_for(x, y), x, y)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
def test_fits_with_weights_factors_and_bounds_are_optimal_on_the_raw_rows(shape, seed):
    x, y = awkward_data(shape, seed)
    rng = np.random.default_rng(seed)
    columns = x.shape[1]
    unit = 1 / x.std(axis=0)
    weights = rng.uniform(0.1, 3, len(y))
    factor = rng.uniform(0.2, 3, columns)
    factor[[1, 7]] = 0
    low = rng.choice([-np.inf, 0, -0.2], columns) * unit
    high = rng.choice([np.inf, np.inf, 0.3], columns) * unit
    low[0] = 0.1 * unit[0]
    if seed == 3:
        low = np.full(columns, -np.inf)
        high = np.full(columns, np.inf)
    fitter = fitter_for(x, y, weights, factor=factor, low=low, high=high)
    assert_optimal(fitter, x, y, weights=weights, factor=factor, bounds=(low, high))


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_unscaled_fits_are_optimal_on_the_raw_rows(shape):
    x, y = awkward_data(shape, 1)
    x /= x.std(axis=0) ** 0.8
    assert_optimal(fitter_for(x, y, scale=False), x, y, scale=False)


@pytest.mark.parametrize("shape", ["tall", "wide", "duplicated", "collinear"])
@pytest.mark.parametrize("model", ["ridge", "lasso", "elastic_net"])
def test_the_search_agrees_with_a_tight_grid_search(shape, model):
    x, y = awkward_data(shape, 2)
    if shape == "collinear":
        # Coordinate descent cannot be the judge of columns much closer than this.
        noise = np.random.default_rng(0).standard_normal((len(y), 10))
        x[:, 10:] += 0.02 * x[:, 10:].std(axis=0) * noise
    tight = {"tol": 1e-13, "max_iter": 1_000_000}
    theirs = {"ridge": Ridge(), "lasso": Lasso(**tight), "elastic_net": ElasticNet(**tight)}[model]
    alphas = np.geomspace(1e3, 0.1, 6) if model == "ridge" else np.geomspace(1, 0.03, 6)
    folds = KFold(4, shuffle=True, random_state=0)
    grid = {f"{type(theirs).__name__.lower()}__alpha": alphas}
    steps = make_pipeline(StandardScaler(), theirs)
    oracle = GridSearchCV(steps, grid, cv=folds, scoring="neg_mean_squared_error").fit(x, y)
    ratio = 0.5 if model == "elastic_net" else None
    ours = PenalizedRegressorCV(model, alphas, ratio, folds).fit(x, y)
    errors = -np.column_stack([oracle.cv_results_[f"split{k}_test_score"] for k in range(4)])
    assert_allclose(ours.mse_path_, errors, rtol=1e-7)
    assert ours.alpha_ == alphas[oracle.best_index_]
    assert_allclose(ours.predict(x), oracle.predict(x), atol=1e-7)


@pytest.mark.parametrize("entry", range(4))
def test_a_gradient_that_is_not_a_number_fails_the_certificate(entry):
    regulariser = Regulariser.plain(np.ones(3, dtype=bool))
    point = np.zeros((1, 4))
    gradient = np.zeros((1, 4))
    lasso_weights = Weights.of_one_point(1.0)
    assert violations(regulariser, Scale(1.0), point, gradient, lasso_weights)[0] == 0
    gradient[0, entry] = np.nan
    assert violations(regulariser, Scale(1.0), point, gradient, lasso_weights)[0] == np.inf


def test_the_certificate_measures_a_wrong_answer_as_the_raw_rows_do():
    x, y = correlated_data(100, 8, seed=0)
    fitter = fitter_for(x, y)
    coef = fitter.fit(net(0.5), [0.2]).coefficients[0] + 0.01
    u = (coef * x.std(axis=0))[None]
    penalty = np.array([0.1])
    measured = fitter.objective().violations(u, penalty, penalty)[0]
    intercept = y.mean() - x.mean(axis=0) @ coef
    assert measured == pytest.approx(kkt_from_rows(x, y, coef, intercept, 0.1, 0.1))
    assert measured > 0.1


@pytest.mark.parametrize("damage", [1.0001, np.nan])
def test_a_fit_that_cannot_be_certified_is_never_returned(monkeypatch, damage):
    undamaged = lasso.active_set_path
    monkeypatch.setattr(lasso, "active_set_path", lambda *arguments: undamaged(*arguments) * damage)
    with pytest.raises(FitError, match="cannot be certified"):
        fitter_for(*correlated_data(100, 8, seed=0)).fit(LASSO, [0.1])


def test_on_orthogonal_columns_each_penalty_has_its_closed_form():
    rng = np.random.default_rng(0)
    z = rng.standard_normal((80, 5))
    z = np.linalg.qr(z - z.mean(axis=0))[0] * np.sqrt(80)
    y = z @ [3, -2, 1, 0.2, 0] + rng.standard_normal(80)
    fitter = fitter_for(z, y)
    ols = z.T @ y / 80
    soft = np.sign(ols) * np.maximum(np.abs(ols) - 0.5, 0)
    relaxed = RelaxedLasso(gamma=0.25)
    for penalty, alpha, expected in (
        (OLS, 0, ols),
        (RIDGE, 20, ols * 80 / 100),
        (LASSO, 0.5, soft),
        (net(0.5), 1, soft / 1.5),
        (relaxed, 0.5, 0.25 * soft + 0.75 * ols * (soft != 0)),
    ):
        assert_allclose(fitter.fit(penalty, [alpha]).coefficients[0], expected, atol=1e-12)


def test_the_adaptive_lasso_is_a_lasso_on_columns_weighted_by_a_ridge():
    x, y = correlated_data(150, 12, seed=3)
    z = StandardScaler().fit_transform(x)
    weight = (np.abs(Ridge(alpha=12).fit(z, y).coef_) / y.std()) ** 2
    expected = Lasso(0.002, tol=1e-14, max_iter=100_000).fit(z * weight, y).coef_ * weight
    path = fitter_for(x, y).fit(AdaptiveLasso(power=2), [0.002])
    assert_allclose(path.coefficients[0] * x.std(axis=0), expected, atol=1e-9)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("shape", ["wide", "duplicated"])
def test_ols_that_is_not_unique_has_the_least_norm_on_the_prepared_columns(shape, scale):
    x, y = awkward_data(shape, 0)
    unit = x.std(axis=0) if scale else 1.0
    expected = np.linalg.lstsq((x - x.mean(axis=0)) / unit, y - y.mean(), rcond=1e-12)[0] / unit
    path = fitter_for(x, y, scale=scale).fit(OLS, [0])
    assert not path.unique
    assert_allclose(path.coefficients[0], expected, rtol=1e-6, atol=1e-9)


def test_a_tiny_ridge_on_a_polynomial_keeps_its_digits():
    t = np.linspace(0, 3, 60)
    y = np.sin(t) + np.random.default_rng(0).normal(0, 0.01, 60)
    z = StandardScaler().fit_transform(t[:, None] ** np.arange(1, 11))
    stacked = np.vstack([z, 1e-6 * np.eye(10)]), np.append(y - y.mean(), np.zeros(10))
    path = fitter_for(t[:, None], y, degree=10).fit(PENALTIES["ridge"](degree=10), [1e-12])
    ours = path.coefficients[0] * path.preparation.deviation
    assert_allclose(ours, np.linalg.lstsq(*stacked)[0], rtol=1e-6)


def test_wide_data_never_form_the_whole_gram_matrix():
    x, y = correlated_data(30, 3000, seed=0)
    fitter = fitter_for(x, y)
    for spec in (
        *SPECS,
        ModelSpec(PENALTIES["ols"]),
        ModelSpec(PENALTIES["relaxed_lasso"]),
        ModelSpec(PENALTIES["adaptive_lasso"]),
    ):
        for penalty, alphas in spec.grids(fitter, [1]).items():
            fitter.fit(penalty, alphas)
    loss = fitter.objective().least_squares
    assert loss.wide
    assert "gram" not in vars(loss)


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("penalty", [LASSO, net(0.5)])
def test_a_warm_start_ends_where_a_cold_one_does(shape, penalty):
    objective = fitter_for(*awkward_data(shape, 0)).objective()
    alphas = penalty.alpha_max(objective) * np.array([0.3, 0.1, 0.05])
    weights = Weights(*penalty.weights(alphas, 1.0))
    every = np.arange(objective.problem.width)
    cold = lasso.lasso_path(objective.problem, weights).on(every)
    for start in (cold[0], -cold[2]):
        warm = lasso.lasso_path(objective.problem, weights[1:], start=start)
        assert warm.kkt.max() <= 1e-6
        assert_allclose(warm.on(every), cold[1:], atol=1e-7)
