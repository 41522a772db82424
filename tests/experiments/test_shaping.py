"""Monotone columns and a limit on columns hold for whichever model wins, and curves take limits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold

import regx

from support import correlated_data, kinds, run_on

UP_AND_DOWN = {"a": "increasing", "b": "decreasing"}


def table(family="gaussian", rows=300, seed=0):
    """`a` raises y and `b` lowers it, but for a wave in each and a reversal in the east."""
    rng = np.random.default_rng(seed)
    # Few values make few knots, and so quick fits.
    a, b, c, d = rng.choice(np.linspace(-2, 2, 7), size=(4, rows))
    town = rng.choice(["north", "south", "east"], rows)
    eta = np.tanh(a) * np.select([town == "north", town == "east"], [2.5, -0.5], 1.0)
    eta += 0.5 * np.sin(3 * a) - b / 2 + 0.4 * np.sin(3 * b) + 0.4 * np.abs(c)
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "town": town})
    frame = frame.mask(rng.random(frame.shape) < 0.03)
    if family == "cox":
        return frame.assign(y=rng.exponential(np.exp(-eta)), ended=rng.random(rows) < 0.9)
    if family == "binomial":
        return frame.assign(y=1 * (rng.logistic(size=rows) < 2 * eta - 1))
    if family == "poisson":
        return frame.assign(y=rng.poisson(np.exp(eta)))
    return frame.assign(y=eta + rng.normal(0, 0.3, rows))


def cv(frame, **settings):
    return run_on("cv", frame, **{"cv__folds": 2} | settings)


def along(model, column, rows):
    """Return predictions as rows by rising values of one column, which run far beyond the data."""
    values = np.r_[-100, -20, np.linspace(-4, 4, 41), 20, 100]
    swept = rows.loc[rows.index.repeat(len(values))].assign(**{column: np.tile(values, len(rows))})
    return model.predict(swept).tables["predictions"]["prediction"].reshape(len(rows), -1)


def assert_monotone(model, rows):
    for column, sign in (("a", 1), ("b", -1)):
        predictions = along(model, column, rows)
        steps = sign * np.diff(predictions)
        # A count that is too large to hold is left blank.
        assert np.isfinite(steps).mean() > 0.9
        assert not np.any(steps < -1e-12 * (1 + np.abs(predictions[:, 1:])))
        assert np.nanmax(steps) > 0


def odd_rows():
    """Rows with many gaps, far values and a new town."""
    rng = np.random.default_rng(1)
    rows = table(rows=60, seed=1).drop(columns="y")
    rows[["a", "b", "c"]] *= rng.choice([1, 1, 10], (60, 3))
    rows.loc[:5, "town"] = "west"
    return rows.mask(rng.random(rows.shape) < 0.2).assign(d=0.0)


def terms_of(result):
    return result.model.to_dict()["terms"]


def columns_of(result):
    saved = result.model.to_dict()
    models = [saved, *([saved["known_units"]["model"]] if saved.get("known_units") else [])]
    return {column["name"] for model in models for column in model["columns"]}


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_an_additive_model_is_monotone_for_every_row(family):
    result = cv(
        table(family),
        data__family=family,
        models={"additive": {"pairs": [["a", "town"], ["a", "b"]], "alphas": [1]}},
        features__monotone=UP_AND_DOWN,
        data__event="ended" if family == "cox" else None,
    )
    assert any(term["kind"] == "pair" for term in terms_of(result))
    assert_monotone(result.model, odd_rows())


def test_an_automatic_refitted_model_is_monotone_and_still_has_curves_and_interactions():
    result = cv(table(), features__monotone=UP_AND_DOWN, holdout__size=0.2, cv__refit=True)
    assert {"curve", "pair"} <= {term["kind"] for term in terms_of(result)}
    assert_monotone(result.model, odd_rows())


@pytest.mark.parametrize("model", ["ridge", "relaxed_lasso", "ols"])
def test_for_straight_lines_a_direction_is_a_bound(model):
    wrong_way = cv(table(), models=[model], features__monotone={"b": "increasing"})
    bounded = cv(table(), models=[model], features__bounds={"b": [0, None]})
    coefficients = wrong_way.summary["selected"]["coefficients"]
    assert coefficients == bounded.summary["selected"]["coefficients"]
    assert coefficients["b"] == 0


def test_a_monotone_number_is_not_taken_for_a_code_or_an_id():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zone_code": rng.integers(8, size=200), "id": np.arange(200)})
    frame["x"] = rng.normal(size=200)
    frame["y"] = frame.zone_code + frame.id / 50 + rng.normal(size=200)
    assert "looks_like_codes" in kinds(run_on("check", frame))
    result = cv(frame, models=["ols"], features__monotone={"Zone_Code,id": "increasing"})
    assert result.summary["selected"]["coefficients"].keys() == {"zone_code", "id", "x"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"features__monotone": {"town": "increasing"}}, "is a category"),
        ({"features__monotone": {"twon": "increasing"}}, 'did you mean "town"'),
        ({"features__monotone": {"y": "increasing"}}, "not a feature"),
        ({"features__monotone": {"a": "increasing", "A": "decreasing"}}, "both"),
        ({"data__drop": "a"}, "not a feature"),
        ({"data__target": "town"}, "does not apply"),
        ({"features__bounds": {"a": [None, 0]}}, "the other way"),
        ({"features__polynomial": 2}, r"also in a\^2"),
        ({"features__interactions": ["b", "town"]}, "also in"),
        ({"models": ["group_lasso"]}, "group lasso"),
    ],
)
def test_a_direction_that_cannot_hold_is_refused(settings, words):
    with pytest.raises(regx.RegxError, match=rf"(?s)features\.monotone: .*{words}"):
        cv(table(rows=100), **{"features__monotone": UP_AND_DOWN} | settings)


def test_the_flags_set_the_keys(cli):
    table(rows=100).to_csv("t.csv", index=False)
    command = ["cv", "t.csv", "--target", "y", "--model", "relaxed_lasso", "--increasing", "a"]
    assert cli(*command, "--decreasing", "b,c", "--max-columns", 2).code == 0
    assert len(json.loads(Path("outputs/t/cv/model.json").read_text())["columns"]) == 2
    features = regx.config.load_config("outputs/t/cv/config.yaml").features
    assert features.monotone == {"a": "increasing", "b,c": "decreasing"}
    assert "both increasing and decreasing" in cli(*command, "--decreasing", "a").err


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"models": ["elastic_net"]},
        {"models": ["adaptive_lasso", "group_lasso"]},
        {"models": ["lasso"], "features__polynomial": 2},
    ],
)
def test_the_saved_model_needs_no_more_columns_than_allowed(settings):
    limits = {"features__max_columns": 3, "features__keep": ["d"]}
    result = cv(table(rows=300), holdout__size=0.2, cv__refit=True, **limits, **settings)
    assert len(columns_of(result)) == 3
    assert "d" in columns_of(result)
    assert "ridge" not in result.summary["models"]
    assert not {"grid_edge", "ols_is_better"} & kinds(result).keys()


def test_the_stated_error_is_that_of_folds_that_each_keep_to_the_limit():
    x, y = correlated_data(80, 12, seed=4, informative=8)
    alphas = np.geomspace(3, 0.3, 25)
    fit = regx.PenalizedRegressorCV("lasso", alphas, cv=2, scale=False, max_columns=3).fit(x, y)
    assert_allclose(fit.coef_, Lasso(fit.alpha_, tol=1e-12).fit(x, y).coef_, atol=1e-8)

    # In each fold, go down the path until the alpha is reached or a fourth column enters.
    stopped_early = False
    for stated, (train, test) in zip(fit.mse_path_[-1], KFold(2).split(x), strict=True):
        for alpha in np.geomspace(3, fit.alphas_[-1], 100):
            lasso = Lasso(alpha, tol=1e-10).fit(x[train], y[train])
            if np.count_nonzero(lasso.coef_) > 3:
                stopped_early = True
                break
            error = np.mean((lasso.predict(x[test]) - y[test]) ** 2)
        assert stated == pytest.approx(error, rel=0.02)
    assert stopped_early


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"models": ["lasso", "ridge"]}, "ridge has no L1 penalty"),
        ({"models": {"elastic_net": {"l1_ratio": [0, 1]}}}, "no L1 penalty"),
        ({"models": {"lasso": {"alphas": [1e-4]}}}, "at every alpha"),
        ({"features__keep": ["a", "town"], "features__bounds": {"b": [1, 2]}}, "3 are kept"),
    ],
)
def test_a_limit_that_cannot_hold_is_refused(settings, words):
    with pytest.raises(regx.RegxError, match=f"max_columns.*{words}"):
        cv(table(rows=100), features__max_columns=2, **settings)


def test_the_fit_for_known_units_keeps_to_the_directions_and_the_limit():
    rng = np.random.default_rng(0)
    shop = rng.integers(20, size=400)
    frame = table(rows=400)[["a", "b", "c", "y"]].assign(shop=[f"s{k}" for k in shop])
    frame["y"] += rng.normal(0, 1.5, 20)[shop] + frame.c.fillna(0)
    settings = {"cv__group": "shop", "cv__known_groups": True, "models": ["additive"]}
    monotone = cv(frame, features__monotone=UP_AND_DOWN, **settings)
    assert "shop" in columns_of(monotone)
    assert_monotone(monotone.model, frame[:30])
    limited = cv(frame, features__max_columns=2, **settings)
    assert len(columns_of(limited)) == 2
    assert "max_columns" in kinds(limited)["no_known_units"]["message"]


def test_keep_bounds_and_factors_combine_with_curves():
    frame = table()
    free = cv(frame, models={"additive": {"order": 1, "alphas": [1]}})
    assert not any("axes" in term for term in terms_of(free))
    shaped = cv(
        frame,
        features={"keep": ["d"], "bounds": {"b": [-0.2, -0.1]}, "penalty_factors": {"c": 1e6}},
    )
    assert shaped.summary["selected"]["model"] == "additive"
    sizes = [
        dict(zip(t["feature"], np.abs(t["standardized"]), strict=True))
        for t in (free.tables["coefficients"], shaped.tables["coefficients"])
    ]
    assert sizes[1]["d"] > 0
    assert sizes[1]["c"] < sizes[0]["c"] / 10
    curves = {term["column"]: term for term in terms_of(shaped) if term["kind"] == "curve"}
    assert not curves["a"]["straight"]
    rises = np.diff(along(shaped.model, "b", odd_rows())[:, 2:-2])
    assert_allclose(rises / 0.2, -0.2)
