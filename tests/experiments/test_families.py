"""Yes/no outcomes, counts and costs, from a table to a prediction."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import linear_model, metrics, model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regx
from regx.engine import plan

from support import coefficients, family_columns, kinds, real_table, run_on, write_csv

FAMILIES = ("binomial", "poisson", "gamma", "tweedie")
NUMBERS = ["a", "b", "c"]
FEW = {"stability__pairs": 4, "stability__shuffles": 1, "duplicates__resamples": 4}


@pytest.fixture
def table(tmp_path):
    def write(family, rows=600, **changes):
        columns = family_columns(family, rows)
        columns |= {
            k: change(columns) if callable(change) else change for k, change in changes.items()
        }
        return write_csv(tmp_path / "t.csv", **columns)

    return write


def settings(family):
    return {"data__family": family} | ({} if family == "binomial" else {"data__exposure": "years"})


def changed(name, row, value):
    return lambda columns: [value if k == row else v for k, v in enumerate(columns[name])]


def words(no, yes):
    return lambda columns: np.where(columns["y"] == 1, yes, no)


@pytest.mark.parametrize(
    ("no", "yes"),
    [("no", "yes"), ("FALSE", "TRUE"), ("N", "Y"), ("stayed", "left"), (0.0, 1.0), (-1, 1), (7, 3)],
)
def test_two_values_make_a_logistic_model_however_they_are_written(table, no, yes):
    models = {"lasso": {"alphas": 0.01}}
    expected = run_on("cv", table("binomial"), models=models)
    result = run_on("cv", table("binomial", y=words(no, yes)), models=models)
    assert (result.summary["family"], result.summary["positive"]) == (
        "binomial",
        str(yes).removesuffix(".0"),
    )
    assert "two values" in kinds(result)["family"]["message"]
    assert_allclose(coefficients(result), coefficients(expected), atol=1e-9)


def test_spellings_of_a_class_are_one_and_na_is_neither(table):
    def messy(columns):
        y = words("no", "yes")(columns).astype(object)
        y[::5], y[1::7] = words("No", "Y")(columns)[::5], "NA"
        return y

    summary = run_on("cv", table("binomial", y=messy), models="lasso").summary
    assert (summary["positive"], summary["rows"]["missing_target"]) == ("yes", 86)


def test_the_other_class_as_positive_turns_every_sign(table):
    path = table("binomial", y=words("no", "yes"))
    usual, turned = (run_on("cv", path, models="ridge", data__positive=p) for p in (None, "No"))
    assert_allclose(coefficients(turned), -coefficients(usual), atol=1e-6)


@pytest.mark.parametrize("keep", [{"data__family": "gaussian"}, {"cv__metric": "mse"}])
def test_least_squares_can_be_kept_on_zeros_and_ones(table, keep):
    frame = pd.read_csv(path := table("binomial"))
    result = run_on("cv", path, models="ols", data__drop=["town", "years"], **keep)
    expected = linear_model.LinearRegression().fit(frame[NUMBERS], frame.y).coef_
    assert_allclose(coefficients(result), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "whole", "family"),
    [("poisson", False, "poisson"), ("tweedie", False, "tweedie"), ("tweedie", True, "tweedie")],
)
def test_an_exposure_makes_a_count_poisson_and_a_cost_tweedie(table, kind, whole, family):
    path = table(kind, y=lambda columns: columns["y"].round(0 if whole else 2))
    assert run_on("check", path, data__exposure="years").summary["family"] == family


def test_a_logistic_run_has_scikit_learns_folds_and_scores(table):
    frame = pd.read_csv(path := table("binomial"))
    given = {"models": {"ridge": {"alphas": [2.0]}}, "data__drop": ["town", "years"]}
    result = run_on("cv", path, holdout__size=0.2, **given)
    x, x_test, y, y_test = model_selection.train_test_split(
        frame[NUMBERS], frame.y, test_size=0.2, random_state=42, stratify=frame.y
    )
    model = make_pipeline(
        StandardScaler(),
        linear_model.LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12),
    )
    folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=7)
    losses = -model_selection.cross_val_score(model, x, y, cv=folds, scoring="neg_log_loss")
    p, selected = model.fit(x, y).predict_proba(x_test)[:, 1], result.summary["selected"]
    expected = {
        "cv_deviance": 2 * losses.mean(),
        "test_log_loss": metrics.log_loss(y_test, p),
        "test_auc": metrics.roc_auc_score(y_test, p),
        "test_brier": metrics.brier_score_loss(y_test, p),
    }
    assert {key: selected[key] for key in expected} == pytest.approx(expected, abs=1e-7)
    assert selected["ratios"]["a"] == pytest.approx(np.exp(selected["coefficients"]["a"]))
    base = result.summary["baselines"]["mean"]["test_log_loss"]
    assert base == pytest.approx(metrics.log_loss(y_test, np.full(len(p), y.mean())))
    rows = pd.DataFrame(result.tables["thresholds"]).set_index("threshold").loc[0.3]
    assert rows.precision == pytest.approx(metrics.precision_score(y_test, p >= 0.3))
    assert rows.recall == pytest.approx(metrics.recall_score(y_test, p >= 0.3))
    likeliest = y_test.to_numpy()[np.argsort(-p)]
    assert result.tables["gains"]["share_of_positives"][20] == pytest.approx(
        likeliest[:24].sum() / y_test.sum()
    )
    assert_allclose(
        result.tables["deciles"]["actual"], likeliest[::-1].reshape(10, -1).mean(axis=1)
    )


@pytest.mark.parametrize(("family", "power"), [("poisson", 1), ("gamma", 2), ("tweedie", 1.5)])
def test_an_exposure_fits_the_rate_weighted_by_it(table, family, power):
    frame = pd.read_csv(path := table(family))
    result = run_on("cv", path, models="ols", data__drop="town", **settings(family))
    theirs = linear_model.TweedieRegressor(
        power=power, alpha=0, solver="newton-cholesky", tol=1e-13
    )
    theirs.fit(frame[NUMBERS], frame.y / frame.years, sample_weight=frame.years)
    assert_allclose(coefficients(result), theirs.coef_, atol=1e-7)
    assert result.summary["selected"]["intercept"] == pytest.approx(theirs.intercept_, abs=1e-7)


@pytest.mark.parametrize("family", [*FAMILIES, "gaussian"])
def test_an_offset_is_a_column_whose_coefficient_is_one(table, family):
    path, models = table(family.replace("gaussian", "gamma")), {"lasso": {"alphas": [0.1, 0.01]}}
    given = {"data__family": family, "models": models, "holdout__size": 0.2}
    offset = run_on("cv", path, data__offset="b", **given).summary
    fixed = run_on("cv", path, features__keep="b", features__bounds={"b": [1, 1]}, **given).summary
    for key in ("alpha", "intercept", "cv_deviance", "test_deviance"):
        assert offset["selected"][key] == pytest.approx(fixed["selected"][key], rel=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_report_finds_the_drivers_and_predict_gives_the_held_out_rows(table, family, tmp_path):
    path = table(family, 1500, twin=lambda columns: 2 * columns["a"])
    keys = {key.replace("__", "."): value for key, value in (settings(family) | FEW).items()}
    report = regx.run(
        "report", path, keys | {"data.target": "y", "cv.folds": 2}, out=tmp_path / "out"
    )
    assert {part.summary["family"] for part in report.parts.values()} == {family}
    stable = {g["name"] for g in report.summary["stability"]["groups"] if g["frequency"] == 1}
    assert {"a / twin", "b"} <= stable
    assert (tmp_path / "out/cv/calibration.png").exists()
    rerun = regx.run("cv", tmp_path / "out/cv/config.yaml")
    assert rerun.summary["selected"] == report.summary["cv"]["selected"]

    scored, held = (
        regx.load_model(tmp_path / "out/cv/model.json").predict(path),
        rerun.tables["predictions"],
    )
    rows = scored.tables["predictions"]
    assert_allclose(rows["prediction"][held["line"] - 2], held["predicted"], rtol=1e-9)
    if family == "binomial":
        assert "low" not in rows
        assert scored.summary["errors"]["log_loss"] == pytest.approx(
            metrics.log_loss(pd.read_csv(path).y, rows["prediction"])
        )
    else:
        assert np.all((rows["low"] >= 0) & (rows["low"] <= rows["high"]))
        assert 0.87 < scored.summary["errors"]["coverage"] < 0.97


def test_a_rare_claim_has_an_interval_that_holds_zero(table, tmp_path):
    rare = np.random.default_rng(1).random(4000) < 0.1
    path = table("tweedie", 4000, y=lambda columns: columns["y"] * rare)
    regx.run(
        "cv", path, {"data.target": "y", "data.exposure": "years", "models": "lasso"}, out=tmp_path
    )
    rows = regx.load_model(tmp_path / "cv/model.json").predict(path).tables["predictions"]
    assert np.mean(rows["low"] == 0) > 0.995
    assert np.all(rows["high"] >= rows["prediction"])


def test_predict_needs_the_exposure_and_is_in_proportion_to_it(table, tmp_path):
    frame = pd.read_csv(path := table("poisson"))
    regx.run(
        "cv", path, {"data.target": "y", "data.exposure": "years", "models": "lasso"}, out=tmp_path
    )
    model = regx.load_model(tmp_path / "cv/model.json")
    once, twice = (model.predict(frame.assign(years=k)).tables["predictions"] for k in (1, 2))
    assert_allclose(twice["prediction"], 2 * once["prediction"])
    with pytest.raises(regx.RegxError, match="years"):
        model.predict(frame.drop(columns="years"))
    with pytest.raises(regx.RegxError, match="no row can be predicted: years has no usable"):
        model.predict(frame.assign(years=0))


@pytest.mark.parametrize(
    "more",
    [
        {"cv__group": "unit"},
        {"cv__time": "unit"},
        {"cv__repeats": 2, "data__weights": "years"},
        {"cv__nested": True, "features__polynomial": [1, 2]},
        {"cv__strict_pipeline": False, "features__keep": "a", "features__bounds": {"b": [-1, 0]}},
        {
            "models": {
                name: {"alphas": {"count": 8}} for name in ("relaxed_lasso", "adaptive_lasso")
            }
        },
    ],
    ids=lambda more: next(iter(more)),
)
def test_streamed_fits_equal_those_in_memory_under_any_option(table, monkeypatch, more):
    path = table("binomial", 200, unit=np.arange(200) // 5)
    given = {"models": {"lasso": {"alphas": {"count": 12}}}, "data__offset": "c", "cv__folds": 3}
    given |= more
    held = run_on("cv", path, **given)
    monkeypatch.setattr(plan, "HELD_CELLS", 0)
    streamed = run_on("cv", path, **given)
    assert held.summary["selected"]["cv_deviance_explained"] > 0.1
    assert_allclose(coefficients(streamed), coefficients(held), atol=1e-6)
    assert_allclose(*(r.tables["curves"]["cv_deviance"] for r in (streamed, held)), rtol=1e-6)


def test_a_likelihood_on_many_small_levels_does_not_try_the_unpenalised_baseline(table):
    path = table("binomial", 600, shop=[f"s{k % 120}" for k in range(600)])
    result = run_on("cv", path, models="lasso")
    assert "would take longer" in kinds(result)["no_unpenalised_fit"]["message"]


def test_classes_that_a_line_separates_lose_only_the_unpenalised_baseline(table):
    path = table("binomial", y=lambda c: 1 * (c["a"] > c["b"]))
    result = run_on("report", path, cv__folds=2, **FEW)
    assert "infinite" in kinds(result)["no_unpenalised_fit"]["message"]
    assert list(result.summary["cv"]["baselines"]) == ["mean"]
    assert result.summary["max_kkt"] <= 1e-6


@pytest.mark.parametrize(
    ("leak", "how"),
    [
        (lambda y, r: y * r.uniform(1, 9, len(y)), "being zero"),
        (lambda y, r: y * r.normal(size=len(y)), "being zero"),
        (lambda y, r: np.where(y, r.normal(size=len(y)), np.nan), "being missing"),
        (lambda y, r: np.where(y, r.choice(["fee", "moved"], len(y)), ""), "being missing"),
        (lambda y, r: np.where(y, "b", r.choice(["a", "c"], len(y))), "its value"),
        (lambda y, r: np.where(y, 2, r.choice([1, 3], len(y))), "its value"),
        (lambda y, r: np.append(1 - y[:1], y[1:]) + r.uniform(0, 0.5, len(y)), "being above"),
    ],
)
def test_a_column_that_gives_the_class_away_stops_the_run(table, leak, how):
    path = table("binomial", leak=lambda columns: leak(columns["y"], np.random.default_rng(0)))
    with pytest.raises(regx.RegxError, match=rf"(?s)leak \(by {how}.*--drop leak"):
        run_on("check", path)
    assert kinds(run_on("check", path, data__allow_exact_fit=True))["exact_fit"]["columns"] == [
        "leak"
    ]


def test_one_of_many_columns_that_parts_a_few_rows_by_chance_is_no_leak(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(3000, 12)), np.arange(12) % 2
    assert np.any(x[:, ::2].max(axis=1) < x[:, 1::2].min(axis=1))
    path = write_csv(tmp_path / "t.csv", y=y, **{f"g{j}": column for j, column in enumerate(x)})
    assert "exact_fit" not in kinds(run_on("check", path))


def test_a_column_that_says_when_a_count_is_zero_is_a_serious_finding(table):
    path = table("poisson", any_claim=lambda columns: 1 * (columns["y"] > 0))
    assert kinds(run_on("check", path, data__exposure="years"))["exact_fit"]["columns"] == [
        "any_claim"
    ]


@pytest.mark.parametrize(
    ("family", "changes", "given", "message"),
    [
        (
            "binomial",
            {"y": ["yes"] * 3 + ["no"] * 597},
            {},
            'class "yes" has 3 rows: too few for 5',
        ),
        ("binomial", {"y": ["a", "b", "c"] * 200}, settings("binomial"), "more than two classes"),
        ("binomial", {"y": ["yes", ""] * 300}, {}, "a blank may mean the other class"),
        ("binomial", {"y": changed("y", 4, 2)}, settings("binomial"), 'line 6, column "y": "2" is'),
        (
            "binomial",
            {"y": changed("y", 4, 2)},
            {},
            '(?s)line 6.*"2" is neither.*--family gaussian',
        ),
        (
            "poisson",
            {"c": np.arange(600)},
            {"data__family": "poisson", "data__offset": "c"},
            "too far",
        ),
        (
            "poisson",
            {"y": lambda c: np.exp(c["a"]) * c["years"]},
            settings("poisson"),
            r"log\(y / years\) = a",
        ),
        ("binomial", {}, {"data__positive": "maybe"}, 'has no "maybe"'),
        ("binomial", {"y": words("n", "y")}, {"data__exposure": "years"}, "exposure: this setting"),
        (
            "binomial",
            {},
            {"data__family": "binomial", "cv__metric": "r2"},
            "cv.metric: this setting",
        ),
        (
            "gamma",
            {},
            {"data__family": "gamma", "data__transform": "log"},
            "transform: this setting",
        ),
        ("poisson", {"y": changed("y", 4, -1)}, settings("poisson"), "line 6.*must be 0 or more"),
        ("gamma", {"y": changed("y", 4, 0)}, settings("gamma"), "line 6.*must be above 0"),
        ("poisson", {"years": changed("years", 4, 0)}, settings("poisson"), "line 6.*is zero"),
        ("poisson", {"years": changed("years", 4, -1)}, settings("poisson"), "line 6.*is negative"),
        ("poisson", {"years": changed("years", 4, "")}, settings("poisson"), "line 6.*is missing"),
    ],
)
def test_bad_input_is_refused_before_any_fit(table, monkeypatch, family, changes, given, message):
    monkeypatch.delattr("regx.engine.fitter.Fitter.fit")
    with pytest.raises(regx.RegxError, match=message):
        run_on("report", table(family, **changes), **given)


def test_a_half_sample_without_the_rare_class_selects_nothing(table):
    path = table("binomial", 300, y=lambda columns: 1 * (np.arange(300) % 100 == 0))
    assert run_on("stability", path, cv__folds=3).summary["max_kkt"] <= 1e-6


def test_the_built_in_example_recovers_its_true_effects():
    result = regx.run("cv", "subscribers", {"data.options.rows": 400_000, "models": "ols"})
    table = result.tables["coefficients"]
    assert_allclose(table["coefficient"], table["true"], rtol=0.1, atol=0.025)
    assert expit(result.summary["selected"]["intercept"]) == pytest.approx(expit(-1.2), abs=0.03)


def test_the_published_claim_rates_with_an_exposure():
    given = {"data__target": "numclaims", "data__exposure": "exposure", "models": "ols"}
    drop = "clm,claimcst0,veh_body,area"
    selected = run_on("cv", real_table("car_claims.csv"), data__drop=drop, **given).summary[
        "selected"
    ]
    expected = {
        "veh_value": 0.03155,
        "veh_age": -0.040821,
        "gender=M": -0.02988,
        "agecat": -0.088423,
    }
    assert selected["coefficients"] == pytest.approx(expected, abs=1e-6)
    assert selected["intercept"] == pytest.approx(-1.496504, abs=1e-6)


@pytest.mark.parametrize(
    ("target", "other"), [("numclaims", "claimcst0"), ("claimcst0", "numclaims")]
)
def test_car_claims_show_their_weak_signal_and_add_up(tmp_path, target, other):
    path = real_table("car_claims.csv")
    given = {"data.target": target, "data.exposure": "exposure", "data.drop": ["clm", other]}
    result = regx.run("cv", path, given | {"models": "lasso", "holdout.size": 0}, out=tmp_path)
    assert "no_signal" not in kinds(result)
    rows = regx.load_model(tmp_path / "cv/model.json").predict(path).tables["predictions"]
    assert rows["prediction"].sum() == pytest.approx(pd.read_csv(path)[target].sum(), rel=0.05)


def test_leave_one_out_has_scikit_learns_log_loss(table):
    frame = pd.read_csv(path := table("binomial", 40))
    given = {"models": {"ridge": {"alphas": [2.0]}}, "data__drop": ["town", "years"]}
    ours = run_on("cv", path, cv__folds="loo", **given).summary["selected"]["cv_log_loss"]
    model = make_pipeline(StandardScaler(), linear_model.LogisticRegression(C=0.5, tol=1e-10))
    p = model_selection.cross_val_predict(
        model, frame[NUMBERS], frame.y, cv=model_selection.LeaveOneOut(), method="predict_proba"
    )
    assert ours == pytest.approx(metrics.log_loss(frame.y, p), abs=1e-6)


def test_a_rare_count_is_no_class_with_strays(table):
    path = table("poisson", 3000, y=np.random.default_rng(0).poisson(0.07, 3000))
    assert run_on("check", path).summary["family"] == "gaussian"


def test_a_column_that_only_one_class_ever_fills_is_a_serious_finding(table):
    spent = np.random.default_rng(0).uniform(-3, 10, 600).clip(0)
    finding = kinds(run_on("check", table("binomial", spent=lambda c: c["y"] * spent)))
    assert finding["nearly_exact_fit"]["columns"] == ["spent"]


def test_patients_of_one_class_each_are_stratified_and_give_nothing_away(table):
    patient = np.arange(600) // 20
    path = table("binomial", patient=patient, age=(patient * 7) % 31 + 40, y=patient % 2)
    for seed in range(4):
        result = run_on(
            "cv",
            path,
            cv__group="patient",
            holdout__size=0.2,
            holdout__seed=seed,
            models="ols",
            data__numeric="age",
        )
        assert result.summary["baselines"]["mean"]["actual"] == 0.5


def test_copies_report_the_odds_ratio_that_they_have_together(table):
    given = {"models": {"ridge": {"alphas": [1e-6]}}} | FEW
    single = run_on("cv", table("binomial"), **given).summary["selected"]["ratios"]["a"]
    drivers = run_on("report", table("binomial", twin=lambda c: c["a"]), **given).tables[
        "group_drivers"
    ]
    step = float(drivers["comparison"][0].removesuffix(" more"))
    assert np.exp(drivers["estimate"][0] / step) == pytest.approx(single, rel=1e-4)


def test_predict_says_when_the_target_or_the_exposure_is_written_in_another_way(table, tmp_path):
    for family, change, kind in (
        ("binomial", lambda t: t.assign(y=t.y + 1), "unreadable_target"),
        ("poisson", lambda t: t.assign(y=t.y - 1), "unreadable_target"),
        ("poisson", lambda t: t.assign(years=365 * t.years).drop(columns="y"), "drift"),
    ):
        keys = {key.replace("__", "."): value for key, value in settings(family).items()}
        regx.run(
            "cv", path := table(family), keys | {"data.target": "y", "models": "ols"}, out=tmp_path
        )
        scored = regx.load_model(tmp_path / "cv/model.json").predict(change(pd.read_csv(path)))
        assert (list(kinds(scored)), scored.summary["errors"]) == ([kind], None)
