"""Find what separates the cells of a text file, from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, islice

from regx.errors import RegxError
from regx.table.formats import records
from regx.table.formats.header import SAMPLE_ROWS, count_expected
from regx.table.formats.records import WHITESPACE
from regx.table.formats.rows import RawRow, is_value, usual_width
from regx.table.table import ReadOptions

_NAMED = {"tab": "\t", "\\t": "\t", "whitespace": WHITESPACE, "space": WHITESPACE}
_COMPARED_ROWS = 200
# Excel's way of naming the delimiter, in a first line such as `sep=;`.
_DECLARATION = re.compile(r'"?sep=([ -~\t])"?[\r\n]')


def split_sample(text: str, options: ReadOptions) -> tuple[str, list[RawRow]]:
    """Return the delimiter and the first rows, with blank rows only under `keep_blank_rows`."""
    declaration = _DECLARATION.match(text)
    if options.delimiter is not None:
        delimiter = _given_delimiter(options.delimiter)
    elif declaration:
        delimiter = declaration[1]
    else:
        delimiter = _DelimiterFinder(text, options).likeliest_delimiter()
    rows = []
    wanted = SAMPLE_ROWS + options.header_line
    for row in records.split_rows(text, delimiter, first_line=1):
        if row.filled or options.keep_blank_rows:
            rows.append(row)
        wanted -= bool(row.filled)
        if not wanted:
            break
    return delimiter, rows[1:] if declaration else rows


def _given_delimiter(text: str) -> str:
    """Return the character that `data.delimiter` names."""
    delimiter = _NAMED.get(text.lower(), text)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise RegxError(
            f'data.delimiter: "{text}" cannot separate cells.',
            "give one ASCII character other than a quote, or tab, or whitespace, "
            "as in --set data.delimiter=tab.",
        )
    return delimiter


@dataclass(frozen=True)
class _DelimiterFinder:
    """Tries each delimiter on the first lines of a file."""

    text: str
    options: ReadOptions

    def likeliest_delimiter(self) -> str:
        """Return the delimiter that gives most rows one width."""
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
        for delimiter in (WHITESPACE, ":"):
            if self._even_width(delimiter, share=0.9):
                return delimiter
        return ","

    def _rows(self, delimiter: str) -> list[RawRow]:
        """Return the first rows that are not blank or comments; none if nothing would split."""
        characters = " \t" if delimiter == WHITESPACE else delimiter
        if not any(character in self.text for character in characters):
            return []
        header_line = self.options.header_line
        rows = (row for row in records.split_rows(self.text, delimiter, first_line=1) if row.filled)
        return [
            row
            for row in islice(rows, _COMPARED_ROWS + header_line)
            if row.line >= header_line and not row.cells[0].startswith("# ")
        ]

    def _rows_of_usual_width(self, delimiter: str) -> int:
        """Count the rows of the commonest width; 0 if most rows below any title are not split."""
        widths = [len(row.cells) for row in self._rows(delimiter)]
        below_titles = list(dropwhile(lambda width: width == 1, widths))
        split_widths = Counter(width for width in below_titles if width > 1)
        if 2 * split_widths.total() < len(below_titles):
            return 0
        return max(split_widths.values(), default=0)

    def _one_column_of_decimal_commas(self) -> bool:
        """Whether the header has no comma, and every other comma stands between digits."""
        rows = self._rows(",")
        has_one_name = bool(rows) and len(rows[0].cells) == 1
        return has_one_name and not re.search(r",\D|\D,", self.text)

    def _even_width(self, delimiter: str, share: float) -> int:
        """Return the header's width if at least `share` of the rows have it, or else 0."""
        rows = self._rows(delimiter)
        if not any(is_value(cell) for row in rows[-3:] for cell in row.cells):
            return 0
        usual = usual_width(rows)
        headers = (
            index
            for index, row in enumerate(rows)
            if len(row.cells) == usual and count_expected(row.cells, self.options)
        )
        widths = [len(row.cells) for row in rows[next(headers, 0) :]]
        is_even = widths[0] > 1 and widths.count(widths[0]) >= share * len(widths)
        return widths[0] if is_even else 0

    def _tabs_mix_with_spaces(self) -> bool:
        """Whether the file is split by any whitespace, as tabs alone leave it ragged or unsplit."""
        rows = self._rows("\t")
        uneven = len({len(row.cells) for row in rows}) > 1
        joined = any(
            not is_value(cell) and all(map(is_value, cell.split()))
            for cell in rows[-1].cells
            if " " in cell
        )
        return (uneven or joined) and self._even_width(WHITESPACE, share=1) > usual_width(rows)
