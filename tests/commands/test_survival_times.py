"""A Cox model of lengths of time takes its times with a unit."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from regx.errors import RegxError

from support import family_columns, run_on

SETTINGS = {"data__event": "ended", "models": {"ridge": {"alphas": [0.01]}}}
TEN_DAYS = "survival=864000"


@pytest.fixture(scope="module")
def in_days():
    frame = pd.DataFrame(family_columns("cox", 300))
    return frame.assign(y=frame["y"] + 0.125)


@pytest.fixture(scope="module")
def typed(in_days):
    return in_days.assign(y=pd.to_timedelta(in_days["y"], unit="D"))


@pytest.fixture(scope="module")
def model(typed):
    return run_on("cv", typed, **SETTINGS).model


@pytest.fixture(scope="module")
def expected(in_days):
    result = run_on("cv", in_days, **SETTINGS).model.predict(in_days, times=[10])
    return result.tables["predictions"]["survival=10"]


@pytest.mark.parametrize(
    "time",
    [
        *("10d", "10 days", "240h", timedelta(days=10), pd.Timedelta(days=10)),
        *(np.timedelta64(10, "D"), np.timedelta64(864 * 10**12, "ns")),
    ],
    ids=repr,
)
def test_a_length_of_time_gives_what_a_model_of_days_does(model, typed, expected, time):
    assert_allclose(model.predict(typed, times=[time]).tables["predictions"][TEN_DAYS], expected)


@pytest.mark.parametrize(
    ("time", "message"), [(10, r"(?s)in seconds.*365d"), ("900d", r"900d.* 0 to \d+ days, 3:00:00")]
)
def test_a_bare_number_or_a_late_time_is_an_error_that_gives_the_unit(model, typed, time, message):
    with pytest.raises(RegxError, match=message):
        model.predict(typed, times=[time])


def test_the_same_holds_for_durations_in_a_text_file(cli, tmp_path, typed, expected):
    typed.to_csv("t.csv", index=False)
    saved = run_on("cv", "t.csv", **SETTINGS).model.to_dict()
    (tmp_path / "model.json").write_text(json.dumps(saved))
    command = ["predict", "model.json", "t.csv", "-o", "out.csv", "--times"]
    refused = cli(*command, "10")
    assert (refused.code, "in seconds" in refused.err) == (2, True)
    assert cli(*command, "10d,12h").code == 0
    assert_allclose(pd.read_csv("out.csv")[TEN_DAYS], expected)
