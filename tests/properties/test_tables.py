"""Any table that is written as CSV, xlsx or Parquet reads back the same."""

import csv
import re
import unicodedata
from datetime import UTC, date, datetime, time
from typing import NamedTuple

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from regx.table.columns.cells import PADDING, SPREADSHEET_ERRORS
from regx.table.formats import delimited

from table_files import read_table, write_parquet, write_xlsx

# Surrogates cannot be written, and XML has no place for the unassigned U+FFFE and U+FFFF.
ANY_SCRIPT = st.characters(exclude_categories=["Cs", "Cn"])
AWKWARD = st.sampled_from([*"\"',;|:\t\n\r #=\\", "\r\n", '""', "_x000D_", "1", "NA"])
LETTERS = st.characters(categories=["Lo", "Ll"])
# Outer spaces are not kept, and no format but Parquet can tell "" from a gap.
TEXTS = (
    st.lists(ANY_SCRIPT | AWKWARD, min_size=1, max_size=6)
    .map(lambda pieces: "".join(pieces).strip(PADDING))
    .filter(lambda text: text and text not in SPREADSHEET_ERRORS)
)
# Text that is written like a number, a date or a gap is one, so a word ends in letters of its own.
# Names and levels are read in Unicode's composed form.
WORDS = st.builds(
    lambda text, letter: unicodedata.normalize("NFC", f"{text}_{letter}"), TEXTS, LETTERS
)
# A workbook holds 15 digits, whole milliseconds, and no date before March 1900.
NUMBERS = st.floats(-1e308, 1e308).map(lambda number: float(f"{number:.15g}"))
MOMENTS = st.datetimes(datetime(1900, 3, 1)).map(
    lambda moment: moment.replace(microsecond=moment.microsecond // 1000 * 1000)
)
# Each kind of cell, with how it is asked for. Any text at all can be read as it is written.
KINDS = [
    (NUMBERS, "auto"),
    (st.decimals(-2000, 2000, places=3).map(float), "auto"),
    (st.integers(-(10**15), 10**15), "auto"),
    (st.booleans(), "auto"),
    (st.dates(date(1900, 3, 1)), "auto"),
    (MOMENTS, "auto"),
    (WORDS, "auto"),
    (TEXTS, "text"),
]
ESCAPED_IN_XML = re.compile(r"[\0-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4})")


class Drawn(NamedTuple):
    columns: dict
    wanted: dict

    @property
    def rows(self):
        """The header, and then the data."""
        return [tuple(self.columns), *zip(*self.columns.values(), strict=True)]


@st.composite
def tables(draw):
    length = draw(st.integers(1, 8))
    table = Drawn({}, {})
    for name in draw(st.lists(WORDS, min_size=1, max_size=5, unique=True)):
        cells, table.wanted[name] = draw(st.sampled_from(KINDS))
        if draw(st.booleans()):
            cells |= st.none()
        table.columns[name] = draw(st.lists(cells, min_size=length, max_size=length))
    header, *rows = table.rows
    # A repeated header is an error. Blank rows and comments are skipped.
    assume(header not in rows)
    assume(not any(map(is_blank_or_comment, table.rows)))
    return table


def is_blank_or_comment(row):
    first, *rest = row
    return set(rest) <= {None} and (first is None or str(first).startswith("#"))


def as_read(cell):
    """Return what regx should make of a cell."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime):
        return pytest.approx(cell.replace(tzinfo=UTC).timestamp(), rel=1e-15, abs=1e-6)
    if isinstance(cell, date):
        return datetime.combine(cell, time(), UTC).timestamp()
    return cell


def assert_reads_back(path, table, **options):
    # As in a run, the target's name is known. A last row may be the others' sum by chance.
    target = list(table.columns)[-1]
    read = read_table(path, table.wanted, expected_names=(target,), detect_totals=False, **options)
    assert read.table.names == tuple(table.columns)
    assert read.values == {name: list(map(as_read, cells)) for name, cells in table.columns.items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@settings(max_examples=150)
@given(
    table=tables(),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    part_bytes=st.sampled_from([16, delimited.PART_BYTES]),
)
def test_a_csv_file_reads_back(folder, table, delimiter, quoting, encoding, part_bytes):
    path = folder / "t.csv"
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(table.rows)
    # A file alone cannot settle its delimiter if the cells hold others, nor whether 1.234 is whole.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "PART_BYTES", part_bytes)
        assert_reads_back(path, table, encoding=encoding, delimiter=delimiter, decimal=".")


def as_in_workbook(cell):
    """Escape text as Excel does, which openpyxl leaves to its caller."""
    if not isinstance(cell, str):
        return cell
    text = ESCAPED_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", cell)
    # openpyxl would write a formula.
    return f" {text}" if text.startswith("=") else text


@settings(max_examples=60)
@given(tables())
def test_a_workbook_reads_back(folder, table):
    rows = [list(map(as_in_workbook, row)) for row in table.rows]
    assert_reads_back(write_xlsx(folder / "t.xlsx", rows), table)


@settings(max_examples=80)
@given(tables(), st.sampled_from([2, 100]))
def test_a_parquet_file_reads_back(folder, table, group_rows):
    path = write_parquet(folder / "t.parquet", table.columns, row_group_size=group_rows)
    assert_reads_back(path, table)
