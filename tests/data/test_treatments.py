"""Where each check acts, where it must not, and that what the user sets wins."""

import numpy as np
import pandas as pd
import pytest

import regx
from regx.data.checks import levels

import traps
from support import kinds, run_on, write_csv

ROWS = np.arange(600)
DAYS = np.datetime_as_string(np.datetime64("2022-01-01") + ROWS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def treated(tmp_path, rng):
    """Check a table of these columns and an `x` that drives y, and return the treatments."""

    def run(columns, effect=0.0, **settings):
        x = rng.normal(size=len(next(iter(columns.values()))))
        table = {"x": x, "y": 20 + x + effect + rng.normal(size=len(x))} | columns
        path = write_csv(tmp_path / "t.csv", **table)
        result = run_on("check", path, holdout__size=0.2, **settings)
        return traps.treatments(result)

    return run


def test_a_shuffled_date_governs_only_if_neighbours_share_errors(treated, rng):
    order = rng.permutation(600)
    assert treated({"when": DAYS[order]}) == {}
    assert treated({"when": DAYS[order]}, 2 * np.sin(order / 40))["cv.time"] == "when"


def test_a_date_that_rises_within_each_label_governs(treated, rng):
    shop = rng.integers(100, size=600)
    day = pd.Series(rng.integers(1, 40, 600)).groupby(shop).cumsum() + 3 * shop
    columns = {"when": DAYS[day], "shop": [f"s{k}" for k in shop]}
    assert treated(columns)["cv.time"] == "when"


def test_a_shuffled_panel_of_years_goes_forward_with_its_label_as_a_feature(treated, rng):
    firm, year = np.divmod(rng.permutation(600), 10)
    columns = {"firm": [f"f{k}" for k in firm], "fy": 2010 + year}
    columns |= {"size": rng.normal(size=60)[firm], "risk": rng.normal(size=60)[firm]}
    treatment = treated(columns)
    assert (treatment["cv.time"], treatment["data.numeric"]) == ("fy", ["fy"])
    assert "cv.group" not in treatment


def test_a_year_of_building_or_of_birth_is_a_plain_feature(treated, rng):
    year = rng.integers(1950, 2020, 600)
    derived = {"age": 2024 - year, "decade": year // 10 * 10}
    assert treated({"v": year} | derived, (year - 1950) / 20) == {}
    assert treated({"year_built": np.sort(year)}) == {}


def test_a_file_that_is_only_sorted_has_no_finding(tmp_path, rng):
    age = np.sort(rng.integers(18, 70, 300))
    x = rng.normal(size=300)
    table = write_csv(tmp_path / "t.csv", age=age, x=x, y=age / 5 + x + rng.normal(size=300))
    assert kinds(run_on("check", table)) == {}


def test_rows_without_a_time_or_a_group_are_placed(treated, tmp_path):
    assert treated({"when": np.where(ROWS % 50 == 7, "", DAYS)})["cv.allow_gaps"]
    assert treated({"patient": np.where(ROWS % 50 == 7, np.nan, ROWS // 6)})["cv.allow_gaps"]
    result = run_on("cv", tmp_path / "t.csv", cv__folds="loo", models=["ols"])
    assert result.summary["validation"]["folds"] == 100 + 12


def test_groups_and_time_together_mean_new_groups_at_later_times(tmp_path, rng):
    shop, day = np.divmod(rng.permutation(3000), 100)
    x = rng.normal(size=3000)
    traits = rng.normal(size=(40, 30))[:, shop]
    y = x + rng.normal(0, 5, 30)[shop] + rng.normal(size=3000)
    columns = {f"t{k}": trait for k, trait in enumerate(traits)}
    table = write_csv(tmp_path / "t.csv", **columns, shop=shop, day=day, x=x, y=y)
    splits = {"holdout__size": 0.2, "cv__group": "shop", "cv__time": "day"}
    result = run_on("report", table, **splits, stability__pairs=2)
    cv = result.parts["cv"]
    held = cv.tables["predictions"]["line"] - 2
    assert (len(set(shop[held])), day[held].min()) == (6, 80)
    assert [cv.summary["rows"][key] for key in ("train", "test", "unused")] == [1920, 120, 960]
    assert cv.summary["selected"]["cv_rmse"] > 3


def test_a_label_governs_by_its_name_or_by_the_columns_that_describe_it(treated, rng):
    unit = rng.integers(60, size=600)
    one, two = rng.normal(size=(2, 60))[:, unit]
    assert treated({"patient_id": unit})["cv.group"] == "patient_id"
    assert treated({"v": unit, "a": one, "b": two})["cv.group"] == "v"
    assert treated({"v": [f"u{k}" for k in unit], "a": one}) == {}
    assert treated({"customer_age": 20 + unit}) == {}


@pytest.mark.parametrize(
    "settings",
    [{"data__categorical": "farm"}, {"features__keep": "farm"}, {"cv__detect_group": False}],
)
def test_what_the_user_sets_wins(tmp_path, rng, settings):
    traps.farms(rng)[0].to_csv(tmp_path / "t.csv", index=False)
    result = run_on("cv", tmp_path / "t.csv", models=["ridge"], **settings)
    assert result.summary["validation"]["kind"] == "rows"
    assert result.summary["unseen_levels"]["farm"]["rmse"] > 4


def test_rows_that_are_equal_by_chance_are_no_copies(tmp_path, rng):
    route = rng.integers(4, size=600)
    stops = rng.integers(3, size=600)
    columns = {"route": np.array([*"ABCD"])[route], "stops": stops}
    columns |= {"day": DAYS[rng.integers(365, size=600)], "y": 100 + 20 * route + 30 * stops}
    columns["y"] += 5 * rng.integers(5, size=600)
    assert set(kinds(run_on("check", write_csv(tmp_path / "t.csv", **columns)))) == {"date"}


@pytest.mark.parametrize("label", ["No", "exported", "file and load"])
def test_copies_may_differ_in_a_number_a_date_or_a_batchs_names(tmp_path, rng, label):
    table = traps.appended(rng)[0]
    if label == "No":
        table = table.drop(columns="load").assign(No=np.arange(300))
    elif label == "exported":
        table = table.assign(load=DAYS[30 * table.load])
    else:
        table = table.assign(file=[f"part{k}.csv" for k in table.load])
    table.to_csv(tmp_path / "t.csv", index=False)
    result = run_on("cv", tmp_path / "t.csv", holdout__size=0.2, models=["ridge"])
    assert set(pd.Series(result.tables["predictions"]["actual"]).value_counts()) == {3}


@pytest.mark.parametrize("name", ["t", "v"])
def test_a_counter_that_carries_a_trend_is_the_time(treated, name):
    treatment = treated({name: ROWS + 1}, ROWS / 100)
    assert (treatment["cv.time"], treatment["data.numeric"]) == (name, [name])


def test_other_counters_are_set_aside_even_with_gaps(treated, rng):
    assert treated({"v": ROWS + 1}) == {"data.ids": ["v"]}
    assert treated({"v": np.sort(rng.choice(3000, 600, replace=False))}) == {"data.ids": ["v"]}
    assert treated({"Order": ROWS + 1}, ROWS / 100) == {"data.ids": ["Order"]}


def test_several_ranks_are_features(treated, rng):
    wealth = rng.permutation(600) + 1
    trade = rng.permutation(600) + 1
    assert treated({"wealth": wealth, "trade": trade}, wealth / 100) == {}


def test_a_counter_that_is_the_only_feature_stays(tmp_path, rng):
    table = write_csv(tmp_path / "t.csv", v=ROWS, y=ROWS / 50 + rng.normal(size=600))
    summary = run_on("cv", table).summary
    assert list(summary["selected"]["coefficients"]) == ["v"]
    assert summary["validation"]["kind"] == "rows"


def test_a_smooth_effect_or_a_measurements_name_makes_no_code(treated, rng):
    value = rng.integers(1, 21, 600)
    assert treated({"v": value}, (value - 10) ** 2 / 10) == {}
    assert treated({"class_size": value, "hr": 60 + value[::-1]}) == {}
    assert treated({"zip": 10_000 + 37 * value}) == {"data.categorical": ["zip"]}


def test_a_column_that_the_file_declares_a_category_is_one(tmp_path, rng):
    grade = rng.choice([10, 20, 30], 300)
    table = pd.DataFrame({"grade": pd.Categorical(grade), "x": rng.normal(size=300)})
    table.assign(y=5 * (grade == 20) + rng.normal(size=300)).to_parquet(tmp_path / "t.parquet")
    assert run_on("cv", tmp_path / "t.parquet").summary["selected"]["cv_rmse"] < 1.1


@pytest.mark.parametrize(
    "column",
    [
        lambda rng: np.where(ROWS % 3, rng.normal(500, 20, 600), 0),
        lambda rng: np.minimum(rng.lognormal(6, 0.5, 600), 999),
        lambda rng: rng.choice([1, 10, 100, 1000, 10_000], 600),
        lambda rng: rng.choice([-1, 0, 1, 2, 3], 600),
        lambda rng: rng.choice([-6, -2, 0, 1, 2, 3, 4, 6], 600),
        lambda rng: np.round(rng.pareto(0.8, 600) * 10),
    ],
    ids=["heap of zeros", "top code", "doses", "minus one", "centred", "long tail"],
)
def test_real_values_are_no_placeholders(treated, rng, column):
    assert treated({"v": column(rng)}) == {}
    assert "data.placeholders" not in treated({"v": rng.normal(size=600), "y": column(rng)})


def test_a_far_value_is_real_if_the_target_follows_it(treated, rng):
    value = np.where(ROWS % 30, rng.uniform(1, 9, 600), 99)
    assert treated({"v": value}, value / 2 + rng.normal(size=600)) == {}
    assert treated({"v": value}) == {"data.placeholders": {"v": [99]}}


def test_a_placeholder_in_the_target_does_not_stop_a_log_model(treated, rng):
    y = np.where(ROWS % 30, rng.lognormal(3, 0.5, 600), -999)
    treatment = treated({"v": rng.normal(size=600), "y": y}, data__transform="log")
    assert treatment == {"data.placeholders": {"y": [-999]}}


def test_a_far_heap_in_the_target_that_could_be_real_stops_the_run(treated, rng):
    y = np.where(ROWS % 30, rng.uniform(10, 50, 600), 5000)
    with pytest.raises(regx.RegxError, match=r"(?s)5000 on 3.3%.*missing, pass --set.*real, --set"):
        treated({"y": y})
    assert treated({"y": y}, data__placeholders={}) == {}


def test_only_levels_past_the_limit_are_pooled(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(levels, "MAX_LEVELS", 40)
    tag = np.where(ROWS < 300, ROWS % 10, ROWS // 3)
    columns = {"tag": [f"t{k}" for k in tag], "side": np.array([*"abc"])[ROWS % 3]}
    table = write_csv(tmp_path / "t.csv", **columns, y=3.0 * (tag == 4) + rng.normal(size=600))
    result = run_on("cv", table, models=["ridge"])
    features = result.summary["selected"]["coefficients"]
    assert kinds(result)["rare_levels"]["treatment"] == {"features.max_levels": 36}
    assert len(features) == 40
    assert "tag=(other)" in features
    assert features["tag=t4"] > 1.5
    everything = run_on("cv", table, models=["ridge"], features__max_levels=110)
    assert len(everything.summary["selected"]["coefficients"]) == 113


@pytest.mark.parametrize("clock", [1_600_000_000 + 3600 * ROWS, ROWS / 2])
def test_even_steps_are_a_time_only_if_the_errors_wander(treated, rng, clock):
    assert treated({"v": clock}, np.cumsum(rng.normal(size=600)))["cv.time"] == "v"
    assert treated({"v": clock}, (ROWS / 100 - 3) ** 2) == {}


def test_a_label_that_the_rows_are_sorted_by_is_no_time(treated, rng):
    treatment = treated({"patient": ROWS // 6}, 3 * rng.normal(size=100)[ROWS // 6])
    assert treatment == {"cv.group": "patient", "cv.known_groups": True}


def test_a_measurement_that_never_repeats_is_a_plain_feature(treated, rng):
    area = rng.choice(np.arange(400, 3500), 600, replace=False)
    assert treated({"area": area}, area / 100) == {}


def test_months_divide_years_that_are_too_few(tmp_path, rng):
    days = pd.date_range("2021-01-01", periods=1000)
    x = rng.normal(size=1000)
    y = np.cumsum(rng.normal(size=1000))
    table = write_csv(tmp_path / "t.csv", year=days.year, month=days.month, x=x, y=x + y)
    result = run_on("cv", table, holdout__size=0.2, models=["ridge"])
    assert kinds(result)["time_order"]["treatment"]["cv.time_within"] == "month"
    # 7 of the 33 months.
    held_out = np.flatnonzero(days >= "2023-03-01") + 2
    assert result.tables["predictions"]["line"].tolist() == held_out.tolist()


def test_a_time_that_would_leave_little_to_train_on_stops_the_run(treated):
    days = DAYS[np.r_[np.arange(8), np.full(300, 8), np.full(300, 9)]]
    with pytest.raises(regx.RegxError, match=r"would leave 1\.3% to train on"):
        treated({"when": days})
    assert treated({"when": days}, cv__detect_time=False) == {}


@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [
        (0, 31, [77, 99]),
        (50, 300, [777, 999]),
        (0, 11, [-9, -8, -7, -1]),
        (5_000, 200_000, [-999]),
        (0, 300, [-1]),
    ],
)
def test_survey_codes_are_placeholders(treated, rng, low, high, codes):
    values = np.where(ROWS % 8 == 0, rng.choice(codes, 600), rng.integers(low, high, 600))
    assert treated({"v": values})["data.placeholders"] == {"v": codes}


def test_a_placeholder_is_the_same_in_single_and_double_precision(tmp_path, rng):
    v = np.where(ROWS % 10 == 0, -999.9, rng.normal(20, 5, 600).round(1))
    frame = pd.DataFrame({"v": v, "y": np.maximum(v, 0) + rng.normal(size=600)})
    frame.astype("float32").to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv", index=False)
    regx.run("cv", tmp_path / "t.parquet", {"data.target": "y"}, out=tmp_path / "out")
    model = regx.load_model(tmp_path / "out/cv/model.json")
    for name in ("t.parquet", "t.csv"):
        assert model.predict(tmp_path / name).summary["flags"]["imputed"] == {"v": 60}


def test_a_target_of_99_among_other_prices_is_not_thrown_away(treated, rng):
    with pytest.raises(regx.RegxError, match="whether that is real"):
        treated({"y": rng.choice([19, 29, 39, 99], 600)})


def test_a_rank_of_the_target_is_set_aside_with_ties_or_within_groups(treated, rng):
    frame = pd.DataFrame({"y": rng.normal(50, 10, 600), "league": rng.choice(list("abcd"), 600)})
    tied = frame.y.round().rank(method="min").astype(int)
    within = frame.groupby("league").y.rank(ascending=False).astype(int)
    for rank in (tied, within):
        assert treated(dict(frame) | {"Rank": rank})["data.ids"] == ["Rank"]
    assert treated(dict(frame) | {"Rank": rng.integers(1, 30, 600)}) == {}


def test_closed_lists_are_no_units(treated, rng):
    month = rng.integers(12, size=600)
    year = {"month": [f"m{k}" for k in month], "q": month // 3, "half": month % 2}
    assert "cv.group" not in treated(year)
    assert treated({"subject": rng.choice(["Maths", "Art", "Music", "Law", "Latin"], 600)}) == {}
    assert treated({"num_customer": rng.integers(40, size=600)}) == {}


def test_scattered_codes_of_one_length_are_categories_if_the_target_jumps(treated, rng):
    codes = rng.choice(np.arange(10_000, 99_999), 40)
    level = rng.integers(40, size=600)
    assert treated({"v": codes[level]}, rng.normal(0, 3, 40)[level]) == {"data.categorical": ["v"]}
    assert treated({"v": codes[level]}, codes[level] / 10_000) == {}


def test_one_mistyped_target_does_not_raise_every_prediction(tmp_path, rng):
    x = rng.normal(size=500)
    y = np.exp(5 + 0.7 * x + rng.normal(0, 0.3, 500))
    y[7] *= 1000
    result = run_on("cv", write_csv(tmp_path / "t.csv", x=x, y=y), data__transform="log")
    assert result.model.to_dict()["log_correction"] == pytest.approx(np.exp(0.3**2 / 2), abs=0.03)


def test_months_as_statistical_offices_write_them_are_a_time(treated):
    months = pd.date_range("1990-01-01", periods=200, freq="MS").strftime("%YM%m")
    assert treated({"v": list(months)})["cv.time"] == "v"
