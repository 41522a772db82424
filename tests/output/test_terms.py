"""Effects in the form that a person would use: for each unit or value, on a map, or as marks."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Poisson

from regx.targets.kinds.survival_curves import _round_times

from page_tables import sentences_of
from support import run_on, write_csv

QUICK = {
    "stability__pairs": 2,
    "stability__shuffles": 0,
    "duplicates__resamples": 2,
    "cv__folds": 3,
}


def report(table, **settings):
    return run_on("report", table, **QUICK | settings)


def answer(result):
    return " ".join(result.summary["answer"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_nearly_straight_curve_is_given_for_each_unit_in_the_targets_own_unit(rng, tmp_path):
    feet, age = rng.uniform([[800], [0]], [[2000], [60]], (2, 1000)).round()
    price = 45 * feet + 20_000 * np.exp(-age / 8) + rng.normal(0, 2000, 1000)
    table = write_csv(tmp_path / "t.csv", feet=feet, age=age, y=[f"${p:.0f}" for p in price])
    text = answer(report(table, models="additive"))
    assert re.search(
        r"An extra 100 in feet goes with \$4,\d+ higher y .*? is \$45 for one unit", text
    )
    assert re.search(r"age at \S+, against", text)


def test_each_numbered_band_has_the_ratio_and_about_the_interval_of_a_factor(rng):
    band, years = rng.integers(1, 7, 8000), rng.uniform(0.2, 1, 8000)
    rates = np.array([0, 0.44, 0.26, 0.2, 0.2, 0.2, 0.32])
    table = pd.DataFrame({"band": band, "years": years, "y": rng.poisson(years * rates[band])})
    (driver,) = report(table, data__exposure="years").outcome.terms.drivers
    commonest, *others = driver.shown.profile.levels
    formula = f"y ~ C(band, Treatment({commonest.name}))"
    fit = smf.glm(formula, table, family=Poisson(), exposure=years).fit()
    assert len(others) == 5
    for level in others:
        (name,) = fit.params.filter(like=f"[T.{level.name}]").index
        error = fit.bse[name]
        assert level.effect.estimate == pytest.approx(fit.params[name], abs=0.3 * error)
        assert level.effect.high - level.effect.low == pytest.approx(3.92 * error, rel=0.1)


def test_two_coordinates_are_one_term_whose_map_has_the_true_effect_only_where_rows_lie(rng):
    lon, lat = rng.uniform([[4], [50]], [[7], [52]], (2, 6000))
    is_land = np.hypot(lon - 5.5, lat - 51) > 0.6
    lon, lat = lon[is_land], lat[is_land]
    size = rng.normal(size=len(lon))
    truth = 2 * np.sin(3 * lat) * np.cos(2 * lon)
    y = truth + 0.5 * size + rng.normal(0, 0.5, len(lon))
    table = pd.DataFrame({"pickup_lat": lat, "pickup_lon": lon, "size": size, "y": y})
    result = report(table, models="additive")
    assert result.tables["ranking"]["name"].tolist() == ["place (pickup_lat & pickup_lon)", "size"]
    (place,) = result.outcome.terms.places
    cells = (np.column_stack([lon, lat]) - place.corners[0]) // place.cell_size
    by_cell = pd.Series(truth - truth.mean()).groupby([*cells.T]).mean()
    expected = by_cell[list(map(tuple, (place.centres - place.corners[0]) // place.cell_size))]
    estimates, lows, highs = place.effects.T
    assert np.abs(estimates - expected).mean() < 0.08
    assert np.mean((lows < expected) & (expected < highs)) > 0.9
    assert np.hypot(*(place.centres - [5.5, 51]).T).min() > 0.5

    page = dict(reversed(sentences_of(result._repr_html_())))
    north, east, effect = map(float, re.findall(r"\d+\.?\d*", page[place.label])[:3])
    assert effect == pytest.approx(2 * np.sin(3 * north) * np.cos(2 * east) - truth.mean(), abs=0.2)
    is_clear = (lows > 0) | (highs < 0)
    assert f"{place.counts @ is_clear / place.counts.sum():.0%} of" in page["How sure the map is"]


def test_three_sides_of_a_thing_are_no_place(rng):
    table = pd.DataFrame(rng.uniform(1, 2, (300, 3)), columns=["x", "y", "z"])
    table["price"] = table.x * table.y * table.z + rng.normal(0, 0.1, 300)
    assert report(table, data__target="price", models="lasso").outcome.terms.places == []


def test_a_class_has_the_mark_that_sets_it_apart_and_noise_is_no_mark(rng):
    kind = rng.choice(["lamp", "jar", "pane"], 300, p=[0.15, 0.35, 0.5])
    table = pd.DataFrame(rng.normal(size=(300, 8)).round(2)).add_prefix("noise")
    table["Ba"] = np.where((kind == "lamp") ^ (rng.random(300) < 0.03), rng.uniform(1, 2, 300), 0)
    marks = pd.DataFrame(report(table.assign(y=kind), models="ridge").tables["marks"])
    assert marks.condition.str.startswith("Ba").all()
    lamp = marks.set_index("outcome").loc["y = lamp"]
    assert lamp.low < lamp.share_of_class == (table.Ba[kind == "lamp"] > 0).mean() <= lamp.high


def test_gaps_that_are_commoner_in_one_class_make_no_mark_of_the_values(rng):
    y = rng.random(1000) < 0.4
    age = np.where(rng.random(1000) < np.where(y, 0.1, 0.4), np.nan, rng.uniform(0, 80, 1000))
    assert "marks" not in report(pd.DataFrame({"age": age, "y": y}), models="lasso").tables


def test_a_clear_effect_on_a_chance_has_an_interval_on_one_side_of_zero(rng):
    x = rng.normal(size=(2, 120))
    y = np.array(["a", "b", "c"])[np.argmax(rng.gumbel([6 * x[0], 6 * x[1], 0 * x[0]]), axis=0)]
    result = report(pd.DataFrame({"p": x[0], "q": x[1], "y": y}), models="ridge")
    pairs = [(driver.lead.effect, driver.shown.lead) for driver in result.outcome.terms.drivers]
    assert all(shown.excludes_zero for fitted, shown in pairs if fitted.excludes_zero)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_commonest_level_with_only_zeros_leaves_the_others_their_effects(rng, family):
    shop = rng.choice(["a", "b", "shut"], 900, p=[0.3, 0.2, 0.5])
    sold = (rng.random(900) < np.where(shop == "a", 0.3, 0.7)) & (shop != "shut")
    result = report(
        pd.DataFrame({"shop": shop, "y": 1 * sold}), models="lasso", data__family=family
    )
    assert "shop = b, against a, goes with" in answer(result)
    assert "Unknown for shut" in result._repr_html_()


def test_a_curve_that_falls_and_rises_says_so(rng):
    age = rng.uniform(20, 90, 1500)
    table = pd.DataFrame({"age": age, "y": (age - 50) ** 2 / 100 + rng.normal(size=1500)})
    turn = re.search(r"not one way: it is lowest near (\d+)", answer(report(table)))
    assert int(turn[1]) == pytest.approx(50, abs=4)


def test_a_column_that_is_much_like_another_says_so(rng):
    kappa, other = rng.normal(size=(2, 600))
    table = pd.DataFrame({"kappa": kappa, "lambda": 0.8 * kappa + 0.6 * other})
    table["y"] = table.kappa + table["lambda"] + rng.normal(size=600)
    sentence = f"It overlaps with lambda (correlation {table.corr().iloc[0, 1]:.2f})"
    assert sentence in answer(report(table, models="lasso"))


def test_a_level_with_no_number_has_its_reason_beside_its_picture(rng):
    shop = np.array(["lone"] + ["a", "b", "c"] * 100)
    table = pd.DataFrame({"shop": shop, "y": 2 * (shop == "b") + rng.normal(size=301)})
    page = report(table, models="lasso")._repr_html_()
    assert "Unknown for lone: the effect rests on too few rows." in page


def test_the_first_screen_has_three_figures_one_picture_and_no_unexplained_term(rng):
    x = rng.normal(size=(2, 500))
    y = 6 * x[0] + 3 * x[1] + rng.normal(size=500)
    y[-1] += 15
    table = pd.DataFrame({"a": x[0], "b": x[1], "y": y, "train": np.arange(500) < 400})
    page = report(table, models="lasso", holdout__train_column="train")._repr_html_()
    header = re.search("<header.*</header>", page, re.S)[0]
    figures = re.search('class="key-figures">(.*?)</div>', header, re.S)[1]
    assert (figures.count("<b>"), header.count("<figure")) == (3, 1)
    assert "the RMSE is" in header and "The RMSE is an average error" in header


@pytest.mark.parametrize(
    ("last", "as_clock_times", "labels"),
    [
        (4900, False, ["1,000", "2,000", "3,000", "4,000"]),
        (3, False, ["1", "2", "3"]),
        (86_400 * 70, True, ["20 days", "40 days", "60 days"]),
    ],
)
def test_survival_is_given_at_a_few_round_times(last, as_clock_times, labels):
    times = _round_times(0, last, is_whole=True, as_clock_times=as_clock_times)
    assert list(times.values()) == labels
