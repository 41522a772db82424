from pathlib import Path

import pytest

from regx.config import limits, load_config
from regx.errors import RegxError


@pytest.mark.parametrize(
    ("text", "place", "said"),
    [
        ("cv:\n  fold: 3", "3, cv.fold", 'did you mean "folds"'),
        ("cv:\n  fold:", "3, cv.fold", "unknown key"),
        ("folds: 3", "2, folds", 'did you mean "cv.folds"'),
        ("model: lasso", "2, model", 'did you mean "models"'),
        ("cv: {metric: R2}", "2, cv.metric", 'did you mean "r2"'),
        ("cv:\n  seed: 1\n  seed: 2", "4, cv.seed", "already set on line 3"),
        ("cv: 5", "2, cv", "keys with values"),
        ("cv: {folds: 1}", "2, cv.folds", 'or loo, but got "1"'),
        ("cv: {seed: 4294967296}", "2, cv.seed", "at most 4,294,967,295"),
        ("cv: {shuffle: maybe}", "2, cv.shuffle", "true or false"),
        ("cv: {group: [kg]}", "2, cv.group", "quotes"),
        ("cv: {group: g, fold_column: f}", "2, cv.fold_column", "only one"),
        ("cv: {time: t, fold_column: f}", "2, cv.fold_column", "only one"),
        *[
            (f"cv: {{repeats: 2, {fixed}}}", "2, cv.repeats", "same folds")
            for fixed in ("shuffle: no", "folds: loo", "time: t", "fold_column: f")
        ],
        ("holdout: {size: 1}", "2, holdout.size", "below 1"),
        ("holdout: {size: 20%}", "2, holdout.size", "like 0.25"),
        ("features: {monotone: {a: incresing}}", "2, features.monotone.a", 'mean "increasing"'),
        ("features: {max_columns: 0}", "2, features.max_columns", "at least 1"),
        ("models: {additive: {order: 5}}", "2, models.additive.order", "auto, or 1 to 4"),
        ("models: {additive: {order: 1, pairs: 2}}", "2, models.additive.order", "no pairs"),
        ("models: {lasso: {order: 2}}", "2, models.lasso.order", "for additive"),
        ("name: ../up", "2, name", "cannot name a folder"),
        ("name: ..", "2, name", "cannot name a folder"),
        ("models: [ridge, laso]", "2, models.laso", 'did you mean "lasso"'),
        (
            "models:\n elastic_net:\n  alphas: {count: 10000}\n"
            "  l1_ratio: {min: 0.1, max: 1, count: 1000}",
            "3, models.elastic_net",
            "10,000,000 candidates, and the limit is 200,000",
        ),
        (
            "models: {relaxed_lasso: {alphas: {count: 10000}}}\n"
            "features: {polynomial: [1, 2, 3, 4, 5]}",
            "2, models.relaxed_lasso",
            "250,000 candidates",
        ),
        ("cv: {folds: 1000, repeats: 1000}", "2, cv", "700,000,000 scores"),
        ("models: []", "2, models", "no model"),
        ("models:\n- lasso: {}", "2, models", "only their names"),
        ("models: {ols: {alphas: 1}}", "2, models.ols.alphas", "takes no"),
        ("models: {lasso: {l1_ratio: 1}}", "2, models.lasso.l1_ratio", "for elastic_net"),
        ("models: {ridge: {alphas: {count: 5}}}", "2, models.ridge.alphas", "no largest"),
        ("models:\n lasso:\n  alphas:\n  - 1\n  - -1", "6, models.lasso.alphas", "at least 0"),
        ("models: {lasso: {alphas: [nan]}}", "2, models.lasso.alphas", "finite"),
        ("models: {lasso: {alphas: []}}", "2, models.lasso.alphas", "empty"),
        ("models: {lasso: {alphas: {min: 1}}}", "2, models.lasso.alphas.max", "required"),
        ("models: {lasso: {alphas: {min: 2, max: 1}}}", "2, models.lasso.alphas", "above max"),
        ("models: {lasso: {alphas: {count: 99999}}}", "2, models.lasso.alphas.count", "10,000"),
        ("features: {polynomial: 51}", "2, features.polynomial", "at most 50"),
        ("features: {interactions: [[a, a]]}", "2, features.interactions", "different"),
        ("features: {penalty_factors: {a: inf}}", "2, features.penalty_factors.a", "finite"),
        *[
            (f"features: {{bounds: {{a: {bad}}}}}", "2, features.bounds.a", "[low, high]")
            for bad in ("[1, 0]", "[nan, 1]", "[inf, inf]", "[0]", "0", "[low, 1]")
        ],
        ("stability: {cutoff: 0.5}", "2, stability.cutoff", "above 0.5"),
        ("expect: {cvv: {a: 1}}", "2, expect.cvv", 'did you mean "cv"'),
        ("expect: {cv: {a: }}", "2, expect.cv.a", "nothing is expected"),
        ("expect: {cv: {a: {value: x, tolerance: 1}}}", "2, expect.cv.a.tolerance", "not a number"),
        ("data: {path: t.csv}", "1, data.target", "--target"),
        ("data: {target: y}", "1, data", "no data"),
        ("data: {builtin: retial}", "1, data.builtin", 'did you mean "retail"'),
        ("data: {builtin: retail, path: t, target: y}", "1, data.builtin", "remove one"),
        ("data: {path: t, target: y, options: {a: 1}}", "1, data.options", "only a built-in"),
        ("data: {builtin: retail, encoding: hex}", "1, data.encoding", "text encoding"),
        ("data: {builtin: retail, header: 0}", "1, data.header", "count from 1"),
        ("name: !!python/name:os.getcwd", "2, name", "tag"),
        ("cv:\n\tfolds: 3", "3", "not tabs"),
        ("cv: {folds: 3\nname: a", "3", "from line 2"),
        ("cv:\n  folds:\xa03\n  seed: 1", "4", "line 3 has a non-breaking space"),
        ("name: a\x01", "2", "U+0001"),
        ("name: " + "[" * 50, "2", "nested"),
        ("name:\n" + "- " * 5000, "3", "nested"),
        (r'name: "a\?"', "2", "escape character '?'"),
        ("name: &a [*a]", "2, name.0", "nested"),
    ],
)
def test_an_error_gives_file_line_and_key(load, text, place, said):
    with pytest.raises(RegxError) as raised:
        load(text)
    assert raised.value.message.startswith(f"sales.yaml, line {place}: ")
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("cv.folds=1", "^cv.folds: expected"),
        ("cv.rul=1se", '^cv.rul: unknown key.\nhint: did you mean "rule"'),
        ("cw.rule=1se", "^cw: unknown key"),
        ("cv.folds.deeper=1", "^cv.folds: expected"),
        ("cv.folds=\udcff", "^cv.folds: expected"),
        ("data=5", "^data: expected keys"),
        ("data.drop=[a", "^--set data.drop"),
        ("cv.rule", "KEY=VALUE"),
    ],
)
def test_an_error_in_a_flag_does_not_blame_the_file(load, setting, said):
    with pytest.raises(RegxError, match=said):
        load("cv: {folds: 3}", setting)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "expected keys"),
        (b"- a", "expected keys"),
        (b"data:\n  target: caf\xe9", "line 2: not UTF-8"),
        (b"a: 1\n---\nb: 2", "another document"),
        (rb'name: "\UFFFFFFFF"', "not valid YAML"),
        pytest.param(b"#" * (limits.MAX_FILE_BYTES + 1), "2,000,000 bytes", id="huge"),
    ],
)
def test_a_file_that_is_no_config_is_refused(content, said):
    Path("c.yaml").write_bytes(content)
    with pytest.raises(RegxError, match=said):
        load_config("c.yaml")


def test_aliases_cannot_multiply_without_limit(load):
    lines = [f"k{i + 1}: &k{i + 1} [{', '.join([f'*k{i}'] * 9)}]" for i in range(12)]
    with pytest.raises(RegxError, match="expands past"):
        load("\n".join(["k0: &k0 x", *lines]))


def test_a_mapping_that_holds_itself_is_refused():
    mapping = {}
    mapping["data"] = mapping
    with pytest.raises(RegxError, match="nested"):
        load_config(mapping)


def test_a_grid_past_the_limit_is_refused():
    with pytest.raises(RegxError, match="over 10,000 values"):
        load_config(None, [("models.lasso.alphas", range(limits.MAX_GRID + 1))])


def test_a_markdown_fence_round_a_config_is_named(load):
    with pytest.raises(RegxError, match=r"(?s)line 1: .*remove the ``` lines"):
        load("```yaml\ndata: {path: t.csv, target: y}\n```\n")
