"""`regx evaluate`, the intervals of scores, and decisions."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from saved_models import MODELS, RIDGE, dated, fitted, training_columns
from scipy.special import expit, logit
from score_coverage import DESIGNS, coverage
from sklearn import metrics

import regx
from regx.cli import run

from support import kinds, run_on


@cache
def labelled(name):
    """The rows that `fitted` trains on, with the model's predictions for them."""
    features, others = training_columns()
    target, _ = MODELS[name]
    table = pd.DataFrame(features | {"years": others["years"], "ended": others["ended"]})
    table = table.assign(y=others[target])
    return table, pd.DataFrame(fitted(name).predict(table).tables["predictions"])


@pytest.mark.parametrize("name", ["curves", "log", "logit link", "poisson", "gamma", "tweedie"])
def test_a_number_is_scored_as_scikit_learn_scores_its_predictions(name):
    table, scored = labelled(name)
    result = fitted(name).evaluate(table)
    scores = result.summary["scores"]
    assert scores["test_rmse"] == pytest.approx(
        metrics.root_mean_squared_error(table.y, scored.prediction)
    )
    assert scores["test_r2"] == pytest.approx(metrics.r2_score(table.y, scored.prediction))
    assert scores["test_coverage"] == pytest.approx(table.y.between(scored.low, scored.high).mean())
    assert scores["test_rmse_low"] < scores["test_rmse"] < scores["test_rmse_high"]
    levels = pd.DataFrame(result.tables["levels"]).set_index(["column", "level"])
    south = table[table.town == "south"]
    exposure = south.years.sum() if "data__exposure" in MODELS[name][1] else len(south)
    assert levels.loc["town", "south"][["rows", "actual"]].tolist() == pytest.approx(
        [len(south), south.y.sum() / exposure]
    )


def test_a_count_has_the_deviance_and_the_slope_of_a_poisson_regression():
    table, scored = labelled("poisson")
    summary = fitted("poisson").evaluate(table).summary
    rates = sm.add_constant(np.log(scored.prediction / table.years))
    fit = sm.GLM(table.y, rates, sm.families.Poisson(), exposure=table.years).fit()
    assert summary["calibration"]["slope"] == pytest.approx(fit.params.iloc[1])
    deviance = metrics.mean_poisson_deviance(table.y, scored.prediction)
    assert summary["scores"]["test_deviance"] == pytest.approx(deviance)
    explained = 1 - len(table) * deviance / fit.null_deviance
    assert summary["scores"]["test_deviance_explained"] == pytest.approx(explained)


def test_a_yes_or_no_has_its_auc_and_the_slope_of_a_logistic_regression():
    table, scored = labelled("binomial")
    y = table.y == "yes"
    summary = fitted("binomial").evaluate(table).summary
    assert summary["scores"]["test_auc"] == pytest.approx(
        metrics.roc_auc_score(y, scored.prediction)
    )
    assert summary["scores"]["test_log_loss"] == pytest.approx(
        metrics.log_loss(y, scored.prediction)
    )
    fit = sm.Logit(y, sm.add_constant(logit(scored.prediction))).fit(disp=False, cov_type="HC0")
    calibration = summary["calibration"]
    assert calibration["slope"] == pytest.approx(fit.params.iloc[1])
    # The other side also allows for skew.
    margin = np.diff([calibration[f"slope{end}"] for end in ("_low", "", "_high")]).min()
    assert margin == pytest.approx(1.96 * fit.bse.iloc[1], rel=0.01)


def test_several_classes_and_a_column_of_labels_are_compared_by_accuracy():
    table, scored = labelled("multinomial")
    summary = fitted("multinomial").evaluate(table.assign(old=table.y[0]), against="old").summary
    chances = scored.filter(like="probability=")
    assert summary["scores"]["test_log_loss"] == pytest.approx(metrics.log_loss(table.y, chances))
    right = (scored.prediction == table.y).mean()
    assert summary["comparison"]["difference"] == pytest.approx(
        (table.y == table.y[0]).mean() - right
    )


def test_a_time_to_an_event_has_its_concordance_and_the_slope_of_a_cox_regression():
    table, scored = labelled("cox")
    summary = (
        fitted("cox").evaluate(table.assign(health=-scored.prediction), against="health").summary
    )
    risk, time, ended = (column.to_numpy() for column in (scored.prediction, table.y, table.ended))
    pairs = ended[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~ended))
    right = (risk[:, None] > risk) + 0.5 * (risk[:, None] == risk)
    assert summary["scores"]["test_concordance"] == pytest.approx(right[pairs].mean())
    fit = sm.PHReg(time, np.log(risk)[:, None], ended, ties="efron").fit()
    calibration = summary["calibration"]
    assert calibration["slope"] == pytest.approx(fit.params[0], rel=1e-5)
    assert calibration["slope_high"] - calibration["slope_low"] == pytest.approx(
        3.92 * fit.bse[0], rel=0.2
    )
    assert summary["comparison"]["difference"] == pytest.approx(0, abs=1e-12)
    assert "a lower value means more risk" in summary["comparison"]["notes"][0]


def test_the_value_that_marks_an_event_is_read_as_in_training():
    table, _ = labelled("cox")
    coded = table.assign(ended=np.where(table.ended, 0, 1)).drop(columns="years")
    model = run_on("cv", coded[:400], **RIDGE, data__event="ended", data__positive="0").model
    assert model.evaluate(coded[400:]).summary["scores"]["test_concordance"] > 0.6


def test_the_held_out_rows_get_the_scores_and_intervals_that_cv_gave():
    table, _ = labelled("binomial")
    table = table.drop(columns=["years", "ended"]).assign(train=np.arange(len(table)) < 400)
    cv = run_on(
        "cv", table, **RIDGE, holdout__train_column="train", decision__costs={"false_negative": 4}
    )
    result = cv.model.evaluate(table[400:])
    selected = {
        key: cv.summary["selected"][key]
        for key in result.summary["scores"]
        if "explained" not in key
    }
    assert {"test_auc_low", "test_auc_high", "test_log_loss_low"} < selected.keys()
    assert {key: result.summary["scores"][key] for key in selected} == pytest.approx(selected)

    decision = cv.summary["decision"]
    scored = pd.DataFrame(cv.model.predict(table[400:]).tables["predictions"])
    says_yes = (scored.prediction >= decision["threshold"]).to_numpy()
    assert scored.decision.tolist() == np.where(says_yes, "yes", "no").tolist()
    is_yes = (table.y[400:] == "yes").to_numpy()
    cost = np.mean(1 * (says_yes & ~is_yes) + 4 * (~says_yes & is_yes))
    assert [decision["cost"], result.summary["decision"]["cost"]] == pytest.approx([cost, cost])


def test_the_cut_off_allows_for_predictions_that_are_shrunk():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=8000)})
    table["y"] = 1 * (rng.random(8000) < expit(2 * table.x))
    settings = {"models": {"lasso": {"alphas": [0.2]}}, "decision__costs": {"false_negative": 5}}
    cv = run_on("cv", table, **settings)
    # At this x, the true chance is 1 in 6.
    at_break_even = cv.model.predict({"x": logit(1 / 6) / 2}).tables["predictions"]["prediction"][0]
    assert at_break_even > 0.25
    assert cv.summary["decision"]["threshold"] == pytest.approx(at_break_even, abs=0.015)


def test_costs_are_refused_for_a_number():
    with pytest.raises(regx.RegxError, match=r"decision\.costs: this setting does not apply"):
        run_on("cv", labelled("curves")[0], decision__costs={"false_negative": 5})


@pytest.mark.parametrize(("direction", "sign"), [("raising", 1), ("lowering", -1)])
def test_reasons_in_one_direction_are_the_largest_that_way_and_still_add_up(direction, sign):
    table, _ = labelled("binomial")
    both, one = (
        pd.DataFrame(
            fitted("binomial").predict(table, explain=True, reasons=reasons).tables["predictions"]
        )
        for reasons in (None, direction)
    )
    amounts = one.filter(like="contribution_")
    assert (sign * amounts >= 0).all(axis=None)
    assert ((amounts == 0).to_numpy() == (one.filter(like="reason_") == "").to_numpy()).all()
    assert (one.baseline + amounts.sum(axis=1) + one.rest).tolist() == pytest.approx(
        one.prediction.tolist()
    )
    leads = sign * both.contribution_1 > 0
    assert leads.any()
    assert one.reason_1[leads].equals(both.reason_1[leads])


def test_a_rival_model_is_compared_on_the_same_rows_whichever_class_it_calls_positive():
    table, scored = labelled("binomial")
    few = table[["age", "y"]][:300]
    rival = run_on("cv", few, **RIDGE, data__positive="no").model
    theirs = 1 - rival.predict(table).tables["predictions"]["prediction"]
    result = fitted("binomial").evaluate(table, against=rival)
    comparison = result.summary["comparison"]
    losses = [
        metrics.log_loss(table.y == "yes", chances) for chances in (scored.prediction, theirs)
    ]
    assert comparison["difference"] == pytest.approx(losses[0] - losses[1])
    assert (comparison["verdict"], comparison["high"] < 0) == ("better", True)
    lift = pd.DataFrame(result.tables["double_lift"])
    assert (lift.model - lift.against).is_monotonic_increasing
    assert np.average(lift.actual, weights=lift.rows) == pytest.approx((table.y == "yes").mean())
    assert (
        rival.evaluate(table, against=fitted("binomial")).summary["comparison"]["verdict"]
        == "worse"
    )


def test_a_tariff_for_a_year_with_a_loading_is_not_beaten_for_its_loading_alone():
    table, scored = labelled("poisson")
    tariff = 1.6 * scored.prediction / table.years
    result = fitted("poisson").evaluate(
        table.assign(tariff=tariff.where(table.index > 9)), against="tariff"
    )
    comparison = result.summary["comparison"]
    assert (comparison["rows"], comparison["verdict"]) == (len(table) - 10, "better")
    assert comparison["rescaled"]["difference"] == pytest.approx(0, abs=1e-9)
    assert "for one unit of exposure" in comparison["notes"][0]
    assert "but not clearly so once both have the right total" in str(result)


def test_a_rival_may_give_the_other_class_its_chance_and_have_codes_for_gaps():
    table, scored = labelled("binomial")
    rival = (1 - scored.prediction).where(table.index > 9, -999)
    comparison = (
        fitted("binomial").evaluate(table.assign(p=rival), against="p").summary["comparison"]
    )
    assert (comparison["rows"], comparison["difference"]) == (len(table) - 10, pytest.approx(0))
    assert 'probability of "no"' in comparison["notes"][0]


def test_a_level_has_the_standard_error_of_its_own_spread():
    table, scored = labelled("curves")
    is_south = table.town == "south"
    noisy = table.y + is_south * np.random.default_rng(0).normal(0, 9, len(table))
    levels = pd.DataFrame(fitted("curves").evaluate(table.assign(y=noisy)).tables["levels"])
    errors = levels[levels.column == "town"].set_index("level").standard_error
    expected = (noisy - scored.prediction).groupby(table.town).sem()
    assert errors[["north", "south"]].tolist() == pytest.approx(
        expected[["north", "south"]].tolist()
    )


def test_verify_refuses_to_pass_a_model_on_its_training_table(files, capsys):
    config = {"data": {"path": "old.csv", "target": "y"}, "evaluate": {"model": "model.json"}}
    config["expect"] = {"evaluate": {"scores.test_auc": {"min": 0.5}}}
    Path("gate.yaml").write_text(json.dumps(config))
    assert run(["verify", "gate.yaml"]) == 2
    assert "trained on this very table" in " ".join(capsys.readouterr().err.split())


def test_copies_of_rows_narrow_the_interval_unless_they_are_a_group():
    table, _ = labelled("curves")
    copies = pd.concat([table[:200].assign(person=range(200))] * 9)

    def width(rows, **roles):
        scores = fitted("curves").evaluate(rows, **roles).summary["scores"]
        return scores["test_rmse_high"] - scores["test_rmse_low"]

    assert width(copies, group="person") == pytest.approx(width(table[:200]))
    assert width(copies) < 0.4 * width(table[:200])


def test_a_forecast_is_evaluated_by_its_own_time():
    model, rows = dated("months")
    outcomes = model.predict(rows).tables["predictions"]["prediction"] + np.sin(
        np.arange(len(rows)) / 20
    )
    summary = model.evaluate(rows.assign(y=outcomes)).summary
    assert summary["time"] == model.saved.forecast.columns[0]
    assert "training_times" in {finding["kind"] for finding in summary["findings"]}
    assert summary["scores"]["test_rmse_high"] > 1.15 * summary["scores"]["test_rmse"]


@pytest.mark.parametrize("design", DESIGNS)
def test_the_intervals_hold_the_truth_about_as_often_as_they_say(design):
    # The benchmark makes ten times as many draws, and holds each share to 93% to 97%.
    for share in coverage(design, draws=200).values():
        assert 0.9 <= share <= 0.995


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = labelled("binomial")[0].drop(columns=["years", "ended"])
    table[:400].to_csv("old.csv", index=False)
    table[400:].assign(**{"<b>coin</b>": 0.5}).to_csv("new.csv", index=False)
    Path("model.json").write_text(json.dumps(run_on("cv", "old.csv", **RIDGE).model.to_dict()))
    return table[400:]


def test_the_command_writes_a_page_and_prints_its_summary(files, capsys):
    assert run(["evaluate", "model.json", "new.csv", "--against", "<b>coin</b>", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary == json.loads(Path("outputs/new/evaluate/summary.json").read_text())
    assert summary["comparison"]["rival"] == pytest.approx(np.log(2))
    page = Path("outputs/new/evaluation.html").read_text()
    assert "The model is better than &lt;b&gt;coin" in page
    assert "<b>coin" not in page
    assert f"{summary['scores']['test_auc']:.3f}" in page
    assert "training_rows" in kinds(regx.load_model("model.json").evaluate("old.csv"))


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda rows: rows.drop(columns="y"), [], 'has no column "y", and evaluate needs'),
        (lambda rows: rows.assign(y=np.nan), [], "fewer than two rows have both y and"),
        (lambda rows: rows.replace({"y": {"no": "maybe"}}), [], '"maybe" is not "no" or "yes"'),
        (lambda rows: rows, ["--against", "twon"], 'did you mean "town"'),
        (lambda rows: rows, ["--against", "shop"], "which predicts no y"),
        (lambda rows: rows, ["--against", "absent.json"], "absent.json cannot be read"),
    ],
)
def test_a_table_that_cannot_be_evaluated_is_refused_and_nothing_is_written(
    files, change, flags, message, capsys
):
    change(files).to_csv("bad.csv", index=False)
    assert run(["evaluate", "model.json", "bad.csv", *flags]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert not Path("outputs").exists()


@pytest.mark.parametrize(("least_auc", "exit_code"), [(0.6, 0), (0.99, 1)])
def test_verify_gates_a_retrained_model(files, least_auc, exit_code, tmp_path, monkeypatch):
    config = {
        "data": {"path": "old.csv", "target": "y"},
        "models": {"ridge": {"alphas": [0.02]}},
        "evaluate": {"table": "new.csv", "against": "model.json"},
        "expect": {
            "evaluate": {"scores.test_auc": {"min": least_auc}, "comparison.high": {"max": 0.05}}
        },
    }
    Path("gate.yaml").write_text(json.dumps(config))
    monkeypatch.chdir(tmp_path.parent)
    assert run(["verify", str(tmp_path / "gate.yaml")]) == exit_code
