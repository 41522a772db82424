"""Whole numbers beside words: labels of one kind, or a number column with strays."""

from collections import Counter

import numpy as np
import pytest

from regx.errors import RegxError

from support import kinds, run_on, write_csv


def tickets(count):
    """Different codes, of which a quarter have a prefix."""
    rng = np.random.default_rng(0)
    prefixes = rng.choice(["", "QX ", "A/5 ", "SC/Paris ", "C"], count, p=[0.75, *[0.0625] * 4])
    numbers = rng.choice(400_000, count, replace=False)
    return [f"{prefix}{number}" for prefix, number in zip(prefixes, numbers, strict=True)]


def test_codes_that_are_mostly_digits_are_an_identifier(tmp_path):
    x, noise = np.random.default_rng(1).normal(size=(2, 200))
    table = write_csv(tmp_path / "t.csv", booking=tickets(200), x=x, y=x + noise)
    assert kinds(run_on("check", table))["identifier"]["columns"] == ["booking"]


@pytest.mark.parametrize(
    "cells",
    [
        [*tickets(100) * 3, "LINE"],
        sorted(tickets(100) * 3),
        ["0", "1", "2", "3+"] * 10,
        [*["0", "1", "2"] * 100, *["3 or more"] * 3],
        ["<1", *map(str, range(1, 10)), "10+"] * 5,
    ],
    ids=["tickets", "sorted tickets", "top-coded", "a rare top", "both ends"],
)
def test_labels_that_repeat_keep_every_level(read_column, cells):
    column, values = read_column(cells)
    assert (column.kind, column.levels, values) == ("text", Counter(cells), cells)


def test_a_top_level_is_found_in_whichever_part_it_lies(read_column, small_parts):
    cells = sorted(["0", "1", "2", "3+"] * 30)
    assert read_column(cells)[0].levels == Counter(cells)


@pytest.mark.parametrize(
    "cells",
    [
        [*[1, 2, 3] * 30, "3x"],
        [*[1, 2, 3] * 30, *["unknown"] * 9],
        [*np.arange(30) / 2, *["15+"] * 10],
        [*range(18, 90), *["90+"] * 10],
        [*range(100), "O12", "I5"],
        [*range(100), *(f"{k} - {k + 200}" for k in range(1000, 1030))],
        [*range(100), *(f"About {k}" for k in range(30))],
        [*range(100), *(f"{k}K" for k in range(1, 30))],
    ],
    ids=lambda cells: cells[-1],
)
def test_amounts_with_other_cells_are_refused(read_column, cells):
    with pytest.raises(RegxError, match="is not a number"):
        read_column(cells)


def test_a_key_that_asks_for_numbers_outweighs_the_labels(read_column):
    cells = ["0", "1", "2", "3+"] * 10
    assert read_column(cells, coerce=("x",))[1] == [0, 1, 2, None] * 10
    with pytest.raises(RegxError, match="is not a number"):
        read_column(cells, "number")
