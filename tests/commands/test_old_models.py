"""Models that earlier versions wrote predict what they did then. See old_models/make.py."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import regx

OLD = Path(__file__).with_name("old_models")
TIMES = OLD / "format_1/times.json"


def assert_as_recorded(scored, model):
    recorded = pd.read_csv(model.with_suffix(".csv"), keep_default_na=False)
    pd.testing.assert_frame_equal(
        scored[recorded.columns], recorded, check_dtype=False, rtol=1e-12, atol=0
    )


@pytest.mark.parametrize("model", sorted(OLD.glob("format_2/*.json")), ids=lambda path: path.stem)
def test_a_model_of_format_2_predicts_what_it_did(model):
    times = [3, 12] if model.stem == "cox" else []
    result = regx.load_model(model).predict(model.with_name("new.csv"), times=times)
    assert_as_recorded(pd.DataFrame(result.tables["predictions"]), model)


def test_format_1_reads_typed_times_as_it_did_where_pandas_is_not_installed(tmp_path):
    new = TIMES.with_name("new.parquet")
    out = tmp_path / "out.csv"
    (tmp_path / "pandas.py").write_text("raise ImportError")
    command = [sys.executable, "-m", "regx", "predict", TIMES, new, "-o", out]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_as_recorded(pd.read_csv(out, keep_default_na=False), TIMES)


@pytest.mark.parametrize("load", [Path, pd.read_parquet], ids=["file", "frame"])
def test_format_1_reads_typed_times_as_it_did_even_once_saved_again(tmp_path, load):
    (tmp_path / "again.json").write_text(json.dumps(regx.load_model(TIMES).to_dict()))
    result = regx.load_model(tmp_path / "again.json").predict(load(TIMES.with_name("new.parquet")))
    assert_as_recorded(pd.DataFrame(result.tables["predictions"]), TIMES)
