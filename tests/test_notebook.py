"""regx in Python: frames as sources, results that show themselves, and estimators on frames."""

import base64
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import regx
from regx import PenalizedClassifierCV, PenalizedRegressorCV

from support import correlated_data, mixed_columns, write_csv

SETTINGS = {"data.target": "y", "models": ["lasso"]}


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(mixed_columns()).replace({"town": {"": None}})


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_frame_gives_what_its_file_gives_and_predicts_at_once(frame, convert, tmp_path):
    theirs = regx.run("cv", write_csv(tmp_path / "t.csv", **mixed_columns()), SETTINGS)
    ours = regx.run("cv", convert(frame), SETTINGS)
    assert ours.summary["selected"] == theirs.summary["selected"]
    held, scored = (
        ours.tables["predictions"],
        ours.model.predict(convert(frame)).tables["predictions"],
    )
    assert_allclose(scored["prediction"][held["line"] - 1], held["predicted"])


def test_a_frames_digest_follows_its_cells(frame):
    changed = frame.assign(pool=frame.pool[::-1].to_numpy())
    digests = [
        regx.run("check", table, SETTINGS).summary["provenance"]["data_sha256"]
        for table in (frame, frame.copy(), changed)
    ]
    assert digests[0] == digests[1] != digests[2]


def test_the_report_of_a_frame_reruns_on_its_file(frame, cli):
    result = regx.run("report", frame, SETTINGS | {"stability.pairs": 3}, out="o")
    frame.to_parquet("t.parquet")
    again = regx.run("cv", "o/report/config.yaml", {"data.path": "t.parquet"})
    assert again.summary["selected"] == result.summary["cv"]["selected"]
    assert regx.load_model("o/cv/model.json") == result.model
    assert "no data is named" in cli("report", "o/report/config.yaml").err


@pytest.mark.parametrize(
    ("settings", "words"),
    [({}, "column to predict is not named"), (SETTINGS | {"data.path": "t.csv"}, "other data")],
)
def test_a_frame_needs_a_target_and_no_other_data(frame, settings, words):
    with pytest.raises(regx.RegxError, match=words):
        regx.run("cv", frame, settings)


@pytest.mark.parametrize("command", ["cv", "effects", "report"])
def test_a_result_shows_itself_with_its_figures_and_names_stay_text(frame, command):
    named = frame.rename(columns={"size": "<script>$a$"})
    result = regx.run(command, named, SETTINGS | {"stability.pairs": 3})
    shown = result._repr_html_()
    assert ("&lt;script&gt;$a$" in shown, "<script" in shown, "<html" in shown) == (
        True,
        False,
        False,
    )
    images = [base64.b64decode(image) for image in re.findall(r'base64,([^"]+)', shown)]
    assert "<svg" in shown if command == "report" else images and images[0].startswith(b"\x89PNG")
    assert "<script>$a$" in str(result)
    assert len(repr(result)) < 100


def test_predictions_show_their_first_rows(frame):
    scored = regx.run("cv", frame, SETTINGS).model.predict(frame)
    assert f"{scored.tables['predictions']['prediction'][0]:.2f}</td>" in scored._repr_html_()
    assert str(scored).startswith("Scored 400 rows")


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_the_estimator_prepares_a_frame_as_the_commands_do(frame, convert):
    X, y = convert(frame.drop(columns="y")), frame.y
    theirs = regx.run("cv", frame, SETTINGS | {"holdout.size": 0, "cv.shuffle": False})
    ours = pickle.loads(pickle.dumps(PenalizedRegressorCV().fit(X, y)))
    expected = theirs.summary["selected"]["coefficients"]
    assert dict(zip(ours.coef_names_, ours.coef_, strict=True)) == pytest.approx(expected)
    new = convert(
        pd.DataFrame(
            {"size": [np.nan, 40], "age": [3, np.nan], "town": ["new", None], "pool": ["?!", "no"]}
        )
    )
    for rows in (X, new):
        assert_allclose(
            ours.predict(rows), theirs.model.predict(rows).tables["predictions"]["prediction"]
        )


def test_the_estimators_folds_learn_their_own_gaps_and_levels(frame):
    X = frame[["size", "age", "town"]].fillna({"town": "none"})
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["size", "age"]),
        (MissingIndicator(), ["age"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["town"]),
    )
    pipeline, scoring = make_pipeline(prepare, Ridge(30)), "neg_mean_squared_error"
    theirs = -cross_val_score(pipeline, X, frame.y, cv=KFold(5), scoring=scoring)
    assert_allclose(PenalizedRegressorCV("ridge", [30]).fit(X, frame.y).mse_path_[0], theirs)


def test_the_classifier_takes_a_frame_with_codes_and_an_index(frame):
    X = (
        frame.drop(columns="y")
        .assign(band=pd.Categorical(frame["size"] // 20))
        .set_index(frame.index * 2)
    )
    fitted = PenalizedClassifierCV(penalty_factors={"pool": 0}).fit(X, frame.y > frame.y.median())
    assert {"band=2", "town=south", "age (missing)"} <= set(fitted.coef_names_)
    assert fitted.score(X, frame.y > frame.y.median()) > 0.85


def test_a_gap_after_training_on_whole_numbers_gets_the_mean(frame):
    fitted = PenalizedRegressorCV().fit(frame[["size"]], frame.y)
    assert_allclose(fitted.predict(pd.DataFrame({"size": [np.nan]})), frame.y.mean())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda frame: frame.assign(size="large"), '"large" is not a number'),
        (lambda frame: frame.drop(columns="age"), "feature names should match"),
        (lambda frame: frame.to_numpy(), "must be a frame"),
    ],
)
def test_new_rows_that_do_not_fit_the_frame_are_refused(frame, change, words):
    X = frame.drop(columns="y")
    with pytest.raises(ValueError, match=words):
        PenalizedRegressorCV(alphas=[0.1]).fit(X, frame.y).predict(change(X))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_date_gives_the_estimators_its_trend_and_weekdays(library):
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=107)
    truth = np.arange(107) / 50 + 3.0 * (days.day_of_week == 5)
    X = library.DataFrame({"day": days.to_numpy()})
    y = truth[:100] + rng.normal(0, 0.1, 100)
    for model in ("lasso", "additive"):
        fitted = PenalizedRegressorCV(model, cv=TimeSeriesSplit(3)).fit(X[:100], y)
        assert_allclose(fitted.predict(X[100:]), truth[100:], atol=0.2)
    chances = PenalizedClassifierCV().fit(X[:100], days.day_of_week[:100] > 4).predict(X[100:])
    assert chances.tolist() == (days.day_of_week[100:] > 4).tolist()


def test_the_estimator_warns_only_at_the_edge_of_a_given_grid():
    x, y = correlated_data(100, 30, seed=0)
    for alphas, end in (([0.5, 1], "smallest"), ([1e-5, 1e-4], "largest")):
        with pytest.warns(UserWarning, match=f"is the {end} of the grid"):
            PenalizedRegressorCV(alphas=alphas).fit(x, y)
    with warnings.catch_warnings(action="error"):
        for alphas in (None, [1], [1e-4, 0.1, 1]):
            PenalizedRegressorCV(alphas=alphas).fit(x, y)
