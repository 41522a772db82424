"""Successes out of trials, and shares between 0 and 1."""

import re
from functools import cache

import engines
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import regx

from in_browser import assert_script_scores_as_predict
from support import run_on

UNPENALISED = {"models": {"ridge": {"alphas": [1e-9]}}, "holdout__size": 0, "cv__nested": False}


def emails(rows=400, correlation=0.0, seed=0, most=60):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"appeal": rng.normal(size=rows), "list": rng.choice(list("abc"), rows)})
    table["sent"] = np.exp(rng.uniform(0, np.log(most), rows)).astype(int)
    chance = expit(0.5 + table.appeal - 0.7 * (table.list == "b"))
    if correlation:
        chance = rng.beta(chance * (1 / correlation - 1), (1 - chance) * (1 / correlation - 1))
    return table.assign(y=rng.binomial(table.sent, chance))


@cache
def fitted():
    return run_on("cv", emails(2500, correlation=0.05, most=300), data__trials="sent", cv__folds=3)


def test_trials_match_statsmodels_and_so_does_a_share_with_those_weights():
    table = emails().drop(columns="list")
    outcomes = np.column_stack([table.y, table.sent - table.y])
    expected = sm.GLM(outcomes, sm.add_constant(table.appeal), sm.families.Binomial()).fit().params
    shares = table.assign(y=table.y / table.sent)
    for result in (
        run_on("cv", table, **UNPENALISED, data__trials="sent"),
        run_on("cv", shares, **UNPENALISED, data__family="binomial", data__weights="sent"),
    ):
        selected = result.summary["selected"]
        fit = [selected["intercept"], selected["coefficients"]["appeal"]]
        assert fit == pytest.approx(expected.tolist(), abs=1e-5)
        assert result.summary["family"] == "binomial"


def test_a_lasso_on_trials_is_the_lasso_on_a_row_for_each_trial():
    table = emails(150, most=12)
    each = table.loc[table.index.repeat(table.sent)]
    each = each.assign(y=1 * (each.groupby(level=0).cumcount() < each.y)).drop(columns="sent")
    settings = UNPENALISED | {"models": {"lasso": {"alphas": [0.02]}}, "cv__group_copies": False}
    by_trials = run_on("cv", table, **settings, data__trials="sent").summary["selected"]
    by_rows = run_on("cv", each.reset_index(drop=True), **settings).summary["selected"]
    assert by_trials["coefficients"] == pytest.approx(by_rows["coefficients"], abs=1e-5)


def test_an_interval_allows_for_extra_spread_whatever_the_trials_and_never_passes_them():
    model = fitted().model
    assert model.saved.trial_correlation == pytest.approx(0.05, abs=0.02)
    new = emails(6000, correlation=0.05, seed=1, most=300)
    scored = pd.DataFrame(model.predict(new, explain=True).tables["predictions"])
    assert scored.prediction.tolist() == pytest.approx((scored.probability * new.sent).tolist())
    assert ((scored.low >= 0) & (scored.high <= new.sent)).all()
    parts = scored.baseline + scored.filter(like="contribution").sum(axis=1) + scored.rest
    assert parts.tolist() == pytest.approx(scored.prediction.tolist())
    held = new.y.between(scored.low, scored.high).groupby(
        pd.cut(new.sent, [0, 5, 50, 300]), observed=True
    )
    few, *more = held.mean()
    # So few trials have so few outcomes that no interval holds just nine in ten.
    assert few >= 0.9
    assert more == pytest.approx([0.9, 0.9], abs=0.03)


def test_odds_ratios_have_intervals_that_allow_for_extra_spread():
    table = emails(600, correlation=0.2, most=300).drop(columns="list")
    (effect,) = run_on("effects", table, models="lasso", data__trials="sent").summary["effects"]
    shares = sm.GLM(
        table.y / table.sent,
        sm.add_constant(table.appeal),
        sm.families.Binomial(),
        var_weights=table.sent,
    )
    binomial, sandwich = (shares.fit(cov_type=kind).bse.appeal for kind in ("nonrobust", "HC0"))
    assert sandwich > 3 * binomial
    assert effect["high"] - effect["low"] == pytest.approx(3.92 * sandwich, rel=0.1)


def test_predict_and_evaluate_count_each_trial_once():
    model = fitted().model
    new = emails(300, seed=2).assign(old=lambda table: 0.5 * table.sent)
    new.loc[0, ["sent", "y"]] = 0
    result = model.predict(new)
    scored = pd.DataFrame(result.tables["predictions"])
    assert scored.loc[0, ["prediction", "low", "high"]].tolist() == [0, 0, 0]
    misses = (new.y / new.sent - scored.probability)[1:]
    rmse = np.average(misses**2, weights=new.sent[1:]) ** 0.5
    summary = model.evaluate(new, against="old").summary
    assert [result.summary["errors"]["rmse"], summary["scores"]["test_rmse"]] == pytest.approx(
        [rmse] * 2
    )
    assert summary["calibration"]["actual"] == pytest.approx(new.y.sum() / new.sent.sum())
    assert (summary["comparison"]["metric"], summary["comparison"]["verdict"]) == (
        "deviance",
        "better",
    )


@pytest.mark.parametrize("engine", [engines.in_python, engines.in_sqlite, engines.in_duckdb])
def test_an_export_gives_the_successes(engine, tmp_path):
    new = emails(20, seed=3).drop(columns="y").astype({"sent": float})
    new.loc[:2, "sent"] = [0, np.nan, -1]
    predictions = fitted().model.predict(new).tables["predictions"]
    engines.assert_as_predicted(engine(fitted().model, new, tmp_path), predictions)


def test_the_reports_script_gives_the_successes_with_their_interval(browser):
    model = run_on("cv", emails(correlation=0.1), data__trials="sent", models="ridge").model
    assert_script_scores_as_predict(browser, model, emails(20, seed=3).drop(columns="y"))


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        (
            {"y": 9, "sent": 8},
            {"data__trials": "sent"},
            'row 4, column "y": 9 is not from 0 to the row\'s 8',
        ),
        ({"y": -1}, {"data__trials": "sent"}, 'row 4, column "y": -1 is not from 0'),
        ({"y": 0.5}, {"data__trials": "sent"}, "0.5 is no whole number of successes"),
        (
            {"sent": np.nan},
            {"data__trials": "sent"},
            'row 4, column "sent": the number of trials is missing',
        ),
        ({"y": 0.5}, {"data__family": "binomial"}, "it must be from 0 to 1"),
        (
            {},
            {"data__trials": "sent", "data__family": "poisson"},
            "data.trials: this setting does not apply",
        ),
    ],
)
def test_a_value_out_of_range_is_named(cells, settings, message):
    table = emails(60).astype({"y": float, "sent": float})
    table.loc[3, list(cells)] = list(cells.values())
    with pytest.raises(regx.RegxError, match=message):
        run_on("cv", table, **settings)


def test_a_report_on_rare_successes_counts_rows_as_rows_and_totals_as_successes():
    table = emails()
    table["y"] = np.random.default_rng(0).binomial(table.y, 0.03)
    result = run_on("report", table, data__trials="sent", models="lasso", holdout__size=0)
    answer = " ".join(result.summary["answer"])
    assert f"is zero in {(table.y == 0).mean():.0%} of" in answer
    chance = re.search(rf"of the actual {table.y.sum()}; .* about (\d+)\.", answer)
    assert int(chance[1]) == pytest.approx(2 * table.y.sum() ** 0.5, rel=0.2)


def test_a_report_on_trials_speaks_of_shares_and_odds():
    result = run_on("report", emails(), data__trials="sent")
    answer = " ".join(result.summary["answer"])
    assert result.summary["verdict"] == "usable"
    assert f"The average of y / sent is {emails().y.sum() / emails().sent.sum():.0%}." in answer
    assert "goes with a share y / sent that is" in answer
    assert "times the odds of y" in result._repr_html_()
    assert "Predicting y out of sent" in result._repr_html_()
