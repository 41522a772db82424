"""The page and the charts of a dated table: its axes, its history, and each part of time."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from regx.experiments.cv.shapes import MOST_CELLS, Shape, ShapeAxis, averaged_effect, shapes_table
from regx.output.charts.axes import Axis, Scale
from regx.output.charts.calendar import calendar_axis, in_years
from regx.output.figures import charts_of
from regx.output.figures.forecast import History
from regx.output.figures.interactions import Interaction
from regx.phrases import WEEKDAYS

from page_facts import columns_of
from page_tables import sentences_of
from plain_scorer import term_value
from support import run_on

QUICK = {"stability__pairs": 3, "stability__shuffles": 0, "duplicates__resamples": 4}
QUICK |= {"holdout__size": 0.2, "cv__folds": 3, "cv__refit": False}
DAYS = pd.date_range("2020-01-01", periods=1400)


def years(*dates):
    return in_years(np.array(dates, dtype="datetime64[s]"))


@pytest.fixture(scope="module")
def table():
    """A rising level, a peak in summer, a closed Christmas, and weekends that offers lift more."""
    rng = np.random.default_rng(0)
    offer = rng.choice(["no", "yes"], len(DAYS), p=[0.7, 0.3])
    y = 100 + np.arange(len(DAYS)) / 40 - 15 * np.cos(2 * np.pi * DAYS.day_of_year / 365)
    y += (DAYS.day_of_week == 5) * (10 + 20 * (offer == "yes")) - 8 * (DAYS.day_of_week == 0)
    y -= 60 * ((DAYS.month == 12) & (DAYS.day == 25))
    return pd.DataFrame({"date": DAYS, "offer": offer, "y": y + rng.normal(0, 2, len(DAYS))})


@pytest.fixture(scope="module")
def report(table):
    return run_on("report", table, data__link="identity", **QUICK)


def derived(rows):
    """Return the rows as the saved model's terms read them."""
    dates = pd.DatetimeIndex(rows.date)
    columns = {
        "date (level)": in_years(dates.to_numpy()),
        "date (time of year)": [date.replace(year=2000).day_of_year for date in dates],
        "date (day of month)": dates.day,
        "date (weekday)": dates.strftime("%a"),
        "offer": rows.offer.to_numpy(),
    }
    return pd.DataFrame(columns)


def model_effect(saved, training, column, value):
    """Return the mean fit with one column at a value, less its mean over that column's values."""
    terms = [term for term in saved["terms"] if column in columns_of(term)]

    def mean_fit(values):
        rows = training.assign(**{column: values}).to_dict("records")
        return np.mean([sum(term_value(saved, term, row) for term in terms) for row in rows])

    rng = np.random.default_rng(0)
    return mean_fit(value) - mean_fit(rng.permutation(training[column].to_numpy()))


@pytest.mark.parametrize(
    ("first", "last", "title", "ticks"),
    [
        ("1949-01-01", "1960-12-01", "date", ["1950", "1955", "1960"]),
        ("2011-08-17", "2012-11-30", "date", ["Sep 2011", "Jan 2012", "May 2012", "Sep 2012"]),
        ("2023-12-20", "2024-01-10", "date, 2023 to 2024", ["25 Dec", "1 Jan", "8 Jan"]),
        ("2024-03-05T04", "2024-03-05T20", "date, 5 Mar 2024", ["06:00", "12:00", "18:00"]),
    ],
)
def test_dates_have_ticks_in_the_unit_that_their_span_needs(first, last, title, ticks):
    axis = calendar_axis("date", "level", years(first, last))
    assert axis.title == title
    assert [tick.text for tick in Scale.of(axis).ticks(4)] == ticks


def test_a_month_has_its_tick_on_its_first_day():
    scale = Scale.of(calendar_axis("", "time of year", np.array([1.0, 366.0])))
    ticks = {text: place for place, text in scale.ticks(4)}
    assert list(ticks) == ["Jan", "Apr", "Jul", "Oct"]
    assert ticks["Jul"] == pytest.approx(scale.place(pd.Timestamp("2000-07-01").day_of_year))


@pytest.mark.parametrize("part", ["level", "time of year", "weekday"])
def test_each_part_of_time_is_stated_as_the_saved_model_has_it(part, report, table):
    training = derived(table[: report.summary["rows"]["train"]])
    page = sentences_of(report._repr_html_())
    text = " ".join(sentence for heading, sentence in page if heading == f"The {part}")
    stated = re.findall(r"((?:\d+ )?[A-Z]\w\w(?: \d{4})?) \(([-+][\d.]+)\)", text)
    assert len(stated) == text.count("(") >= 2
    column = f"date ({part})"
    saved = report.model.to_dict()
    for place, effect in stated:
        if part != "weekday":
            date = pd.Timestamp(place if part == "level" else f"{place} 2000")
            place = derived(pd.DataFrame({"date": [date], "offer": "no"}))[column][0]
        expected = model_effect(saved, training, column, place)
        if f"({effect})" in text.partition("Against the days nearby")[2]:
            days = range(place - 7, place + 8)
            expected -= np.median([model_effect(saved, training, column, day) for day in days])
        assert float(effect) == pytest.approx(expected, abs=0.15)
    true_story = {
        "level": r"It starts at 1 Jan 2020 \(-1\S+ and ends at 24 Jan 2023 \(\+1\S+\.$",
        "time of year": r"peaks near \d+ Ju.* near \d+ (Jan|Dec).* (on 25|near 2\d) Dec \(-\S+$",
        "weekday": r"highest is Sat .* lowest Mon",
    }
    assert re.search(true_story[part], text)


def test_a_long_history_is_drawn_as_whole_weeks_and_its_close_up_as_it_is(report, table):
    origin = report.summary["rows"]["train"]
    overview, close_up = charts_of(report.outcome.cv)["history"].panels
    marks = {mark.name: mark for mark in overview.marks}
    weeks = table.y.groupby((table.index - origin) // 7).agg(["mean", "size"]).query("size == 7")
    assert_allclose(marks["actual"].y, weeks["mean"])
    assert marks["forecast"].x.min() > marks["held-out rows begin"].x[0]

    marks = {mark.name: mark for mark in close_up.marks}
    new = table[origin : origin + len(marks["forecast"].y)]
    predicted = report.model.predict(new).tables["predictions"]
    assert_allclose(marks["forecast"].y, predicted["prediction"])
    assert_allclose(marks["90% interval"].y[: len(new)], predicted["low"])


def test_a_history_of_plain_numbers_with_nothing_held_out_has_no_forecast():
    gaps = np.full(600, np.nan)
    columns = dict.fromkeys(["predicted", "naive", "low", "high"], gaps)
    columns |= {"unit": np.full(600, "", object), "held_out": np.zeros(600, bool)}
    history = History.of(columns | {"time": np.arange(600.0), "actual": np.arange(600.0)}, "")
    thinned = history.thinned()
    assert not thinned.has_forecast and len(thinned.times) <= 501
    assert_allclose(thinned.values["actual"], thinned.times)


def test_dated_noise_gets_no_picture_of_a_level_or_a_season():
    noise = pd.DataFrame({"date": DAYS[:500], "y": np.random.default_rng(0).normal(size=500)})
    page = run_on("report", noise, **QUICK)._repr_html_()
    assert "The history, and the forecast" in page and "What time does" not in page


def test_thousands_of_units_stay_small_and_the_one_that_moves_is_drawn():
    times = ShapeAxis("date (level)", np.linspace(2020, 2023, 40), [], slice(0, 40), "level")
    shops = ShapeAxis("shop", np.zeros(0), [f"s{k}" for k in range(2000)], slice(0))
    values = np.zeros((2000, 40))
    values[1234] = np.linspace(-1, 1, 40)
    shares = np.full(values.shape, 1 / values.size)
    shape = Shape("shop*date (level)", "", [], [shops, times], values, shares, 1.0)
    listed = shapes_table([shape])
    assert len(listed["at"]) == MOST_CELLS
    assert listed["second_at"][0].startswith("2020-01-01")
    term = Interaction.of(shape)
    assert term.suits_lines
    assert "shop = s1234" in [mark.name for mark in term.panels(Axis())[0].marks]
    assert_allclose(averaged_effect([shape], "date (level)").values, values[1234] / 2000)


def test_weekday_by_hour_has_a_line_for_each_day_in_order():
    hours = ShapeAxis("date (hour)", np.arange(24.0), [], slice(0, 24), "hour")
    days = ShapeAxis("date (weekday)", np.zeros(0), list(WEEKDAYS), slice(0), "weekday")
    values = np.random.default_rng(0).normal(size=(7, 24))
    shape = Shape("term", "", [], [days, hours], values, np.ones((7, 24)), 1.0)
    (panel,) = Interaction.of(shape).panels(Axis())
    assert tuple(mark.name for mark in panel.marks if mark.name) == WEEKDAYS
    assert [tick.text for tick in panel.x_scale.ticks(4)] == ["00:00", "06:00", "12:00", "18:00"]
