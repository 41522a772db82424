"""An estimator reads new rows as `Model.predict` does, however their cells are written."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import regx
from regx import PenalizedClassifierCV, PenalizedRegressorCV

from support import run_on

ROWS = np.arange(120)
X = ROWS % 7 + 1.5
NOISE = np.random.default_rng(0).normal(0, 0.3, 120)
DAYS = [date(2024, 1, 2), date(2024, 2, 1), date(2024, 3, 25)]
BOOLEANS = [
    [False, True],
    [0, 1],
    [0.0, 1.0],
    ["FALSE", "true"],
    ["no", "Yes"],
    ["N", "Y"],
    pd.array([False, True], dtype="boolean"),
]

# The distinct cells of a training column, each with other ways to write the same ones.
RESPELLINGS = {
    "booleans": ([False, True], BOOLEANS),
    "booleans with a gap": ([False, True, None], BOOLEANS),
    "zero and one": ([0, 1], BOOLEANS),
    "yes and no": (["no", "yes"], BOOLEANS),
    "words": (["South", "North", "East"], [["SOUTH", "north"], [" south.", "North "]]),
    "mixed spellings": (["South", "North", "South", "SOUTH"], [["SOUTH", "NORTH"]]),
    "codes": (["020", "031", "007"], [[20, 31], [20.0, 31.0], ["20", "0031"]]),
    "numbered categories": (pd.Categorical([10, 20, 30]), [[10.0, 20.0], ["10.0", "020"]]),
    "dated categories": (
        pd.Categorical([f"{day:%d/%m/%Y}" for day in DAYS]),
        [DAYS, pd.to_datetime(DAYS), [f"{day:%d %b %Y}" for day in DAYS]],
    ),
    "a unit": (["1.5 kg", "2 kg", "4 kg"], [[1.5, 2], ["1.5kg", "2 kg"]]),
    "no unit": ([1.5, 2, 4], [["1.5 kg", "2 kg"], ["1.5", "2"]]),
    "percentages": (["10%", "25%", "40%"], [[0.1, 0.25], ["10 %", "25 %"]]),
    "fractions": ([0.1, 0.25, 0.4], [["10%", "25%"]]),
    "durations": (["1h 30m", "45m", "3h 5m"], [pd.to_timedelta([90, 45], "min"), ["1:30", "0:45"]]),
    "decimal commas": (["1,125", "2,5", "4,25"], [["1,125"], [1.125, 2.5]]),
}


def fit_both(cells):
    """Return least squares on x and a column c of these cells, as an estimator and as a model."""
    place = ROWS % len(cells)
    frame = pd.DataFrame({"x": X, "c": pd.Series(cells).take(place).reset_index(drop=True)})
    y = 2 * X + place + NOISE
    settings = {"models": ["ols"], "cv__detect_time": False, "cv__refit": True}
    if isinstance(cells, pd.Categorical):
        settings["data__categorical"] = "c"
    model = run_on("cv", frame.assign(y=y), **settings).model
    return PenalizedRegressorCV("ols").fit(frame, y), model


def new_rows(cells, x=2.0):
    return pd.DataFrame({"x": x, "c": pd.Series(cells)})


def assert_agree(estimator, model, rows):
    expected = model.predict(rows).tables["predictions"]["prediction"]
    assert_allclose(estimator.predict(rows), expected, rtol=1e-9)


@pytest.mark.parametrize(("cells", "respellings"), RESPELLINGS.values(), ids=RESPELLINGS)
def test_respelt_cells_and_gaps_get_the_models_predictions(cells, respellings):
    estimator, model = fit_both(cells)
    as_trained = estimator.predict(new_rows(cells))
    for respelt in respellings:
        assert_allclose(estimator.predict(new_rows(respelt)), as_trained[: len(respelt)])
        assert_agree(estimator, model, new_rows(respelt))
        assert_agree(estimator, model, new_rows([*respelt, None]))
        assert_agree(estimator, model, new_rows(respelt, x=np.nan))


@pytest.mark.parametrize(
    ("cells", "new", "words"),
    [
        (["1.5 kg", "2 kg", "4 kg"], ["3 lb"], "are in lb, and the model was trained on kg"),
        (["10%", "25%", "40%"], [20], "20 has no % sign"),
        ([10, 25, 40], ["20%"], "are in %"),
        ([10, 25, 40], ["2h 50m"], "lengths of time"),
        ([False, True], ["maybe"], '"maybe" is not a number'),
    ],
)
def test_cells_that_cannot_be_those_of_training_are_refused(cells, new, words):
    estimator, _ = fit_both(cells)
    with pytest.raises(regx.RegxError, match=words):
        estimator.predict(new_rows(new))


@pytest.mark.parametrize("cells", [["a", "b"], ["a", "b", "c"], ["a", "b", None]])
def test_an_unseen_level_gets_the_models_prediction(cells):
    assert_agree(*fit_both(cells), new_rows(["z", None, "a"]))


@pytest.mark.parametrize("trained_as", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("given_as", [pd.DataFrame, pl.DataFrame])
def test_one_gap_beside_booleans_is_imputed(trained_as, given_as):
    frame = trained_as({"x": X, "c": ROWS % 3 == 0})
    fit = PenalizedRegressorCV("ols").fit(frame, 2 * X + 3 * (ROWS % 3 == 0))
    new = given_as({"x": [np.nan, 2.0], "c": [True, False]})
    assert_allclose(fit.predict(new), [2 * X.mean() + 3, 4])


def test_a_model_of_an_array_imputes_a_gap_in_a_frame_too():
    fit = PenalizedRegressorCV("ols").fit(np.c_[X, ROWS % 3 == 0], 2 * X + 3 * (ROWS % 3 == 0))
    assert_allclose(fit.predict(pd.DataFrame({0: [np.nan], 1: [True]})), [2 * X.mean() + 3])


@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier_matches_levels_even_once_pickled(classes):
    frame = pd.DataFrame({"x": X, "c": np.array(["South", "North", "East"])[ROWS % 3]})
    labels = (ROWS % 3 + (NOISE > 0.2)) % classes
    fit = PenalizedClassifierCV("ridge", [1.0]).fit(frame, labels)
    dummies = pd.get_dummies(frame, dtype=float).to_numpy()
    expected = (dummies @ fit.coef_.T + fit.intercept_).squeeze()
    shouted = frame.assign(c=frame.c.str.upper())
    assert_allclose(fit.decision_function(shouted), expected)
    assert_allclose(pickle.loads(pickle.dumps(fit)).decision_function(shouted), expected)
