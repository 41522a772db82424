"""Numbers are set beside their like: at a limit, under weights, on one scale, on the same rows."""

import json

import numpy as np
import pandas as pd
import pytest

from regx.errors import RegxError
from regx.model.schema import Interval

from support import run_on


def test_an_end_that_reaches_a_limit_but_for_rounding_is_the_limit():
    interval = Interval(coverage=0.9, at=(0,), low=(-9,), high=(9,), lowest=0, highest=100)
    ends = interval.within_limits(np.array([-1, 1e-14, 1e-3, 99.999, 99.99999999999986, 101]))
    assert ends.tolist() == [0, 0, 1e-3, 99.999, 100, 100]


@pytest.mark.parametrize("seed", range(2))
def test_predict_holds_a_heap_at_the_limit_and_weighs_rows_as_training_did(cli, tmp_path, seed):
    rng = np.random.default_rng(seed)
    y = np.clip(rng.normal(98, 20, 900), 0, 100)
    table = pd.DataFrame({"x": rng.normal(size=900), "w": rng.lognormal(size=900), "y": y})
    model = tmp_path / "model.json"
    model.write_text(
        json.dumps(run_on("cv", table, data__weights="w", models="lasso").model.to_dict())
    )

    def predict(rows):
        rows.to_csv("new.csv", index=False)
        return json.loads(cli("predict", model, "new.csv", "-o", "p.csv", "--json").out)

    weighted = predict(table)
    scored = pd.read_csv("p.csv")
    squares = (y - scored.prediction) ** 2
    assert (scored.high == 100).mean() > 0.95
    assert weighted["errors"]["rmse"] ** 2 == pytest.approx(np.average(squares, weights=table.w))
    assert weighted["findings"] == []
    for rows in table.drop(columns="w"), table.assign(w="many"), table.assign(w=table.w - 1):
        unweighted = predict(rows)
        assert unweighted["errors"]["rmse"] ** 2 == pytest.approx(squares.mean())
        assert [finding["kind"] for finding in unweighted["findings"]] == ["no_weights"]


def survival_table(seed, bend):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 1000))
    time = rng.exponential(np.exp(-0.6 * x - 0.3 * z - bend * np.abs(z)))
    end = rng.exponential(2, 1000)
    return pd.DataFrame({"x": x, "z": z, "y": np.minimum(time, end), "died": 1 * (time < end)})


@pytest.mark.parametrize("bend", [0, 0.5])
def test_a_gain_in_cox_deviance_is_measured_against_a_coin_toss(bend):
    summary = run_on("cv", survival_table(0, bend), **{"data.event": "died"}).summary
    assert (summary["selected"]["model"] == "additive") == (bend > 0)
    if bend:
        assert f"by {summary['curves']['gain']:.1%} of a coin toss's" in str(summary["curves"])


def test_effects_on_the_complete_rows_compare_values_among_those_rows():
    rng = np.random.default_rng(0)
    x, other, noise = rng.normal(size=(3, 1500))
    wave = rng.integers(0, 30, 1500)
    driver = 0.5 * x + other
    y = 0.5 * x + driver + driver**2 + x * (wave < 18) + noise
    table = pd.DataFrame({"x": x, "wave": wave, "driver": np.where(wave < 18, np.nan, driver)})
    report = run_on("report", table.assign(y=y), stability__pairs=3)
    effects = pd.DataFrame(report.parts["effects"].tables["effects"])
    effects = effects.set_index("feature")
    assert effects.loc["wave", "from"] >= 18
    of_x = effects.loc["x"]
    assert of_x.standard_error < 0.2
    assert abs(of_x.estimate - 0.5 * (of_x["to"] - of_x["from"])) < 3 * of_x.standard_error


def with_named_pair(pair, levels=3, **settings):
    rng = np.random.default_rng(0)
    rows = max(300, 6 * levels)
    x, z, idle, noise = rng.normal(size=(4, rows))
    shop, till = rng.integers(levels, size=(2, rows))
    y = 3 * x + 3 * z + x * rng.normal(size=levels)[shop] + noise
    table = pd.DataFrame({"x": x, "z": z, "idle": idle, "y": y})
    table = table.assign(shop=[f"s{k}" for k in shop], till=[f"t{k}" for k in till])
    table = table[list(dict.fromkeys(["x", "z", *pair, "y"]))]
    return run_on("cv", table, models={"additive": {"pairs": [pair]}}, cv__folds=2, **settings)


@pytest.mark.parametrize(
    ("pair", "settings", "reason"),
    [
        (["x", "z"], {"features.bounds.z": [0, 9]}, "features.bounds"),
        (["x", "idle"], {"features.max_columns": 2}, "features.max_columns"),
        (["shop", "till"], {"levels": 120}, "too many cells"),
    ],
)
def test_a_named_pair_that_cannot_be_fitted_is_an_error(pair, settings, reason):
    with pytest.raises(RegxError, match=f"models.additive.pairs.*{reason}"):
        with_named_pair(pair, **settings)


def test_a_named_pair_may_have_a_category_too_large_to_be_searched():
    assert with_named_pair(["x", "shop"], levels=220).summary["selected"]["pairs"]
