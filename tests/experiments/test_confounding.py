"""A column with no effect gets none from gaps, bends, labels or tails elsewhere in the table."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from support import run_on

SEEDS = range(6)


def effect_of(name, table, **settings):
    effects = pd.DataFrame(run_on("effects", table, **settings).tables["effects"])
    return effects.set_index("feature").loc[name]


def z_scores(name, tables, **settings):
    effects = [effect_of(name, table, **settings) for table in tables]
    return np.array([effect.estimate / effect.standard_error for effect in effects])


def assert_like_noise(z):
    assert np.abs(z).max() < 3.3
    assert abs(z.mean()) < 3 / np.sqrt(len(z))


def with_gaps(seed, share, kind):
    rng = np.random.default_rng(seed)
    driver, other = rng.normal(size=(2, 2000))
    table = pd.DataFrame({"driver": driver, "idle": 0.7 * (driver + other)})
    if kind == "category":
        driver = np.clip(np.round(driver), -2, 2)
        table["driver"] = np.array([*"abcde"])[driver.astype(int) + 2]
    table["y"] = 3 * driver + rng.normal(size=2000)
    if kind == "yes or no":
        table["y"] = rng.random(2000) < expit(2 * driver)
    return table.assign(driver=table.driver.mask(rng.random(2000) < share))


@pytest.mark.parametrize("kind", ["number", "category", "yes or no"])
@pytest.mark.parametrize("share", [0.07, 0.3])
def test_gaps_in_a_confounder_give_no_other_column_an_effect(share, kind):
    tables = (with_gaps(seed, share, kind) for seed in SEEDS)
    assert_like_noise(z_scores("idle", tables, models="lasso"))


def test_with_no_settings_gaps_give_no_false_effect_and_the_rows_used_are_stated():
    assert_like_noise(z_scores("idle", (with_gaps(seed, 0.3, "number") for seed in SEEDS)))
    table = with_gaps(0, 0.3, "number")
    result = run_on("effects", table)
    present = f"on the {table.driver.count():,} rows with a value for driver"
    assert present in " ".join(result.summary["conclusions"])
    effects = pd.DataFrame(result.tables["effects"]).set_index("feature")
    assert effects.share_of_rows["driver (missing)"] == pytest.approx(table.driver.isna().mean())


def test_a_bend_too_slight_to_help_predictions_is_still_held_fixed():
    def table(seed):
        rng = np.random.default_rng(seed)
        risk = rng.normal(size=5000)
        treated = 1 * (rng.random(5000) < expit(risk**2 - 1))
        y = risk + 0.09 * risk**2 + rng.normal(size=5000)
        return pd.DataFrame({"risk": risk, "treated": treated, "y": y})

    assert_like_noise(z_scores("treated", map(table, SEEDS)))
    risk = effect_of("risk", table(0))
    assert (risk.kind, risk.estimate) == ("slope", pytest.approx(1, abs=0.05))


def test_a_category_of_noise_is_not_made_clear_by_a_long_tail():
    def p_value(seed):
        rng = np.random.default_rng(seed)
        shares = 1 / np.arange(1, 31)
        level = rng.choice(30, 600, p=shares / shares.sum())
        table = pd.DataFrame({"c": [f"l{k}" for k in level], "y": rng.lognormal(size=600)})
        return run_on("effects", table, models="lasso").tables["tests"]["p_value"][0]

    assert np.mean([p_value(seed) < 0.05 for seed in range(40)]) <= 0.1


def test_a_short_panel_allows_for_errors_that_last_within_a_firm():
    def table(seed):
        rng = np.random.default_rng(seed)
        walks = rng.normal(size=(9, 100, 6)).cumsum(axis=2).reshape(9, 600)
        firm, year = np.divmod(np.arange(600), 6)
        table = pd.DataFrame(walks.T, columns=[*"abcdefgh", "y"])
        return table.assign(firm=[f"firm {k}" for k in firm], year=2020 + year)

    results = [run_on("effects", table(seed), models="lasso") for seed in range(10)]
    assert results[0].summary["errors"] == ["times", "panel"]
    p_values = np.array([result.tables["effects"]["p_value"][:8] for result in results])
    assert np.mean(p_values < 0.05) < 0.1


def test_a_class_that_a_column_sets_apart_is_said_to_be():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300))
    kind = np.where(a > 1, "far", np.where(b + rng.logistic(size=300) > -0.3, "u", "v"))
    summary = run_on("effects", pd.DataFrame({"a": a, "b": b, "y": kind}), models="lasso").summary
    assert any(text.startswith("a sets far wholly apart from u") for text in summary["conclusions"])
    assert "too few" not in str(summary["effects"])


def test_many_small_levels_are_held_fixed_for_a_count_that_is_seldom_zero():
    def table(seed):
        rng = np.random.default_rng(seed)
        region = np.arange(350) % 80
        risk = rng.normal(size=80)[region]
        x = risk + 0.2 * rng.normal(size=350)
        y = rng.poisson(np.exp(3 + 0.3 * risk))
        return pd.DataFrame({"region": [f"r{k}" for k in region], "x": x, "y": y})

    settings = {"data__family": "poisson", "cv__detect_group": False}
    assert_like_noise(z_scores("x", map(table, SEEDS), **settings))
