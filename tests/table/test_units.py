import pandas as pd
import pytest

from regx.errors import RegxError


def test_cells_that_share_a_unit_are_numbers(read, cases):
    result = read(cases / "units.csv")
    frame = pd.read_csv(cases / "units.csv")
    for name, unit in [("power", "bhp"), ("memory", "GB")]:
        assert result.columns[name].unit == unit
        assert result.values[name] == [float(cell.removesuffix(unit)) for cell in frame[name]]


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["1,250.5 sq ft", "900 sq ft"], [1250.5, 900], "sq ft"),
        (["5,4 l/100km", "7 l/100km"], [5.4, 7], "l/100km"),
        (["-3dB", "+1e2dB"], [-3, 100], "dB"),
        (["1.6L", "2L"], [1.6, 2], "L"),
        (["12 m", "3m"], [12, 3], "m"),
        (["80 m2", "95\u00a0m2"], [80, 95], "m2"),
        (["1 day", "30 days"], [1, 30], "days"),
        (["35 кг", "4 кг"], [35, 4], "кг"),
    ],
)
def test_any_shared_unit_is_read(read_column, cells, values, unit):
    column, decoded = read_column([*cells, "NA", ""])
    assert (column.kind, column.unit, decoded) == ("number", unit, [*values, None, None])


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["4th", "5th", "6th"],
        ["4th grade", "5th grade"],
        ["1º", "2º"],
        ["9am", "10am"],
        [f"{n}A" for n in range(1, 40)],
        ["item 4", "item 5"],
        ["Q1", "Q2"],
        ["F12", "F13"],
        ["2-door", "4-door"],
        ["2x4", "3x4"],
        ["007XY", "120XY"],
        [*(f"{n}GB" for n in range(1, 40)), "512MB"],
        ["3m", "6m", "1d"],
        ["5 kg", "3 stone", "4 stone"],
        ["1 bedroom", "2 bedroom", "studio"],
        [*(f"{n} years" for n in range(2, 10)), "10+ years", "< 1 year"],
        ["1:10", "1:20", "1:100"],
    ],
)
def test_labels_stay_categories(read_column, cells):
    column, values = read_column(cells * 3)
    assert (column.kind, column.unit, values) == ("text", "", cells * 3)


def test_a_word_among_many_amounts_is_named(read_column):
    cells = [*(f"{n} bhp" for n in range(50, 60)), "ask"]
    with pytest.raises(RegxError, match='line 12, column "x": "ask" is not a number, though 10'):
        read_column(cells)
    column, values = read_column(cells, coerce=("x",))
    assert (column.unit, column.coerced, values) == ("bhp", 1, [*range(50, 60), None])


def test_a_label_among_plain_numbers_is_no_unit(read_column):
    with pytest.raises(RegxError, match='"5more" is not a number'):
        read_column(["2", "3", "4", "5more"])


def test_a_lone_cell_gives_its_unit_where_a_number_is_wanted(read_column):
    column, values = read_column(["2L"], "number")
    assert (column.unit, values) == ("L", [2])
    assert read_column(["2GB", "4GB"], "code")[1] == ["2GB", "4GB"]
    with pytest.raises(RegxError, match='"512MB" is not a number'):
        read_column(["2GB", "4GB", "512MB"], "number")
    with pytest.raises(RegxError, match='"5 kg" is not in the same unit as "3 stone"'):
        read_column(["3 stone", "4 stone", "5 kg"], "number")


def test_a_unit_is_judged_on_the_whole_column(read_column, small_parts):
    cells = [f"{n}GB" for n in range(1, 40)]
    assert read_column(cells)[1] == list(range(1, 40))
    assert read_column([*cells, *["1TB"] * 20])[0].kind == "text"


def test_a_total_is_found_in_a_column_with_a_unit(read):
    with pytest.raises(RegxError, match="sums up other rows"):
        read("k,x\na,2GB\nb,3GB\nc,4GB\nTotal,9GB\n")
