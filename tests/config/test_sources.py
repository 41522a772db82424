from pathlib import Path

import pytest

from regx.config import ModelConfig, dump_config, load_config, select_models
from regx.config.penalties import AlphaRange
from regx.errors import RegxError

TARGET = [("data.target", "y")]


def test_no_source_is_the_retail_tutorial():
    config = load_config(None)
    grid = AlphaRange(min=1e-3, max=1e2, count=36)
    assert config == load_config("retail")
    assert (config.name, config.data.builtin, config.holdout.size) == ("retail", "retail", 0.2)
    assert config.models == {
        "ridge": ModelConfig(alphas=AlphaRange(min=1e-2, max=1e5, count=40)),
        "lasso": ModelConfig(alphas=grid),
        "elastic_net": ModelConfig(alphas=grid, l1_ratio=(0.3, 0.6, 0.9, 1)),
    }


def test_other_built_in_sets_get_the_defaults():
    config = load_config("diabetes")
    assert (config.name, config.automatic) == ("diabetes", True)


@pytest.mark.parametrize(
    ("file", "name"),
    [("a[1].csv", "a[1]"), ("b.v2.tsv.gz", "b.v2"), ("retail", "retail"), ("...csv", "data")],
)
def test_any_other_file_is_a_table(tmp_path, file, name):
    Path(file).touch()
    config = load_config(file, TARGET)
    assert (config.name, config.data.path, config.data.builtin) == (name, tmp_path / file, None)


def test_a_folder_hides_a_built_in_set_only_if_it_holds_data(tmp_path):
    Path("retail/cv").mkdir(parents=True)
    assert load_config("retail").data.builtin == "retail"
    Path("retail/part.parquet").touch()
    assert load_config("retail", TARGET).data.path == tmp_path / "retail"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("diabets", 'did you mean "diabetes"'),
        ("sale.csv", 'did you mean "sales.csv"'),
        ("https://example.invalid/t.csv", "not a file"),
        ("x" * 5000, "not a file"),
        ("", "not a file"),
        ("sales.csv", "pass --target"),
    ],
)
def test_a_source_that_cannot_be_used_is_explained(source, said):
    Path("sales.csv").touch()
    with pytest.raises(RegxError, match=said):
        load_config(source)


def test_a_path_is_relative_to_where_it_was_written(load, tmp_path):
    assert load().data.path == tmp_path / "project" / "t.csv"
    assert load("", "data.path=t.csv").data.path == tmp_path / "t.csv"


def test_a_file_can_stand_in_for_a_built_in_set(load, tmp_path):
    config = load("data: {builtin: retail, options: {rows: 9}}", "data.path=t.csv")
    data = config.data
    assert (data.builtin, data.path, data.options) == ("retail", tmp_path / "t.csv", {})
    Path("config.yaml").write_text(dump_config(config))
    assert load_config("config.yaml") == config
    assert load_config("config.yaml", TARGET).data.builtin is None


def test_a_file_with_a_target_replaces_a_built_in_set():
    config = load_config("california", [*TARGET, ("data.path", Path("t.csv"))])
    assert (config.name, config.data.builtin, config.data.target) == ("california", None, "y")


def test_a_users_table_does_not_inherit_the_examples_grids():
    Path("t.csv").touch()
    assert load_config(None, [("data.path", "t.csv"), *TARGET]) == load_config("t.csv", TARGET)


def test_a_built_in_set_replaces_a_table(load):
    data = load("", "data.builtin=retail").data
    assert (data.builtin, data.path, data.target) == ("retail", None, None)


def test_the_last_flag_wins(load):
    cv = load("cv: {folds: 3, seed: 1, group: g}", "cv.folds=4", "cv.folds=6", "cv.group=").cv
    assert (cv.folds, cv.seed, cv.group) == (6, 1, None)


def test_flags_reach_names_that_hold_dots(load):
    config = load(
        "", "features.penalty_factors.a.b=2", "features.bounds.a.b=[0, ]", "expect.cv.a.b=0.50"
    )
    assert config.features.penalty_factors == {"a.b": 2}
    assert config.features.bounds == {"a.b": (0, float("inf"))}
    assert config.expect["cv"]["a.b"].value == "0.50"


@pytest.mark.parametrize(
    ("text", "names"),
    [("", ["ridge", "lasso", "elastic_net"]), ("models: [ols, lasso]", ["ols", "lasso"])],
)
def test_setting_one_grid_keeps_the_other_models(load, text, names):
    models = load(text, "models.lasso.alphas=[1, 2]").models
    assert (list(models), models["lasso"].alphas) == (names, (1, 2))


def test_loading_leaves_a_mapping_as_it_was():
    mapping = {"data": {"builtin": "retail"}}
    load_config(mapping, [("data.options.rows", 9)])
    assert mapping == {"data": {"builtin": "retail"}}


def test_selected_models_keep_their_settings():
    retail = load_config(None)
    models = select_models(retail, ["elastic_net", "ols"], [0.5]).models
    assert list(models) == ["elastic_net", "ols"]
    assert models["elastic_net"] == ModelConfig(alphas=retail.models["lasso"].alphas, l1_ratio=0.5)
    assert list(select_models(retail, [], [0.5]).models) == list(retail.models)


@pytest.mark.parametrize(
    ("names", "ratios", "said"),
    [
        (["laso"], [], 'did you mean "lasso"'),
        (["lasso"], [0.5], "add --model elastic_net"),
        ([], [2.0], "^models.elastic_net.l1_ratio: must be at most 1"),
    ],
)
def test_a_bad_selection_is_explained(load, names, ratios, said):
    with pytest.raises(RegxError, match=said):
        select_models(load("models: {elastic_net: {l1_ratio: 1}}"), names, ratios)


def test_a_key_is_cited_where_it_was_set(load):
    config = load("cv:\n  group: g\n  seed: 1", "cv.seed=2")
    for loaded in (config, select_models(config, ["ols"], [])):
        assert loaded.where("cv.group") == "sales.yaml, line 3, cv.group"
        assert (loaded.where("cv.seed"), loaded.where("cv.time")) == ("cv.seed", "cv.time")
