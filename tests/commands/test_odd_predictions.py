"""Predictions stay possible, and one odd row costs the others nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from support import family_columns, kinds, run_on


@pytest.fixture(params=range(6), ids=lambda seed: f"seed {seed}")
def rng(request):
    return np.random.default_rng(request.param)


def scored(result, table, **options):
    return pd.DataFrame(result.model.predict(table, **options).tables["predictions"])


def temperatures(rng):
    table = pd.DataFrame({"x": rng.normal(size=400), "temp": rng.normal(20, 5, 400).round(1)})
    return table.assign(y=100 + 2 * table.temp + 3 * table.x + rng.normal(0, 3, 400))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_placeholder_that_training_never_had_is_missing(rng, family):
    result = run_on("cv", temperatures(rng), data__family=family, models="lasso")
    new = pd.DataFrame({"x": 0.0, "temp": [-999, 9999, np.nan, 44]})
    rows = scored(result, new)
    assert rows.prediction[:2].tolist() == [rows.prediction[2]] * 2
    assert rows["flags"][0] == "placeholder: temp; imputed: temp"
    assert rows.prediction[3] > 180
    finding = kinds(result.model.predict(new))["placeholder"]
    assert finding["message"].startswith("temp is -999 and 9999 on 2 rows.")


def test_turning_placeholders_off_holds_for_new_rows_too():
    table = temperatures(np.random.default_rng(0))
    result = run_on("cv", table, data__placeholders={}, models="lasso")
    outcome = result.model.predict({"x": [0.0], "temp": [999.0]})
    assert outcome.tables["predictions"]["prediction"][0] > 2000
    assert kinds(outcome)["far_values"]["columns"] == ["temp"]


def test_a_row_that_cannot_be_predicted_is_left_blank():
    table = pd.DataFrame(family_columns("poisson", 400))
    result = run_on("cv", table, data__exposure="years", models="lasso")
    new = table[:5].assign(a=[0, 1e6, 0, 0, 0], years=[1, 1, 0, np.nan, 1])
    rows = scored(result, new, explain=True)
    assert rows[["prediction", "low", "high", "baseline"]][1:4].isna().all(axis=None)
    assert rows.prediction[[0, 4]].tolist() == scored(result, new.loc[[0, 4]]).prediction.tolist()
    assert "no prediction: too large" in rows["flags"][1]
    assert rows["flags"][2] == rows["flags"][3] == "no prediction: years"
    outcome = result.model.predict(new)
    assert kinds(outcome)["no_prediction"]["severity"] == "serious"
    assert outcome.summary["errors"]["rows"] == 2


@pytest.mark.parametrize(("kind", "limits"), [("share", [0, 1]), ("rating", [1, 5])])
def test_predictions_keep_to_the_targets_limits_and_to_their_own_intervals(rng, kind, limits):
    table = pd.DataFrame(rng.normal(size=(3000, 3))).add_prefix("x")
    eta = 1.5 + 1.2 * table.x0 + 0.8 * (table.x1 + table.x2)
    share = rng.beta(20 * expit(eta), 20 * expit(-eta))
    rating = np.clip(np.round(2 + eta / 1.5 + rng.normal(0, 0.6, 3000)), 1, 5)
    table["y"] = share.round(3) if kind == "share" else rating
    rows = scored(run_on("cv", table[:600]), table[600:])
    assert limits[0] <= rows.low.min() and rows.high.max() <= limits[1]
    assert ((rows.low <= rows.prediction) & (rows.prediction <= rows.high)).all()
    assert (rows.high > rows.low).mean() > 0.8


def test_a_prediction_lies_in_its_interval_under_a_long_tail(rng):
    table = pd.DataFrame({"x": rng.normal(size=500), "y": rng.normal(size=500)})
    table.loc[:9, "y"] = rng.uniform(500, 5000, 10)
    rows = scored(run_on("cv", table, models="lasso"), table)
    assert ((rows.low <= rows.prediction) & (rows.prediction <= rows.high)).all()


def test_a_series_that_has_all_but_reached_a_round_number_may_pass_it():
    day = np.arange(500)
    x = np.random.default_rng(0).normal(size=500)
    table = pd.DataFrame({"day": day, "x": x, "y": day / 5.03 + np.sin(day**2) / 5})
    result = run_on("cv", table, cv__time="day", data__numeric="day", holdout__size=0.2)
    assert scored(result, {"day": [600], "x": [0.0]}).prediction[0] > 119


def test_a_pair_that_an_early_fold_cannot_see_leaves_the_error_for_new_levels_sane(rng):
    week, town = np.divmod(np.arange(1800), 30)
    year = 2020 + week // 24
    volume = rng.lognormal(11, 1, 1800)
    table = pd.DataFrame({"town": [f"town {k}" for k in town], "year": year, "volume": volume})
    table["date"] = pd.Timestamp("2020-01-03") + pd.to_timedelta(15 * week, "D")
    table["y"] = 2 + rng.normal(0, 0.4, 30)[town] + rng.normal(0, 0.1, 1800)
    table["y"] += 0.2 * (year - 2021) * (np.log(volume) - 11)
    result = run_on("cv", table, models={"additive": {"pairs": [["year", "volume"]]}})
    assert result.summary["unseen_levels"]["town"]["rmse"] < 1
    row = scored(result, table.tail(1).assign(town="new", volume=1e5))
    assert row.high[0] - row.low[0] < 4


def test_a_placeholder_in_an_offset_gives_no_prediction_and_a_far_offset_a_flag():
    table = temperatures(np.random.default_rng(0))
    result = run_on("cv", table, data__offset="temp", models="lasso")
    rows = scored(result, {"x": [0.0] * 3, "temp": [20, -999, 150]})
    assert rows["flags"].tolist() == ["", "no prediction: temp", "outside range: temp"]


def test_the_interval_holds_for_a_gap_in_a_column_that_had_none(rng):
    result = run_on("cv", temperatures(rng))
    errors = result.model.predict(temperatures(rng).assign(temp=-999)).summary["errors"]
    assert errors["coverage"] == pytest.approx(0.9, abs=0.06)


def test_one_extreme_cell_gives_no_absurd_prediction_under_a_log_link():
    table = pd.DataFrame(family_columns("poisson", 90)).drop(columns="years")
    row = scored(run_on("cv", table, data__family="poisson"), table[:1].assign(a=60.0))
    assert table.y.max() < row.prediction[0] <= row.high[0] <= 10 * table.y.max()
