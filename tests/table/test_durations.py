from datetime import time, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regx.errors import RegxError
from regx.table.columns.durations import SECONDS


def test_durations_and_times_of_day_are_seconds(read, cases):
    result = read(cases / "durations.csv")
    frame = pd.read_csv(cases / "durations.csv")
    for name, texts in [("length", frame["length"]), ("leaves", frame["leaves"] + ":00")]:
        assert result.values[name] == list(pd.to_timedelta(texts).dt.total_seconds())
        assert result.columns[name].unit == SECONDS


def test_a_sheets_durations_are_seconds(read, cases):
    expected = pd.read_excel(cases / "durations.xlsx")["wait"].dt.total_seconds()
    assert read(cases / "durations.xlsx").values["wait"] == list(expected)


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("2h 50m", 10_200),
        ("2h50", 10_200),
        ("1 hour, 5 mins", 3_900),
        ("1d 2h 3m 4.5s", 93_784.5),
        ("PT2H50M", 10_200),
        ("19:45", 71_100),
        ("-0:30", -1_800),
        ("100:00:01", 360_001),
        ("3:45.5", 225.5),
        ("12:05 AM", 300),
        ("7:45:10 p.m.", 71_110),
        ("1 day, 2:00:00", 93_600),
        ("-1 days +23:00:00", -3_600),
    ],
)
def test_a_duration_has_its_seconds(read_column, cell, seconds):
    assert read_column([cell, "NaT", ""])[1] == [seconds, None, None]


def test_an_amount_is_a_duration_beside_others_or_on_request(read_column, small_parts):
    assert read_column([*["45m", "19h"] * 20, "2h 50m"])[1][-3:] == [2_700, 68_400, 10_200]
    assert read_column(["45 min"])[1] == [45]
    column, values = read_column(["45 min", "2h", "3 days"], "duration")
    assert (column.kind, column.unit, values) == ("number", SECONDS, [2_700, 7_200, 259_200])


def test_clocks_of_two_and_three_fields_do_not_mix(read_column):
    with pytest.raises(RegxError, match=r'line 2.*"59:30" may be hours and minutes or'):
        read_column(["59:30", "1:02:10"])


def test_a_stray_among_many_durations_is_named(read_column):
    with pytest.raises(RegxError, match='"9:75" is not a duration, though 30'):
        read_column([*(f"9:{minute}" for minute in range(10, 40)), "9:75"])


def test_every_format_gives_the_same_seconds(read, tmp_path):
    columns = {
        "at": [time(19, 45), time(0, 0, 1, 500_000), None],
        "wait": [timedelta(hours=26), timedelta(minutes=-5), timedelta(seconds=1.5)],
    }
    frame = pd.DataFrame(columns)
    book = openpyxl.Workbook()
    frame.to_parquet(tmp_path / "t.parquet")
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    for source in [frame.to_csv(index=False), tmp_path / "t.parquet", tmp_path / "t.xlsx"]:
        result = read(source)
        assert result.values == {"at": [71_100, 1.5, None], "wait": [93_600, -300, 1.5]}
        assert {column.unit for column in result.columns.values()} == {SECONDS}


@pytest.mark.parametrize(("unit", "ticks"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_a_typed_duration_is_seconds_in_any_resolution(read, tmp_path, unit, ticks):
    cells = pa.array([90_061 * ticks, None, -ticks], pa.duration(unit))
    pq.write_table(pa.table({"x": cells}), tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").values == {"x": [90_061, None, -1]}


def test_a_sheets_time_may_pass_a_day(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["x"])
    for row, days in enumerate([0.5, 1.25, 70], 2):
        book.active.cell(row, 1, days).number_format = "h:mm"
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx").values == {"x": [43_200, 108_000, 70 * 86_400]}
