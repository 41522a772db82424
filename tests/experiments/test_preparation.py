"""Preparation from moments equals preparation from rows, and sees only training rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from regx import RegxError
from regx.config import load_config
from regx.data.loading import load_dataset
from regx.engine.penalties import PENALTIES
from regx.engine.penalties.adaptive_lasso import AdaptiveLasso
from regx.engine.penalties.relaxed_lasso import RelaxedLasso
from regx.engine.pool import Pool
from regx.experiments.study import Study

from support import (
    LASSO,
    OLS,
    coefficients,
    correlated_data,
    mixed_columns,
    run_on,
    write_csv,
)

RIDGE = {"ridge": {"alphas": 3}}


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("degree", [1, 3])
def test_a_mixed_table_gives_what_a_careful_pipeline_gives(tmp_path, degree):
    columns = mixed_columns()
    table = write_csv(tmp_path / "t.csv", **columns)
    result = run_on("cv", table, models=RIDGE, features__polynomial=degree)
    powers = PolynomialFeatures(degree, include_bias=False)
    levels = OneHotEncoder(drop="if_binary", handle_unknown="ignore")
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), powers, StandardScaler()), ["size", "age"]),
        (MissingIndicator(), ["age"]),
        (levels, ["town", "pool"]),
        sparse_threshold=0,
    )
    frame = pd.DataFrame(columns)
    folds = KFold(5, shuffle=True, random_state=7)
    oracle = make_pipeline(steps, Ridge(3))
    errors = cross_val_score(oracle, frame, frame.y, cv=folds, scoring="neg_mean_squared_error")
    assert result.summary["selected"]["cv_mse"] == pytest.approx(-errors.mean(), rel=1e-9)


def test_features_are_named_in_column_order(tmp_path):
    columns = mixed_columns()
    selected = run_on("cv", write_csv(tmp_path / "t.csv", **columns)).summary["selected"]
    assert list(selected["coefficients"]) == [
        "size", "age", "age (missing)", "town=NA", "town=cape", "town=isle", "town=north",
        "town=south", "town=(missing)", "pool=yes",
    ]  # fmt: skip
    south = selected["coefficients"]["town=south"] * np.std(columns["town"] == "south")
    assert selected["standardized"]["town=south"] == pytest.approx(south)


@pytest.mark.parametrize("pair", [["age", "size"], ["age", "pool"], ["town", "pool"]])
def test_an_interaction_spans_the_products_of_its_columns(tmp_path, pair):
    columns = mixed_columns()
    columns["town"] = np.where(
        np.isin(columns["town"], ["north", "south"]), columns["town"], "west"
    )
    table = write_csv(tmp_path / "t.csv", **columns)
    result = run_on("cv", table, models=["ols"], features__interactions=[pair])
    frame = pd.DataFrame(columns)
    filled = frame.fillna({"age": frame.age.mean()})
    parts = {name: pd.get_dummies(filled[[name]]).to_numpy(float) for name in frame.columns[:4]}
    products = (parts[pair[0]][:, :, None] * parts[pair[1]][:, None, :]).reshape(400, -1)
    x = np.column_stack([*parts.values(), frame.age.isna(), products])
    expected = np.mean((frame.y - x @ np.linalg.lstsq(x, frame.y)[0]) ** 2)
    assert result.summary["selected"]["train_mse"] == pytest.approx(expected, rel=1e-9)


def test_an_offset_in_a_column_with_gaps_changes_no_slope(tmp_path):
    columns = mixed_columns()
    columns["age"] = np.round(columns["age"] * 64) / 64
    plain = run_on("cv", write_csv(tmp_path / "a.csv", **columns), models=RIDGE)
    columns["age"] += 1e9
    moved = run_on("cv", write_csv(tmp_path / "b.csv", **columns), models=RIDGE)
    assert_allclose(coefficients(moved), coefficients(plain), rtol=1e-6)


def test_a_constant_with_gaps_gets_exactly_zero(tmp_path):
    x, y = correlated_data(600, 1, seed=0)
    flat = np.where(np.arange(600) % 7, 0.1, np.nan)
    result = run_on("cv", write_csv(tmp_path / "t.csv", x=x[:, 0], flat=flat, y=y), models=RIDGE)
    assert result.summary["selected"]["coefficients"]["flat"] == 0


def test_weights_count_as_rows_in_imputing_and_scaling(tmp_path):
    columns = mixed_columns() | {"fold": np.arange(400) % 4}
    weights = np.random.default_rng(1).integers(0, 5, 400)
    settings = {"cv__fold_column": "fold", "models": ["ridge", "lasso"]}
    weighted = run_on(
        "cv", write_csv(tmp_path / "a.csv", **columns, w=weights), data__weights="w", **settings
    )
    repeated = {name: np.repeat(values, weights) for name, values in columns.items()}
    repeated = run_on("cv", write_csv(tmp_path / "b.csv", **repeated), **settings)
    assert weighted.summary["rows"]["zero_weight"] == np.sum(weights == 0)
    for key in ("alpha", "cv_rmse", "coefficients", "standardized"):
        assert weighted.summary["selected"][key] == pytest.approx(
            repeated.summary["selected"][key], rel=1e-8
        )


def first_folds_fits(table, strict=True):
    settings = {"data.target": "y", "holdout.size": 0, "cv.shuffle": False}
    settings |= {"cv.strict_pipeline": strict, "features.interactions": [["age", "town"]]}
    config = load_config(table, list(settings.items()))
    with load_dataset(config, Pool()) as dataset:
        study = Study.of(dataset, Pool())
    models = [LASSO, PENALTIES["ridge"](), OLS, RelaxedLasso(gamma=0.5), AdaptiveLasso(power=1)]
    fits = [study.folds.refit(p, 0.05 if p.has_alpha else 0.0)[0] for p in models]
    return [
        dict(zip(fit.preparation.names, fit.coefficients[0], strict=True)) | {"": fit.intercepts[0]}
        for fit in fits
    ]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("size", 1e12),
        ("age", 1e12),
        ("y", 1e12),
        ("size", np.nan),
        ("age", np.nan),
        ("town", "isle"),
        ("town", "brand new"),
        ("pool", "a third level"),
        ("pool", ""),
    ],
)
@pytest.mark.parametrize("rows", [1, 60])
def test_changing_validation_rows_never_changes_their_folds_fit(tmp_path, column, value, rows):
    columns = {name: values.astype(object) for name, values in mixed_columns().items()}
    before = first_folds_fits(write_csv(tmp_path / "before.csv", **columns))
    columns[column][:rows] = value
    after = first_folds_fits(write_csv(tmp_path / "after.csv", **columns))
    for old, new in zip(before, after, strict=True):
        assert new == pytest.approx(old, rel=1e-9, abs=1e-10)


def test_without_a_strict_pipeline_the_same_change_does_leak(tmp_path):
    columns = mixed_columns()
    before = first_folds_fits(write_csv(tmp_path / "before.csv", **columns), strict=False)
    columns["size"][0] = 1e4
    after = first_folds_fits(write_csv(tmp_path / "after.csv", **columns), strict=False)
    assert abs(after[1]["size"] - before[1]["size"]) > 0.01


def test_keep_factors_and_bounds_reach_every_level_of_a_category(tmp_path):
    table = write_csv(tmp_path / "t.csv", **mixed_columns())
    heavy = {"models": {"lasso": {"alphas": 100}}}
    for setting in ({"features__keep": "town"}, {"features__penalty_factors": {"town": 0}}):
        kept = run_on("cv", table, **heavy, **setting).summary["selected"]["coefficients"]
        assert {name.split("=")[0] for name, value in kept.items() if value} == {"town"}
    bounds = {"town": [0, 1], "size": [None, 0.25]}
    selected = run_on("cv", table, models=RIDGE, features__bounds=bounds).summary["selected"]
    slopes = selected["coefficients"]
    assert (slopes["town=south"], slopes["size"]) == (1, 0.25)
    assert min(value for name, value in slopes.items() if name.startswith("town")) == 0


def test_too_many_features_are_refused_before_they_are_made(tmp_path):
    x, y = correlated_data(30, 60, seed=0)
    table = write_csv(tmp_path / "t.csv", **{f"x{j}": x[:, j] for j in range(60)}, y=y)
    with pytest.raises(RegxError, match=r"expand to [\d,]+ features, and the limit is 200,000"):
        run_on("cv", table, features__polynomial=20)
