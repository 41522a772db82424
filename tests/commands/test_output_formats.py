"""`predict` writes the format that its file's name asks for."""

from pathlib import Path

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from openpyxl.utils.escape import unescape

import regx
from regx.output import table_file
from regx.table.formats import delimited

from support import write_csv

MODEL = Path(__file__).with_name("model_format_1.json")
LABELS = ["=1+1", "#N/A", "@SUM(A1)", "007", "bell\x07here", "a\uffffb", "_x0041_", "Zo\xeb", ""]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The predictions for new.csv, which is read in several parts."""
    monkeypatch.setattr(delimited, "PART_BYTES", 128)
    size = np.append(np.nan, np.linspace(1, 5, 26))
    table = write_csv(tmp_path / "new.csv", id=LABELS * 3, size=size, town=["north"] * 27)
    return regx.load_model(MODEL).predict(table, explain=True).tables["predictions"]


@pytest.mark.parametrize("name", ["out.parquet", "OUT.PQ"])
def test_parquet_holds_every_value_exactly_and_is_written_in_parts(cli, expected, name):
    assert cli("predict", MODEL, "new.csv", "-o", name, "--explain").code == 0
    written = pq.read_table(name)
    assert written.column_names == list(expected)
    for column, values in expected.items():
        np.testing.assert_array_equal(written[column].to_numpy(), values)
    assert pq.read_metadata(name).num_row_groups > 1


def test_a_sheet_holds_numbers_as_numbers_and_any_text_as_text(cli, expected):
    assert cli("predict", MODEL, "new.csv", "-o", "out.xlsx", "--explain").code == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    columns = {header.value: cells for header, *cells in sheet.columns}
    assert list(columns) == list(expected)
    assert [unescape(cell.value or "") for cell in columns["id"]] == LABELS * 3
    assert {cell.data_type for cell in columns["id"] if cell.value} == {"s"}
    assert_allclose([cell.value for cell in columns["prediction"]], expected["prediction"], 1e-15)


@pytest.mark.parametrize("name", ["out", "out.txt", "scores.2024"])
def test_a_name_that_asks_for_no_format_gets_csv(cli, expected, name):
    assert cli("predict", MODEL, "new.csv", "-o", name).code == 0
    assert Path(name).read_bytes().startswith(b'"id","prediction"')


@pytest.mark.parametrize("name", ["out.xls", "out.JSON", "out.csv.gz"])
def test_a_format_that_regx_does_not_write_is_refused(cli, expected, name):
    outcome = cli("predict", MODEL, "new.csv", "-o", name)
    assert (outcome.code, Path(name).exists()) == (2, False)
    assert ".csv, .xlsx or .parquet" in outcome.err


def test_too_many_rows_for_a_sheet_are_refused_before_any_is_scored(cli, expected, monkeypatch):
    monkeypatch.setattr(table_file, "MAX_SHEET_ROWS", 26)
    monkeypatch.delattr("regx.model.scoring.Scorer.score")
    outcome = cli("predict", MODEL, "new.csv", "-o", "out.xlsx")
    assert (outcome.code, Path("out.xlsx").exists()) == (2, False)
    assert "holds 26 rows, and the table has 27" in outcome.err


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_failure_half_way_leaves_the_previous_file(cli, expected, monkeypatch, name):
    def parts(_):
        yield expected
        raise regx.RegxError("a late row is bad.")

    assert cli("predict", MODEL, "new.csv", "-o", name).code == 0
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr("regx.model.prediction.Prediction.parts", parts)
    assert cli("predict", MODEL, "new.csv", "-o", name)[::2] == (2, "error: a late row is bad.\n")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
