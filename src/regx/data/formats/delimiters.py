"""Find what separates the cells of a text file, from its first lines."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice

from regx.data.formats import records
from regx.data.formats.header import SAMPLE_ROWS, count_expected
from regx.data.formats.records import WHITESPACE
from regx.data.formats.rows import RawRow, is_value
from regx.data.table import ReadOptions
from regx.errors import RegxError

_NAMED = {"tab": "\t", "\\t": "\t", "whitespace": WHITESPACE, "space": WHITESPACE}
_COMPARED_ROWS = 200


def split_sample(text: str, options: ReadOptions) -> tuple[str, list[RawRow]]:
    """The delimiter, and the first rows as it splits them. Blank rows are kept only on request."""
    sample = _DelimiterFinder(text, options)
    declared = re.match(r'"?sep=([ -~\t])"?[\r\n]', text)
    if options.delimiter is not None:
        delimiter = _given_delimiter(options.delimiter)
    else:
        delimiter = declared[1] if declared else sample.likeliest_delimiter()
    rows = records.split_rows(text, delimiter, 1)
    kept = (row for row in rows if row.filled or options.keep_blank_rows)
    return delimiter, list(_first_rows(kept, SAMPLE_ROWS + sample.header))[bool(declared) :]


def _first_rows(rows: Iterator[RawRow], limit: int) -> Iterator[RawRow]:
    """The rows up to a limit, towards which blank ones do not count."""
    for row in rows:
        yield row
        if not (limit := limit - bool(row.filled)):
            return


def _given_delimiter(text: str) -> str:
    delimiter = _NAMED.get(text.lower(), text)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise RegxError(
            f'data.delimiter: "{text}" cannot separate cells.',
            "give one ASCII character other than a quote, or tab, or whitespace, "
            "as in --set data.delimiter=tab.",
        )
    return delimiter


class _DelimiterFinder:
    """Tries each delimiter on the first lines of a file."""

    def __init__(self, text: str, options: ReadOptions) -> None:
        self.text, self.options = text, options
        self.header = 0 if isinstance(options.header, bool) else options.header or 0

    def likeliest_delimiter(self) -> str:
        """The delimiter that gives most rows one width."""
        # Commas come last: in a tie they are decimal commas.
        scores = {delimiter: self._rows_of_usual_width(delimiter) for delimiter in "\t;|,"}
        if self.options.decimal == "," and self._one_column_of_decimal_commas():
            scores[";"] = max(scores[";"], scores[","])
        best = max(scores, key=scores.__getitem__)
        if scores[best]:
            return WHITESPACE if best == "\t" and self._tabs_mix_with_spaces() else best
        lines = islice(self.text.splitlines(), _COMPARED_ROWS)
        if any(count_expected([line], self.options) for line in lines):
            return ","  # a whole line is an expected name, so there is one column
        return next((d for d in (WHITESPACE, ":") if self._even_width(d, 0.9)), ",")

    def _rows(self, delimiter: str) -> list[RawRow]:
        if not any(part in self.text for part in (" \t" if delimiter == WHITESPACE else delimiter)):
            return []
        filled = (row for row in records.split_rows(self.text, delimiter, 1) if row.filled)
        rows = islice(filled, _COMPARED_ROWS + self.header)
        return [r for r in rows if r.line >= self.header and not r.cells[0].startswith("# ")]

    def _rows_of_usual_width(self, delimiter: str) -> int:
        widths = [len(row.cells) for row in self._rows(delimiter)]
        counts = list(dropwhile(lambda count: count == 1, widths))
        divided = Counter(count for count in counts if count > 1)
        return max(divided.values()) if 2 * divided.total() >= len(counts) > 0 else 0

    def _one_column_of_decimal_commas(self) -> bool:
        lone_name = [len(row.cells) for row in self._rows(",")[:1]] == [1]
        return lone_name and not re.search(r",\D|\D,", self.text)

    def _even_width(self, delimiter: str, share: float) -> int:
        """The number of cells that this share of rows has, from the header on; or else 0."""
        rows = self._rows(delimiter)
        if not rows or not any(any(map(is_value, row.cells)) for row in rows[-3:]):
            return 0
        usual = _usual_width(rows)
        headers = (
            index
            for index, row in enumerate(rows)
            if len(row.cells) == usual and count_expected(row.cells, self.options)
        )
        widths = [len(row.cells) for row in rows[next(headers, 0) :]]
        even = widths[0] > 1 and widths.count(widths[0]) >= share * len(widths)
        return widths[0] if even else 0

    def _tabs_mix_with_spaces(self) -> bool:
        """Whether tabs alone leave rows uneven or numbers joined, and spaces complete the split."""
        rows = self._rows("\t")
        uneven = len({len(row.cells) for row in rows}) > 1
        joined = any(
            not is_value(cell) and all(map(is_value, cell.split()))
            for cell in rows[-1].cells
            if " " in cell
        )
        return (uneven or joined) and self._even_width(WHITESPACE, 1) > _usual_width(rows)


def _usual_width(rows: list[RawRow]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]
