"""docs/predicting.md says all that is needed to score a row from model.json."""

import csv
import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx
from regx.engine.terms import TERM_KINDS
from regx.model.schema import model_text
from regx.targets import TARGET_KINDS

from plain_scorer import score
from support import CLASSES, run_on, write_csv

RIDGE = {"models": {"ridge": {"alphas": [0.01]}}}
CURVES = {"models": {"additive": {"pairs": [["size", "age"], ["size", "town"]]}}}
INTERACTIONS = [["size", "town"], ["town", "member"]]
PRODUCTS = RIDGE | {"features__polynomial": 2, "features__interactions": INTERACTIONS}
YEARS = {"data__exposure": "years"}
# Each model's target, and its settings.
MODELS = {
    "lines": ("amount", RIDGE | {"data__offset": "years"}),
    "products": ("amount", PRODUCTS),
    "curves": ("amount", CURVES),
    "three columns": ("joint", {"models": "additive"}),
    "never negative": ("excess", {"data__family": "gaussian"}),
    "log": ("cost", RIDGE | {"data__transform": "log"}),
    "log link": ("cost", RIDGE | {"data__link": "log"}),
    "logit link": ("rating", RIDGE | {"data__link": "logit", "data__logit_limits": [1, 5]}),
    "binomial": ("bought", CURVES),
    "poisson": ("count", CURVES | YEARS | {"data__family": "poisson"}),
    "gamma": ("cost", RIDGE | YEARS | {"data__family": "gamma"}),
    "tweedie": ("claim", RIDGE | YEARS | {"data__family": "tweedie", "data__tweedie_power": 1.3}),
    "multinomial": ("grade", RIDGE),
    "cox": ("months", RIDGE | {"data__event": "ended"}),
}


def training_columns(rows=600):
    """The features, and then a target for each family."""
    rng = np.random.default_rng(0)
    size, age = rng.uniform(-2, 2, (2, rows)).round(2)
    town = rng.choice(["north", "south", "NA", ""], rows)
    member, flag = rng.random((2, rows)) < 0.4
    shop = rng.integers(0, 12, rows)
    zone = rng.integers(1, 4, rows)
    years = rng.uniform(0.5, 2, rows).round(2)
    eta = 0.3 * size**2 + 0.3 * age + 0.3 * size * age + 0.5 * member + 0.4 * flag + 0.2 * zone
    eta += (town == "south") * (0.5 + 0.5 * size) + rng.normal(0, 0.7, 12)[shop] - 1
    count = rng.poisson(years * np.exp(eta))
    months = np.ceil(12 * rng.exponential(np.exp(-eta)))
    features = {
        "size": np.choose(rng.choice(3, rows, p=[0.8, 0.1, 0.1]), [size, np.nan, -88]),
        "age": np.where(rng.random(rows) < 0.1, -999, age),
        "town": town,
        "member": member,
        "flag": 1 * flag,
        "shop": [f"shop {'abcdefghijkl'[k]}" for k in shop],
        "zone": np.where(rng.random(rows) < 0.1, np.nan, zone),
    }
    return features, {
        "years": years,
        "ended": months <= 24,
        "amount": 3 * eta + rng.normal(0, 0.5, rows),
        "excess": np.maximum(eta + rng.normal(0, 0.5, rows), 0),
        "cost": rng.gamma(8, 10 * np.exp(eta)),
        "bought": np.where(rng.logistic(size=rows) < 2 * eta, "yes", "no"),
        "count": count,
        "claim": rng.gamma(3 * count, 100),
        "grade": CLASSES[np.argmax(rng.gumbel([eta, age, 0 * age]), axis=0)],
        "months": np.minimum(months, 24),
        "rating": 1 + rng.binomial(4, 1 / (1 + np.exp(-eta))),
        "joint": size * age * (1 + 2 * member) + rng.normal(0, 0.1, rows),
    }


@pytest.fixture(scope="module")
def new_table(tmp_path_factory):
    rng = np.random.default_rng(1)
    choices = {
        "size": ["", "NA", "-5", "4", "-88", "999", *map(str, rng.uniform(-2, 2, 12).round(2))],
        "age": ["", "-999", "unknown", "3", "0", *map(str, rng.uniform(-2, 2, 12).round(2))],
        "town": ["north", " south ", "NA", "", "unknown", "isle"],
        "member": ["True", "false", "yes", "0", ""],
        "flag": ["1", "0", "true", "No", ""],
        "shop": ["shop a", "shop b", "shop z", ""],
        "zone": ["1", "2.0", "3", "9", "NA", ""],
        "years": ["0.25", "1", "1.75"],
    }
    columns = {name: rng.choice(cells, 200) for name, cells in choices.items()}
    return write_csv(tmp_path_factory.mktemp("new") / "new.csv", **columns)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    features, others = training_columns()

    @cache
    def fit(name):
        target, settings = MODELS[name]
        roles = {column: others[column] for column in others if column in settings.values()}
        path = tmp_path_factory.mktemp("training") / "t.csv"
        table = write_csv(path, **features, **roles, y=others[target])
        reading = {"data__categorical": ["zone"], "data__missing_values": ["unknown"]}
        return run_on("cv", table, **reading, **settings, cv__folds=3).model

    return fit


def assert_scored_as_documented(model, new_table, times=()):
    document = model.to_dict()
    scored = model.predict(new_table, times=times).tables["predictions"]
    with new_table.open(newline="") as file:
        by_page = pd.DataFrame(score(document, cells, times) for cells in csv.DictReader(file))
    labels = list(pd.read_csv(new_table))
    by_regx = pd.DataFrame(scored).drop(
        columns=[*labels, "flags", "line", "typical"], errors="ignore"
    )
    pd.testing.assert_frame_equal(
        by_page, by_regx, check_like=True, check_dtype=False, rtol=1e-9, atol=1e-12
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_scorer_that_follows_the_page_agrees_with_predict(fitted, new_table, name):
    times = [0.5, 3, 12.5] if name == "cox" else []
    assert_scored_as_documented(fitted(name), new_table, times)


# Each way to write a time: its step, and the format of each column.
TIMES = {
    "dates": ("41h", {"date": "%Y-%m-%dT%H:%M+02:00"}),
    "digits": ("3D", {"date": "%Y%m%d"}),
    "months": ("MS", {"year": "%Y", "month": "%b"}),
    "weeks": ("W-MON", {"year": "%G", "week": "%V"}),
}


@pytest.mark.parametrize("name", TIMES)
def test_the_scorer_agrees_on_dates_and_on_the_interval_ahead(name, tmp_path):
    step, forms = TIMES[name]
    rng = np.random.default_rng(4)
    times = pd.date_range("1995-01-01", periods=320, freq=step).repeat(2)
    waited = rng.integers(0, 60, len(times))
    table = pd.DataFrame({column: times.strftime(form) for column, form in forms.items()})
    table["store"] = np.tile(["north", "south"], 320)
    table["ordered"] = (times - pd.to_timedelta(waited, "D")).strftime("%Y-%m-%d")
    table["y"] = rng.normal(size=320).cumsum().repeat(2) + 9 * np.cos(times.day_of_year / 58.1)
    table["y"] += 4 * (times.day_of_week > 4) + 3 * (times.hour > 11) + 0.2 * waited
    table["y"] += 5 * (table.store == "north") + rng.normal(size=len(times))
    table[:560].to_csv(tmp_path / "past.csv", index=False)
    settings = {"models": {"additive": {"alphas": [1], "order": 2}}, "cv__folds": 2}
    model = run_on("cv", tmp_path / "past.csv", **settings).model
    assert model.saved.widening
    assert model.saved.recipe.sources.keys() >= {*forms, "ordered"}

    table.loc[600, next(iter(forms))] = ""
    table.loc[605, "ordered"] = ""
    table[::5].drop(columns="y").to_csv(tmp_path / "new.csv", index=False)
    assert_scored_as_documented(model, tmp_path / "new.csv")


RATIO = {"column": "size", "over": "age", "knots": [-2, 0.5, 3]}
DIFFERENCE = {"column": "age", "minus": "size", "times": -1.1, "knots": [-3, 0, 1, 2]}
SIZE = {"column": "size", "knots": [-1, 0, 1.5]}
AGE = {"column": "age", "knots": [-1, 1]}
TOWN = {"column": "town", "levels": ["south", "", "north"]}
MEMBER = {"column": "member", "levels": ["TRUE"]}


def curve(axis, **keys):
    values = np.random.default_rng(2).normal(size=len(axis["knots"])).tolist()
    return {"kind": "curve", **axis, "values": values, "missing": 0.7} | keys


def table(*axes, **keys):
    sizes = [len(axis.get("knots") or axis["levels"]) + 1 for axis in axes]
    values = np.random.default_rng(3).normal(size=sizes).tolist()
    return {"kind": "pair" if len(axes) == 2 else "table", "axes": axes, "values": values} | keys


@pytest.fixture
def with_terms(fitted, tmp_path):
    """Load a model that has the table's columns, and these terms."""

    def load(*terms):
        path = tmp_path / "model.json"
        path.write_text(json.dumps(fitted("lines").to_dict() | {"terms": terms}))
        return regx.load_model(path)

    return load


def test_the_scorer_agrees_on_slopes_ratios_differences_and_tables(with_terms, new_table):
    model = with_terms(
        curve(SIZE, slopes=[0.5, -2], special=[0.3]),
        curve(AGE, slopes=[0, 0]),
        curve(RATIO),
        curve(DIFFERENCE),
        table(TOWN, RATIO),
        table(SIZE, TOWN, AGE),
        table(DIFFERENCE, MEMBER, TOWN),
        table(MEMBER, SIZE, AGE, TOWN),
    )
    assert_scored_as_documented(model, new_table)


def test_the_worked_example_has_the_value_that_the_page_gives(with_terms):
    page = (Path(__file__).parents[2] / "docs/predicting.md").read_text()
    term, value = re.search(r"```json\n(.*?)```.*?the term is \*\*(\S+)\*\*", page, re.S).groups()
    row = {"town": "south", "size": 1.5, "age": 0.5, "member": True, "flag": 1, "years": 0}
    cells = {name: [cell] for name, cell in (row | {"shop": "shop a", "zone": 1}).items()}
    with_it, without = (
        model.predict(cells).tables["predictions"]["prediction"][0]
        for model in (with_terms(json.loads(term)), with_terms())
    )
    assert with_it - without == pytest.approx(float(value))


@pytest.mark.parametrize(
    "term",
    [
        curve(RATIO, over="town"),
        curve(RATIO, minus="age", times=1),
        curve(RATIO, times=2),
        curve(RATIO, values=[1, None, 2]),
        curve(RATIO, missing="0"),
        curve(DIFFERENCE, times=None),
        curve(DIFFERENCE, times=float("nan")),
        curve(SIZE, special=[0], slopes=[1]),
        curve(SIZE, special=[0], slopes=[1, float("inf")]),
        table(SIZE, AGE, TOWN, kind="pair"),
        table(SIZE, AGE, TOWN, kind="curve"),
        table(SIZE, AGE, TOWN, kind=["table"]),
        table(SIZE, AGE, TOWN, values=[[[0]]]),
        table(SIZE, AGE, TOWN) | {"axes": [SIZE, "age", TOWN]},
        table(SIZE, AGE, TOWN | {"levels": ["south", "south"]}),
        table(SIZE, AGE, TOWN | {"over": "age"}),
        table(SIZE, AGE | {"knots": [1, -1]}, TOWN),
    ],
)
def test_a_damaged_term_is_named(with_terms, term):
    with pytest.raises(regx.RegxError, match=r"is damaged: .*term 2"):
        with_terms(curve(RATIO), term)


def test_the_file_has_each_row_of_a_table_on_one_line(fitted):
    document = fitted("three columns").to_dict() | {"target": 'a,\n] [\n"b"\n}'}
    text = model_text(document)
    assert json.loads(text) == document
    term = next(term for term in document["terms"] if term["kind"] == "table")
    assert json.dumps(term["values"][0][0]) in text


def test_the_models_hold_every_kind_of_term_and_family(fitted):
    documents = [fitted(name).to_dict() for name in MODELS]
    terms = [term for document in documents for term in document.get("terms", [])]
    assert {term["kind"] for term in terms} == set(TERM_KINDS) - {"words"}, "see test_words.py"
    assert {document["family"] for document in documents} == set(TARGET_KINDS)
    assert any(term["kind"] == "levels" and "numbers" in term for term in terms)
    assert any(len(term.get("categories", [])) == 2 for term in terms)
    assert any(term["kind"] == "number" and "missing" in term for term in terms)
    assert {term["kind"] for term in terms if "special" in term} == {"number", "curve"}
    for key in ("limits", "gap_intervals", "placeholders", "unseen_intervals", "log_correction"):
        assert any(key in document for document in documents), key
