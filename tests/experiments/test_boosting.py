"""The report's black box is scikit-learn's, on the same rows, and its sentence is true."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error

import regx
from regx.data import survey

QUICK = {"data.target": "y", "stability.pairs": 2}


def columns(rng, rows=400):
    table = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    table.loc[::9, "b"] = np.nan
    return table.assign(town=pd.Categorical(rng.choice(list("PQR"), rows, p=[0.5, 0.3, 0.2])))


def report(table, **settings):
    """Return the result, its training and held-out rows, and the sentence on boosting."""
    result = regx.run("report", table, QUICK | settings, jobs=1)
    is_held_out = np.isin(table.index + 1, result.parts["cv"].tables["predictions"]["line"])
    sentence = "".join(text for text in result.summary["answer"] if "black box" in text)
    return result.summary, table[~is_held_out], table[is_held_out], sentence


X = ["a", "b", "town"]


def test_a_weighted_number_with_an_offset_matches_scikit_learn_and_the_sentence_its_figures():
    rng = np.random.default_rng(0)
    table = columns(rng).assign(w=rng.uniform(0.5, 2, 400), known=rng.normal(size=400))
    table["y"] = 5 * table.a + table.known + (table.town == "Q") + rng.normal(0, 0.5, 400)
    summary, train, test, sentence = report(table, **{"data.weights": "w", "data.offset": "known"})
    trees = HistGradientBoostingRegressor().fit(train[X], train.y - train.known, train.w)
    predicted = trees.predict(test[X]) + test.known
    boosted = root_mean_squared_error(test.y, predicted, sample_weight=test.w)
    assert summary["baselines"]["boosting"]["test_rmse"] == pytest.approx(boosted, rel=1e-4)
    error = summary["cv"]["selected"]["test_rmse"]
    assert "would add" in sentence
    percent, *figures = map(float, re.findall(r"\d+\.?\d*", sentence))
    assert percent == pytest.approx(100 * (boosted / error - 1), abs=0.51)
    assert figures == pytest.approx([boosted, error], rel=1e-3)


def test_counts_with_an_exposure_match_scikit_learn():
    rng = np.random.default_rng(1)
    table = columns(rng).assign(years=rng.uniform(0.2, 3, 400))
    table["y"] = rng.poisson(table.years * np.exp(0.5 * table.a))
    summary, train, test, _ = report(table, **{"data.exposure": "years"})
    trees = HistGradientBoostingRegressor(loss="poisson")
    trees.fit(train[X], train.y / train.years, train.years / train.years.mean())
    deviance = mean_poisson_deviance(test.y, trees.predict(test[X]) * test.years)
    assert summary["cv"]["baselines"]["boosting"]["test_deviance"] == pytest.approx(deviance)


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_match_scikit_learn(classes):
    rng = np.random.default_rng(2)
    table = columns(rng, 200)
    table["y"] = pd.qcut(table.a + rng.normal(size=200), classes, list("uvw")[:classes])
    summary, train, test, _ = report(table)
    trees = HistGradientBoostingClassifier().fit(train[X], train.y)
    loss = log_loss(test.y, trees.predict_proba(test[X]))
    assert summary["baselines"]["boosting"]["test_log_loss"] == pytest.approx(loss, rel=1e-4)


def test_a_difference_within_noise_is_not_clear_and_a_sample_is_named(monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 0)
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"a": rng.integers(2, size=800)})
    table["y"] = 3 * table.a + rng.normal(size=800)
    sentence = report(table)[-1]
    assert re.search(r"a sample of \d+ training rows\) would make no clear difference", sentence)


def test_there_is_none_in_cv_or_with_listed_models_or_no_held_out_rows():
    rng = np.random.default_rng(4)
    table = columns(rng, 120).assign(y=rng.normal(size=120))
    assert "boosting" not in regx.run("cv", table, QUICK).summary["baselines"]
    for settings in ({"models": ["ridge"]}, {"holdout.size": 0}):
        summary, *_, sentence = report(table, **settings)
        assert ("boosting" in summary["baselines"], sentence) == (False, "")
