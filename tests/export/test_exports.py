"""Every export gives what `predict` gives, in the engine that it is written for."""

import ast
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import engines
import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pytest
from engines import assert_as_predicted
from saved_models import EVERY_SHAPE, MODELS, RIDGE, TIMES, awkward_cells, dated, fitted

import regx
from regx.cli import run
from regx.engine.terms import TERM_KINDS
from regx.export.features import STEPS
from regx.export.terms import WRITERS
from regx.recipe.steps import STEP_KINDS

from in_browser import assert_script_scores_as_predict
from support import run_on

OLD = Path(__file__).parents[1] / "commands/old_models"
needs_postgres = pytest.mark.skipif(not engines.POSTGRES, reason="REGX_TEST_POSTGRES is not set")
needs_libreoffice = pytest.mark.skipif(not engines.LIBREOFFICE, reason="LibreOffice is absent")
DATABASES = [
    engines.in_sqlite,
    engines.in_duckdb,
    pytest.param(engines.in_postgres, marks=needs_postgres),
]
ENGINES = [engines.in_python, *DATABASES]
HOSTILE = [
    "O'Neil",
    'say "hi"',
    "=1+1",
    "a\\'; DROP TABLE input; --",
    "{0} {row} %s",
    "x*",
    "Ünï\nline",
]


def loaded(document, folder):
    (folder / "model.json").write_text(json.dumps(document))
    return regx.load_model(folder / "model.json")


def family_case(name, folder):
    options = {"times": [0.5, 3, 12.5]} if name == "cox" else {}
    return fitted(name), pd.DataFrame(awkward_cells(100), dtype=object), options


def shapes_case(_, folder):
    model = loaded(fitted("lines").to_dict() | {"terms": EVERY_SHAPE}, folder)
    return model, pd.DataFrame(awkward_cells(100), dtype=object), {}


def dated_case(name, folder):
    model, rows = dated(name)
    return model, rows[-100:].reset_index(drop=True), {}


def old_case(name, folder):
    rows = pd.read_csv(OLD / "format_2/new.csv", dtype=object, keep_default_na=False)
    return regx.load_model(OLD / f"format_2/{name}.json"), rows[:100], {}


def hostile_case(_, folder):
    """Names and levels that would be code if not quoted, with known units and a decision."""
    rng = np.random.default_rng(0)
    rows = 1200
    number, category, unit = "si\"ze'); --\n# coding: utf-7", "=A1 {0} %s", "shop"
    codes = rng.integers(0, len(HOSTILE), rows)
    shops = rng.integers(0, 30, rows)
    x = rng.normal(size=rows)
    fit = x**2 - 1 + np.cos(codes) * (1 + x) + 2 * np.sin(shops)
    table = pd.DataFrame(
        {number: x, category: np.take(HOSTILE, codes), unit: [f"s'{k}" for k in shops]}
    )
    table["y"] = np.where(rng.logistic(size=rows) < fit, "it's", '="no"')
    settings = {"models": {"additive": {"pairs": [[number, category]]}}, "cv__folds": 3}
    settings |= {"cv__group": unit, "cv__known_groups": True, "data__positive": "it's"}
    model = run_on("cv", table, **settings, decision__costs={"false_negative": 3}).model
    assert model.saved.known_units
    new = table[:100].drop(columns="y")
    new.loc[::7, category] = "xy"
    new.loc[::3, unit] = "s'new"
    new.loc[::11, number] = np.nan
    return model, new, {}


def length_case(_, folder):
    """A model that has the length of a text, and none of its words."""
    document = fitted("lines").to_dict()
    length = document["columns"][0] | {"name": "note (length)", "special": []}
    document["columns"].append(length | {"low": 0, "high": 99})
    document["steps"] = [{"kind": "length", "column": "note"}]
    document["terms"].append({"kind": "number", "numbers": {"note (length)": 1}, "coefficient": 1})
    notes = ["", "unknown", " two  spaces inside ", "a", "é è é"] * 6
    return (
        loaded(document, folder),
        pd.DataFrame(awkward_cells(30), dtype=object).assign(note=notes),
        {},
    )


CASES = {
    **{name: (family_case, name) for name in MODELS},
    **{f"time as {name}": (dated_case, name) for name in TIMES},
    **{
        f"format 2: {path.stem}": (old_case, path.stem)
        for path in sorted(OLD.glob("format_2/*.json"))
    },
    "every shape": (shapes_case, None),
    "length": (length_case, None),
    "hostile": (hostile_case, None),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """By name: a model, some rows, the options of its export, and what `predict` gives."""
    made = {}
    for name, (make, argument) in CASES.items():
        model, rows, options = make(argument, tmp_path_factory.mktemp("case"))
        made[name] = model, rows, options, model.predict(rows, **options).tables["predictions"]
    return made


@pytest.mark.parametrize("engine", ENGINES)
def test_every_family_term_and_time_is_scored_as_by_predict(cases, engine, tmp_path):
    for name, (model, rows, options, predictions) in cases.items():
        print(name)
        assert_as_predicted(engine(model, rows, tmp_path, **options), predictions)


def test_the_reports_script_gives_predictions_intervals_and_reasons_as_predict_does(cases, browser):
    for name, (model, rows, options, _) in cases.items():
        print(name)
        assert_script_scores_as_predict(browser, model, rows[:40], **options)


@needs_libreoffice
def test_a_workbook_recalculates_to_what_predict_gives(cases, tmp_path):
    paths = [tmp_path / f"{k}.xlsx" for k in range(len(cases))]
    for path, (model, rows, options, _) in zip(paths, cases.values(), strict=True):
        model.export(path, **options)
        engines.type_into(path, rows[:30])
    for name, sheet in zip(cases, engines.recalculated(paths, tmp_path), strict=True):
        print(name)
        assert_as_predicted(sheet, {key: column[:30] for key, column in cases[name][3].items()})
    card = engines.recalculated([paths[list(cases).index("binomial")]], tmp_path)[0]
    odds_against = (1 - card["prediction"]) / card["prediction"]
    assert card["points"].tolist() == pytest.approx(
        600 + 20 * np.log2(odds_against.astype(float) / 50)
    )
    assert card.filter(like="points: ").sum(axis=1).tolist() == pytest.approx(
        card["points"].tolist()
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_typed_columns_are_scored_as_text_ones_are(engine, tmp_path):
    model, text = dated("dates")
    dates = text.assign(
        ordered=pd.to_datetime(text.ordered), date=pd.to_datetime(text.date.str[:16])
    )
    assert_as_predicted(engine(model, dates, tmp_path), model.predict(text).tables["predictions"])
    model = fitted("curves")
    typed = {"size": [0.5, None, -88.0], "age": [1, -999, 0], "zone": [2.0, None, 9.0]}
    typed |= {"member": [True, False, True], "flag": [False, True, True]}
    rows = pd.DataFrame(typed | {"town": ["SOUTH", None, "north."], "shop": "shop  a"})
    assert_as_predicted(engine(model, rows, tmp_path), model.predict(rows).tables["predictions"])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("cell", ["1,200", "12 kg", "many"])
def test_a_cell_that_is_no_plain_number_is_an_error_that_names_it(engine, cell, tmp_path):
    rows = pd.DataFrame(awkward_cells(3), dtype=object).assign(size=cell)
    errors = (ValueError, sqlite3.Error, duckdb.Error, psycopg.Error)
    with pytest.raises(errors, match=f"size is not a plain number: '?{cell}"):
        engine(fitted("curves"), rows, tmp_path)


@pytest.mark.parametrize("engine", DATABASES)
def test_a_table_without_a_needed_column_is_an_error(engine, tmp_path):
    rows = pd.DataFrame(awkward_cells(3), dtype=object).drop(columns="town")
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="town"):
        engine(fitted("curves"), rows, tmp_path)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_of_format_1_and_a_fit_that_overflows_export(engine, tmp_path):
    old = regx.load_model(OLD.with_name("model_format_1.json"))
    rows = pd.DataFrame(
        {
            c.name: [getattr(c, "mean", None) or next(iter(c.shares)), None]
            for c in old.saved.columns
        }
    )
    assert_as_predicted(engine(old, rows, tmp_path), old.predict(rows).tables["predictions"])
    rows = pd.DataFrame(awkward_cells(4), dtype=object)
    rows = rows.assign(age=[1e6, -1e6, 1, 1], years=[1, 1, 2, None])
    for name in ("gamma", "logit link", "multinomial"):
        predictions = fitted(name).predict(rows).tables["predictions"]
        assert_as_predicted(engine(fitted(name), rows, tmp_path), predictions)


def test_text_is_exported_to_python_and_the_page_and_refused_elsewhere(browser, tmp_path):
    reviews = pd.read_csv(Path(__file__).parents[2] / "docs/reviews.csv")
    target = reviews.columns[-1]
    model = regx.run("cv", reviews, {"data.target": target, "cv.folds": 2}).model
    (text,) = (column.name for column in model.saved.columns if column.kind == "text")
    rows = reviews[:50].drop(columns=target)
    rows.loc[:2, text] = [None, "Call 020 7946 0958, it\u2019s GREAT great", "  "]
    assert_as_predicted(
        engines.in_python(model, rows, tmp_path), model.predict(rows).tables["predictions"]
    )
    odd = [
        "Très BON, Straße ΟΔΟΣ lovely",
        "写了a好 lovely😀",
        "mail jo@x.org, 12 High Street: lovely",
    ]
    rows.loc[3:5, text] = odd
    assert_script_scores_as_predict(browser, model, rows)
    for name in ("words.sql", "words.xlsx"):
        with pytest.raises(regx.RegxError, match="cannot split a text into words"):
            model.export(tmp_path / name)
        assert not list(tmp_path.glob("*words*"))


def test_the_module_imports_only_the_standard_library(tmp_path):
    fitted("three columns").export(tmp_path / "scorer.py")
    nodes = list(ast.walk(ast.parse((tmp_path / "scorer.py").read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {node.names[0].name for node in nodes if isinstance(node, ast.Import)}
    assert "math" in modules <= sys.stdlib_module_names


def test_users_text_is_in_no_formula_of_a_workbook(cases, tmp_path):
    cases["hostile"][0].export(tmp_path / "card.xlsx")
    cells = [
        cell
        for sheet in openpyxl.load_workbook(tmp_path / "card.xlsx")
        for row in sheet
        for cell in row
    ]
    assert {"=1+1", "O'Neil"} <= {cell.value for cell in cells if cell.data_type == "s"}
    formulas = [cell for cell in cells if cell.data_type == "f"]
    assert {cell.parent.title for cell in formulas} == {"Score"}
    literals = {text for cell in formulas for text in cell.value.split('"')[1::2]}
    assert literals <= {"", " ", "."}


def test_a_rating_table_has_multipliers_and_the_rows_and_exposure_behind_them(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.choice(list("ABC"), 900), "years": rng.uniform(0.1, 1, 900)})
    table["age"] = rng.integers(20, 70, 900)
    table["y"] = rng.poisson(
        np.exp(-table.age / 50) * table.years * table.area.map({"A": 1, "B": 2, "C": 4})
    )
    model = run_on("cv", table, **RIDGE, data__exposure="years", cv__refit=True).model
    model.export(tmp_path / "rates.xlsx")
    rows = [row[:4] for row in openpyxl.load_workbook(tmp_path / "rates.xlsx")["Tables"].values]
    assert ("area", "multiplier", "rows", "exposure") in rows
    assert ("age", "multiplier", "rows nearest", "exposure nearest") in rows
    ages = np.array([row for row in rows if row and isinstance(row[0], int)])
    assert ages[:, 2:].sum(axis=0) == pytest.approx([900, table.years.sum()])
    by_label = {row[0]: row[1:] for row in rows if row}
    for area, policies in table.groupby("area"):
        multiplier, count, exposure = by_label[area]
        rate = model.predict({"area": area, "age": 20, "years": 1}).tables["predictions"][
            "prediction"
        ][0]
        assert by_label["every row"][0] * by_label[20][0] * multiplier == pytest.approx(rate)
        assert (count, exposure) == (len(policies), pytest.approx(policies.years.sum()))


@pytest.mark.parametrize("name", ["curves", "three columns", "products"])
def test_each_table_accounts_for_every_training_row(name):
    saved = fitted(name).saved
    tables = [term for term in saved.terms if term["kind"] in ("levels", "curve", "pair", "table")]
    assert {sum(term["rows"]) for term in tables} == {saved.rows}


def test_every_kind_of_term_and_step_has_a_formula():
    assert WRITERS.keys() == TERM_KINDS.keys()
    assert STEPS.keys() == STEP_KINDS.keys()


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"terms": [{"kind": "curve"}]}, ["-o", "m.sql"], "is damaged"),
        ({}, ["-o", "m.txt"], "end the name in .sql, .py or .xlsx"),
        ({}, ["-o", "m.sql", "--dialect", "postgresql"], 'did you mean "postgres"'),
        ({}, ["-o", "m.py", "--table", "loans"], "only for SQL"),
        ({}, ["-o", "m.xlsx", "--times", "3"], "only for a model of the time to an event"),
    ],
)
def test_a_bad_export_is_refused_and_leaves_no_file(
    change, flags, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("model.json").write_text(json.dumps(fitted("lines").to_dict() | change))
    assert run(["export", "model.json", *flags]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.parametrize("engine", [engines.in_sqlite, engines.in_duckdb])
def test_a_view_gives_the_results_their_names_though_the_table_has_them_too(
    cases, engine, tmp_path
):
    model, rows, _, predictions = cases["hostile"]
    dialect = engine.__name__.removeprefix("in_")
    model.export(tmp_path / "score.sql", dialect=dialect)
    stale = rows.assign(prediction=0.5, decision="old")
    with closing(
        sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()
    ) as database:
        stale.to_sql("input", database) if dialect == "sqlite" else database.register(
            "input", stale
        )
        database.execute(f"CREATE TEMPORARY VIEW scored AS {(tmp_path / 'score.sql').read_text()}")
        scored = database.execute("SELECT prediction, decision FROM scored").fetchall()
    assert_as_predicted(pd.DataFrame(scored, columns=["prediction", "decision"]), predictions)


def test_duckdb_keeps_the_order_of_a_long_table(tmp_path):
    model = fitted("lines")
    model.export(tmp_path / "score.sql", dialect="duckdb")
    rows = pd.DataFrame(awkward_cells(20_000), dtype=object).assign(
        years=np.linspace(0.5, 2, 20_000)
    )
    with closing(duckdb.connect()) as database:
        database.register("input", rows)
        scored = database.execute((tmp_path / "score.sql").read_text()).df()
    assert scored.years.is_monotonic_increasing


@pytest.mark.parametrize("engine", ENGINES)
def test_a_bare_percentage_and_a_day_that_does_not_exist_are_errors(engine, tmp_path):
    errors = (ValueError, sqlite3.Error, duckdb.Error, psycopg.Error)
    shares = pd.DataFrame(
        {"used": [f"{k}%" for k in range(60)], "y": np.arange(60) % 7 + np.arange(60)}
    )
    with pytest.raises(errors, match="used is a fraction"):
        engine(run_on("cv", shares, **RIDGE).model, pd.DataFrame({"used": [0.5, 67]}), tmp_path)
    model, rows = dated("dates")
    with pytest.raises(errors, match="2023-02-30"):
        engine(model, rows.assign(ordered="2023-02-30"), tmp_path)


def test_the_table_is_named_in_quotes_and_the_query_can_be_a_view(tmp_path):
    model = fitted("lines")
    model.export(tmp_path / "score.sql", table='main.new "rows"')
    rows = pd.DataFrame(awkward_cells(5), dtype=object)
    connection = sqlite3.connect(":memory:")
    rows.to_sql('new "rows"', connection, index=False)
    connection.execute(f"CREATE VIEW scored AS {(tmp_path / 'score.sql').read_text()}")
    scored = pd.read_sql("SELECT prediction FROM scored", connection)
    connection.close()
    assert_as_predicted(scored, model.predict(rows).tables["predictions"])
