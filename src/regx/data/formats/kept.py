"""A large text file is parsed once. Its columns are then kept, as Arrow, in a temporary file."""

import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from regx.data.formats.delimited import TextPart
from regx.data.table import AS_WRITTEN, Cells, Floats, Form, Part, Table
from regx.errors import RegxError

# A smaller file is soon parsed again.
KEPT_BYTES = 16 << 20
_LINES = Form("", "lines")


@contextmanager
def keeping(table: Table) -> Iterator[Table]:
    """Give the table with parts that keep their columns, if it is a large text file.

    The temporary file has no name, so the system removes it however the process ends.
    """
    if sum(file.stat().st_size for file in table.files) <= KEPT_BYTES:
        yield table
        return
    with tempfile.TemporaryFile(buffering=0) as file:
        store = _Store(file, table.origin.name)

        def cut() -> Iterator[Part]:
            for number, part in enumerate(table.parts()):
                if isinstance(part, TextPart):
                    yield _KeptPart(part.origin, part.options, part, store, number)
                else:
                    yield part

        yield replace(table, cut=cut)


class _Place(NamedTuple):
    start: int
    size: int
    schema: pa.Schema


class _Store:
    """Arrays in one file, each under its part's number and its form, as an Arrow record batch."""

    def __init__(self, file: IO[bytes], table_name: str) -> None:
        self._file = file
        self._table_name = table_name
        self._lock = threading.Lock()
        self._places: dict[tuple[int, Form], _Place] = {}

    def __contains__(self, key: tuple[int, Form]) -> bool:
        return key in self._places

    def get(self, key: tuple[int, Form]) -> pa.Array:
        start, size, schema = self._places[key]
        with self._lock:
            self._file.seek(start)
            data = self._file.read(size)
        return pa.ipc.read_record_batch(pa.py_buffer(data), schema).column(0)

    def put(self, key: tuple[int, Form], array: pa.Array) -> None:
        batch = pa.record_batch([array], ["cells"])
        data = batch.serialize()
        try:
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                # A disk that is nearly full takes part of the bytes, and refuses the rest.
                written = 0
                while written < data.size:
                    written += self._file.write(data[written:])
        except OSError as error:
            raise RegxError(
                f"the columns of {self._table_name} cannot be kept in {tempfile.gettempdir()} "
                f"while it is read: {error.strerror}.",
                "they take about as much room as the file. Free that much, or set TMPDIR to a "
                "folder that has it.",
            ) from None
        self._places[key] = _Place(start, data.size, batch.schema)


@dataclass(frozen=True)
class _KeptPart(Part):
    """A part that is read from the store if that has every column wanted, and else parsed."""

    original: Part
    store: _Store
    number: int

    def read(self, names: Sequence[str]) -> Cells:
        wanted = [_LINES, *(Form(name, AS_WRITTEN) for name in names)]
        if not all((self.number, form) in self.store for form in wanted):
            cells = self.original.read(names)
            self.keep({_LINES: pa.array(cells.lines)})
            return cells
        lines, *columns = self.kept(wanted).values()
        return Cells(np.asarray(lines), dict(zip(names, columns, strict=True)))

    def kept(self, forms: Sequence[Form]) -> dict[Form, pa.Array]:
        known = (form for form in forms if (self.number, form) in self.store)
        return {form: self.store.get((self.number, form)) for form in known}

    def keep(self, columns: Mapping[Form, pa.Array | Floats]) -> None:
        for form, values in columns.items():
            if (self.number, form) not in self.store:
                array = pa.array(values) if isinstance(values, np.ndarray) else values
                self.store.put((self.number, form), array)
