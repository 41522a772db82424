"""Categories with more levels than a Gram matrix could hold, from a table to a prediction."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder

import regx
from regx.data.checks import levels
from regx.engine import plan

from support import kinds, real_table, run_on

ROWS = 9000
LEVELS = 1200
FEW = {"stability.pairs": 2, "stability.shuffles": 1, "duplicates.resamples": 2, "cv.folds": 2}
RIDGE = {"models": {"ridge": {"alphas": [1.0]}}, "cv__folds": 2}


@pytest.fixture(scope="module")
def sales():
    """Dear products sell well, so price has its true effect, -1, only once they are held fixed."""
    rng = np.random.default_rng(0)
    product = rng.integers(LEVELS, size=ROWS)
    shop = rng.integers(150, size=ROWS)
    appeal = rng.normal(size=LEVELS)[product]
    footfall = rng.normal(size=150)[shop]
    price = appeal + rng.normal(size=ROWS)
    columns = {"product": [f"p{k}" for k in product], "shop": [f"s{k}" for k in shop]}
    y = 2 * appeal + footfall - price + rng.logistic(size=ROWS)
    return pd.DataFrame(columns | {"price": price, "noise": rng.normal(size=ROWS), "y": y})


def effects_of(frame, **settings):
    estimated = run_on("effects", frame, **RIDGE, **settings).tables["effects"]
    return pd.DataFrame(estimated).set_index("feature")


def test_a_report_keeps_every_level_and_its_saved_model_predicts_as_it_scored(sales, tmp_path):
    result = regx.run("report", sales, {"data.target": "y"} | FEW, out=tmp_path)
    cv = result.parts["cv"]
    assert "would take longer" in kinds(cv)["no_unpenalised_fit"]["message"]
    assert len(cv.tables["coefficients"]["feature"]) > LEVELS
    scored = pd.DataFrame(cv.tables["predictions"])
    again = regx.load_model(tmp_path / "cv/model.json").predict(sales.iloc[scored.line - 1])
    assert_allclose(again.tables["predictions"]["prediction"], scored.predicted, atol=1e-9)
    assert result.tables["drivers"]["name"][[0, -1]].tolist() == ["product", "noise"]
    assert "only the 100 commonest" in (tmp_path / "report.html").read_text()


def test_effects_are_those_of_least_squares_with_every_level_in(sales):
    estimated = effects_of(sales)
    level = estimated[estimated.column == "product"].iloc[0]
    x = pd.get_dummies(sales.drop(columns="y"), dtype=float)
    x = x.drop(columns=f"product_{level.reference}")
    z = scipy.sparse.csr_array(x.to_numpy())
    inverse = np.linalg.inv((z.T @ z).toarray())
    slopes = pd.Series(inverse @ (sales.y.to_numpy() @ z), x.columns)
    noise = np.sqrt(np.sum((sales.y - z @ slopes) ** 2) / (ROWS - len(slopes)))
    errors = pd.Series(noise * np.sqrt(inverse.diagonal()), x.columns)
    assert_allclose(estimated.estimate[["price", "noise"]], slopes[["price", "noise"]], atol=1e-8)
    assert level.estimate == pytest.approx(slopes[f"product_{level.level}"], abs=1e-6)
    assert_allclose(
        estimated.standard_error[["price", "noise"]], errors[["price", "noise"]], rtol=0.05
    )


def test_a_number_that_each_level_fixes_gets_no_effect_of_its_own(sales):
    weight = sales.groupby("product").noise.transform("first")
    estimated = effects_of(sales.assign(weight=weight), cv__detect_group=False)
    assert estimated.note["weight"] == "cannot be told apart from product"
    assert estimated.estimate["price"] == pytest.approx(-1, abs=0.06)


@pytest.mark.parametrize("products", [300, LEVELS])
def test_small_levels_do_not_inflate_a_logistic_effect(sales, products):
    some = sales[sales["product"].str[1:].astype(int) < products]
    if products < LEVELS:
        some = some.drop(columns="shop")
    price = effects_of(some.assign(y=some.y > 0)).loc["price"]
    # Without the shops, their footfall is noise that flattens the effect by about an eighth.
    assert price.low < (-1 if products == LEVELS else -0.87) < price.high


def towns(count, rows, spread, seed):
    """Return a table whose towns have effects of this spread, and its number before any noise."""
    rng = np.random.default_rng(seed)
    town = rng.integers(count, size=rows)
    x = rng.normal(size=rows)
    signal = x + rng.normal(0, spread, count)[town]
    return pd.DataFrame({"town": [f"t{k}" for k in town], "x": x}), signal


def yes_or_no_in_towns(count):
    table, signal = towns(count, 15 * count, spread=1.2, seed=0)
    return table.assign(y=signal + np.random.default_rng(1).logistic(size=len(table)) > 0)


def p_value_of_town(table):
    tests = pd.DataFrame(run_on("effects", table, **RIDGE).tables["tests"])
    return tests.set_index("name").p_value["town"]


@pytest.mark.parametrize("count", [60, plan.MOST_DENSE_CATEGORY + 60])
def test_a_category_is_clear_though_each_level_is_too_small_to_show_it(count):
    assert p_value_of_town(yes_or_no_in_towns(count)) < 1e-3


def test_stability_keeps_such_a_category():
    settings = {"stability__alpha": 0.002, "stability__pairs": 3, "stability__shuffles": 0}
    groups = run_on("stability", yes_or_no_in_towns(100), **settings).tables["groups"]
    assert pd.DataFrame(groups).set_index("name").selected["town"]


def test_levels_that_differ_only_in_their_noise_are_seldom_called_clear():
    p_values = []
    for seed in range(40):
        table, signal = towns(50, 600, spread=0.0, seed=seed)
        rng = np.random.default_rng([seed, 1])
        noise = rng.normal(size=600) * rng.lognormal(size=50)[table.town.factorize()[0]]
        p_values.append(p_value_of_town(table.assign(y=signal + noise)))
    assert np.count_nonzero(np.less(p_values, 0.05)) <= 3


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_exactly_the_absorbed_levels_with_no_finite_effect_get_no_number(family):
    table = yes_or_no_in_towns(plan.MOST_DENSE_CATEGORY + 60).astype({"y": int})
    levels = effects_of(table, data__family=family).query("column == 'town'").set_index("level")
    shares = table.groupby("town").y.mean()[levels.index]
    is_infinite = (shares == 0) | ((shares == 1) & (family == "binomial"))
    assert is_infinite.any()
    assert levels.note.str.startswith("has no finite value").tolist() == is_infinite.tolist()


def wards(rows, count, base):
    """A yes-or-no target with these log odds at a usual dose, in so many wards."""
    rng = np.random.default_rng(1)
    dose, age = rng.normal(size=(2, rows))
    ward = rng.integers(count, size=rows)
    log_odds = 3 * dose + np.sin(2 * age) + rng.normal(size=count)[ward] + base
    columns = {"dose": dose, "age": age, "ward": [f"w{k}" for k in ward]}
    return pd.DataFrame(columns | {"y": rng.logistic(size=rows) < log_odds})


def test_effects_are_certified_beside_tiny_levels_and_a_rare_class():
    settings = {"data__categorical": ["ward"], "cv__detect_group": False, "cv__folds": 2}
    result = run_on("effects", wards(3000, 1000, -5), **settings)
    dose = pd.DataFrame(result.tables["effects"]).set_index("feature").loc["dose"]
    assert result.summary["max_kkt"] <= 1e-6
    assert 0 < dose.low < dose.high < np.inf


@pytest.mark.parametrize(
    ("settings", "is_sparse"),
    [({}, True), ({"models": {"ridge": {"alphas": [1.0]}}}, False)],
    ids=["automatic", "listed"],
)
def test_an_automatic_run_takes_no_hessians_of_some_hundred_levels(settings, is_sparse):
    with plan.recording() as routes:
        run_on("cv", wards(1500, 400, 0), cv__detect_group=False, cv__folds=2, **settings)
    assert (plan.Route.QUASI_NEWTON in routes) == is_sparse


def test_an_automatic_run_keeps_a_category_too_large_to_keep_on_sparse_rows(monkeypatch):
    monkeypatch.setattr(plan, "GRAM_WIDTH", 300)
    table = wards(1500, 400, 0).astype({"y": float}).eval("y = y + age")
    result = run_on("cv", table, features__keep=["ward"], cv__detect_group=False, cv__folds=2)
    assert result.summary["max_kkt"] <= 1e-6
    assert "lasso" in result.tables["models"]["model"]


@pytest.mark.parametrize("products", [300, LEVELS])
def test_a_kept_category_and_a_near_copy_are_fitted_beside_many_levels(sales, products):
    product = "p" + (sales["product"].str[1:].astype(int) % products).astype(str)
    frame = sales.assign(
        product=product, twin=sales.price + 0.01 * sales.noise, region=list("abc") * 3000
    )
    models = {"lasso": {"alphas": [1e-3, 3e-4]}, "ridge": {"alphas": [1.0]}}
    settings = {"models": models, "features__keep": ["region"], "cv__folds": 2}
    slopes = run_on("cv", frame.drop(columns="noise"), **settings).summary["selected"][
        "coefficients"
    ]
    assert slopes["region=a"] != 0


def test_a_near_copy_does_not_stall_the_iterative_solver(sales, monkeypatch):
    monkeypatch.setattr(plan, "SMALL_CELLS", 0)
    monkeypatch.setattr("regx.engine.solvers.quasi_newton.rounds.MOST_ROUNDS", 4)
    frame = sales.assign(noise=sales.price + 0.01 * sales.noise)
    summary = run_on("cv", frame, models="lasso", cv__folds=2).summary
    assert summary["max_kkt"] <= 1e-6


def test_levels_whose_rows_are_all_but_certain_do_not_throw_a_logistic_fit_off(sales, monkeypatch):
    monkeypatch.setattr(plan, "SMALL_CELLS", 0)
    monkeypatch.setattr("regx.engine.solvers.quasi_newton.rounds.MOST_ROUNDS", 4)
    # Price all but settles the class, apart from a few rows that are wildly off.
    frame = sales.assign(y=(4 * sales.price + sales.noise > 5) ^ (np.arange(ROWS) % 300 == 0))
    models = {"lasso": {"alphas": np.geomspace(1e-3, 5e-6, 12).tolist()}}
    assert (
        run_on("cv", frame.drop(columns="noise"), models=models, cv__folds=2).summary["max_kkt"]
        <= 1e-6
    )


def test_scikit_learn_checks_a_fit_on_many_levels(sales, monkeypatch):
    monkeypatch.setattr("regx.engine.plan.DENSE_CELLS", 0)
    monkeypatch.setattr("regx.engine.plan.NARROW", 0)
    checks = run_on(
        "cv",
        sales[sales["product"].str.len() < 4].drop(columns="shop"),
        cv__cross_check=True,
        **RIDGE,
    ).summary["cross_check"]
    assert checks[0]["largest_difference"] < 1e-8


def test_levels_past_the_limit_are_pooled(sales, monkeypatch):
    monkeypatch.setattr(levels, "MAX_LEVELS", 500)
    assert kinds(run_on("check", sales))["rare_levels"]["treatment"] == {"features.max_levels": 349}


def test_lecture_ratings_are_predicted_as_well_as_by_one_hot_ridge():
    path = real_table("lecture_ratings.csv")
    codes = ["s", "d", "dept"]
    settings = {"data.target": "y", "data.categorical": codes, "models": "lasso", "cv.folds": 3}
    ours = regx.run("cv", path, settings).summary["selected"]["test_rmse"]
    frame = pd.read_csv(path)
    x = OneHotEncoder().fit_transform(frame.drop(columns="y"))
    train, test, y, actual = train_test_split(x, frame.y, test_size=0.2, random_state=42)
    errors = (Ridge(alpha).fit(train, y).predict(test) - actual for alpha in (3, 10, 30))
    assert ours < 1.01 * min(np.sqrt(np.mean(error**2)) for error in errors)
