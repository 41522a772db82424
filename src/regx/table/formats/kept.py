"""A large text file is parsed once. Its columns are then kept, as Arrow, in a temporary file."""

import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from regx.engine.arrays import Vector
from regx.errors import RegxError
from regx.table.formats.delimited import TextPart
from regx.table.table import AS_WRITTEN, Cells, Form, Part, Table

# A smaller file is soon parsed again.
KEPT_BYTES = 16 << 20
_LINES = Form("", "lines")


@contextmanager
def keeping(table: Table) -> Iterator[Table]:
    """Yield the table, with its parsed columns cached on disk if it is a large text file.

    The temporary file has no name, so the system removes it however the process ends.
    """
    if sum(file.stat().st_size for file in table.files) <= KEPT_BYTES:
        yield table
        return
    with tempfile.TemporaryFile(buffering=0) as file:
        store = _Store(file, table.origin.name)
        extents: dict[int, dict[Form, _Extent]] = defaultdict(dict)

        def parts() -> Iterator[Part]:
            for number, part in enumerate(table.parts()):
                if isinstance(part, TextPart):
                    yield _KeptPart(part.origin, part.options, part, store, extents[number])
                else:
                    yield part

        yield replace(table, parts=parts)


class _Extent(NamedTuple):
    start: int
    size: int
    schema: pa.Schema


class _Store:
    """Arrays in one file, each as an Arrow record batch."""

    def __init__(self, file: IO[bytes], table_name: str) -> None:
        self._file = file
        self._table_name = table_name
        self._lock = threading.Lock()

    def get(self, extent: _Extent) -> pa.Array:
        with self._lock:
            self._file.seek(extent.start)
            data = self._file.read(extent.size)
        return pa.ipc.read_record_batch(pa.py_buffer(data), extent.schema).column(0)

    def put(self, array: pa.Array) -> _Extent:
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
        return _Extent(start, data.size, batch.schema)


@dataclass(frozen=True)
class _KeptPart(Part):
    """A part that is read from the store if that has every column wanted, and else parsed."""

    original: Part
    store: _Store
    extents: dict[Form, _Extent]

    def read(self, names: Sequence[str]) -> Cells:
        wanted = [_LINES, *(Form(name, AS_WRITTEN) for name in names)]
        if not all(form in self.extents for form in wanted):
            cells = self.original.read(names)
            self.keep(_LINES, pa.array(cells.lines))
            return cells
        lines, *columns = self.kept(wanted).values()
        return Cells(np.asarray(lines), dict(zip(names, columns, strict=True)))

    def kept(self, forms: Sequence[Form]) -> dict[Form, pa.Array]:
        return {form: self.store.get(self.extents[form]) for form in forms if form in self.extents}

    def keep(self, form: Form, cells: pa.Array | Vector) -> None:
        if form not in self.extents:
            array = pa.array(cells) if isinstance(cells, np.ndarray) else cells
            self.extents[form] = self.store.put(array)
