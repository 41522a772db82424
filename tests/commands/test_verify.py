"""`regx verify`, and with it every tutorial figure."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import ROOT, real_table

CONFIGS = [
    ROOT / "configs/retail.yaml",
    ROOT / "configs/subscribers.yaml",
    *sorted((ROOT / "configs/tutorials").glob("*.yaml")),
]
RETAIL = (ROOT / "configs/retail.yaml").read_text()


def expecting(block):
    Path("c.yaml").write_text(RETAIL[: RETAIL.index("expect:")] + block)
    return "c.yaml"


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_a_tutorial_gives_its_figures(cli, config):
    data = ["--data", real_table("california_housing.csv")] if "california" in config.name else []
    code, out, err = cli("verify", config, *data)
    assert (code, err) == (0, "")
    assert out.endswith(" passed, 0 failed\n")


def test_the_ordinary_configs_run(cli):
    assert cli("cv", ROOT / "configs/diabetes.yaml").code == 0
    assert cli("cv", ROOT / "configs/retail-daily.yaml", "--set", "data.options.days=40").code == 0
    data = real_table("california_housing.csv")
    outcome = cli("cv", ROOT / "configs/california.yaml", "--data", data, "--model", "ridge")
    assert "predicting MedHouseVal" in outcome.out


def test_a_changed_digit_fails_and_is_reported_as_junit(cli):
    Path("c.yaml").write_text(RETAIL.replace("13.989", "13.988"))
    code, out, _ = cli("verify", "c.yaml", "--junit", "report.xml")
    assert code == 1
    assert "FAILED cv.selected.test_rmse: expected 13.988, got 13.9885" in out
    root = ElementTree.parse("report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["10", "1", "0"]


@pytest.mark.parametrize(
    ("line", "passes"),
    [
        ("selected.test_rmse: 14", True),
        ("selected.test_rmse: 14.0", True),
        ("selected.test_rmse: 14.00", False),
        ("selected.test_rmse: 1.399e1", True),
        ("selected.test_rmse: {value: 13.9, tolerance: 0.1}", True),
        ("selected.test_rmse: {value: 13.9, tolerance: 0.05}", False),
        ("selected.test_rmse: nan", False),
        ("selected.test_rmse: lasso", False),
        ("selected.coefficients.clicks: 0.0", True),
        ("selected.coefficients.clicks: 0", False),
        ("selected.coefficients.impressions: 0", True),
        ("selected.standardized: [15.138, 0]", False),
        ("selected.model: ridge", False),
        ("models.ridge.tied: true", True),
        ("findings.count: 0", True),
        ("curves[model=ridge, alpha=0.94267].cv_rmse: 13.627", True),
        ("curves[model=lasso].count: 36", True),
        ("curves[model=lasso].nonzero: 0", False),
    ],
)
def test_a_number_must_match_to_the_digits_written(cli, line, passes):
    code, out, _ = cli("verify", expecting(f"expect:\n  cv:\n    {line}\n"), "--json")
    assert (code, json.loads(out)["passed"]) == (int(not passes), passes)


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ("", "nothing under expect"),
        ("expect: {cv: {}}", "nothing under expect"),
        ("expect: {cv: {selected.test_rsme: 1}}", 'did you mean "test_rmse"'),
        ("expect: {cv: {selected.model.name: 1}}", "single value"),
        ('expect: {cv: {"curves[alpha=12345].count": 0}}', "no row of curves matches"),
        ('expect: {cv: {"curve[alpha=1].cv_rmse": 0}}', 'did you mean "curves"'),
    ],
)
def test_what_cannot_be_checked_is_an_error_and_never_a_pass(cli, block, words):
    code, _, err = cli("verify", expecting(block), CONFIGS[0], "--junit", "report.xml")
    assert (code, words in err, "c.yaml" in err) == (2, True, True)
    assert ElementTree.parse("report.xml").getroot().get("errors") == "1"


def test_data_that_cannot_be_loaded_is_an_error(cli):
    code, _, err = cli("verify", CONFIGS[0], "--data", "absent.csv")
    assert (code, "no such file" in err) == (2, True)
