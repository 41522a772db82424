"""A table as every format gives it, and its columns as they are typed."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from regx.engine.arrays import Index, Vector
from regx.errors import RegxError

Mark = Literal[".", ","]
Kind = Literal["number", "text", "date", "empty"]

# "code" is a declared category, in which equal numbers are one level; "text" is taken as written.
# "duration" is a number in seconds, also from a cell such as `45m` that alone proves no duration.
Want = Literal["auto", "number", "text", "date", "code", "duration"]

# How a number column is written: as numbers, with a unit that is in no list, or as durations.
Notation = Literal["plain", "suffixed", "duration"]

# How a text column's cells become levels: see `levels.level_of`.
Spelling = Literal["verbatim", "words", "booleans", "numbers"]

PART_CELLS = 1_500_000


class Form(NamedTuple):
    """The key under which a part caches a column: its name, and how far it has been decoded."""

    name: str
    stage: str  # AS_WRITTEN, CAST, or else a description of how the cells were decoded


AS_WRITTEN = "as written"
CAST = "cast"  # numbers that needed only a cast


@dataclass(frozen=True)
class ReadOptions:
    """The `data.*` keys that settle an ambiguity, and what the caller knows of the table.

    `header` is None to find it, False for none, True for the first row, or its line from 1.
    `missing_values` add to the built-in ones, and apply to text columns too.
    `expected_names` are columns that the table should have: the row that holds them is the header.
    `keep_blank_rows` keeps rows whose cells are all blank, so that output lines up with the table.
    `times_as_stored` reads typed times, durations and periods as models of format 1 know them.
    """

    encoding: str | None = None
    sheet: str | None = None
    header: bool | int | None = None
    decimal: Mark | None = None
    date_format: str | None = None
    missing_values: tuple[str, ...] = ()
    delimiter: str | None = None
    coerce: tuple[str, ...] = ()
    detect_totals: bool = True
    expected_names: tuple[str, ...] = ()
    keep_blank_rows: bool = False
    times_as_stored: bool = False

    @property
    def header_line(self) -> int:
        """The header's line if it is given as a number, or else 0."""
        return 0 if isinstance(self.header, bool) else self.header or 0


# The fields of `ReadOptions` that are also keys in the config's `data` section.
READING_KEYS = tuple(
    field.name
    for field in fields(ReadOptions)
    if field.name not in ("expected_names", "keep_blank_rows", "times_as_stored")
)


@dataclass(frozen=True)
class Origin:
    """The file or sheet that cells come from, as messages name it."""

    name: str
    unit: str  # "line" or "row"
    rows_before: int = 0  # in the earlier files of a folder

    def at(self, line: int) -> str:
        """Name a place for a message, such as `sales.csv, line 7`."""
        return f"{self.name}, {self.unit} {line - self.rows_before}"

    def no_rows_error(self) -> RegxError:
        return RegxError(f"{self.name} has no data rows.", "check that the export finished.")


class Cells(NamedTuple):
    """A part's rows, untyped unless the file types them, and the line on which each starts."""

    lines: Index
    columns: dict[str, pa.Array]


@dataclass(frozen=True)
class Part(ABC):
    """A run of rows that a thread or another process can read by itself."""

    origin: Origin
    options: ReadOptions

    @abstractmethod
    def read(self, names: Sequence[str]) -> Cells:
        """Read the named columns, and any others that come at no cost."""

    def keep(self, form: Form, cells: pa.Array | Vector) -> None:  # noqa: B027
        """Offer a column for later passes. Only a part that is costly to read keeps it."""

    def kept(self, forms: Sequence[Form]) -> dict[Form, pa.Array]:
        """Return those of the requested columns that an earlier pass had this part keep."""
        return {}


@dataclass(frozen=True)
class Table:
    """An opened table: its header is known, and its cells are not yet checked."""

    path: Path
    names: tuple[str, ...]
    origin: Origin
    options: ReadOptions
    files: tuple[Path, ...]
    parts: Callable[[], Iterator[Part]]  # the rows in order, cut in the same places each time
    unnamed: frozenset[str] = frozenset()  # columns whose names nobody chose
    notes: tuple[str, ...] = ()  # what was assumed in opening it
    marks: frozenset[Mark] = frozenset()  # decimal marks that the first rows prove
    comma_separated: bool = False
    declared_categories: frozenset[str] = frozenset()  # columns that the file types as categories

    @property
    def unit(self) -> str:
        """What `DecodedPart.lines` counts: "line" or "row"."""
        return self.origin.unit

    def digest(self) -> str:
        """Return the SHA-256 of the file, or of a folder's files with their relative paths."""
        digest = hashlib.sha256()
        root = self.path.absolute()
        for file in self.files:
            if file != root:
                digest.update(bytes(file.relative_to(root)) + b"\0")
            with file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
        return digest.hexdigest()


@dataclass(frozen=True)
class Column:
    """What a whole column holds, and how to decode any part of it."""

    name: str
    kind: Kind
    missing: int
    whole: bool = False
    zero_padded: bool = False
    levels: dict[str, int] | None = None  # rows per level; None past `levels.MAX_LEVELS`
    distinct_share: float = 0.0  # of the non-missing cells, for text and whole numbers
    decimal: Mark | None = None
    spelling: Spelling = "words"
    date_order: str = "dmy"
    date_format: str | None = None  # one that states `date_order`, if the cells had to settle it
    in_utc: bool = False  # times with a zone are decoded in UTC, and not by their own clocks
    unit: str = ""  # a currency, % or unit that the cells carry
    placeholders: tuple[float, ...] = ()  # numbers that `decode` turns into missing values
    special: bool = False  # each placeholder becomes a gap with a tag of its own
    declared_category: bool = False  # the file types it as a category, whatever its cells hold
    notation: Notation = "plain"
    coerced: int = 0  # unreadable cells that `data.coerce` made missing; `missing` includes them

    @property
    def shown_unit(self) -> str:
        """The unit to write beside the column's numbers in a message."""
        return "s" if self.notation == "duration" else self.unit


@dataclass(frozen=True)
class Scan:
    """The number of rows in each part, and the wanted columns."""

    part_rows: tuple[int, ...]
    columns: dict[str, Column]


@dataclass(frozen=True)
class Text:
    """Codes into levels that are local to one block; -1 is missing."""

    codes: NDArray[np.int32]
    levels: list[str]


@dataclass(frozen=True)
class DecodedPart:
    """A decoded part. Missing numbers are NaN, and dates are seconds since 1970."""

    lines: Index
    values: dict[str, Vector | Text]
