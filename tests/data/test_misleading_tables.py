"""Tables whose values, labels or order would mislead a default run, on six seeds each."""

import numpy as np
import pandas as pd
import pytest

import regx

from support import kinds


@pytest.fixture(params=range(6), ids=lambda seed: f"seed {seed}")
def rng(request):
    return np.random.default_rng(request.param)


def normals(rng, rows, count):
    return pd.DataFrame(rng.normal(size=(rows, count)).round(3)).add_prefix("x")


def run(command, table, **settings):
    keys = {key.replace("__", "."): value for key, value in settings.items()}
    return regx.run(command, table, {"data.target": "y"} | keys)


def scored(result, table):
    return pd.DataFrame(result.model.predict(table).tables["predictions"])


def new_error(result, table):
    return result.model.predict(table).summary["errors"]["rmse"]


@pytest.mark.parametrize("models", [None, "lasso"])
def test_each_special_value_has_an_effect_of_its_own(rng, models):
    months = rng.choice([-7, -8, np.nan, *range(80)], 3000, p=[0.2, 0.2, 0.1, *[0.5 / 80] * 80])
    chance = np.select([months == -7, months == -8, np.isnan(months)], [0.05, 0.8, 0.25], 0.45)
    table = normals(rng, 3000, 1).assign(months=months, y=1 * (rng.random(3000) < chance))
    new = pd.DataFrame({"months": [-7, -8, np.nan], "x0": 0.0})
    rows = scored(run("cv", table, models=models), new)
    assert rows.prediction.tolist() == pytest.approx([0.05, 0.8, 0.25], abs=0.07)
    assert rows["flags"].tolist()[:2] == ["special value: months"] * 2


def test_a_far_dose_is_not_merged_with_the_gaps(rng):
    table = normals(rng, 1600, 2).assign(dose=rng.choice([0, 1, 2, 3, 4, 5, 100.0], 1600))
    table["y"] = 50 * table.dose / (table.dose + 5) + 2 * table.x0 + rng.normal(0, 2, 1600)
    old = table[:600].copy()
    new = table[600:]
    old.loc[rng.random(600) < 0.1, "dose"] = np.nan
    assert new_error(run("cv", old), new) < 2.4


def test_mistyped_targets_are_named_and_decide_nothing(rng):
    table = normals(rng, 2000, 5)
    table["y"] = 50 + 5 * table.x0 + 3 * table.x1 + rng.normal(0, 2, 2000)
    old = table[:1000].copy()
    slips = rng.choice(1000, 3, replace=False)
    old.loc[slips, "y"] *= [10, 100, 100]
    result = run("cv", old)
    assert all(f"on row {row + 1}" in kinds(result)["stray_target"]["message"] for row in slips)
    assert result.summary["rows"]["out_of_range"] == 3
    assert result.summary["selected"]["test_rmse"] < 2.3
    assert new_error(result, table[1000:]) < 2.15


def test_listed_models_keep_mistyped_targets_and_say_so(rng):
    table = normals(rng, 300, 2).assign(y=rng.normal(50, 5, 300))
    table.loc[7, "y"] = 50_000
    result = run("check", table, models="lasso")
    assert kinds(result)["stray_target"]["severity"] == "serious"
    assert result.summary["rows"]["out_of_range"] == 0


@pytest.mark.parametrize("tail", ["lognormal", "pareto", "student", "costs", "a rare level"])
def test_a_real_long_tail_loses_no_row(rng, tail):
    table = normals(rng, 1500, 3).assign(kind=np.where(np.arange(1500) < 3, "rare", "usual"))
    table["y"] = {
        "lognormal": np.exp(5 + 0.8 * table.x0 + 1.2 * rng.normal(size=1500)),
        "pareto": rng.pareto(1, 1500),
        "student": rng.standard_t(2, 1500),
        "costs": (rng.random(1500) < 0.05) * rng.lognormal(7, 1.5, 1500),
        "a rare level": rng.normal(50, 5, 1500) * np.where(table.kind == "rare", 100, 1),
    }[tail]
    assert "stray_target" not in kinds(run("check", table))


def test_a_driver_that_the_rows_are_sorted_by_is_no_time(rng):
    table = normals(rng, 1200, 2).assign(heat=np.r_[1:201, rng.integers(1, 201, 1000)])
    table["y"] = 130 - 0.006 * (table.heat - 130) ** 2 + 2 * table.x0 + rng.normal(0, 2, 1200)
    result = run("cv", table[:200])
    assert result.summary["validation"]["kind"] == "rows"
    assert new_error(result, table[200:]) < 2.5


def test_rounded_copies_stay_with_their_originals(rng):
    rows = normals(rng, 150, 120).assign(y=rng.normal(size=150))
    table = pd.concat([rows, rows.round(2)], ignore_index=True)
    result = run("cv", table, models="lasso")
    assert "300 rows lie in 150 sets" in kinds(result)["near_copies"]["message"]
    held_out = result.tables["predictions"]["line"] - 1
    assert set(held_out[held_out < 150]) == set(held_out[held_out >= 150] - 150)


def test_repeated_measurements_cannot_give_random_labels_away(rng):
    animal = np.arange(480) // 12
    table = normals(rng, 40, 30).iloc[animal].reset_index(drop=True) + 0.3 * normals(rng, 480, 30)
    table["y"] = rng.permutation(["wild", "mutant"] * 20)[animal]
    table["tag"] = [f"{700 + 7 * k}_{row % 12}" for row, k in enumerate(animal)]
    summary = run("cv", table, models="lasso").summary
    assert summary["validation"]["kind"] == "copies"
    assert summary["selected"]["cv_log_loss"] > 0.5


@pytest.mark.parametrize("columns", [3, 10, 100])
def test_rows_that_are_near_by_chance_are_left_alone(rng, columns):
    table = normals(rng, 800, columns).round(1) + rng.integers(3, size=(800, 1)) * 8
    assert "near_copies" not in kinds(run("check", table.assign(y=table.x0 + rng.normal(size=800))))


def test_an_identifier_that_repeats_keeps_its_rows_together(rng):
    owner = rng.permutation(np.r_[np.repeat(np.arange(4), 30), 4:1884])
    table = pd.DataFrame({"owner_id": 100_000 + owner, "name": [f"n{k % 500}" for k in owner]})
    table["y"] = 130 + 1000 * (owner < 4) + rng.normal(0, 20, 2000)
    result = run("cv", table.assign(rooms=rng.integers(1, 5, 2000)), models="lasso")
    assert result.summary["validation"]["column"] == "owner_id"
    assert result.model.to_dict()["ids"] == ["owner_id"]


def test_an_unnamed_index_that_restarts_is_set_aside(rng, tmp_path):
    shops = [normals(rng, 200, 2).assign(y=np.sin(np.arange(200) / 9) + k) for k in range(4)]
    pd.concat(shops).to_csv(tmp_path / "t.csv")
    assert kinds(run("check", tmp_path / "t.csv"))["counter"]["columns"] == ["column_1"]


def test_a_product_of_columns_that_gives_the_time_away_stops_the_run(rng):
    fee = rng.uniform(20, 120, 600).round(2)
    months = rng.integers(1, 73, 600)
    paid = (fee * months * rng.normal(1, 0.03, 600)).round(2)
    table = normals(rng, 600, 2).assign(a=fee, b=paid, y=months, left=rng.integers(2, size=600))
    with pytest.raises(regx.RegxError, match="a and b together give away y"):
        run("check", table, data__event="left")
    assert list(kinds(run("check", table.drop(columns="b"), data__event="left"))) == ["family"]


def test_a_score_that_settles_most_rows_is_named(rng):
    y = rng.random(2000) < 0.28
    score = np.where(y, rng.integers(60, 100, 2000), rng.integers(1, 78, 2000))
    finding = kinds(run("check", normals(rng, 2000, 1).assign(v=score, y=y)))["nearly_exact_fit"]
    assert "v settles y with no exception where it is under 60 or over 77" in finding["message"]


@pytest.mark.parametrize("slope", [3, 8])
def test_a_strong_predictor_is_no_such_score(rng, slope):
    table = normals(rng, 2000, 2)
    table["y"] = slope * (table.x0 - 0.5) + rng.logistic(size=2000) > 0
    assert list(kinds(run("check", table))) == ["family"]


def test_a_class_that_three_columns_spell_out_stops_the_run(rng):
    parts = pd.DataFrame(rng.choice(["a", "b"], (600, 4)), columns=["line", "diet", "task", "cage"])
    table = normals(rng, 600, 10).join(parts).assign(y=parts.line + parts.diet + parts.task)
    with pytest.raises(regx.RegxError, match="line, diet and task together give away y"):
        run("check", table)


def test_an_event_column_is_named_by_its_name_or_by_the_end_of_the_study(rng):
    waits = rng.exponential(200, 500).round()
    cut = normals(rng, 500, 1).assign(v=1 * (waits < 300), y=np.minimum(waits, 300))
    assert kinds(run("check", cut))["likely_event"]["fix"] == "--event v"
    named = normals(rng, 500, 1).assign(observed=rng.integers(2, size=500), duration=waits)
    finding = kinds(run("check", named, data__target="duration"))["likely_event"]
    assert finding["fix"] == "--event observed"
    assert "likely_event" not in kinds(run("check", named.rename(columns={"duration": "y"})))


@pytest.mark.parametrize(
    ("commoner", "rarer", "positive"),
    [
        ("sick", "notsick", "sick"),
        ("smoker", "non-smoker", "smoker"),
        ("positive", "negative", "positive"),
        ("1", "2", "2"),
        ("2", "1", "1"),
        ("1", "0", "1"),
        ("1", "-1", "1"),
        ("yes", "maybe", "yes"),
        ("normal", "abnormal", "abnormal"),
    ],
)
def test_the_positive_class_is_the_one_that_says_yes_or_the_rarer(commoner, rarer, positive):
    table = normals(np.random.default_rng(0), 90, 1).assign(y=[commoner, commoner, rarer] * 30)
    assert run("check", table).summary["positive"] == positive


def test_a_finer_time_that_the_user_names_is_kept():
    year, month = np.divmod(np.arange(240) // 4, 12)
    table = pd.DataFrame({"year": 2020 + year, "month": month + 1, "half": month // 6})
    table["y"] = year + np.random.default_rng(0).normal(size=240)
    treatment = kinds(run("check", table, cv__time_within="half"))["time_order"]["treatment"]
    assert treatment["cv.time_within"] == "half"


def test_a_rare_class_among_several_is_no_obstacle():
    table = normals(np.random.default_rng(0), 150, 2)
    table["y"] = np.where(table.x0 + table.x1 * 2 > 0, "high", "low")
    table.loc[:60:2, "y"] = "other"
    table.loc[[101, 103], "y"] = "rare"
    result = run("effects", table, models="lasso")
    assert (
        "There are too few rows of rare to give effects on that." in result.summary["conclusions"]
    )


def test_a_recurring_word_in_a_short_scale_is_a_level(tmp_path):
    table = normals(np.random.default_rng(0), 300, 1).assign(y=np.arange(300) % 7)
    table.assign(grade=[9, 10, 11, 12, 9, 10, 11, 12, 12, "other"] * 30).to_csv(tmp_path / "t.csv")
    columns = pd.DataFrame(run("check", tmp_path / "t.csv").tables["columns"]).set_index("column")
    assert columns.treatment["grade"] == "5 levels"


def test_special_values_need_not_be_far_commoner_than_their_neighbours(rng):
    months = np.r_[[-7] * 160, [-8] * 40, rng.integers(80, size=1300)]
    table = normals(rng, 1500, 1).assign(m=months, y=months / 20 + rng.normal(size=1500))
    assert kinds(run("check", table))["placeholder"]["treatment"]["data.special_values"] == ["m"]


def test_large_losses_above_a_skewed_bulk_are_kept(rng):
    table = normals(rng, 2000, 2).assign(y=rng.gamma(6, 100, 2000))
    table.loc[:2, "y"] = 18_000, 42_000, 95_000
    assert "stray_target" not in kinds(run("check", table))


def test_a_status_that_is_no_outcome_is_no_event(rng):
    table = normals(rng, 300, 1).assign(status=rng.choice(["gold", "basic"], 300))
    table["duration"] = rng.exponential(200, 300)
    assert "likely_event" not in kinds(run("check", table, data__target="duration"))


def test_a_panels_numbered_units_are_a_category(rng):
    person, year = np.divmod(np.arange(800), 8)
    table = normals(rng, 800, 1).assign(nr=13 * person, year=2010 + year)
    table = table.assign(school=rng.normal(size=100)[person], y=rng.normal(size=800))
    assert kinds(run("check", table))["looks_like_codes"]["columns"] == ["nr"]
