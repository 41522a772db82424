"""What the keys of model.json do to a prediction, checked on a model that is written by hand."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx
from regx.experiments.cv import saving

import plain_scorer
from support import mixed_columns, run_on, write_csv


@pytest.fixture
def model(tmp_path):
    """y = 1 + 2 x, with x averaging 3, and two categories that have no effect."""

    def load(**keys):
        document = json.loads(Path(__file__).with_name("model_format_1.json").read_text())
        size, town = document["columns"]
        del document["missing_values"]
        document |= {
            "format": 2,
            "family": "gaussian",
            "reading": {},
            "target": "y",
            "transform": "none",
            "columns": [size | {"name": "x"}, town, town | {"name": "home"}],
            "terms": [{"kind": "number", "numbers": {"x": 1}, "coefficient": 2.0}],
            "interval": interval(-1, 2),
        }
        (tmp_path / "model.json").write_text(json.dumps(document | keys))
        return regx.load_model(tmp_path / "model.json")

    return load


def interval(low, high):
    return {"coverage": 0.9, "at": [0], "low": [low], "high": [high]}


def rows(x, **more):
    return {"x": x, "town": ["north"] * len(x), "home": ["north"] * len(x)} | more


def test_placeholders_are_missing_in_features_and_in_the_target(model):
    result = model(placeholders={"x": [-200], "y": [9999]}).predict(
        rows([1, -200, 2], y=[4, 8, 9999])
    )
    assert result.tables["predictions"]["prediction"].tolist() == [3, 7, 5]
    assert result.tables["predictions"]["flags"].tolist() == ["", "imputed: x", ""]
    assert (result.summary["errors"]["rows"], result.summary["errors"]["rmse"]) == (2, 1)


def test_the_log_correction_scales_the_prediction_alone(model):
    result = model(transform="log", log_correction=1.5).predict(
        rows([1], id=["a"], y=[np.exp(3.0)])
    )
    scored = result.tables["predictions"]
    errors = result.summary["errors"]
    assert list(scored) == ["id", "prediction", "low", "high", "flags", "typical", "line"]
    assert_allclose(
        [scored[name][0] for name in ("prediction", "typical", "low", "high")],
        [1.5 * np.exp(3), np.exp(3), np.exp(2), np.exp(5)],
    )
    assert_allclose([errors["rmse"], errors["log_rmse"]], [0.5 * np.exp(3), 0], atol=1e-12)


def curve(shape, slope):
    """The keys of a model whose curve has this shape from 0 to 10, with a margin of 1.645."""
    knots = np.linspace(0, 10, 17)
    size = json.loads(Path(__file__).with_name("model_format_1.json").read_text())["columns"][0]
    term = {"kind": "curve", "column": "x", "knots": list(knots), "values": list(shape(knots))}
    term |= {"missing": 0.0} if slope is None else {"missing": 0.0, "slopes": [slope, slope]}
    columns = [size | {"name": "x", "low": 0, "high": 10}]
    return {"format": 3, "columns": columns, "terms": [term], "interval": interval(-1.645, 1.645)}


def widths(model, x):
    scored = model.predict({"x": x}).tables["predictions"]
    return scored["high"] - scored["low"]


@pytest.mark.parametrize(
    ("shape", "last_slope"),
    [(np.square, 20), (lambda x: x + x**2 / 20, 2), (np.log1p, 1 / 11), (lambda x: abs(x - 5), 1)],
)
def test_beyond_a_bend_the_interval_covers_its_last_slope_its_average_or_none(
    model, shape, last_slope
):
    average = float(shape(10) - shape(0)) / 10
    keys = curve(shape, average)
    distance = np.linspace(0, 5, 1000)
    margins = widths(model(**keys), 10 + distance) / 2
    noise = np.random.default_rng(0).normal(size=1000)
    for slope in (last_slope, average, 0):
        assert np.mean(np.abs((slope - average) * distance + noise) <= margins) > 0.88
    by_hand = plain_scorer.score(model(**keys).to_dict(), {"x": "15"})
    assert (by_hand["high"] - by_hand["low"]) / 2 == pytest.approx(margins[-1])


def test_beyond_a_fitted_parabola_the_interval_covers_the_truth():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1200)
    new = x.max() * rng.uniform(1, 1.5, 1200)
    y, new_y = 10 * np.array([x, new]) ** 2 + rng.normal(0, 5, (2, 1200))
    settings = {"data.target": "y", "data.link": "identity", "models": "additive", "cv.folds": 3}
    fitted = regx.run("cv", pd.DataFrame({"x": x, "y": y}), settings).model
    scored = fitted.predict({"x": new}).tables["predictions"]
    assert np.mean((scored["low"] <= new_y) & (new_y <= scored["high"])) > 0.8


def test_no_interval_widens_within_the_range_or_for_a_line_or_a_curve_without_slopes(model):
    assert_allclose(widths(model(**curve(np.square, 10.0)), [0, 4, 10, None]), 3.29)
    assert_allclose(widths(model(**curve(lambda x: 2 * x, 2.0)), [-5, 15]), 3.29)
    assert_allclose(widths(model(**curve(np.square, None)), [-5, 15]), 3.29)


def test_unseen_levels_widen_the_interval_in_quadrature(model):
    wider = model(unseen_intervals={"town": interval(-5, 4), "home": interval(-5, 1)})
    new = rows([1] * 4, town=["north", "new"] * 2, home=["north", "north", "new", "new"])
    scored = wider.predict(new).tables["predictions"]
    assert_allclose(scored["low"] - 3, [-1, -5, -5, -7])
    assert_allclose(scored["high"] - 3, [2, 4, 2, 4])


def test_an_interval_that_lies_above_the_fit_is_widened_too(model):
    biased = model(interval=interval(1, 2), unseen_intervals={"town": interval(-3, 6)})
    scored = biased.predict(rows([1, 1], town=["north", "new"])).tables["predictions"]
    assert_allclose([scored["low"], scored["high"]], [[4, 0], [5, 9]])


def test_an_id_that_is_named_like_an_output_column_keeps_its_cells(model):
    scored = model(ids=["line"]).predict(rows([1], line=["A7"])).tables["predictions"]
    assert (scored["line (id)"].tolist(), scored["line"].tolist()) == (["A7"], [1])


@pytest.mark.parametrize(
    "keys",
    [
        {"log_correction": 0},
        {"unseen_intervals": {"x": interval(-5, 5)}},
        {"rows": 0},
        {"target": "x"},
    ],
)
def test_keys_that_make_no_sense_are_damage(model, keys):
    with pytest.raises(regx.RegxError, match="is damaged"):
        model(**keys)


def test_only_the_used_columns_keep_their_placeholders_and_intervals(tmp_path, monkeypatch):
    def save(study, accuracy, *rest):
        columns = study.dataset.columns
        for name in ("size", "age", "y"):
            columns[name] = replace(columns[name], placeholders=(-9.0,))
        unseen = dict.fromkeys(("town", "pool"), SimpleNamespace(interval=interval(-50, 50)))
        return saving.saved_model(study, replace(accuracy, new_levels=unseen), *rest)

    monkeypatch.setattr("regx.experiments.cv.run.saved_model", save)
    table = write_csv(tmp_path / "t.csv", **mixed_columns())
    saved = run_on(
        "cv", table, models={"lasso": {"alphas": 4}}, features__keep="pool"
    ).model.to_dict()
    assert saved["placeholders"] == {"size": [-9], "y": [-9]}
    assert list(saved["unseen_intervals"]) == ["pool"]
