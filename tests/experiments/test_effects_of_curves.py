"""Effects and stability where the additive model is fitted, and beside the saved model."""

import re

import numpy as np
import pandas as pd
import pytest

import regx

ADDITIVE = {"data.target": "y", "models": "additive", "cv.folds": 3}
FEW_HALVES = {"stability.pairs": 10, "stability.shuffles": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal_table(rng, rows, names):
    return pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names))


def table_of(result, name, index):
    return pd.DataFrame(result.tables[name]).set_index(index)


def test_an_effect_is_taken_on_the_rows_that_lie_between_its_two_values(rng):
    table = normal_table(rng, 1500, "ab")
    table["b"] = table.a + 0.6 * table.b
    table["y"] = table.a * table.b**2 + 0.2 * rng.normal(size=1500)
    effect = table_of(regx.run("effects", table, ADDITIVE, jobs=1), "effects", "feature").loc["a"]
    between = table[table.a.between(effect["from"], effect["to"])]
    # Over all the rows, most of which lie elsewhere, the slope would be nearly three times this.
    truth = (effect["to"] - effect["from"]) * np.mean(between.b**2)
    assert effect.estimate == pytest.approx(truth, abs=0.15)
    assert effect.high - effect.low < 0.3


def test_a_copy_in_other_units_keeps_its_interactions(rng):
    table = normal_table(rng, 600, "ab")
    table["treated"] = table.a * table.b + rng.normal(size=600)
    table["y"] = 3 * table.a * table.b + 0.5 * rng.normal(size=600)
    table["a_in_mm"] = 1000 * table.a + 5
    settings = ADDITIVE | {"models": {"additive": {"pairs": [["a_in_mm", "b"]]}}}
    effects = table_of(regx.run("effects", table, settings, jobs=1), "effects", "feature")
    assert abs(effects.estimate["treated"]) < 0.2


def test_an_effect_that_the_saved_model_shrinks_is_given_with_the_models_own(rng, tmp_path):
    table = normal_table(rng, 2000, "ab")
    table["y"] = 3 * table.a + 0.5 * table.b + rng.normal(size=2000)
    settings = {"data.target": "y", "models": {"lasso": {"alphas": 0.35}}} | FEW_HALVES
    result = regx.run("report", table, settings, out=tmp_path, jobs=1)
    of_a, of_b, _ = map(" ".join, result.outcome.answer.drivers)
    assert " in a goes with" in of_a and "saved model" not in of_a
    stated = re.fullmatch(r"An extra 1 in b goes with .* The saved model puts this at (.*)\.", of_b)
    before, after = (
        result.model.predict(rows).tables["predictions"]["prediction"]
        for rows in (table, table.assign(b=table.b + 1))
    )
    change = np.mean(after - before)
    assert float(stated[1]) == pytest.approx(change, abs=0.005)
    assert table_of(result, "drivers", "name").model_estimate["b"] == pytest.approx(change)
    for page in ("report.md", "report.html"):
        assert f"puts this at {stated[1]}" in (tmp_path / page).read_text()


def test_a_column_that_only_interacts_is_not_called_useless(rng, tmp_path):
    table = normal_table(rng, 500, "abcdef")
    table["y"] = np.sin(2 * table.a) + table.a * table.b + 0.3 * rng.normal(size=500)
    settings = ADDITIVE | FEW_HALVES | {"stability.alpha": 0.3}
    result = regx.run("report", table, settings, out=tmp_path, jobs=1)
    drivers = table_of(result, "drivers", "name")
    assert drivers.low["a"] < drivers.model_estimate["a"] < drivers.high["a"]
    page = (tmp_path / "report.html").read_text()
    assert "The saved model also uses b together with other columns." in page


def test_stability_on_curves_takes_every_setting_of_a_column(rng):
    table = normal_table(rng, 400, ["bent", "kept", "costly", "held", "rising", "g1", "g2", "idle"])
    table["y"] = table.bent**2 + table[["kept", "costly", "held", "rising", "g1"]].sum(axis=1)
    table["y"] += 0.5 * rng.normal(size=400)
    features = {
        "keep": ["kept"],
        "penalty_factors": {"costly": 100},
        "bounds": {"held": [0, 2]},
        "monotone": {"rising": "increasing"},
        "groups": {"both": ["g1", "g2"]},
    }
    settings = {"data.target": "y", "stability.model": "additive", "stability.alpha": 0.2}
    result = regx.run("stability", table, settings | FEW_HALVES | {"features": features}, jobs=1)
    groups = table_of(result, "groups", "name")
    (joined,) = (name for name in groups.index if "g1" in name)
    assert "g2" in joined
    assert set(groups.index[groups.selected]) == {"bent", "held", "rising", joined}
    assert groups.frequency["costly"] == 0
    assert "kept" not in groups.index
