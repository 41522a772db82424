from datetime import UTC, datetime

import pytest

from regx.errors import RegxError


def seconds(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,008,746.09", 1008746.09),
        ("1.008.746,09", 1008746.09),
        ("1\u00a0008\u00a0746,09", 1008746.09),
        ("1'008'746.09", 1008746.09),
        ("10,08,746.09", 1008746.09),
        ("131,07", 131.07),
        ("0,125", 0.125),
        ("1.000.000", 1e6),
        ("$3", 3),
        ("-$3.50", -3.5),
        ("$(3.50)", -3.5),
        ("3,5 €", 3.5),
        ("12.5 kg", 12.5),
        ("5%", 0.05),
        ("1.1 %", 0.011),
        ("\u22122.5", -2.5),
        ("(2.5)", -2.5),
        ("2.5-", -2.5),
        ("1,5E+03", 1500),
        ("3.38e-005", 3.38e-5),
        (" +.5 ", 0.5),
    ],
)
def test_a_dressed_number_has_its_value(read_column, cell, value):
    column, values = read_column([cell, "NA", "n/a", "?", "", cell])
    assert column.kind == "number"
    assert values == [value, None, None, None, None, value]


@pytest.mark.parametrize(
    "cell",
    ["call us", "#DIV/0!", "inf", "-Infinity", "1e999", "1,23,4", "1.2.3", "(2", "--2", "12 34"],
)
def test_a_stray_in_a_number_column_is_named(read_column, cell):
    with pytest.raises(RegxError) as error:
        read_column(["1.5", "2", cell, "4"])
    assert error.value.message.startswith(f't.csv, line 4, column "x": "{cell}" is ')


def test_a_word_on_row_50000_is_an_error_unless_its_column_is_dropped(read):
    text = "a,price\n" + "1,2.5\n" * 49_999 + "1,call us\n"
    with pytest.raises(RegxError) as error:
        read(text)
    assert error.value.message == (
        't.csv, line 50001, column "price": "call us" is not a number, '
        "though 49,999 other values are."
    )
    assert len(read(text, {"a": "auto"}).lines) == 50_000


def test_varied_numbers_do_not_become_levels_when_a_word_outnumbers_them(read_column):
    with pytest.raises(RegxError, match=r"(?s)not a number.*--categorical x"):
        read_column([*range(20), *["unknown"] * 60])


@pytest.mark.parametrize("cells", [["$1", "€2"], ["5%", "0.05"], ["1 kg", "2 lb"]])
def test_mixed_units_are_an_error(read_column, cells):
    with pytest.raises(RegxError, match=r"line 3.*same unit.*line 2"):
        read_column(cells)


@pytest.mark.parametrize(
    ("cell", "mark", "other_mark"), [("100.874", ".", ","), ("100,874", ",", ".")]
)
def test_a_doubtful_mark_is_settled_by_the_key_or_the_column(read_column, cell, mark, other_mark):
    with pytest.raises(RegxError, match=r"(?s)line 2.*data\.decimal"):
        read_column([cell, "7"])
    assert read_column([cell, "7"], decimal=mark)[1] == [100.874, 7]
    assert read_column([cell, f"7{mark}5"])[1] == [100.874, 7.5]
    assert read_column([cell, f"7{other_mark}5"])[1] == [100874, 7.5]
    column, values = read_column([cell, "7"], decimal=other_mark)
    assert (values, column.whole, column.decimal) == ([100874, 7], True, other_mark)


def test_an_unwanted_column_or_a_comma_delimiter_settles_the_mark(read):
    assert read("a;b\n100.874;2,5\n", {"a": "auto"}).values == {"a": [100874]}
    assert read("a,b\n100.874,2\n").values["a"] == [100.874]
    with pytest.raises(RegxError, match=r"data\.decimal"):
        read('a,b\n"100,874",2\n')


def test_contradicting_marks_are_an_error(read_column):
    with pytest.raises(RegxError, match=r'"2,5" needs a decimal comma, but "1\.5"'):
        read_column(["1.5", "2,5"])
    with pytest.raises(RegxError, match='"131,07" is not a number with a decimal point'):
        read_column(["131,07"], decimal=".")


def test_only_a_blank_is_missing_among_words(read_column):
    column, values = read_column(["Pave", "NA", "None", "", " Pave ", "Cafe\u0301", "Caf\xe9"])
    assert values == ["Pave", "NA", "None", None, "Pave", "Caf\xe9", "Caf\xe9"]
    assert column.levels == {"Pave": 2, "NA": 1, "None": 1, "Caf\xe9": 2}
    assert column.distinct_share == 4 / 6


def test_declared_missing_values_apply_to_every_kind(read_column):
    missing = {"missing_values": ("-999", "none", "#N/A")}
    assert read_column(["1", "-999", "-999.0", "none", "#N/A"], **missing)[1] == [1, *[None] * 4]
    assert read_column(["a", "none"], **missing)[1] == ["a", None]


@pytest.mark.parametrize("want", ["auto", "number", "text", "date", "code"])
def test_a_blank_column_is_empty_whatever_is_wanted(read_column, want):
    column, values = read_column(["", " "], want)
    assert (column.kind, values) == ("empty", [None, None])


def test_zero_padded_digits_are_codes_unless_numbers_are_wanted(read_column):
    column, values = read_column(["020", "120", "NA"])
    assert (column.kind, column.zero_padded, column.whole) == ("text", True, True)
    assert values == ["020", "120", None]
    assert read_column(["020", "120"], "number")[1] == [20, 120]
    assert read_column(["0", "10"])[0].kind == "number"


def test_equal_numbers_are_one_code_and_long_codes_stay_apart(read_column):
    long = ["12345678901234567890", "12345678901234567891"]
    values = read_column(["1", "1.0", "1e0", "2.50", "01", "?", "-0", *long], "code")[1]
    assert values == ["1", "1", "1", "2.5", "01", None, "0", *long]
    assert read_column(["1", "3+", "NA"], "code")[1] == ["1", "3+", "NA"]


def test_text_is_as_written_and_never_an_error(read_column):
    cells = ["1.0", "NA", "#REF!", "true", "inf"]
    assert read_column(cells, "text")[1] == cells


def test_booleans_have_one_spelling(read_column):
    assert read_column(["True", "false", "TRUE"])[0].levels == {"TRUE": 2, "FALSE": 1}


def test_whole_numbers_report_their_distinct_share(read_column):
    column, _ = read_column(["1", "2", "2.0", "3", ""])
    assert (column.whole, column.distinct_share) == (True, 0.75)
    column, _ = read_column(["1", "2.5"])
    assert (column.whole, column.distinct_share) == (False, 0)


@pytest.mark.parametrize(
    ("cell", "fields"),
    [
        *[
            (cell, (2024, 1, 31))
            for cell in (
                *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "1/31/24", "31.01.2024"),
                *("31 Jan 2024", "31-JAN-24", "January 31, 2024"),
            )
        ],
        ("2024-02", (2024, 2, 1)),
        ("1969-07-20T20:17:40.5Z", (1969, 7, 20, 20, 17, 40, 500_000)),
        ("2024-01-31 10:00:00-05:30", (2024, 1, 31, 10)),
        ("1/31/2024 12:05 AM", (2024, 1, 31, 0, 5)),
        ("1/31/2024 1:05 pm", (2024, 1, 31, 13, 5)),
    ],
)
def test_a_date_is_seconds_since_1970(read_column, cell, fields):
    column, values = read_column([cell, "NA"])
    assert (column.kind, values) == ("date", [seconds(*fields), None])


def test_dates_that_read_both_ways_need_the_key(read_column):
    cells = ["01/01/2024 9:30", "01/02/2024 9:30"]
    with pytest.raises(RegxError, match=r"(?s)line 3.*--set 'data\.date_format=%d/%m/%Y %H:%M' or"):
        read_column(cells)
    assert read_column(cells, date_format="%m/%d/%Y %H:%M")[1][1] == seconds(2024, 1, 2, 9, 30)
    assert read_column([*cells, "13/02/2024"])[1][1] == seconds(2024, 2, 1, 9, 30)


def test_a_format_reads_digits_as_dates_only_where_dates_are_wanted(read_column):
    assert read_column(["20240131"], "date", date_format="%Y%m%d")[1] == [seconds(2024, 1, 31)]
    assert read_column(["20240131"], date_format="%Y%m%d")[1] == [20240131]
    with pytest.raises(RegxError, match="not a date format"):
        read_column(["1"], date_format="dd/mm/yyyy")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2023-02-28", "2023-02-29"], 'line 3, column "x": "2023-02-29" is not a date'),
        (["2023-02-28", "soon"], '"soon" is not a date'),
        (["2023-02-28", "45000"], '"45000" is not a date'),
        (["13/01/2024", "01/13/2024"], "line 3.* same order"),
    ],
)
def test_a_stray_in_a_date_column_is_named(read_column, cells, message):
    with pytest.raises(RegxError, match=message):
        read_column(cells)


ROWS = "id,town,x,y\n1,Ayr,1.5,30\n2,Ely,2.25,40\n3,Rye,7,50\n4,Ash,5,45\n"


@pytest.mark.parametrize(
    "row",
    ["Total,,15.75,165", ",Grand total:,15.75,", ",TOTAL,99,999", ",Average,3.94,41.25"],
)
def test_a_total_row_is_an_error_even_if_its_label_is_not_wanted(read, row):
    with pytest.raises(RegxError, match=r"line 6, column .* sums up other rows"):
        read(ROWS + row, {"x": "auto", "y": "auto"})


@pytest.mark.parametrize("row", [",,21.75,225", ",,,225", "6,,21.8,225", "15,,21.75,45"])
def test_a_last_row_of_sums_is_an_error_without_a_label(read, row):
    with pytest.raises(RegxError, match=r"line 7, column .* holds the sum"):
        read(f"{ROWS}5,Wem,6,60\n{row}\n\n", {"x": "auto", "y": "auto"})


@pytest.mark.parametrize(
    ("values", "row"),
    [(range(-40, 0), "41,2024,-820"), (range(-19, 21), ",,20"), (range(40), "41,2024,780")],
)
def test_a_total_is_found_whatever_its_sign_and_its_neighbours(read, values, row):
    text = "id,year,y\n" + "".join(f"{k},2024,{y}\n" for k, y in enumerate(values, 1))
    with pytest.raises(RegxError, match=r'line 42, column "y": this last row holds the sum'):
        read(f"{text}{row}\n")


@pytest.mark.parametrize("rows", range(30, 42))
@pytest.mark.parametrize("label", ["", "Total"])
def test_a_total_is_found_wherever_the_parts_are_cut(read, small_parts, rows, label):
    text = "town,x\n" + "".join(f"Ayr,{100 + k}\n" for k in range(rows))
    with pytest.raises(RegxError, match=rf"line {rows + 2}\b.* sum"):
        read(f"{text}{label},{sum(range(100, 100 + rows))}\n" + "\n" * 70)


@pytest.mark.parametrize(
    "text",
    [
        "dose,y\n" + "".join(f"{2**k},{3 * 2**k}\n" for k in range(14)),
        "a,b,c\n1,0,2\n1,1,0\n1,4,1\n3,0,0\n",
        "returns,y\n1,0.5\n1,2.5\n0,1.25\n1,3.5\n3,0.75\n",
        "a,b\n-1,5\n-2,3\n-3,1\n",
    ],
)
def test_a_last_row_that_is_a_sum_by_chance_is_data(read, text):
    assert all(len(values) == text.count("\n") - 1 for values in read(text).values.values())


def test_subtotals_are_an_error(read):
    with pytest.raises(RegxError, match='line 4, column "k": "A Total"'):
        read("k,x\nA,1\nA,2\nA Total,3\nB,5\nB,7\nB Total,12\n")


def test_a_level_called_total_is_no_error(read):
    assert read(ROWS + "5,Total,6,60\n").values["town"][-1] == "Total"
    text = "cover,x\n" + "".join(f"{['Part', 'Total'][i % 2]},{i % 7}\n" for i in range(60))
    assert read(text).columns["cover"].levels == {"Part": 30, "Total": 30}


def test_a_monthly_series_settles_the_order_of_day_and_month(read, cases, small_parts):
    expected = [seconds(2010 + k // 12, k % 12 + 1, 1) for k in range(80)]
    assert read(cases / "monthly.csv").values["Datum"] == expected


def test_a_quarterly_series_may_be_month_first(read_column):
    dates = [(year, month) for year in (2021, 2020) for month in (10, 7, 4, 1)]
    values = read_column([f"{month}/1/{year}" for year, month in dates])[1]
    assert values == [seconds(year, month, 1) for year, month in dates]


@pytest.mark.parametrize(
    "cells",
    [
        [f"01.{month:02}.2010" for month in range(1, 13)],
        [f"01.{day:02}.{year}" for year in (2010, 2011) for day in (2, 3, 4)],
    ],
)
def test_dates_that_may_be_days_of_january_still_need_the_key(read_column, cells):
    with pytest.raises(RegxError, match="reads both day-first and month-first"):
        read_column(cells)
