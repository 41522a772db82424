import hashlib
from pathlib import Path

import pandas as pd
import pytest

from regx.errors import RegxError
from regx.table.formats.opening import open_table
from regx.table.table import ReadOptions

CLEAN = "town,price,units\nAyr,1.5,3\nEly,2.25,40\nRye,7,5\n"
VALUES = {"town": ["Ayr", "Ely", "Rye"], "price": [1.5, 2.25, 7], "units": [3, 40, 5]}
SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "single spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n", "\n\n"),
    "rows of spaces and separators": CLEAN.replace("Ely", "  \n,,\n,\nEly"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("units", "units,"),
    "trailing separators in the data": CLEAN.replace("\n", ",\n").replace("units,", "units"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",1.5", ', "1.5"'),
    "comments": "# by hand, today\n" + CLEAN.replace("Ely", "# checked\n#so, far\nEly"),
    "padded comment": CLEAN.replace("Ely", "# checked,,\nEly"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,\nExported,2024-01-05,\n,,\n" + CLEAN,
    "group names": ",Figures,\n" + CLEAN,
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_another_dress_gives_the_clean_result(read, text):
    assert read(text).values == VALUES


def test_a_clean_file_needs_no_note_and_a_title_gets_one(read):
    assert read(CLEAN).table.notes == ()
    result = read("Sales\n\n" + CLEAN)
    assert result.table.notes == ('t.csv: skipped 1 line above the table, from "Sales".',)
    assert result.lines == [4, 5, 6]


def test_a_headerless_file_keeps_its_first_row(read):
    result = read("8,?,Ayr,0.5\n3,?,Ely,0.1\n4,7,Rye,0.2\n")
    assert result.values["column_1"] == [8, 3, 4]
    assert result.values["column_2"] == [None, None, 7]
    assert "no header" in result.table.notes[0]
    assert read("5,,\n,4,\n3,1,2\n9,7,8\n6,2,4\n").lines == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "text",
    [
        "land,2019,2020\nPeru,3.5,1\nChad,2,0.5\n",
        "0,1,2\n5,3,1.5\n7,2,8\n",
        "oops,7,3,1\n1,5,3,2\n9,2,4,1\n",
    ],
)
def test_a_row_that_may_be_header_or_data_needs_the_key(read, text):
    with pytest.raises(RegxError, match=r"(?s)line 1: cannot tell.*data\.header"):
        read(text)
    assert read(text, header=True).lines == [2, 3]
    assert read(text, {"column_2": "auto"}, header=False).lines == [1, 2, 3]


def test_a_header_that_is_only_assumed_is_noted(read):
    assert "taken as the header" in read("a,b\nx,y\nz,w\n").table.notes[0]
    spectra = read("y,400,402,404\n1,0.5,0.2,0.3\n2,0.4,0.1,0.7\n")
    assert spectra.table.names == ("y", "400", "402", "404")
    assert "taken as the header" in spectra.table.notes[0]


def test_the_header_can_be_given_by_its_line(read):
    assert read("a,b,c\n\n" + CLEAN, header=3).values == VALUES
    with pytest.raises(RegxError, match=r"data\.header is 2"):
        read("a,b,c\n\n" + CLEAN, header=2)


def test_odd_names_stay_as_written(read):
    names = ("# of rooms", "no", "010", "=SUM(A1)", "<script>", "[kg]", "_id", "cost $ per $")
    assert read(",".join(names) + "\n" + "5,1,2,3,4,5,6,7\n" * 2).table.names == names


def test_blank_and_placeholder_names_are_unnamed(read):
    table = read(",Unnamed: 0,x\n0,0,5\n1,1,6\n").table
    assert table.names == ("column_1", "Unnamed: 0", "x")
    assert table.unnamed == {"column_1", "Unnamed: 0"}


def test_a_data_row_that_starts_with_a_hash_is_kept(read):
    assert read("id,x\n#1,5\n# 2,6\n#3,\n").values == {"id": ["#1", "# 2", "#3"], "x": [5, 6, None]}


def test_one_column_is_a_table(read):
    assert read("x\n1.5\n2\n").values == {"x": [1.5, 2]}
    assert read("x\n1,5\n2,25\n", decimal=",").values == {"x": [1.5, 2.25]}
    assert read("town\nNew York\nEly\n").values == {"town": ["New York", "Ely"]}
    assert read("at\n1970-01-01 00:01\n1970-01-01 00:02\n").values == {"at": [60, 120]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Ash,2\n", 'line 5: the row has 2 cells, not 3, and ends before column "units"'),
        (CLEAN + "#7,2\n", "line 5: the row has 2 cells"),
        (CLEAN + "Ash,2,5,1\n", 'line 5: the row has 4 cells, not 3, .* last column, "units"'),
        ("a,b\nr1,1,2\nr2,3,4\n", "line 2.*(last column|no name)"),
        ("a,b, a\n1,2,3\n", 'line 1: columns 1 and 3 are both named "a"'),
        (CLEAN + "\ufeff" + CLEAN, 'line 5, column "town": the header is repeated'),
        (CLEAN.replace("Ayr", ",GBP,\nAyr"), 'line 2, column "price": "GBP" is not a number'),
        (CLEAN.replace("Ely", '"Ely'), "line 3: a quote opens"),
        (CLEAN.replace("Ely", '"Ely').replace("Rye", '"Rye'), "line 3: a quote opens"),
        ("a,b\n", "no data rows"),
        ("\n\n", "is empty"),
    ],
)
def test_a_broken_layout_is_an_error_with_its_place(read, text, message):
    with pytest.raises(RegxError, match=message):
        read(text)


def test_a_late_value_in_a_nameless_column_is_not_lost(read):
    with pytest.raises(RegxError, match='line 1502, column 2: "7"'):
        read("a,,b\n" + "1,,2\n" * 1500 + "1,7,2\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_needs_the_key(read, encoding):
    data = CLEAN.replace("Rye", "Orléans").encode(encoding)
    with pytest.raises(RegxError, match=r"data\.encoding"):
        read(data)
    assert read(data, encoding=encoding).values["town"][2] == "Orléans"


def test_a_late_byte_that_is_not_utf8_is_found_by_line(read):
    with pytest.raises(RegxError, match="line 70002: the byte 0xe9"):
        read(b"a,b\n" + b"x,123\n" * 70_000 + b"\xe9,1\n", {"b": "auto"})


@pytest.mark.parametrize("encoding", ["klingon", "base64", "ascii"])
def test_a_wrong_encoding_names_the_key(read, encoding):
    with pytest.raises(RegxError, match=r"data\.encoding"):
        read(CLEAN + "é,1,1\n", encoding=encoding)


def test_a_truncated_gzip_file_is_an_error(read):
    path = read(CLEAN, zipped=True).table.path
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(RegxError, match="damaged gzip"):
        read(path)


def test_a_path_is_neither_a_pattern_nor_an_address(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s3:/bucket").mkdir(parents=True)
    for value, name in enumerate(["a1.csv", "a[1].csv", "s3://bucket/a.csv"]):
        Path(name).write_text(f"x\n{value}\n")
    assert read(Path("a[1].csv")).values == {"x": [1]}
    assert read(Path("s3://bucket/a.csv")).values == {"x": [2]}
    with pytest.raises(RegxError, match=r'(?s)no such file.*"a1\.csv"'):
        open_table(Path("a2.csv"), ReadOptions())


def test_the_digest_is_of_the_bytes(read):
    assert read(CLEAN).table.digest() == hashlib.sha256(CLEAN.encode()).hexdigest()


@pytest.mark.parametrize(
    ("name", "target", "told"),
    [
        ("year-header.csv", "2020", {"skiprows": 4}),
        ("preamble.txt", "HIGH", {"skiprows": 3, "sep": r"\s+"}),
        ("tabs-and-spaces.data", "y", {"sep": r"\s+"}),
    ],
)
def test_the_row_that_holds_the_target_is_the_header(read, cases, name, target, told):
    expected = pd.read_csv(cases / name, keep_default_na=False, **told).to_dict("list")
    assert read(cases / name, expected_names=(target,)).values == expected


@pytest.mark.parametrize("above", ["price\n", "price,,\n", "Target,price\n", ",price,\n"])
def test_a_title_that_holds_the_target_is_not_the_header(read, above):
    assert read(above + CLEAN, expected_names=("price",)).values == VALUES


@pytest.mark.parametrize("text", ["a,b,c\ny,1,2\nn,3,7\n", "a,b,c\ny,p,q\nn,r,s\n"])
def test_a_cell_that_equals_a_mistyped_target_is_not_the_header(read, text):
    assert read(text, expected_names=("y",)).table.names == ("a", "b", "c")


def test_an_expected_name_with_a_space_is_one_column(read):
    result = read("engine power\n90 bhp\n75 bhp\n", expected_names=("engine power",))
    assert result.values == {"engine power": [90, 75]}


def test_tabs_and_spaces_separate_cells_together_only_where_tabs_fall_short(read):
    result = read('18.0  8   307\t"ford torino"\n15.0  6   350\t"vw"\n')
    assert (result.values["column_2"], result.values["column_4"]) == ([8, 6], ["ford torino", "vw"])
    assert read("home town\tx\nNew York\t1\nSan Jose\t2\n").table.names == ("home town", "x")


@pytest.mark.parametrize("cell", ["x" * 200_000, '"' + "x, y\n" * 40_000 + '"'], ids=["1", "many"])
@pytest.mark.parametrize("gap", [",", ", "])
def test_a_very_long_cell_is_read(read, cell, gap):
    text = f"a,note,b\n1{gap}{cell}{gap}2\n" + "3,short,4\n" * 5
    assert read(text, {"b": "auto"}).values == {"b": [2, *[4] * 5]}
    assert read(text).values["note"][0] == cell.strip('"\n')
