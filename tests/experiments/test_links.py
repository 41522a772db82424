"""A number under a log or a logit link."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit

import regx
from regx.engine.families.binomial import Binomial, Share
from regx.errors import RegxError
from regx.targets.kinds.number import Number
from regx.targets.limits import TargetValues

from support import run_on

RIDGE = {"models": {"ridge": {"alphas": [1e-6]}}, "cv__folds": 3}


def simulate(kind, rows=600, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    targets = {
        "price": rng.gamma(50, 4000 * np.exp(0.6 * a - 0.4 * b)),
        "count": rng.poisson(np.exp(1 + 0.8 * (a - b))),
        "rating": 1 + rng.binomial(4, expit(2 * a - b)),
        "heaped": np.clip(20 + 90 * a - 40 * b + rng.normal(0, 20, rows), -30, 70),
        "share": rng.beta(30 * expit(2 * a - b), 30 * expit(b - 2 * a)),
        "signed": a - b + rng.normal(size=rows),
    }
    return pd.DataFrame({"a": a, "b": b, "y": targets[kind]})


@pytest.mark.parametrize(
    ("kind", "links", "limits"),
    [
        ("price", ["log"], None),
        ("rating", ["log", "logit"], (1, 5)),
        ("share", ["log", "logit"], (0, 1)),
        ("heaped", ["logit"], (-30, 70)),
        ("signed", [], None),
    ],
)
def test_the_values_say_which_links_to_try(kind, links, limits):
    y = simulate(kind).y.to_numpy(float)
    values = TargetValues(
        y, y.min(), y.max(), whole=kind == "rating", has_offsets=False, under_time=False
    )
    others = Number("y").with_other_links(values)
    assert [target.link for target in others] == links
    assert all(target.logit_limits == limits for target in others if target.link == "logit")
    assert Number("y", offset="z").with_other_links(values) == []


def test_the_loss_of_a_share_is_the_binomial_one_at_its_ends_and_zero_at_its_mean():
    eta = np.linspace(-8, 8, 9)
    share = Share(1.0, 5.0)
    for end, y in ((1.0, 0.0), (5.0, 1.0)):
        for method in ("unit_deviance", "negative_gradient", "curvature"):
            expected = getattr(Binomial(), method)(np.full(9, y), eta.copy())
            assert getattr(share, method)(np.full(9, end), eta.copy()) == pytest.approx(expected)
    assert share.unit_deviance(share.expected(eta), eta) == pytest.approx(0, abs=1e-12)


def test_a_logit_link_minimises_the_binomial_loss_of_the_share():
    table = simulate("rating")
    selected = run_on("cv", table, data__link="logit", holdout__size=0, **RIDGE).summary["selected"]
    x = np.column_stack([np.ones(len(table)), table.a, table.b])
    share = (table.y.to_numpy() - 1) / 4
    best = minimize(
        lambda w: np.mean(np.logaddexp(0, x @ w) - share * (x @ w)), [0, 0, 0], tol=1e-9
    )
    fitted = [selected["intercept"], *selected["coefficients"].values()]
    assert fitted == pytest.approx(best.x, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "link", "limits"),
    [("price", "log", (0, np.inf)), ("rating", "logit", (1, 5)), ("heaped", "logit", (-30, 70))],
)
def test_a_number_under_a_link_is_scored_as_any_other(kind, link, limits):
    table = simulate(kind, 2000)
    result = run_on("cv", table, data__link=link, **RIDGE)
    plain = run_on("cv", table, **RIDGE).summary["selected"]
    selected = result.summary["selected"]
    assert (result.summary["family"], result.summary["link"]) == ("gaussian", link)
    assert selected.keys() >= plain.keys()
    assert selected["cv_rmse"] < 0.95 * plain["cv_rmse"]

    new = simulate(kind, 4000, seed=1)
    rows = pd.DataFrame(result.model.predict(new, explain=True).tables["predictions"])
    rmse = np.sqrt(np.mean((new.y - rows.prediction) ** 2))
    assert rmse == pytest.approx(selected["cv_rmse"], rel=0.15)
    assert 0.88 < np.mean((rows.low <= new.y) & (new.y <= rows.high)) < 0.96
    assert limits[0] <= rows.low.min() <= rows.high.max() <= limits[1]
    parts = rows.filter(regex="baseline|contribution|rest").sum(axis=1)
    assert parts.to_numpy() == pytest.approx(rows.prediction)


def test_a_chosen_link_is_explained_and_reruns_the_same(tmp_path):
    simulate("count").to_csv(tmp_path / "t.csv", index=False)
    result = regx.run("cv", tmp_path / "t.csv", {"data.target": "y"}, out=tmp_path / "out")
    (finding,) = (finding for finding in result.summary["findings"] if finding["kind"] == "link")
    assert re.match(r"A log link cut the estimated RMSE by \d+%", finding["message"])
    assert finding["fix"] == "--link identity"
    config = tmp_path / "out/cv/config.yaml"
    assert "link: log" in config.read_text()
    assert regx.run("cv", config).summary["selected"] == result.summary["selected"]


@pytest.mark.parametrize("setting", [{"data__link": "identity"}, {"data__family": "gaussian"}])
def test_a_user_can_keep_least_squares(setting):
    assert run_on("cv", simulate("count", 200), **setting).summary["link"] == "identity"


def test_the_limits_of_a_logit_link_are_recorded():
    result = run_on("cv", simulate("rating"), data__link="logit", **RIDGE)
    assert "logit_limits: [1.0, 5.0]" in result.config
    assert result.model.to_dict()["limits"] == [1, 5]


def test_one_extreme_cell_gives_no_absurd_prediction_or_score():
    table = simulate("count", 300)
    table.loc[0, "b"] = -90
    result = run_on("cv", table, data__link="log", **RIDGE)
    ceiling = 10 * table.y.max()
    one_row_at_the_ceiling = ceiling / np.sqrt(len(table))
    assert result.summary["selected"]["cv_rmse"] == pytest.approx(one_row_at_the_ceiling, rel=0.1)
    assert result.tables["predictions"]["predicted"].max() == ceiling
    rows = result.model.predict(table.assign(b=-1e4)).tables["predictions"]
    assert set(rows["prediction"]) == set(rows["high"]) == {ceiling}


def report_text(table, link, folder):
    table.to_csv(folder / "t.csv", index=False)
    settings = {"data.target": "y", "data.link": link, "models": ["lasso"], "stability.pairs": 5}
    result = regx.run("report", folder / "t.csv", settings, out=folder / "out")
    text = " ".join((folder / "out/report.md").read_text().split())
    assert not re.search(r"(?i)poisson|binomial|deviance|\bcounts? of\b|rate ratio", text)
    effects = pd.DataFrame(result.parts["effects"].tables["effects"]).set_index("feature")
    return text, effects.estimate["a"]


def test_the_report_gives_a_prices_effects_as_percentages(tmp_path):
    text, slope = report_text(simulate("price"), "log", tmp_path)
    step, percent = re.search(r"extra ([\d.]+) in a goes with ([\d.]+)% higher y", text).groups()
    assert float(percent) == pytest.approx(100 * np.expm1(float(step) * slope), rel=0.01)


def test_the_report_gives_a_ratings_effects_averaged_over_the_rows(tmp_path):
    table = simulate("rating")
    text, slope = report_text(table, "logit", tmp_path)
    claim = r"extra ([\d.]+) in a goes with ([\d.]+) higher y on average "
    step, change = map(float, re.search(claim, text).groups())
    model = regx.load_model(next(tmp_path.rglob("model.json")))
    shares = (model.predict(table).tables["predictions"]["prediction"] - 1) / 4
    moved = expit(logit(shares) + step * slope)
    assert change == pytest.approx(4 * np.mean(moved - shares), abs=0.006)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("signed", {"data__link": "log"}, "needs a target that is never negative"),
        ("price", {"data__link": "logit"}, "needs a target with two limits"),
        ("rating", {"data__logit_limits": [2, 5]}, "runs from 1 to 5, which is beyond"),
        ("rating", {"data__logit_limits": [1, np.inf]}, "two finite numbers"),
        ("count", {"data__link": "logit", "data__family": "poisson"}, "to the poisson family"),
        ("price", {"data__link": "log", "data__transform": "log"}, "a number with a log link"),
    ],
)
def test_a_link_that_does_not_suit_is_refused(kind, settings, message):
    with pytest.raises(RegxError, match=message):
        run_on("check", simulate(kind, 100), **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limits": [1, None]}, "needs a lower and a higher"),
        ({"family": "gamma"}, "does not match"),
    ],
)
def test_a_saved_link_that_makes_no_sense_is_refused(tmp_path, change, message):
    model = run_on("cv", simulate("rating", 100), data__link="logit", **RIDGE).model
    (tmp_path / "model.json").write_text(json.dumps(model.to_dict() | change))
    with pytest.raises(RegxError, match=message):
        regx.load_model(tmp_path / "model.json")
