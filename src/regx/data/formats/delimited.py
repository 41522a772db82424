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

from regx.data.formats import records
from regx.data.formats.delimiters import split_sample
from regx.data.formats.header import find_layout, proven_marks
from regx.data.formats.rows import Layout, data_rows
from regx.data.table import Cells, Origin, Part, ReadOptions, Table
from regx.errors import RegxError

PART_BYTES = 8 << 20
_SAMPLE_BYTES = 1 << 18
_LONGEST_RECORD = 64 << 20
_EMPTY_LINES = b" \r\n"


class _ByteRange(NamedTuple):
    path: Path
    start: int
    size: int


@dataclass(frozen=True)
class TextPart(Part):
    source: _ByteRange | bytes
    first_line: int
    delimiter: str
    layout: Layout

    def read(self, names: Sequence[str]) -> Cells:
        if isinstance(self.source, bytes):
            data = self.source
        else:
            with self.source.path.open("rb") as stream:
                stream.seek(self.source.start)
                data = stream.read(self.source.size)
            if len(data) < self.source.size:
                message = f"{self.origin.name} changed while it was being read."
                raise RegxError(message, "run again once the file is complete.")
        split = records.split_columns(
            data, self.delimiter, self.layout, self.origin, self.first_line
        )
        return data_rows(self.origin, self.layout, *split, self.options.keep_blank_rows)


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
        return codecs.lookup(self.options.encoding or "utf-8").name not in ("utf-8", "utf-8-sig")

    def chunks(self, size: int) -> Iterator[bytes]:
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
        """Whole lines from the start: enough for the header and some rows, however wide."""
        header = self.options.header or 0
        data = b""
        for chunk in self.chunks(_SAMPLE_BYTES):
            data += chunk
            ends = records.line_ends(data)
            if len(ends) > header + (100 if len(data) < 4 * _SAMPLE_BYTES else 10):
                data = data[: ends[-1]]
                break
            if len(data) > _LONGEST_RECORD:
                break
        text = records.to_text(data, self.origin, 1).removeprefix("\ufeff")
        if re.match(r"[^\0]?\0[^\0]\0[^\0]\0", text):
            raise records.encoding_error(f"{self.origin.name} is not UTF-8 text.")
        return text

    def parts(self, delimiter: str, layout: Layout) -> Iterator[Part]:
        """The file's parts. Their byte ranges are remembered for later passes."""
        if self.known_parts:
            yield from self.known_parts
            return
        parts = []
        for start, line, data in self._record_batches(delimiter, layout.first_line):
            held_in_memory = self.zipped or self.recoded
            source = data if held_in_memory else _ByteRange(self.path, start, len(data))
            part = TextPart(self.origin, self.options, source, line, delimiter, layout)
            parts += [] if held_in_memory else [part]
            yield part
        self.known_parts = parts

    def _record_batches(self, delimiter: str, first_line: int) -> Iterator[tuple[int, int, bytes]]:
        """Runs of whole records from the first data row on, each with its offset and line."""
        start, line, data = 0, 1, b""
        for chunk in self.chunks(PART_BYTES):
            data += chunk
            if start == 0 and data.startswith(codecs.BOM_UTF8):
                start, data = 3, data[3:]
            # A last CR may be half of a CRLF.
            ends = records.line_ends(data)[: -1 if data.endswith(b"\r") else None]
            if (skip := min(first_line - line, len(ends))) > 0:
                size = int(ends[skip - 1])
                start, line, data, ends = start + size, line + skip, data[size:], ends[skip:] - size
            if line < first_line or len(chunk) < PART_BYTES:
                continue
            if self.options.keep_blank_rows:
                # Empty lines are held back until a row follows them.
                ends = ends[ends <= len(data.rstrip(_EMPTY_LINES))]
            closed = records.outside_quotes(
                ends, records.find_quotes(data, delimiter)[0]
            ).nonzero()[0]
            if len(closed):
                size = int(ends[closed[-1]])
                yield start, line, data[:size]
                start, line, data = start + size, line + int(closed[-1]) + 1, data[size:]
            elif len(data) > _LONGEST_RECORD:
                raise records.unclosed_quote(self.origin, line)
        quote_offsets, _ = records.find_quotes(data, delimiter)
        if len(quote_offsets) % 2:
            before = len(records.line_ends(data[: quote_offsets[-1]]))
            raise records.unclosed_quote(self.origin, line + before)
        if self.options.keep_blank_rows:
            data = data.rstrip(_EMPTY_LINES)
        if data:
            yield start, line, data


def open_delimited(path: Path, options: ReadOptions, zipped: bool) -> Table:
    origin = Origin(path.name, "line")
    try:
        "".encode(options.encoding or "utf-8")
    except LookupError:
        message = f'data.encoding: "{options.encoding}" is not a known text encoding.'
        raise records.encoding_error(message) from None
    source = _TextFile(path.absolute(), zipped, origin, options)
    delimiter, rows = split_sample(source.sample(), options)
    layout, unnamed, notes = find_layout(rows, origin, options)
    return Table(
        path,
        layout.names,
        unnamed,
        notes,
        origin,
        options,
        files=(source.path,),
        cut=partial(source.parts, delimiter, layout),
        marks=proven_marks(rows, layout),
        comma_separated=delimiter == ",",
    )
