"""Curves, interactions, and the automatic run that chooses among them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx
from regx.data import survey
from regx.engine import plan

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


def predictions(model, table):
    return model.predict(table).tables["predictions"]["prediction"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bent")


@pytest.fixture(scope="module")
def report(folder):
    return saved(folder, bent(), "report")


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


def test_the_saved_model_predicts_what_the_fit_did_for_every_kind_of_term(tmp_path):
    rng = np.random.default_rng(0)
    table = bent(1200).drop(columns="idle").assign(income=rng.lognormal(10, 1, 1200))
    share = rng.uniform(0.2, 1, 1200)
    table["debt"] = share * table.income
    table["y"] += 2 * np.sin(6 * share) + table.a * table.b * table.line
    result = saved(tmp_path, table, models="additive", cv__folds=2)
    terms = result.model.to_dict()["terms"]
    assert {term["kind"] for term in terms} == {"curve", "levels", "pair", "table"}
    assert any("over" in term for term in terms)
    held = result.tables["predictions"]
    loaded = predictions(regx.load_model(tmp_path / "out/cv/model.json"), tmp_path / "t.csv")
    assert_allclose(loaded[held["line"] - 2], held["predicted"], rtol=0, atol=1e-9)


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


def test_a_straight_truth_keeps_straight_lines_nine_times_in_ten(tmp_path):
    tables = (correlated_data(60 + 60 * seed, 6, seed) for seed in range(10))
    runs = [run_on("cv", write_arrays(tmp_path / "t.csv", x, y + 20)).summary for x, y in tables]
    assert all(run["curves"]["gain"] is not None for run in runs)
    is_plain = [
        run["selected"]["model"] != "additive" and run["link"] == "identity" for run in runs
    ]
    assert sum(is_plain) >= 9


def test_beside_a_bend_a_straight_column_is_mostly_saved_as_straight():
    is_straight = []
    for seed in range(5):
        a, b, c, noise = np.random.default_rng(seed).normal(size=(4, 500))
        table = pd.DataFrame({"a": a, "b": b, "c": c, "y": 2 * np.sin(2 * a) + b - c / 2 + noise})
        terms = run_on("cv", table, models="additive", cv__folds=2).model.to_dict()["terms"]
        is_straight += [term["straight"] for term in terms if term.get("column") in ("b", "c")]
    assert sum(is_straight) >= 6


def test_the_cross_validated_error_is_within_chance_of_that_on_new_rows():
    ratios = []
    for seed in range(4):
        result = run_on("cv", bent(800, seed), models="additive")
        on_new_rows = result.model.predict(bent(4000, seed + 10)).summary["errors"]["rmse"]
        ratios.append(result.summary["selected"]["cv_rmse"] / on_new_rows)
    # Each fold has fewer rows than the model, so its error is a little larger.
    assert 0.96 < np.mean(ratios) < 1.08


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


def test_curves_beside_polynomials_are_left_out_or_if_listed_refused():
    summary = run_on("cv", bent(200), features__polynomial=2).summary
    assert "features.polynomial is set" in summary["curves"]["message"]
    assert "additive" not in summary["models"]
    with pytest.raises(regx.RegxError, match="does not apply to the additive model"):
        run_on("cv", bent(200), models="additive", features__polynomial=2)


def test_given_alphas_are_tried_and_the_one_standard_error_rule_takes_a_larger_one():
    alphas = [4096, 64, 8, 1]
    models = {"additive": {"alphas": alphas}}
    best, sparing = (run_on("cv", bent(400), models=models, cv__rule=r) for r in ("min", "1se"))
    curves = pd.DataFrame(best.tables["curves"]).query("model == 'additive'")
    assert list(curves.alpha) == alphas
    lowest = curves.loc[curves.cv_mse.idxmin()]
    within = curves[curves.cv_mse <= lowest.cv_mse + lowest.cv_mse_se]
    assert best.summary["selected"]["alpha"] == lowest.alpha
    assert sparing.summary["selected"]["alpha"] == within.alpha.max()


def test_a_refitted_model_is_the_fit_of_all_the_rows():
    table = bent(400)
    keys = {"models": {"additive": {"alphas": [1]}}, "cv__folds": 2}
    refitted = run_on("cv", table, holdout__size=0.3, cv__refit=True, **keys).model
    whole = run_on("cv", table, **keys).model
    assert refitted.saved.rows == 400
    assert_allclose(predictions(refitted, table), predictions(whole, table), atol=1e-4)


def test_given_folds_are_scored_by_the_fits_of_their_own_training_rows():
    table = bent(400).dropna().assign(fold=lambda rows: rows.index % 2)
    models = {"additive": {"alphas": [1]}}
    errors = []
    for fold in (0, 1):
        train = table[table.fold != fold].drop(columns="fold")
        model = run_on("cv", train, models=models, cv__folds=2).model
        errors.append(model.predict(table[table.fold == fold]).summary["errors"]["rmse"] ** 2)
    selected = run_on("cv", table, models=models, cv__fold_column="fold").summary["selected"]
    assert selected["cv_mse"] == pytest.approx(np.mean(errors), rel=0.01)


def test_the_number_of_jobs_changes_no_bit():
    one, two = (regx.run("cv", bent(400), {"data.target": "y"}, jobs=jobs) for jobs in (1, 2))
    assert one.summary["selected"] == two.summary["selected"]
    assert one.model.to_dict()["terms"] == two.model.to_dict()["terms"]


def test_an_exact_function_is_fitted_closely():
    x = np.random.default_rng(0).uniform(-2, 2, (300, 3))
    for y in (x @ [1, 2, 0], x[:, 0] ** 2 + x[:, 1] * x[:, 2]):
        table = pd.DataFrame(x).add_prefix("x").assign(y=y)
        result = run_on("cv", table, models="additive", data__allow_exact_fit=True, cv__folds=3)
        assert np.std(predictions(result.model, table) - y) < 0.02


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (lambda table: table.assign(constant=3.0, empty=np.nan, word="same"), {}),
        (lambda table: table.assign(once=1.0 * (table.index == 5)), {}),
        (lambda table: table.assign(lone=np.where(table.index == 5, 2.5, np.nan)), {}),
        (lambda table: table.assign(copy=table.a, double=2 * table.line), {}),
        (lambda table: table.assign(w=1.0 * (table.index % 4 > 0)), {"data__weights": "w"}),
    ],
    ids=["constant", "one row differs", "one value", "duplicates", "zero weights"],
)
def test_columns_and_rows_that_tell_nothing_do_no_harm(change, settings):
    model = run_on("cv", change(bent(400)), models="additive", cv__folds=3, **settings).model
    new = change(bent(1000, seed=1))
    assert np.std(predictions(model, new) - new.y) < 1.5 * NOISE


@pytest.mark.parametrize("cuts", [[0], [-0.7, 0.7]], ids=["two", "three"])
def test_separated_classes_are_fitted(cuts):
    table = bent(200)
    table["y"] = np.array(["p", "q", "r"])[np.digitize(table.a + table.b, cuts)]
    result = run_on("cv", table, models="additive", data__allow_exact_fit=True, cv__folds=3)
    assert result.summary["selected"]["cv_log_loss"] < 0.3


def test_twelve_rows_are_fitted():
    table = bent(12)[["line", "idle"]].assign(y=lambda rows: 3 * rows.line + rows.idle**2 / 5)
    result = run_on("cv", table, models="additive", data__allow_exact_fit=True)
    assert result.summary["selected"]["cv_rmse"] < table.y.std() / 3


@pytest.mark.parametrize(
    ("pairs", "expected"), [(0, set()), (1, {"a*b"}), ([["idle", "u"]], {"u*idle"})]
)
def test_pairs_can_be_limited_or_named(tmp_path, pairs, expected):
    features = saved(tmp_path, bent(600), models={"additive": {"pairs": pairs}}).tables[
        "coefficients"
    ]["feature"]
    assert {name for name in features if "*" in name} == expected


def test_paths_show_the_strongest_term_entering_first(tmp_path):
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
        {"cv__repeats": 2, "cv__folds": 2, "cv__nested": True},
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
    keys = {"data.target": "y", "models": "additive", "cv.folds": 3} | {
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


@pytest.mark.parametrize("seed", range(2))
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


def test_a_named_group_is_resampled_as_one(tmp_path):
    keys = {"features__groups": {"both": ["line", "idle"]}, "models": "additive"}
    groups = saved(tmp_path, bent(400), "stability", **keys).summary["groups"]
    assert {"line", "idle"} in [set(group["features"]) for group in groups]


def test_a_date_cannot_be_listed_as_a_number(tmp_path):
    frame = bent(200).assign(day=pd.date_range("2020-01-01", periods=200))
    with pytest.raises(regx.RegxError, match="holds dates"):
        saved(tmp_path, frame, cv__time="day", data__numeric=["day"])


def test_classes_that_are_cross_validated_at_one_alpha_still_show_a_whole_path():
    table = bent(300).assign(y=lambda rows: pd.qcut(rows.y, 3, ["p", "q", "r"]))
    cv, paths = (run_on(name, table, models="additive", cv__folds=2) for name in ("cv", "paths"))
    assert list(pd.DataFrame(cv.tables["curves"]).query("model == 'additive'").alpha) == [1]
    assert "grid_edge" not in kinds(cv)
    nonzero = paths.summary["models"]["additive"]["nonzero"]
    assert nonzero[0] == 0 < nonzero[-1]


def test_a_report_on_too_many_curves_resamples_the_lasso(monkeypatch):
    monkeypatch.setattr(plan, "MOST_RESAMPLED_CURVES", 4)
    result = regx.run("report", bent(300), {"data.target": "y", "cv.folds": 2} | FEW)
    assert result.summary["cv"]["selected"]["model"] == "additive"
    assert result.summary["stability"]["model"] == "lasso"
