"""Runs a model's exports where their users would: in Python, three databases and LibreOffice."""

import math
import os
import runpy
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import psycopg

from regx.export.formula import model_formula

# A connection string for a PostgreSQL server on which temporary tables may be made.
POSTGRES = os.environ.get("REGX_TEST_POSTGRES")
LIBREOFFICE = shutil.which("soffice")
_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def cells_of(frame):
    """The frame's rows as lists of Python's own values, with None for a gap."""
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [[c.to_pydatetime() if isinstance(c, datetime) else c for c in row] for row in rows]


def in_python(model, frame, folder, **options):
    model.export(folder / "scorer.py", **options)
    module = runpy.run_path(str(folder / "scorer.py"))
    rows = [dict(zip(frame, cells, strict=True)) for cells in cells_of(frame)]
    scored = pd.DataFrame(map(module["outputs"], rows))
    return scored.assign(prediction=list(map(module["predict"], rows)))


def _in_database(connection, dialect, model, frame, folder, options):
    model.export(folder / "score.sql", dialect=dialect, **options)
    # PostgreSQL stores wide rows wherever they fit, and so needs to be told their order.
    frame = frame.assign(row_number=range(len(frame)))
    columns = (
        '"{}" {}'.format(name.replace('"', '""'), _TYPES.get(column.dtype.kind, "TEXT"))
        for name, column in frame.items()
    )
    rows = cells_of(frame)
    if dialect == "sqlite":
        rows = [[str(c) if isinstance(c, datetime) else c for c in row] for row in rows]
    marks = ", ".join(["%s" if dialect == "postgres" else "?"] * frame.shape[1])
    with closing(connection):
        cursor = connection.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE input ({', '.join(columns)})")
        cursor.executemany(f"INSERT INTO input VALUES ({marks})", rows)
        cursor.execute((folder / "score.sql").read_text("utf-8"))
        scored = pd.DataFrame(cursor.fetchall(), columns=[c[0] for c in cursor.description])
    assert list(scored)[-frame.shape[1] :] == list(frame)
    if dialect == "postgres":
        scored = scored.sort_values("row_number", ignore_index=True)
    return scored.iloc[:, : -frame.shape[1]]


def in_sqlite(model, frame, folder, **options):
    return _in_database(sqlite3.connect(":memory:"), "sqlite", model, frame, folder, options)


def in_duckdb(model, frame, folder, **options):
    return _in_database(duckdb.connect(), "duckdb", model, frame, folder, options)


def in_postgres(model, frame, folder, **options):
    return _in_database(psycopg.connect(POSTGRES), "postgres", model, frame, folder, options)


def type_into(path, frame):
    """Type up to a hundred rows into an exported workbook, each with a label."""
    book = openpyxl.load_workbook(path)
    sheet = book["Score"]
    columns = {cell.value: cell.column for cell in reversed(sheet[1])}
    for number, cells in enumerate(cells_of(frame), 2):
        sheet.cell(number, 1, f"row {number}")
        for name, value in zip(frame, cells, strict=True):
            if name in columns and sheet.cell(number, columns[name]).data_type != "f":
                cell = sheet.cell(number, columns[name], value)
                if isinstance(value, str):
                    cell.data_type = "s"
    book.save(path)


def recalculated(paths, folder):
    """Each workbook's `Score` sheet, as LibreOffice works it out."""
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [
        LIBREOFFICE,
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        folder / "new",
    ]
    subprocess.run([*command, *paths], check=True, capture_output=True)
    return [
        pd.read_excel(folder / "new" / path.name, "Score", dtype=object, keep_default_na=False)
        .loc[lambda sheet: sheet["row label"] != ""]
        .replace("", math.nan)
        for path in paths
    ]


def assert_as_predicted(exported, predictions):
    """Each of the export's results is `predict`'s, to nine digits."""
    prefixes = ("prediction", "probability=", "survival=", "decision")
    for name in (name for name in predictions if name.startswith(prefixes)):
        expected = pd.Series(predictions[name])
        if expected.dtype.kind == "f":
            scale = expected.abs().median()
            actual = exported[name].astype(float)
            pd.testing.assert_series_equal(
                actual, expected, check_names=False, rtol=1e-9, atol=1e-12 * min(scale, 1e3)
            )
        else:
            assert exported[name].fillna("").astype(str).tolist() == expected.tolist()


def in_workbook(model, frame, folder, **options):
    model.export(folder / "model.xlsx", **options)
    type_into(folder / "model.xlsx", frame)
    return recalculated([folder / "model.xlsx"], folder)[0]


def spoilt(model, table):
    """A hundred of the rows, as a database would type them, with gaps, codes and strange values."""
    rng = np.random.default_rng(0)
    rows = table.sample(100, replace=True, random_state=0, ignore_index=True)
    kinds = {column.name: column.kind for column in model.saved.columns}
    sources = model.saved.recipe.sources
    needed = list(model_formula(model.saved).inputs)
    for name in needed:
        column = rows[name].astype(object) if rows[name].dtype.kind == "O" else rows[name]
        draws = rng.random(len(rows))
        if sources.get(name) == "date":
            column = pd.to_datetime(column, format="mixed").dt.tz_localize(None)
        elif kinds.get(name) == "number" and column.dtype.kind in "if":
            column = column.astype(float).mask(draws < 0.06, 3 * column - column.mean() - 1)
            column = column.mask(draws < 0.02, -999)
        elif kinds.get(name) == "category" and column.dtype.kind == "O":
            column = column.mask(draws < 0.08, column.astype(str).str.upper())
            column = column.mask(draws < 0.03, 'O\'Neil "junior"')
        rows[name] = column if column.dtype.kind == "b" else column.mask(draws > 0.96)
    # A model with no terms needs no column, and a table needs one.
    return rows[needed or list(rows)[:1]]


def export_faults(model, table, folder):
    """Yield what is wrong with each export that can be run here. A refusal of text is no fault."""
    rows = spoilt(model, table)
    predictions = model.predict(rows).tables["predictions"]
    engines = [in_python, in_sqlite, in_duckdb]
    engines += [in_postgres] if POSTGRES else []
    engines += [in_workbook] if LIBREOFFICE else []
    for engine in engines:
        try:
            assert_as_predicted(engine(model, rows, folder), predictions)
        except Exception as error:
            if "cannot split a text" not in str(error):
                yield f"{engine.__name__}: {' '.join(str(error).split())[:300]}"
