"""What most users do. `make test-lowest` also runs this on the oldest supported libraries."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose

import regx

from support import ROOT

SALES = ROOT / "docs/sales.csv"


def test_a_report_gives_a_model_that_scores_new_rows_in_every_format(cli):
    report = cli("report", SALES, "--target", "orders", "--out", "out")
    assert report.code == 0, report.err
    assert "discount" in Path("out/report.html").read_text()
    readers = {"a.csv": pd.read_csv, "a.xlsx": pd.read_excel, "a.parquet": pd.read_parquet}
    actual = pd.read_csv(SALES)["orders"]
    for name, read in readers.items():
        scoring = cli("predict", "out/cv/model.json", SALES, "-o", name)
        assert scoring.code == 0, scoring.err
        assert read(name)["prediction"].corr(actual) > 0.9


def test_a_named_model_is_the_one_that_is_fitted(cli):
    outcome = cli("cv", SALES, "--target", "orders", "--model", "lasso", "--json")
    assert outcome.code == 0, outcome.err
    assert json.loads(outcome.out)["selected"]["model"] == "lasso"


def test_a_cluster_gives_the_same_fit(cli):
    command = ["cv", SALES, "--target", "orders", "--model", "lasso", "--json"]
    local = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with LocalCluster(**local, protocol="tcp", host="127.0.0.1") as cluster:
        outcome = cli(*command, "--scheduler", cluster.scheduler_address)
    assert outcome.code == 0, outcome.err
    assert json.loads(outcome.out)["selected"] == json.loads(cli(*command).out)["selected"]


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_frame_with_text_is_read_as_its_file_is(library):
    frame = library.read_csv(SALES)
    settings = {"data.target": "orders", "models": ["lasso"]}
    from_frame = regx.run("cv", frame, settings).model.predict(frame)
    from_file = regx.run("cv", SALES, settings).model.predict(SALES)
    assert_allclose(
        from_frame.tables["predictions"]["prediction"],
        from_file.tables["predictions"]["prediction"],
    )


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_the_estimator_takes_a_frame_with_text(library):
    frame = library.read_csv(SALES)
    X, y = frame[["region", "visits", "discount", "dispatch_hours"]], frame["orders"]
    estimator = regx.PenalizedRegressorCV().fit(X, y)
    assert "region=west" in estimator.coef_names_
    assert estimator.score(X, y) > 0.7
