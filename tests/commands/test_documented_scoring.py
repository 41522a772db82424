"""docs/predicting.md says all that is needed to score a row from model.json."""

import csv
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from saved_models import (
    AGE,
    DIFFERENCE,
    EVERY_SHAPE,
    MODELS,
    RATIO,
    SIZE,
    TIMES,
    TOWN,
    awkward_cells,
    curve,
    dated,
    fitted,
    table,
)

import regx
from regx.engine.terms import TERM_KINDS
from regx.model.schema import model_text
from regx.targets import TARGET_KINDS

from plain_scorer import score
from support import write_csv


@pytest.fixture(scope="module")
def new_table(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("new") / "new.csv", **awkward_cells())


def assert_scored_as_documented(model, new_table, times=()):
    document = model.to_dict()
    scored = model.predict(new_table, times=times).tables["predictions"]
    with new_table.open(newline="") as file:
        by_page = pd.DataFrame(score(document, cells, times) for cells in csv.DictReader(file))
    labels = list(pd.read_csv(new_table))
    # The page leaves out the intervals of survival, which test_late_entry.py holds to R's.
    labels += [name for name in scored if name.startswith("survival_")]
    by_regx = pd.DataFrame(scored).drop(
        columns=[*labels, "flags", "line", "typical"], errors="ignore"
    )
    pd.testing.assert_frame_equal(
        by_page, by_regx, check_like=True, check_dtype=False, rtol=1e-9, atol=1e-12
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_scorer_that_follows_the_page_agrees_with_predict(new_table, name):
    times = [0.5, 3, 12.5] if name == "cox" else []
    assert_scored_as_documented(fitted(name), new_table, times)


@pytest.mark.parametrize("name", TIMES)
def test_the_scorer_agrees_on_dates_and_on_the_interval_ahead(name, tmp_path):
    model, later = dated(name)
    assert model.saved.widening
    assert model.saved.recipe.sources.keys() >= {*TIMES[name][1], "ordered"}
    later.to_csv(tmp_path / "new.csv", index=False)
    assert_scored_as_documented(model, tmp_path / "new.csv")


@pytest.fixture
def with_terms(tmp_path):
    """Load a model that has the table's columns, and these terms."""

    def load(*terms):
        path = tmp_path / "model.json"
        path.write_text(json.dumps(fitted("lines").to_dict() | {"terms": terms}))
        return regx.load_model(path)

    return load


def test_the_scorer_agrees_on_slopes_ratios_differences_and_tables(with_terms, new_table):
    model = with_terms(*EVERY_SHAPE)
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


def test_the_file_has_each_row_of_a_table_on_one_line():
    document = fitted("three columns").to_dict() | {"target": 'a,\n] [\n"b"\n}'}
    text = model_text(document)
    assert json.loads(text) == document
    term = next(term for term in document["terms"] if term["kind"] == "table")
    assert json.dumps(term["values"][0][0]) in text


def test_the_models_hold_every_kind_of_term_and_family():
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
