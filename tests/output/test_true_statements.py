"""Statements that are easy to get wrong: on limits, shares by order, ties and names of sets."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import regx
from regx.experiments.report.performance import _highest_rows
from regx.phrases import readable

QUICK = {"data.target": "y", "cv.folds": 3, "stability.pairs": 3, "stability.shuffles": 0}


def report(table, settings):
    summary = regx.run("report", table, QUICK | settings).summary
    kinds = {finding["kind"]: finding for finding in summary["findings"]}
    return " ".join(summary["answer"]), kinds


@pytest.fixture(scope="module")
def lines():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 300))
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": 3 * a + 2 * b + c + noise})


@pytest.mark.parametrize(
    "limit", [{"features.monotone": {"a": "decreasing"}}, {"features.bounds": {"a": [-1, 0]}}]
)
def test_a_limit_that_goes_against_a_clear_effect_is_blamed(lines, limit):
    answer, findings = report(lines, {"models": "lasso"} | limit)
    assert "does not use a: the limit that you set" in answer
    assert findings["contradicted_limit"]["columns"] == ["a"]


def test_limits_that_the_rows_agree_with_are_no_finding(lines):
    limits = {"features.monotone": {"a": "increasing"}, "features.bounds": {"b": [0, 5]}}
    answer, findings = report(lines, {"models": "lasso", "features.max_columns": 2} | limits)
    assert "does not use c: you allowed it only 2 columns." in answer
    assert "contradicted_limit" not in findings


def test_main_effects_within_a_pair_do_not_count_as_the_pairs():
    """For normals of correlation r, curves leave (1 - r²)² / (1 + r²) of the 1 + r² in a b."""
    rng = np.random.default_rng(0)
    a, other, noise = rng.normal(size=(3, 1500))
    b = 0.7 * a + 0.51**0.5 * other
    table = pd.DataFrame({"a": a, "b": b, "y": a * b + 0.1 * noise})
    summary = regx.run("cv", table, QUICK | {"models": "additive"}).summary
    _, pairs = summary["selected"]["orders"]
    assert pairs["share"] == pytest.approx((0.51 / 1.49) ** 2, abs=0.04)


def test_an_effect_between_limits_is_its_average_over_the_rows():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 2, 400)
    b = rng.normal(0, 2, 400)
    table = pd.DataFrame({"a": a, "b": b, "y": expit(2 * a + b + rng.normal(0, 0.1, 400))})
    answer, _ = report(table, {"models": "lasso", "data.link": "logit"})
    size = re.search(r"a at 1, against 0, goes with ([\d.]+) higher y on average", answer)[1]
    assert float(size) == pytest.approx(np.mean(expit(2 + b) - expit(b)), abs=0.01)


def test_rows_that_tie_for_the_highest_are_all_counted_or_none():
    y = np.minimum(np.arange(200.0), 150)
    assert _highest_rows(y, y - 1).rows == 50
    assert _highest_rows(np.minimum(y, 10), y) is None


def test_a_set_of_columns_does_not_read_as_a_ratio(lines):
    twin = lines.a + 0.001 * lines.c[::-1].to_numpy()
    result = regx.run("report", lines.assign(twin=twin), QUICK | {"models": "lasso"})
    assert re.fullmatch(r"\w+ & \w+", result.outcome.terms.drivers[0].name)
    assert " / " in result.tables["group_drivers"]["name"][0]
    for part in ("stability", "effects"):
        conclusions = " ".join(result.summary[part]["conclusions"])
        assert " & " in conclusions
        assert " / " not in conclusions
    assert readable("km / h / mass", ["km / h", "mass"]) == "km / h & mass"
