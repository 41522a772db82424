import pickle
import re
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regx.errors import RegxError
from regx.table.formats import parquet

from table_files import write_parquet, write_xlsx


def edit_sheet(path, pattern, replacement, name="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[name], count = re.subn(pattern, replacement, members[name])
    assert count
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.mark.parametrize("want", ["auto", "code", "text"])
def test_one_table_reads_the_same_in_every_format(read, tmp_path, want):
    columns = {
        "price": [100.874, None, -999.0],
        "count": [1.0, 2.0, 2.0],
        "zip": ["020", "120", None],
        "town": ["Ayr", "NA", None],
        "sold": [True, False, None],
        "day": [date(2024, 1, 2), None, date(1999, 3, 4)],
        "at": [datetime(2024, 1, 2, 3, 4, 5), datetime(2024, 1, 3), None],
        "none": [None, None, None],
    }
    text = (
        "price,count,zip,town,sold,day,at,none\n"
        "100.874,1,020,Ayr,TRUE,2024-01-02,2024-01-02 03:04:05,\n"
        ",2,120,NA,FALSE,,2024-01-03,\n"
        "-999,2,,,,1999-03-04,,\n"
    )
    sheet = write_xlsx(tmp_path / "t.xlsx", [list(columns), *zip(*columns.values(), strict=True)])
    sources = [text, sheet, write_parquet(tmp_path / "t.parquet", columns)]
    wanted = dict.fromkeys(columns, want)
    first, *typed_formats = (read(source, wanted, missing_values=("-999",)) for source in sources)
    assert first.values["price"] == [100.874 if want == "auto" else "100.874", None, None]
    for typed in typed_formats:
        assert typed.values == first.values
        assert typed.table.unit == "row"
        for name, column in typed.columns.items():
            facts = ("kind", "whole", "zero_padded", "levels", "distinct_share")
            assert [getattr(column, f) for f in facts] == [
                getattr(first.columns[name], f) for f in facts
            ]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_typed_number_beside_text_is_never_in_doubt(read, tmp_path, decimal):
    path = write_xlsx(tmp_path / "t.xlsx", [["x"], [100.874], ["NA"], ["7"]])
    assert read(path, decimal=decimal).values == {"x": [100.874, None, 7]}


def test_a_sheet_may_have_a_title_a_margin_and_a_stale_size(read, tmp_path):
    rows = [["Sales"], [], [None, "a", "b"], [None, 1, 2], [], [None, 5, 3]]
    path = write_xlsx(tmp_path / "t.xlsx", rows)
    edit_sheet(path, rb'dimension ref="[^"]*"', b'dimension ref="A1:B2"')
    result = read(path)
    assert (result.values, result.lines) == ({"a": [1, 5], "b": [2, 3]}, [4, 6])


def test_several_filled_sheets_need_the_key(read, tmp_path):
    path = write_xlsx(tmp_path / "t.xlsx", [["a"], [1]], Blank=[], More=[["b"], [2]])
    with pytest.raises(RegxError, match=r'one of "Sheet", "More", as in --set data\.sheet=Sheet'):
        read(path)
    assert read(path, sheet="more").values == {"b": [2]}
    with pytest.raises(RegxError, match='did you mean "More"'):
        read(path, sheet="Mores")


def test_a_formula_needs_its_saved_value(read, tmp_path):
    path = write_xlsx(tmp_path / "t.xlsx", [["a", "b"], [1, 2], [3, "=A3*2"]])
    with pytest.raises(RegxError, match='row 3, column "b": the formula was saved without'):
        read(path)
    assert read(path, {"a": "auto"}).values == {"a": [1, 3]}
    edit_sheet(path, rb"<v ?/>|<v></v>", b"<v>6</v>")
    assert read(path).values["b"] == [2, 6]
    edit_sheet(path, rb'<c r="B3">(.*)<v>6</v>', rb'<c r="B3" t="str">\1<v></v>')
    assert read(path).values["b"] == [2, None]


@pytest.mark.parametrize("neighbour", [1, "word"])
def test_an_error_cell_is_not_missing(read, tmp_path, neighbour):
    with pytest.raises(RegxError, match='row 3, column "a": "#N/A" is a spreadsheet error'):
        read(write_xlsx(tmp_path / "t.xlsx", [["a"], [neighbour], ["#N/A"]]))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_damaged_file_is_an_error(read, tmp_path, name):
    (tmp_path / name).write_bytes(b"not a table")
    with pytest.raises(RegxError, match=f"{name} cannot be read as"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("written", "damaged", "message"),
    [
        (b"Ayr", b"A\xffr", "Invalid UTF8"),
        (b"town", b"t\xffwn", "can't decode"),
        # The row group's count of rows, which the footer stores doubled.
        (b"\x16\x06\x26\x08", b"\x16\x08\x26\x08", "lists 4 rows where it holds 3"),
    ],
)
def test_damage_inside_a_parquet_file_is_named(read, tmp_path, written, damaged, message):
    path = write_parquet(tmp_path / "t.parquet", {"town": ["Ayr", "Ely", "Rye"]}, compression=None)
    path.write_bytes(path.read_bytes().replace(written, damaged))
    with pytest.raises(RegxError, match=f"t.parquet cannot be read as Parquet: .*{message}"):
        read(path)


@pytest.mark.parametrize(("flags", "message"), [(b"\x01", "encrypted"), (b"\x20", "patched")])
def test_a_workbook_that_zipfile_cannot_unpack_is_an_error(read, tmp_path, flags, message):
    path = write_xlsx(tmp_path / "t.xlsx", [["a"], [1]])
    flags_of_each_member = re.compile(rb"(?<=PK\x01\x02....).", re.DOTALL)
    path.write_bytes(flags_of_each_member.sub(flags, path.read_bytes()))
    with pytest.raises(RegxError, match=f"cannot be read as an xlsx workbook: .*{message}"):
        read(path)


def test_a_workbook_may_link_to_its_sheets_by_relative_paths(read, tmp_path):
    path = write_xlsx(tmp_path / "t.xlsx", [["Notes"]], Data=[["a"], [1], [2], ["=A2"]])
    edit_sheet(path, rb'Target="/xl/', b'Target="', "xl/_rels/workbook.xml.rels")
    with pytest.raises(RegxError, match='row 4, column "a": the formula was saved without'):
        read(path)


def test_a_date_past_the_year_9999_can_be_quoted(read, tmp_path):
    path = write_parquet(tmp_path / "t.parquet", {"day": pa.array([2_932_897], pa.date32())})
    assert read(path).values == {"day": [2_932_897 * 86_400]}
    with pytest.raises(RegxError, match='"10000-01-01" is not a number'):
        read(path, {"day": "number"})


def test_parquet_types_keep_their_values(read, tmp_path):
    columns = {
        "a.b": pa.array([0.5, float("nan")], pa.float32()),
        "money": [Decimal("100.874"), None],
        "serial": pa.array([Decimal(2**60 + 1), Decimal(2**60 + 2)], pa.decimal128(38, 0)),
        "level": pa.array(["x", None]).dictionary_encode(),
        "long": pa.array(["$3", " 4 "], pa.large_string()),
        "at": pa.array([1_500_000_000, None], pa.timestamp("ns", "Asia/Tokyo")),
        "wait": pa.array([1500, None], pa.duration("ms")),
        "__index_level_0__": [0, 1],
    }
    wanted = dict.fromkeys(columns, "auto") | {"serial": "code"}
    result = read(write_parquet(tmp_path / "t.parquet", columns), wanted)
    assert result.values == {
        "a.b": [0.5, None],
        "money": [100.874, None],
        "serial": [str(2**60 + 1), str(2**60 + 2)],
        "level": ["x", None],
        "long": [3, 4],
        "at": [9 * 3600 + 1.5, None],
        "wait": [1.5, None],
        "__index_level_0__": [0, 1],
    }
    assert result.table.unnamed == {"__index_level_0__"}


@pytest.mark.parametrize(
    ("cells", "message"),
    [([1.0, -np.inf], 'row 2, column "x": "-inf" is not a number'), ([[1], [2]], "not one value")],
)
def test_parquet_cells_that_are_no_values_are_errors(read, tmp_path, cells, message):
    path = write_parquet(tmp_path / "t.parquet", {"x": cells})
    with pytest.raises(RegxError, match=message):
        read(path)
    assert read(path, {"x": "text"}).columns["x"].distinct_share == 1


@pytest.mark.parametrize(("group", "rows"), [(20, (40,) * 25), (1000, (50,) * 20)])
def test_parquet_parts_are_bounded_whatever_the_row_groups(
    read, tmp_path, monkeypatch, group, rows
):
    monkeypatch.setattr(parquet, "PART_CELLS", 100)
    x = np.arange(1000.0)
    path = write_parquet(tmp_path / "t.parquet", {"x": x, "y": -x}, row_group_size=group)
    result = read(path, mapper=lambda f, parts: (f(pickle.loads(pickle.dumps(p))) for p in parts))
    assert result.scan.part_rows == rows
    assert result.values["x"] == list(x)
    assert result.lines == list(range(1, 1001))


def test_a_folder_keeps_its_keys_and_names_the_file_at_fault(read, tmp_path):
    root = tmp_path / "sales"
    write_parquet(root / "year=2024" / "town=New%20York" / "0.parquet", {"x": [3.5]})
    write_parquet(root / "year=2023" / "town=__HIVE_DEFAULT_PARTITION__" / "0", {"x": [1, 2]})
    (root / "_SUCCESS").touch()
    result = read(root)
    assert result.values == {
        "x": [1, 2, 3.5],
        "year": [2023, 2023, 2024],
        "town": [None, None, "New York"],
    }
    assert (result.lines, result.table.notes) == ([1, 2, 3], ())
    digest = result.table.digest()
    (root / "year=2024").rename(root / "year=2025")
    assert read(root).table.digest() != digest
    write_parquet(root / "year=2026" / "town=Ely" / "0.parquet", {"x": [np.inf]})
    with pytest.raises(RegxError, match=r"sales/year=2026/town=Ely/0\.parquet, row 1, column"):
        read(root)
    write_parquet(root / "z.parquet", {"x": [1]})
    with pytest.raises(RegxError, match=r'z\.parquet has no column "year"'):
        read(root)


def test_a_folder_is_read_in_counting_order_and_through_links(read, tmp_path):
    root = tmp_path / "sales"
    for k in range(24):
        write_parquet(root / f"month={k // 12 * 8 + 2}" / f"part.{k % 12}.parquet", {"x": [k]})
    (root / "month=10").rename(tmp_path / "elsewhere")
    (root / "month=10").symlink_to(tmp_path / "elsewhere")
    assert read(root).values["x"] == list(range(24))


def test_a_key_may_start_with_an_underscore_and_keeps_its_zeros(read, tmp_path):
    root = tmp_path / "sales[1]"
    write_parquet(root / "_zip=007" / "a[1].parquet", {"x": [1]})
    write_parquet(root / "_zip=010" / "x=9.parquet", {"x": [2]})
    write_parquet(root / "_temporary" / "_zip=007" / "a.parquet", {"x": [3]})
    assert read(root).values == {"x": [1, 2], "_zip": ["007", "010"]}
    assert read(root, {"_zip": "auto"}).values == {"_zip": ["007", "010"]}


def test_a_broken_link_in_a_folder_is_an_error(read, tmp_path):
    write_parquet(tmp_path / "sales" / "month=1" / "0.parquet", {"x": [1, 2]})
    (tmp_path / "sales" / "month=2").symlink_to(tmp_path / "unmounted")
    with pytest.raises(RegxError, match="month=2 cannot be read"):
        read(tmp_path / "sales")


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
def test_a_folder_that_keeps_old_versions_is_refused(read, tmp_path, log):
    write_parquet(tmp_path / "sales" / "0.parquet", {"x": [1, 2]})
    (tmp_path / "sales" / log).parent.mkdir()
    (tmp_path / "sales" / log).touch()
    with pytest.raises(RegxError, match="also hold old rows"):
        read(tmp_path / "sales")


@pytest.mark.parametrize("grades", [[3, 1, 3], ["3", "1", "3"]])
@pytest.mark.parametrize("writer", ["pandas", "arrow", "pandas metadata only"])
def test_a_declared_category_is_reported(read, tmp_path, writer, grades):
    path = tmp_path / "t.parquet"
    frame = pd.DataFrame({"grade": pd.Categorical(grades), "x": grades})
    if writer == "pandas":
        frame.to_parquet(path)
    elif writer == "arrow":
        write_parquet(path, {"grade": pa.array(grades).dictionary_encode(), "x": grades})
    else:
        table = pa.table(frame)
        with pq.ParquetWriter(path, table.schema, store_schema=False) as stream:
            stream.write_table(table)
            stream.add_key_value_metadata(table.schema.metadata)
    columns = read(path).columns
    assert (columns["grade"].declared_category, columns["x"].declared_category) == (True, False)
    assert read(path, {"grade": "code"}).columns["grade"].levels == {"3": 2, "1": 1}


def test_formulas_that_await_calculation_are_not_zeros(read, cases):
    path = cases / "uncalculated.xlsx"
    with pytest.raises(RegxError, match=r"row 2, column .*: the formula was saved without"):
        read(path)
    assert read(path, {"boxes": "auto"}).values["boxes"][:3] == [0, 1, 1]


def test_a_calculated_zero_is_a_value(read, tmp_path):
    path = write_xlsx(tmp_path / "t.xlsx", [["a", "b"], [0, "=A2"], [3, "=A3"]])
    edit_sheet(path, rb"<v ?/>|<v></v>", b"<v>0</v>")
    with pytest.raises(RegxError, match="saved without its value"):
        read(path)
    edit_sheet(path, rb"A3</f><v>0", b"A3</f><v>3")
    assert read(path).values["b"] == [0, 3]
    edit_sheet(path, rb"A3</f><v>3", b"A3*0</f><v>0")
    edit_sheet(path, rb'fullCalcOnLoad="1"', b"", "xl/workbook.xml")
    assert read(path).values["b"] == [0, 0]


def test_a_merged_index_has_its_value_in_every_row(read, cases):
    frame = pd.read_excel(cases / "merged.xlsx", index_col=[0, 1]).reset_index()
    assert read(cases / "merged.xlsx").values == frame.to_dict("list")


def test_merged_ranges_fill_the_data_and_leave_titles_alone(read, tmp_path):
    book = openpyxl.Workbook()
    rows = [["Sales"], ["town", "Figures"], [None, "a", "b"], ["Ayr", 1], [None, None], [None, 5]]
    for row in [*rows, ["Ely", 2, 7], ["# checked"]]:
        book.active.append(row)
    for cells in ["A1:C1", "A2:A3", "B2:C2", "A4:A6", "B4:C4", "A8:C8"]:
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    expected = {"town": ["Ayr", "Ayr", "Ely"], "a": [1, 5, 2], "b": [1, None, 7]}
    assert read(tmp_path / "t.xlsx").values == expected


def test_escaped_control_characters_are_restored(read, tmp_path):
    rows = [["pos_x1000_a"], ["north_x000D_"], ["north"], ["a_x000D_\nb"]]
    result = read(write_xlsx(tmp_path / "t.xlsx", rows))
    assert result.values == {"pos_x1000_a": ["north", "north", "a\r\nb"]}
