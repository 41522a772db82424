"""Delimited text, plain or gzipped: cut the file between records, and read the parts."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from regx.errors import RegxError
from regx.table.formats import records
from regx.table.formats.delimiters import split_sample
from regx.table.formats.header import find_layout, proven_marks
from regx.table.formats.rows import Layout, data_rows
from regx.table.table import Cells, Origin, Part, ReadOptions, Table

PART_BYTES = 8 << 20
_SAMPLE_BYTES = 1 << 18
_LONGEST_RECORD = 64 << 20
_EMPTY_LINES = b" \r\n"
_UTF16_WITHOUT_BOM = re.compile(r"[^\0]?\0[^\0]\0[^\0]\0")


class _ByteRange(NamedTuple):
    path: Path
    start: int
    size: int

    def read(self) -> bytes:
        with self.path.open("rb") as stream:
            stream.seek(self.start)
            data = stream.read(self.size)
        if len(data) < self.size:
            message = f"{self.path.name} changed while it was being read."
            raise RegxError(message, "run again once the file is complete.")
        return data


@dataclass(frozen=True)
class TextPart(Part):
    """A run of records: a range of a plain UTF-8 file, or else the unpacked bytes themselves."""

    source: _ByteRange | bytes
    first_line: int
    delimiter: str
    layout: Layout

    def read(self, names: Sequence[str]) -> Cells:
        data = self.source if isinstance(self.source, bytes) else self.source.read()
        lines, arrays = records.split_columns(
            data, self.delimiter, self.layout, self.origin, self.first_line
        )
        return data_rows(self.origin, self.layout, lines, arrays, self.options)


@dataclass
class _TextFile:
    """Reads a text file as UTF-8, whatever its encoding or compression, and cuts it into parts."""

    path: Path
    zipped: bool
    origin: Origin
    options: ReadOptions
    known_parts: list[TextPart] = field(default_factory=list)

    @property
    def recoded(self) -> bool:
        """Whether the file is in another encoding than UTF-8."""
        return codecs.lookup(self.options.encoding or "utf-8").name not in ("utf-8", "utf-8-sig")

    def chunks(self, size: int) -> Iterator[bytes]:
        """Yield the text as UTF-8, `size` bytes or characters at a time."""
        opener = gzip.open if self.zipped else open
        try:
            if self.recoded:
                with opener(self.path, "rt", encoding=self.options.encoding, newline="") as text:
                    while characters := text.read(size):
                        yield characters.encode()
            else:
                with opener(self.path, "rb") as stream:
                    while chunk := stream.read(size):
                        yield chunk
        except UnicodeError as error:
            message = f"{self.origin.name} is not {self.options.encoding} text: {error}."
            raise records.encoding_error(message) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            message = f"{self.origin.name} is a damaged gzip file: {error}."
            raise RegxError(message, "copy or compress it again.") from None

    def sample(self) -> str:
        """Return whole lines from the start: enough for the header and some rows, however wide."""
        data = b""
        for chunk in self.chunks(_SAMPLE_BYTES):
            data += chunk
            ends = records.line_ends(data)
            enough_rows = 100 if len(data) < 4 * _SAMPLE_BYTES else 10
            if len(ends) > self.options.header_line + enough_rows:
                data = data[: ends[-1]]
                break
            if len(data) > _LONGEST_RECORD:
                break
        text = records.to_text(data, self.origin, 1).removeprefix("\ufeff")
        if _UTF16_WITHOUT_BOM.match(text):
            raise records.encoding_error(f"{self.origin.name} is not UTF-8 text.")
        return text

    def parts(self, delimiter: str, layout: Layout) -> Iterator[Part]:
        """Yield the file's parts. Their byte ranges are remembered for later passes."""
        if self.known_parts:
            yield from self.known_parts
            return
        parts = []
        for part in self._cut(delimiter, layout):
            if isinstance(part.source, _ByteRange):
                parts.append(part)
            yield part
        self.known_parts = parts

    def _cut(self, delimiter: str, layout: Layout) -> Iterator[TextPart]:
        """Yield runs of whole records, from the first data row on."""
        can_seek = not (self.zipped or self.recoded)
        # The bytes that are read and not yet yielded, and where they start.
        pending = b""
        offset = 0
        line = 1

        def take(size: int, lines: int) -> TextPart:
            nonlocal pending, offset, line
            source = _ByteRange(self.path, offset, size) if can_seek else pending[:size]
            part = TextPart(self.origin, self.options, source, line, delimiter, layout)
            pending = pending[size:]
            offset += size
            line += lines
            return part

        for chunk in self.chunks(PART_BYTES):
            pending += chunk
            if offset == 0 and pending.startswith(codecs.BOM_UTF8):
                take(len(codecs.BOM_UTF8), lines=0)
            ends = records.line_ends(pending)
            if pending.endswith(b"\r"):
                ends = ends[:-1]  # It may be half of a CRLF.
            lines_above = min(layout.first_line - line, len(ends))
            if lines_above > 0:
                size = int(ends[lines_above - 1])
                take(size, lines_above)
                ends = ends[lines_above:] - size
            if line < layout.first_line or len(chunk) < PART_BYTES:
                continue
            if self.options.keep_blank_rows:
                # Empty lines are held back until a row follows them.
                ends = ends[ends <= len(pending.rstrip(_EMPTY_LINES))]
            record_ends = records.record_ends(ends, records.find_quotes(pending, delimiter).offsets)
            if len(record_ends):
                last = int(record_ends[-1])
                yield take(int(ends[last]), lines=last + 1)
            elif len(pending) > _LONGEST_RECORD:
                raise records.unclosed_quote(self.origin, line)

        quotes = records.find_quotes(pending, delimiter).offsets
        if len(quotes) % 2:
            raise records.unclosed_quote(self.origin, records.line_at(pending, quotes[-1], line))
        if self.options.keep_blank_rows:
            pending = pending.rstrip(_EMPTY_LINES)
        if pending:
            yield take(len(pending), lines=0)


def open_delimited(path: Path, options: ReadOptions, *, zipped: bool) -> Table:
    """Open a text file, finding its delimiter and its header from its first lines."""
    origin = Origin(path.name, "line")
    try:
        "".encode(options.encoding or "utf-8")
    except (LookupError, ValueError):
        message = f'data.encoding: "{options.encoding}" is not a known text encoding.'
        raise records.encoding_error(message) from None
    file = _TextFile(path.absolute(), zipped, origin, options)
    delimiter, rows = split_sample(file.sample(), options)
    layout = find_layout(rows, origin, options)
    return Table(
        path,
        layout.names,
        origin,
        options,
        files=(file.path,),
        parts=partial(file.parts, delimiter, layout),
        unnamed=layout.unnamed,
        notes=layout.notes,
        marks=proven_marks(rows, layout),
        comma_separated=delimiter == ",",
    )
