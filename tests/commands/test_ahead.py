"""Predicting with a dated model: the times ahead, and tables of later dates."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx
from regx.model.schema import model_text

from support import kinds, run_on

QUICK = {"cv.folds": 2, "models": {"additive": {"order": 1, "alphas": [1]}}}


def daily(**options):
    settings = {f"data.options.{key}": value for key, value in options.items()}
    return regx.run("cv", "retail-daily", QUICK | settings | {"data.link": "log"}).model


@pytest.fixture(scope="module")
def stores():
    return daily()


@pytest.fixture(scope="module")
def promoted():
    return daily(days=150, promotions=True)


def rising(times, **settings):
    """A model of a series that rises by 1 at each of these times."""
    table = pd.DataFrame(times)
    table["y"] = np.arange(len(table)) + np.random.default_rng(0).normal(0, 0.1, len(table))
    return run_on("cv", table, cv__time=next(iter(times)), **QUICK, **settings).model


def rows_of(result):
    return pd.DataFrame(result.tables["predictions"])


def saved(model, path, **changes):
    path.write_text(model_text(model.to_dict() | changes))
    return path


def test_the_times_ahead_are_scored_as_a_table_of_them_is(stores):
    result = stores.predict(ahead=2, explain=True)
    rows = rows_of(result)
    assert list(rows)[:5] == ["date", "store", "prediction", "low", "high"]
    assert rows.date.tolist() == ["2024-12-16", "2024-12-17"] * 3
    assert rows.store.tolist() == np.repeat(["centre", "harbour", "station"], 2).tolist()
    by_table = rows_of(stores.predict(rows[["store", "date"]], explain=True))
    pd.testing.assert_frame_equal(rows, by_table)
    assert "from 2024-12-16 to 2024-12-17, for each of 3 units" in str(result)


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (pd.date_range(end="2023-12-31", periods=40, freq="ME"), ["2024-01-31", "2024-02-29"]),
        (pd.date_range(end="2023-10-01", periods=40, freq="QS"), ["2024-01-01", "2024-04-01"]),
        (pd.date_range(end="2023-12-31", periods=40, freq="W"), ["2024-01-07", "2024-01-14"]),
        (pd.bdate_range(end="2024-01-04", periods=40), ["2024-01-05", "2024-01-08"]),
        (
            pd.date_range(end="2024-01-04 22:00", periods=40, freq="h"),
            ["2024-01-04 23:00", "2024-01-05 00:00"],
        ),
        (
            pd.date_range(end="2024-01-04 08:00", periods=40, freq="250ms"),
            ["2024-01-04 08:00:00.250", "2024-01-04 08:00:00.500"],
        ),
        (np.arange(1981, 2021), ["2021", "2022"]),
        (np.arange(40) / 10, ["4", "4.1"]),
    ],
    ids=["month ends", "quarters", "weeks", "business days", "hours", "4 Hz", "years", "tenths"],
)
def test_the_next_times_keep_the_step_of_training(times, following):
    is_number = isinstance(times, np.ndarray)
    rows = rows_of(
        rising({"when": times}, data__numeric=["when"] if is_number else []).predict(ahead=2)
    )
    assert rows.when.tolist() == following
    assert rows["flags"].tolist() == ["", ""]


@pytest.mark.parametrize(
    ("forms", "following"),
    [
        ({"year": "%Y", "month": "%m"}, [["2023", "12"], ["2024", "01"]]),
        ({"year": "%Y", "month": "%B"}, [["2023", "December"], ["2024", "January"]]),
        ({"date": "%Y%m%d"}, [["20231201"], ["20240101"]]),
    ],
)
def test_the_next_times_are_in_the_columns_of_training(forms, following):
    months = pd.date_range(end="2023-11-01", periods=40, freq="MS")
    model = rising({name: months.strftime(form) for name, form in forms.items()})
    rows = rows_of(model.predict(ahead=2))
    assert rows[list(forms)].to_numpy().tolist() == following
    assert_allclose(rows.prediction, [40, 41], atol=0.5)
    gap = rows_of(model.predict(rows[list(forms)].mask(rows.line == 1, axis=0)))
    assert gap["flags"].tolist() == [f"imputed: {' and '.join(forms)}", ""]


def test_new_dates_are_read_day_first_if_trainings_were():
    model = rising({"date": pd.date_range(end="2024-03-01", periods=40).strftime("%d/%m/%Y")})
    by_order, in_iso = (model.predict({"date": [cell]}) for cell in ("02/03/2024", "2024-03-02"))
    assert rows_of(by_order).prediction[0] == rows_of(in_iso).prediction[0]


def test_a_count_of_steps_far_ahead_is_no_placeholder():
    result = rising({"step": np.arange(1, 41)}, data__numeric=["step"]).predict(ahead=1000)
    assert result.summary["rows"] == {"read": 1000, "flagged": 0}
    assert [finding["kind"] for finding in result.summary["findings"]] == ["untested_distance"]


def test_a_model_with_no_term_in_the_date_needs_none_and_still_goes_ahead():
    months = pd.date_range(end="2023-11-01", periods=40, freq="MS")
    table = pd.DataFrame({"date": months.repeat(2), "store": ["north", "south"] * 40})
    table["y"] = np.tile([10, 20], 40) + np.tile([0.1, -0.1, -0.1, 0.1], 20)
    model = run_on("cv", table, cv__time="date", **QUICK).model
    undated = rows_of(model.predict({"store": ["north", "south"]}))
    rows = rows_of(model.predict(ahead=1))
    assert rows.date.tolist() == ["2023-12-01"] * 2
    assert_allclose(rows.prediction, undated.prediction)


def test_other_columns_are_named_and_a_template_has_blanks_for_them(cli, promoted, tmp_path):
    path = saved(promoted, tmp_path / "model.json")
    refused = cli("predict", path, "--ahead", 2, "-o", "out.csv")
    assert refused.code == 2
    assert all(words in refused.err for words in ("needs promotion", "--template", "--drop"))

    assert "Fill in promotion" in cli("predict", path, "--ahead=2", "--template", "-oplan.csv").err
    plan = pd.read_csv("plan.csv")
    pd.testing.assert_frame_equal(plan, pd.DataFrame(promoted.template(2)), check_dtype=False)
    assert plan.shape == (6, 3)
    assert plan.promotion.isna().all()
    plain, on_offer = (rows_of(promoted.predict(plan.assign(promotion=k))) for k in (0, 1))
    assert_allclose(on_offer.prediction / plain.prediction, 1.25, rtol=0.06)


def test_the_command_writes_the_forecast_in_the_format_asked_for(cli, stores, tmp_path):
    path = saved(stores, tmp_path / "model.json")
    summary = json.loads(cli("predict", path, "--ahead", 3, "-o", "f.parquet", "--json").out)
    assert summary["ahead"] == {"times": 3, "units": 3, "first": "2024-12-16", "last": "2024-12-18"}
    assert_allclose(pd.read_parquet("f.parquet").high, rows_of(stores.predict(ahead=3)).high)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--ahead", 0], "from 1 to 100,000, but is 0"),
        (["--ahead", -3], "from 1 to 100,000, but is -3"),
        (["--ahead", 10**30], "from 1 to 100,000"),
        (["new.csv", "--ahead", 3], "given both"),
        ([], "a table of rows to score, or --ahead"),
        (["--template"], "goes with --ahead"),
    ],
)
def test_a_bad_request_is_refused(cli, stores, tmp_path, arguments, said):
    outcome = cli("predict", saved(stores, tmp_path / "model.json"), *arguments, "-o", "out.csv")
    assert (outcome.code, said in outcome.err) == (2, True)
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("changes", "ahead", "said"),
    [
        ({}, 2.5, "whole number"),
        ({}, True, "whole number"),
        ({"units": [[f"store {k}"] for k in range(2000)]}, 6000, "ask for 5,000 or fewer"),
        ({"step": {"is_date": True, "length": 3e7, "months": 12}}, 9000, "past the year 9999"),
        ({"last": 1e300}, 1, "damaged|year 9999"),
        ({"last": -1e300}, 1, "damaged|year 9999"),
        ({"last": "today"}, 1, "damaged"),
        ({"units": [["a", "b"]]}, 1, "damaged"),
        ({"step": {"is_date": True, "length": 0}}, 1, "damaged"),
        (None, 1, "train again with --time"),
    ],
)
def test_a_forecast_that_cannot_be_made_is_refused(stores, tmp_path, changes, ahead, said):
    forecast = None if changes is None else stores.to_dict()["forecast"] | changes
    with pytest.raises(regx.RegxError, match=said):
        regx.load_model(saved(stores, tmp_path / "m.json", forecast=forecast)).predict(ahead=ahead)


@pytest.mark.parametrize("damage", [{"cycles": ["fortnight"]}, {"column": 3}, {"governs": None}])
def test_a_damaged_calendar_is_refused(stores, tmp_path, damage):
    steps = [step | damage for step in stores.to_dict()["steps"]]
    with pytest.raises(regx.RegxError, match="is damaged"):
        regx.load_model(saved(stores, tmp_path / "model.json", steps=steps))


@pytest.mark.parametrize("start", ["2025-02-01", "2045-02-01"])
def test_a_later_month_is_no_drift_and_has_no_flag(stores, start):
    dates = pd.DataFrame({"date": pd.date_range(start, periods=28)})
    table = dates.merge(pd.DataFrame({"store": ["centre", "harbour", "station"]}), how="cross")
    result = stores.predict(table)
    assert (result.summary["drift"], result.summary["rows"]["flagged"]) == ([], 0)
    assert not kinds(result).keys() & {"drift", "far_values"}
    assert rows_of(result).date[0] == start


def test_a_date_that_is_missing_or_early_is_flagged_once(stores):
    table = {"date": ["5 Jan 2025", None, "soon", "5 Jan 2015"], "store": ["centre"] * 4}
    with pytest.raises(regx.RegxError, match='column "date": "soon" is not a date'):
        stores.predict(table)
    result = stores.predict(table, coerce=["date"])
    rows = rows_of(result)
    assert rows["flags"].tolist() == ["", *["imputed: date"] * 2, "outside range: date (level)"]
    assert rows.date.tolist() == ["5 Jan 2025", "", "soon", "5 Jan 2015"]
    assert result.summary["flags"]["imputed"] == {"date": 2}
    with pytest.raises(regx.RegxError, match='"date": every cell is empty'):
        stores.predict({"date": [""] * 20, "store": ["centre"] * 20})


def test_reasons_give_a_date_in_words(stores):
    rows = rows_of(stores.predict({"date": ["2025-12-20"], "store": ["harbour"]}, explain=True))
    assert set(rows.filter(like="reason").iloc[0]) == {
        "date (weekday)=Sat",
        "date (time of year)=20 Dec",
        "date (level)=20 Dec 2025",
    }
