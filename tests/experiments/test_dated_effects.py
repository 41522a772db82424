"""Effects and stability hold time fixed, and give a date's own effects in the calendar's words."""

import numpy as np
import pandas as pd
import pytest

from regx.phrases import calendar_value

from support import kinds, run_on

FORWARD = {"cv__time": "date"}


def effects_of(result):
    return pd.DataFrame(result.tables["effects"]).set_index("column")


def sharing(course, seed, dates):
    """Return a table whose price and sales both follow a course. The price's effect is -5."""
    rng = np.random.default_rng(seed)
    price = 10 + course + 0.3 * rng.normal(size=len(dates))
    y = 200 + 30 * course - 5 * price + 2 * rng.normal(size=len(dates))
    return pd.DataFrame({"date": dates, "price": price, "y": y})


def price_z(result):
    price = effects_of(result).loc["price"]
    change = 1.0 if price.kind == "slope" else price.quartile_gap
    # Wide intervals alone must not pass.
    assert price.high < 0
    return (price.estimate + 5 * change) / price.standard_error


def test_a_price_keeps_its_effect_whatever_course_it_shares_with_sales():
    days = pd.date_range("2021-01-01", periods=110)
    months = pd.date_range("2010-01-01", periods=110, freq="MS")
    elapsed = np.linspace(0, 1, 110)
    courses = [
        (2 * elapsed, days),
        (2 * np.exp(-(((elapsed - 0.5) / 0.15) ** 2)), days),
        (0.04 * np.random.default_rng(9).normal(size=110).cumsum(), days),
        (1.0 * (days.day_of_week > 4), days),
        (np.sin(np.pi * months.month.to_numpy() / 6), months),
    ]
    tables = (sharing(course, seed, dates) for seed, (course, dates) in enumerate(courses))
    z = np.array([price_z(run_on("effects", table, **FORWARD)) for table in tables])
    assert np.abs(z).max() < 3
    assert abs(z.mean()) < 3 / np.sqrt(len(z))


@pytest.mark.parametrize("stores", [4, 110])
def test_each_unit_has_its_own_drift_held_fixed(stores):
    times = 12 if stores > 100 else 48
    dates = np.tile(pd.date_range("2021-01-01", periods=times, freq="MS"), stores)
    drifts = np.outer(np.linspace(-2, 2, stores), np.linspace(0, 1, times))
    table = sharing(drifts.ravel(), 0, dates)
    table["store"] = np.repeat([f"s{k}" for k in range(stores)], times)
    result = run_on("effects", table, **FORWARD)
    assert abs(price_z(result)) < 3
    assert "for each store" in " ".join(result.summary["conclusions"])


def test_listed_lines_say_first_that_time_is_not_held_fixed():
    table = sharing(np.linspace(0, 2, 110), 0, pd.date_range("2021-01-01", periods=110))
    result = run_on("effects", table, models=["lasso"], **FORWARD)
    assert effects_of(result).loc["price"].low > 0
    assert result.summary["conclusions"][0] == kinds(result)["time_not_held_fixed"]["message"]


def test_a_random_walk_wanders_with_no_trend():
    dates = pd.date_range("2000-01-01", periods=150, freq="MS")
    y = np.random.default_rng(0).normal(size=150).cumsum()
    assert abs(np.corrcoef(np.arange(150), y)[0, 1]) > 0.5
    result = run_on("effects", pd.DataFrame({"date": dates, "y": y}), **FORWARD)
    level = effects_of(result).loc["date (level)"]
    assert level.low < 0 < level.high
    assert level.reference == "a year earlier"
    assert "none has a clear effect" in result.summary["conclusions"][0]
    assert "no steady trend" in result.summary["conclusions"][1]


def test_hours_and_weekdays_are_named_and_a_short_trend_is_by_the_week():
    dates = pd.date_range("2024-03-01", periods=21 * 24, freq="h")
    hours = np.arange(len(dates))
    y = 10 * np.cos(np.pi * (hours - 18) / 12) + 4 * (dates.day_of_week == 5) + 7 * hours / 168
    y += np.random.default_rng(0).normal(0, 0.1, len(y))
    effects = effects_of(run_on("effects", pd.DataFrame({"date": dates, "y": y}), **FORWARD))
    hour = effects.loc["date (hour)"]
    assert (hour.level, hour.reference) == ("18:00", "06:00")
    assert hour.low < 20 < hour.high
    weekdays = effects.loc["date (weekday)"]
    assert weekdays.level.tolist() == ["Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    assert weekdays.estimate.tolist() == pytest.approx([0, 0, 0, 0, 4, 0], abs=0.2)
    level = effects.loc["date (level)"]
    assert level.reference == "a week earlier"
    assert level.estimate == pytest.approx(7, abs=0.2)


def test_a_weekday_is_compared_over_all_the_hours(monkeypatch):
    dates = pd.date_range("2024-03-04", periods=28 * 24, freq="h")
    # Equal steps through the rows would then all fall at midnight.
    monkeypatch.setattr("regx.engine.inference.contrasts.AVERAGED_ROWS", 28)
    daily = np.cos(np.pi * dates.hour.to_numpy() / 12)
    y = 5 * daily + (dates.day_of_week == 6) * (2 + 8 * daily)
    y += np.random.default_rng(0).normal(0, 0.3, len(y))
    result = run_on("effects", pd.DataFrame({"date": dates, "y": y}), cv__folds=2, **FORWARD)
    weekdays = effects_of(result).loc["date (weekday)"]
    assert weekdays.estimate.tolist() == pytest.approx([0, 0, 0, 0, 0, 2], abs=0.5)


def test_stability_picks_no_column_for_drifting_with_the_target():
    dates = pd.date_range("2021-01-01", periods=200)
    course = np.linspace(0, 2, 200) + (dates.day_of_week > 4)
    table = sharing(course, 0, dates)
    table["idle"] = 0.5 * course + np.random.default_rng(1).normal(0, 0.3, 200)
    result = run_on("stability", table, stability__pairs=10, **FORWARD)
    selected = {group["name"]: group["selected"] for group in result.summary["groups"]}
    assert selected == {"price": True, "idle": False}
    assert "noise_is_stable" not in kinds(result)


def test_the_gaps_of_one_date_are_no_duplicates():
    rng = np.random.default_rng(0)
    born = pd.Series(pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(0, 9000, 200), "D"))
    table = pd.DataFrame({"born": born.mask(born.index % 9 == 0), "y": rng.normal(size=200)})
    result = run_on("duplicates", table)
    assert result.tables["pairs"]["correlation"][0] == pytest.approx(1)
    assert not len(result.tables["groups"]["feature"])


def test_calendar_values_read_as_dates():
    days = (pd.Timestamp("2021-03-05") - pd.Timestamp("1970-01-01")).days
    assert calendar_value(1970 + days / 365.2425, "level") == "5 Mar 2021"
    assert calendar_value(360, "time of year") == "25 Dec"
    assert calendar_value(8.5, "hour") == "08:30"
