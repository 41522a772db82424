from math import inf
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from regx.config import Expected, ModelConfig, dump_config, load_config
from regx.config.fields import Section
from regx.config.penalties import AlphaRange, AlphaRatio

NAMES = [
    *["no", "010", "null", "~", "1e3", "=SUM(A1)", "<script>", "[kg]", "_id", "cost $ per $", "<<"],
    *["a.b", "a: b", "#", " padded ", "", "it's", '"', "é€😀", "a\nb", "a\x85b", "a\u2028b", "\0"],
    *["\ufeffa", "?", "-", "a,b", "*a", "long " * 60],
]


def test_defaults_are_the_documented_ones(load):
    config = load()
    assert config.automatic
    assert list(config.contenders) == ["ridge", "lasso", "elastic_net"]
    assert (config.cv.folds, config.cv.seed, config.cv.strict_pipeline) == (5, 7, True)
    assert (config.holdout.size, config.holdout.seed, config.data.ids) == (None, 42, None)
    assert config.paths.sweep_ratios == pytest.approx(np.linspace(0.01, 1, 60), rel=1e-14)


def test_an_empty_value_means_the_default(load):
    text = "name:\nholdout:\ncv: {folds: , seed: null, rule: ~}\nmodels:\nexpect: {cv: }"
    assert load(text) == load()


def test_names_stay_the_text_that_was_written(load):
    data = load("data: {path: t.csv, target: no, drop: [010, 1e3, null], weights: 'null'}").data
    assert (data.target, data.drop, data.weights) == ("no", ("010", "1e3", "null"), "null")


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("data.drop=a", ("a",)),
        ("data.ids=[]", ()),
        ("data.header=1", 1),
        ("data.header=true", True),
        ("data.header=No", False),
        ("data.decimal=,", ","),
        ("data.date_format=%d/%m/%Y", "%d/%m/%Y"),
        ("data.missing_values=?", ("?",)),
        ("data.missing_values=[?, -, n/a]", ("?", "-", "n/a")),
        ("data.target=a: b #1", "a: b #1"),
        ("data.target='[kg]'", "[kg]"),
        ("cv.folds=010", 10),
        ("cv.folds=loo", "loo"),
        ("cv.shuffle=no", False),
        ("features.polynomial=[3, 1, 3]", (1, 3)),
        ("features.polynomial=2", (2,)),
        ("features.interactions=[a, b]", (("a", "b"),)),
        ("features.interactions=[[a, b], [a, c]]", (("a", "b"), ("a", "c"))),
        ("paths.sweep_ratios={min: 0.1, max: 0.4, count: 4}", (0.1, 0.2, 0.3, 0.4)),
    ],
)
def test_each_key_converts_its_own_text(load, setting, expected):
    section, key = setting.split("=")[0].split(".")
    value = getattr(getattr(load("", setting), section), key)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(f"[0, {side}]", (0, inf)) for side in ("", "null", "~", "inf", ".inf", "+.Inf")],
        *[(f"[{side}, 1e-3]", (-inf, 0.001)) for side in ("", "null", "-inf", "-.inf")],
        ("[2, 2]", (2, 2)),
    ],
)
def test_a_bound_can_be_open_on_either_side(load, text, expected):
    assert load(f"features:\n  bounds:\n    a: {text}").features.bounds == {"a": expected}
    assert load("", f"data.target_range={text}").data.target_range == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", None),
        ("1e-3", (0.001,)),
        ("[1, 0]", (1, 0)),
        ("{min: 1e-2, max: 1e5}", AlphaRange(min=0.01, max=1e5, count=100)),
        ("{count: 20}", AlphaRatio(count=20, ratio=1e-3)),
    ],
)
def test_alphas_take_every_form(load, text, expected):
    assert load(f"models:\n  lasso:\n    alphas: {text}").models["lasso"].alphas == expected


@pytest.mark.parametrize("text", ["[lasso, ols]", "\n  lasso:\n  ols:", "{lasso: {}, ols: }"])
def test_models_keep_their_order(load, text):
    models = load(f"models: {text}").models
    assert list(models.items()) == [("lasso", ModelConfig()), ("ols", ModelConfig())]


def test_aliases_and_merges_share_settings(load):
    text = "models:\n  lasso: &grid {alphas: [1, 2]}\n  elastic_net: {<<: *grid, l1_ratio: 0.5}"
    assert load(text).models["elastic_net"] == ModelConfig(alphas=(1, 2), l1_ratio=(0.5,))


def test_expectations_keep_their_digits(load):
    text = "expect:\n  cv:\n    a.b: 0.980\n    c: [1.0, no]\n    d: {value: 1.50, tolerance: 1e-2}"
    assert load(text).expect["cv"] == {
        "a.b": Expected(value="0.980"),
        "c": Expected(value=("1.0", "no")),
        "d": Expected(value="1.50", tolerance=0.01),
    }


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load("\ufeffdata:\r\n  path: t.csv\r\n  target: y\r\n") == load()


def test_python_values_give_the_same_config_as_text(load):
    native = {
        "name": "sales",
        "data": {"path": Path("project/t.csv"), "target": "y", "drop": [7]},
        "cv": {"folds": np.int64(3), "shuffle": False},
        "features": {"polynomial": range(1, 3), "bounds": {"a": (None, inf)}},
        "models": {"lasso": {"alphas": np.array([0.1, 1 / 3])}, "ols": None},
    }
    text = (
        "cv: {folds: 3, shuffle: false}\nfeatures: {polynomial: [1, 2], bounds: {a: [null, inf]}}\n"
        f"models: {{lasso: {{alphas: [0.1, {1 / 3}]}}, ols: }}"
    )
    assert load_config(native) == load(text, "data.drop=7")


def reloaded(config, folder):
    (folder / "config.yaml").write_text(dump_config(config), encoding="utf-8")
    return load_config(folder / "config.yaml")


@pytest.mark.parametrize("name", NAMES)
def test_the_resolved_config_keeps_any_column_name(tmp_path, name):
    config = load_config(
        {
            "data": {"path": "sub/t.csv", "target": name, "drop": [name, "z"]},
            "features": {"bounds": {name: [0, None]}, "interactions": [[name, "z"]]},
            "expect": {"cv": {name: name}},
        }
    )
    assert config.data.target == name
    assert reloaded(config, tmp_path) == config


def test_the_resolved_config_loads_back_equal(load, tmp_path):
    config = load("""
data: {builtin: sparse-linear, options: {rows: 010, coefficients: [3, -2]}, ids: [], header: 1}
models:
  adaptive_lasso: {power: 2, alphas: {ratio: 1e-5}}
  relaxed_lasso: {gamma: 0.5, alphas: 1e-30}
  elastic_net: {l1_ratio: {min: 0, max: 1, count: 13}}
  ols:
expect: {cv: {a: 0.980, b: [], c: {value: [1.0], tolerance: 0}}}
""")
    again = reloaded(config, tmp_path)
    assert again == config
    assert list(again.models) == list(config.models)


def test_a_config_cannot_be_changed(load):
    with pytest.raises(ValidationError, match="frozen"):
        load().cv.folds = 3


def test_every_key_is_described():
    sections = [*Section.__subclasses__(), AlphaRange]
    fields = [field for model in sections for field in model.model_fields.values()]
    assert len(fields) > 60
    assert all(field.description for field in fields)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("[ NA, ? ]", ("NA", "?")),
        ("[ ? , NA ]", ("?", "NA")),
        ("[ NA, - , ?? ]", ("NA", "-", "??")),
        ("[smoker?, ?x, a ? b]", ("smoker?", "?x", "a ? b")),
        ("[\n    NA,\n    ? # unknown\n  ]", ("NA", "?")),
        ("\n  - ?\n  - NA", ("?", "NA")),
        ("?", ("?",)),
        ("[\n    NA,\n    - # none\n  ]", ("NA", "-")),
        ("['[, a?]', \"- ?\", - b]", ("[, a?]", "- ?", "- b")),
    ],
)
def test_a_question_mark_or_a_dash_among_values_is_text(load, written, expected):
    config = load(f"data:\n  path: t.csv\n  target: y\n  missing_values: {written}\n")
    assert config.data.missing_values == expected


def test_a_question_mark_before_a_key_still_opens_it(load):
    config = load("features:\n  penalty_factors:\n    ? age\n    : 2\n")
    assert config.features.penalty_factors == {"age": 2}


def test_a_series_gives_values_by_column_where_a_key_takes_them():
    factors = pd.Series({"b": 0, "a": 2})
    names = pd.Series(["c", "d"])
    config = load_config("retail", [("features.penalty_factors", factors), ("data.drop", names)])
    assert (config.features.penalty_factors, config.data.drop) == ({"a": 2, "b": 0}, ("c", "d"))
