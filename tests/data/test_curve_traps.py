"""With no flags, curves come near the least possible error on tables that fool simpler fits."""

import numpy as np
import pandas as pd
import pytest

import regx


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal_columns(rng, rows, count=2):
    return pd.DataFrame(rng.normal(size=(rows, count))).add_prefix("x")


def predict_rest(table, train_rows, **settings):
    """Fit the first rows. Return the others with their predictions and intervals."""
    model = regx.run("cv", table[:train_rows], {"data.target": "y"} | settings).model
    new = table[train_rows:]
    return new.assign(**model.predict(new).tables["predictions"])


def rmse(rows):
    return np.sqrt(np.mean((rows.prediction - rows.y) ** 2))


def test_a_straight_effect_carries_on_beyond_the_rows_while_another_bends(rng):
    table = normal_columns(rng, 2000)
    table["spend"] = np.append(rng.uniform(0, 100, 1500), rng.uniform(100, 150, 500))
    table["y"] = 50 + 2 * table.spend + 10 * table.x0**2 + rng.normal(0, 5, 2000)
    new = predict_rest(table, 1500)
    assert rmse(new) < 6
    assert new.y.between(new.low, new.high).mean() > 0.85


def test_a_skewed_column_keeps_its_straight_effect(rng):
    table = normal_columns(rng, 6000).assign(spend=rng.lognormal(3, 1.5, 6000))
    table["y"] = 100 + 2 * table.spend + 20 * np.sin(2 * table.x0) + rng.normal(0, 10, 6000)
    assert rmse(predict_rest(table, 1000)) < 11.5


def test_few_counts_that_follow_a_power_get_no_wild_prediction(rng):
    errors = []
    for _ in range(3):
        table = normal_columns(rng, 2120).assign(income=rng.lognormal(10, 1, 2120))
        table["y"] = rng.poisson(np.exp(1 + table.x0 + 0.7 * (np.log(table.income) - 10)))
        new = predict_rest(table, 120)
        assert np.all(new.prediction < 10 * np.maximum(new.y, table.y[:120].max()))
        errors.append(rmse(new))
    assert np.median(errors) < 4


def test_a_bend_is_found_in_few_rows(rng):
    table = normal_columns(rng, 2110, 3).assign(temp=rng.uniform(0, 40, 2110))
    table["y"] = 100 + 0.2 * (table.temp - 20) ** 2 + table.x0 + rng.normal(0, 3, 2110)
    assert rmse(predict_rest(table, 110)) < 4


def test_a_bend_and_a_pair_are_found_among_many_columns(rng):
    table = normal_columns(rng, 2000, 160)
    signal = table.x0 + 0.6 * table.x1**2 + 0.5 * table.x2 * table.x3
    table = table.assign(y=signal + rng.normal(size=2000))
    assert rmse(predict_rest(table, 1200, **{"cv.folds": 2})) < 1.15


def test_a_large_dose_is_apart_from_the_gaps(rng):
    table = normal_columns(rng, 2600).assign(dose=rng.choice([0, 1, 2, 3, 4, 5, 100.0], 2600))
    table["y"] = 50 * table.dose / (table.dose + 5) + 2 * table.x0 + rng.normal(0, 2, 2600)
    table.loc[np.flatnonzero(rng.random(600) < 0.1), "dose"] = np.nan
    assert rmse(predict_rest(table, 600)) < 2.3
