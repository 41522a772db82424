import csv
import io
import pickle

import numpy as np
import pytest

from regx.errors import RegxError
from regx.table.formats import delimited


def pickling_map(function, parts):
    def copy(value):
        return pickle.loads(pickle.dumps(value))

    return (copy(copy(function)(copy(part))) for part in parts)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("options", [{}, {"zipped": True}, {"encoding": "utf-16"}])
def test_cuts_respect_quoted_line_breaks(read, small_parts, ending, options):
    rng = np.random.default_rng(0)
    pieces = ["é", ",", '"', "\n", "\r\n", "a"]
    notes = [f"<{''.join(rng.choice(pieces, rng.integers(9)))}>" for _ in range(60)]
    stream = io.StringIO()
    csv.writer(stream, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [("n", "note"), *enumerate(notes)]
    )
    data = stream.getvalue().encode(options.get("encoding", "utf-8-sig"))
    result = read(data, mapper=pickling_map, **options)
    assert len(result.scan.part_rows) > 5
    assert result.values == {"n": list(range(60)), "note": notes}
    assert result.lines == list(np.cumsum([2] + [1 + note.count("\n") for note in notes[:-1]]))


def test_a_quote_inside_a_cell_does_not_move_the_cuts(read, small_parts):
    result = read("item,x\n" + '5" disk,1\n"two\nlines",2\n' * 20)
    assert result.values["item"] == ['5" disk', "two\nlines"] * 20
    assert result.lines[-2:] == [59, 60]


def test_a_part_of_plain_text_is_a_small_reference(read):
    (part,) = read("x,y\n" + "1,2\n" * 5000).table.parts()
    assert len(pickle.dumps(part)) < 1000


@pytest.mark.parametrize(
    "cells",
    [
        ["1.234"] * 30 + ["2,5"],
        ["7"] * 30 + ["007"],
        ["NA"] * 30 + ["a"],
        ["1"] * 20 + ["a", "b"] * 20,
        ["2024-01-01"] * 10 + ["a"] * 20,
        ["01/02/2024"] * 30 + ["01/13/2024"],
        [""] * 30 + ["5%"],
        [str(n) for n in range(40)] + ["0"],
    ],
)
def test_the_cut_does_not_change_a_column(read_column, monkeypatch, cells):
    whole = read_column(cells)
    monkeypatch.setattr(delimited, "PART_BYTES", 64)
    assert read_column(cells) == whole


def test_errors_are_found_across_parts(read, read_column, small_parts):
    with pytest.raises(RegxError, match=r'line 2, column "x": "5" is not a date'):
        read_column(["5"] * 20 + ["2024-01-01"] * 40)
    with pytest.raises(RegxError, match=r"line 42.*same unit"):
        read_column(["5"] * 40 + ["5%"])
    with pytest.raises(RegxError, match=r"line 42.*sums up"):
        read("k,x\n" + "a,2.5\n" * 40 + "Total,100\n")


def test_many_distinct_values_are_counted_in_bounded_memory(read, monkeypatch):
    monkeypatch.setattr(delimited, "PART_BYTES", 1 << 19)
    monkeypatch.setattr("regx.table.columns.evidence.MAX_LEVELS", 100_000)
    rows = (f"k{n},{n},{n // 2},{n if n % 10 == 0 else 0}\n" for n in range(110_000))
    columns = read("key,n,half,sparse\n" + "".join(rows)).columns
    assert columns["key"].levels is None
    assert columns["key"].distinct_share == columns["n"].distinct_share == 1
    assert columns["half"].distinct_share == pytest.approx(0.5, rel=0.03)
    assert columns["sparse"].distinct_share == 0.1
