"""A large text file is parsed once. Its columns are then kept, as Arrow, in a temporary file."""

import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pyarrow as pa

from regx.data.formats.delimited import TextPart
from regx.data.table import Cells, Floats, Form, Part, Table
from regx.errors import RegxError

# A smaller file is soon parsed again.
KEPT_BYTES = 16 << 20
_LINES = ("", "lines")


@contextmanager
def keeping(table: Table) -> Iterator[Table]:
    """The file has no name, so the system removes it however the process ends."""
    if sum(file.stat().st_size for file in table.files) <= KEPT_BYTES:
        yield table
        return
    with tempfile.TemporaryFile(buffering=0) as file:
        store = _Store(file, table.origin.name)

        def cut() -> Iterator[Part]:
            for number, part in enumerate(table.parts()):
                is_text = isinstance(part, TextPart)
                yield _KeptPart(part.origin, part.options, part, store, number) if is_text else part

        yield replace(table, cut=cut)


class _Store:
    """Each column of each part is a record batch."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name, self._lock = file, name, threading.Lock()
        self._places: dict[tuple[int, Form], tuple[int, int, pa.Schema]] = {}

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
                start = self._file.seek(0, 2)
                # A disk that is nearly full takes part of the bytes, and refuses the rest.
                while (written := self._file.tell() - start) < data.size:
                    self._file.write(data[written:])
        except OSError as error:
            raise RegxError(
                f"the columns of {self._name} cannot be kept in {tempfile.gettempdir()} while it "
                f"is read: {error.strerror}.",
                "they take about as much room as the file. Free that much, or set TMPDIR to a "
                "folder that has it.",
            ) from None
        self._places[key] = start, data.size, batch.schema


@dataclass(frozen=True)
class _KeptPart(Part):
    original: Part
    store: _Store
    number: int

    def read(self, names: Sequence[str]) -> Cells:
        wanted = [_LINES, *((name, "text") for name in names)]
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
        for form, array in columns.items():
            if (self.number, form) not in self.store:
                own = pa.array(array) if isinstance(array, np.ndarray) else array
                self.store.put((self.number, form), own)
