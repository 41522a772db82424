"""Curves, pairs, and the automatic run that chooses among them."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx
from regx.data import survey
from regx.engine import plan
from regx.engine.selection.additive import AdditiveDesigns

from support import correlated_data, kinds, run_on, write_arrays, write_csv

FEW = {"stability.pairs": 4, "stability.shuffles": 1, "duplicates.resamples": 4}
NOISE = 0.3


def bent(rows=1500, seed=0):
    """`u` is a U, `line` is straight, `a` and `b` act only together, and `idle` does nothing."""
    rng = np.random.default_rng(seed)
    u, line, a, b, idle = rng.uniform(-2, 2, (5, rows))
    town = rng.choice(["north", "south", "east"], rows)
    u[rng.random(rows) < 0.03] = np.nan
    signal = np.nan_to_num(u**2, nan=6) + 1.5 * line + a * b + (town == "south") * (1 + line)
    table = pd.DataFrame({"u": u, "line": line, "a": a, "b": b, "idle": idle, "town": town})
    return table.assign(y=signal + rng.normal(0, NOISE, rows))


def saved(tmp_path, frame, command="cv", **keys):
    path = tmp_path / "t.csv"
    frame.to_csv(path, index=False)
    settings = {"data.target": "y"} | FEW | {k.replace("__", "."): v for k, v in keys.items()}
    return regx.run(command, path, settings, out=tmp_path / "out")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bent")


@pytest.fixture(scope="module")
def report(folder):
    return saved(folder, bent(), "report")


@pytest.fixture(scope="module")
def model(report, folder):
    return regx.load_model(folder / "out/cv/model.json")


def test_a_run_with_no_settings_finds_the_curves_and_the_pairs(report, folder):
    cv = report.summary["cv"]
    assert (cv["selected"]["model"], cv["selected"]["pairs"]) == ("additive", True)
    assert cv["selected"]["test_rmse"] < 1.25 * NOISE
    assert {"a*b", "line*town"} <= set(report.parts["cv"].tables["shapes"]["term"])
    assert cv["curves"]["gain"] == pytest.approx(
        1 - cv["selected"]["cv_rmse"] / cv["models"]["lasso"]["cv_rmse"]
    )
    assert cv["curves"]["message"] in report.summary["answer"]
    assert {"shapes.png", "pairs.png"} <= {file.name for file in (folder / "out/cv").iterdir()}


def test_stability_in_that_report_keeps_a_column_with_no_straight_effect(report, folder):
    frequency = {g["name"]: g["frequency"] for g in report.summary["stability"]["groups"]}
    assert frequency["u"] == frequency["line"] == 1 > frequency["idle"]
    rerun = regx.run("stability", folder / "out/stability/config.yaml")
    assert rerun.summary["groups"] == report.summary["stability"]["groups"]


def test_predict_from_the_file_equals_the_fitted_model(report, model, folder):
    held = report.parts["cv"].tables["predictions"]
    rows = model.predict(folder / "t.csv").tables["predictions"]
    assert_allclose(rows["prediction"][held["line"] - 2], held["predicted"], rtol=0, atol=1e-9)


def test_the_saved_tables_can_be_checked_by_hand(model, folder):
    document = json.loads((folder / "out/cv/model.json").read_text())
    row = {"u": 0.3, "line": -1.1, "a": 0.7, "b": 1.9, "idle": 0.0, "town": "south"}

    def shares(axis):
        places = np.eye(len(axis.get("knots") or axis["levels"]) + 1)
        if "levels" in axis:
            return places[axis["levels"].index(row[axis["column"]])]
        return [np.interp(row[axis["column"]], axis["knots"], place[:-1]) for place in places]

    total = document["intercept"]
    for term in document["terms"]:
        if term["kind"] == "curve":
            total += np.interp(row[term["column"]], term["knots"], term["values"])
        elif term["kind"] == "pair":
            total += shares(term["axes"][0]) @ np.array(term["values"]) @ shares(term["axes"][1])
        else:
            total += next(e["coefficient"] for e in term["effects"] if e["levels"] == ["south"])
    assert model.predict(pd.DataFrame([row])).tables["predictions"]["prediction"] == pytest.approx(
        [total]
    )


def test_beyond_the_last_knot_a_curve_is_flat_and_the_row_is_flagged(model):
    rows = model.predict(bent(1).iloc[[0, 0]].assign(u=[3, 3000])).tables["predictions"]
    assert rows["prediction"][0] == rows["prediction"][1]
    assert list(rows["flags"]) == ["outside range: u"] * 2


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"models": "ridge", "features__polynomial": 2, "features__interactions": [["a", "town"]]},
        {"models": "additive", "data__family": "binomial"},
        {"models": "lasso", "data__transform": "log"},
    ],
    ids=["additive", "products", "classes", "log"],
)
def test_explanations_add_up_to_the_prediction_largest_first(tmp_path, settings):
    table = bent(600)
    table["y"] = table.y > 2 if "data__family" in settings else table.y + 20
    saved(tmp_path, table, **settings)
    model = regx.load_model(tmp_path / "out/cv/model.json")
    rows = pd.DataFrame(model.predict(table, explain=True).tables["predictions"])
    parts = rows.filter(like="contribution")
    assert_allclose(rows.baseline + parts.sum(axis=1) + rows.rest, rows.prediction, atol=1e-12)
    assert np.all(np.diff(parts.abs(), axis=1) <= 0)
    assert rows.baseline.to_numpy() == pytest.approx(rows.baseline[0])
    assert rows.rest.abs().mean() < parts.abs().mean().iloc[0] / 2
    assert (rows.reason_1[table.u.isna()] == "u").mean() > 0.6


def test_a_straight_line_is_explained_from_its_mean(tmp_path):
    x, y = correlated_data(200, 2, seed=0)
    frame = pd.DataFrame(x, columns=["p", "q"]).assign(y=y)
    slopes = saved(tmp_path, frame, models="ols", holdout__size=0).summary["selected"][
        "coefficients"
    ]
    scored = regx.load_model(tmp_path / "out/cv/model.json").predict(frame, explain=True)
    rows = scored.tables["predictions"]
    name = rows["reason_1"][0]
    assert rows["contribution_1"][0] == pytest.approx(
        slopes[name] * (frame[name][0] - frame[name].mean())
    )
    assert_allclose([rows["baseline"], rows["rest"]], [[y.mean()] * 200, [0] * 200], atol=1e-9)


def test_pairs_are_found_from_each_folds_own_training_rows(tmp_path, monkeypatch):
    seen = []
    find = AdditiveDesigns.find_pairs

    def watched(self, fit, train, wanted):
        seen.append((fit.preparation.centre.rows, int(train.holds(self.sampled).sum())))
        return find(self, fit, train, wanted)

    monkeypatch.setattr(AdditiveDesigns, "find_pairs", watched)
    saved(tmp_path, bent(500), models="additive")
    assert seen == [(400, 400), *[(320, 320)] * 5]


def test_a_straight_truth_keeps_straight_lines_nine_times_in_ten(tmp_path):
    tables = (correlated_data(200 + 100 * seed, 6, seed) for seed in range(10))
    runs = [run_on("cv", write_arrays(tmp_path / "t.csv", x, y)).summary for x, y in tables]
    assert all(run["curves"]["gain"] is not None for run in runs)
    assert sum(run["selected"]["model"] != "additive" for run in runs) >= 9


def test_on_pure_noise_no_model_beats_the_mean_beyond_chance(tmp_path):
    for seed in range(3):
        *x, y = np.random.default_rng(seed).normal(size=(31, 600))
        result = run_on("cv", write_arrays(tmp_path / "t.csv", np.array(x).T, y))
        mean = result.summary["baselines"]["mean"]
        assert (
            result.summary["models"]["additive"]["cv_rmse"] > mean["cv_rmse"] - mean["cv_rmse_se"]
        )
        assert "no_signal" in kinds(result)


@pytest.mark.parametrize("typos", [1, 10])
def test_mistyped_cells_do_not_erase_the_model(tmp_path, typos):
    rng = np.random.default_rng(0)
    area = rng.normal(100, 20, 3000)
    age = rng.normal(30, 10, 3000)
    table = pd.DataFrame(
        {"area": area, "age": age, "y": 2 * area - age / 2 + rng.normal(0, 5, 3000)}
    )
    table.loc[7 + 50 * np.arange(typos), "area"] *= 1000
    saved(tmp_path, table[:1000])
    errors = regx.load_model(tmp_path / "out/cv/model.json").predict(table[1000:]).summary["errors"]
    assert errors["rmse"] < 5.5


def test_a_target_that_multiplies_gets_a_log_link_and_reruns_the_same(tmp_path):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 800))
    table = pd.DataFrame({"a": a, "b": b, "c": c, "y": rng.poisson(np.exp(1 + 0.8 * (a - b + c)))})
    result = saved(tmp_path, table)
    assert (result.summary["family"], kinds(result)["family"]["fix"]) == (
        "poisson",
        "--family gaussian",
    )
    assert (
        regx.run("cv", tmp_path / "out/cv/config.yaml").summary["selected"]
        == result.summary["selected"]
    )
    plain = saved(tmp_path, table, data__family="gaussian")
    assert plain.summary["selected"]["test_rmse"] > result.summary["selected"]["test_rmse"]
    rows = regx.load_model(tmp_path / "out/cv/model.json").predict(table.assign(a=-9, c=-9)).tables
    assert rows["predictions"]["prediction"].min() == rows["predictions"]["low"].min() == 0


@pytest.mark.parametrize(
    ("rows", "settings", "reason"),
    [
        (80, {}, "80 training rows are too few"),
        (300, {"features__keep": "a"}, "features.keep is set"),
        (300, {"features__bounds": {"a": [0, None]}}, "features.bounds is set"),
        (300, {"features__polynomial": 2}, "features.polynomial is set"),
    ],
)
def test_curves_that_cannot_be_tried_are_left_out_or_if_listed_refused(
    tmp_path, rows, settings, reason
):
    summary = saved(tmp_path, bent(rows), holdout__size=0, **settings).summary
    assert reason in summary["curves"]["message"]
    assert "additive" not in summary["models"]
    if settings:
        with pytest.raises(regx.RegxError, match="does not apply to the additive model"):
            saved(tmp_path, bent(rows), models="additive", **settings)


@pytest.mark.parametrize(
    ("pairs", "expected"), [(0, set()), (1, {"a*b"}), ([["idle", "u"]], {"u*idle"})]
)
def test_pairs_can_be_limited_or_named(tmp_path, pairs, expected):
    features = saved(tmp_path, bent(600), models={"additive": {"pairs": pairs}}).tables[
        "coefficients"
    ]["feature"]
    assert {name for name in features if "*" in name} == expected


def test_paths_show_terms_entering_with_a_line_before_its_bend(tmp_path):
    result = saved(tmp_path, bent(600), "paths", models="additive", paths__test_scores=True)
    assert result.tables["events"]["feature"][0] == "line"
    rows = pd.DataFrame(result.tables["coefficients"]).query("standardized != 0")
    assert rows.query("feature == 'line'").coefficient.iloc[0] > 0
    assert np.isnan(rows.query("feature == 'u'").coefficient.iloc[-1])
    assert result.tables["points"]["test_mse"].min() < 0.4


@pytest.mark.parametrize(
    "more",
    [
        {"cv__group": "unit", "data__weights": "w"},
        {"cv__time": "unit"},
        {"cv__repeats": 2, "cv__folds": 3, "cv__nested": True},
        {"data__family": "binomial"},
        {"data__family": "gamma", "data__exposure": "w"},
    ],
    ids=lambda more: str(next(iter(more.values()))),
)
def test_streamed_curves_equal_those_in_memory_under_any_split_and_family(
    tmp_path, monkeypatch, more
):
    table = bent(600).assign(unit=np.arange(600) // 10, w=np.linspace(0.5, 2, 600))
    table["y"] = {"binomial": table.y > 2, "gamma": np.exp(table.y / 3) * table.w}.get(
        more.get("data__family"), table.y
    )
    keys = {"data.target": "y", "models": "additive"} | {
        k.replace("__", "."): v for k, v in more.items()
    }
    path = tmp_path / "t.parquet"
    table.to_parquet(path, row_group_size=200)
    held = regx.run("cv", path, keys)
    monkeypatch.setattr("regx.engine.plan.STREAM_CELLS", 0)
    monkeypatch.setattr("regx.table.formats.parquet.PART_CELLS", 2000)
    monkeypatch.setattr(plan, "HELD_CELLS", 0)
    streamed = regx.run("cv", path, keys)
    assert held.summary["selected"]["pairs"]
    assert_allclose(*(r.tables["predictions"]["predicted"] for r in (streamed, held)), atol=1e-4)
    assert_allclose(*(r.tables["curves"]["cv_deviance"] for r in (streamed, held)), rtol=1e-5)


def test_a_long_table_tries_curves_on_its_sample_first(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 600)
    straight = run_on(
        "cv", write_arrays(tmp_path / "s.csv", *correlated_data(3000, 4, seed=0))
    ).summary
    assert "On a sample of" in straight["curves"]["message"]
    assert "additive" not in straight["models"]
    assert saved(tmp_path, bent(3000)).summary["selected"]["test_rmse"] < 1.25 * NOISE


def test_the_group_lasso_keeps_or_drops_whole_groups_and_categories(tmp_path):
    table = bent(400).drop(columns="u")
    settings = {"models": "group_lasso", "features__groups": {"both": ["line", "idle"]}}
    rows = pd.DataFrame(saved(tmp_path, table, "paths", **settings).tables["coefficients"])
    kept = rows.pivot(index="alpha", columns="feature", values="coefficient") != 0
    assert kept["line"].equals(kept["idle"])
    assert kept.filter(like="town").nunique(axis=1).max() == 1
    assert kept["line"].sum() > kept["town=south"].sum() > 0
    with pytest.raises(regx.RegxError, match='"line" is in two groups'):
        run_on(
            "cv",
            write_csv(tmp_path / "t.csv", **table),
            features__groups={"p": "line", "q": ["line", "a"]},
        )


@pytest.mark.parametrize("start", [0, 1.7e9])
def test_under_time_a_trend_carries_on_and_the_stated_error_holds(tmp_path, start):
    rng = np.random.default_rng(0)
    t = np.arange(600)
    x = rng.uniform(-2, 2, 600)
    frame = pd.DataFrame({"t": start + t, "x": x, "y": t / 10 + x**2 + rng.normal(0, NOISE, 600)})
    selected = saved(tmp_path, frame, cv__time="t", data__numeric=["t"]).summary["selected"]
    assert selected["model"] == "additive"
    assert max(selected["test_rmse"], selected["cv_rmse"]) < 1.5 * NOISE
    later = pd.DataFrame({"t": start + np.array([700, 900]), "x": 1.0})
    rows = regx.load_model(tmp_path / "out/cv/model.json").predict(later).tables["predictions"]
    assert_allclose(rows["prediction"], [71, 91], atol=0.5)


@pytest.mark.parametrize("seed", range(4))
def test_a_strong_pair_does_not_hide_a_weaker_one(tmp_path, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, 600))
    k = rng.choice(list("pqrs"), 600)
    w = rng.lognormal(size=600)
    y = 2 * np.sin(2 * a) + a * b + (k == "p") * b + rng.normal(0, NOISE, 600)
    result = saved(
        tmp_path, pd.DataFrame({"a": a, "b": b, "k": k, "w": w, "y": y}), data__weights="w"
    )
    assert {"a*b", "b*k"} <= set(result.tables["shapes"]["term"])


def test_a_named_group_enters_whole_and_is_resampled_as_one(tmp_path):
    keys = {"features__groups": {"both": ["line", "idle"]}, "models": "additive"}
    rows = saved(tmp_path, bent(400), "paths", **keys).tables["coefficients"]
    line, idle = (rows["standardized"][rows["feature"] == name] != 0 for name in ("line", "idle"))
    assert line.any() and not line.all() and np.array_equal(line, idle)
    groups = saved(tmp_path, bent(400), "stability", **keys).summary["groups"]
    assert {"line", "idle"} in [set(group["features"]) for group in groups]


def test_a_date_cannot_be_listed_as_a_number(tmp_path):
    frame = bent(200).assign(day=pd.date_range("2020-01-01", periods=200))
    with pytest.raises(regx.RegxError, match="holds dates"):
        saved(tmp_path, frame, cv__time="day", data__numeric=["day"])
