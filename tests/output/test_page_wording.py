"""What the page says in words agrees with the table, the saved model and its own figures."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import regx

from support import family_columns, kinds, real_table, run_on

QUICK = {"stability__pairs": 10, "stability__shuffles": 1, "duplicates__resamples": 4}


def report(table, **settings):
    return run_on("report", table, **QUICK | {"holdout__size": 0.2} | settings)


def answer(result):
    return " ".join(result.summary["answer"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_share_of_a_curves_gaps_is_that_of_the_table(rng):
    x, rooms = rng.normal(size=1000), rng.integers(0, 3, 1000).astype(float)
    y = np.sin(2 * x) + rooms + rng.normal(0, 0.3, 1000)
    rooms[:5] = np.nan
    result = report(pd.DataFrame({"x": x, "rooms": rooms, "y": y}))
    assert "rooms missing 0.5%" in " ".join(re.sub("<.*?>", " ", result._repr_html_()).split())


def test_an_effect_on_a_chance_is_in_points_over_the_rows_however_they_differ(rng):
    plan, calls = rng.random(3000) < 0.1, rng.normal(size=3000)
    churn = rng.random(3000) < expit(-2.5 + plan * (2 + 4 * np.tanh(3 * calls)))
    table = pd.DataFrame({"plan": np.where(plan, "yes", "no"), "calls": calls, "y": churn})
    page = report(table)._repr_html_()
    stated = re.search(
        r"plan = yes, against no, .*? is (\d+) points higher .*? that is (\d+)%", page
    )
    assert int(stated[1]) == pytest.approx(100 * (churn[plan].mean() - churn[~plan].mean()), abs=4)
    assert int(stated[2]) == pytest.approx(100 * churn[plan].mean(), abs=4)


def test_two_coordinates_act_together_and_are_compared_where_rows_are(rng):
    north = rng.uniform(0, 10, 3000)
    east = -north + rng.normal(0, 1, 3000)
    y = -2 * (north + east) + 0.4 * north * (north + east) + 0.2 * north + rng.normal(size=3000)
    text = answer(report(pd.DataFrame({"north": north, "east": east, "y": y})))
    assert "north and east act together" in text and "moving along" not in text
    stated = re.search(r"An extra 1 in north, .*? goes with ([\d.]+) higher y", text)
    assert float(stated[1]) == pytest.approx(0.2, abs=0.06)


def test_a_year_is_not_compared_at_a_fixed_count_of_days(rng):
    day = np.arange(730)
    y = 40 * (day >= 365) - day / 20 + rng.normal(size=730)
    table = pd.DataFrame({"day": day, "second": 1 * (day >= 365), "y": y})
    text = answer(report(table, models="lasso", cv__detect_time=False))
    stated = re.search(
        r"day at 547, against 182, with second moving along, goes with (\S+) hi", text
    )
    assert float(stated[1]) == pytest.approx(y[365:].mean() - y[:365].mean(), abs=0.5)


def test_a_spike_is_no_headline(rng):
    x = rng.uniform(0, 100, 20_000)
    y = 3 * (np.abs(x - 62.3) < 1.2) + rng.normal(size=20_000)
    result = report(pd.DataFrame({"x": x, "y": y}), cv__folds=2)
    assert result.tables["drivers"]["evidence"].tolist() == ["clear"]
    assert not re.search(r"x at 6\d", answer(result))


def test_a_headline_that_the_model_ignores_says_so_at_once(rng):
    table = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    table["y"] = 3 * table.a + 0.1 * table.b + rng.normal(size=3000)
    sentences = report(table, models={"lasso": {"alphas": 0.5}}).summary["answer"]
    (of_b,) = (k for k, text in enumerate(sentences) if " in b goes with" in text)
    assert sentences[of_b + 1] == "The saved model does not use b: the penalty leaves it out."


def test_a_column_whose_gaps_alone_matter_is_not_said_to_have_a_clear_effect(rng):
    a, test, skipped = *rng.normal(size=(2, 1000)), rng.random(1000) < 0.2
    y = a + skipped + rng.normal(size=1000)
    table = pd.DataFrame({"a": a, "test": np.where(skipped, np.nan, test), "y": y})
    result = report(table, models="lasso")
    page = result._repr_html_()
    assert "Of 2 columns, 1 has a clear effect." in page
    assert "Of test, only the gaps have a clear effect." in page
    assert "test (only its gaps or special values)" in result.summary["effects"]["conclusions"][0]


def test_a_verdict_claims_no_win_that_the_typical_error_denies(rng):
    rare = rng.random(2000) < 0.02
    y = 100 + rng.normal(0, 10, 2000) + 60 * rare
    y[1600:] += 25 * (1 - rare[1600:] * 1.5)
    table = pd.DataFrame({"rare": 1 * rare, "y": y, "train": np.arange(2000) < 1600})
    result = report(table, holdout__train_column="train", holdout__size=None, models="lasso")
    error, guess = map(float, re.search(r"off by (\S+), against (\S+)", answer(result)).groups())
    assert error >= guess
    assert result.summary["verdict"] in ("unproven", "check_first")


def test_a_verdict_denies_no_win_that_the_typical_error_shows(rng):
    x = rng.normal(size=1000)
    y = 50 + 5 * x + rng.normal(0, 2, 1000) + np.where(np.arange(1000) < 2, [150, -150] * 500, 0)
    table = pd.DataFrame({"x": x, "y": y, "train": np.arange(1000) < 200})
    settings = {"holdout__size": None, "data__target_range": [None, None]}
    result = report(table, holdout__train_column="train", **settings)
    assert result.summary["cv"]["baselines"]["mean"]["tied"]
    assert result.summary["verdict"] == "unproven"
    assert "It beats guessing the mean by its typical error on the held-out rows" in answer(result)


def test_a_small_test_does_not_hide_that_guessing_wins_in_the_folds(rng):
    x = np.append(4.0, rng.uniform(0, 1, 63))
    y = np.exp(4 * np.minimum(x, 1) + rng.normal(0, 0.1, 64))
    table = pd.DataFrame({"x": x, "y": y, "train": np.arange(64) < 51})
    settings = {"data__transform": "log", "holdout__train_column": "train", "models": ["ridge"]}
    result = report(table, **settings)
    performance = result.outcome.performance
    assert performance.error < 0.9 * performance.guess_error
    assert performance.fold_error > performance.fold_guess_error
    assert result.summary["verdict"] != "usable"


def test_errors_beside_a_rate_are_said_to_be_in_each_rows_count(rng):
    x, years = rng.normal(size=600), rng.uniform(20, 60, 600)
    table = pd.DataFrame({"x": x, "years": years, "y": rng.poisson(years * np.exp(x / 2))})
    assert "in a row's y is acceptable" in answer(report(table, data__exposure="years"))


def test_an_interval_that_runs_off_its_chart_is_marked(rng):
    level = np.array(["rare"] * 4 + ["a", "b"] * 498)
    y = 0.5 * (level == "b") + rng.normal(size=1000) * np.where(level == "rare", 5, 1)
    page = report(pd.DataFrame({"c": level, "y": y}), models="lasso")._repr_html_()
    assert '<i class="runs-on' in page and "An arrow marks an interval" in page


def test_an_odd_cell_is_not_met_with_a_command_that_drops_its_column(rng):
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "y"])
    table.loc[5, "a"] = 1234.5
    assert kinds(run_on("check", table))["extreme_values"]["fix"] is None


def test_the_baseline_with_an_offset_is_called_so():
    table = pd.DataFrame(family_columns("poisson", 400))
    settings = {"data__family": "poisson", "data__offset": "years", "models": "lasso"}
    result = report(table.assign(years=np.log(table.years)), **settings)
    assert "guessing the offset alone" in answer(result)
    assert "guessing the mean" not in result._repr_html_()


def test_a_row_that_is_predicted_almost_perfectly_is_no_slip():
    a, b = np.random.default_rng(1).normal(size=(2, 400)).round(2)
    table = pd.DataFrame({"a": a, "b": b, "y": 1 * (a + b > 0.005)})
    result = run_on("cv", table, holdout__size=0.2, models="lasso")
    assert result.tables["worst_rows"]["share_of_error"][0] > 0.25
    assert "dominant_row" not in kinds(result)


def test_duplicates_says_that_it_leaves_the_additive_model_out():
    result = regx.run("duplicates", "retail", {"models": "additive", "duplicates.resamples": 4})
    assert "no_additive_duplicates" in kinds(result)


def test_a_column_that_every_half_keeps_is_never_said_to_be_dropped():
    result = report(real_table("glass.csv"), data__target="type", cv__folds=2)
    drivers = pd.DataFrame(result.tables["group_drivers"])
    always = set(drivers.name[drivers.frequency == 1])
    dropped = re.findall(r"does not always keep (.*?)\.", answer(result))
    assert "Al" in always
    assert always.isdisjoint(re.split(r", | and ", " and ".join(dropped)))


def test_levels_and_periods_that_are_far_off_are_findings():
    settings = {"data__target": "cnt", "data__drop": ["casual", "registered"]}
    result = report(real_table("bike_day.csv"), **settings, models="ridge")
    assert {"biased_levels", "biased_periods"} <= kinds(result).keys()
    assert "found nothing" not in answer(result)
