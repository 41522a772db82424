import subprocess
import sys
from datetime import time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regx.table.columns.decoding import decode
from regx.table.columns.scanning import scan
from regx.table.formats.memory import table_in_memory
from regx.table.table import ReadOptions, Text

FREQUENCIES = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms"]
COLUMNS = {
    **{
        frequency: pd.PeriodIndex(["1969-11-30 05:06:07", None, "2024-02-29"], freq=frequency)
        for frequency in FREQUENCIES
    },
    "whole bins": pd.cut([1, 7, 3], [0, 5, 10]),
    "bins": pd.cut([1.0, 7.0, float("nan")], [0.5, 5, float("inf")], right=False),
    "whole bins with a gap": pd.cut([1, 7, 30], [0, 5, 10]),
    "quantiles": pd.qcut([1, 7, 3], 2),
    "time": [time(19, 45), None, time(1, 2, 3, 400)],
    "duration": pd.to_timedelta(["2h 50m", None, "-1h"]),
}


def read_frame(frame, want):
    table = table_in_memory("frame", frame, ReadOptions())
    columns = scan(table, {"x": want}).columns
    values = decode(next(table.parts()), [columns["x"]]).values["x"]
    if isinstance(values, Text):
        return [None if code < 0 else values.levels[code] for code in values.codes]
    return [None if pd.isna(value) else value for value in values]


@pytest.mark.parametrize("want", ["auto", "code", "text"])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_frame_reads_like_its_own_csv(read, name, want):
    frame = pd.DataFrame({"x": COLUMNS[name], "y": [5, 2, 4]})
    expected = read(frame.to_csv(index=False), {"x": want}, header=True).values["x"]
    assert read_frame(frame, want) == expected


def test_periods_and_intervals_in_parquet_need_no_pandas(tmp_path):
    months = pd.period_range("2020-01", periods=1, freq="M")
    pd.DataFrame({"a": months, "b": pd.interval_range(0, 1)}).to_parquet(tmp_path / "t.parquet")
    script = (
        "import pathlib, sys; from regx.table.table import ReadOptions;"
        "from regx.table.formats.opening import open_table;"
        "from regx.table.columns.scanning import scan;"
        "table = open_table(pathlib.Path(sys.argv[1]), ReadOptions());"
        "print([c.levels for c in scan(table, {'a': 'text', 'b': 'text'}).columns.values()])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "t.parquet"])
    assert printed.strip() == b"[{'2020-01': 1}, {'(0, 1]': 1}]"


@pytest.mark.parametrize("index", [pa.uint8(), pa.uint32()])
def test_the_categories_of_polars_are_read(index):
    """Its Enum and Categorical are dictionaries of string views, with unsigned indices."""
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(codes, index), pa.array(levels, pa.string_view()))
        for codes, levels in [([1, None], ["a", "b"]), ([0], ["c"])]
    ]
    assert read_frame(pa.table({"x": pa.chunked_array(chunks)}), "auto") == ["b", None, "c"]


@pytest.mark.parametrize("name", ["decimal32", "decimal64", "decimal256"])
@pytest.mark.parametrize(("text", "scale"), [("120", 0), ("100.874", 3)])
def test_decimals_of_every_width_are_read(read, tmp_path, name, text, scale):
    if not hasattr(pa, name):
        pytest.skip(f"this pyarrow has no {name}")
    cells = pa.array([Decimal(text), None], getattr(pa, name)(7, scale))
    pq.write_table(pa.table({"x": cells}), tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").values == {"x": [float(text), None]}
