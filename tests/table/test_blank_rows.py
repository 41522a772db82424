import openpyxl
import pytest

KEEP = {"keep_blank_rows": True}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("blank", [",,", ",", " , , ", '"","",""'])
def test_a_row_of_separators_is_a_row_wherever_it_is(read, blank, ending):
    text = ending.join(["a,b,c", blank, "1,x,2", blank, "", "# note", "3,y,4", blank, "", ""])
    result = read(text, **KEEP)
    assert result.lines == [2, 3, 4, 7, 8]
    assert result.values["a"] == [None, 1, None, 3, None]
    assert result.values["b"] == [None, "x", None, "y", None]
    assert read(text).lines == [3, 7]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_an_empty_line_is_no_row_among_several_columns(read, ending):
    text = 'a,b\n\n1,"x\n\ny"\n\n,\n3,z\n\n'.replace("\n", ending)
    assert read(text, **KEEP).lines == [3, 7, 8]


def test_blank_rows_above_the_header_are_not_data(read):
    assert read('Sales,\n,\n"a\nb",c\n,\n1,2\n5,3\n', **KEEP).lines == [5, 6, 7]


def test_a_headerless_table_may_start_with_a_blank_row(read):
    assert read(",\n5,2\n7,3\n", header=False, **KEEP).values["column_1"] == [None, 5, 7]


def test_an_empty_line_is_the_blank_cell_of_a_lone_column(read):
    assert read("x\n\n1\n\n# note\n2\n\n\n", **KEEP).values == {"x": [None, 1, None, 2]}
    assert read('x\n1\n""\n', **KEEP).values == {"x": [1, None]}


@pytest.mark.parametrize("gap", [1, 63, 200])
def test_cuts_neither_lose_nor_add_blank_rows(read, small_parts, gap):
    text = "x\n1\n" + "\n" * gap + "2\n" + "\n" * 200
    assert read(text, **KEEP).values == {"x": [1, *[None] * gap, 2]}


def test_empty_sheet_rows_count_down_to_the_last_filled_one(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [[], ["a", "b"], [], [1, "x"], [], [" "], [3, "y"], [" "]]:
        book.active.append(row)
    book.active["A20"].number_format = "0.00"
    book.save(tmp_path / "t.xlsx")
    result = read(tmp_path / "t.xlsx", **KEEP)
    assert (result.lines, result.values["a"]) == ([3, 4, 5, 6, 7], [None, 1, None, None, 3])
