import numpy as np
import pandas as pd
import pytest

from support import real_table

SHAPES = {
    "california_housing.csv": (20_640, 9),
    "bike_day.csv": (731, 16),
    "bike_hour.csv": (17_379, 17),
    "riboflavin.csv": (71, 4089),
    "prostate.csv": (97, 10),
    "parkinsons_updrs.csv": (5875, 22),
    "winequality-red.csv": (1599, 12),
    "ENB2012_data.xlsx": (768, 10),
    "communities.data": (1994, 128),
    "ames.csv": (2930, 82),
    "nist/filip.csv": (82, 2),
    "nist/pontius.csv": (40, 2),
}
TOLD = {"winequality-red.csv": {"sep": ";"}, "communities.data": {"header": None, "na_values": "?"}}


@pytest.mark.parametrize("name", SHAPES)
def test_numbers_equal_those_of_pandas_when_it_is_told_the_layout(read, name):
    path = real_table(name)
    result = read(path)
    assert (len(result.lines), len(result.values)) == SHAPES[name]
    if path.suffix == ".xlsx":
        frame = pd.read_excel(path)
    else:
        frame = pd.read_csv(path, **TOLD.get(name, {}))
    for column, (_, expected) in zip(result.columns.values(), frame.items(), strict=True):
        assert (column.kind == "number" or column.zero_padded) == (expected.dtype.kind in "if")
        if column.kind == "number":
            values = np.array(result.values[column.name], float)
            np.testing.assert_allclose(values, expected.to_numpy(float), rtol=1e-14)


def test_ames_keeps_its_codes_and_its_levels_called_na(read):
    columns = read(real_table("ames.csv")).columns
    assert (columns["PID"].zero_padded, columns["PID"].distinct_share) == (True, 1)
    assert columns["MS SubClass"].levels["020"] == 1079
    assert columns["Alley"].levels == {"NA": 2732, "Grvl": 120, "Pave": 78}
    assert columns["Lot Frontage"].missing == 490
