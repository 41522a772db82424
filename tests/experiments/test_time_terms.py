"""What a governing date's terms find, and that no fit sees a row from its own future."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from support import kinds, run_on

FORWARD = {"cv__time": "date", "cv__folds": 2}


def predictions(model, rows):
    return np.asarray(model.predict(rows).tables["predictions"]["prediction"])


def daily(days, seed=0):
    """Return noise on each day from the start of 2019."""
    dates = pd.date_range("2019-01-01", periods=days)
    return pd.DataFrame({"date": dates, "y": np.random.default_rng(seed).normal(size=days)})


def two_shops():
    rng = np.random.default_rng(0)
    table = daily(200).loc[np.arange(200).repeat(2)].reset_index(drop=True)
    table["shop"] = ["north", "south"] * 200
    table["price"] = rng.uniform(8, 12, 400)
    weekend = table.date.dt.day_of_week > 4
    table["y"] += 0.02 * table.index + 4 * weekend - table.price + rng.normal(size=400)
    return table


def test_a_change_to_the_last_fold_leaves_the_forecasts_of_the_earlier_ones():
    table = two_shops()
    changed = table.copy()
    changed.loc[360:, "y"] = 30 - 2 * table.y
    changed.loc[360:, "price"] *= 1.5
    before, after = (
        pd.DataFrame(run_on("cv", rows, cv__time="date", cv__folds=3).tables["predictions"])
        for rows in (table, changed)
    )
    # The last fold validates the last quarter of the 400 rows, and the others the middle half.
    assert len(before) == 300
    assert_allclose(after.predicted[:200], before.predicted[:200], rtol=1e-9)
    assert not np.allclose(after.predicted[260:], before.predicted[260:])


def test_a_change_to_the_held_out_targets_leaves_their_forecast_and_every_choice():
    table = two_shops()
    table["y"] = np.exp(table.y / 3)
    changed = table.assign(y=table.y.where(table.index < 320, table.y.max() - table.y))
    before, after = (run_on("cv", rows, **FORWARD, holdout__size=0.2) for rows in (table, changed))
    assert before.summary["link"] == after.summary["link"] == "log"
    assert before.summary["selected"]["cv_rmse"] == after.summary["selected"]["cv_rmse"]
    assert_allclose(*(run.tables["predictions"]["predicted"] for run in (before, after)))
    assert before.summary["selected"]["test_rmse"] < after.summary["selected"]["test_rmse"]


def test_fixed_and_moving_holidays_are_forecast_and_a_day_that_stood_out_once_is_not():
    table = daily(1460)
    month, day = table.date.dt.month, table.date.dt.day
    fourth_thursday = (table.date.dt.day_of_week == 3) & day.between(22, 28)
    table["y"] += 10 * ((month == 12) & (day == 25)) - 10 * ((month == 11) & fourth_thursday)
    table["y"] += 10 * (table.date == "2021-06-15")
    model = run_on("cv", table, **FORWARD).model
    later = {
        "2023-12-24": 0,
        "2023-12-25": 10,
        "2023-11-23": -10,
        "2024-11-23": 0,
        "2024-11-28": -10,
        "2023-06-15": 0,
    }
    assert_allclose(predictions(model, {"date": list(later)}), list(later.values()), atol=1.5)


def test_a_trend_a_season_and_a_weekend_carry_on_beside_a_price():
    rng = np.random.default_rng(1)
    table = daily(890).assign(price=rng.uniform(8, 12, 890))
    weekend = table.date.dt.day_of_week > 4
    season = 4 * np.sin(2 * np.pi * table.index / 365.25)
    truth = 0.02 * table.index + 6 * weekend + season - table.price
    table["y"] += truth
    model = run_on("cv", table[:800], **FORWARD).model
    misses = predictions(model, table[800:]) - truth[800:]
    assert np.sqrt(np.mean(misses**2)) < 0.5


def test_each_unit_keeps_its_own_level_and_weekend():
    rng = np.random.default_rng(2)
    table = daily(147).merge(pd.DataFrame({"shop": [f"s{k}" for k in range(8)]}), how="cross")
    shop = table.index % 8
    has_moved = (table.date > "2019-04-01") & (shop == 0)
    truth = 5.0 * has_moved + rng.normal(0, 3, 8)[shop] * (table.date.dt.day_of_week > 4)
    table["y"] = truth + rng.normal(0, 0.5, len(table))
    last_week = table.date > "2019-05-20"
    model = run_on("cv", table[~last_week], **FORWARD).model
    assert_allclose(predictions(model, table[last_week]), truth[last_week], atol=1.0)


def test_a_date_of_birth_is_a_feature_though_it_does_not_govern():
    rng = np.random.default_rng(3)
    age = rng.uniform(18, 80, 400)
    born = pd.Timestamp("2024-01-01") - pd.to_timedelta((age * 365.25).round(), "D")
    table = pd.DataFrame({"born": born.strftime("%Y-%m-%d"), "y": rng.normal(2 * age, 5)})
    summary = run_on("cv", table, cv__folds=2).summary
    assert summary["validation"]["kind"] == "rows"
    assert summary["selected"]["cv_rmse"] == pytest.approx(5, rel=0.1)


def test_holidays_with_no_season_beside_them_are_the_effect_of_the_time_of_year():
    table = daily(1500)
    day = table.date.dt.strftime("%d %b")
    table["y"] += 20 * (day == "14 Feb") - 30 * (day == "25 Dec")
    effects = pd.DataFrame(run_on("effects", table, **FORWARD).tables["effects"])
    year = effects.set_index("column").loc["date (time of year)"]
    assert (year.level, year.reference) == ("14 Feb", "25 Dec")
    assert 0 < year.low < 50 < year.high


def test_a_store_that_opens_late_is_named_and_leaves_the_others_bands_alone():
    rng = np.random.default_rng(0)
    weeks = pd.date_range("2021-01-03", periods=156, freq="W")
    sizes = {"A": 100, "B": 300, "C": 1000, "new": 900}
    table = pd.DataFrame(
        {"date": week, "store": store, "y": size * np.exp(0.002 * k + rng.normal(0, 0.05))}
        for store, size in sizes.items()
        for k, week in enumerate(weeks)
        if store != "new" or k >= 148
    )
    result = run_on("report", table, holdout__size=0.2)
    assert "too low for store = new" in kinds(result)["biased_levels"]["message"]
    ahead = pd.DataFrame(result.model.predict(ahead=1).tables["predictions"])
    assert (ahead.high / ahead.prediction).max() < 1.3
    drivers = pd.DataFrame(result.tables["drivers"]).set_index("name")
    assert drivers.moves_typical_rows["date (level)"] > 0


def test_predict_says_when_a_forecast_is_untested_or_no_better_than_the_naive_one():
    table = daily(300)
    table["y"] = table.y.cumsum()
    model = run_on("cv", table, **FORWARD).model
    assert kinds(model.predict(ahead=5)).keys() == {"naive_is_as_good"}
    assert "untested_distance" in kinds(model.predict(ahead=200))
