"""Times to an event with late entry, strata, and several rows for one subject."""

from functools import cache

import engines
import numpy as np
import pandas as pd
import pytest

import regx
from regx.engine.losses.ragged_risk_sets import sorted_sets
from regx.engine.losses.risk_sets import FollowUp

from in_browser import assert_script_scores_as_predict
from support import kinds, run_on

EVENT = {"data__event": "ended"}


def spells(patients=500, seed=0):
    """Each patient has a row for each dose. The hazard differs by clinic, and in shape too."""
    rng = np.random.default_rng(seed)
    rows = []
    for patient in range(patients):
        clinic, age, start = rng.choice(["east", "west"]), rng.normal(), 0.0
        for _ in range(4):
            dose = rng.normal()
            power = 2 if clinic == "east" else 0.7
            needed = rng.exponential() / np.exp(0.8 * dose + 0.5 * age)
            end = 10 * ((start / 10) ** power + needed) ** (1 / power)
            stop = np.ceil(100 * min(end, start + rng.uniform(1, 4))) / 100
            rows.append((patient, clinic, age, dose, start, stop, end <= stop))
            if end <= stop:
                break
            start = stop
    return pd.DataFrame(
        rows, columns=["patient_id", "clinic", "age", "dose", "start", "y", "ended"]
    )


@cache
def report():
    return run_on(
        "report",
        spells(),
        **EVENT,
        data__strata="clinic",
        cv__folds=3,
        holdout__size=0.2,
        stability__pairs=5,
    )


def test_starts_and_subjects_are_recognised_and_the_effects_are_right():
    summary = report().summary
    assert (summary["entry"], summary["strata"], summary["verdict"]) == (
        "start",
        "clinic",
        "usable",
    )
    assert summary["cv"]["validation"]["column"] == "patient_id"
    effects = pd.DataFrame(summary["effects"]["effects"]).set_index("feature")
    truth = pd.Series({"age": 0.5, "dose": 0.8})
    assert truth.between(effects.low[truth.index], effects.high[truth.index]).all()
    assert (effects.low > 0.3).all()
    assert report().model.saved.known_units is None
    assert "Predicting the time to ended" in report()._repr_html_()


def test_a_start_with_no_telling_name_is_known_by_its_rows_and_a_doubtful_one_is_named():
    table = spells(100).rename(columns={"start": "v7"})
    assert run_on("check", table, **EVENT).summary["entry"] == "v7"
    table.loc[5, "v7"] = table.y[5]
    (finding,) = (
        f for f in run_on("check", table, **EVENT).summary["findings"] if f["kind"] == "entry"
    )
    assert (finding["severity"], finding["fix"]) == ("serious", "--entry v7")
    assert "entry" not in kinds(run_on("check", table.assign(v7=table.age - 9), **EVENT))


def test_splitting_a_row_at_any_time_changes_no_coefficient():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 60))).add_prefix("x")
    table = table.assign(
        y=rng.exponential(np.exp(-table.x0)), ended=rng.random(40) < 0.8, start=0.0
    )
    cuts = table.y * rng.random(40)
    split = pd.concat(
        [table.assign(y=cuts, ended=False), table.assign(start=cuts)], ignore_index=True
    )
    settings = {"features__scale": False, "cv__folds": 2, "cv__near_copies": 0, **EVENT}
    whole = run_on("cv", table.drop(columns="start"), models={"ridge": {"alphas": [3]}}, **settings)
    halves = run_on("cv", split, models={"ridge": {"alphas": [3]}}, data__entry="start", **settings)
    expected = whole.summary["selected"]["coefficients"]
    assert halves.summary["selected"]["coefficients"] == pytest.approx(expected, abs=1e-5)


def test_risk_sets_keep_their_digits_when_a_huge_risk_has_left():
    rows = FollowUp(np.array([9.0, 2, 1]), np.ones(3), np.ones(3), entries=np.array([5.0, 0, 0]))
    _, sets = sorted_sets(rows)
    assert sets.expected(np.array([45.0, 0, 0])) == pytest.approx([1, 1.5, 0.5], rel=1e-9)


def test_survival_is_by_stratum_from_any_given_time_and_its_interval_holds_the_truth():
    model = report().model
    rows = pd.DataFrame({"clinic": ["east", "WEST"], "age": 0.0, "dose": 0.5})
    scored = pd.DataFrame(model.predict(rows, times=[2, 7]).tables["predictions"])
    for time in (2, 7):
        truth = np.exp(-((time / 10) ** np.array([2, 0.7])) * np.exp(0.4))
        assert (scored[f"survival_low={time}"] < truth).all()
        assert (truth < scored[f"survival_high={time}"]).all()
    later = model.predict(rows, times=[7], given=2).tables["predictions"]["survival=7"]
    assert later == pytest.approx((scored["survival=7"] / scored["survival=2"]).to_numpy())
    with pytest.raises(regx.RegxError, match="--given 8 needs --times, with none before it"):
        model.predict(rows, times=[7], given=8)


def test_the_reports_script_gives_each_stratum_its_survival_and_interval(browser):
    model = report().model
    rows = pd.DataFrame({"clinic": ["east", "west", "north"], "age": 1.0, "dose": 0.5})
    assert_script_scores_as_predict(browser, model, rows, [3, model.saved.baseline.times[-1]])


@pytest.mark.parametrize("engine", [engines.in_python, engines.in_sqlite, engines.in_duckdb])
def test_an_export_gives_each_stratum_its_survival_and_none_beyond_its_rows(engine, tmp_path):
    model = report().model
    rows = pd.DataFrame({"clinic": ["east", "west", "north", None], "age": 1.0, "dose": 0.5})
    options = {"times": [3, model.saved.baseline.times[-1]], "given": 1}
    predictions = model.predict(rows, **options).tables["predictions"]
    assert predictions["flags"][2] == "unseen level: clinic"
    assert np.isnan(predictions[f"survival={options['times'][1]:.15g}"]).sum() == 1
    engines.assert_as_predicted(engine(model, rows, tmp_path, **options), predictions)


def test_new_spells_are_evaluated_in_their_own_risk_sets():
    summary = report().model.evaluate(spells(2000, seed=1)).summary
    calibration = summary["calibration"]
    fitted = np.array(
        [report().summary["cv"]["selected"]["coefficients"][n] for n in ("age", "dose")]
    )
    assert (
        calibration["slope_low"]
        < fitted @ [0.5, 0.8] / (fitted @ fitted)
        < calibration["slope_high"]
    )
    assert calibration["predicted"] == pytest.approx(calibration["actual"], rel=0.15)
    assert summary["group"] == "patient_id"


def test_an_entry_that_is_not_before_its_time_is_named_and_so_is_a_key_for_another_family():
    table = spells(30)
    table.loc[3, "start"] = 99
    with pytest.raises(regx.RegxError, match='row 4, column "start": the entry, 99, is not before'):
        run_on("cv", table, **EVENT, data__entry="start")
    with pytest.raises(regx.RegxError, match=r"data\.strata: this setting does not apply"):
        run_on("cv", table, data__strata="clinic")
