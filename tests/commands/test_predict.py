"""The saved model, and scoring new rows with it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx

from support import kinds, mixed_columns, run_on, write_csv


def saved(tmp_path, columns=None, **settings):
    result = run_on(
        "cv", write_csv(tmp_path / "train.csv", **(columns or mixed_columns())), **settings
    )
    (tmp_path / "model.json").write_text(json.dumps(result.model.to_dict()))
    return result, regx.load_model(tmp_path / "model.json")


def scored(model, table):
    return model.predict(table).tables["predictions"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"data__transform": "log", "features__polynomial": 2, "models": ["ridge"]},
        {
            "features__interactions": [["town", "pool"], ["age", "town"], ["age", "size"]],
            "models": ["ridge"],
        },
        {"models": ["relaxed_lasso", "adaptive_lasso"], "features__keep": "town"},
        {"models": {"lasso": {"alphas": 1e6}}},
    ],
)
def test_the_saved_model_gives_the_test_predictions(tmp_path, settings):
    columns = mixed_columns()
    columns["pool"] = np.where(np.arange(400) == 9, "unknown", columns["pool"])
    columns["deck"] = np.where(np.arange(400) == 9, "third", np.where(np.arange(400) % 3, "a", "b"))
    columns["lift"] = np.where(np.arange(400) % 150 == 1, "rare", "usual")
    result, model = saved(tmp_path, columns, holdout__size=0.2, **settings)
    tested = result.tables["predictions"]
    ours = scored(model, tmp_path / "train.csv")["prediction"]
    assert_allclose(ours[tested["line"] - 2], tested["predicted"], rtol=1e-11)


def test_a_new_process_reproduces_them_from_the_file_alone(tmp_path):
    result, _ = saved(
        tmp_path, mixed_columns() | {"id": [f"{k:04}" for k in range(400)]}, holdout__size=0.2
    )
    command = [
        sys.executable,
        "-m",
        "regx",
        "predict",
        "model.json",
        "train.csv",
        "-o",
        "scored.csv",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    frame = pd.read_csv(tmp_path / "scored.csv", dtype={"id": str})
    assert list(frame) == ["id", "prediction", "low", "high", "flags", "line"]
    tested = result.tables["predictions"]
    assert_allclose(frame.set_index("id").prediction[tested["id"]], tested["predicted"], rtol=1e-12)


def test_a_model_saved_in_format_1_still_opens_and_predicts():
    model = regx.load_model(Path(__file__).with_name("model_format_1.json"))
    rows = {"size": [2.0, None], "town": ["south", "elsewhere"]}
    expected = np.exp([1 + 0.5 * 2 + 0.1 * 4 + 0.3, 1 + 0.5 * 3 + 0.1 * 9 - 0.2 + 0.05])
    assert_allclose(scored(model, rows)["prediction"], expected)
    assert_allclose(scored(model, rows)["high"], expected * np.exp(0.25))
    assert_allclose(scored(model, rows)["low"], expected * np.exp(-0.2))
    declared = scored(model, rows | {"size": [2, -999]})
    assert_allclose([declared["prediction"], declared["typical"]], [expected, expected])
    assert declared["flags"].tolist() == ["", "imputed: size; unseen level: town"]
    assert model.saved.format == 3


def test_refit_saves_the_fit_on_all_rows_and_leaves_the_test_alone(tmp_path):
    ridge = {"ridge": {"alphas": 2}}
    tested, _ = saved(tmp_path, models=ridge, holdout__size=0.2)
    refitted, model = saved(tmp_path, models=ridge, holdout__size=0.2, cv__refit=True)
    _, on_all = saved(tmp_path, models=ridge)
    assert refitted.summary["selected"] == tested.summary["selected"]
    assert (model.saved.rows, tested.model.to_dict()["rows"]) == (400, 320)
    new = mixed_columns(50, seed=1)
    assert_allclose(scored(model, new)["prediction"], scored(on_all, new)["prediction"], rtol=1e-10)


def test_columns_match_by_name_and_rows_keep_their_order(tmp_path):
    _, model = saved(tmp_path)
    new = mixed_columns(50, seed=1)
    turned = {f" {name.upper()}": values[::-1] for name, values in reversed(new.items())}
    table = write_csv(tmp_path / "new.csv", note=["#DIV/0!"] * 50, **turned)
    assert_allclose(
        scored(model, table)["prediction"][::-1], scored(model, pd.DataFrame(new))["prediction"]
    )


def test_the_interval_covers_nine_in_ten_and_like_data_has_not_drifted(tmp_path):
    _, model = saved(tmp_path, mixed_columns(2000))
    summary = model.predict(mixed_columns(5000, seed=1)).summary
    assert summary["errors"]["coverage"] == pytest.approx(0.9, abs=0.02)
    assert summary["errors"]["rmse"] == pytest.approx(summary["expected"]["cv_rmse"], rel=0.05)
    assert all(
        model.predict(mixed_columns(rows, seed)).summary["drift"] == []
        for rows in (8, 40, 5000)
        for seed in range(5)
    )


def test_flags_mark_unseen_levels_imputed_cells_and_values_out_of_range(tmp_path):
    _, model = saved(tmp_path, models=["ridge"])
    rows = {
        "size": [50, 500, None, 50],
        "age": [5, 5, 5, -1],
        "town": ["NA", "isle", "", "mars"],
        "pool": ["no"] * 4,
    }
    assert scored(model, rows)["flags"].tolist() == [
        "", "outside range: size", "imputed: size", "outside range: age; unseen level: town",
    ]  # fmt: skip


def test_levels_survive_a_spreadsheet_and_a_file_of_one_row(tmp_path):
    codes = np.array(["020", "060", "120"])[np.arange(400) % 3]
    columns = mixed_columns() | {"code": codes}
    columns["y"] += 5 * (codes == "020")
    _, model = saved(tmp_path, columns, models=["ridge"])
    row = {"size": [50], "age": [5], "town": ["NA"], "pool": ["no"]}
    padded, bare = (
        scored(model, write_csv(tmp_path / "one.csv", **row, code=[c])) for c in ("020", "20")
    )
    assert (bare["prediction"], bare["flags"]) == (padded["prediction"], "")
    usual, loud = (
        scored(model, row | {"town": [town], "code": [60]}) for town in ("south", "SOUTH")
    )
    assert (loud["prediction"], loud["flags"]) == (usual["prediction"], "")


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("size", lambda values: values * 0.3048),
        ("size", lambda values: 50 + (values - 50) / 100),
        ("size", lambda values: np.full(200, 50.0)),
        ("age", lambda values: np.where(np.arange(200) % 3, np.nan, values)),
        ("town", lambda values: np.char.add(values, " side")),
        ("pool", lambda values: np.full(200, "yes")),
    ],
)
def test_a_shifted_column_is_named(tmp_path, column, change):
    _, model = saved(tmp_path, models=["ridge"])
    new = mixed_columns(200, seed=1)
    assert model.predict(new | {column: change(new[column])}).summary["drift"] == [column]


def test_a_needed_column_must_be_there_and_an_unneeded_one_need_not(tmp_path):
    _, model = saved(tmp_path, models={"lasso": {"alphas": 4}})
    assert len(scored(model, {"size": [1.0, 2.0]})["prediction"]) == 2
    with pytest.raises(regx.RegxError, match='no column "size"'):
        model.predict({"sizes": [1.0]})
    with pytest.raises(regx.RegxError, match='column "size": every cell is empty'):
        model.predict(write_csv(tmp_path / "new.csv", size=["", "NA"] * 5, age=[1, 2] * 5))


def test_placeholders_in_the_targets_column_do_not_stop_scoring(tmp_path):
    _, model = saved(tmp_path)
    result = model.predict(mixed_columns(20, seed=1) | {"y": ["unknown"] * 20})
    assert (result.summary["errors"], result.summary["findings"][0]["kind"]) == (
        None,
        "unreadable_target",
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:200], "damaged or is not JSON"),
        (lambda text: "[]", "not a regx model"),
        (lambda text: text.replace('"format": 3', '"format": 4'), "has format 4"),
        (lambda text: text.replace('"intercept"', '"intercepts"'), "is damaged: intercept"),
        (
            lambda text: text.replace('"name": "size"', '"name": "other"'),
            "does not match the columns",
        ),
        (lambda text: text.replace('"coverage": 0.9', '"coverage": NaN'), "is damaged"),
    ],
)
def test_a_newer_or_damaged_model_gets_a_clear_error(cli, tmp_path, damage, words):
    saved(tmp_path)
    Path("model.json").write_text(damage(Path("model.json").read_text()))
    code, _, err = cli("predict", "model.json", "train.csv", "-o", "scored.csv")
    assert (code, words in err, Path("scored.csv").exists()) == (2, True, False)


def test_predict_never_overwrites_its_input_and_takes_reading_keys(cli, tmp_path):
    saved(tmp_path, models={"lasso": {"alphas": 4}})
    Path("new.csv").write_bytes(before := "size;café\n50,125;a\n".encode("cp1252"))
    reading = ["--set", "data.encoding=cp1252", "--set", "data.decimal=,"]
    assert cli("predict", "model.json", "new.csv", "-o", "new.csv", *reading).code == 2
    assert Path("new.csv").read_bytes() == before
    assert "data.encoding" in cli("predict", "model.json", "new.csv", "-o", "scored.csv").err
    assert json.loads(
        cli("predict", "model.json", "new.csv", "-o", "scored.csv", *reading, "--json").out
    )["rows"] == {"read": 1, "flagged": 0}


def test_heavy_tails_raise_no_false_alarm_and_hide_no_change_of_units(tmp_path):
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        wealth = np.exp(rng.normal(0, 1.5, rows))
        pool = rng.uniform(1, 9, rows) * (rng.random(rows) < 0.01)
        return {"wealth": wealth, "pool": pool, "y": wealth + pool + rng.standard_normal(rows)}

    _, model = saved(tmp_path, draw(1000, 0), models=["ridge"], data__allow_exact_fit=True)
    assert [seed for seed in range(1, 40) if model.predict(draw(60, seed)).summary["drift"]] == []
    new = draw(60, 1)
    summary = model.predict(new | {"wealth": new["wealth"] / 10}).summary
    assert summary["drift"] == ["wealth"]


def test_a_unit_in_the_cells_must_be_that_of_training(tmp_path):
    columns = mixed_columns()
    _, model = saved(
        tmp_path,
        columns | {"size": [f"{v:.1f} kg" for v in columns["size"]]},
        models={"lasso": {"alphas": 4}},
    )
    assert (
        scored(model, {"size": ["50 kg"]})["prediction"]
        == scored(model, {"size": [50]})["prediction"]
    )
    with pytest.raises(regx.RegxError, match="are in lb, and the model was trained on kg"):
        model.predict({"size": ["110 lb"]})


def test_a_third_level_of_a_two_level_column_gets_the_average_effect(tmp_path):
    _, model = saved(tmp_path, models=["ridge"])
    rows = {"size": [50] * 3, "age": [5] * 3, "town": ["NA"] * 3, "pool": ["no", "yes", "unknown"]}
    no, yes, unknown = scored(model, rows)["prediction"]
    assert unknown == pytest.approx(no + (yes - no) * np.mean(mixed_columns()["pool"] == "yes"))


def test_errors_that_grew_are_a_finding(tmp_path):
    _, model = saved(tmp_path, models={"lasso": {"alphas": 4}})
    assert "errors_grew" in kinds(model.predict({"size": [50] * 10, "y": [999] * 10}))
