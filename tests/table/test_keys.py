"""`data.coerce`, `data.detect_totals` and `data.delimiter`, and the hints that name them."""

import shlex

import pandas as pd
import pytest

from regx.config import load_config
from regx.config.overrides import parse_setting
from regx.data.source import open_source
from regx.errors import RegxError


def test_bad_cells_are_counted_and_one_key_makes_them_missing(read, cases):
    path = cases / "many-bad-cells.csv"
    with pytest.raises(RegxError) as error:
        read(path)
    assert 'line 5, column "area": "1292 - 1492" is not a number' in error.value.message
    assert 'one of 12 such cells, with "2045 - 2245"' in error.value.message
    assert "--set data.coerce=area." in error.value.hint
    result = read(path, coerce=("area",))
    expected = pd.to_numeric(pd.read_csv(path)["area"], errors="coerce")
    assert result.values["area"] == [None if pd.isna(value) else value for value in expected]
    assert (result.columns["area"].coerced, result.columns["rooms"].coerced) == (12, 0)


@pytest.mark.parametrize(
    ("cells", "values", "coerced"),
    [
        (["1", "inf", "1e999", "NA", ""], [1, None, None, None, None], 2),
        (["1,5", "#DIV/0!", "2024-01-01"], [1.5, None, None], 2),
        (["7", *["ask"] * 30, *["8"] * 30], [7, *[None] * 30, *[8] * 30], 30),
        (["7", "a", "b", "c"], [7, None, None, None], 3),
        (["1970-01-02", "soon", "1970-02-30"], [86_400, None, None], 2),
        (["1:00", "soon"], [3_600, None], 1),
        (["a", "#N/A"], ["a", None], 1),
    ],
)
def test_coerced_cells_are_missing_and_counted(read_column, small_parts, cells, values, coerced):
    column, decoded = read_column(cells, coerce=("X",))
    assert (decoded, column.coerced) == (values, coerced)


def test_a_coerced_column_may_have_no_readable_cell(read_column):
    column, values = read_column(["ask"], "number", coerce=("x",))
    assert (column.kind, column.coerced, values) == ("empty", 1, [None])


def test_a_coerced_column_must_exist(read):
    with pytest.raises(RegxError, match=r'(?s)data\.coerce: .* no column "aera".*"area"'):
        read("area,y\n1,2\n", coerce=("aera",))


@pytest.mark.parametrize("name", ["lot area", "cost $ [net], it's"])
def test_the_hinted_flag_keeps_the_columns_already_coerced(read, name):
    with pytest.raises(RegxError) as error:
        read(f"a;{name}\n1;1\n2;2\nx;x\n", coerce=("a",))
    _, setting = shlex.split(error.value.hint[error.value.hint.index("--set") : -1])
    config = load_config({"data": {"builtin": "retail"}}, [parse_setting(setting)])
    assert config.data.coerce == ("a", name)


@pytest.mark.parametrize(
    "rows", ["a,1\nb,2\nc,3\nd,4\ne,5\nf,15\n", "a,1\na,2\nTotal,3\nb,5\nb,7\nTotal,12\n"]
)
def test_a_row_that_equals_the_sums_can_be_declared_data(read, rows):
    with pytest.raises(RegxError, match=r"--set data\.detect_totals=false"):
        read("k,x\n" + rows)
    assert len(read("k,x\n" + rows, detect_totals=False).lines) == 6


@pytest.mark.parametrize(
    ("delimiter", "gap"),
    [("~", "~"), ("tab", "\t"), ("\\t", "\t"), ("whitespace", " \t "), ("^", "^")],
)
def test_a_given_delimiter_is_used(read, delimiter, gap):
    text = f"a,b{gap}c\nx,y{gap}1\nz,w{gap}2\n"
    assert read(text, delimiter=delimiter).values == {"a,b": ["x,y", "z,w"], "c": [1, 2]}


@pytest.mark.parametrize("delimiter", ["", "||", '"', "\n", "§"])
def test_an_unusable_delimiter_is_an_error(read, delimiter):
    with pytest.raises(RegxError, match=r"(?s)data\.delimiter: .* cannot separate cells"):
        read("a,b\n1,2\n", delimiter=delimiter)


def test_the_config_reaches_the_reader(cases):
    keys = {"delimiter": ",", "coerce": ("2019",), "detect_totals": False}
    data = {"path": str(cases / "year-header.csv"), "target": "2020", **keys}
    table = open_source(load_config({"data": data}).data).table
    assert {key: getattr(table.options, key) for key in keys} == keys
    assert table.names[-1] == "2020"


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["2.5", "1,5", "about ten", "0.5", "7"], {}, [2.5, None, None, 0.5, 7]),
        (["2.5", "1,5", "1,5", "1.250"], {}, [None, 1.5, 1.5, 1250]),
        (["2.5", "1,5", "1,5"], {"decimal": "."}, [2.5, None, None]),
        (["2.5", "7"], {"decimal": ","}, [None, 7]),
        (["1,5", "2,5"], {"decimal": "."}, [None, None]),
    ],
)
def test_coerce_makes_cells_with_the_other_mark_missing(read_column, cells, options, values):
    column, decoded = read_column(cells, coerce=("x",), **options)
    assert (decoded, column.coerced) == (values, values.count(None))


def test_coerce_counts_the_marks_of_every_part(read_column, small_parts):
    values = read_column(["1,5"] * 30 + ["2.5"] * 40, coerce=("x",))[1]
    assert values == [None] * 30 + [2.5] * 40


def test_coerce_asks_for_the_mark_where_both_are_as_common(read_column):
    with pytest.raises(RegxError, match=r"data\.decimal"):
        read_column(["2.5", "1,5"], coerce=("x",))


def test_coerce_makes_dates_in_the_rarer_order_missing(read_column):
    values = read_column(["13/01/1970", "01/15/1970", "14/01/1970", "02/01/1970"], coerce=("x",))[1]
    assert values == [12 * 86_400, None, 13 * 86_400, 86_400]
