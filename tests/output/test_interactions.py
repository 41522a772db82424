"""Terms of several columns, as the page, the charts, the tables and `--explain` show them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regx
from regx.experiments.cv.shapes import Shape, ShapeAxis
from regx.output.charts.axes import Axis
from regx.output.figures import charts_of
from regx.output.figures.interactions import Interaction

from page_tables import sentences_of

QUICK = {"data.target": "y", "models": "additive", "cv.folds": 3}


@pytest.fixture(scope="module")
def table():
    """Terms of one, two and three columns, whose variances are 1, 2 and 3."""
    rng = np.random.default_rng(0)
    a, b, c, d, e, f = rng.uniform(-(3**0.5), 3**0.5, (6, 1000))
    y = a + b * c + d * e * (1 + 3**0.5 * f) + rng.normal(0, 0.3, 1000)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e, "f": f, "y": y})


@pytest.fixture(scope="module")
def report(table):
    return regx.run("report", table, QUICK | {"stability.pairs": 3, "stability.shuffles": 0})


def test_each_order_has_its_true_share_of_the_variation(report):
    orders = report.summary["cv"]["selected"]["orders"]
    shares = [order["share"] for order in orders]
    assert [order["columns"] for order in orders[:3]] == [1, 2, 3]
    assert_allclose(shares[:3], [1 / 6, 2 / 6, 3 / 6], atol=0.06)
    assert sum(shares) == pytest.approx(1)
    assert sum(order["terms"] for order in orders) == report.summary["cv"]["selected"]["nonzero"]
    assert re.search(rf"{shares[2]:.0%} needs three", str(report.summary["answer"]))


def test_columns_that_act_only_together_are_ranked_and_named(report):
    movement = {driver.name: driver.movement for driver in report.outcome.terms.drivers}
    assert min(movement[name] for name in "bcdef") > movement["a"] * 0.6
    ranked = pd.DataFrame(report.tables["ranking"]).set_index("name").moves_typical_rows
    sizes = {frozenset(re.findall(r"\b\w\b", name)): size for name, size in ranked.items()}
    # The mean of |x| is sqrt(3) / 2 for each of these columns.
    assert sizes[frozenset("bc")] == pytest.approx(0.75, rel=0.1)
    assert sizes[frozenset("def")] == pytest.approx(3**0.5 * 0.75**1.5, rel=0.15)
    assert any(text.startswith("Among rows with") for text in report.summary["answer"])


def test_a_groups_effect_is_the_true_one_among_its_rows(report, table):
    sentences = sentences_of(report._repr_html_())
    text = " ".join(text for heading, text in sentences if heading == "b and c together")
    end, start = map(float, re.search(r"b at (\S+), against (\S+),", text).groups())
    groups = re.findall(r"with c (of|under) (\S+?),? .*?with (\S+) (\w+) y", text)
    assert len(groups) == 2
    for side, cut, size, way in groups:
        among = table.c >= float(cut) if side == "of" else table.c < float(cut)
        truth = (end - start) * table.c[among].mean()
        assert float(size) * (1 if way == "higher" else -1) == pytest.approx(truth, abs=0.15)


def test_three_columns_are_drawn_and_listed_with_the_saved_values(report):
    terms = report.model.to_dict()["terms"]
    term = next(t for t in terms if [axis["column"] for axis in t.get("axes", [])] == [*"def"])
    values = np.array(term["values"])[:-1, :-1, :-1]
    listed = pd.DataFrame(report.parts["cv"].tables["shapes"]).query("term == 'd*e*f'")
    assert_allclose(listed.effect, values.ravel())
    assert_allclose(listed.third_at.unique().astype(float), term["axes"][2]["knots"])

    chart = charts_of(report.outcome.cv)["interaction_1"]
    assert len(chart.panels) == 3
    for panel in chart.panels:
        assert all(np.isin(mark.y[~np.isnan(mark.y)], values).all() for mark in panel.marks[1:])


def test_nothing_is_drawn_where_there_are_no_rows():
    number = ShapeAxis("x", np.arange(3.0), [], slice(0, 3))
    towns, shops = (ShapeAxis(name, np.zeros(0), ["p", "q"], slice(0)) for name in ("town", "shop"))
    shares = np.ones((3, 2, 2, 2))
    shares[1] = shares[:, :, 1, 1] = 0
    axes = [number, towns, shops, shops._replace(column="till")]
    shape = Shape("term", "", [], axes, np.ones(shares.shape), shares, 1.0)
    panels = Interaction.of(shape).panels(Axis())
    titles = ["shop = p, till = p", "shop = p, till = q", "shop = q, till = p"]
    assert [panel.title for panel in panels] == titles
    assert all(np.isnan(mark.y[1]) for panel in panels for mark in panel.marks[1:])


def test_small_interactions_go_to_their_columns_and_a_large_one_is_named(report, table, tmp_path):
    def pair(first, second, value):
        axes = [{"column": name, "knots": [0]} for name in (first, second)]
        return {"kind": "pair", "axes": axes, "values": [[value, 0], [0, 0]]}

    ratio = {"kind": "curve", "column": "e", "over": "f", "knots": [1, 2], "values": [0, 20]}
    terms = [pair(*names, 1) for names in ("ab", "ac", "ad", "bc", "bd")]
    document = report.model.to_dict() | {"terms": [*terms, ratio | {"missing": 0}]}
    (tmp_path / "model.json").write_text(json.dumps(document))
    model = regx.load_model(tmp_path / "model.json")
    new = table[:2].assign(e=[1, 2], f=1)
    rows = pd.DataFrame(model.predict(new, explain=True).tables["predictions"])
    assert rows.filter(like="reason").to_numpy().tolist() == [[*"abc"], ["e / f", "a", "b"]]
    assert_allclose(rows.filter(like="contribution"), [[1.5, 1.5, 1], [20, 1.5, 1.5]])
    assert_allclose(rows.prediction - rows.baseline, [5, 25])
    assert_allclose(rows.rest, [1, 2])


def test_the_answer_states_the_limits_that_were_asked_for(table):
    limits = {"features.monotone": {"a": "increasing"}, "features.max_columns": 2}
    settings = QUICK | limits | {"models": "lasso", "stability.pairs": 3, "stability.shuffles": 0}
    answer = regx.run("report", table[:200], settings).summary["answer"]
    assert "As asked, the prediction never falls as a rises and uses at most 2 columns." in answer
