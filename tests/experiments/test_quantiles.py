"""A quantile of a number, from the fit to the page."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import norm
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import regx
from regx import PenalizedRegressorCV
from regx.errors import RegxError


def lines(rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    return x, 3 + x @ [2, -1, 0.5, 0] + rng.normal(size=rows)


def uneven(rows, seed):
    """Return a table whose spread depends on its group, and the true mean and spread."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"u": rng.uniform(size=rows), "g": rng.choice(list("abc"), rows)})
    mean = 3 * np.sin(5 * table.u)
    spread = table.g.map({"a": 0.7, "b": 1.0, "c": 2.5})
    return table.assign(y=mean + spread * rng.normal(size=rows)), mean, spread


def run(command, table, level=0.9, **more):
    return regx.run(command, table, {"data.target": "y", "data.quantile": level} | more)


def predicted(model, table):
    return model.predict(table).tables["predictions"]["prediction"]


@pytest.fixture(scope="module")
def report():
    return run("report", uneven(3000, 0)[0])


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("seed", range(3))
def test_straight_lines_are_near_the_linear_programme(level, seed):
    x, y = lines(seed=seed)
    exact = QuantileRegressor(quantile=level, alpha=0).fit(x, y)
    fit = PenalizedRegressorCV("ols", quantile=level).fit(x, y)
    error = np.sqrt(level * (1 - level) / len(y)) / norm.pdf(norm.ppf(level))
    assert fit.coef_ == pytest.approx(exact.coef_, abs=error / 3)
    assert fit.intercept_ == pytest.approx(exact.intercept_, abs=error / 3)


def test_alpha_means_what_it_does_in_scikit_learn():
    x, y = lines()
    exact = QuantileRegressor(quantile=0.7, alpha=0.08).fit(x, y)
    fit = PenalizedRegressorCV(quantile=0.7, alphas=[0.08], scale=False).fit(x, y)
    assert fit.coef_ == pytest.approx(exact.coef_, abs=0.02)
    assert fit.coef_[3] == 0


@pytest.mark.parametrize("model", ["ols", "lasso", "additive"])
def test_the_units_of_the_target_do_not_matter(model):
    x, y = lines(300)
    usual = PenalizedRegressorCV(model, quantile=0.8).fit(x, y).predict(x)
    for factor, origin in [(1e-7, 0), (1e10, 0), (1, 1e6)]:
        other = PenalizedRegressorCV(model, quantile=0.8).fit(x, origin + factor * y).predict(x)
        assert (other - origin) / factor == pytest.approx(usual, abs=0.01)


@pytest.mark.parametrize("model", ["lasso", "additive"])
def test_the_median_ignores_outliers(model):
    x, y = lines()
    y[::25] += 500
    fit = PenalizedRegressorCV(model, quantile=0.5).fit(x, y)
    assert np.abs(fit.predict(x) - 3 - x @ [2, -1, 0.5, 0]).mean() < 0.2


def test_a_sparse_matrix_gives_the_dense_fit():
    x, y = lines(300)
    x[x < 0.5] = 0
    dense, sparse = (
        PenalizedRegressorCV(quantile=0.8, alphas=[0.01]).fit(rows, y) for rows in (x, csr_array(x))
    )
    assert sparse.coef_ == pytest.approx(dense.coef_, abs=1e-4)


def test_a_few_copied_rows_do_not_hide_an_interaction():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 3)), columns=list("abc"))
    table["y"] = table.a + table.b * table.c + 0.3 * rng.normal(size=1500)
    result = run("cv", pd.concat([table, table[:40]]))
    assert result.summary["selected"]["test_pinball"] < 1.25 * 0.3 * norm.pdf(norm.ppf(0.9))


def test_each_group_has_its_own_level(report):
    new, mean, spread = uneven(30_000, 1)
    levels = predicted(report.model, new)
    assert (new.y <= levels).mean() == pytest.approx(0.9, abs=0.02)
    assert (new.y <= levels).groupby(new.g).mean().to_numpy() == pytest.approx(0.9, abs=0.04)
    best = mean_pinball_loss(new.y, mean + spread * norm.ppf(0.9), alpha=0.9)
    assert mean_pinball_loss(new.y, levels, alpha=0.9) < 1.04 * best


def test_the_scores_are_those_of_the_held_out_rows(report):
    cv = report.parts["cv"]
    rows = pd.DataFrame(cv.tables["predictions"])
    selected = cv.summary["selected"]
    loss = mean_pinball_loss(rows.actual, rows.predicted, alpha=0.9)
    is_below = rows.actual <= rows.predicted
    assert selected["test_pinball"] == pytest.approx(loss)
    assert selected["test_below"] == pytest.approx(is_below.mean())
    levels = pd.DataFrame(report.tables["errors_by_level"])
    assert np.average(levels.below, weights=levels.rows) == pytest.approx(is_below.mean())
    assert not [f for f in report.summary["findings"] if f["kind"].startswith("biased")]


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_a_count_that_is_mostly_zero_is_scored_as_predicted_and_against_its_own_quantile(level):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=600)})
    table["y"] = rng.poisson(np.exp(table.a - 1))
    result = run("cv", table, level)
    rows = pd.DataFrame(result.tables["predictions"])
    guess = np.quantile(table.y.drop(rows.line - 1), level, method="inverted_cdf")
    loss = mean_pinball_loss(rows.actual, rows.predicted, alpha=level)
    guess_loss = mean_pinball_loss(rows.actual, np.full(len(rows), guess), alpha=level)
    assert result.summary["selected"]["test_pinball"] == pytest.approx(loss)
    assert result.summary["baselines"]["mean"]["test_pinball"] == pytest.approx(
        guess_loss, rel=0.01
    )


def test_a_level_with_no_rows_beyond_it_is_a_serious_finding():
    findings = run("check", uneven(300, 0)[0], 0.999).summary["findings"]
    assert [f["kind"] for f in findings if f["severity"] == "serious"] == ["extreme_quantile"]


def test_a_saved_model_is_evaluated_and_exported(report, tmp_path):
    new = uneven(2000, 2)[0]
    levels = predicted(report.model, new)
    evaluated = report.model.evaluate(new)
    scores = evaluated.summary["scores"]
    assert scores["test_pinball"] == pytest.approx(mean_pinball_loss(new.y, levels, alpha=0.9))
    by_group = pd.DataFrame(evaluated.tables["levels"]).query("column == 'g'").set_index("level")
    expected = (new.y <= levels).groupby(new.g).mean()
    assert by_group.below.sort_index().to_numpy() == pytest.approx(expected.to_numpy())
    assert evaluated.summary["calibration"]["slope"] == pytest.approx(1, abs=0.1)

    report.model.export(tmp_path / "level.py")
    module = {}
    exec((tmp_path / "level.py").read_text(), module)
    exported = [module["predict"](row) for row in new.head(50).to_dict("records")]
    assert exported == pytest.approx(levels[:50], abs=1e-9)


def test_effects_that_multiply_get_a_log_link():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(8000, 2)), columns=["a", "b"])
    table["y"] = np.exp(table.a + 0.5 * table.b + 0.3 * rng.normal(size=8000))
    result = run("cv", table[:1500])
    new = table[1500:]
    is_below = new.y <= predicted(result.model, new)
    assert result.summary["link"] == "log"
    assert is_below.groupby(new.a > 0).mean().to_numpy() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("command", ["paths", "stability", "effects", "duplicates", "check"])
def test_every_command_takes_a_quantile(command):
    x, y = lines(300)
    table = pd.DataFrame(x, columns=list("abcd")).assign(y=y)
    summary = run(command, table, **{"stability.pairs": 10}).summary
    assert (summary["family"], summary["quantile"]) == ("quantile", 0.9)


def test_an_extreme_target_is_offered_the_median():
    x, y = lines(300)
    y[7] = 1e4
    table = pd.DataFrame(x, columns=list("abcd")).assign(y=y)
    findings = regx.run("check", table, {"data.target": "y", "models": {"lasso": {}}}).summary
    (extreme,) = (f for f in findings["findings"] if f["kind"] == "extreme_values")
    assert extreme["fix"] == "--quantile 0.5"


@pytest.mark.parametrize("level", [0, 1, 90, -0.1])
def test_a_level_outside_the_range_is_refused(level):
    x, y = lines(50)
    with pytest.raises(RegxError, match=r"data\.quantile"):
        run("cv", pd.DataFrame({"a": x[:, 0], "y": y}), level)
    with pytest.raises(RegxError, match="quantile must lie between 0 and 1"):
        PenalizedRegressorCV(quantile=level).fit(x, y)


@pytest.mark.parametrize(
    "setting", [{"data.family": "poisson"}, {"data.transform": "log"}, {"data.link": "logit"}]
)
def test_a_setting_that_does_not_suit_a_quantile_is_refused(setting):
    table = pd.DataFrame({"a": np.arange(60.0) % 7, "y": np.arange(1.0, 61)})
    with pytest.raises(RegxError, match="does not apply"):
        run("cv", table, **setting)
