"""Several classes, and the time to an event, from a table to a prediction."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn import metrics

import regx
from regx.engine import plan
from regx.engine.losses.risk_sets import RiskSets

from support import (
    CLASSES,
    coefficients,
    correlated_data,
    family_columns,
    kinds,
    real_table,
    run_on,
)

FEW = {"stability__pairs": 4, "stability__shuffles": 1, "duplicates__resamples": 4}
ROLES = {"multinomial": {}, "cox": {"data__event": "ended"}}
both = pytest.mark.parametrize("family", ROLES)


def frame_of(family, rows=600):
    return pd.DataFrame(family_columns(family, rows))


def efron_descent(time, ended, weights, eta):
    """Each row's slope of the log partial likelihood, straight from its definition."""
    risks, descent = weights * np.exp(eta), weights * ended
    for t in np.unique(time[ended]):
        tied = ended & (time == t)
        for k in range(tied.sum()):
            at_risk = risks * ((time >= t) - tied * k / tied.sum())
            descent -= weights[tied].mean() * at_risk / at_risk.sum()
    return descent


@both
@pytest.mark.parametrize("shape", [(150, 8), (50, 120)], ids=["tall", "wide"])
@pytest.mark.parametrize("model", ["ridge", "lasso", "elastic_net", "group_lasso"])
def test_fits_are_optimal_on_the_raw_rows(family, shape, model):
    x, signal = correlated_data(*shape, seed=1)
    weights, ended = 1 + np.arange(len(x)) % 3 / 2, np.arange(len(x)) % 4 > 0
    ranks = signal.argsort().argsort()
    y = CLASSES[3 * ranks // len(x)] if family == "multinomial" else 1 + ranks // 4
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, w=weights)
    given = {"data__weights": "w", "cv__folds": 2, "data__allow_exact_fit": True} | ROLES[family]
    options = {"alphas": [5.0 if model == "ridge" else 0.02]}
    options |= {"l1_ratio": [0.5]} if model == "elastic_net" else {}
    blocks = [[j] for j in range(shape[1])]
    if model == "group_lasso":
        given["features__groups"], blocks = {"g": ["x0", "x1", "x2"]}, [[0, 1, 2], *blocks[3:]]
    frame = frame.assign(ended=ended) if family == "cox" else frame
    result = run_on("cv", frame, models={model: options}, **given)
    table = pd.DataFrame(result.tables["coefficients"]).set_index("feature")
    slopes = np.array([np.atleast_1d(table.coefficient[f"x{j}"]) for j in range(shape[1])])
    if family == "cox":
        descent = efron_descent(y, ended, weights, x @ slopes[:, 0])[:, None]
    else:
        eta = x @ slopes + [result.summary["selected"]["intercept"][name] for name in CLASSES]
        descent = weights[:, None] * ((y[:, None] == CLASSES) - softmax(eta, axis=1))
    deviation = np.sqrt(np.diag(np.cov(x.T, aweights=weights, ddof=0)))[:, None]
    l1, l2 = {"ridge": (0, 5 / weights.sum()), "elastic_net": (0.01, 0.01)}.get(model, (0.02, 0))
    u = slopes * deviation
    pull = x.T @ descent / weights.sum() / deviation - l2 * u
    for block in blocks:
        limit, length = l1 * len(block) ** 0.5, np.linalg.norm(u[block])
        excess = np.linalg.norm(pull[block] - limit * u[block] / (length or 1)) - limit * (
            length == 0
        )
        assert excess < 3e-6 * (limit or l2 * np.abs(u).max())
    assert u.any()


@both
def test_a_report_runs_every_command_and_finds_the_true_columns(family, tmp_path):
    keys = {key.replace("__", "."): value for key, value in (FEW | ROLES[family]).items()}
    result = regx.run("report", frame_of(family), keys | {"data.target": "y"}, out=tmp_path)
    assert (result.summary["family"], result.summary["max_kkt"] <= 1e-6) == (family, True)
    tests = pd.DataFrame(result.parts["effects"].tables["tests"])
    assert (
        {"a", "b"}
        <= set(tests.name.str.partition(" ")[0][tests.p_adjusted < 0.01])
        <= {"a", "b", "town"}
    )
    heading = "At round times" if family == "cox" else "Which classes it confuses"
    assert heading in (tmp_path / "report.html").read_text()


@both
def test_the_additive_model_finds_a_bend(family):
    frame = frame_of(family, 1000)
    frame["a"] = (frame.a + 4) * np.random.default_rng(0).choice([-1, 1], len(frame))
    scores = run_on("cv", frame, models=["lasso", "additive"], **ROLES[family]).summary["models"]
    assert scores["additive"]["cv_deviance"] < 0.99 * scores["lasso"]["cv_deviance"]


def test_class_scores_are_scikit_learns_on_the_saved_models_predictions(tmp_path):
    frame = frame_of("multinomial").assign(train=np.arange(600) % 4 > 0)
    given = {"data.target": "y", "holdout.train_column": "train", "models": "lasso"}
    result, test = regx.run("cv", frame, given, out=tmp_path), frame[~frame.train]
    scored = regx.load_model(tmp_path / "cv/model.json").predict(test, explain=True)
    rows, selected = pd.DataFrame(scored.tables["predictions"]), result.summary["selected"]
    chances = rows[[f"probability={name}" for name in CLASSES]].to_numpy()
    assert selected["test_log_loss"] == pytest.approx(metrics.log_loss(test.y, chances))
    assert selected["test_accuracy"] == metrics.accuracy_score(test.y, rows.prediction)
    expected = metrics.confusion_matrix(test.y, rows.prediction)
    assert result.tables["confusion"]["rows"].tolist() == expected.ravel().tolist()
    parts = rows.filter(regex="^(baseline|contribution_.|rest)$").sum(axis=1)
    assert_allclose(parts, chances.max(axis=1))


def test_effects_are_against_the_named_class():
    given = {"models": "lasso", "data__reference": "tin", "effects__level": 0.99}
    effects = run_on("effects", frame_of("multinomial", 3000), **given).tables["effects"]
    assert len(set(effects["reference"][effects["kind"] == "level"])) == 1
    estimates = pd.DataFrame(effects).set_index(["feature", "class"])
    truth = {("a", "gold"): 1.4, ("a", "silver"): 0, ("b", "gold"): -1, ("b", "silver"): 1}
    assert all(estimates.low[key] < value < estimates.high[key] for key, value in truth.items())


def test_streamed_classes_give_what_held_ones_do(monkeypatch):
    frame, given = frame_of("multinomial"), {"models": {"lasso": {"alphas": [0.05, 0.01]}}}
    held = run_on("cv", frame, **given).tables["coefficients"]["coefficient"]
    monkeypatch.setattr(plan, "HELD_CELLS", 10)
    assert_allclose(
        run_on("cv", frame, **given).tables["coefficients"]["coefficient"], held, atol=1e-6
    )


def test_the_saved_baseline_gives_the_true_chances_of_surviving(tmp_path):
    frame = frame_of("cox", 6000)
    given = {"data.target": "y", "data.event": "ended", "models": "lasso"}
    regx.run("cv", frame, given, out=tmp_path)
    model, new = regx.load_model(tmp_path / "cv/model.json"), frame[["a", "b", "c", "town"]]
    rows = model.predict(new, times=[0, 10]).tables["predictions"]
    risk = np.exp(0.7 * new.a - 0.5 * new.b + 0.3 * (new.town == "south"))
    assert np.abs(rows["survival=10"] - np.exp(-risk / 2)).mean() < 0.015
    assert np.all(rows["survival=0"] == 1)
    with pytest.raises(regx.RegxError, match="followed"):
        model.predict(new, times=[1000])


def test_folds_of_one_row_still_tell_a_real_effect():
    given = {"cv__folds": "loo", "models": {"ridge": {"alphas": [3.0, 1e6]}}} | ROLES["cox"]
    assert run_on("cv", frame_of("cox", 70), **given).summary["selected"]["alpha"] == 3.0


@pytest.mark.parametrize(
    ("early", "late", "p_value", "said", "unsaid"),
    [
        (1.02, 0.98, 0.5, "No effect changes detectably", "a (from"),
        (1.1, 0.9, 0.003, "a (from 110% to 90% of its fitted size)", "No effect changes"),
        (1.4, 0.6, 0.03, "a (from 140% to 60% of its fitted size)", "No effect changes"),
        (1.4, 0.6, 1e-5, "that of a fades", "a (from"),
        (2.5, -0.5, 1e-5, "that of a reverses", "a (from"),
        (1.0, 1.0, np.nan, "cannot show whether an effect changes", "No effect changes"),
    ],
)
def test_the_page_says_what_its_table_of_changing_effects_shows(
    monkeypatch, tmp_path, early, late, p_value, said, unsaid
):
    trends = np.array([[early], [late], [p_value]])
    monkeypatch.setattr("regx.targets.kinds.proportional_hazards._trends", lambda *_: trends)
    keys = {key.replace("__", "."): value for key, value in (FEW | ROLES["cox"]).items()}
    frame = frame_of("cox", 200)[["a", "ended", "y"]]
    regx.run("report", frame, keys | {"data.target": "y", "models": "lasso"}, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert said in page
    assert unsaid not in page


def test_an_effect_that_fades_is_a_finding_and_a_steady_one_is_not():
    frame, given = frame_of("cox", 3000), {"models": "lasso"} | ROLES["cox"]
    assert "hazards_not_proportional" not in kinds(run_on("cv", frame, **given))
    frame["a"] = np.where(frame.y < 8, frame.a, np.random.default_rng(1).normal(size=3000))
    assert "a" in kinds(run_on("cv", frame, **given))["hazards_not_proportional"]["columns"]


@pytest.mark.parametrize(
    ("family", "given", "message"),
    [
        ("multinomial", {"data__positive": "tin"}, "positive"),
        ("multinomial", {"data__offset": "c"}, "offset: this setting"),
        ("multinomial", {"data__reference": "lead"}, '"lead"'),
        ("multinomial", {"features__bounds": {"a": [0, None]}}, "bounds: this setting"),
        ("multinomial", {"models": "adaptive_lasso"}, "does not apply"),
        ("multinomial", {"data__family": "cox"}, "event"),
        ("cox", {"data__exposure": "c"}, "exposure|negative"),
        ("cox", {"data__transform": "log"}, "transform"),
        ("cox", {"data__family": "poisson"}, "event"),
        ("cox", {"data__event": "town"}, "town"),
        ("cox", {"data__target": "c"}, "line|row"),
    ],
)
def test_what_makes_no_sense_is_refused_before_any_fit(monkeypatch, family, given, message):
    monkeypatch.delattr("regx.engine.fitter.Fitter.fit")
    with pytest.raises(regx.RegxError, match=message):
        run_on("cv", frame_of(family), **ROLES[family] | given)


def test_a_cox_table_that_cannot_be_held_is_refused(monkeypatch):
    monkeypatch.setattr(plan, "RISK_SET_CELLS", 1000)
    with pytest.raises(regx.RegxError, match="holds its rows in memory, up to 1,000 cells"):
        run_on("cv", frame_of("cox"), **ROLES["cox"])


@pytest.mark.parametrize(("family", "key"), [("multinomial", "by_class"), ("cox", "baseline")])
def test_a_model_file_that_lost_a_part_is_refused(tmp_path, family, key):
    saved = run_on("cv", frame_of(family), models="lasso", **ROLES[family]).model.to_dict()
    del saved[key]
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(regx.RegxError, match=r"model\.json"):
        regx.load_model(tmp_path / "model.json")


def test_the_published_hazard_ratios_and_concordance():
    frame = pd.read_csv(real_table("flchain.csv"))[
        ["age", "sex", "kappa", "lambda", "futime", "death"]
    ]
    frame = pd.concat([frame.assign(train=True), frame.assign(train=False)], ignore_index=True)
    given = {"data.target": "futime", "data.event": "death", "holdout.train_column": "train"}
    result = regx.run("cv", frame, given | {"models": "ols", "cv.group_copies": False})
    assert_allclose(coefficients(result), [0.107416, 0.334855, 0.066121, 0.181865], atol=1e-6)
    assert result.summary["selected"]["test_concordance"] == pytest.approx(0.79426, abs=1e-5)


def test_the_cause_of_death_gives_the_event_away_and_without_it_the_ranking_is_good():
    path, given = real_table("flchain.csv"), {"data.target": "futime", "data.event": "death"}
    with pytest.raises(regx.RegxError, match=r"chapter .* gives away death"):
        regx.run("cv", path, given)
    result = regx.run("cv", path, given | {"data.drop": "chapter", "models": "lasso"})
    assert result.summary["selected"]["test_concordance"] > 0.79


def test_heavily_tied_times_are_predicted_right_on_average():
    frame = frame_of("cox", 4000)
    result = run_on("cv", frame.assign(y=frame.y // 12), models="lasso", **ROLES["cox"])
    groups, curves = (pd.DataFrame(result.tables[name]) for name in ("deciles", "survival"))
    assert groups.predicted.mean() == pytest.approx(groups.actual.mean(), rel=0.03)
    assert np.abs(curves.predicted - curves.actual).max() < 0.05


def test_the_time_in_other_units_stops_the_run_and_a_count_that_grows_with_it_is_serious():
    frame = frame_of("cox")
    with pytest.raises(regx.RegxError, match="months gives away y"):
        run_on("check", frame.assign(months=(frame.y / 30).round(2)), **ROLES["cox"])
    visits = np.random.default_rng(0).poisson(frame.y)
    findings = kinds(run_on("check", frame.assign(visits=visits), **ROLES["cox"]))
    assert findings["nearly_exact_fit"]["columns"] == ["visits"]


def test_a_column_that_only_one_of_several_classes_fills_is_serious():
    frame = frame_of("multinomial")
    finding = kinds(run_on("check", frame.assign(fee=(frame.y == "tin") * frame.years)))[
        "nearly_exact_fit"
    ]
    assert (finding["columns"], finding["severity"]) == (["fee"], "serious")


def test_an_event_column_that_is_named_for_censoring_must_say_which_value_is_the_event():
    frame, given = frame_of("cox"), {"models": "ols"}
    expected = coefficients(run_on("cv", frame, **given, **ROLES["cox"]))
    frame["censored"] = 1 - frame.pop("ended")
    with pytest.raises(regx.RegxError, match="which value marks the event"):
        run_on("cv", frame, data__event="censored")
    result = run_on("cv", frame, data__event="censored", data__positive="0", **given)
    assert_allclose(coefficients(result), expected, atol=1e-6)


def test_the_curved_rows_give_efrons_hessian():
    rng = np.random.default_rng(0)
    times, ended = 1.0 * rng.integers(6, size=40), 1.0 * (rng.random(40) < 0.7)
    order, eta = RiskSets.order_of(times, ended), rng.normal(0, 2, 40)
    sets = RiskSets(times[order], ended[order], rng.uniform(0.5, 2, 40))
    curved = sets.curved(eta)
    rows = curved.of(np.eye(40), slice(None), np.zeros(40))
    rows = np.hstack([rows, rows @ curved.ties])
    above, below = (sets.expected(eta + step * np.eye(40)) for step in (1e-6, -1e-6))
    assert_allclose(rows @ rows.T, sets.weights * (above - below) / 2e-6, atol=1e-7)


def test_predictors_may_span_more_than_a_risk_can():
    # Each row has e^5 times the risk of the one that outlasts it.
    sets, eta = RiskSets(np.arange(400.0)[::-1], np.ones(400), np.ones(400)), 5.0 * np.arange(400)
    assert_allclose(sets.expected(eta)[10:-10], 1.0)
    assert_allclose(sets.partial_deviance(eta)[10:], -2 * np.log1p(-np.exp(-5)))


def test_score_residuals_may_span_more_than_a_risk_can():
    # As above, with z one more for each row: all but the first and last rows are placed alike.
    sets, z = RiskSets(np.arange(400.0)[::-1], np.ones(400), np.ones(400)), np.arange(400.0)
    assert_allclose(sets.score_residuals(5 * z, z[None])[0, 10:-10], 1 / np.expm1(5), rtol=1e-8)


def test_curves_converge_on_a_time_that_two_columns_all_but_give_away():
    rng = np.random.default_rng(9)
    months, fee = np.ceil(rng.exponential(20, 600)), rng.uniform(20, 120, 600)
    total = months * fee * rng.normal(1, 0.03, 600)
    frame = pd.DataFrame({"fee": fee, "total": total, "ended": rng.random(600) < 0.5, "y": months})
    given = {"data__allow_exact_fit": True, "models": {"additive": {"alphas": [3e-3]}}}
    assert run_on("cv", frame, **given, **ROLES["cox"]).summary["max_kkt"] <= 1e-6


@pytest.mark.parametrize("seed", [7, 11, 15])
def test_curves_converge_on_heavy_tailed_counts_and_a_flag_that_rules_out_a_class(seed):
    rng = np.random.default_rng(seed)
    counts = np.floor(rng.pareto(1.0, (3, 600))) * (rng.random((3, 600)) < 0.2)
    flag, rare = rng.random((2, 600)) < [[0.3], [0.03]]
    eta = 2 * np.log1p(counts[0]) - 3 * np.log1p(counts[1]) + 5 * rare - 2.5
    y = (rng.logistic(size=600) < eta) & ~flag
    frame = pd.DataFrame(counts.T).add_prefix("n").assign(flag=flag, rare=rare, y=y)
    given = {"data__allow_exact_fit": True, "models": {"additive": {"alphas": [1e-3]}}}
    assert run_on("cv", frame, **given).summary["max_kkt"] <= 1e-6


def test_every_model_fits_the_spam_table():
    result = regx.run("cv", real_table("files/email.csv"), {"data.target": "spam"})
    assert "model_left_out" not in kinds(result)
    assert result.summary["selected"]["test_log_loss"] < 0.2


def test_a_grid_does_not_grow_once_the_classes_are_all_but_explained():
    a, b = np.random.default_rng(0).integers(2, size=(2, 200))
    frame = pd.DataFrame({"a": a, "b": b, "y": np.array(["w", "x", "y", "z"])[2 * a + b]})
    result = run_on("cv", frame, models="lasso", data__allow_exact_fit=True)
    assert len(result.tables["curves"]["alpha"]) == 100


@pytest.mark.parametrize(("noise", "grows_back"), [(3.0, False), (0.01, True)])
def test_a_grid_that_ends_early_fits_as_well_as_a_whole_one(monkeypatch, noise, grows_back):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 20))
    table = pd.DataFrame(x).add_prefix("x")
    table["y"] = rng.gamma(1 / noise**2, noise**2 * np.exp(x.sum(axis=1) / 4)) + 1e-3
    monkeypatch.setattr(plan, "MOST_ADDITIVE_COLUMNS", 0)
    whole = run_on("cv", table, data__family="gamma", cv__folds=3).tables
    monkeypatch.setattr(plan, "LIKELIHOOD_LONG_AND_WIDE", 0)
    early = run_on("cv", table, data__family="gamma", cv__folds=3).tables
    assert (len(early["curves"]["alpha"]) >= len(whole["curves"]["alpha"])) == grows_back
    assert min(early["models"]["cv_deviance"]) <= 1.01 * min(whole["models"]["cv_deviance"])


def test_an_automatic_grid_stops_sooner_than_a_listed_one_on_a_class_set_apart():
    rng = np.random.default_rng(0)
    y = rng.choice(CLASSES, 240)
    frame = pd.DataFrame({"a": rng.normal(size=240) + 8 * (y == "tin"), "y": y})
    frame["b"] = rng.normal(size=240) + (y == "gold")
    automatic, listed = (
        pd.DataFrame(
            run_on("cv", frame, data__allow_exact_fit=True, **given).tables["curves"]
        ).query("model == 'lasso'")
        for given in ({}, {"models": "lasso"})
    )
    assert automatic.alpha.min() > 5 * listed.alpha.min()
    assert automatic.cv_log_loss.min() < 1.01 * listed.cv_log_loss.min()


def on_rare_levels(seed, wards, mean_time, models):
    """80 rows whose times are whole numbers, with two categories that are mostly rare levels."""
    rng = np.random.default_rng(seed)
    age, ward = rng.normal(size=80), rng.zipf(1.4, 80) % wards
    frame = pd.DataFrame({"age": age, "ward": ward, "doctor": rng.integers(wards // 2, size=80)})
    frame["y"] = np.ceil(rng.exponential(mean_time * np.exp(-age - rng.normal(size=wards)[ward])))
    frame["ended"] = rng.binomial(1, 0.7, 80)
    given = {"data__event": "ended", "data__categorical": ["ward", "doctor"]}
    return run_on("cv", frame, models=models, **given)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_table_with_tied_times_and_rare_levels_is_certified(seed):
    assert on_rare_levels(seed, 40, 10, "lasso").summary["max_kkt"] <= 1e-6


@pytest.mark.parametrize("seed", [15, 70, 72])
def test_a_baseline_that_runs_off_to_infinity_is_given_up(seed):
    result = on_rare_levels(seed, 80, 50, {"lasso": {"alphas": [0.1]}})
    assert "infinite" in kinds(result)["no_unpenalised_fit"]["message"]
