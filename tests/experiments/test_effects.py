"""Effects with their intervals, and prediction intervals that follow the prediction."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import regx
from regx.table.formats import delimited

from support import correlated_data, family_columns, mixed_columns, real_table, run_on


@pytest.fixture
def run(tmp_path):
    def on_frame(frame, command="effects", **keys):
        path = tmp_path / "t.csv"
        pd.DataFrame(frame).to_csv(path, index=False)
        return run_on(command, path, **{"models": "lasso"} | keys)

    return on_frame


def effects(result):
    return pd.DataFrame(result.tables["effects"]).set_index("feature")


def numbers(rows=400, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=2 * frame.x0 - frame.x1 + rng.normal(size=rows) * np.exp(frame.x2 / 2))


SPLITS = {
    "groups": ({"cv__group": "unit"}, "cluster", {"groups": np.arange(400) // 10}),
    "times": (
        {"cv__time": "unit"},
        "hac-groupsum",
        {"time": np.arange(400) // 10, "maxlags": 4, "use_correction": "hac"},
    ),
}


@pytest.mark.parametrize("split", [None, *SPLITS])
@pytest.mark.parametrize("weighted", [False, True])
def test_sandwich_errors_match_statsmodels(run, split, weighted):
    frame = numbers()
    weights = np.random.default_rng(1).lognormal(size=400) if weighted else np.ones(400)
    keys, kind, options = SPLITS.get(split, ({}, "HC3", None))
    more = {"w": weights} | ({"unit": np.arange(400) // 10} if split else {})
    ours = effects(run(frame.assign(**more), data__weights="w", **keys))
    model = sm.WLS(frame.y, sm.add_constant(frame.drop(columns="y")), weights)
    theirs = model.fit(cov_type=kind, cov_kwds=options)
    assert_allclose(ours.estimate, theirs.params[1:], rtol=1e-9)
    assert_allclose(ours.standard_error, theirs.bse[1:], rtol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_other_families_match_statsmodels_and_give_ratios(run, family):
    frame = pd.DataFrame(family_columns(family, 900)).drop(columns="town")
    unit = np.arange(900) % 90
    ours = effects(run(frame.assign(unit=unit), data__family=family, cv__group="unit"))
    link = {"link": sm.families.links.Log()} if family == "gamma" else {}
    kind = getattr(sm.families, family.title())(**link)
    model = sm.GLM(frame.y, sm.add_constant(frame.drop(columns="y")), kind)
    start = model.fit(tol=1e-13).params
    theirs = model.fit(start, method="newton", cov_type="cluster", cov_kwds={"groups": unit})
    assert_allclose(ours.ratio, np.exp(theirs.params[1:]), rtol=1e-6)
    assert_allclose(ours.standard_error, theirs.bse[1:], rtol=1e-6)


def test_levels_are_given_against_the_commonest_and_tiny_ones_get_no_number(run):
    frame = pd.DataFrame(mixed_columns())
    frame["town"] = frame.town.where(frame.town.isin(["north", "south"]), "west")
    frame.loc[0, "town"] = "lone"
    estimated = effects(run(frame))
    south = estimated.loc["town=south"]
    assert south.reference == "north" and south.low < 4 < south.high < 5
    assert (
        np.isnan(estimated.estimate["town=lone"]) and "too few rows" in estimated.note["town=lone"]
    )
    assert estimated.low["age (missing)"] < 0 < estimated.high["age (missing)"]


@pytest.mark.parametrize("model", ["lasso", "additive"])
def test_parts_carry_a_total_and_copies_have_only_a_joint_effect(run, model):
    frame = numbers().eval("total = x0 + x3").eval("twin = 10 * x1").round({"twin": 1})
    estimated = effects(run(frame, models=model))
    per_unit = estimated.estimate / (estimated["to"] - estimated["from"]).fillna(1)
    assert "is made of x0 and x3" in estimated.note["total"]
    assert estimated.note["x1"] == "cannot be told apart from twin"
    assert_allclose(per_unit[["x0", "x1 / twin (together)"]], [2, -1], atol=0.2)


def test_a_category_that_holds_another_cannot_be_told_apart(run):
    town = np.random.default_rng(2).choice(list("abcd"), 400)
    estimated = effects(run(numbers().assign(town=town, coast=np.where(town < "c", "wet", "dry"))))
    assert set(estimated.note[estimated.column == "coast"]) == {
        "cannot be told apart from town, which carries its effect"
    }
    assert estimated.estimate[estimated.column == "town"].count() == 3


def test_a_level_with_no_events_has_no_odds_ratio(run):
    frame = pd.DataFrame(family_columns("binomial", 900))
    frame.loc[frame.index[frame.y == 0][:40], "town"] = "calm"
    estimated = effects(run(frame))
    assert "no finite value" in estimated.note["town=calm"]
    assert estimated.estimate.drop("town=calm").notna().all()


def test_a_curve_is_tested_whole_and_its_band_follows_the_truth(run):
    frame = numbers(1500).eval("y = y + x3 ** 2")
    result = run(frame, models="additive")
    band = pd.DataFrame(result.tables["bands"]).query("column == 'x3'")
    truth = band["at"] ** 2 - np.mean(band["at"] ** 2)
    assert np.mean((band.low < truth) & (truth < band.high)) >= 0.8
    assert np.median(band.high - band.low) < 0.8
    tests = pd.DataFrame(result.tables["tests"]).set_index("name").p_value
    assert tests["x3"] < 1e-9 and min(tests["x2"], effects(result).p_value["x3"]) > 0.01


def test_with_more_columns_than_rows_real_effects_are_found_and_covered(run):
    result = run(numbers(120, 150))
    estimated = effects(result)
    truth = np.append([2, -1], np.zeros(148))
    assert result.summary["method"] == "debiased_lasso"
    assert np.mean((estimated.low < truth) & (truth < estimated.high)) > 0.9
    assert list(estimated.index[estimated.p_adjusted < 0.01]) == ["x0", "x1"]


@pytest.mark.parametrize("keys", [{}, {"cv__group": "unit", "models": "additive"}])
def test_streamed_effects_equal_those_in_memory(run, monkeypatch, keys):
    frame = numbers(1500).assign(unit=np.arange(1500) % 70)
    held = effects(run(frame, **keys))
    monkeypatch.setattr("regx.engine.plan.STREAM_CELLS", 0)
    monkeypatch.setattr(delimited, "PART_BYTES", 30_000)
    assert_allclose(effects(run(frame, **keys))[["low", "high"]], held[["low", "high"]], atol=1e-7)


def test_a_square_foot_of_first_floor_carries_its_whole_effect():
    keys = {"data.target": "SalePrice", "models": "lasso"}
    estimated = effects(regx.run("effects", real_table("ames.csv"), keys))
    assert 35 < estimated.estimate["1st Flr SF"] < 65 and estimated.p_value["1st Flr SF"] < 1e-4
    assert "1st Flr SF" in estimated.note["Gr Liv Area"]


def test_a_frequent_group_that_fails_its_test_is_not_stable(run):
    x, y = correlated_data(300, 12, seed=0)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    summary = run(frame, "stability", stability__alpha=1e-4, stability__shuffles=0).summary
    groups = pd.DataFrame(summary["groups"])
    assert groups.frequency.min() > summary["cutoff"] and 3 <= groups.selected.sum() <= 6
    assert list(groups.selected) == list(groups.p_value <= summary["error_bound"] / 12)


@pytest.mark.parametrize("level", [0.9, 0.7])
def test_the_prediction_interval_holds_in_every_fifth(tmp_path, level):
    rng = np.random.default_rng(0)
    size = rng.uniform(1, 100, 13_000)
    frame = pd.DataFrame({"size": size, "y": 10 * size * np.abs(rng.normal(1, 0.25, 13_000))})
    path = tmp_path / "t.csv"
    frame[:3000].to_csv(path, index=False)
    regx.run("cv", path, {"data.target": "y", "interval.level": level}, out=tmp_path)
    rows = regx.load_model(tmp_path / "cv/model.json").predict(frame[3000:]).tables["predictions"]
    held = frame.y[3000:].between(rows["low"], rows["high"])
    assert_allclose(
        held.groupby(pd.qcut(rows["prediction"], 5, labels=False)).mean(), level, atol=0.05
    )
    assert rows["low"].min() >= 0


def test_a_named_group_gets_one_joint_test(run):
    groups = {"none": [], "real": ["x0", "x1"], "idle": ["x2", "x3"]}
    tests = pd.DataFrame(run(numbers(), features__groups=groups).tables["tests"]).set_index("name")
    assert tests.p_value["real"] < 1e-9 < 0.01 < tests.p_value["idle"]
