"""A forecast is judged against the naive one, and its interval widens with the distance."""

import numpy as np
import pandas as pd
import pytest

import regx
from regx.data.spacing import Spacing

from support import kinds

LINES = {"models": "ridge"}


def seconds(dates):
    return pd.DatetimeIndex(dates).as_unit("s").astype("int64").to_numpy(float)


def run(command, table, **settings):
    return regx.run(command, table, {"data.target": "y", "cv.time": "date"} | settings)


def monthly(y):
    return pd.DataFrame({"date": pd.date_range("2010-01-01", periods=len(y), freq="MS"), "y": y})


def seasonal(rng, months):
    t = np.arange(months)
    return 100 + t + 20 * np.sin(t * np.pi / 6) + rng.normal(0, 2, months)


def shops(seed=0):
    """Return five years of two items in three shops, of which one closes early, with a few gaps."""
    rng = np.random.default_rng(seed)
    parts = [
        monthly(size * seasonal(rng, 60)).assign(shop=shop, item=item, x=rng.normal(size=60))
        for size, shop in enumerate("abc", 1)
        for item in ("tea", "jam")
    ]
    table = pd.concat(parts).sort_values("date", kind="stable", ignore_index=True)
    is_closed = (table.shop == "c") & (table.date > "2014-06-01")
    return table[~is_closed & (table.index % 41 != 7)].reset_index(drop=True)


@pytest.mark.parametrize(
    ("frequency", "season"),
    [
        ("MS", 12),
        ("ME", 12),
        ("QS", 4),
        ("YS", None),
        ("W-SUN", 52),
        ("28D", 13),
        ("D", 7),
        ("B", 7),
        ("h", 168),
        ("bh", 168),
        ("30min", 336),
    ],
)
def test_times_go_on_as_they_went_despite_gaps(frequency, season):
    times = seconds(pd.date_range("1990-01-01", periods=230, freq=frequency))
    past = np.delete(times[:200], [20, 21, 77])
    spacing = Spacing.of(past, is_date=True)
    assert spacing.after(past[-1], 30).tolist() == times[200:].tolist()
    assert (spacing.season(1000) or [None])[0] == season


@pytest.mark.parametrize("frequency", ["SMS", "SME", "BME", "BMS", "BQE"])
def test_half_months_and_working_days_of_the_month_go_on_as_they_went(frequency):
    times = seconds(pd.date_range("2011-01-01", periods=100, freq=frequency))
    spacing = Spacing.of(times[:71], is_date=True)
    assert spacing.after(times[70], 29).tolist() == times[71:].tolist()


def test_a_short_hourly_series_has_a_daily_season_and_irregular_times_have_none():
    hours = Spacing.of(3600.0 * np.arange(100), is_date=True)
    assert hours.season(100) == (24, "day")
    arrivals = np.cumsum(np.random.default_rng(0).exponential(5000, 300)).round()
    assert Spacing.of(arrivals, is_date=True).season(1000) is None


@pytest.fixture(scope="module")
def panel():
    table = shops()
    return table, run("cv", table, **LINES)


def test_a_panel_is_labelled_by_the_fewest_columns_and_lists_its_running_units(panel):
    _, result = panel
    forecast = result.model.to_dict()["forecast"]
    assert forecast["unit_columns"] == ["shop", "item"]
    assert forecast["units"] == [["a", "jam"], ["a", "tea"], ["b", "jam"], ["b", "tea"]]
    assert "widening" not in result.model.to_dict()


def test_the_naive_forecast_repeats_each_units_last_season_from_the_training_rows(panel):
    table, result = panel
    table = table.assign(month=table.date.dt.month)
    is_held_out = table.date >= "2014-01-01"
    latest = table[~is_held_out].groupby(["shop", "item", "month"]).y.last().rename("naive")
    held_out = table[is_held_out].join(latest, on=["shop", "item", "month"])
    misses = held_out.y - held_out.naive
    assert result.summary["baselines"]["naive"] == {
        "method": "last_season",
        "test_rmse": pytest.approx(np.sqrt(np.mean(misses**2))),
        "test_mae": pytest.approx(np.mean(np.abs(misses))),
    }
    horizons = result.summary["forecast"]["horizons"]
    assert [(row["ahead_from"], row["ahead_to"]) for row in horizons] == [(1, 2), (3, 6), (7, 12)]
    assert horizons[0]["naive_rmse"] == pytest.approx(
        np.sqrt(np.mean(misses[held_out.month <= 2] ** 2))
    )
    # Without the date, straight lines cannot follow the series.
    assert kinds(result)["naive_is_as_good"]["severity"] == "serious"


def test_the_yardstick_is_not_the_naive_forecast_that_is_lucky_once():
    # Training ends at the season's peak, and the held-out months then rise to stay near it.
    months = np.arange(125)
    y = 20 * np.sin(months * np.pi / 6) + 25 * (months >= 100)
    y += np.random.default_rng(0).normal(size=125)
    naive = run("cv", monthly(y)).summary["baselines"]["naive"]
    assert naive["test_rmse"] > np.sqrt(np.mean((y[100:] - y[99]) ** 2))
    assert naive["method"] == "last_season"


def test_the_history_has_a_band_for_a_unit_and_none_for_the_mean_of_several(panel):
    table, result = panel
    history = pd.DataFrame(result.tables["history"])
    overall = history[history.unit == ""]
    assert overall.actual.to_numpy() == pytest.approx(table.groupby("date").y.mean().to_numpy())
    assert overall.held_out.sum() == 12
    assert overall.low.isna().all()
    unit = history[history.held_out & (history.unit == "b, tea")]
    assert len(unit) > 0
    assert ((unit.low < unit.predicted) & (unit.predicted < unit.high)).all()


def test_with_an_exposure_and_many_rows_at_a_time_the_last_rate_is_repeated():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": np.repeat(np.arange(10), 30), "days": rng.uniform(1, 9, 300)})
    table["x"] = rng.normal(size=300)
    table["y"] = rng.poisson(table.days * (1 + table.date))
    result = run("cv", table, **LINES, **{"data.exposure": "days"})
    last = table[table.date == 7]
    held_out = table[table.date > 7]
    misses = held_out.y - held_out.days * last.y.sum() / last.days.sum()
    assert result.summary["baselines"]["naive"]["test_mae"] == pytest.approx(misses.abs().mean())
    assert not result.model.to_dict()["forecast"]["is_series"]


@pytest.mark.parametrize("settings", [{}, {"data.transform": "log"}, {"data.family": "gamma"}])
def test_the_naive_forecast_allows_for_an_offset(settings):
    offset, x, noise = np.random.default_rng(0).normal(size=(3, 60))
    y = 3 + offset + 0.1 * noise
    table = monthly(np.exp(y) if settings else y).assign(known=offset, x=x)
    table["date"] = np.arange(60)
    result = run("cv", table, **LINES, **settings, **{"data.offset": "known"})
    repeated = (y - offset)[47] + offset[48:]
    misses = table.y[48:] - (np.exp(repeated) if settings else repeated)
    assert result.summary["baselines"]["naive"]["test_mae"] == pytest.approx(misses.abs().mean())


def test_a_seasonal_series_is_usable_and_the_answer_gives_the_tables_figures():
    result = run("report", monthly(seasonal(np.random.default_rng(0), 120)))
    answer = result.outcome.answer
    cv = result.parts["cv"].summary
    assert answer.grade == "usable"
    assert "better than repeating the last known year" in answer.verdict[1]
    naive = cv["baselines"]["naive"]["test_mae"]
    assert f"Repeating the last known year is typically off by {naive:.3g}." in answer.accuracy
    near, _, far = (row["rmse"] for row in cv["forecast"]["horizons"])
    assert "up to 24 months past" in answer.scope[0]
    assert answer.scope[1] == (
        f"Its RMSE is {near:#.3g} at 1 to 4 months ahead, and {far:#.3g} at 13 to 24 months."
    )
    assert not {"biased_predictions", "biased_periods", "unseen_levels"} & kinds(result).keys()


def test_dated_noise_has_no_signal_though_its_mean_beats_the_last_value():
    result = run("report", monthly(np.random.default_rng(1).normal(size=120)))
    assert result.outcome.answer.grade == "no_signal"
    assert "guessing the mean" in result.outcome.answer.verdict[1]


def test_a_random_walk_has_no_skill_and_an_interval_that_widens():
    table = monthly(np.cumsum(np.random.default_rng(0).normal(size=150)))
    result = run("report", table)
    assert result.outcome.answer.grade not in ("usable", "rough")
    dates = pd.date_range(table.date.iloc[-1], periods=31, freq="MS")[[1, 30]]
    predicted = result.model.predict({"date": dates}).tables["predictions"]
    near, far = predicted["high"] - predicted["low"]
    assert far > 1.5 * near


def test_a_model_that_has_no_use_for_the_date_does_not_need_it_for_its_interval():
    x, noise = np.random.default_rng(0).normal(size=(2, 120))
    result = run("cv", monthly(3 * x + noise).assign(x=x), **{"features.max_columns": 1})
    (prediction,) = result.model.predict({"x": [1.0]}).tables["predictions"]["prediction"]
    assert prediction == pytest.approx(3, abs=0.4)


def test_a_streamed_table_has_the_same_yardstick_and_history(panel, tmp_path, monkeypatch):
    table, held = panel
    table.to_parquet(tmp_path / "shops.parquet", row_group_size=50)
    monkeypatch.setattr("regx.engine.plan.STREAM_CELLS", 0)
    streamed = run("cv", tmp_path / "shops.parquet", **LINES)
    naive = held.summary["baselines"]["naive"]
    assert streamed.summary["baselines"]["naive"] == pytest.approx(naive)
    for name in ("history", "horizons"):
        frames = (pd.DataFrame(result.tables[name]) for result in (streamed, held))
        pd.testing.assert_frame_equal(*frames)


def test_a_jump_in_the_level_is_a_finding_that_blames_no_column():
    y = seasonal(np.random.default_rng(0), 120) + 40 * (np.arange(120) > 98)
    message = kinds(run("report", monthly(y)))["biased_predictions"]["message"]
    assert "too low" in message
    assert "lack a column" not in message
