"""How times are recognised and read, and which features and findings they give."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regx
from regx import RegxError
from regx.config import Config, with_settings
from regx.data.checks import check_data
from regx.data.loading import load_dataset
from regx.engine.pool import Pool
from regx.recipe.steps.calendar import in_years

from support import kinds, run_on

DAYS = pd.date_range("2019-11-01", periods=500)
MONTHS = pd.date_range("2015-03-01", periods=60, freq="MS")
WEEKS = pd.date_range("2019-01-07", periods=120, freq="W-MON")
QUARTERS = pd.date_range("2005-04-01", periods=60, freq="QS")
HOURS = pd.date_range("2024-02-25", periods=240, freq="h")


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def seconds_of(times):
    return np.asarray(times, "datetime64[s]").astype(float)


def table_of(times, **columns):
    return pd.DataFrame({name: np.asarray(cells) for name, cells in columns.items()}).assign(
        y=noise(len(times))
    )


def checked(frame, models=None, **settings):
    """Return the data set after the data check, and the findings by kind."""
    config = Config(name="t", models=models, data={"path": "t.csv", "target": "y"})
    config = with_settings(config, {key.replace("__", "."): settings[key] for key in settings})
    with load_dataset(config, Pool(), frame) as loaded:
        dataset, findings = check_data(loaded)
    return dataset, {finding.kind: finding for finding in findings}


def features(dataset):
    x = dataset.survey.sample().block.x
    return {variable.name: x[:, j] for j, variable in enumerate(dataset.variables)}


@pytest.mark.parametrize(
    ("times", "columns"),
    [
        (MONTHS, {"date": MONTHS.strftime("%Y %b")}),
        (MONTHS, {"year": MONTHS.year, "month": MONTHS.month}),
        (MONTHS, {"Mo Sold": MONTHS.strftime("%B"), "Yr Sold": MONTHS.year}),
        (MONTHS, {"year": MONTHS.year, "month": MONTHS.strftime("%m")}),
        (MONTHS, {"period": 100 * MONTHS.year + MONTHS.month}),
        (MONTHS, {"time": MONTHS.year + (MONTHS.month - 1) / 12}),
        (QUARTERS, {"year": QUARTERS.year, "quarter": [f"Q{k}" for k in QUARTERS.quarter]}),
        (WEEKS, WEEKS.isocalendar()[["year", "week"]].astype(int).to_dict("list")),
        (DAYS, {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day}),
        (DAYS, {"date": DAYS.strftime("%Y%m%d").astype(int)}),
        (DAYS, {"date": (DAYS - pd.Timestamp("1899-12-30")).days}),
        (HOURS, {"timestamp": 1000 * seconds_of(HOURS)}),
        (HOURS, {"time": seconds_of(HOURS)}),
        (HOURS, {"date": HOURS.normalize(), "hr": HOURS.hour}),
        (HOURS, {"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour}),
    ],
)
def test_every_way_of_writing_a_time_gives_what_a_date_gives(times, columns):
    shuffled = np.random.default_rng(0).permutation(len(times))
    frame = table_of(times, **columns).iloc[shuffled].reset_index(drop=True)
    dataset, _ = checked(frame)
    as_date, _ = checked(frame[["y"]].assign(date=times[shuffled]))
    seconds = seconds_of(times[shuffled])
    assert_array_equal(dataset.times, seconds)
    assert_array_equal(dataset.validation.splitter.units, shuffled)
    assert_array_equal(list(features(dataset).values()), list(features(as_date).values()))
    if "date" not in columns or frame["date"].dtype.kind != "O":
        for name, cells in dataset.written_time.cells(seconds).items():
            is_fractional = frame[name].dtype.kind == "f"
            (assert_allclose if is_fractional else assert_array_equal)(cells, frame[name])


@pytest.mark.parametrize(
    ("years", "sorted_by", "governs"),
    [(5, ["year"], False), (5, ["year", "month"], True), (8, ["year"], True)],
)
def test_rows_that_are_only_sorted_by_a_few_years_are_no_history(years, sorted_by, governs):
    rng = np.random.default_rng(0)
    when = {"year": 2010 + rng.integers(years, size=500), "month": rng.integers(1, 13, 500)}
    frame = table_of(DAYS, **when, x=noise(500, 1)).sort_values(sorted_by, ignore_index=True)
    assert ("time_order" in checked(frame)[1]) == governs


@pytest.mark.parametrize("typed", [True, False])
def test_cycles_follow_the_local_clock_and_folds_follow_utc(typed):
    zoned = pd.date_range("2024-10-25", periods=400, freq="h", tz="America/New_York")
    frame = pd.DataFrame({"at": zoned if typed else zoned.map(pd.Timestamp.isoformat)})
    y = 5.0 * (zoned.day_of_week == 5) + 0.1 * noise(400)
    dataset, _ = checked(frame.assign(y=y))
    assert_array_equal(features(dataset)["at (hour)"], zoned.hour)
    assert_array_equal(features(dataset)["at (weekday)"], zoned.day_of_week)
    # The hour from one o'clock on 3 November comes twice.
    assert_array_equal(dataset.validation.splitter.units, np.arange(400))
    estimator = regx.PenalizedRegressorCV("ridge").fit(frame, y)
    late = pd.DataFrame({"at": ["2024-11-08T23:30-05:00", "2024-11-09T23:30-05:00"]})
    assert_allclose(estimator.predict(late), [0, 5], atol=0.3)


def test_a_zoned_time_labels_its_row_by_its_own_clock_and_may_be_a_category():
    zoned = MONTHS.tz_localize("Europe/Berlin")
    frame = pd.DataFrame({"at": zoned, "batch": zoned[np.arange(60) % 5], "y": np.arange(60.0)})
    frame["y"] += 10 * (np.arange(60) % 5) + noise(60)
    settings = {"data__categorical": "batch", "cv__time": "at"}
    scored = run_on("cv", frame, **settings).model.predict(frame[:2]).tables["predictions"]
    assert list(scored["at"]) == ["2015-03-01", "2015-04-01"]
    assert not any(scored["flags"])


def test_new_rows_are_read_in_the_order_of_day_and_month_that_training_had():
    frame = pd.DataFrame({"date": DAYS.strftime("%m/%d/%Y")})
    estimator = regx.PenalizedRegressorCV("ridge").fit(frame, np.arange(500.0) + noise(500))
    assert_allclose(estimator.predict(pd.DataFrame({"date": ["02/01/2020"]})), 92, atol=2)


@pytest.mark.parametrize("settings", [{}, {"cv__time": "week"}])
def test_a_number_that_governs_is_the_time(settings):
    frame = table_of(WEEKS, week=np.arange(1, 121), x=noise(120, 1))
    dataset, _ = checked(frame, **settings)
    assert [variable.name for variable in dataset.variables if variable.is_time] == ["week"]
    listed, _ = checked(frame, models=["ridge"], **settings)
    assert not any(variable.is_time for variable in listed.variables)
    assert ("week" in features(listed)) == (not settings)


@pytest.mark.parametrize("sizes", [{"store": 2}, {"store": 40}, {"store": 3, "item": 4}])
def test_numbers_that_label_a_panel_are_categories(sizes):
    levels = [MONTHS[:24], *(range(1, size + 1) for size in sizes.values())]
    frame = pd.MultiIndex.from_product(levels, names=["date", *sizes]).to_frame(index=False)
    visits = np.rint(1000 * frame["store"] + 50 * noise(len(frame), 1))
    frame = frame.assign(visits=visits, y=noise(len(frame))).sample(frac=1, random_state=0)
    dataset, _ = checked(frame.reset_index(drop=True))
    assert dataset.config.cv.time == "date"
    assert dataset.named("category") == list(sizes)


def test_columns_that_restate_the_date_are_set_aside_and_drivers_are_kept():
    restating = {"instant": np.arange(500), "yr": DAYS.year - 2019, "weekday": DAYS.day_name()}
    drivers = {"price": 5 + DAYS.year - 2019, "open_day": DAYS.day_of_week < 5}
    dataset, findings = checked(table_of(DAYS, date=DAYS, **restating, **drivers))
    assert findings["restated_time"].columns == list(restating)
    assert features(dataset).keys() >= drivers.keys()


def test_rows_with_equal_targets_on_other_dates_are_no_copies():
    frame = pd.DataFrame({"date": DAYS, "y": np.rint(3 * noise(500))})
    dataset, _ = checked(frame, cv__group_copies=True)
    assert_array_equal(dataset.validation.splitter.units, np.arange(500))


def test_another_date_counts_from_the_governing_one():
    delay = np.random.default_rng(1).integers(1, 30, 500)
    frame = table_of(DAYS, ordered=DAYS, due=DAYS + pd.to_timedelta(delay, "D"))
    assert_allclose(features(checked(frame)[0])["due (days from ordered)"], delay)
    undated = features(checked(frame, cv__detect_time=False)[0])
    assert_allclose(undated["due (year)"], in_years(seconds_of(frame["due"])))


@pytest.mark.parametrize("detect_time", [True, False])
@pytest.mark.parametrize("leak", ["filled", "span", "stay", "follow_up"])
def test_a_date_that_gives_the_target_away_stops_the_run(leak, detect_time):
    rng = np.random.default_rng(0)
    days = rng.uniform(1, 20, 500)
    start = DAYS + pd.to_timedelta(rng.uniform(0, 1, 500), "D")
    frame = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(days, "D")})
    frame["x"] = noise(500, 1)
    settings = {"cv__detect_time": detect_time}
    if leak == "filled":
        frame["y"] = rng.random(500) < 0.3
        frame["end"] = frame["end"].where(frame["y"])
    elif leak == "follow_up":
        frame = frame.assign(y=np.sqrt(days), died=rng.random(500) < 0.6)
        settings["data__event"] = "died"
    else:
        frame["y"] = days > 12 if leak == "span" else np.floor(days)
    with pytest.raises(RegxError, match=r"\(--drop end\)"):
        checked(frame, **settings)
    assert not any("exact" in kind for kind in checked(frame, data__drop="end", **settings)[1])


def test_a_trend_or_a_closed_day_is_no_leak():
    sales = np.where(DAYS.day_of_week == 6, 0, 10 + np.arange(500))
    for y, family in [(2.0 * np.arange(500), "gaussian"), (sales, "poisson")]:
        _, findings = checked(pd.DataFrame({"date": DAYS, "y": y}), data__family=family)
        assert not any("exact" in kind for kind in findings)


def test_a_mistyped_year_is_named():
    dates = np.where(np.arange(500) == 61, "2200-01-01", DAYS.strftime("%Y-%m-%d"))
    _, findings = checked(table_of(DAYS, date=dates))
    assert findings["extreme_values"].message.startswith("date is 1 Jan 2200 on row 62 ")


def test_settings_take_derived_names_and_the_name_of_the_date():
    frame = table_of(DAYS, date=DAYS, x=noise(500, 1))
    settings = {"features__keep": "date", "features__monotone": {"date (level)": "increasing"}}
    columns = run_on("check", frame, data__drop="Date (weekday)", **settings).tables["columns"]
    assert columns["treatment"][0].endswith(
        "gives date (level), date (time of year) and date (day of month)"
    )
    for key, value in [("data__drop", []), ("features__monotone", {})]:
        value = {"date (hour)": "increasing"} if value == {} else ["date (hour)"]
        with pytest.raises(RegxError, match=r'has no \w+ "date \(hour\)"'):
            run_on("check", frame, **{key: value})
    assert list(features(checked(frame, cv__time="date", data__drop="date")[0])) == ["x"]


def test_a_listed_straight_line_model_says_how_to_use_dates():
    frame = table_of(DAYS, date=DAYS, x=noise(500, 1))
    assert (
        "list no model" in kinds(run_on("check", frame, models=["ridge"]))["time_order"]["message"]
    )
    assert "not a feature" not in kinds(run_on("check", frame))["time_order"]["message"]
