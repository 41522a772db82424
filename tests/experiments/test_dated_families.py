"""A governing date gives its terms to every family, under every limit, held or streamed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from regx import PenalizedRegressorCV
from regx.engine import plan
from regx.table.formats import parquet

from support import CLASSES, run_on

# Twenty weeks from a Monday, and the Friday and the Saturday after them.
DAYS = pd.date_range("2024-01-01", periods=140)
FRIDAY_AND_SATURDAY = ["2024-05-24", "2024-05-25"]
ADDITIVE = {"cv__time": "date", "cv__folds": 2, "models": {"additive": {"order": 1, "alphas": [1]}}}
SETTINGS = {
    "gaussian": {"data__weights": "years"},
    "binomial": {},
    "multinomial": {},
    "poisson": {"data__exposure": "years"},
    "gamma": {"data__family": "gamma"},
    "tweedie": {"data__family": "tweedie", "data__exposure": "years"},
    "cox": {"data__event": "ended"},
}


def dated(family, rows_per_day=10):
    """Return a table whose linear predictor rises by 1 in all, and is 1.5 higher on Saturdays."""
    rng = np.random.default_rng(0)
    dates = DAYS.repeat(rows_per_day)
    eta = np.linspace(-1, 0, len(dates)) + 1.5 * (dates.day_of_week == 5)
    years = rng.uniform(0.5, 2, len(dates))
    counts = rng.poisson(3 * years * np.exp(eta))
    y = {
        "gaussian": rng.normal(eta, 0.3),
        "binomial": 1 * (rng.logistic(size=len(dates)) < eta),
        "multinomial": CLASSES[np.argmax(rng.gumbel([eta, 0 * eta, 0 * eta]), axis=0)],
        "poisson": counts,
        "gamma": rng.gamma(5, np.exp(eta)),
        "tweedie": rng.gamma(3 * counts),
        "cox": rng.exponential(np.exp(-eta)),
    }[family]
    table = pd.DataFrame({"date": dates, "y": y})
    if family == "cox":
        return table.assign(ended=y < 2 * years, y=np.minimum(y, 2 * years))
    return table.assign(years=years) if "years" in SETTINGS[family].values() else table


def linear_predictors(family, rows):
    if family == "multinomial":
        return np.log(rows["probability=gold"] / rows["probability=tin"])
    prediction = rows["prediction"]
    if family == "binomial":
        return np.log(prediction / (1 - prediction))
    return prediction if family == "gaussian" else np.log(prediction)


@pytest.mark.parametrize("family", SETTINGS)
def test_every_family_forecasts_the_weekday_and_the_level(family):
    model = run_on("cv", dated(family), **ADDITIVE, **SETTINGS[family]).model
    if "data__exposure" in SETTINGS[family]:
        ahead = model.predict(pd.DataFrame(model.template(6)).assign(years=1))
    else:
        ahead = model.predict(ahead=6)
    rows = ahead.tables["predictions"]
    assert list(rows["date"][4:]) == FRIDAY_AND_SATURDAY
    friday, saturday = linear_predictors(family, rows)[4:]
    first = model.predict({"date": ["2024-01-05"], "years": [1]}).tables["predictions"]
    # A class tells much less than a number.
    tolerance = 0.5 if family.endswith("nomial") else 0.25
    assert saturday - friday == pytest.approx(1.5, abs=tolerance)
    assert friday - linear_predictors(family, first)[0] == pytest.approx(1, abs=tolerance)


def test_a_streamed_forecast_equals_the_one_in_memory(tmp_path, monkeypatch):
    table = dated("poisson", 2).assign(shop=["north", "south"] * len(DAYS))
    table.to_parquet(tmp_path / "t.parquet", row_group_size=75)

    def forecast():
        settings = ADDITIVE | SETTINGS["poisson"] | {"holdout__size": 0.2}
        result = run_on("cv", tmp_path / "t.parquet", **settings)
        later = pd.DataFrame(result.model.template(7)).assign(years=1)
        ahead = pd.DataFrame(result.model.predict(later).tables["predictions"])
        return ahead, pd.DataFrame(result.tables["history"])

    held = forecast()
    monkeypatch.setattr(plan, "STREAM_CELLS", 0)
    monkeypatch.setattr(plan, "HELD_CELLS", 0)
    monkeypatch.setattr(parquet, "PART_CELLS", 300)
    with plan.recording() as routes:
        streamed = forecast()
    assert {plan.Route.STREAMED_TABLE, plan.Route.STREAMED_TILES} <= set(routes)
    for frames in zip(streamed, held, strict=True):
        pd.testing.assert_frame_equal(*frames, rtol=1e-6)


def test_an_increasing_date_never_falls_from_one_week_to_the_next():
    table = dated("gaussian").drop(columns="years")
    table["y"] -= 1.0 * table.date.between("2024-03-01", "2024-03-20")
    mondays = {"date": pd.date_range(DAYS[0], periods=60, freq="7D")}
    settings = ADDITIVE | {"data__drop": "date (day of month)"}
    free, rising = (
        run_on("cv", table, **settings, features__monotone=monotone).model.predict(mondays)
        for monotone in ({}, {"date": "increasing"})
    )
    assert np.diff(free.tables["predictions"]["prediction"]).min() < -0.3
    assert np.diff(rising.tables["predictions"]["prediction"]).min() > -1e-9


@pytest.mark.parametrize("model", ["relaxed_lasso", "additive"])
def test_a_date_with_all_its_features_counts_as_one_column(model):
    table = dated("gaussian")
    table["y"] += 0.1 * table.years
    fitted = PenalizedRegressorCV(model, max_columns=1).fit(table[["date", "years"]], table.y)
    later = pd.DataFrame({"date": FRIDAY_AND_SATURDAY, "years": 1.0})
    assert_allclose(fitted.predict(later), [0, 1.5], atol=0.15)
    assert_allclose(fitted.predict(later.assign(years=100.0)), fitted.predict(later))
